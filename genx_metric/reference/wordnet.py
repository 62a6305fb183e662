"""The synonyms that NLTK's METEOR would find in WordNet 3.0, from the table in `data/`.

Each line of the table starts with a part of speech: `n car auto ...` is a synonym set, and
`n! geese goose` is an irregular form with its base forms. `derive_wordnet.py` writes it.
"""

import gzip
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from importlib.resources import files
from typing import NamedTuple

from nltk.corpus.reader import WordNetCorpusReader

TABLE_NAME = "wordnet-3.0-synonyms.txt.gz"
PARTS_OF_SPEECH = {"n": "noun", "v": "verb", "a": "adj", "r": "adv"}


def can_match(lemma: str) -> bool:
    """Whether METEOR can match this lemma: it compares single, lower-cased words."""
    return "_" not in lemma and lemma == lemma.lower()


class _Lemma(str):
    __slots__ = ()

    def name(self) -> str:
        return self


class _Synset(NamedTuple):
    members: tuple[_Lemma, ...]

    def lemmas(self) -> tuple[_Lemma, ...]:
        return self.members


class WordNet:
    """As much of NLTK's WordNet reader as `meteor_score` uses."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._sets: dict[str, dict[str, list[str]]] = defaultdict(dict)
        self._irregular: dict[tuple[str, str], list[str]] = {}
        for line in lines:
            part, _, entry = line.partition(" ")
            if part.endswith("!"):
                form, *bases = entry.split()
                self._irregular[part[0], form] = bases
            else:
                for word in entry.lower().split():
                    self._sets[part].setdefault(word, []).append(entry)
        self.synsets = lru_cache(maxsize=2**15)(self._merged_synset)

    def synonyms(self, word: str) -> set[str]:
        """The words that share a synonym set with `word`, or with a base form of it."""
        return {
            lemma
            for part in PARTS_OF_SPEECH
            for form in self._forms(word.lower(), part)
            for entry in self._sets[part].get(form, ())
            for lemma in entry.split()
            if can_match(lemma)
        }

    def _merged_synset(self, word: str) -> tuple[_Synset]:
        # METEOR pools the lemmas of all of a word's sets, so one set without repeats will do.
        return (_Synset(tuple(map(_Lemma, self.synonyms(word)))),)

    def _forms(self, word: str, part: str) -> Iterator[str]:
        yield word
        if (part, word) in self._irregular:
            yield from self._irregular[part, word]
            return
        for ending, base_ending in WordNetCorpusReader.MORPHOLOGICAL_SUBSTITUTIONS[part]:
            if word.endswith(ending):
                yield word.removesuffix(ending) + base_ending


@cache
def load_wordnet() -> WordNet:
    """The shipped table, read once."""
    packed = (files("genx_metric.reference") / "data" / TABLE_NAME).read_bytes()
    return WordNet(gzip.decompress(packed).decode().splitlines())
