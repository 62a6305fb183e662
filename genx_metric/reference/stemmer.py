"""The Porter stemmer of METEOR, and of ROUGE with `use_stemmer`."""

from functools import lru_cache

from nltk.stem.porter import PorterStemmer


class _Stemmer:
    """NLTK's, with an LRU cache: stemming is otherwise most of a score's cost."""

    def __init__(self) -> None:
        self.stem = lru_cache(maxsize=2**16)(PorterStemmer().stem)


STEMMER = _Stemmer()
