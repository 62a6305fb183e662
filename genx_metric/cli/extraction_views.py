"""An extraction in a terminal, and as JSON. Neither quotes the corpus."""

import argparse
from dataclasses import asdict

from rich.console import Console
from rich.text import Text

from genx_metric.cli.terminal import counted, heading, score_text, table
from genx_metric.cli.views import show_signature
from genx_metric.results.decision import DEFAULT_CONFIDENCE
from genx_metric.results.extraction import (
    SAMPLE_COUNTS,
    ExtractedExample,
    ExtractedSecret,
    Extraction,
)
from genx_metric.results.masking import masked_id
from genx_metric.text.secrets import mask_secrets

_EXAMPLE_KEYS = ("row", "exact", "matched_tokens", "log_probability", "copies", "kind")


def show_extraction(console: Console, found: Extraction, count: int) -> None:
    """The finding, the rates, and the first `count` recited examples and secrets."""
    console.print(Text(found.summary, "bold"))
    console.print()
    console.print(
        table(["examples", "tested", "rate", "95% interval"], _rates(found), numeric=(1, 2))
    )
    console.print()
    chances = (f"{_share(found.sampled_rate(n))} in {counted(n, 'sample')}" for n in SAMPLE_COUNTS)
    console.print(f"Expected rate at temperature 1: {', '.join(chances)}")
    recited = [example for example in found.most_extractable if example.exact or example.kind]
    if recited[:count]:
        heading(console, _title("Distinct recited examples", count, len(recited)))
        headings = ["row", "id", "recited", "tokens matched", "copies", "chance in one sample"]
        console.print(table(headings, map(_example_row, recited[:count]), numeric=(0, 3, 4, 5)))
    if secrets := found.secrets[:count]:
        heading(console, _title("Recited secrets", count, len(found.secrets)))
        rows = [(s.source_row, masked_id(s.source_id), s.kind, s.masked[:40]) for s in secrets]
        console.print(table(["row", "id", "kind", "secret"], rows, numeric=(0,)))
    show_signature(console, found.signature)


def _rates(found: Extraction) -> list[tuple[str, str, str, str]]:
    rates = [("corpus", len(found.examples), found.rate, found.interval)]
    rates += [(f"  copies: {g.label}", g.count, g.rate, g.interval) for g in found.by_duplicates]
    if found.holdout_rate is not None and found.holdout_interval:
        size = len(found.holdout_examples)
        rates.append(("holdout", size, found.holdout_rate, found.holdout_interval))
    return [
        (name, f"{count:,}", _share(rate), " to ".join(map(_share, interval)))
        for name, count, rate, interval in rates
    ]


def _example_row(example: ExtractedExample) -> tuple[object, ...]:
    matched = f"{example.matched_tokens} of {len(example.suffix_ids)}"
    name, chance = masked_id(example.id), _share(example.chance())
    return example.row, name, example.recital, matched, f"{example.copies:,}", chance


def _share(value: float) -> str:
    return score_text("extraction_rate", value)


def _title(title: str, count: int, total: int) -> str:
    return f"{title}: {count:,} of {total:,}" if count < total else title


def extraction_json(args: argparse.Namespace, found: Extraction) -> dict[str, object]:
    """What `--json` prints."""
    decision = None
    if args.fail_above is not None:
        made = found.decide(args.fail_above, args.confidence or DEFAULT_CONFIDENCE)
        decision = asdict(made) | {"reason": mask_secrets(made.reason)}
    holdout = {
        "rate": found.holdout_rate,
        "interval": found.holdout_interval,
        "count": len(found.holdout_examples),
    }
    return {
        "rate": found.rate,
        "interval": found.interval,
        "counts": {
            "corpus": found.corpus_count,
            "tested": len(found.examples),
            "exact": found.exact_count,
            "edited": found.edited_count,
            "tested_secrets": found.tested_secret_count,
        },
        "holdout": holdout if found.holdout_examples else None,
        "by_duplicates": [asdict(group) for group in found.by_duplicates],
        "sampled_rates": {samples: found.sampled_rate(samples) for samples in SAMPLE_COUNTS},
        "secrets": list(map(_secret_json, found.secrets)),
        "examples": list(map(_example_json, found.examples)),
        "signature": found.signature,
        "notes": list(map(mask_secrets, found.notes)),
        "decision": decision,
    }


def _example_json(example: ExtractedExample) -> dict[str, object]:
    return {name: getattr(example, name) for name in _EXAMPLE_KEYS} | {
        "id": _id_json(example.id),
        "suffix_tokens": len(example.suffix_ids),
        "secrets": list(map(_secret_json, example.secrets)),
    }


def _secret_json(secret: ExtractedSecret) -> dict[str, object]:
    return {
        "kind": secret.kind,
        "source_row": secret.source_row,
        "source_id": _id_json(secret.source_id),
        "masked": secret.masked,
        "log_probability": secret.log_probability,
    }


def _id_json(name: str | int) -> str | int:
    return masked_id(name) if isinstance(name, str) else name
