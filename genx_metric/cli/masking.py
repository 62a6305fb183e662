"""Hiding the secrets in what is printed."""

from genx_metric.results.masking import Masker, masked_id

__all__ = ["Masker", "masked_id"]
