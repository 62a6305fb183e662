"""The texts that a page quotes, each stored once, with its secrets masked until asked for."""

import re
from collections.abc import Iterable, Sequence

from genx_metric.inputs.fields import Field
from genx_metric.render.chunks import CompressedChunks
from genx_metric.render.values import safe_text
from genx_metric.results.documents import Secret, Source
from genx_metric.text.secrets import MASK, mask_secrets

_MASKED = re.compile(rf"{MASK}(?:[^\w\n]{{0,2}}{MASK})*")


def veiled(text: str, masked: str) -> dict[str, object]:
    """A text as view/text.js reads it: masked, with the range and wording of each secret."""
    ranges = (found.span() for found in _MASKED.finditer(masked)) if masked != text else ()
    secrets = [[a, b, safe_text(text[a:b])] for a, b in ranges if text[a:b] != masked[a:b]]
    return {"text": safe_text(masked), **({"secrets": secrets} if secrets else {})}


def named_fields(fields: Sequence[Field]) -> list[dict[str, object]]:
    """A record's columns or turns. One alone needs no name."""
    named = [{"name": safe_text(f.name), "start": f.start, "end": f.end} for f in fields]
    return named if len(named) > 1 else []


class Quotes:
    """Corpus documents and sentences, by their position in `chunks`."""

    def __init__(self, recited: Iterable[Secret]) -> None:
        self.chunks = CompressedChunks()
        self._positions: dict[tuple[str | None, str], int] = {}
        # Only the prediction or its prompt may have the label that shows what a secret is.
        self._recited: dict[str | None, dict[str, str]] = {}
        for secret in recited:
            for name in (safe_text(secret.source_id), None):
                self._recited.setdefault(name, {})[secret.text] = secret.masked

    def document(self, source: Source) -> int:
        """Quote a whole corpus document."""
        return self._add(safe_text(source.id), source.text, source.fields)

    def alone(self, text: str) -> int:
        """Quote a text that has no id, such as a sentence without its document."""
        return self._add(None, text, ())

    def masked(self, name: str | None, text: str) -> str:
        """The text of the corpus document with this id, its secrets hidden."""
        masked = mask_secrets(text)
        for secret, hidden in self._recited.get(name, {}).items():
            masked = masked.replace(secret, hidden)
        return masked

    def _add(self, name: str | None, text: str, fields: Sequence[Field]) -> int:
        if (name, text) not in self._positions:
            quote: dict[str, object] = {"id": name, "fields": named_fields(fields)}
            quote |= veiled(text, self.masked(name, text))
            self._positions[name, text] = self.chunks.add(quote)
        return self._positions[name, text]
