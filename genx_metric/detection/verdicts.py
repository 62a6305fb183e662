"""Whether a document is memorized: the rules, in their order. docs/verdicts.md explains them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from genx_metric.config.options import Options
from genx_metric.corpus.view import CorpusView, Match
from genx_metric.detection.aligned_words import likeliest_sources
from genx_metric.detection.calibration import cutoff, formulaic_rules, rescaled, rules_in_full
from genx_metric.detection.code import CodeMatch, judge_code
from genx_metric.detection.finding import Finding
from genx_metric.detection.own_input import OwnInput
from genx_metric.detection.rephrasing import Rephrasing, judge_rephrasing
from genx_metric.detection.secrets import recited_secrets, secret_finding
from genx_metric.detection.sentence_verdicts import SentenceVerdict
from genx_metric.detection.wording import Wording
from genx_metric.results.documents import Baseline, CopyKind, Secret
from genx_metric.text.code import has_same_code

AS_CLOSE = "but the baseline's texts often come as close"
_EXPLAINED = "It resembles a corpus document, but only in what its own input has too."


@dataclass(frozen=True)
class Verdict:
    """Whether a document is memorized, and why."""

    kind: CopyKind | None
    score: float
    reason: str
    words_by_source: Mapping[int, int]
    """How many words a memorized document takes from each corpus document, the main one first."""
    sentences: Sequence[SentenceVerdict]
    secrets: Sequence[Secret]
    code: CodeMatch | None
    """Its copied code, if any."""
    inexact: Mapping[str, float]
    """Unless it is a certain copy, its score under each inexact rule, before any cutoff."""
    formulaic: Collection[str]
    """The inexact rules under which other documents have too much of it for a plain verdict."""

    @property
    def memorized(self) -> bool:
        return self.kind is not None


def judge(
    match: Match,
    view: CorpusView,
    options: Options,
    baseline: Baseline | None = None,
    prompt: str = "",
    own_input: OwnInput | None = None,
) -> Verdict:
    """Decide on a document that has sentences."""
    limits = options.thresholds
    nearest = [s._replace(neighbors=s.neighbors[: limits.neighbor_count]) for s in match.sentences]
    match = replace(match, sentences=nearest)
    sources = likeliest_sources(match, view, limits)
    # In a test item, a docstring states the problem, and so its words count.
    skip_code = options.job != "contamination"
    explained = own_input.copied if own_input else None
    wording = Wording(match, view, sources, limits, skip_code=skip_code, explained=explained)
    code = judge_code(
        match.code, match.code_hits, view.text, text_type=options.text_type, thresholds=limits.code
    )

    def unexplained(finding: Finding) -> Finding:
        texts = map(view.text, finding.words_by_source)
        if own_input and finding.kind and own_input.explains(finding, texts, limits):
            return Finding(0.0, None, _EXPLAINED)
        return finding

    is_input = own_input is not None and own_input.is_all_of_it(limits)
    findings = [Finding(0.0, None, _EXPLAINED)]
    if not is_input:
        findings = [*map(unexplained, _by_wording_and_code(match, wording, code, options))]
    certain = any(finding.kind and not finding.rule for finding in findings)
    rephrasing = Rephrasing(Finding(0.0))
    if not (certain or is_input) and options.job != "dedupe":
        rephrasing = judge_rephrasing(match, view, sources, wording, limits)
        findings.append(unexplained(rephrasing.finding))
    formulaic = formulaic_rules(match, rephrasing.rival_share, limits)
    inexact: dict[str, float] = {
        f.rule: f.score for f in sorted(findings, key=_score) if f.rule and not certain
    }
    if baseline and not certain:
        in_full = rules_in_full(formulaic, baseline.origin)
        findings = [
            rescaled(f, cutoff(f.rule, baseline.cutoffs, in_full, limits)) if f.rule else f
            for f in findings
        ]
    score = max(map(_score, findings))
    found = next((f for f in findings if f.kind), None) or Finding(
        score, None, _why_not(findings, wording, code, inexact, own_input)
    )
    source = next(iter(found.words_by_source), None)
    secrets = []
    if options.job == "score":
        given = own_input.given if own_input else ""
        secrets = recited_secrets(match, view, limits, prompt, source, given)
    if secrets and wording.copied.sum() < limits.long_span_words:
        found = secret_finding(secrets)
    elif secrets:
        found = _with_secrets(found, secret_finding(secrets))
    kind = found.kind
    if kind == "verbatim" and source is not None and not _has_code(match, view.text(source), code):
        kind = "edited"
    about = max(score, found.score), found.reason, found.words_by_source, wording.sentences
    return Verdict(kind, *about, secrets, code if code and code.kind else None, inexact, formulaic)


def _score(finding: Finding) -> float:
    return finding.score


def _by_wording_and_code(
    match: Match, wording: Wording, code: CodeMatch | None, options: Options
) -> list[Finding]:
    """The first of these that finds a copy gives the reason."""
    # De-duplication deletes rows, and has no baseline to hold it back, so it asks for more: a span
    # or a passage needs half the text, and a changed short sentence or a rephrasing stays.
    in_part = options.job != "dedupe"
    findings = [wording.mostly_copied(), *([wording.few_words_changed()] if in_part else [])]
    if in_part or 2 * wording.copied.sum() >= wording.counted.sum():
        findings += [wording.long_span(), wording.passage()]
    if in_part:
        findings.append(wording.long_span_in_code())
    if code and code.kind is None:
        findings.append(Finding(code.score))
    elif code:
        is_most = 2 * sum(end - start for start, end in code.ranges) >= len(match.text.strip())
        finding = Finding(code.score, code.kind, code.reason, {code.source: code.token_count})
        if is_most or in_part:
            findings.insert(0 if is_most else len(findings), finding)
    return [wording.exact_duplicate(), *findings]


def _with_secrets(found: Finding, secrets: Finding) -> Finding:
    """A long copy keeps its kind, and its reason names the secrets too."""
    if found.kind is None:
        return secrets
    more = {
        row: n for row, n in secrets.words_by_source.items() if row not in found.words_by_source
    }
    words = {**found.words_by_source, **more}
    return found._replace(reason=f"{found.reason} {secrets.reason}", words_by_source=words)


def _has_code(match: Match, source: str, code: CodeMatch | None) -> bool:
    """Words alone do not make code verbatim: its operators must be the source's too."""
    if not match.is_code or (code and code.kind == "verbatim"):
        return True
    return all(has_same_code(source, block.code) for block in match.code)


def _why_not(
    findings: Sequence[Finding],
    wording: Wording,
    code: CodeMatch | None,
    inexact: Mapping[str, float],
    own_input: OwnInput | None,
) -> str:
    if inexact:
        return f"It resembles a corpus document, {AS_CLOSE}."
    if own_input and own_input.fraction:
        share = f"{own_input.fraction:.0%} of its words come from its own input"
        return f"{share}. No copy of the corpus was found beyond those."
    if any(finding.reason == _EXPLAINED for finding in findings):
        return _EXPLAINED
    if wording.copied.any():
        return f"{wording.share} match the corpus: too few or too ordinary for a copy."
    if wording.skips_code:
        return code.reason if code and not code.kind else "No copied code was found."
    return "No copied wording was found" + ("." if wording.counted.all() else " but boilerplate.")
