"""An inverted index of the kept documents' n-grams, which Numba kernels fill and search in turn.

| key | postings |
| --- | --- |
| each run of `min_span` words that the corpus repeats | its first occurrences |
| some of a sentence's n-grams of one to three words | the first sentences that took it |

Every n-gram keeps a bounded number of postings, and dropped documents get none. So the work for a
document does not grow with the corpus, with a template's use, or with a cluster of duplicates.

An `Index` is far slower at both jobs. On 4,000 starts of ACL abstracts behind one instruction, its
suffix array took 4.3 s to find each row's runs among the earlier rows, and these kernels 0.15 s for
the runs and the shortlists. Its TF-IDF search compares all pairs of sentences: `find_duplicates`
took 9.3 s on 1,000 abstracts with `search="exact"`, and 0.7 s without.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genx_metric._utils.arrays import Integers, Mask
from genx_metric.config.options import Options
from genx_metric.detection.differences import EDIT_WORDS
from genx_metric.kernels.native import flat_kernel, helper, inlined
from genx_metric.scan.duplicates.corpus import SplitCorpus

_POSTINGS = 12
"""How many occurrences of an n-gram are indexed: the first ones."""
_POOL = 16
"""How many kept sentences a sentence is compared with: those that its n-grams vote for most."""
_LEAST_FEATURES = 8
"""A sentence is indexed by this many n-grams, mostly rare ones, or by one for two words."""
_BALLOT_SIZE = 2048
_LONGEST_FEATURE = 3
_SENTENCE_SHARE, _NEIGHBOR_SHARE = 0.5, 0.25
"""A sentence may be edited if another has this share of its weight, in this share of its words."""
_CHAIN_WORDS = 6
"""It may be part of an edited passage if another has half of either's weight in this many words."""
_DOCUMENT_SHARE, _OWN_SHARE = 0.45, 0.25
"""A document is judged if this much may be copied, and this much of what is no template's. The
rules ask for more, which leaves room for words that only an alignment finds."""
_COUNTERS_A_WORD = 8
_LEAST_COUNTERS = 2**20
_SLOTS_A_POSTING = 1.5
_MARGIN_SHARE = 0.8
"""The share of a rule's margin that the words which may be copied must weigh."""
_MIX = np.uint64(0x9E3779B97F4A7C15)
_HALF, _PAYLOAD_BITS, _DRAW_SHIFT = np.uint64(32), np.uint64(40), np.uint64(56)
_PAYLOAD = np.uint64(2**40 - 1)
_FEATURE, _SPAN = 1, 2
_SENTENCE, _DOCUMENT, _START, _END = 0, 1, 4, 5

Floats = NDArray[np.float64]


class _CorpusWords(NamedTuple):
    """The corpus, and what makes a document worth judging."""

    words: Integers
    word_offsets: Integers
    places: Integers
    place_offsets: Integers
    rarities: Floats
    is_template: Mask
    in_part: Mask
    """The documents whose verdict may rest on a small part, since the rest is not counted."""
    watched: Mask
    """Those that `_keep_until_candidate` stops at in any case."""
    min_span: int
    least_weight: float
    passage_weight: float
    long_span: int


class _Postings(NamedTuple):
    """The inverted index of the kept documents."""

    counts: NDArray[np.uint8]
    """By hash, how often the whole corpus has an n-gram, or more. One that is alone is skipped."""
    table: NDArray[np.uint64]
    """Open addressing. An entry has 24 bits of a hash, and one more than a place or a position."""
    first_places: Integers
    """For each distinct sentence, its first place in a kept document, or -1."""


class _Shortlist(NamedTuple):
    """What the kept documents have of the last one that was looked up, and room to find that."""

    sizes: Integers
    """How many `runs` and `hits` there are, and 1 if they may make it a copy."""
    runs: Integers
    """Rows of a start, an end, a kept document, and the start there."""
    hits: Integers
    """Rows of a place of its own and a kept one."""
    similarities: Floats
    copied: Mask
    own_marks: Integers
    other_marks: Integers
    """By word number, the last sentence and the last comparison that had it."""
    sentence_marks: Integers
    clock: Integers
    found: Integers
    histogram: Integers
    ballot: Integers
    voters: Integers
    votes: Floats


class KeptWording:
    """Goes through a corpus in order, and indexes the rows that stay. See `_CorpusWords`."""

    def __init__(
        self, corpus: SplitCorpus, options: Options, is_template: Mask, in_part: Mask, watched: Mask
    ) -> None:
        limits, arrays = options.thresholds, corpus.arrays
        names = "words", "document_word_offsets", "places", "document_place_offsets"
        words, offsets, places, place_offsets = (_read_only(arrays[name]) for name in names)
        self.rarities = corpus.rarities(limits.rare_one_in)
        self._corpus = _CorpusWords(
            *(words, offsets, places, place_offsets, self.rarities, is_template, in_part, watched),
            min(options.min_span, len(words)),
            _MARGIN_SHARE * limits.copied_margin,
            _MARGIN_SHARE * limits.passage_margin,
            limits.long_span_words,
        )
        counts = np.zeros(max(_LEAST_COUNTERS, _COUNTERS_A_WORD * len(words)), np.uint8)
        spans = _count_grams(words, self._corpus.min_span, counts)
        features = np.maximum(_LEAST_FEATURES, (places[:, 5] - places[:, 4]) // 2).sum()
        table = np.zeros(int(_SLOTS_A_POSTING * (spans + features)) + 1, np.uint64)
        sentence_count = len(corpus.tables.sentences)
        self._kept = _Postings(counts, table, _unset(sentence_count))
        most_words, most_hits = np.diff(offsets).max(), _POOL * np.diff(place_offsets).max()
        self._found = _Shortlist(
            sizes=np.zeros(3, np.int64),
            runs=np.empty((_POSTINGS * most_words, 4), np.int64),
            hits=np.empty((most_hits, 2), np.int64),
            similarities=np.empty(most_hits),
            copied=np.empty(most_words, bool),
            own_marks=_unset(len(self.rarities)),
            other_marks=_unset(len(self.rarities)),
            sentence_marks=_unset(sentence_count),
            clock=np.zeros(1, np.int64),
            found=_unset(_POSTINGS),
            histogram=_unset(256),
            ballot=_unset(_BALLOT_SIZE),
            voters=_unset(_BALLOT_SIZE),
            votes=np.zeros(_BALLOT_SIZE),
        )
        self._waiting = -1

    def next_to_judge(self, start: int, end: int) -> int:
        """Keep the rows of a range, up to one that is watched or may be a copy, or to its end."""
        keep, self._waiting = self._waiting, -1
        return _keep_until_candidate(self._corpus, self._kept, self._found, keep, start, end)

    def keep(self, row: int) -> None:
        """Keep the row that was last given to judge."""
        self._waiting = row

    @property
    def may_be_copy(self) -> bool:
        """Whether kept documents have enough of that row's wording."""
        return bool(self._found.sizes[2])

    @property
    def runs(self) -> Integers:
        """That row's runs, as in `_Shortlist`. One may lie inside another."""
        return self._found.runs[: self._found.sizes[0]]

    @property
    def hits(self) -> tuple[Integers, Floats]:
        """Pairs of a place in that row and a kept place, and the cosines of their words."""
        count = self._found.sizes[1]
        return self._found.hits[:count], self._found.similarities[:count]


def _unset(size: int) -> Integers:
    return np.full(size, -1, np.int64)


def _read_only(array: Integers) -> Integers:
    """As a mapped array is, so that Numba compiles the kernels only once."""
    view = array.view()
    view.flags.writeable = False
    return view


@inlined
def _hash(words: Integers, start: int, end: int, kind: int) -> np.uint64:
    value = np.uint64(kind) * _MIX
    for at in range(start, end):
        value = (value ^ np.uint64(words[at])) * _MIX
        value ^= value >> _HALF
    return value * _MIX


@inlined
def _slot(value: np.uint64, size: int) -> int:
    return int(np.int64((value ^ (value >> _HALF)) % np.uint64(size)))


@flat_kernel
def _count_grams(words: Integers, min_span: int, counts: NDArray[np.uint8]) -> int:
    """Fill `_Postings.counts`, and tell how many runs of `min_span` words may be repeated."""
    for at in range(len(words)):
        for n in range(_LONGEST_FEATURE + 1):
            end = at + (n if n else min_span)
            if end <= len(words):
                slot = _slot(_hash(words, at, end, _FEATURE if n else _SPAN), len(counts))
                counts[slot] = min(255, counts[slot] + 1)
    repeated = 0
    for at in range(len(words) - min_span + 1):
        repeated += counts[_slot(_hash(words, at, at + min_span, _SPAN), len(counts))] > 1
    return repeated


@inlined
def _probe(table: NDArray[np.uint64], value: np.uint64, found: Integers) -> tuple[int, int]:
    """Put a hash's postings in `found`. Gives their number, and unless that is full a free slot."""
    slot, count = _slot(value, len(table)), 0
    while table[slot] and count < _POSTINGS:
        if table[slot] >> _PAYLOAD_BITS == value >> _PAYLOAD_BITS:
            found[count] = np.int64(table[slot] & _PAYLOAD) - 1
            count += 1
        slot = slot + 1 if slot + 1 < len(table) else 0
    return count, slot


@helper
def _insert(table: NDArray[np.uint64], value: np.uint64, payload: int, found: Integers) -> None:
    count, slot = _probe(table, value, found)
    if count < _POSTINGS:
        table[slot] = (value & ~_PAYLOAD) | np.uint64(payload + 1)


@inlined
def _priority(counts: NDArray[np.uint8], value: np.uint64) -> int:
    """From 1, for an n-gram to index first, to 255. It is 0 for one that nothing else has.

    This is priority sampling. Taking the very rarest would pick just those n-grams that an edited
    copy lacks, wherever a sentence has other copies too.
    """
    count, draw = counts[_slot(value, len(counts))], 1 + np.int64(value >> _DRAW_SHIFT)
    return int(np.sqrt(count * draw)) if count > 1 else 0


@helper
def _keep(corpus: _CorpusWords, kept: _Postings, out: _Shortlist, row: int) -> None:
    words, counts, table, span = corpus.words, kept.counts, kept.table, corpus.min_span
    first, found, histogram = corpus.word_offsets[row], out.found, out.histogram
    for at in range(first, corpus.word_offsets[row + 1] - span):
        value = _hash(words, at, at + span, _SPAN)
        if counts[_slot(value, len(counts))] > 1:
            _insert(table, value, at, found)

    for place in range(corpus.place_offsets[row], corpus.place_offsets[row + 1]):
        if kept.first_places[corpus.places[place, _SENTENCE]] >= 0:
            continue
        kept.first_places[corpus.places[place, _SENTENCE]] = place
        start, end = first + corpus.places[place, _START], first + corpus.places[place, _END]
        histogram[:] = 0
        for n in range(1, _LONGEST_FEATURE + 1):
            for at in range(start, end - n + 1):
                histogram[_priority(counts, _hash(words, at, at + n, _FEATURE))] += 1
        wanted, cutoff = max(_LEAST_FEATURES, (end - start) // 2), 1
        while cutoff < 255 and histogram[cutoff] < wanted:
            wanted -= histogram[cutoff]
            cutoff += 1
        # Of the n-grams at the cutoff, those taken are spread over the sentence.
        credit = 0
        for n in range(1, _LONGEST_FEATURE + 1):
            for at in range(start, end - n + 1):
                value = _hash(words, at, at + n, _FEATURE)
                priority = _priority(counts, value)
                if priority == cutoff:
                    credit += min(wanted, histogram[cutoff])
                    if credit < histogram[cutoff]:
                        continue
                    credit -= histogram[cutoff]
                if 0 < priority <= cutoff:
                    _insert(table, value, place, found)


@helper
def _find_runs(corpus: _CorpusWords, kept: _Postings, out: _Shortlist, row: int) -> int:
    """Runs that together cover all the words that are in one. Gives the longest's length."""
    words, offsets, span, found = corpus.words, corpus.word_offsets, corpus.min_span, out.found
    first, last = offsets[row], offsets[row + 1] - 1
    at, longest = first, 0
    while at + span <= last:
        reach = at + span
        for number in range(_probe(kept.table, _hash(words, at, at + span, _SPAN), found)[0]):
            shift, start, end = found[number] - at, at, at
            while end < last and end + shift < first and words[end + shift] == words[end]:
                end += 1
            if end - at < span:
                continue
            while start > first and start + shift and words[start - 1 + shift] == words[start - 1]:
                start -= 1
            document, beyond = 0, row
            while beyond - document > 1:
                middle = (document + beyond) // 2
                if offsets[middle] <= start + shift:
                    document = middle
                else:
                    beyond = middle
            run = out.runs[out.sizes[0]]
            run[0], run[1] = start - first, end - first
            run[2], run[3] = document, start + shift - offsets[document]
            out.sizes[0] += 1
            out.copied[start - first : end - first] = True
            reach, longest = max(reach, end), max(longest, end - start)
        at = reach - span + 1
    return longest


@helper
def _vote(corpus: _CorpusWords, kept: _Postings, out: _Shortlist, start: int, end: int) -> int:
    """Each n-gram of a sentence shares a vote among its postings. Gives how many got any."""
    words, table, found, ballot = corpus.words, kept.table, out.found, out.ballot
    voters, votes, size = out.voters, out.votes, 0
    for n in range(_LONGEST_FEATURE, 0, -1):
        for at in range(start, end - n + 1):
            count = _probe(table, _hash(words, at, at + n, _FEATURE), found)[0]
            for place in found[:count]:
                if place >= len(corpus.places):  # Another kind of posting has the same 24 bits.
                    continue
                slot = place * 40503 % _BALLOT_SIZE
                while ballot[slot] >= 0 and ballot[slot] != place:
                    slot = (slot + 1) % _BALLOT_SIZE
                if ballot[slot] < 0:
                    if 2 * size >= _BALLOT_SIZE:
                        continue
                    ballot[slot], votes[slot], voters[size] = place, 0, slot
                    size += 1
                votes[slot] += 1 / count
    return size


@helper
def _compare(corpus: _CorpusWords, out: _Shortlist, place: int, other: int) -> None:
    """Add a hit with the cosine of two sentences' words, and mark what one may have copied."""
    words, rarities, places = corpus.words, corpus.rarities, corpus.places
    own_marks, other_marks = out.own_marks, out.other_marks
    out.clock[0] += 1
    now, first = out.clock[0], corpus.word_offsets[places[other, _DOCUMENT]]
    other_weight = other_shared = other_square = 0.0
    for word in words[first + places[other, _START] : first + places[other, _END]]:
        other_marks[word] = now
        other_weight += rarities[word]
        other_square += rarities[word] ** 2
        if own_marks[word] == place:
            other_shared += rarities[word]
    first = corpus.word_offsets[places[place, _DOCUMENT]]
    start, end = places[place, _START], places[place, _END]
    weight = shared = square = shared_square = 0.0
    count, other_count = 0, places[other, _END] - places[other, _START]
    for word in words[first + start : first + end]:
        weight += rarities[word]
        square += rarities[word] ** 2
        if other_marks[word] == now:
            count += 1
            shared += rarities[word]
            shared_square += rarities[word] ** 2
    is_most = shared >= _SENTENCE_SHARE * weight
    is_edited = is_most and count >= _NEIGHBOR_SHARE * other_count
    is_part = count >= _CHAIN_WORDS and (is_most or other_shared >= _SENTENCE_SHARE * other_weight)
    if is_edited or is_part:
        for at in range(start, end):
            out.copied[at] |= other_marks[words[first + at]] == now
    hit = out.sizes[1]
    out.hits[hit, 0], out.hits[hit, 1] = place, other
    out.similarities[hit] = min(1.0, shared_square / max(1e-9, (square * other_square) ** 0.5))
    out.sizes[1] += 1


@helper
def _find_hits(corpus: _CorpusWords, kept: _Postings, out: _Shortlist, place: int) -> None:
    places, voters, votes = corpus.places, out.voters, out.votes
    first = corpus.word_offsets[places[place, _DOCUMENT]]
    start, end = first + places[place, _START], first + places[place, _END]
    for word in corpus.words[start:end]:
        out.own_marks[word] = place
    same = kept.first_places[places[place, _SENTENCE]]
    if same >= 0:
        _compare(corpus, out, place, same)
    size = _vote(corpus, kept, out, start, end)
    for rank in range(min(size, _POOL - 1)):
        best = rank
        for number in range(rank + 1, size):
            if votes[voters[number]] > votes[voters[best]]:
                best = number
        voters[rank], voters[best] = voters[best], voters[rank]
        other = out.ballot[voters[rank]]
        if other != same and kept.first_places[places[other, _SENTENCE]] == other:
            _compare(corpus, out, place, other)
    for slot in voters[:size]:
        out.ballot[slot] = -1


@helper
def _has_only_edits(copied: Mask, length: int) -> bool:
    """Whether most of the words that are not copied stand in gaps as short as an edit."""
    balance = gap = 0
    for at in range(length + 1):
        if at < length and not copied[at]:
            gap += 1
        else:
            balance += gap if gap <= EDIT_WORDS else -gap
            gap = 0
    return balance > 0


@helper
def _look_up(corpus: _CorpusWords, kept: _Postings, out: _Shortlist, row: int) -> None:
    first, places = corpus.word_offsets[row], corpus.places
    length = corpus.word_offsets[row + 1] - 1 - first
    out.sizes[:] = 0
    out.copied[:length] = False
    is_long = _find_runs(corpus, kept, out, row) >= corpus.long_span
    weight = copied_weight = own = copied_own = 0.0
    copied_words = 0
    for place in range(corpus.place_offsets[row], corpus.place_offsets[row + 1]):
        start, end = places[place, _START], places[place, _END]
        # As in the rules, a sentence that a document repeats weighs once.
        is_new = out.sentence_marks[places[place, _SENTENCE]] != row
        if is_new:
            out.sentence_marks[places[place, _SENTENCE]] = row
            _find_hits(corpus, kept, out, place)
        for at in range(start, end):
            rarity, is_copied = corpus.rarities[corpus.words[first + at]] * is_new, out.copied[at]
            weight += rarity
            copied_weight += rarity * is_copied
            copied_words += is_copied
            if not corpus.is_template[first + at]:
                own += rarity
                copied_own += rarity * is_copied
    has_passage = is_long or copied_weight >= corpus.passage_weight
    is_much = copied_weight >= _DOCUMENT_SHARE * weight or (
        has_passage and copied_words >= _DOCUMENT_SHARE * length
    )
    is_enough = is_long or copied_weight >= corpus.least_weight
    is_own = copied_own >= _OWN_SHARE * own or _has_only_edits(out.copied, length)
    out.sizes[2] = is_enough and (corpus.in_part[row] or (is_much and is_own))


@flat_kernel
def _keep_until_candidate(
    corpus: _CorpusWords, kept: _Postings, out: _Shortlist, keep: int, start: int, end: int
) -> int:
    """Keep the row `keep` unless it is -1, and then the rows of a range, up to one to judge.

    Gives that row, whose shortlist is in `out`, or the end of the range.
    """
    if keep >= 0:
        _keep(corpus, kept, out, keep)
    for row in range(start, end):
        _look_up(corpus, kept, out, row)
        if out.sizes[2] or corpus.watched[row]:
            return row
        _keep(corpus, kept, out, row)
    return end
