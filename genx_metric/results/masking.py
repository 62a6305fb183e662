"""Hiding the secrets in what is shown of a prediction. Every text keeps its length."""

import re
from collections.abc import Container, Mapping

from genx_metric.results.documents import Neighbor, ScoredDocument, Source
from genx_metric.text.secrets import (
    MASK,
    FoundSecret,
    has_key_prefix,
    hide,
    mask_secret,
    secrets_to_mask,
)

_PIECES = re.compile(r"\w[\w.@+-]{2,}\w"), re.compile(r"\w{4,}")


class Masker:
    """Masks a prediction, its sources and remarks on them.

    Secrets are found in whole texts, since an excerpt may lack the label or the half that shows
    what they are. One that is found in any of these texts is hidden in all.
    """

    def __init__(self, document: ScoredDocument, sources: Mapping[int, Source]) -> None:
        rows = {
            *document.source_rows,
            *(sentence.source_row for sentence in document.sentences),
            *(span.source_row for span in document.corpus_spans),
            *(secret.source_row for secret in document.secrets),
        }
        self._sources = {row: sources[row].text for row in sources.keys() & rows}
        prompt = document.prompt or ""
        whole = prompt + document.text
        self._known = {secret.text: secret.masked for secret in document.known_secrets}
        for text in (whole, f"{prompt} {document.text}", *self._sources.values()):
            for start, end, kind in secrets_to_mask(text):
                self._known[text[start:end]] = mask_secret(text[start:end], kind)
        self._haystack = "\n".join(self._known).lower()
        recited = [FoundSecret(s.start, s.end, s.kind) for s in document.known_secrets]
        masked = self.text(whole)
        self.prompt = masked[: len(prompt)]
        self.prediction = hide(masked[len(prompt) :], document.text, recited)
        """The prediction's whole text, masked."""

    def text(self, text: str) -> str:
        """Any text, such as a reason."""
        masked = text
        for secret in sorted(self._known, key=len, reverse=True):
            masked = masked.replace(secret, self._known[secret])
        for pattern in _PIECES if self._known else ():
            masked = pattern.sub(self._piece, masked)
        return hide(masked, text, secrets_to_mask(text))

    def id(self, document_id: object) -> str:
        """An id, which may be a key of these texts."""
        return masked_id(document_id, self._known)

    def neighbor(self, neighbor: Neighbor) -> str:
        """A corpus sentence."""
        if source := self._sources.get(neighbor.source_row):
            return self.text(source)[neighbor.source_start : neighbor.source_end]
        return self.text(neighbor.text)

    def _piece(self, found: re.Match[str]) -> str:
        """Hide a telling part of a secret, as where a generation was cut off within a key."""
        is_part = re.search(r"[\d@]", found[0]) and found[0].lower() in self._haystack
        return MASK * len(found[0]) if is_part else found[0]


def masked_id(document_id: object, known: Container[str] = ()) -> str:
    """An id with its secrets hidden. Random ids look like keys, so a key counts only if it is
    `known` or has a provider's prefix.
    """

    def counts(secret: FoundSecret) -> bool:
        own = text[secret.start : secret.end]
        return secret.kind != "key" or own in known or has_key_prefix(own)

    text = str(document_id)
    found = [*filter(counts, secrets_to_mask(text))]
    return mask_secret(text, "key") if text in known and not found else hide(text, text, found)
