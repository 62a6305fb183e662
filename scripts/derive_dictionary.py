"""Derive the dictionary that shortlists translations, from the multilingual encoder and wordfreq.

    python -m scripts.derive_dictionary FOLDER

It needs no parallel text. An entry is a word piece, or a common word of several pieces. It is
listed under the English words that are nearest to it, by the model's output for it alone and, for
a piece, by its input embedding too. That takes about ten minutes, and the outputs are kept in
FOLDER. Refit the grader of translations after.
"""

import argparse
import re
import unicodedata
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import wordfreq
from huggingface_hub import hf_hub_download
from nltk.stem import PorterStemmer
from numpy.typing import NDArray
from safetensors import safe_open

from genx_metric._utils.arrays import blocks
from genx_metric.detection.translations.dictionary import LEVELS, PATH, word_keys
from genx_metric.encoders.base import Vectors
from genx_metric.encoders.minilm import multilingual
from genx_metric.encoders.minilm.multilingual import PIECE_COUNT

Array = NDArray[Any]

WORD_COUNTS = {"en": 20_000, **dict.fromkeys(["de", "es", "fr", "it", "pt", "ru"], 15_000)}
LATIN_LANGUAGES = "ca cs da de es fi fil fr hu id is it lt lv ms nb nl pl pt ro sh sk sl sv tr vi"
NUMBER_WORDS = "two three four five six seven eight nine ten eleven twelve"
NEAREST = 4
OUTPUT_ALONE = 0.7
"""Scales a cosine of outputs to the mean of that and the inputs', which is lower."""
FLOOR, SURE, SPREAD = 0.24, 0.7, 0.25
"""A strength rises between two cosines, and falls to 0 so far below the entry's best cosine."""
SYNONYM, NAME = 0.6, 0.5
"""The highest strengths of an English word's neighbour, and of a name's own spelling."""
HEAVIEST_WORD = 0.6
"""A rarer word says more, but is also less likely to have its translation listed."""


def english_words() -> list[str]:
    """The common words that are not far commoner in another language, as "die" and "la" are."""
    words = wordfreq.get_frequency_dict("en", "small")
    others = [wordfreq.get_frequency_dict(code, "small") for code in LATIN_LANGUAGES.split()]
    return [
        word
        for word in words
        if word.isascii() and word.isalpha()
        if words[word] * 3 > max(own.get(word, 0) for own in others)
    ]


class Entries:
    """The pieces and then the words, with the concepts that they are by their own spelling."""

    def __init__(self, english: list[str]) -> None:
        tokenizer, numbers = multilingual.tokenizer(), [*range(PIECE_COUNT)]
        self.pieces: list[str] = tokenizer.id_to_piece(numbers)
        self.rarity = -np.array(tokenizer.get_score(numbers))
        spelled = {
            word.capitalize() if code == "de" else word: None
            for code, count in WORD_COUNTS.items()
            for word in wordfreq.top_n_list(code, count)
            if word.isalpha() and len(word) > 3
        }
        listed = {word.lower(): word for word in reversed(spelled)}
        self.words = sorted(
            word
            for lower, word in listed.items()
            if len(tokenizer.encode(lower)) > 1 or len(tokenizer.encode(lower.capitalize())) > 1
        )
        self.texts = [piece.lstrip("▁") for piece in self.pieces] + self.words
        stem, known = PorterStemmer().stem, set(english)
        digits = {word: str(value) for value, word in enumerate(NUMBER_WORDS.split(), 2)}
        self.frequencies = defaultdict[str, float](float)
        for word, share in wordfreq.get_frequency_dict("en", "small").items():
            self.frequencies[stem(word)] += share
        self.english, self.literals = dict[int, str](), dict[int, str]()
        for number, text in enumerate(self.texts):
            is_word = number >= PIECE_COUNT or self.pieces[number] != text
            if found := re.search(r"\d+", text):
                self.literals[number] = str(int(found[0]))
            elif is_word and text.lower() in known and len(text) > 1:
                own = self.english if self._is_mostly_english(number) else self.literals
                own[number] = digits.get(text.lower()) or stem(text)
            elif text.isascii() and text.isalpha() and text[0].isupper() and len(text) > 2:
                self.literals[number] = stem(text)

    def _is_mostly_english(self, number: int) -> bool:
        """A piece of English alone is about e^4 times as common there as in all languages."""
        share = wordfreq.word_frequency(self.texts[number], "en")
        if number >= PIECE_COUNT or (len(self.texts[number]) < 3 and share < 1e-3):
            return number >= PIECE_COUNT
        return share > np.exp(1.2 - self.rarity[number])

    def weight(self, concept: str) -> float:
        if concept.isdigit():
            return 0.55 if len(concept) == 1 else 0.8 if int(concept) % 5 == 0 else 1
        rarity = -np.log10(self.frequencies[concept] + 1e-7)
        return float(np.clip((rarity - 2.2) / 2.3, 0.03, HEAVIEST_WORD))


def outputs(texts: list[Array], path: Path) -> Vectors:
    """The embeddings of some texts, given as their pieces."""
    if not path.exists():
        found = [
            states.mean(axis=0).astype(np.float16)
            for block in blocks(len(texts), 5000)
            for states in multilingual.piece_vectors(texts[block])
        ]
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, found)
    return np.load(path).astype(np.float32)


def inputs() -> Vectors:
    info = multilingual.INFO
    path = hf_hub_download(info.name, "model.safetensors", revision=info.revision)
    with safe_open(path, "np") as file:
        return file.get_tensor("embeddings.word_embeddings.weight")[1 : PIECE_COUNT + 1]


def script_of(text: str) -> str:
    return next((unicodedata.name(c, "?").split()[0] for c in text if c.isalpha()), "")


def whitened(vectors: Vectors, scripts: Array) -> Vectors:
    """Centred for each script, partly whitened, and of length 1."""
    for script in np.unique(scripts):
        vectors[scripts == script] -= vectors[scripts == script].mean(axis=0)
    variances, axes = np.linalg.eigh(vectors[::5].T @ vectors[::5])
    vectors = vectors @ (axes / (variances + 0.05 * variances.mean()) ** 0.35).astype(np.float32)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)


def nearest(entries: Entries, folder: Path) -> tuple[Array, Array]:
    """For each entry, the nearest English entries and their cosines, from the best down."""
    pieces, offsets = multilingual.pieces_of(entries.words)
    alone = [*np.arange(PIECE_COUNT, dtype=np.int32)[:, None]]
    scripts = np.array([*map(script_of, entries.texts)])
    words = outputs(np.split(pieces, offsets[1:-1]), folder / "words.npy")
    last = whitened(np.vstack([outputs(alone, folder / "outputs.npy"), words]), scripts)
    first = whitened(inputs(), scripts[:PIECE_COUNT])
    # Of each concept, its likeliest piece, or else its shortest word.
    order = sorted(
        entries.english,
        key=lambda n: (n >= PIECE_COUNT, n * (n < PIECE_COUNT), len(entries.texts[n])),
    )
    pivots = np.sort([*{entries.english[n]: n for n in reversed(order)}.values()])
    count = pivots.searchsorted(PIECE_COUNT)
    last_pivots, first_pivots = last[pivots].T * OUTPUT_ALONE, first[pivots[:count]].T / 2
    found, cosines = np.empty((len(last), NEAREST), int), np.empty((len(last), NEAREST))
    for block in blocks(len(last), 1000):
        every = last[block] @ last_pivots
        if block.start < PIECE_COUNT:
            every[:, :count] *= 0.5 / OUTPUT_ALONE
            every[:, :count] += first[block] @ first_pivots
        rows = np.arange(len(every))
        for rank in range(NEAREST):
            best = every.argmax(axis=1)
            found[block, rank], cosines[block, rank] = pivots[best], every[rows, best]
            every[rows, best] = -1
    return found, cosines


def meanings(entries: Entries, found: Array, cosines: Array) -> tuple[Array, Array, Array]:
    """Each entry's concepts and their strengths, and each concept's weight."""
    own = entries.english | entries.literals
    names, numbers = np.unique([*own.values()], return_inverse=True)
    weights = np.array([*map(entries.weight, names.tolist())])
    selves = np.full(len(found), -1)
    selves[[*own]] = numbers
    concepts, is_english = selves[found], np.isin(np.arange(len(found)), [*entries.english])
    cosines = np.where(concepts == selves[:, None], 0, cosines)
    strengths = np.clip((cosines - FLOOR) / (SURE - FLOOR), 0, 1)
    strengths *= np.clip(1 - (cosines.max(axis=1, keepdims=True) - cosines) / SPREAD, 0, 1)
    strengths[is_english] *= SYNONYM
    strengths[[_is_fragment(text) for text in entries.texts]] = 0
    spelled = np.where(selves < 0, 0, NAME * (1 - strengths.max(axis=1)))
    spelled[is_english] = 1
    concepts, strengths = np.column_stack([selves, concepts]), np.column_stack([spelled, strengths])
    # "whose" is near to "wer", and must not make it weigh more than "who" does.
    surest = np.take_along_axis(weights[concepts], strengths.argmax(axis=1)[:, None], axis=1)
    strengths *= np.minimum(1, surest / weights[concepts]) ** 2
    # A common piece is a function word or an ending, whatever it is near to.
    strengths[:PIECE_COUNT] *= np.clip((entries.rarity[:, None] - 8) / 3.5, 0.05, 1)
    strengths[[n for n in entries.literals if own[n].isdigit()]] = [1] + [0] * NEAREST
    strengths[:3] = 0  # The marks for unknown text, the start and the end.
    return concepts, strengths, weights


def _is_fragment(text: str) -> bool:
    """Whether it has too few letters to mean anything, in a script that spells its words."""
    letters = sum(unicodedata.category(c)[0] in "LM" for c in text)
    return letters < (1 if script_of(text) in ("CJK", "HANGUL") else 3)


def tables(entries: Entries, found: Array, cosines: Array) -> dict[str, Any]:
    """A word is listed with and without a capital, where that takes several pieces."""
    concepts, strengths, weights = meanings(entries, found, cosines)
    levels = np.round(LEVELS * strengths).astype(np.uint8)
    forms = [form for word in entries.words for form in (word.lower(), word.capitalize())]
    pieces, offsets = multilingual.pieces_of(forms)
    rows = PIECE_COUNT + np.arange(len(forms)) // 2
    is_kept = (np.diff(offsets) > 1) & (levels[rows].max(axis=1) >= LEVELS / 4)
    # Only English and German have capitals inside a sentence, apart from names.
    is_kept[1::2] &= [
        w.istitle() or n in entries.english for n, w in enumerate(entries.words, PIECE_COUNT)
    ]
    keys, firsts = np.unique(word_keys(pieces, offsets[:-1])[is_kept], return_index=True)
    rows = np.append(np.arange(PIECE_COUNT), rows[is_kept][firsts])
    concepts, levels = concepts[rows], levels[rows]
    return {
        "counts": (levels > 0).sum(axis=1).astype(np.uint8),
        "concepts": concepts[levels > 0].astype(np.uint16),
        "strengths": levels[levels > 0],
        "weights": np.round(255 * weights).astype(np.uint8),
        "joins": np.packbits([piece.isalpha() for piece in entries.pieces]),
        "words": keys,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    entries = Entries(english := english_words())
    found = tables(entries, *nearest(entries, parser.parse_args().folder))
    np.savez_compressed(PATH, **found, english=np.frombuffer(" ".join(english).encode(), np.uint8))


if __name__ == "__main__":
    main()
