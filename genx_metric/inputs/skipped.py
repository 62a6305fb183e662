# forward
from genx_metric.inputs.unread import Unread  # noqa: F401  # forward
