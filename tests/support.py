"""What tests in every folder share."""

import gzip
import json
import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
SHARED_DATA = ROOT.parent / "shared" / "data"


def require(present, reason):
    """Skip where something is missing, except in CI, which must have everything."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def require_program(*names):
    path = next(filter(None, map(shutil.which, names)), None)
    require(path, f"{names[0]} is not on PATH")
    return path


def shared_path(name):
    path = SHARED_DATA / name
    require(path.exists(), f"../shared/data/{name} is not beside the checkout")
    return path


def shared_rows(name):
    with gzip.open(shared_path(f"{name}.jsonl.gz"), "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in file]
