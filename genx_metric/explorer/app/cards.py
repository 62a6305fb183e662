"""The card in which a visitor pastes or uploads one source."""

from collections.abc import Mapping
from html import escape
from typing import Any

import gradio as gr
from gradio.blocks import Block

from genx_metric.errors import GenxError, InputError
from genx_metric.explorer.app.assets import read_static
from genx_metric.explorer.app.limits import REMEDY, mebibytes
from genx_metric.explorer.app.service import ScoringService
from genx_metric.explorer.app.sources import Source
from genx_metric.inputs.roles import is_reference_name

Values = Mapping[Block, Any]
"""Each control's value, as Gradio passes them."""
Updates = dict[Block, object]

_AUTOMATIC = ("Automatic", "")
_USUAL_REFERENCES = "*"
_LISTED_COLUMNS = 200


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

    def source(self, values: Values) -> Source | None:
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
            return Source(path, chosen["text"], chosen.get("id"))
        if not (text := (values[self._text] or "").rstrip()):
            return None
        if text.count("\n") >= (most := self._service.limits.sentences(self._role)):
            raise InputError(
                f"There are more than {most:,} lines in the {self._noun}, which is the limit "
                f"here. {REMEDY}"
            )
        return Source.pasted(text)

    def required(self, values: Values, other_way: str = "") -> Source:
        """Give what the card holds, which must be something."""
        if (source := self.source(values)) is None:
            raise InputError(
                f"The {self._noun.capitalize()} box is empty. Paste texts into it, or upload a "
                f"file. {other_way}".rstrip()
            )
        return source

    def own_references(self, values: Values) -> Source | None:
        """Give the references that stand in a column of the predictions' file, if one is chosen."""
        if not (values[self.file] and (column := values[self._menus["references"]])):
            return None
        path = self._service.uploads.find(values[self.file])
        return Source(path, None if column == _USUAL_REFERENCES else column)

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
