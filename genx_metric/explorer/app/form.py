"""The form's controls, and the conversion of their values to a request."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import gradio as gr
from gradio.blocks import Block

from genx_metric.errors import InputError
from genx_metric.explorer.app.limits import REMEDY
from genx_metric.explorer.app.request import DEFAULT_ENCODER, ENCODERS, ScoreRequest, Source
from genx_metric.explorer.app.service import ScoringService

Values = Mapping[Block, Any]
"""Each control's value, as Gradio passes them."""

_AUTOMATIC = ("Automatic", "")
_LISTED_COLUMNS = 200
_LANGUAGES = {
    "Arabic": "ar",
    "Chinese": "zh",
    "English": "en",
    "French": "fr",
    "German": "de",
    "Hindi": "hi",
    "Italian": "it",
    "Japanese": "ja",
    "Portuguese": "pt",
    "Russian": "ru",
    "Spanish": "es",
}


class SourceCard:
    """A text box and an upload. Column menus replace the box while a file is uploaded."""

    def __init__(self, role: str, hint: str, *, with_ids: bool = True) -> None:
        self._role = role
        with gr.Column(elem_id=role, elem_classes="source", min_width=250):
            gr.HTML(f"<h2>{role.capitalize()}</h2><p>{hint}</p>", apply_default_css=False)
            self.text = gr.Textbox(
                label=f"Paste the {role}",
                show_label=False,
                container=False,
                placeholder="Paste here, one to a line",
                lines=4,
                max_lines=4,
            )
            self.file = gr.File(label=f"Upload the {role}", show_label=False)
            with gr.Row(visible=False, elem_classes="menus") as self._menus:
                self.column = _column_menu("Text column", visible=True)
                self.id_column = _column_menu("Id column", visible=with_ids)
        self.inputs = {self.text, self.file, self.column, self.id_column}
        self.outputs = [self.text, self.file, self._menus, self.column, self.id_column]

    def showing(self, columns: list[str] | None) -> dict[Block, object]:
        """Give the updates for a file with these columns, or for no file."""
        choices = [_AUTOMATIC, *((name, name) for name in (columns or [])[:_LISTED_COLUMNS])]
        return {
            self.text: gr.update(visible=columns is None),
            self._menus: gr.update(visible=bool(columns)),
            self.column: gr.update(choices=choices, value=""),
            self.id_column: gr.update(choices=choices, value=""),
        }

    def source(self, values: Values, service: ScoringService) -> Source | None:
        if values[self.file]:
            path = service.uploads.find(values[self.file])
            return Source(path, values[self.column] or None, values[self.id_column] or None)
        if not (text := (values[self.text] or "").rstrip()):
            return None
        if text.count("\n") >= (most := service.limits.sentences(self._role)):
            raise InputError(
                f"There are more than {most:,} lines in the {self._role}, which is the limit "
                f"here. {REMEDY}"
            )
        lines = enumerate(re.split(r"\r?\n", text), 1)
        return Source([{"id": f"line {number}", "text": line} for number, line in lines])


class SetForm:
    """The “Score a set” tab: the four sources, the encoder and the language."""

    def __init__(self, service: ScoringService) -> None:
        self._service = service
        with gr.Row(elem_id="sources"):
            self._corpus = SourceCard("corpus", "The training texts. If empty, the demo's.")
            self._predictions = SourceCard("predictions", "The generations, or a test split.")
            self._references = SourceCard(
                "references", "Optional, for BLEU, ROUGE and METEOR.", with_ids=False
            )
            self._baseline = SourceCard(
                "baseline", "Optional: human texts outside the corpus.", with_ids=False
            )
        with gr.Row(elem_id="settings"):
            encoders = [(label, name) for name, label in ENCODERS.items()]
            self._encoder = gr.Dropdown(
                encoders, value=DEFAULT_ENCODER, label="Encoder", filterable=False, min_width=250
            )
            self._language = gr.Dropdown(
                list(_LANGUAGES.items()), value="en", label="Language", allow_custom_value=True
            )
            self.button = gr.Button("Score", variant="primary")
        self.cards = [self._corpus, self._predictions, self._references, self._baseline]
        self.corpus_inputs = {*self._corpus.inputs, self._encoder, self._language}
        self.inputs = self.corpus_inputs.union(*(card.inputs for card in self.cards))

    def request(self, values: Values) -> ScoreRequest:
        if (predictions := self._predictions.source(values, self._service)) is None:
            raise InputError("There are no predictions. Paste some, or upload a file.")
        return replace(
            self.against_corpus(predictions, values),
            references=self._references.source(values, self._service),
            baseline=self._baseline.source(values, self._service),
        )

    def against_corpus(self, predictions: Source, values: Values) -> ScoreRequest:
        return ScoreRequest(
            predictions=predictions,
            corpus=self._corpus.source(values, self._service),
            encoder=values[self._encoder],
            language=values[self._language],
        )


def _column_menu(label: str, *, visible: bool) -> gr.Dropdown:
    # The reader checks the name. Gradio's own check needs a session that it may have dropped.
    return gr.Dropdown(
        [_AUTOMATIC], value="", label=label, allow_custom_value=True, min_width=100, visible=visible
    )
