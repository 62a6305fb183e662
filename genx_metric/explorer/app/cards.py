"""The card on which a visitor gives one source, by pasting or uploading it."""

from collections.abc import Mapping
from dataclasses import replace
from html import escape
from pathlib import Path
from typing import Any

import gradio as gr
from gradio.blocks import Block

from genx_metric.errors import GenxError, InputError
from genx_metric.explorer.app.limits import REMEDY, mebibytes
from genx_metric.explorer.app.pasting import FORMATS
from genx_metric.explorer.app.service import ScoringService
from genx_metric.explorer.app.sources import TextSource
from genx_metric.inputs import Turns
from genx_metric.inputs.column_names import is_reference_name

Values = Mapping[Block, Any]
"""Each control's value, as Gradio passes them."""
Updates = dict[Block, object]

STATIC = Path(__file__).parent / "static"

_AUTOMATIC = ("Automatic", "")
_USUAL_REFERENCES = "*"
_LISTED_COLUMNS = 200


def read_static(*names: str) -> str:
    """Give the text of some of the page's own HTML and scripts, joined."""
    return "\n".join((STATIC / name).read_text("utf-8") for name in names)


class SourceCard:
    """A text box and an upload, with menus for the columns. A file takes the place of the box.

    A file that was chosen and is not there, because it was refused or is on its way, stays on the
    card as its `problem`. Until that is gone, the card gives no source, and never an empty one.
    """

    def __init__(self, service: ScoringService, role: str, hint: str, noun: str = "") -> None:
        self._service, self._role, self._noun = service, role, noun or role
        name, most = self._noun.replace(" ", "-"), service.limits.upload_bytes
        limit: dict[str, Any] = {
            "most_bytes": float(most),
            "too_large": f"is larger than the limit of {mebibytes(most)} a file. {REMEDY}",
        }
        with gr.Column(elem_id=name, elem_classes="source", min_width=250):
            heading = f"<h2>{self._noun.capitalize()}</h2><p>{escape(hint)}</p>"
            gr.HTML(heading, apply_default_css=False)
            self._text = gr.Textbox(
                label=f"Paste the {self._noun}",
                show_label=False,
                container=False,
                placeholder="Paste one text a line, a table with its header, or JSON Lines",
                lines=4,
                max_lines=4,
            )
            self._reading = _scripted("reading", "reading-place", limit)
            self._problem = _scripted("card", "problem-place", limit)
            self.file = gr.File(label=f"Upload the {self._noun}", show_label=False)
            with gr.Row(visible=False, elem_classes="menus") as self._row:
                formats = [_AUTOMATIC, *((label, ending) for ending, label in FORMATS.items())]
                self._format = gr.Dropdown(formats, value="", label="Read as", min_width=150)
                self._menus = _menus(role)
        menus = [self._format, *self._menus.values()]
        # In a fixed order: a page that was opened before a restart goes by their positions.
        self.inputs: list[Block] = [self._text, self._reading, self._problem, self.file, *menus]
        self.outputs = [*self.inputs, self._row]
        self.reading_outputs: list[Block] = [self._reading, *menus, self._row]
        self.rereads = [self._reading.input, *(menu.input for menu in menus)]
        # Only the visitor's own changes: those of an example come after its run has started.
        self.changes = [self.file.upload, self.file.clear, *(menu.input for menu in menus)]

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
        emptied: Updates = {self._text: text, self._format: gr.update(value="", visible=False)}
        return {self.file: upload, **self.inspect(upload), **emptied}

    def read_pasted(self, values: Values, turns: Turns) -> Updates:
        """Give the updates that say how the box is read, and offer its columns."""
        if values[self.file] or values[self._problem]:
            return {self._row: gr.skip()}
        updates: Updates = {self._format: gr.update(visible=True)}
        told: dict[str, object] = {"message": "", "columns": []}
        try:
            if source := self._pasted(values):
                told["columns"] = columns = self._service.pasted_columns(source)
                if not self._is_offering(columns, values):
                    updates |= self._offering(columns)
                source = self._with_columns(source, values)
                told["message"] = self._service.reading(source, self._role, turns)
        except GenxError as error:
            told |= {"message": self._service.page_wording(str(error)), "failed": True}
        if not told["message"]:  # What is pasted next starts afresh.
            updates = {**self._offering([]), self._format: ""}
        told["length"] = len(values[self._text] or "")  # Gradio only passes on changed values.
        return {**updates, self._reading: told, self._row: gr.update(visible=bool(told["message"]))}

    def source(self, values: Values) -> TextSource | None:
        """Give what the card holds."""
        problem = values[self._problem] or {}
        if "message" in problem or (problem and not values[self.file]):
            reason = (
                problem.get("message") or f"{problem.get('name')} has not arrived. Upload it again."
            )
            raise InputError(f"The {self._noun} cannot be used. {reason}")
        upload = values[self.file]
        source = TextSource(self._service.uploads.find(upload)) if upload else self._pasted(values)
        return source and self._with_columns(source, values)

    def required(self, values: Values, other_way: str = "") -> TextSource:
        """Give what the card holds, which must be something."""
        if (source := self.source(values)) is None:
            raise InputError(
                f"The {self._noun.capitalize()} box is empty. Paste texts into it, or upload a "
                f"file. {other_way}".rstrip()
            )
        return source

    def own_references(self, predictions: TextSource, values: Values) -> TextSource | None:
        """Give the references that stand in a column of the predictions, if one is chosen."""
        if not (column := self._chosen(predictions, values)["references"]):
            return None
        return replace(predictions, column=None if column == _USUAL_REFERENCES else column)

    def _pasted(self, values: Values) -> TextSource | None:
        if not (text := values[self._text] or "").strip():
            return None
        return TextSource.pasted(text, self._noun, values[self._format])

    def _with_columns(self, source: TextSource, values: Values) -> TextSource:
        chosen = self._chosen(source, values)
        return replace(source, column=chosen["text"] or None, id_column=chosen.get("id") or None)

    def _chosen(self, source: TextSource, values: Values) -> dict[str, Any]:
        """Give each menu's value, or its default while it is that of text pasted earlier."""
        if source.is_pasted:
            columns = self._service.pasted_columns(source)
            if not self._is_offering(columns, values):
                return {name: self._menu_for(name, columns)["value"] for name in self._menus}
        return {name: values[menu] for name, menu in self._menus.items()}

    def _is_offering(self, columns: list[str], values: Values) -> bool:
        return bool(columns) and columns == (values[self._reading] or {}).get("columns")

    def _showing(self, columns: list[str] | None) -> Updates:
        return {
            self._text: gr.update(visible=columns is None),
            self._reading: {"is_unread": columns is None},
            self._problem: None,
            self._format: gr.update(visible=False),
            self._row: gr.update(visible=bool(columns)),
            **self._offering(columns or []),
        }

    def _offering(self, columns: list[str]) -> Updates:
        return {
            menu: gr.update(**self._menu_for(name, columns), visible=bool(columns))
            for name, menu in self._menus.items()
        }

    def _menu_for(self, name: str, columns: list[str]) -> dict[str, Any]:
        names = columns[:_LISTED_COLUMNS]
        if self._menus[name].multiselect:
            return {"choices": names, "value": []}
        if name == "references":
            return _reference_choices(names)
        return {"choices": [_AUTOMATIC, *zip(names, names, strict=True)], "value": ""}


def _scripted(name: str, css_class: str, props: Mapping[str, Any]) -> gr.HTML:
    return gr.HTML(
        html_template=read_static(f"{name}.html"),
        js_on_load=read_static(f"{name}.js"),
        apply_default_css=False,
        elem_classes=css_class,
        **props,
    )


def _reference_choices(columns: list[str]) -> dict[str, Any]:
    usual = [name for name in columns if is_reference_name(name)]
    choices = [("None", ""), *((name, name) for name in columns)]
    if len(usual) > 1 and any(name[-1].isdigit() for name in usual):  # These are read together.
        together = (", ".join(usual), _USUAL_REFERENCES)
        return {"choices": [*choices, together], "value": _USUAL_REFERENCES}
    return {"choices": choices, "value": usual[0] if usual else ""}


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
