"""Whether a text is memorized: the rules, in their order.

A text is a copy if it repeats a whole document, is mostly copied, has few words changed, has a long
span or an edited passage, copies code, rephrases a passage, or recites a secret. The first rule
that holds gives the reason, and the highest score is the text's. `Thresholds` has the numbers.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

from genx_metric._utils.arrays import Mask
from genx_metric.config.options import Options
from genx_metric.corpus.view import CorpusView, Match
from genx_metric.detection.aligned_words import likeliest_sources
from genx_metric.detection.code import CodeMatch, judge_code
from genx_metric.detection.findings import Finding, calibrated, formulaic_rules
from genx_metric.detection.own_input import OwnInput
from genx_metric.detection.reasons import CopiedShare, Reason, SourceCount, TextReason
from genx_metric.detection.rephrasing import Rephrasing, judge_rephrasing
from genx_metric.detection.secrets import recited_secrets, secret_finding
from genx_metric.detection.wording import SentenceVerdict, Wording
from genx_metric.results.documents import Baseline, CopyKind, Secret
from genx_metric.text.code import has_same_code

_EXPLAINED = Finding(0.0, None, TextReason.INPUT_EXPLAINS())


@dataclass(frozen=True)
class Verdict:
    """Whether a document is memorized, and why."""

    kind: CopyKind | None
    score: float
    why: Reason
    words_by_source: Mapping[int, int]
    """As in `Finding`, until `with_sources` gives those that a report names."""
    sentences: Sequence[SentenceVerdict]
    secrets: Sequence[Secret]
    code: CodeMatch | None
    """Its copied code, if any."""
    inexact: Mapping[str, float]
    """Unless it is a certain copy, its score under each inexact rule, before any cutoff."""
    formulaic: Collection[str]
    """The inexact rules under which other documents have too much of it for a plain verdict."""
    counted: Mask
    """The words that the rules on wording have weighed."""

    @property
    def memorized(self) -> bool:
        return self.kind is not None

    @property
    def reason(self) -> str:
        return str(self.why)

    @property
    def rests_on_main_source(self) -> bool:
        """Whether the reason is about the first source, and not about all of them together."""
        together = TextReason.MOSTLY_COPIED, TextReason.PASSAGE, TextReason.LONG_SPAN
        return self._copy_reason.kind not in together

    def with_sources(self, words_by_source: Mapping[int, int], paired: Iterable[int]) -> "Verdict":
        """The verdict with the sources that a report names, which its reason then counts.

        If that drops one of the rule's, the reason's share is of the words still `paired`.
        """
        why = self._copy_reason
        if isinstance(share := why.fields.get("share"), CopiedShare):
            if self.words_by_source.keys() - words_by_source.keys():
                fraction = self.counted[[*paired]].sum() / self.counted.sum()
                share = replace(share, fraction=min(share.fraction, fraction))
            why = why.kind(share=share, sources=SourceCount(len(words_by_source)))
        if self.why.kind is TextReason.COPY_AND_SECRETS:
            why = self.why.kind(**{**self.why.fields, "copy": why})
        return replace(self, why=why, words_by_source=words_by_source)

    @property
    def _copy_reason(self) -> Reason:
        inner = self.why.fields.get("copy")
        return inner if isinstance(inner, Reason) else self.why


def judge(
    match: Match,
    view: CorpusView,
    options: Options,
    baseline: Baseline | None = None,
    prompt: str = "",
    own_input: OwnInput | None = None,
) -> Verdict:
    """Decide on a text that has sentences."""
    limits, rules = options.thresholds, _Rules(match, view, options, own_input)
    findings, rival_share = rules.by_wording_and_code(), 0.0
    is_certain = any(finding.kind and not finding.rule for finding in findings)
    if not is_certain:
        rephrased, rival_share = rules.by_rephrasing()
        findings.append(rephrased)
    formulaic = formulaic_rules(match, rival_share, limits)
    inexact = {} if is_certain else _inexact_scores(findings)
    if baseline and not is_certain:
        findings = [calibrated(finding, baseline, formulaic, limits) for finding in findings]
    found, secrets = rules.with_secrets(rules.first_copy(findings), prompt)
    return Verdict(
        kind=found.kind,
        score=max(finding.score for finding in (*findings, found)),
        why=found.reason or rules.why_not(findings, is_within_baseline=bool(inexact)),
        words_by_source=found.words_by_source,
        sentences=rules.wording.sentences,
        secrets=secrets,
        code=rules.code if rules.code and rules.code.kind else None,
        inexact=inexact,
        formulaic=formulaic,
        counted=rules.wording.counted,
    )


def with_nearest(match: Match, count: int) -> Match:
    """A match with no more neighbours than a verdict looks at, so that `k` changes none."""
    nearest = [own._replace(neighbors=own.neighbors[:count]) for own in match.sentences]
    return replace(match, sentences=nearest)


def _inexact_scores(findings: Sequence[Finding]) -> dict[str, float]:
    """The highest score under each inexact rule."""
    return {own.rule: own.score for own in sorted(findings, key=attrgetter("score")) if own.rule}


class _Rules:
    """Applies the rules to one text."""

    def __init__(
        self, match: Match, view: CorpusView, options: Options, own_input: OwnInput | None
    ) -> None:
        self._limits = limits = options.thresholds
        self._match = match = with_nearest(match, limits.neighbor_count)
        self._view, self._job, self._input = view, options.job, own_input
        self._patterns = options.secret_patterns
        self._is_all_input = own_input is not None and own_input.is_all_of_it(limits)
        self._sources = likeliest_sources(match, view, limits)
        self.wording = Wording(
            match,
            view,
            self._sources,
            limits,
            # In a test item, a docstring states the problem, and so its words count.
            skip_code=options.job != "contamination",
            explained=own_input.copied if own_input else None,
        )
        self.code = judge_code(
            match.code,
            match.code_hits,
            view.text,
            text_type=options.text_type,
            thresholds=limits.code,
        )

    def by_wording_and_code(self) -> list[Finding]:
        """In the order in which they give the reason."""
        if self._is_all_input:
            return [_EXPLAINED]
        # De-duplication deletes rows, and has no baseline to hold it back, so it asks for more: a
        # span or a passage needs half the text, and a changed short sentence stays.
        wording, code, in_part = self.wording, self.code, self._job != "dedupe"
        findings = [wording.mostly_copied(), *([wording.few_words_changed()] if in_part else [])]
        if in_part or 2 * wording.copied.sum() >= wording.counted.sum():
            findings += [wording.long_span(), wording.passage()]
        if in_part:
            findings.append(wording.long_span_in_code())
        if code and code.kind is None:
            findings.append(Finding(code.score))
        elif code:
            is_most = 2 * sum(b - a for a, b in code.ranges) >= len(self._match.text.strip())
            finding = Finding(code.score, code.kind, code.reason, {code.source: code.token_count})
            if is_most or in_part:
                findings.insert(0 if is_most else len(findings), finding)
        return [*map(self._unless_explained, [wording.exact_duplicate(), *findings])]

    def by_rephrasing(self) -> Rephrasing:
        """De-duplication never drops a rephrasing."""
        if self._is_all_input or self._job == "dedupe":
            return Rephrasing(Finding(0.0))
        found = judge_rephrasing(self._match, self._view, self._sources, self.wording, self._limits)
        return found._replace(finding=self._unless_explained(found.finding))

    def _unless_explained(self, finding: Finding) -> Finding:
        texts = map(self._view.text, finding.words_by_source)
        if self._input and finding.kind and self._input.explains(finding, texts, self._limits):
            return _EXPLAINED
        return finding

    def first_copy(self, findings: Sequence[Finding]) -> Finding:
        """Words alone do not make code verbatim: its operators must be the source's too."""
        found = next((finding for finding in findings if finding.kind), Finding(0.0))
        is_same_code = self.code is not None and self.code.kind == "verbatim"
        if found.kind == "verbatim" and self._match.is_code and not is_same_code:
            source = self._view.text(next(iter(found.words_by_source)))
            if not all(has_same_code(source, block.code) for block in self._match.code):
                return found._replace(kind="edited")
        return found

    def with_secrets(self, found: Finding, prompt: str) -> tuple[Finding, list[Secret]]:
        """A long copy keeps its kind, and its reason names the secrets too."""
        if self._job != "score":
            return found, []
        words, given = found.words_by_source, self._input.given if self._input else ""
        source = next(iter(words), None)
        secrets = recited_secrets(
            self._match, self._view, self._limits, prompt, source, given, self._patterns
        )
        if not secrets:
            return found, []
        recited = secret_finding(secrets)
        if found.kind is None or self.wording.copied.sum() < self._limits.long_span_words:
            return recited, secrets
        more = {row: n for row, n in recited.words_by_source.items() if row not in words}
        reason = TextReason.COPY_AND_SECRETS(copy=found.reason, secrets=recited.reason)
        return found._replace(reason=reason, words_by_source={**words, **more}), secrets

    def why_not(self, findings: Sequence[Finding], *, is_within_baseline: bool) -> Reason:
        """The reason for a text that is no copy."""
        wording, code = self.wording, self.code
        if is_within_baseline:
            return TextReason.WITHIN_BASELINE()
        if self._input and self._input.fraction:
            return TextReason.FROM_INPUT(fraction=self._input.fraction)
        if _EXPLAINED in findings:
            return TextReason.INPUT_EXPLAINS()
        if wording.copied.any():
            return TextReason.TOO_FEW_WORDS(share=wording.share)
        if wording.skips_code:
            return code.reason if code and not code.kind else TextReason.NO_CODE()
        return TextReason.NO_WORDING() if wording.counted.all() else TextReason.ONLY_BOILERPLATE()
