"""Each tab's controls, and the conversion of their values to a request."""

from html import escape

import gradio as gr

from genx_metric import demo
from genx_metric.errors import InputError
from genx_metric.explorer.app.benchmark import BenchmarkRequest
from genx_metric.explorer.app.cards import SourceCard, Values
from genx_metric.explorer.app.request import ScoreRequest
from genx_metric.explorer.app.service import ScoringService
from genx_metric.explorer.app.settings import Settings
from genx_metric.explorer.app.sources import Source
from genx_metric.inputs import read_documents

_USE_DEMO = "Use the demo's corpus"
_FILE_HINT = "Files: text, CSV, TSV, JSON, JSON Lines, Parquet or Excel, compressed or not."
_ONE_HINT = (
    "Your text is compared with the corpus under “Score a set”, or with the demo's while that box "
    "is empty. The examples are model-written, and always use the demo's."
)


class TextForm:
    """The tab “Check one text”."""

    def __init__(self) -> None:
        with gr.Row(elem_id="one"):
            self.text = gr.Textbox(
                label="A generated text",
                show_label=False,
                container=False,
                placeholder="Paste a generated text",
                max_lines=8,
                scale=1,
                min_width=240,
            )
            self.button = gr.Button("Check", variant="primary", scale=0, min_width=90)
        with gr.Row(elem_id="examples"):
            _hint("Try an example:", "examples-label")
            self.examples = {
                _small_button(str(d.id)): d.text for d in read_documents(demo.EXAMPLES)
            }
        _hint(_ONE_HINT, "one-hint")

    def request(self, text: str | None, corpus: Source | None, settings: Settings) -> ScoreRequest:
        if not (text or "").strip():
            raise InputError("The box is empty. Paste a text into it, or try an example.")
        return ScoreRequest(
            predictions=Source([{"id": "pasted", "text": text}], is_pasted=True),
            corpus=corpus,
            settings=settings,
            noun="text",
            demo_files=(demo.CORPUS, demo.CHATS),
        )


class SetForm:
    """The tab “Score a set”."""

    def __init__(self, service: ScoringService) -> None:
        with gr.Row(elem_classes="sources"):
            self.corpus = SourceCard(service, "corpus", "The texts that the model was trained on.")
            self._predictions = SourceCard(service, "predictions", "The model's generations.")
            self._references = SourceCard(
                service, "references", "Optional, for BLEU, ROUGE and METEOR."
            )
            self._baseline = SourceCard(
                service, "baseline", "Optional: human texts outside the corpus."
            )
        with gr.Row(elem_classes="actions"):
            self.button = gr.Button("Score", variant="primary", scale=0)
            self.example = gr.Button("Try an example", scale=0)
            self.demo_corpus = gr.Button(_USE_DEMO, scale=0)
        _hint(f"{_FILE_HINT} {service.limits.statement}", "limits")
        self.cards = [self.corpus, self._predictions, self._references, self._baseline]
        self.example_files = dict(
            zip(self.cards, (demo.CORPUS, demo.PREDICTIONS, None, demo.HELD_OUT), strict=True)
        )

    def request(self, values: Values, settings: Settings) -> ScoreRequest:
        return ScoreRequest(
            corpus=self.corpus.required(values, f"To try GenX without one, press “{_USE_DEMO}”."),
            predictions=self._predictions.required(values),
            references=self._references.source(values) or self._predictions.own_references(values),
            baseline=self._baseline.source(values),
            settings=settings,
        )


class BenchmarkForm:
    """The tab “Check a benchmark”."""

    def __init__(self, service: ScoringService) -> None:
        with gr.Row(elem_classes="sources"):
            hint = "The rows to clean: texts, chats or instruction rows."
            self._training = SourceCard(service, "corpus", hint, "training data")
            hint = "The benchmark's items, which must stay out of training."
            self._test = SourceCard(service, "test", hint, "test set")
        with gr.Row(elem_classes="actions"):
            self.button = gr.Button("Find leaks", variant="primary", scale=0)
            self.example = gr.Button("Try an example", scale=0)
        _hint(f"{_FILE_HINT} {service.limits.statement}", "benchmark-limits")
        self.cards = [self._training, self._test]
        self.example_files = {self._training: demo.CHATS, self._test: demo.BENCHMARK}

    def request(self, values: Values, settings: Settings) -> BenchmarkRequest:
        training, test = (card.required(values) for card in self.cards)
        return BenchmarkRequest(training=training, test=test, settings=settings)


def _small_button(label: str) -> gr.Button:
    return gr.Button(label.capitalize(), size="sm", scale=0, min_width=0)


def _hint(text: str, name: str) -> None:
    gr.HTML(f'<p class="hint">{escape(text)}</p>', elem_id=name, apply_default_css=False)
