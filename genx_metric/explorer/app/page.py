"""The page's layout and colours, and which control does what.

No event here uses Gradio's queue, whose stream does not survive a lost connection. A request only
starts a job, which static/panel.js then follows.
"""

import json
from collections.abc import Callable, Mapping
from copy import copy
from functools import partial
from typing import Any
from uuid import uuid4

import gradio as gr
from gradio.blocks import Block
from gradio.events import Dependency

from genx_metric.errors import GenxError
from genx_metric.explorer.app.cards import SourceCard, Updates, Values, read_static
from genx_metric.explorer.app.forms import BenchmarkForm, DemoFile, OptionsForm, SetForm, TextForm
from genx_metric.explorer.app.jobs import Slot
from genx_metric.explorer.app.routes import add_api
from genx_metric.explorer.app.scoring import ScoreRequest
from genx_metric.explorer.app.service import Request, ScoringService, Update
from genx_metric.explorer.app.settings import Settings

_Listen = Callable[..., Dependency]
_MakeRequest = Callable[[Values, Settings], Request]

_PRIVATE: dict[str, Any] = {"api_visibility": "private", "show_progress": "hidden", "queue": False}
_HEADER = """<h1>Gen<span>X</span></h1>
<p>How much of a generator's output is copied from its training text, and from where.</p>"""

_PAGE = ("#f4f5f8", "#0f1218")
_CARD = ("#ffffff", "#181c25")
_WELL = ("#f6f7fa", "#1f2430")
_LINE = ("#e1e4eb", "#2d3341")
_EDGE = ("#c3c9d6", "#465063")
_INK = ("#1a2030", "#e7eaf1")
_SOFT = ("#5a6377", "#9ea7ba")
_ACCENT = ("#3450cf", "#8fa6ff")
_LIGHT_AND_DARK = {
    "body_background_fill": _PAGE,
    "body_text_color": _INK,
    "body_text_color_subdued": _SOFT,
    "background_fill_primary": _CARD,
    "background_fill_secondary": _WELL,
    "block_background_fill": _CARD,
    "block_title_text_color": _SOFT,
    "border_color_primary": _LINE,
    "input_background_fill": _CARD,
    "input_border_color": _EDGE,
    "input_border_color_focus": _ACCENT,
    "input_placeholder_color": _SOFT,
    "button_primary_background_fill": _ACCENT,
    "button_primary_background_fill_hover": ("#2a42b0", "#a9baff"),
    "button_primary_border_color": _ACCENT,
    "button_primary_text_color": ("#ffffff", "#0f1218"),
    "button_secondary_background_fill": _CARD,
    "button_secondary_background_fill_hover": _WELL,
    "button_secondary_border_color": _EDGE,
    "button_secondary_text_color": _INK,
}


def build_page(service: ScoringService) -> gr.Blocks:
    """Build the page, ready to launch."""
    with gr.Blocks(title="GenX", analytics_enabled=False, fill_width=True) as page:
        with gr.Column(elem_id="top"):
            gr.HTML(_HEADER, elem_id="brand", apply_default_css=False)
            with gr.Tabs(elem_id="modes"):
                with _tab("Check one text", "text"):
                    one = TextForm()
                with _tab("Score a set", "set"):
                    many = SetForm(service)
                with _tab("Check a benchmark", "benchmark"):
                    benchmark = BenchmarkForm(service)
            options = OptionsForm()
        events = _Events(service, options, _view())
        events.connect_text(one, many.corpus)
        events.connect_cards(many, "set")
        events.connect_cards(benchmark, "benchmark")
        translated = events.fill(
            benchmark.translated_example, benchmark.translated_files, options.ticking("translated")
        )
        events.run_form(translated.success, benchmark, "benchmark")
        events.fill(many.demo_corpus, {many.corpus: many.example_files[many.corpus]})
        _tell_page(many.demo_corpus.click, "change", "set")
        corpus_changes = [*many.corpus.changes, many.demo_corpus.click, many.example.click]
        _tell_page(partial(gr.on, corpus_changes), "change", "text")
        events.connect_visit(page)
        _tell_page(partial(gr.on, options.changes), "change")
        add_api(service)
    # The API's jobs wait in the service, which can refuse them at once, so Gradio must let them by.
    at_once = 2 * (service.limits.waiting_jobs + 1) + 4
    return page.queue(max_size=at_once, default_concurrency_limit=at_once, api_open=False)


def theme() -> gr.themes.Base:
    """Give Gradio's controls the view's colours, and the reader's own fonts: none is fetched."""
    colours = {
        name + suffix: colour
        for name, pair in _LIGHT_AND_DARK.items()
        for suffix, colour in zip(("", "_dark"), pair, strict=True)
    }
    return gr.themes.Base(
        primary_hue="indigo",
        neutral_hue="slate",
        font=["system-ui", "sans-serif"],
        font_mono=["ui-monospace", "monospace"],
    ).set(
        **colours,
        input_border_width="1px",
        input_radius="8px",
        button_border_width="1px",
        button_large_radius="8px",
        button_large_padding="8px 16px",
        button_large_text_size="14px",
    )


def _tab(label: str, slot: Slot) -> gr.Tab:
    tab = gr.Tab(label, render_children=True)
    _tell_page(tab.select, "tab", slot)
    return tab


def _view() -> gr.HTML:
    # The template is constant: Gradio would not escape a value that it put there.
    return gr.HTML(
        elem_id="result",
        html_template=read_static("panel.html"),
        js_on_load=read_static("network.js", "panel.js", "examples.js", "host.js"),
        apply_default_css=False,
    )


def _tell_page(listen: _Listen, event: str, slot: Slot | None = None) -> None:
    """Have a control send one of the events that static/host.js listens to."""
    made = f"new CustomEvent('genx-{event}', {{detail: {json.dumps(slot)}}})"
    listen(None, js=f"() => {{ document.dispatchEvent({made}); }}", **_PRIVATE)


class _Events:
    """Connects the controls to the service."""

    def __init__(self, service: ScoringService, options: OptionsForm, view: gr.HTML) -> None:
        self._service, self._options, self._view = service, options, view

    def connect_text(self, form: TextForm, corpus: SourceCard) -> None:
        def typed(values: Values, settings: Settings) -> ScoreRequest:
            return form.request(values[form.text], corpus.source(values), settings)

        def example(text: str, _: Values, settings: Settings) -> ScoreRequest:
            return form.request(text, None, settings)

        for listen in (form.button.click, form.text.submit):
            self._submit(listen, "text", typed, {form.text, *corpus.inputs})
        for button, text in form.examples.items():
            button.click(None, outputs=form.text, js=f"() => {json.dumps(text)}", **_PRIVATE)
            self._submit(button.click, "text", partial(example, text), set())

    def connect_cards(self, form: SetForm | BenchmarkForm, slot: Slot) -> None:
        filled = self.fill(form.example, form.example_files)
        for listen in (form.button.click, filled.success):
            self.run_form(listen, form, slot)
        for card in form.cards:
            triggers = [card.file.upload, card.file.clear]
            gr.on(triggers, card.inspect, card.file, card.outputs, **_PRIVATE)
            self._show_reading(form, card)
            _tell_page(card.file.clear, "files", slot)
            _tell_page(partial(gr.on, card.changes), "change", slot)

    def run_form(self, listen: _Listen, form: SetForm | BenchmarkForm, slot: Slot) -> None:
        inputs = {block for card in form.cards for block in card.inputs}
        self._submit(listen, slot, form.request, inputs)

    def fill(
        self,
        button: gr.Button,
        files: Mapping[SourceCard, DemoFile | None],
        more: Updates | None = None,
    ) -> Dependency:
        """Have a button put the demo's files on some cards, and make `more` updates."""

        def fill_cards() -> Updates:
            # Gradio alters the updates that it is given.
            updates = {block: copy(update) for block, update in (more or {}).items()}
            for card, file in files.items():
                updates |= card.holding(str(self._service.uploads.add(*file)) if file else None)
            return updates

        outputs = [block for card in files for block in card.outputs] + [*(more or ())]
        return button.click(fill_cards, outputs=outputs, **_PRIVATE)

    def connect_visit(self, page: gr.Blocks) -> None:
        def opening() -> Update:
            return {"result": self._service.opening.describe()}

        def leave(client: gr.Request) -> None:
            # Gradio calls this at any lost connection. A page says itself when it closes.
            visitor = self._service.visitors.find(client.session_hash)
            if visitor and set(visitor.jobs) == {"api"}:
                self._service.visitors.forget(client.session_hash)

        page.load(opening, outputs=self._view, **_PRIVATE)
        page.unload(leave)

    def _show_reading(self, form: SetForm | BenchmarkForm, card: SourceCard) -> None:
        turns = self._options.turns

        def read(values: Values) -> Updates:
            return card.read_pasted(values, form.turns(card, values[turns]))

        triggers, inputs = [*card.rereads, turns.change], {*card.inputs, turns}
        gr.on(triggers, read, inputs, card.reading_outputs, trigger_mode="always_last", **_PRIVATE)

    def _submit(self, listen: _Listen, slot: Slot, make: _MakeRequest, inputs: set[Block]) -> None:
        def submit(values: Values, client: gr.Request) -> Update:
            try:
                request = make(values, self._options.settings(values))
                job = self._service.submit(client.session_hash, request, slot)
                update: Update = {"job": job.token}
            except GenxError as error:
                update = self._service.refusal(error)
            # Gradio only passes on changed values, so the nonce lets the same error show twice.
            return {**update, "slot": slot, "nonce": uuid4().hex}

        _tell_page(listen, "start", slot)
        event = listen(submit, inputs | self._options.inputs, self._view, **_PRIVATE)
        _tell_page(event.failure, "failure", slot)
