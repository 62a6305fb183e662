"""A server on loopback that answers as the Hugging Face Hub does for data sets."""

import hashlib
import json
import re
import socket
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qs, unquote, urlsplit

import datasets
import huggingface_hub
import pandas as pd
import yaml

TOKEN = "hf_test"


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.commits, self.gated, self.requests = {}, set(), []
        self.sent_bytes = 0

    def push(self, name, configs, ending="parquet", **other_files):
        """Commit the rows of each configuration's splits, and give the commit's hash."""
        files, card = {path: text.encode() for path, text in other_files.items()}, []
        for config, splits in configs.items():
            paths = {split: f"{config}/{split}.{ending}" for split in splits}
            listed = [{"split": split, "path": path} for split, path in paths.items()]
            card.append({"config_name": config, "data_files": listed})
            for split, rows in splits.items():
                frame = pd.DataFrame(rows)
                files[paths[split]] = (
                    frame.to_csv(index=False).encode() if ending == "csv" else frame.to_parquet()
                )
        files["README.md"] = f"---\n{yaml.dump({'configs': card})}---\n".encode()
        commit = hashlib.sha1(repr(files).encode()).hexdigest()
        self.commits.setdefault(name, {}).update({"main": (commit, files), commit: (commit, files)})
        return commit


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        words = [unquote(word) for word in urlsplit(self.path).path.split("/")[1:]]
        is_api = words[0] == "api"
        name = "/".join(words[1 + is_api : 3 + is_api])
        action, revision, *steps = words[3 + is_api :] or ["revision", "main"]
        path = "/".join(steps)
        if name not in self.server.commits:
            return self.refuse(404, "RepoNotFound")
        if revision not in self.server.commits[name]:
            return self.refuse(404, "RevisionNotFound")
        commit, files = self.server.commits[name][revision]
        if action == "revision":
            return self.answer({"id": name, "sha": commit})
        if action == "tree":
            found = entries(files)
            deep = "recursive=true" in self.path.lower()
            below = [
                own
                for key, own in found.items()
                if key.rpartition("/")[0] == path
                or (deep and (not path or key.startswith(path + "/")))
            ]
            return self.answer(below) if below else self.refuse(404, "EntryNotFound", commit)
        if action == "paths-info":
            body = self.rfile.read(int(self.headers["Content-Length"])).decode()
            asked = (json.loads if body.startswith("{") else parse_qs)(body)["paths"]
            return self.answer([own for key, own in entries(files).items() if key in asked])
        is_open = name not in self.server.gated or path == "README.md"
        if not (is_open or self.headers["Authorization"] == f"Bearer {TOKEN}"):
            return self.refuse(401, "GatedRepo")
        if path not in files:
            return self.refuse(404, "EntryNotFound", commit)
        tag = hashlib.sha1(files[path]).hexdigest()
        headers, body = {"X-Repo-Commit": commit, "ETag": f'"{tag}"'}, files[path]
        if wanted := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers["Range"] or ""):
            body = body[int(wanted[1]) : int(wanted[2]) + 1]
        self.server.sent_bytes += len(body) * (self.command != "HEAD")
        return self.send(206 if wanted else 200, body, headers)

    do_HEAD = do_POST = do_GET

    def answer(self, content):
        self.send(200, json.dumps(content).encode(), {"Content-Type": "application/json"})

    def refuse(self, status, code, commit=None):
        self.send(
            status, b"", {"X-Error-Code": code} | ({"X-Repo-Commit": commit} if commit else {})
        )

    def send(self, status, body, headers):
        self.send_response(status)
        for header in {**headers, "Content-Length": len(body)}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def log_message(self, *_):
        pass


def entries(files):
    folders = {path.rpartition("/")[0] for path in files} - {""}
    found = {path: {"type": "directory", "path": path, "oid": "0"} for path in folders}
    for path, content in files.items():
        oid = hashlib.sha1(content).hexdigest()
        found[path] = {"type": "file", "path": path, "size": len(content), "oid": oid}
    return found


@contextmanager
def serving_hub(monkeypatch, folder):
    """Point both libraries at a new server and an empty cache, and let them reach nothing else."""
    look_up = socket.getaddrinfo

    def loopback_only(host, *rest, **options):
        assert host == "127.0.0.1", f"A test tried to reach {host}."
        return look_up(host, *rest, **options)

    with Hub() as hub:
        address = f"http://127.0.0.1:{hub.server_port}"
        settings = {
            datasets.config: {
                "HF_ENDPOINT": address,
                "HF_DATASETS_CACHE": folder / "datasets",
                "DOWNLOADED_DATASETS_PATH": folder / "downloads",
                "HF_HUB_OFFLINE": False,
                "HF_UPDATE_DOWNLOAD_COUNTS": False,
                "USE_PARQUET_EXPORT": False,
            },
            huggingface_hub.constants: {
                "ENDPOINT": address,
                "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
                "HF_HUB_CACHE": str(folder / "hub"),
                "HF_TOKEN_PATH": str(folder / "token"),
                "HF_HUB_OFFLINE": False,
            },
            socket: {"getaddrinfo": loopback_only},
        }
        for module, values in settings.items():
            for name, value in values.items():
                monkeypatch.setattr(module, name, value)
        monkeypatch.delenv("HF_TOKEN", raising=False)
        Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield hub
        finally:
            hub.shutdown()
            huggingface_hub.HfFileSystem.clear_instance_cache()
