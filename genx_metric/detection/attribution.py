"""The one account of which source each part of a memorized prediction comes from.

`find_passages` divides a prediction among its `source_rows`, and reads only what a report stores.
`name_sources` settles those rows: of the documents that the verdict's rule or a copied span points
to, it keeps the ones that this division leaves a passage. So the reason, the side-by-side view and
the step chart count the same sources. No score or verdict depends on any of this.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from genx_metric.detection.pairing import LEAST_WORDS, Pairing
from genx_metric.detection.passages import INPUT, Mark, Passage, code_tokens_of, words_of
from genx_metric.detection.translations.links import links
from genx_metric.inputs import DocumentId
from genx_metric.results.documents import COMMON_ABOVE, ScoredDocument, Secret, Source
from genx_metric.text.secrets import find_secrets, normal_form
from genx_metric.text.stretches import whole_sentences
from genx_metric.text.tokens import Span
from genx_metric.text.words import ORDINARY_WORDS, stem

_SEARCHED_WHOLE = 20
"""Any later source is compared only with the sentences that a span or a neighbour ties it to."""
_NEGLIGIBLE_SHARE = 0.1
_TRIED_WITHOUT = 8
"""Among this many sources or fewer, each is left out in turn to see whether it is needed."""


def name_sources(
    document: ScoredDocument, source_of: Callable[[int], Source], *, keep_main: bool
) -> tuple[list[int], list[Passage]]:
    """A memorized prediction's sources, the main one first, and the passages that they give.

    A source needs six words that the others lack, or a secret. Smaller ones that the rule
    found stay if they add up to a tenth of the text, as in a collage of short sentences.

    Args:
        document: With the rows that the verdict's rule found as its `source_rows`.
        source_of: Gives a corpus document by its row.
        keep_main: Whether the reason is about the first of those, so that it must stay first.
    """
    found, recited = {*document.source_rows}, {secret.source_row for secret in document.secrets}
    rows = [*dict.fromkeys([*document.source_rows, *_other_holders(document)])]
    sources = {row: source_of(row) for row in rows}
    negligible = _NEGLIGIBLE_SHARE * len(words_of(document.text).keys)
    first, is_sorted = int(keep_main), False

    def divide(among: Iterable[int]) -> list[Passage]:
        return find_passages(replace(document, source_rows=(*among,)), sources)

    def is_needless(row: int) -> bool:
        later = {sources[other].id for other in rows[rows.index(row) + 1 :]}
        spans = ((s.start, s.end) for s in document.spans if not later.isdisjoint(s.document_ids))
        own = [passage for passage in passages if passage.row == row]
        if not any(_overlaps(span, own) for span in spans):
            return False
        others = divide(other for other in rows if other != row)
        return _explained(document, passages) - _explained(document, others) < LEAST_WORDS

    while True:
        words = word_counts(passages := divide(rows))
        small = {row for row in rows if words[row] < LEAST_WORDS} - recited
        if sum(words[row] for row in small & found) >= negligible:
            small -= {row for row in found if words[row]}
        kept = [*rows[:first], *(row for row in rows[first:] if row not in small)] or rows[:1]
        if not is_sorted:  # Only once, since a new order moves words, and might never settle.
            kept[first:], is_sorted = sorted(kept[first:], key=lambda row: -words[row]), True
        if kept == rows and len(rows) <= _TRIED_WITHOUT:  # A later source may have all of one's.
            large = (r for r in rows[1:-1] if words[r] >= LEAST_WORDS and r not in recited)
            needless = next(filter(is_needless, large), None)
            kept = [row for row in rows if row != needless]
        if kept == rows:
            return rows, passages
        rows = kept


def _explained(document: ScoredDocument, passages: Sequence[Passage]) -> int:
    """The paired words, less those of verbatim sentences that the passages show as edited."""
    own, paired = words_of(document.text), paired_words(document.text, passages)
    for sentence in document.sentences:
        words = own.within(sentence.start, sentence.end)
        if sentence.verdict == "verbatim" and not paired.issuperset(words):
            paired.difference_update(words)
    return len(paired)


def word_counts(passages: Iterable[Passage]) -> Counter[int]:
    """How many words each source gives."""
    counts: Counter[int] = Counter()
    for passage in passages:
        counts[passage.row] += passage.word_count
    return counts


def paired_words(text: str, passages: Iterable[Passage]) -> set[int]:
    """The positions of a prediction's words that agree with a corpus document's."""
    pairs = (pair for passage in passages if passage.row != INPUT for pair in passage.pairs)
    return words_of(text).inside(own for own, _ in pairs)


def _other_holders(document: ScoredDocument) -> Iterator[int]:
    """The documents behind copied spans and verbatim sentences, unless those are common text."""
    if document.kind not in ("verbatim", "edited"):
        return
    for span in sorted(document.spans, key=lambda span: -span.word_count):
        if span.origin == "corpus" and span.source_row is not None and not span.common:
            yield span.source_row
    own = words_of(document.text)
    for sentence in document.sentences:
        is_long = len(own.within(sentence.start, sentence.end)) >= LEAST_WORDS
        nearest = sentence.neighbors[0] if is_long and sentence.verdict == "verbatim" else None
        if nearest and len(nearest.document_ids) <= COMMON_ABOVE and not document.code:
            yield nearest.source_row


def find_passages(document: ScoredDocument, sources: Mapping[int, Source]) -> list[Passage]:
    """What a prediction takes from its sources and its input, in its order and without overlap."""
    named = {row: sources[row] for row in document.source_rows if row in sources}
    given = [(span.start, span.end) for span in document.spans if span.origin != "corpus"]
    found = [*_in_input(document, given)] if given else []
    if not named or not document.text:
        return found
    if document.translation and (main := named.get(document.source_rows[0])):
        return [
            Passage("translated", main.row, *link.spans, 0, [], [*link.marks[0]], [*link.marks[1]])
            for link in links(document.text, main.text, document.translation)
        ]
    is_rephrased = document.kind == "rephrased"
    pairings = [] if is_rephrased else _pairings(document, named, [*document.ignored, *given])
    main = named.get(document.source_rows[0])
    for secret in document.secrets:
        span = secret.start, secret.end
        owners = {row for pairing in pairings for row in pairing.rows_in(span)}
        is_shown = owners == {secret.source_row} or _overlaps(span, found)
        if secret.source_row in named and not is_shown:
            found.append(_secret(secret, named[secret.source_row].text))
            for pairing in pairings:
                pairing.leave_out(span)
    found += (passage for pairing in pairings for passage in pairing.passages())
    is_missing = main and document.kind != "secret" and all(p.row != main.row for p in found)
    if main and (is_rephrased or is_missing):
        found += [*_rephrased(document, main, [passage.span for passage in found])]
    return sorted(found, key=lambda passage: passage.span)


def _overlaps(span: Span, passages: Iterable[Passage]) -> bool:
    return any(p.span[0] < span[1] and span[0] < p.span[1] for p in passages)


def _in_input(document: ScoredDocument, given: Sequence[Span]) -> Iterator[Passage]:
    own = words_of(document.text)
    pairing = Pairing(own, own.inside(given), {INPUT: words_of(document.input or "")}, least=1)
    pairing.add_stretches(INPUT, (0, len(document.text)))
    return pairing.passages()


def _pairings(
    document: ScoredDocument, named: Mapping[int, Source], skipped: Sequence[Span]
) -> list[Pairing]:
    """One for the prose, and one for any code."""
    own = words_of(document.text)
    wanted = {*range(len(own.keys))} - own.inside([*skipped, *document.code])
    prose = Pairing(own, wanted, {row: words_of(s.text) for row, s in named.items() if wanted})
    pairings = [prose] if wanted else []
    if document.code:
        own, texts = code_tokens_of(document.text), {r: s.text for r, s in named.items()}
        wanted = own.inside(document.code) - own.inside(skipped)
        tokens = {row: code_tokens_of(text) for row, text in texts.items()}
        pairings.append(Pairing(own, wanted, tokens, document.renamings))
    first = [*named][:_SEARCHED_WHOLE]
    later = _tied_to_sentences(document, [*named.values()][_SEARCHED_WHOLE:])
    spans = [(sentence.start, sentence.end) for sentence in document.sentences]
    for pairing in pairings:
        for row in first:
            pairing.add_stretches(row, (0, len(document.text)))
        for span, rows in zip(spans, later, strict=True):
            for row in rows:
                pairing.add_stretches(row, span)
        for sentence, span, rows in zip(document.sentences, spans, later, strict=True):
            if sentence.verdict == "verbatim":
                pairing.add_verbatim(span, [*first, *rows])
            elif sentence.verdict == "edited" and sentence.neighbors and pairing is prose:
                pairing.add_edited(span, words_of(sentence.neighbors[0].text).keys, [*first, *rows])
        pairing.drop_strays(spans)
    return pairings


def _tied_to_sentences(document: ScoredDocument, sources: Sequence[Source]) -> list[list[int]]:
    """For each sentence, the sources that have its nearest neighbour or a span in it, in order."""
    ranks: dict[DocumentId, list[int]] = defaultdict(list)
    for rank, source in enumerate(sources):
        ranks[source.id].append(rank)
    sentences, names = document.sentences, {*ranks}
    ids = [
        names.intersection(s.neighbors[0].document_ids if names and s.neighbors else ())
        for s in sentences
    ]
    for span in document.spans if names else ():
        first = bisect_left(sentences, span.start, key=lambda sentence: sentence.end - 1)
        last = bisect_left(sentences, span.end, key=lambda sentence: sentence.start)
        for own in ids[first:last]:
            own |= names.intersection(span.document_ids)
    return [[sources[n].row for n in sorted(n for i in own for n in ranks[i])] for own in ids]


def _rephrased(
    document: ScoredDocument, source: Source, taken: Sequence[Span]
) -> Iterator[Passage]:
    """Pair the rest of the prediction with the part of the source that has most of its words.

    A novel sentence that shares no word with that part stays out, unless all are such.
    """
    own, other = words_of(document.text), words_of(source.text)
    left = {*range(len(own.keys))} - own.inside([*document.ignored, *taken])
    stems = {n: stem(own.keys[n]) for n in left if own.keys[n] not in ORDINARY_WORDS}
    wanted = set(stems.values())
    hits = [
        (n, stem(key))
        for n, key in enumerate(other.keys)
        if key not in ORDINARY_WORDS and stem(key) in wanted
    ]
    window = _densest(hits, 3 * len(left) // 2 + LEAST_WORDS)
    source_marks: list[Mark] = [(*other.spans[n], "shared") for n, _ in window]
    source_span = 0, len(source.text)
    if window:
        source_span = whole_sentences(source.text, source_marks[0][0], source_marks[-1][1])
    both = {key for _, key in window}
    shared = {n for n, key in stems.items() if key in both}
    novel = (own.within(s.start, s.end) for s in document.sentences if s.verdict == "novel")
    left = left.difference(*(words for words in novel if shared.isdisjoint(words))) or left
    for is_left, run in groupby(range(len(own.keys)), left.__contains__):
        if is_left:
            words = [*run]
            marks: list[Mark] = [(*own.spans[n], "shared") for n in words if n in shared]
            span = own.spans[words[0]][0], own.spans[words[-1]][1]
            yield Passage(
                "rephrased", source.row, span, source_span, len(marks), [], marks, source_marks
            )


def _densest(hits: Sequence[tuple[int, str]], width: int) -> Sequence[tuple[int, str]]:
    """The hits in the window of `width` words that has most distinct stems, and then most hits."""
    counts: Counter[str] = Counter()
    first, best, bounds = 0, (0, 0), (0, 0)
    for last, (position, key) in enumerate(hits):
        counts[key] += 1
        while position - hits[first][0] >= width:
            counts[hits[first][1]] -= 1
            if not counts[hits[first][1]]:
                del counts[hits[first][1]]
            first += 1
        if (rank := (len(counts), last - first)) > best:
            best, bounds = rank, (first, last + 1)
    return hits[slice(*bounds)]


def _secret(secret: Secret, text: str) -> Passage:
    """A recited secret, beside its place in the source, which may spell it in another way."""
    if (start := text.find(secret.text)) >= 0:
        place = start, start + len(secret.text)
    else:
        forms = {normal_form(secret.text, found) for found in find_secrets(secret.text)}
        places = (found[:2] for found in find_secrets(text) if normal_form(text, found) in forms)
        place = next(places, (0, 0))
    return Passage("secret", secret.source_row, (secret.start, secret.end), place, 1)
