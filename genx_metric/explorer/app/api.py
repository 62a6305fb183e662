"""The one public endpoint."""

from collections.abc import Sequence
from concurrent.futures import CancelledError
from typing import Any

import gradio as gr

from genx_metric.errors import GenxError
from genx_metric.explorer.app.request import ScoreRequest
from genx_metric.explorer.app.service import ScoringService
from genx_metric.explorer.app.settings import DEFAULT_ENCODER, Settings
from genx_metric.explorer.app.sources import Source
from genx_metric.render.values import safe_numbers
from genx_metric.results.report import Report

_FIELDS = ("distinctiveness", "diversity", "copied_fraction", "memorized", "reason", "source_id")


def add_api(service: ScoringService) -> None:
    """Add `/score` to the Blocks being built."""

    def score(
        client: gr.Request,
        predictions: list[str],
        corpus: list[str] | None = None,
        references: list[str | list[str]] | None = None,
        baseline: list[str] | None = None,
        encoder: str = DEFAULT_ENCODER,
        language: str = "en",
    ) -> dict[str, Any]:
        """Find how much of the predictions is copied from the corpus, or else from the demo's."""
        try:
            request = ScoreRequest(
                predictions=Source(predictions),
                corpus=_optional(corpus),
                references=_optional(references),
                baseline=_optional(baseline),
                settings=Settings(encoder=encoder, language=language),
            )
            result = service.submit(client.session_hash, request, "api").future.result()
        except GenxError as error:
            raise gr.Error(str(error), print_exception=False) from None
        except CancelledError:
            raise gr.Error("The job was stopped.", print_exception=False) from None
        (report,) = result.reports.values()
        return _answer(report)

    gr.api(score, api_name="score", concurrency_id="scoring")


def _optional(rows: Sequence[object] | None) -> Source | None:
    return None if rows is None else Source(rows)


def _answer(report: Report) -> dict[str, object]:
    return {
        "scores": safe_numbers(report.scores),
        "signature": report.signature,
        "notes": list(report.notes),
        "documents": [
            {name: getattr(document, name) for name in _FIELDS}
            | safe_numbers(document.reference_scores)
            for document in report.documents
        ],
    }
