"""How much the reader accepts."""

from dataclasses import dataclass

_HARMLESS_BYTES = 64 * 2**20


@dataclass(frozen=True, slots=True, kw_only=True)
class Limits:
    """Sizes past which input is refused with an `InputError`."""

    document_chars: int = 20_000_000
    """One document or reference. A very long novel has about 4 million."""
    line_chars: int = 100_000_000
    """One line of a text file, one CSV cell, or one item of a JSON array."""
    json_depth: int = 100
    """Arrays and objects inside one another."""
    unpacked_bytes: int = 256 * 2**30
    """One file, once decompressed."""
    loaded_bytes: int = 2 * 2**30
    """One file that cannot be streamed (a single JSON object, a workbook), once decompressed."""
    expansion: int = 500
    """Unpacked over packed size, for files that unpack to over 64 MiB. Prose gives 3 to 10."""

    def expands_too_far(self, size: int, packed_size: int) -> bool:
        """Whether a file that unpacks to `size` bytes passes the limit of `expansion`."""
        return size > max(_HARMLESS_BYTES, self.expansion * packed_size)


DEFAULT_LIMITS = Limits()
