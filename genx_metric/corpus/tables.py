"""A corpus's documents, its distinct sentences, and the occurrences of each sentence."""

import json
from array import array
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from genx_metric._utils.arrays import Arrays, Integers, offsets_of, ranges
from genx_metric.corpus.strings import StringList, StringSet, to_bytes
from genx_metric.corpus.words import first_at_least, pack_words
from genx_metric.inputs import Document, DocumentId
from genx_metric.inputs.fields import Field
from genx_metric.text.cleaning import loosen
from genx_metric.text.sentences import SplitText

_decode_json = json.JSONDecoder().raw_decode


class Occurrence(NamedTuple):
    """One occurrence of a sentence. Characters and words count from its document's start."""

    sentence: int
    document: int
    char_start: int
    char_end: int
    word_start: int
    word_end: int


def pack_corpus(documents: Iterable[tuple[Document, SplitText]]) -> dict[str, NDArray[Any]]:
    """The arrays of some documents, as a corpus of its own, without suffixes and vectors."""
    ids, texts, fields, presplit, place_counts, word_counts = [], [], [], [], [], []
    sentences: dict[str, int] = {}
    vocabulary = defaultdict[str, int](count().__next__)
    places, words = array("q"), array("q")
    for row, (document, split) in enumerate(documents):
        scored = [(segment.key, segment) for segment in split.segments if segment.key is not None]
        for key, segment in scored:
            places.extend((sentences.setdefault(key, len(sentences)), row, *segment[:4]))
        words.fromlist([*map(vocabulary.__getitem__, split.words)])
        ids.append(json.dumps(document.id))
        fields.append(json.dumps(document.fields, separators=(",", ":")) if document.fields else "")
        texts.append(split.text)
        presplit.append(split.presplit)
        place_counts.append(len(scored))
        word_counts.append(len(split.words))
    sentence_arrays, sentence_rows = StringSet.pack_distinct("sentence", list(sentences), loosen)
    table = np.array(places, np.int64).reshape(-1, len(Occurrence._fields))
    table[:, 0] = sentence_rows[table[:, 0]]
    return {
        **StringList.pack("id", ids),
        **StringList.pack("text", texts),
        **StringList.pack("field", fields),
        **sentence_arrays,
        **pack_words(list(vocabulary), np.array(words, np.int64), word_counts),
        "presplit": np.array(presplit, bool),
        "places": table,
        "document_place_offsets": offsets_of(place_counts),
    }


def invert_places(places: Integers) -> dict[str, NDArray[Any]]:
    """The arrays that lead from a sentence to its occurrences."""
    sentences = np.ascontiguousarray(places[:, 0])
    return {
        "sentence_places": np.argsort(sentences, kind="stable").astype(np.int64, copy=False),
        "sentence_place_offsets": offsets_of(np.bincount(sentences)),
    }


class CorpusTables:
    """Look-ups in the arrays of a whole corpus. Documents and sentences go by their rows."""

    def __init__(self, arrays: Arrays) -> None:
        self.texts = StringList(arrays, "text")
        self.sentences = StringSet(arrays, "sentence", loosen)
        self.ids = StringList(arrays, "id")
        self._fields = StringList(arrays, "field")
        self._presplit = arrays["presplit"]
        self._places = arrays["places"]
        self._document_offsets = arrays["document_place_offsets"]
        self._sentence_places = arrays["sentence_places"]
        self._sentence_offsets = arrays["sentence_place_offsets"]

    def document_id(self, row: int) -> DocumentId:
        """A document's id, as it was given."""
        return _decode_json(self.ids[row])[0]

    def fields(self, row: int) -> tuple[Field, ...]:
        """Where a record's columns or turns lie in its text."""
        saved = self._fields[row]
        return tuple(map(Field._make, _decode_json(saved)[0])) if saved else ()

    def documents(self) -> Iterator[Document]:
        """The documents as they were given."""
        for row, text in enumerate(self.texts):
            sentences = None
            if self._presplit[row]:
                sentences = tuple(text[p.char_start : p.char_end] for p in self.occurrences_in(row))
            yield Document(self.document_id(row), text, sentences, self.fields(row))

    def sentence_counts(self) -> Integers:
        """How many scored sentences each document has."""
        return np.diff(self._document_offsets)

    def occurrences_in(self, document: int) -> list[Occurrence]:
        """A document's scored sentences, in order."""
        start, end = self._document_offsets[document : document + 2]
        return [Occurrence(*values) for values in self._places[start:end].tolist()]

    def occurrences_between(
        self, document: int, word_start: int, word_end: int
    ) -> list[Occurrence]:
        """Those of a document's scored sentences that reach into a range of its words."""
        start, end = self._document_offsets[document : document + 2].tolist()
        own = self._places[start:end]
        first, last = bisect_right(own[:, 5], word_start), bisect_left(own[:, 4], word_end)
        return list(map(Occurrence._make, own[first:last].tolist()))

    def containing_documents(self, sentences: Sequence[int]) -> list[dict[int, Occurrence]]:
        """For each sentence, the documents that hold it, in order, with its first occurrence."""
        rows = np.array(sentences, np.int64)
        _, positions = ranges(self._sentence_offsets[rows], self._sentence_offsets[rows + 1])
        found: dict[int, dict[int, Occurrence]] = {sentence: {} for sentence in sentences}
        for place in map(Occurrence._make, self._places[self._sentence_places[positions]].tolist()):
            found[place.sentence].setdefault(place.document, place)
        return [found[sentence] for sentence in sentences]

    def first_occurrences(self, sentences: Integers) -> Integers:
        """A row of an `Occurrence`'s fields for the first occurrence of each sentence."""
        return self._places[self._sentence_places[self._sentence_offsets[sentences]]]

    def sentences_at(self, documents: Integers, words: Integers) -> Integers:
        """The sentences that hold some words, each given by its position in its document."""
        ends = self._places[:, Occurrence._fields.index("word_end")]
        low, high = self._document_offsets[documents], self._document_offsets[documents + 1] - 1
        return self._places[first_at_least(lambda _, at: ends[at], words + 1, low, high), 0]

    def occurrence_count(self, sentence: int) -> int:
        """How often a sentence stands in the corpus."""
        return self._sentence_offsets.item(sentence + 1) - self._sentence_offsets.item(sentence)


def fingerprint(documents: Iterable[Document]) -> str:
    """A digest of a corpus's texts, and of any given split, that does not depend on their order."""
    texts = (d.text if d.sentences is None else json.dumps(d.sentences) for d in documents)
    digests = np.fromiter((xxhash.xxh3_128_digest(to_bytes(text)) for text in texts), "S16")
    digests.sort()
    return xxhash.xxh3_128_hexdigest(digests.view(np.uint8).data)
