"""Values and texts as the payload carries them: strict JSON, secrets masked, compressed."""

import json
import math
import re
import zlib
from base64 import b64encode
from collections.abc import Callable, Iterable, Mapping, Sequence

from genx_metric.inputs.fields import Field
from genx_metric.results.documents import Secret, Source
from genx_metric.text.cleaning import replace_surrogates
from genx_metric.text.secrets import MASK, mask_secrets

_CHUNK_CHARACTERS = 64_000
"""Large enough to compress well, small enough to unpack between two frames."""
_MASKED = re.compile(rf"{MASK}(?:[^\w\n]{{0,2}}{MASK})*")


def safe_text(value: object) -> str:
    """Write a text or an id as valid Unicode of the same length. Large integers lose no digit."""
    return replace_surrogates(str(value))


def safe_number(value: float | None) -> float | None:
    """Give a plain float, or None where it is undefined."""
    return None if value is None or not math.isfinite(value) else float(value)


def safe_numbers(values: Mapping[str, float | None]) -> dict[str, float | None]:
    """Apply `safe_number` to named numbers."""
    return {name: safe_number(value) for name, value in values.items()}


def masked_text(text: str, masked: str) -> dict[str, object]:
    """Give a text as view/text.js reads it: masked, with the range and wording of each secret."""
    ranges = (found.span() for found in _MASKED.finditer(masked)) if masked != text else ()
    secrets = [[a, b, safe_text(text[a:b])] for a, b in ranges if text[a:b] != masked[a:b]]
    return {"text": safe_text(masked), **({"secrets": secrets} if secrets else {})}


def named_fields(fields: Sequence[Field]) -> list[dict[str, object]]:
    """List a record's columns or turns. One alone needs no name."""
    named = [{"name": safe_text(f.name), "start": f.start, "end": f.end} for f in fields]
    return named if len(named) > 1 else []


class CompressedChunks:
    """JSON values that view/chunks.js reads back by position."""

    def __init__(self) -> None:
        self._starts: list[int] = []
        self._chunks: list[str] = []
        self._pending: list[str] = []
        self._pending_characters = 0
        self._count = 0
        self.size = 0
        """The bytes of the chunks that are full."""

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
            self.size += len(self._chunks[-1])
            self._pending, self._pending_characters = [], 0


class Quotes:
    """The texts that a page quotes, each stored once, by their position in `chunks`."""

    def __init__(self, recited: Iterable[Secret], shown_id: Callable[[object], str]) -> None:
        self.chunks, self.shown_id = CompressedChunks(), shown_id
        self._positions: dict[tuple[str | None, str], int] = {}
        # Only the prediction or its prompt may have the label that shows what a secret is.
        self._recited: dict[str | None, dict[str, str]] = {}
        for secret in recited:
            for name in (shown_id(secret.source_id), None):
                self._recited.setdefault(name, {})[secret.text] = secret.masked

    def document(self, source: Source) -> int:
        """Quote a whole corpus document."""
        return self._add(self.shown_id(source.id), source.text, source.fields)

    def alone(self, text: str) -> int:
        """Quote a text that has no id, such as a sentence without its document."""
        return self._add(None, text, ())

    def masked(self, name: str | None, text: str) -> str:
        """Hide the secrets in the text of the corpus document with this id."""
        return self.without_recited(mask_secrets(text), name)

    def without_recited(self, text: str, name: str | None = None) -> str:
        """Hide the secrets that predictions recite, from one document or from any."""
        for secret, hidden in self._recited.get(name, {}).items():
            text = text.replace(secret, hidden)
        return text

    def _add(self, name: str | None, text: str, fields: Sequence[Field]) -> int:
        if (name, text) not in self._positions:
            quote: dict[str, object] = {"id": name, "fields": named_fields(fields)}
            quote |= masked_text(text, self.masked(name, text))
            self._positions[name, text] = self.chunks.add(quote)
        return self._positions[name, text]
