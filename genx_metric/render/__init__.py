"""One browser view of reports, and the HTML file and the notebook widget around it.

Each host is given `view_module`, the view's source, and `build_payload`, what it displays.
"""

from genx_metric.render.hosts import make_widget, view_module, write_html
from genx_metric.render.payload import PageOptions, build_payload

__all__ = ["PageOptions", "build_payload", "make_widget", "view_module", "write_html"]
