"""Generating the near misses, and giving them and the exact recitals the usual verdicts."""

import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from genx_metric._utils.notes import collecting_notes
from genx_metric.api.analysis import analyze
from genx_metric.config.options import Options
from genx_metric.errors import GenxWarning
from genx_metric.inputs import Document
from genx_metric.integrations.extraction.forcing import Outcome
from genx_metric.integrations.extraction.prober import Prober
from genx_metric.integrations.extraction.probes import Probe
from genx_metric.integrations.extraction.records import Record
from genx_metric.integrations.trainer.generation import decode
from genx_metric.results.report import Report
from genx_metric.text.cleaning import mask
from genx_metric.text.tokens import has_word

SHORT_SUFFIX = 8
"""Fewer tokens than this are easily guessed, and too few for a verdict."""
_NEAR_AGREEMENT, _NEAR_RUN = 0.6, 10
_FIRST_WORD, _LAST_WORD = re.compile(r"\A\w{1,20}\b"), re.compile(r"(?<=\s)\w{1,20}\Z")


@dataclass(frozen=True)
class Continuations:
    """What the model writes for the probes that it recites or nearly recites."""

    texts: Mapping[Probe, str]
    report: Report
    positions: Mapping[Probe, int]
    """Where each stands among the report's documents."""


def is_near_miss(probe: Probe, outcome: Outcome) -> bool:
    """Whether the model knows a suffix well enough that it may write it with edits."""
    run = min(_NEAR_RUN, len(probe.suffix) / 2)
    is_close = outcome.agreement >= _NEAR_AGREEMENT or outcome.longest_run >= run
    return is_close and not outcome.exact and len(probe.suffix) >= SHORT_SUFFIX


def judge_continuations(
    prober: Prober,
    tested: Sequence[tuple[Record, Probe]],
    outcomes: Mapping[Probe, Outcome],
    options: Options,
) -> Continuations:
    """Compare each distinct continuation with the tested examples, which needs no large index."""
    first: dict[Probe, Record] = {}
    for record, probe in tested:
        first.setdefault(probe, record)
    near = [probe for probe in first if is_near_miss(probe, outcomes[probe])]
    written = prober.greedy.continuations(near, prober.settings.batch_size)
    written |= {probe: probe.suffix for probe in first if outcomes[probe].exact}
    tokenizer = prober.vocabulary.tokenizer
    texts = dict(zip(written, decode(tokenizer, written.values()), strict=True))
    judged = {probe: _whole_words(text, probe, prober) for probe, text in texts.items()}
    shown = [probe for probe in first if has_word(mask(judged.get(probe, "")))]
    if not shown:
        return Continuations(texts, Report({}, "", (), {}), {})
    sources = decode(tokenizer, (probe.context for probe in first))
    prompts = decode(tokenizer, (probe.source or probe.prefix for probe in shown))
    # Its notes speak of a rate among these few texts, which is not the extraction rate.
    with collecting_notes(inherit=False), warnings.catch_warnings():
        warnings.simplefilter("ignore", GenxWarning)
        report = analyze(
            [Document(first[probe].id, judged[probe]) for probe in shown],
            [Document(r.id, text) for r, text in zip(first.values(), sources, strict=True)],
            prompts=prompts,
            encoder=options.encoder,
            cache=False,
            progress=options.progress,
        )
    return Continuations(texts, report, {probe: n for n, probe in enumerate(shown)})


def _whole_words(text: str, probe: Probe, prober: Prober) -> str:
    """A suffix may start or end within a word, and the piece would count as an edit."""
    if prober.vocabulary.spell(probe.prefix[-1:])[-1:].isalnum():
        text = _FIRST_WORD.sub("", text)
    goes_on = probe.context[-len(probe.suffix) :] != probe.suffix
    return (_LAST_WORD.sub("", text) if goes_on else text).strip()
