import secrets

import pytest

from tests.buckets import serving_buckets
from tests.cli.conftest import genx  # noqa: F401


@pytest.fixture(scope="module")
def server():
    with pytest.MonkeyPatch.context() as patch, serving_buckets(patch) as store:
        yield store


@pytest.fixture
def bucket(server, tmp_path, monkeypatch):
    """The URL of a new bucket. No test may leave a local folder that is named like it."""
    monkeypatch.chdir(tmp_path)
    server.files.mkdir(name := f"b{secrets.token_hex(6)}")
    yield f"s3://{name}"
    server.before_answer = lambda method, path: None
    assert not list(tmp_path.rglob("s3:*"))
