"""The private folder that holds visitors' files for a while."""

import os
import re
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from genx_metric._utils.atomic import atomic_write
from genx_metric.errors import InputError

_GRADIO_FOLDER = "GRADIO_TEMP_DIR"
_PREFIX = "genx-uploads-"


class Uploads:
    """Gradio stores each upload here as DIGEST/NAME."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def find(self, given: str) -> Path:
        """The uploaded file that a request names. Using it keeps it for longer."""
        path = Path(given).resolve()
        if not (path.parent.parent == self.folder and path.is_file()):
            raise InputError(f"The upload {path.name!r} is no longer here. Upload it again.")
        os.utime(path)
        return path

    def check(self, given: str) -> None:
        """Refuse all but an upload that is here. A page may name one from before a restart."""
        folder = Path(given).parent.parent
        if folder.parent != self.folder.parent or not folder.name.startswith(_PREFIX):
            raise InputError("Only uploaded files can be read, not paths or addresses.")
        self.find(given)

    def add(self, name: str, content: bytes) -> Path:
        """Store one of the demo's files, as if it had been uploaded."""
        copy = self.folder / "demo" / f"demo-{name}"
        copy.parent.mkdir(exist_ok=True)
        with atomic_write(copy) as output:
            output.write(content)
        return copy

    def new_folder(self) -> Path:
        """Make a folder for a job's own files, which count and expire as uploads do."""
        folder = self.folder / secrets.token_hex(24)
        folder.mkdir()
        return folder

    def without_folders(self, message: str) -> str:
        """A message with each upload called by the name that its owner knows."""
        return re.sub(re.escape(str(self.folder)) + r"[/\\]\w+[/\\]", "", message)

    def size(self) -> int:
        """The bytes stored. A file takes at least a block, however small."""
        return sum(max(stat.st_size, 4096) for _, stat in self._entries())

    def sweep(self, seconds: float) -> None:
        """Delete what has not been used for so long."""
        for path, stat in reversed(list(self._entries())):
            if time.time() - stat.st_mtime > seconds:
                with suppress(OSError):  # a folder whose file is still in use
                    path.rmdir() if path.is_dir() else path.unlink()

    def _entries(self) -> Iterator[tuple[Path, os.stat_result]]:
        for parent, folders, files in os.walk(self.folder):
            for name in (*folders, *files):
                with suppress(FileNotFoundError):
                    yield Path(parent, name), Path(parent, name).stat()


@contextmanager
def private_uploads() -> Iterator[Uploads]:
    """Have Gradio use a new folder in place of the one that all its apps share."""
    before = os.environ.get(_GRADIO_FOLDER)
    with TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True) as name:
        folder = Path(name).resolve()
        os.environ[_GRADIO_FOLDER] = str(folder)
        try:
            yield Uploads(folder)
        finally:
            del os.environ[_GRADIO_FOLDER]
            if before is not None:
                os.environ[_GRADIO_FOLDER] = before
