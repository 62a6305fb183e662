"""GenX under the `Trainer` of transformers."""

from genx_metric.integrations.trainer.callback import GenxCallback
from genx_metric.integrations.trainer.compute_metrics import make_compute_metrics

__all__ = ["GenxCallback", "make_compute_metrics"]
