"""An S3 server on loopback, and settings with which s3fs can reach nothing else."""

import logging
import os
from contextlib import contextmanager
from importlib.util import find_spec
from threading import Thread

from tests.support import require


class Store:
    """Moto's application, with a count of the bytes that it sends of each object."""

    def __init__(self):
        from moto.server import DomainDispatcherApplication, create_backend_app

        self.app = DomainDispatcherApplication(create_backend_app)
        self.sent, self.before_answer = {}, lambda method, path: None

    def __call__(self, request, start_response):
        method, path = request["REQUEST_METHOD"], request["PATH_INFO"]
        if refusal := self.before_answer(method, path):
            start_response("403 Forbidden", [("Content-Type", "application/xml")])
            return [
                f"<Error><Code>{refusal[0]}</Code><Message>{refusal[1]}</Message></Error>".encode()
            ]
        body = b"".join(self.app(request, start_response))
        self.sent[path] = self.sent.get(path, 0) + len(body) * (method == "GET")
        return [body]


@contextmanager
def serving_buckets(monkeypatch):
    require(find_spec("moto") and find_spec("s3fs"), "moto and s3fs are not installed")
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    settings = {
        "EC2_METADATA_DISABLED": "true",
        "ACCESS_KEY_ID": "testing",
        "SECRET_ACCESS_KEY": "testing",
        "DEFAULT_REGION": "us-east-1",
        "CONFIG_FILE": os.devnull,
        "SHARED_CREDENTIALS_FILE": os.devnull,
    }
    for name, value in settings.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    import s3fs
    from werkzeug.serving import make_server

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server("127.0.0.1", 0, store := Store(), threaded=True)
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.port}")
    Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    s3fs.S3FileSystem.clear_instance_cache()
    store.files = s3fs.S3FileSystem(use_listings_cache=False)
    try:
        yield store
    finally:
        server.shutdown()
        s3fs.S3FileSystem.clear_instance_cache()
