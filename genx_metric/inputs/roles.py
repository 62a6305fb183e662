# isort: skip_file  # forward
from genx_metric.inputs.column_names import (
    get_role,  # noqa: F401  # forward
    is_reference_name,  # noqa: F401  # forward
    normal_name,  # noqa: F401  # forward
)
