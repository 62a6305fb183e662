"""One browser view of reports, and the HTML file and the notebook widget around it.

Each host is given `view_module`, the view's source, and `build_payload`, what it displays.
"""

from genx_metric.render.bundle import view_module
from genx_metric.render.page import write_html
from genx_metric.render.payload import build_payload
from genx_metric.render.widget import make_widget

__all__ = ["build_payload", "make_widget", "view_module", "write_html"]
