"""Discoverable extraction: which training examples a model can be made to recite."""

from genx_metric.extraction.audit import find_extractable

__all__ = ["find_extractable"]
