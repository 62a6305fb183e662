"""The length of a longest common subsequence, which costs the product of the two lengths."""

from collections import Counter
from collections.abc import Sequence

from rapidfuzz.distance import LCSseq

from genx_metric.errors import InputError

MAX_WORD_PAIRS = 10**12
_FEW_WORD_PAIRS = 10**8


def check_word_pairs(predicted: Sequence[str], reference: Sequence[str]) -> None:
    """Refuse two texts that would take hours."""
    if len(predicted) * len(reference) > MAX_WORD_PAIRS:
        raise InputError(
            f"A prediction of {len(predicted):,} words has a reference of {len(reference):,}, and "
            f"for ROUGE-L their product may be at most {MAX_WORD_PAIRS:,}. Split both into "
            "parts, or ask only for other metrics, such as rouge1 and rouge2."
        )


def lcs_length(predicted: Sequence[str], reference: Sequence[str]) -> int:
    """How many words the two have in the same order."""
    if len(predicted) * len(reference) <= _FEW_WORD_PAIRS:
        return LCSseq.similarity(predicted, reference)
    check_word_pairs(predicted, reference)
    # rapidfuzz finds numbers under 256 without hashing, so the commonest words get those.
    shared = (Counter(predicted) & Counter(reference)).most_common()
    numbers = {word: number for number, (word, _) in enumerate(shared)}
    left, right = ([numbers[w] for w in words if w in numbers] for words in (predicted, reference))
    return LCSseq.similarity(left, right)
