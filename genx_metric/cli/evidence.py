"""Predictions with their verdicts and the evidence, as a person reads them in a terminal."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from textwrap import shorten

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from genx_metric.cli.streams import printable
from genx_metric.cli.terminal import heading
from genx_metric.results.documents import CopiedSpan, Neighbor, ScoredDocument, Sentence
from genx_metric.results.masking import Masker
from genx_metric.results.report import Report, patterns_of
from genx_metric.results.wording import decimal, listed
from genx_metric.text.alignment import Alignment, Token, TokenMatch
from genx_metric.text.excerpts import head
from genx_metric.text.secret_patterns import masking, secret_name

_SENTENCES_SHOWN = 2
_SECRET_WIDTH = 60

_LEGEND = "Under the words, ^ marks a difference and ~ a near match."
_LABELS = ("  generated  ", "  source     ", " " * 13)
_STYLES = {"exact": "", "partial": "yellow", "none": "bold red"}
_MARKS = {"exact": " ", "partial": "~", "none": "^"}
_MAX_ROWS = 4

_Column = tuple[int | None, int | None, TokenMatch]
"""Positions in a sentence's tokens and in its neighbour's, and how well the two match."""


def most_copied(report: Report, count: int) -> list[ScoredDocument]:
    """Pick the memorized predictions, led by recited secrets, then those nearest the corpus."""
    scored = [document for document in report.documents if document.copied_fraction is not None]
    return sorted(
        scored, key=lambda d: (not d.memorized, not d.secrets, _distance(d), -len(d.text))
    )[:count]


def _distance(document: ScoredDocument) -> float:
    """A scan gives no distinctiveness, and is ranked by its copy scores."""
    if document.distinctiveness is None:
        return 1 - (document.copy_score or 0)
    return document.distinctiveness


def _scores(document: ScoredDocument) -> str:
    names = ("distinctiveness", "diversity")
    if document.distinctiveness is None:
        names = ("copy_score", "copied_fraction")
    return ", ".join(f"{name} {decimal(getattr(document, name))}" for name in names)


def show_documents(
    console: Console, title: str, report: Report, documents: Sequence[ScoredDocument]
) -> None:
    """Print some of a report's predictions, their closest sentences aligned with the sources."""
    if not documents:
        return
    heading(console, title)
    console.print(Text(_LEGEND, "dim"))
    with masking(patterns_of(report)):
        for document in documents:
            _show_document(console, report, document)


def _show_document(console: Console, report: Report, document: ScoredDocument) -> None:
    masker = Masker(document, report.sources)
    name = f"Prediction {printable(masker.id(document.id))}"
    scores = f"  {_scores(document)}"
    verdict = "Memorized" if document.memorized else "Not memorized"
    kind = f" ({document.kind})" if document.kind else ""
    console.print()
    console.print(Text.assemble((name, "bold"), scores))
    console.print(printable(f"{verdict}{kind}. {masker.text(document.reason or '')}"))
    for fact in _facts(report, document, masker):
        console.print(Padding.indent(printable(fact), 2))
    _show_evidence(console, document, masker)


def _facts(report: Report, document: ScoredDocument, masker: Masker) -> Iterator[str]:
    if document.source_rows:
        field = f", in {masker.text(document.source_field)}" if document.source_field else ""
        yield f"Source: corpus document {masker.id(document.source_id)}{field}"
        source = report.sources.get(document.source_rows[0])
        if source and source.duplicate_ids:
            ids = [masker.id(duplicate) for duplicate in source.duplicate_ids]
            yield f"Its near-duplicates: {listed(ids, total=source.duplicate_count)}"
    if others := [
        report.sources[row].id for row in document.source_rows[1:] if row in report.sources
    ]:
        yield f"Also from: {listed([*map(masker.id, others)])}"
    if secrets := [
        f"{secret_name(s.kind).partition(' ')[2]} {head(s.masked, _SECRET_WIDTH)} "
        f"(corpus document {masker.id(s.source_id)})"
        for s in document.secrets
    ]:
        yield f"Recites: {listed(secrets)}"
    if renamings := [masker.text(f"{old} -> {new}") for old, new in document.renamings]:
        yield f"Renamed: {listed(renamings, shown=10)}"


def _show_evidence(console: Console, document: ScoredDocument, masker: Masker) -> None:
    """The closest sentences, and the longest span unless one is verbatim. The source's go first."""
    named = document.source_rows[0] if document.source_rows else None
    own = [span for span in document.spans if document.source_id in span.document_ids]
    pairs = [(s, _neighbor(s)) for s in document.sentences if s.neighbors]
    if document.memorized:  # A novel sentence's neighbour in another document shows nothing.
        pairs = [(s, n) for s, n in pairs if s.verdict != "novel" or n.source_row == named]
    if not own and all(neighbor.source_row != named for _, neighbor in pairs):
        # A rephrased text's source may hold none of the nearest neighbours.
        further = [(s, n) for s in document.sentences for n in s.neighbors if n.source_row == named]
        pairs += sorted(further, key=lambda pair: pair[1].distance)[:1]
    pairs.sort(key=lambda p: (p[1].source_row != named, p[1].distance, -len(p[0].text)))
    pairs = sorted(pairs[:_SENTENCES_SHOWN], key=lambda p: (p[1].source_row != named, p[0].start))
    span = max(own or document.corpus_spans, key=lambda span: span.word_count, default=None)
    if span and own and all(neighbor.source_row != named for _, neighbor in pairs):
        _show_span(console, span, document.source_id, masker)
        span = None
    for sentence, neighbor in pairs:
        is_named = neighbor.source_row == named
        source_id = document.source_id if is_named else sentence.source_id
        # A sentence's verdict is about its nearest neighbour.
        verdict = f"{sentence.verdict}, " if neighbor is _neighbor(sentence) else ""
        about = f"  {verdict}distance {decimal(neighbor.distance)}, corpus document "
        console.print(Text(about + printable(masker.id(source_id)), "cyan"))
        texts = masker.prediction[sentence.start : sentence.end], masker.neighbor(neighbor)
        for line in _aligned_lines(neighbor.alignment, texts, console.width):
            console.print(line, no_wrap=True, overflow="ellipsis")
    if span and not any(sentence.verdict == "verbatim" for sentence, _ in pairs):
        _show_span(console, span, document.source_id if own else span.document_ids[0], masker)


def _neighbor(sentence: Sentence) -> Neighbor:
    """The neighbour that stands in the sentence's source."""
    found = (n for n in sentence.neighbors if n.source_row == sentence.source_row)
    return next(found, sentence.neighbors[0])


def _show_span(console: Console, span: CopiedSpan, source_id: object, masker: Masker) -> None:
    field = f", in {masker.text(span.source_field)}" if span.source_field else ""
    about = f"  {span.word_count} words in a row from corpus document {masker.id(source_id)}{field}"
    console.print(Text(printable(about), "cyan"))
    text = masker.prediction[span.start : span.end]
    console.print(Padding.indent(printable(shorten(text[:1000], 300)), 2))


def _aligned_lines(alignment: Alignment, texts: tuple[str, str], width: int) -> Iterator[Text]:
    """Lines of at most `width` cells: the sentence, its neighbour and the marks, row after row.

    The tokens are quoted from `texts`, which are the two sentences with their secrets masked.
    """
    rows: list[list[Text]] = []
    for i, j, match in _columns(alignment):
        (above, gap_above), (below, gap_below) = (
            _cell(texts[0], alignment.tokens, i),
            _cell(texts[1], alignment.neighbor_tokens, j),
        )
        size, gap = max(above.cell_len, below.cell_len), " " * (gap_above or gap_below)
        if not rows or rows[-1][0].cell_len + len(gap) + size > width:
            rows.append([Text.assemble((label, "dim")) for label in _LABELS])
            gap = ""
        for line, cell in zip(rows[-1], (above, below, Text(_MARKS[match] * size)), strict=True):
            line.append(gap).append(cell.plain, _STYLES[match]).append(" " * (size - cell.cell_len))
    for row in rows[:_MAX_ROWS]:
        for line in row:
            line.rstrip()
            if line.plain:
                yield line
    if len(rows) > _MAX_ROWS:
        yield Text(f"{_LABELS[2]}...", "dim")


def _columns(alignment: Alignment) -> Iterator[_Column]:
    """Each token once: beside a partner that it matches, or else in the gap between two matches."""
    tokens, others = alignment.tokens, alignment.neighbor_tokens
    next_i = next_j = 0
    for i, j in alignment.path:
        mutual = tokens[i][3:] == others[j][3:] and tokens[i].match != "none"
        if mutual and i >= next_i and j >= next_j:
            yield from _unmatched(range(next_i, i), range(next_j, j))
            yield i, j, tokens[i].match
            next_i, next_j = i + 1, j + 1
    yield from _unmatched(range(next_i, len(tokens)), range(next_j, len(others)))


def _unmatched(positions: range, other_positions: range) -> Iterator[_Column]:
    return ((i, j, "none") for i, j in zip_longest(positions, other_positions))


def _cell(text: str, tokens: Sequence[Token], position: int | None) -> tuple[Text, bool]:
    """A token's text, and whether a space came before it."""
    if position is None:
        return Text(), False
    token = tokens[position]
    spaced = position == 0 or token.start > tokens[position - 1].end
    return Text(printable(text[token.start : token.end])), spaced
