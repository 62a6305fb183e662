"""The page's controls, and the conversion of their values to a request."""

import json
from html import escape
from pathlib import Path
from typing import Any, NamedTuple, Self

import gradio as gr

from genx_metric import demo
from genx_metric.errors import InputError
from genx_metric.explorer.app.benchmark import BenchmarkRequest
from genx_metric.explorer.app.cards import SourceCard, Updates, Values
from genx_metric.explorer.app.scoring import ScoreRequest
from genx_metric.explorer.app.service import ScoringService
from genx_metric.explorer.app.settings import CONTROLS, Settings, language_names
from genx_metric.explorer.app.sources import TextSource
from genx_metric.inputs import Turns, read_documents

_DEMO_CORPUS = (demo.CORPUS, demo.CHATS)
_USE_DEMO = "Use the demo's corpus"
_FILE_HINT = "Files: text, CSV, TSV, JSON, JSON Lines, Parquet or Excel, compressed or not."
_ONE_HINT = (
    "Your text is compared with the corpus under “Score a set”, or with the demo's while that box "
    "is empty. The examples are model-written, and always use the demo's."
)


class DemoFile(NamedTuple):
    """What an example puts on a card."""

    name: str
    content: bytes

    @classmethod
    def of(cls, path: Path) -> Self:
        return cls(path.name, path.read_bytes())

    @classmethod
    def corpus(cls) -> Self:
        """The texts and whole chats that the demo and its examples are scored against."""
        documents = read_documents(list(_DEMO_CORPUS), turns="all")
        rows = (json.dumps({"id": own.id, "text": own.text}) + "\n" for own in documents)
        return cls(demo.CORPUS.name, "".join(rows).encode())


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

    def request(
        self, text: str | None, corpus: TextSource | None, settings: Settings
    ) -> ScoreRequest:
        if not (text or "").strip():
            raise InputError("The box is empty. Paste a text into it, or try an example.")
        return ScoreRequest(
            predictions=TextSource([{"id": "pasted", "text": text}], is_pasted=True),
            corpus=corpus,
            settings=settings,
            noun="text",
            demo_files=_DEMO_CORPUS,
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
            self.example = _example_button("Try an example")
            self.demo_corpus = _example_button(_USE_DEMO, "use-demo-corpus")
        _hint(f"{_FILE_HINT} {service.limits.statement}", "limits")
        self.cards = [self.corpus, self._predictions, self._references, self._baseline]
        files = DemoFile.corpus(), DemoFile.of(demo.PREDICTIONS), None, DemoFile.of(demo.HELD_OUT)
        self.example_files = dict(zip(self.cards, files, strict=True))

    def turns(self, card: SourceCard, chosen: Turns | None) -> Turns:
        """Give the turns that a job reads of a card."""
        return (card is not self._predictions and chosen) or "assistant"

    def request(self, values: Values, settings: Settings) -> ScoreRequest:
        corpus = self.corpus.required(values, f"To try GenX without one, press “{_USE_DEMO}”.")
        predictions, references = (
            self._predictions.required(values),
            self._references.source(values),
        )
        return ScoreRequest(
            corpus=corpus,
            predictions=predictions,
            references=references or self._predictions.own_references(predictions, values),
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
            self.example = _example_button("Try an example")
            self.translated_example = _example_button("Try translated leaks")
        _hint(f"{_FILE_HINT} {service.limits.statement}", "benchmark-limits")
        self.cards = [self._training, self._test]
        self.example_files = {
            self._training: DemoFile.of(demo.CHATS),
            self._test: DemoFile.of(demo.BENCHMARK),
        }
        translated = {self._training: DemoFile.of(demo.TRANSLATED_CHATS)}
        self.translated_files = self.example_files | translated

    def turns(self, card: SourceCard, chosen: Turns | None) -> Turns:
        """Give the turns that a job reads of a card."""
        return (card is self._training and chosen) or "all"

    def request(self, values: Values, settings: Settings) -> BenchmarkRequest:
        training, test = (card.required(values) for card in self.cards)
        return BenchmarkRequest(training=training, test=test, settings=settings)


def _example_button(label: str, name: str | None = None) -> gr.Button:
    """Make a button that fills boxes. static/examples.js asks first if they are the visitor's."""
    return gr.Button(label, scale=0, elem_id=name, elem_classes="example")


def _small_button(label: str) -> gr.Button:
    return gr.Button(label.capitalize(), size="sm", scale=0, min_width=0, elem_classes="example")


def _hint(text: str, name: str) -> None:
    gr.HTML(f'<p class="hint">{escape(text)}</p>', elem_id=name, apply_default_css=False)


class OptionsForm:
    """A control for each of `CONTROLS`. page.css hides those that do not apply to the open tab."""

    def __init__(self) -> None:
        with gr.Accordion("Options", open=False, elem_id="options") as self._box, gr.Row():
            self._controls = {name: _control(name) for name in CONTROLS}
        self.inputs, self.turns = set(self._controls.values()), self._controls["turns"]
        # An example may tick a box, which is no change to the result that it then gives.
        self.changes = [
            control.input if isinstance(control, gr.Checkbox) else control.change
            for control in self._controls.values()
        ]

    def ticking(self, name: str) -> Updates:
        """Give the updates that turn an option on, where the visitor sees it."""
        return {self._controls[name]: True, self._box: gr.update(open=True)}

    def settings(self, values: Values) -> Settings:
        return Settings(**{name: _value(name, values[c]) for name, c in self._controls.items()})


def _control(name: str) -> gr.Number | gr.Checkbox | gr.Dropdown:
    label, info, choices, percent_range = CONTROLS[name]
    default = getattr(Settings, name)
    common: dict[str, Any] = {"info": info, "elem_id": f"option-{name}", "min_width": 0}
    if percent_range:
        return gr.Number(round(100 * default, 9), label=f"{label}, %", **common)
    if isinstance(default, bool):
        return gr.Checkbox(default, label=label, **common)
    if name == "language":  # The others are too many for a menu, and are split alike.
        names = sorted((text, code) for code, text in language_names().items() if len(code) == 2)
        return gr.Dropdown(names, value=default, label=label, **common)
    pairs = [(text, value) for value, text in choices.items()]
    return gr.Dropdown(pairs, value=default or "", label=label, filterable=False, **common)


def _value(name: str, given: Any) -> Any:
    control = CONTROLS[name]
    if control.percent_range is None:
        return None if given == "" else given
    low, high = control.percent_range
    if given is None or not low <= given <= high:
        raise InputError(
            f"“{control.label}” under Options is {'empty' if given is None else f'{given:g}'}. "
            f"Give a percentage from {low:g} to {high:g}."
        )
    return given / 100
