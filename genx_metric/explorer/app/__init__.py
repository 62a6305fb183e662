"""The Gradio app around the explorer's view: what `genx explore` and the Space run."""

from genx_metric.explorer.app.limits import LIFTED, PUBLIC, AppLimits
from genx_metric.explorer.app.server import serve, wait_for_interrupt

__all__ = ["LIFTED", "PUBLIC", "AppLimits", "serve", "wait_for_interrupt"]
