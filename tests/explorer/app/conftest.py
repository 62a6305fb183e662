from contextlib import ExitStack, closing

import pytest

from genx_metric.explorer.app import AppLimits
from genx_metric.explorer.app.jobs import Result
from genx_metric.explorer.app.service import ScoringService
from genx_metric.explorer.app.uploads import Uploads
from tests.explorer.samples import known_report


@pytest.fixture
def open_service(tmp_path):
    """Gives a service with the public limits, but for those named."""
    opening, uploads = Result({"known": known_report()}, "Known"), Uploads(tmp_path.resolve())
    with ExitStack() as stack:
        yield lambda **limits: stack.enter_context(
            closing(ScoringService(opening, AppLimits(**limits), uploads))
        )
