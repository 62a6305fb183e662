from contextlib import ExitStack, closing

import pytest

from genx_metric.explorer.app import AppLimits
from genx_metric.explorer.app.results import Result
from genx_metric.explorer.app.uploads import Uploads
from genx_metric.explorer.app.workshop import Workshop
from tests.explorer.samples import known_report


@pytest.fixture
def open_workshop(tmp_path):
    """Gives a workshop with the public limits, but for those named."""
    opening, uploads = Result({"known": known_report()}, "Known"), Uploads(tmp_path.resolve())
    with ExitStack() as stack:
        yield lambda **limits: stack.enter_context(
            closing(Workshop(opening, AppLimits(**limits), uploads))
        )
