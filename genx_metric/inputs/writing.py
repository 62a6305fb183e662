"""Writing a source again with only some of its rows."""

import os
import re
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from typing import BinaryIO, Literal

import xxhash

from genx_metric._utils.atomic import atomic_folder, atomic_write, is_draft
from genx_metric._utils.notes import collecting_notes
from genx_metric.errors import GenxWarning, InputError, StorageError
from genx_metric.inputs import formats, merging, mirroring
from genx_metric.inputs.compression import COMPRESSION_ENDINGS, compressing
from genx_metric.inputs.files import File, compression_of, stored_chunks
from genx_metric.inputs.formats.text import Keep
from genx_metric.inputs.guard import guard_output, guard_replaced_folder
from genx_metric.inputs.limits import DEFAULT_LIMITS, Limits
from genx_metric.inputs.shards import Source
from genx_metric.inputs.sources import find_source

Layout = Literal["file", "folder", "zip", "jsonl", "parquet"]

_SAVED_DATASET_FILE = re.compile(r"(state|dataset_(info|dict))\.json|data-\d+-of-\d+\.arrow")


class Output:
    """A path that a source's rows can be written to, and the layout that its name asks for."""

    def __init__(
        self,
        source: Source,
        output: str | os.PathLike[str],
        limits: Limits = DEFAULT_LIMITS,
        *,
        by_file: bool = False,
    ) -> None:
        """With `by_file`, the caller fills a folder itself, so it may be a mount point."""
        self._source, self._limits, self._by_file = source, limits, by_file
        self.output = Path(output).expanduser()
        with quiet():
            self.layout = _layout(source, output)
            self._check(source)

    def write_rows(self, keep: Keep, check_result: Callable[[], None]) -> None:
        """Write the whole output or nothing. `check_result` may still raise to prevent it."""
        with quiet():
            self._check(self._source)
            if self.layout == "folder":
                with atomic_folder(self.output) as folder:
                    mirroring.write_mirror(self._source, keep, folder, self._limits)
                    check_result()
            else:
                with atomic_write(self.output) as file:
                    self._write_file(self._source, keep, file)
                    check_result()

    def compression_for(self, file: File) -> str | None:
        """That of the output's name; the file's own if the name has no known ending."""
        compression = COMPRESSION_ENDINGS.get(self.output.suffix.lower())
        if compression or formats.named_format(self.output):
            return compression
        return compression_of(file)

    def _check(self, source: Source) -> None:
        in_use = [part.path for part in source.parts if part.path]
        in_use += [f.path for p in source.parts if not p.path for f in p.files.values() if f.path]
        guard_output(self.output, in_use, is_folder=self.layout == "folder")
        if self.layout == "folder":
            guard_replaced_folder(self.output, in_use)
            self._check_folder(source, mirroring.check_mirror(source, self._limits))
        elif self.layout == "zip":
            mirroring.check_mirror(source, self._limits)
        elif self.layout == "file":
            self._check_format(_only_file(source))
        elif self.layout == "jsonl":
            merging.check_json_lines(source, self._limits)
        else:
            merging.common_schema(source, self._limits)

    def _check_format(self, file: File) -> None:
        actual, named = formats.file_format(file), formats.named_format(self.output)
        own = {actual, formats.named_format(file.endings)}
        if file.is_piped and actual in ("json", "jsonl"):
            own |= {"json", "jsonl"}
        is_foreign = formats.format_ending(self.output) in formats.UNSUPPORTED_ENDINGS
        if is_foreign or named not in (None, *own):
            ending = formats.format_ending(file.endings) or "." + actual.replace("text", "txt")
            raise InputError(
                f"The rows of {file} are written in its own format, but {self.output.name} names "
                f"another. End the name in {ending}."
            )
        mirroring.check_file(file, self._limits)

    def _check_folder(self, source: Source, names: set[str]) -> None:
        """An earlier copy may be replaced, but no folder that holds anything else."""
        target = Path(os.path.realpath(self.output))
        if not target.exists():
            return
        is_fixed = os.path.ismount(target) or target == Path.cwd()
        if not self._by_file and (is_fixed or not os.access(target.parent, os.W_OK)):
            raise StorageError(f"{self.output} cannot be replaced. Name a new folder inside it.")
        has_dataset = any(part.content is not None for part in source.parts)
        for path in target.rglob("*"):
            name = path.relative_to(target).as_posix()
            is_own = name in names or (has_dataset and _SAVED_DATASET_FILE.fullmatch(path.name))
            if not (is_own or is_draft(path)) and (path.is_symlink() or not path.is_dir()):
                raise StorageError(
                    f"{self.output} holds other files, such as {name}. Name a new or empty folder."
                )

    def _write_file(self, source: Source, keep: Keep, output: BinaryIO) -> None:
        compression = COMPRESSION_ENDINGS.get(self.output.suffix.lower())
        if self.layout == "zip":
            (part,) = source.parts
            is_kept = mirroring.running(part, keep, count())
            mirroring.write_archive(part, is_kept, output, self._limits)
        elif self.layout == "file":
            file = _only_file(source)
            mirroring.write_file(file, keep, output, self._limits, self.compression_for(file))
        else:
            write = merging.write_json_lines if self.layout == "jsonl" else merging.write_parquet
            with compressing(output, compression) as stream:
                write(source, keep, stream, self._limits)


class CleanCopy(Output):
    """An output that is known to be possible, of a source whose content has been noted.

    Make it before the source is read, and call `write` once the rows to keep are known.
    """

    def __init__(
        self, source: object, output: str | os.PathLike[str], limits: Limits = DEFAULT_LIMITS
    ) -> None:
        self._find = partial(find_source, source, "input", limits)
        with quiet():
            super().__init__(self._find(), output, limits)
            self._digests = _digests(self._source)

    def write(self, keep: Collection[int]) -> None:
        """Write the rows numbered in `keep`, from 0, in their order and with all their columns.

        The output appears whole or not at all, and not if the source's content has changed.
        """
        unseen = set(keep)

        def is_kept(row: int) -> bool:
            wanted = row in unseen
            unseen.discard(row)
            return wanted

        def check_result() -> None:
            self._unchanged_source()
            if unseen:
                raise InputError(f"There is no row {min(unseen):,} to keep. Rows count from 0.")

        with quiet():
            self._source = self._unchanged_source()
        self.write_rows(is_kept, check_result)

    def _unchanged_source(self) -> Source:
        source = self._find()
        if (digests := _digests(source)) != self._digests:
            name = min(set(digests) ^ set(self._digests) or digests)[0]
            raise InputError(
                f"{name} has changed since it was read, so the wrong rows might be kept. "
                "Nothing was written. Run again when nothing else is writing to the input."
            )
        return source


def check_output(source_path: object, output_path: str | os.PathLike[str]) -> None:
    """Raise now what `write_rows` would raise about these paths."""
    CleanCopy(source_path, output_path)


def write_rows(
    source_path: object,
    keep: Collection[int],
    output_path: str | os.PathLike[str],
    *,
    limits: Limits = DEFAULT_LIMITS,
) -> None:
    """Write the rows numbered in `keep`, of the source as it is now."""
    CleanCopy(source_path, output_path, limits).write(keep)


@contextmanager
def quiet() -> Iterator[None]:
    """Drop the reader's notes. The caller reads the source too, and gets them then."""
    with (
        collecting_notes(inherit=False),
        warnings.catch_warnings(action="ignore", category=GenxWarning),
    ):
        yield


def _digests(source: Source) -> list[tuple[str, bytes]]:
    digests = []
    for part in source.parts:
        for file in part.files.values():
            digest = xxhash.xxh3_128()
            for chunk in stored_chunks(file):
                digest.update(chunk)
            digests.append((file.name, digest.digest()))
    return digests


def _layout(source: Source, output: str | os.PathLike[str]) -> Layout:
    path, kinds = Path(output).expanduser(), [part.kind for part in source.parts]
    named, ending = formats.named_format(path), path.suffix.lower()
    if os.fspath(output).endswith(("/", os.sep)):
        return "folder"
    if kinds == ["file"] and (source.root is None or named):
        # A glob may match one file today and more tomorrow, and .jsonl must do for both.
        is_own = source.root is None or named == formats.named_format(_only_file(source).endings)
        if is_own or named not in ("jsonl", "parquet"):
            return "file"
    if named in ("jsonl", "parquet"):
        return "jsonl" if named == "jsonl" else "parquet"
    if kinds == ["zip"] and ending == ".zip":
        return "zip"
    if named or ending in COMPRESSION_ENDINGS or ending in formats.UNSUPPORTED_ENDINGS:
        raise InputError(
            f"The rows of {source.name} cannot be written as {path.name}. End the name in .jsonl, "
            ".jsonl.gz or .parquet for one file, or name a folder to keep each file's format."
        )
    return "folder"


def _only_file(source: Source) -> File:
    (file,) = source.parts[0].files.values()
    return file
