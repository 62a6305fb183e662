# ruff: noqa: I001  # forward
from genx_metric.api.reading import PredictionBatch as Batch  # noqa: F401  # forward
from genx_metric.api.reading import decoded_batch  # noqa: F401  # forward
from genx_metric.api.reading import read_aligned_references  # noqa: F401  # forward
from genx_metric.api.reading import read_baseline  # noqa: F401  # forward
from genx_metric.api.reading import read_batch  # noqa: F401  # forward
from genx_metric.api.reading import read_inputs  # noqa: F401  # forward
from genx_metric.api.reading import read_predictions  # noqa: F401  # forward
from genx_metric.api.reading import read_prompts  # noqa: F401  # forward
