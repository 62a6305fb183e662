"""The page's controls, and the conversion of their values to a request."""

from collections.abc import Mapping
from html import escape
from pathlib import Path
from typing import Any

import gradio as gr
from gradio.blocks import Block

from genx_metric import demo
from genx_metric.errors import GenxError, InputError
from genx_metric.explorer.app.benchmark import BenchmarkRequest
from genx_metric.explorer.app.limits import REMEDY, mebibytes
from genx_metric.explorer.app.scoring import ScoreRequest
from genx_metric.explorer.app.service import ScoringService
from genx_metric.explorer.app.settings import CONTROLS, Settings, language_names
from genx_metric.explorer.app.sources import TextSource
from genx_metric.inputs import read_documents
from genx_metric.inputs.column_names import is_reference_name

Values = Mapping[Block, Any]
"""Each control's value, as Gradio passes them."""
Updates = dict[Block, object]

STATIC = Path(__file__).parent / "static"

_AUTOMATIC = ("Automatic", "")
_USUAL_REFERENCES = "*"
_LISTED_COLUMNS = 200
_USE_DEMO = "Use the demo's corpus"
_FILE_HINT = "Files: text, CSV, TSV, JSON, JSON Lines, Parquet or Excel, compressed or not."
_ONE_HINT = (
    "Your text is compared with the corpus under “Score a set”, or with the demo's while that box "
    "is empty. The examples are model-written, and always use the demo's."
)


def read_static(*names: str) -> str:
    """Give the text of some of the page's own HTML and scripts, joined."""
    return "\n".join((STATIC / name).read_text("utf-8") for name in names)


class SourceCard:
    """A text box and an upload. Column menus replace the box while a file is uploaded.

    A file that was chosen and is not there, because it was refused or is on its way, stays on the
    card as its `problem`. Until that is gone, the card gives no source, and never an empty one.
    """

    def __init__(self, service: ScoringService, role: str, hint: str, noun: str = "") -> None:
        self._service, self._role, self._noun = service, role, noun or role
        name = self._noun.replace(" ", "-")
        with gr.Column(elem_id=name, elem_classes="source", min_width=250):
            heading = f"<h2>{self._noun.capitalize()}</h2><p>{escape(hint)}</p>"
            gr.HTML(heading, apply_default_css=False)
            self._text = gr.Textbox(
                label=f"Paste the {self._noun}",
                show_label=False,
                container=False,
                placeholder="Paste here, one to a line",
                lines=4,
                max_lines=4,
            )
            most = service.limits.upload_bytes
            self._problem = gr.HTML(
                html_template=read_static("card.html"),
                js_on_load=read_static("card.js"),
                apply_default_css=False,
                elem_classes="problem-place",
                most_bytes=float(most),
                too_large=f"is larger than the limit of {mebibytes(most)} a file. {REMEDY}",
            )
            self.file = gr.File(label=f"Upload the {self._noun}", show_label=False)
            with gr.Row(visible=False, elem_classes="menus") as self._row:
                self._menus = _menus(role)
        self.inputs = {self._text, self._problem, self.file, *self._menus.values()}
        self.outputs = [*self.inputs, self._row]
        # Only the visitor's own changes: those of an example come after its run has started.
        self.changes = [self.file.upload, self.file.clear]
        self.changes += [menu.select for menu in self._menus.values()]

    def inspect(self, upload: str | None) -> Updates:
        """Give the updates for an uploaded file, or for none."""
        try:
            return self._showing(self._service.columns(upload) if upload else None)
        except GenxError as error:
            problem = {"message": self._service.page_wording(str(error))}
            return {**self._showing(None), self.file: None, self._problem: problem}

    def holding(self, upload: str | None) -> Updates:
        """Give the updates that put a stored file on the card, in place of what it holds."""
        text = gr.update(value="", visible=upload is None)
        return {self.file: upload, **self.inspect(upload), self._text: text}

    def source(self, values: Values) -> TextSource | None:
        """Give what the card holds."""
        problem = values[self._problem] or {}
        if "message" in problem or (problem and not values[self.file]):
            reason = (
                problem.get("message") or f"{problem.get('name')} has not arrived. Upload it again."
            )
            raise InputError(f"The {self._noun} cannot be used. {reason}")
        if values[self.file]:
            chosen = {name: values[menu] or None for name, menu in self._menus.items()}
            path = self._service.uploads.find(values[self.file])
            return TextSource(path, chosen["text"], chosen.get("id"))
        if not (text := (values[self._text] or "").rstrip()):
            return None
        if text.count("\n") >= (most := self._service.limits.sentences(self._role)):
            raise InputError(
                f"There are more than {most:,} lines in the {self._noun}, which is the limit "
                f"here. {REMEDY}"
            )
        return TextSource.pasted(text)

    def required(self, values: Values, other_way: str = "") -> TextSource:
        """Give what the card holds, which must be something."""
        if (source := self.source(values)) is None:
            raise InputError(
                f"The {self._noun.capitalize()} box is empty. Paste texts into it, or upload a "
                f"file. {other_way}".rstrip()
            )
        return source

    def own_references(self, values: Values) -> TextSource | None:
        """Give the references that stand in a column of the predictions' file, if one is chosen."""
        if not (values[self.file] and (column := values[self._menus["references"]])):
            return None
        path = self._service.uploads.find(values[self.file])
        return TextSource(path, None if column == _USUAL_REFERENCES else column)

    def _showing(self, columns: list[str] | None) -> Updates:
        named = [(name, name) for name in (columns or [])[:_LISTED_COLUMNS]]
        updates: Updates = {
            self._text: gr.update(visible=columns is None),
            self._problem: None,
            self._row: gr.update(visible=bool(columns)),
        }
        for name, menu in self._menus.items():
            if menu.multiselect:
                updates[menu] = gr.update(choices=named, value=[])
            elif name == "references":
                updates[menu] = _reference_choices([column for column, _ in named])
            else:
                updates[menu] = gr.update(choices=[_AUTOMATIC, *named], value="")
        return updates


def _reference_choices(columns: list[str]) -> object:
    usual = [name for name in columns if is_reference_name(name)]
    choices = [("None", ""), *((name, name) for name in columns)]
    if len(usual) > 1 and any(name[-1].isdigit() for name in usual):  # These are read together.
        together = (", ".join(usual), _USUAL_REFERENCES)
        return gr.update(choices=[*choices, together], value=_USUAL_REFERENCES)
    return gr.update(choices=choices, value=usual[0] if usual else "")


def _menus(role: str) -> dict[str, gr.Dropdown]:
    if role == "references":
        return {"text": _menu("References column")}
    menus = {"text": _menu("Text columns", several=True)}
    if role != "baseline":
        menus["id"] = _menu("Id column")
    if role == "predictions":
        menus["references"] = _menu("References column")
    return menus


def _menu(label: str, *, several: bool = False) -> gr.Dropdown:
    # The reader checks the name. Gradio's own check needs a session that it may have dropped.
    return gr.Dropdown(
        [] if several else [_AUTOMATIC],
        value=[] if several else "",
        label=label,
        multiselect=several,
        allow_custom_value=True,
        min_width=220 if several else 110,
        elem_classes="several" if several else None,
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


class OptionsForm:
    """A control for each of `CONTROLS`. page.css hides those that do not apply to the open tab."""

    def __init__(self) -> None:
        with gr.Accordion("Options", open=False, elem_id="options"), gr.Row():
            self._controls = {name: _control(name) for name in CONTROLS}
        self.inputs = set(self._controls.values())
        self.changes = [control.change for control in self._controls.values()]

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
