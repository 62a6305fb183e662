"""A long list in compressed chunks, so that the browser unpacks only what it shows."""

import json
import zlib
from base64 import b64encode

_CHUNK_CHARACTERS = 64_000
"""Large enough to compress well, small enough to unpack between two frames."""


class CompressedChunks:
    """JSON values that view/chunks.js reads back by position."""

    def __init__(self) -> None:
        self._starts: list[int] = []
        self._chunks: list[str] = []
        self._pending: list[str] = []
        self._pending_characters = 0
        self._count = 0

    def add(self, value: object) -> int:
        """Store a value and give its position."""
        text = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
        if self._pending_characters + len(text) > _CHUNK_CHARACTERS:
            self._flush()
        self._pending.append(text)
        self._pending_characters += len(text)
        self._count += 1
        return self._count - 1

    def packed(self) -> dict[str, object]:
        """Give the chunks, and the position of each one's first value."""
        self._flush()
        return {"starts": self._starts, "chunks": self._chunks}

    def _flush(self) -> None:
        if self._pending:
            chunk = zlib.compress(f"[{','.join(self._pending)}]".encode())
            self._starts.append(self._count - len(self._pending))
            self._chunks.append(b64encode(chunk).decode())
            self._pending, self._pending_characters = [], 0
