"""Text and vectors for corpora larger than the real one."""

import json
import re
import time

import numpy as np
import xxhash

from tests.support import shared_rows

SENTENCES_EACH = 6
_AT_ONCE = 12_000


def documents(sentence_count, seed):
    """Documents from a random walk over the words of the ACL abstracts. More only adds to fewer.

    A walk follows the text, and after half of its words jumps to another place of the same word.
    One word in 200 is made up, so the vocabulary keeps growing, as a real one does.
    """
    text = " ".join(row["text"] for row in shared_rows("acl/train"))
    sentences = [re.findall(r"[A-Za-z][\w-]*,?", part) for part in text.split(". ")]
    lengths = np.array([len(words) for words in sentences if 3 <= len(words) <= 80])
    names, stream = np.unique([word for words in sentences for word in words], return_inverse=True)
    names, places = names.astype(object), np.argsort(stream, kind="stable")
    counts, rng = np.bincount(stream), np.random.default_rng(seed)
    last = counts.cumsum() - 1
    for done in range(0, sentence_count, _AT_ONCE):
        at, columns = rng.integers(len(stream), size=_AT_ONCE), []
        for _ in range(lengths.max()):
            columns.append(word := stream[at])
            elsewhere = places[last[word] - rng.integers(counts[word])]
            at = (np.where(rng.random(_AT_ONCE) < 0.5, elsewhere, at) + 1) % len(stream)
        words = names[np.column_stack(columns)]
        made_up = rng.random(words.shape) < 0.005
        words[made_up] = [f"x{number:x}" for number in rng.integers(2**22, size=made_up.sum())]
        sizes = rng.choice(lengths, _AT_ONCE)
        lines = [" ".join(row[:size]).rstrip(",") for row, size in zip(words, sizes, strict=True)]
        lines = [f"{line[0].upper()}{line[1:]}." for line in lines[: sentence_count - done]]
        for start in range(0, len(lines), SENTENCES_EACH):
            yield " ".join(lines[start : start + SENTENCES_EACH])


def write_corpus(path, texts):
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps({"text": text}) + "\n" for text in texts)
    return path


class MixedVectors:
    """An instant encoder: a mix of three real vectors, chosen by the sentence's hash."""

    def __init__(self, real):
        self.real, self.seconds = np.array(real), 0.0

    def __call__(self, sentences):
        started = time.perf_counter()
        digests = b"".join(xxhash.xxh3_128_digest(sentence.encode()) for sentence in sentences)
        first, second, third, _ = np.frombuffer(digests, "<u4").reshape(-1, 4).T % len(self.real)
        vectors = self.real[first] + 0.6 * self.real[second] + 0.4 * self.real[third]
        self.seconds += time.perf_counter() - started
        return vectors
