"""The report behind an extraction's page: recitals, near misses and recited secrets.

Each is a document beside the part of its example. Those parts are cut at tokens, also within a
secret, so their secrets are taken from the whole example.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from genx_metric._utils.notes import collecting_notes, warning_mode
from genx_metric.api.analysis import analyze
from genx_metric.config.options import Options
from genx_metric.detection.reasons import MaskedSecrets, Reason, RecitalReason, TextReason
from genx_metric.extraction.corpus import SecretOccurrence, TrainingExample
from genx_metric.extraction.decoding import SuffixScore
from genx_metric.extraction.extractor import SHORT_SUFFIX, Extractor, Tested
from genx_metric.extraction.queries import PrefixQuery
from genx_metric.extraction.tokenization import decode
from genx_metric.inputs import Document
from genx_metric.results.documents import (
    CopiedSpan,
    CopyKind,
    ScoredDocument,
    Secret,
    Sentence,
    Source,
)
from genx_metric.results.extraction import ExtractedExample
from genx_metric.results.report import Report
from genx_metric.text.cleaning import mask
from genx_metric.text.excerpts import CUT, disguised_secrets, excerpt
from genx_metric.text.secrets import SecretKind, hide, secrets_to_mask
from genx_metric.text.tokens import folded_words, has_word

_NEAR_AGREEMENT, _NEAR_RUN = 0.6, 10
"""A near miss: the model predicts this share of a suffix, or a run of so many tokens or of half.

Only near misses are generated, so an edited recital that meets none of these is missed.
"""
_FIRST_WORD, _LAST_WORD = re.compile(r"\A\w{1,20}\b"), re.compile(r"(?<=\s)\w{1,20}\Z")
_LEAD_CHARS = 300
"""How much of the text before a recited secret is shown."""
_TELLING_START = 5
"""A near miss that has so much of another example's secret may be cut off within that."""

_Secrets = Sequence[tuple[str, SecretKind]]


@dataclass(frozen=True)
class Continuations:
    """What the model writes for the queries that it recites or nearly recites."""

    texts: Mapping[PrefixQuery, str]
    report: Report
    """Its verdicts go by the wording alone."""
    positions: Mapping[PrefixQuery, int]
    """Where each stands among the report's documents."""
    own_sources: Sequence[Source] = ()
    """For each of those documents, the part of its example."""
    source_count: int = 0


def judge_continuations(
    extractor: Extractor,
    tested: Tested,
    scores: Mapping[PrefixQuery, SuffixScore],
    secrets: Sequence[SecretOccurrence],
    options: Options,
) -> Continuations:
    """Compare each distinct continuation with the tested examples, which needs no large index."""
    first: dict[PrefixQuery, TrainingExample] = {}
    for example, query in tested:
        first.setdefault(query, example)
    near = [query for query in first if _is_near_miss(query, scores[query])]
    written = extractor.greedy.continuations(near, extractor.settings.batch_size)
    written |= {query: query.suffix for query in first if scores[query].exact}
    tokenizer = extractor.tokenizer.raw
    texts = dict(zip(written, decode(tokenizer, written.values()), strict=True))
    judged = {query: _whole_words(text, query, extractor) for query, text in texts.items()}
    shown = [query for query in first if has_word(mask(judged.get(query, "")))]
    patterns = extractor.settings.secret_patterns
    if not shown:
        kept = {"secret_patterns": patterns} if patterns else {}  # Its page masks by them.
        return Continuations(texts, Report({}, "", (), kept), {})
    own = {query: _secrets_of(example.text) for query, example in first.items()}
    contexts = zip(first.items(), decode(tokenizer, (q.context for q in first)), strict=True)
    sources = {
        query: Source(example.id, row, _marked(context, example.text, own[query]), 0, 0, None)
        for row, ((query, example), context) in enumerate(contexts)
    }
    for query in near:
        own[query] += [(s.text, s.kind) for s in secrets if s.text[:_TELLING_START] in texts[query]]
    # Its notes speak of a rate among these few texts, which is not the extraction rate.
    with collecting_notes(inherit=False), warning_mode("only_run"):
        report = analyze(
            [Document(first[q].id, judged[q] + CUT * _ends_in(judged[q], own[q])) for q in shown],
            [Document(source.id, source.text) for source in sources.values()],
            prompts=decode(tokenizer, (query.source or query.prefix for query in shown)),
            encoder=options.encoder,
            secret_patterns=patterns or None,
            cache=False,
            progress=options.progress,
        )
    documents = zip(report.documents, shown, strict=True)
    return Continuations(
        texts,
        replace(report, documents=(*(_with_cuts(d, sources[q], own[q]) for d, q in documents),)),
        {query: position for position, query in enumerate(shown)},
        [sources[query] for query in shown],
        len(sources),
    )


def with_recitals(
    found: Continuations, examples: Iterable[ExtractedExample], recited: Sequence[SecretOccurrence]
) -> Report:
    """Give each recital its verdict, however short it is, and add a document for each secret."""
    documents, sources = [*found.report.documents], dict(found.report.sources)

    def add_source(source: Source, document: ScoredDocument) -> None:
        own = sources.get(source.row, source)
        words = own.copied_word_count + sum(span.word_count for span in document.spans)
        sources[own.row] = replace(
            own, prediction_count=own.prediction_count + 1, copied_word_count=words
        )

    for example in examples:
        if (at := example.report_position) is None or documents[at].memorized:
            continue
        if example.exact:
            reason = RecitalReason.EXACT(tokens=len(example.suffix_ids))
            documents[at] = _recital(documents[at], found.own_sources[at], "verbatim", reason)
            add_source(found.own_sources[at], documents[at])
        elif example.secrets:
            reason = RecitalReason.SECRET_ELSEWHERE(secrets=MaskedSecrets(example.secrets))
            documents[at] = replace(
                documents[at], memorized=True, kind="secret", reason=str(reason), copy_score=1.0
            )
    for row, occurrence in enumerate(recited, found.source_count):
        document, source = _recited_secret(occurrence, row)
        documents.append(document)
        add_source(source, document)
    return replace(found.report, documents=(*documents,), sources=sources)


def _is_near_miss(query: PrefixQuery, score: SuffixScore) -> bool:
    """Whether the model knows a suffix well enough that it may write it with edits."""
    run = min(_NEAR_RUN, len(query.suffix) / 2)
    is_close = score.agreement >= _NEAR_AGREEMENT or score.longest_run >= run
    return is_close and not score.exact and len(query.suffix) >= SHORT_SUFFIX


def _whole_words(text: str, query: PrefixQuery, extractor: Extractor) -> str:
    """Drop a word that the suffix starts or ends within, since it would count as an edit.

    If no word would be left, all stay, so that the recital has something to open.
    """
    starts_within = extractor.tokenizer.spell(query.prefix[-1:])[-1:].isalnum()
    rest = _FIRST_WORD.sub("", text) if starts_within else text
    goes_on = query.context[-len(query.suffix) :] != query.suffix
    rest = _LAST_WORD.sub("", rest) if goes_on else rest
    return (rest if has_word(rest) else text).strip()


def _secrets_of(text: str) -> list[tuple[str, SecretKind]]:
    return [*{(text[start:end], kind): 0 for start, end, kind in secrets_to_mask(text)}]


def _ends_in(text: str, secrets: _Secrets) -> bool:
    """Whether a text is cut off within a secret."""
    pieces = disguised_secrets(text, secrets)
    return any(b == len(text) and not whole.endswith(text[a:b]) for (a, b, _), whole in pieces)


def _without_pieces(text: str, secrets: _Secrets) -> str:
    pieces = disguised_secrets(text, secrets)
    return hide(text, text, (own for own, whole in pieces if own.end - own.start < len(whole)))


def _marked(context: str, whole: str, secrets: _Secrets) -> str:
    """The part of an example that continuations are compared with, marked if more follows."""
    if "".join(whole.lower().split()).endswith("".join(context.lower().split())[-_LEAD_CHARS:]):
        return context
    return f"{_without_pieces(context, secrets)} {CUT}"


def _with_cuts(document: ScoredDocument, source: Source, secrets: _Secrets) -> ScoredDocument:
    """Have views hide the pieces of secrets at the ends of a continuation and of its prompt."""
    pieces = disguised_secrets(document.text.removesuffix(CUT), secrets)
    cut = (Secret(kind, a, b, source.row, source.id, whole) for (a, b, kind), whole in pieces)
    prompt = document.prompt and _without_pieces(document.prompt, secrets)
    return replace(document, prompt=prompt, cut_secrets=(*cut,))


def _recited_secret(occurrence: SecretOccurrence, row: int) -> tuple[ScoredDocument, Source]:
    """A secret as the continuation of the text before it."""
    example, text = occurrence.example, occurrence.text
    end = example.text.index(text)
    start = max(0, end - _LEAD_CHARS)
    start = start and max(start, example.text.find(" ", start, end - _LEAD_CHARS // 2) + 1)
    lead = f"{CUT} " * bool(start) + excerpt(example.text, start, end)
    rest = f" {CUT}" * bool(example.text[end + len(text) :].strip())
    source = Source(example.id, row, lead + text + rest, 0, 0, None)
    secrets = (Secret(occurrence.kind, 0, len(text), row, example.id, text),)
    document = ScoredDocument(example.id, text, prompt=lead, secrets=secrets)
    reason = TextReason.SECRETS(secrets=MaskedSecrets(secrets))
    return _recital(document, source, "secret", reason), source


def _recital(
    document: ScoredDocument, source: Source, kind: CopyKind, reason: Reason
) -> ScoredDocument:
    """A document that the model copies from a source, token for token."""
    text, ids = document.text, (source.id,)
    copied = text.removesuffix(CUT)
    at, word_count = source.text.rfind(copied), len(folded_words(copied)[0])
    span = CopiedSpan(0, len(copied), word_count, ids, source.row, at, at + len(copied), text)
    return replace(
        document,
        memorized=True,
        kind=kind,
        reason=str(reason),
        copy_score=1.0,
        copied_fraction=1.0,
        source_id=source.id,
        source_rows=(source.row,),
        sentences=(Sentence(text, 0, len(text), (), source.id, source.row, "verbatim"),),
        spans=(span,) if at >= 0 else (),
    )
