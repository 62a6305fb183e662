"""Models in the Hugging Face cache, which may hold only some of a model's files.

`AutoModel` fetches no file of sentence-transformers', and without those that library silently
takes mean pooling and the widest window.
"""

import json
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from genx_metric._utils.notes import Note, note
from genx_metric.errors import EncoderError

_MODULES = "modules.json"
_PROMPTS = "config_sentence_transformers.json"
_WINDOW = "sentence_bert_config.json"
_TOKENIZER = "tokenizer_config.json"
"""Without it, transformers takes the architecture's usual tokenizer, which may be another."""


class Snapshot(NamedTuple):
    """A commit of a model, of which the cache has some files or all."""

    repository: str
    commit: str


def cached_snapshot(name: str, revision: str | None) -> Snapshot | None:
    """What the cache has under a name, which may leave out "sentence-transformers/"."""
    for repository in [name] if "/" in name else [f"sentence-transformers/{name}", name]:
        with suppress(ValueError):  # not a repository's name; loading it will say so
            if path := _some_file(repository, revision):
                return Snapshot(repository, path.parent.name)
    return None


def fetch_settings(snapshot: Snapshot) -> None:
    """Download what the cache lacks of a model's pooling, window, tokenizer and prompts.

    Without the Hub, it is an error to lack a file that modules.json calls for, or modules.json
    itself under sentence-transformers/. Any other model without it gets mean pooling, and a note.
    """
    from huggingface_hub import hf_hub_download

    repository, commit = snapshot
    missing = []
    for filename in _settings_files(snapshot):
        if _look_up(repository, commit, filename) is None:
            with suppress(Exception):  # The Hub's client passes on its HTTP library's errors.
                hf_hub_download(repository, filename, revision=commit)
        if _look_up(repository, commit, filename) is None:
            missing.append(filename)
    # Many models have no prompts. And a mirror may not say that a file does not exist.
    if missing in ([], [_PROMPTS]) or _is_reachable(snapshot):
        return
    remedy = "Run once with access to huggingface.co, or pass a folder that has the whole model."
    if missing != [_MODULES] or repository.startswith("sentence-transformers/"):
        raise EncoderError(
            f"Only a part of {repository} is downloaded, and without {', '.join(missing)} it "
            f"would give other vectors. {remedy}"
        )
    finding = (
        f"The download of {repository} has no {_MODULES}, and the Hub cannot be asked for one, so "
        "it runs with mean pooling."
    )
    note(Note(finding, "caveat", f"If the model has its own, the distances are off. {remedy}"))


def link_transformer_files(snapshot: Snapshot, folder: Path) -> None:
    """Fill a folder with the files of a snapshot that `AutoModel` and its tokenizer fetch."""
    found = _some_file(*snapshot)
    for path in found.parent.iterdir() if found else ():
        if path.is_file() and path.name not in (_MODULES, _PROMPTS, _WINDOW):
            try:
                (folder / path.name).symlink_to(path)
            except OSError:  # Windows allows links only to some users.
                shutil.copy(path, folder)


def _settings_files(snapshot: Snapshot) -> Iterator[str]:
    """The first names the others, so the caller fetches it before it asks for the next."""
    yield _MODULES
    if not isinstance(path := _look_up(*snapshot, _MODULES), str):
        return
    yield _PROMPTS
    with suppress(OSError, ValueError, LookupError, TypeError):  # Loading it will say so.
        for module in json.loads(Path(path).read_bytes()):
            kind, folder = module["type"].rpartition(".")[2], module["path"]
            if kind == "Transformer":
                yield from (f"{folder}/{name}".lstrip("/") for name in (_WINDOW, _TOKENIZER))
            elif kind in ("Pooling", "Dense"):
                yield f"{folder}/config.json"


def _some_file(repository: str, revision: str | None) -> Path | None:
    paths = (_look_up(repository, revision, filename) for filename in (_MODULES, "config.json"))
    return next((Path(path) for path in paths if isinstance(path, str)), None)


def _look_up(repository: str, revision: str | None, filename: str) -> object:
    """A file's path, or a marker if the Hub has said that there is none, or None."""
    from huggingface_hub import try_to_load_from_cache

    return try_to_load_from_cache(repository, filename, revision=revision)


def _is_reachable(snapshot: Snapshot) -> bool:
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    with suppress(Exception):
        name = (_some_file(*snapshot) or Path(_MODULES)).name
        get_hf_file_metadata(hf_hub_url(snapshot.repository, name, revision=snapshot.commit))
        return True
    return False
