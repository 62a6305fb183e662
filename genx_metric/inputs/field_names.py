# isort: skip_file  # forward
from genx_metric.inputs.column_names import (
    meaning,  # noqa: F401  # forward
    name_words,  # noqa: F401  # forward
)
