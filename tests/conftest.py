import os
import sys

import pytest
from absl.logging import get_absl_handler
from hypothesis import HealthCheck, settings

from genx_metric import Index, demo
from tests.support import use_small_sizes

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[*HealthCheck]
)
settings.load_profile("seeded")
# uvicorn closes every logging handler when it starts, and absl's, which rouge-score brings, then
# closes any stream but a standard one. Under `capsys`, that would be pytest's own capture file.
get_absl_handler().python_handler.setStream(sys.__stderr__)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """No test reads an index that an earlier run, or the user, left in the cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GENX_CACHE", str(tmp_path_factory.mktemp("genx-cache")))
        yield


@pytest.fixture(scope="session")
def demo_index():
    """The demo's corpus on the real default model. Do not add to it."""
    return Index.build(demo.CORPUS)


@pytest.fixture
def small_sizes(monkeypatch):
    use_small_sizes(monkeypatch.setattr)
