"""How much the reader accepts."""

from dataclasses import dataclass

_HARMLESS_BYTES = 64 * 2**20


@dataclass(frozen=True, slots=True, kw_only=True)
class Limits:
    """Sizes past which input is refused with an `InputError`.

    Below them, files are streamed, and Arrow files a stored batch at a time. Reading 50 MiB in
    60,000 rows, the process peaked at 26 to 31 MB for text, CSV, a JSON array, and JSON Lines with
    gzip, zstd or neither; and at 105 MB for 1 GiB of Parquet in one row group. zstd's `--long`
    adds its window, up to 2 GiB.

    A file is read through once, unless only its end settles how to read it: TSV, JSON other than
    lines or an array of objects, Windows-1252, text without a line feed, and a file that swells
    like a bomb.
    """

    document_chars: int = 20_000_000
    """One document or reference. A very long novel has about 4 million."""
    line_chars: int = 100_000_000
    """One line of a text file, one CSV cell, or one item of a JSON array."""
    json_depth: int = 100
    """Arrays and objects inside one another."""
    unpacked_bytes: int = 256 * 2**30
    """One file, or all of an archive, once decompressed."""
    loaded_bytes: int = 2 * 2**30
    """One file that is loaded whole: a JSON object, a workbook, or packed Parquet or Arrow."""
    expansion: int = 500
    """Unpacked over packed size, for files that unpack to over 64 MiB. Prose gives 3 to 10."""

    def expands_too_far(self, size: int, packed_size: int) -> bool:
        """Whether a file that unpacks to `size` bytes passes the limit of `expansion`."""
        return size > max(_HARMLESS_BYTES, self.expansion * packed_size)


DEFAULT_LIMITS = Limits()
