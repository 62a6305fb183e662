"""Which shortlisted windows rephrase their item.

Encoding is by far the dearest step. So a window must first stand out on its list, and then come
near under the weights that need no model. What those weights are sure of is not encoded either.
"""

from collections.abc import Sequence

import numpy as np

from genx_metric._utils.arrays import Integers, blocks, offsets_of
from genx_metric._utils.progress import step
from genx_metric.config.thresholds import Thresholds
from genx_metric.detection.finding import Finding
from genx_metric.detection.rephrasing import rephrasing_score
from genx_metric.encoders import Encoder
from genx_metric.encoders.base import Vectors
from genx_metric.kernels.hash_table import Hashes
from genx_metric.scan.batches import Batch
from genx_metric.scan.decontamination.benchmark import NAMED_QUESTION, OPTION, Benchmarks
from genx_metric.scan.decontamination.pairs import Evidence
from genx_metric.scan.decontamination.rephrased_pairs import SHORT_QUESTION, Pair, PairMaker, crowd
from genx_metric.scan.decontamination.windows import Confirmed, Listed, WindowSearch
from genx_metric.scan.shortlist import Entries, StemIndex
from genx_metric.scan.words import split_words

SAMPLE_BYTES = 2**21
"""So much of the corpus's start tells which stems are rare in it."""

_SAMPLE_WORDS = 80
_KEPT = 16
_RIVALS = 3
# These are weights of stems, of which the rarest weigh 1. A large benchmark needs more.
_LEAST_SHARE, _LEAST_STEMS, _LEAST_LEAD = 0.2, 1.2, 0.35
_MORE_IN_A_CROWD = 0.33
_DROP = 1.45
"""Windows are judged down to the last that scores this many times as much as the next ones."""
_STRONG_SHARE, _STRONG_STEMS = 0.5, 3.5
"""On a list that has no drop, windows with this much are judged without rivals."""
_WORTH_ENCODING, _SURE = rephrasing_score(-2.4), rephrasing_score(3.5)
_PAIRS_AT_ONCE = 256
_REMEMBERED_VECTORS = 20_000


class RephrasingSearch(WindowSearch):
    """Shortlists the windows that share the rare stems of each item's question."""

    @classmethod
    def of(cls, benchmarks: Benchmarks, head: Sequence[Batch]) -> "RephrasingSearch":
        stems, counts, least = [], [], []
        for benchmark in benchmarks:
            asked = ~benchmark.is_template() & (benchmark.kinds <= NAMED_QUESTION)
            is_short = (benchmark.count(asked) < SHORT_QUESTION)[benchmark.items]
            chosen = asked | (is_short & (benchmark.kinds == OPTION))
            stems.append(benchmark.stems[chosen])
            counts.append(benchmark.count(chosen))
            least.append(
                np.full(len(benchmark), _LEAST_STEMS + _MORE_IN_A_CROWD * crowd(benchmark))
            )
        queries = np.concatenate(stems), offsets_of(np.concatenate(counts))
        index = StemIndex.build(
            *queries,
            _sample(head),
            narrowed=True,
            least_share=_LEAST_SHARE,
            least_stems=np.concatenate(least),
        )
        return cls(index, np.arange(len(index.needed)), _KEPT)

    def confirm(
        self, benchmarks: Benchmarks, listed: Listed, encoder: Encoder | None, language: str
    ) -> Confirmed:
        maker, confirmed = PairMaker(benchmarks, self.index, listed, language), Confirmed()
        wanted, lasts = [], set[tuple[int, int]]()
        for item, entries in self.shortlists(listed):
            keys = entries["key"].tolist()
            if count := self._standing_out(entries, crowd(benchmarks.locate(item)[0])):
                wanted += [(item, key, keys[count:][: _RIVALS + 1]) for key in keys[:count]]
                if self.is_full(entries) and count + _RIVALS > len(keys):
                    lasts.update((item, key) for key in keys[-2 * _RIVALS :])
        vectors: dict[str, Vectors] = {}
        with step("Judging rephrasings", len(wanted), "pairs") as advance:
            for block in blocks(len(wanted), _PAIRS_AT_ONCE):
                pairs = [maker.pair(*own) for own in wanted[block]]
                for pair, found in zip(pairs, _judge(pairs, encoder, vectors), strict=True):
                    if found.kind:
                        _confirm(pair, found, confirmed)
                        confirmed.full += [pair.item] * ((pair.item, pair.key) in lasts)
                advance(len(pairs))
        return confirmed

    def _standing_out(self, entries: Entries, crowding: float) -> int:
        """How many windows at the top of a list are worth judging."""
        query, scores, weights = entries["query"][0], entries["score"], entries["weight"]
        is_full = self.is_full(entries)
        strong = max(_STRONG_STEMS, _STRONG_SHARE * self.index.totals[query])
        if is_full and weights[-_RIVALS:].mean() >= strong:
            return len(entries)
        # What is not on a list that has room shares less than the item needs.
        unlisted = (
            scores[-1] if is_full else 0.9 * self.index.least(query) * scores[-1] / weights[-1]
        )
        padded = np.append(scores, [unlisted] * _RIVALS)
        ratios = scores * _RIVALS / np.convolve(padded[1:], np.ones(_RIVALS), "valid")
        has_lead = weights * (1 - 1 / ratios) >= _LEAST_LEAD + _MORE_IN_A_CROWD * crowding
        drops = np.flatnonzero(has_lead & (ratios >= _DROP))
        return drops.item(-1) + 1 if len(drops) else int(has_lead[0])


def _judge(
    pairs: Sequence[Pair], encoder: Encoder | None, vectors: dict[str, Vectors]
) -> list[Finding]:
    """Judge by words, and where that leaves doubt, with the model. `vectors` is a cache."""
    found = [pair.judge() for pair in pairs]
    if encoder is None or encoder.info.name not in Thresholds().rephrasing:
        return found
    doubtful = {
        number: pairs[number].sentences()
        for number, finding in enumerate(found)
        if _WORTH_ENCODING <= finding.score < _SURE and not pairs[number].is_code
    }
    if len(vectors) > _REMEMBERED_VECTORS:
        vectors.clear()
    if new := sorted({key for own in doubtful.values() for key in own}.difference(vectors)):
        vectors |= zip(new, encoder.encode(new, lambda _: None), strict=True)
    for number, own in doubtful.items():
        found[number] = pairs[number].judge({key: vectors[key] for key in own}, encoder.info.name)
    return found


def _confirm(pair: Pair, found: Finding, confirmed: Confirmed) -> None:
    assert found.kind is not None
    reason = found.reason.replace("It rephrases a corpus document", "The row rephrases it")
    reason = reason.replace(
        "It is an edited copy of a corpus document", "The row is an edited copy"
    )
    # Vectors differ in their last digits with the batch that they are made in.
    evidence = Evidence(0, round(4 - 2 * found.score, 2), found.kind, reason, (0, 0))
    confirmed.add(pair.key, (pair.item, evidence), pair.passages[0].split.text, pair.quote())


def _sample(head: Sequence[Batch]) -> tuple[Hashes, Integers]:
    """The stems of the first distinct rows, cut into texts of one length."""
    rows: dict[bytes, None] = {}
    room = SAMPLE_BYTES
    for batch in head:
        words = split_words(batch, stems=True)
        for row in range(int(batch.offsets[:-1].searchsorted(room))):
            own = words.stems[words.offsets[row] : words.offsets[row + 1]]
            rows[own[: SAMPLE_BYTES // 64].tobytes()] = None
        room -= batch.offsets.item(-1)
    stems = np.frombuffer(bytearray().join(rows), np.uint64)
    return stems, np.append(np.arange(0, len(stems), _SAMPLE_WORDS), len(stems))
