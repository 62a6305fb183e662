"""GenX: how much of a text generator's output is copied from its training data, and from where."""

from lazy_loader import attach_stub

from genx_metric import _hook

# No one should wait for evaluate or torch without need.
__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)

_hook.install()
