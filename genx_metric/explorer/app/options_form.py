"""The Options section, which all tabs share."""

from typing import Any

import gradio as gr

from genx_metric.errors import InputError
from genx_metric.explorer.app.cards import Values
from genx_metric.explorer.app.settings import CONTROLS, Settings, language_names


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
