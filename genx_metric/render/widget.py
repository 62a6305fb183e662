"""The explorer as a notebook widget."""

from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Unpack

from genx_metric.errors import missing_extra
from genx_metric.render.bundle import view_module
from genx_metric.render.payload import PageOptions, build_payload
from genx_metric.results.report import Report

if TYPE_CHECKING:  # anywidget is an optional extra.
    from anywidget import AnyWidget


def make_widget(reports: Mapping[str, Report], **options: Unpack[PageOptions]) -> "AnyWidget":
    """Make a widget that shows the named reports. Its `theme` is "auto", "light" or "dark"."""
    return _widget_class()(payload=build_payload(reports, **options))


@cache
def _widget_class() -> "type[AnyWidget]":
    try:
        import anywidget
        import traitlets
    except ImportError as error:
        raise missing_extra("The notebook widget", "notebook") from error

    class Explorer(anywidget.AnyWidget):
        _esm = view_module()
        payload = traitlets.Dict().tag(sync=True)
        theme = traitlets.Enum(["auto", "light", "dark"], default_value="auto").tag(sync=True)

        def __repr__(self) -> str:
            # A notebook saves this text, and the default would put the whole payload in it.
            return f"Explorer({[report['name'] for report in self.payload['reports']]})"

    return Explorer
