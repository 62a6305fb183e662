"""The page's layout, and which control does what.

No event here uses Gradio's queue, whose stream does not survive a lost connection. A request only
starts a job, which static/panel.js then follows.
"""

import json
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import gradio as gr
from gradio.blocks import Block
from gradio.events import Dependency

from genx_metric import demo
from genx_metric.explorer.app.api import add_api
from genx_metric.explorer.app.assets import read_static
from genx_metric.explorer.app.cards import SourceCard, Updates, Values
from genx_metric.explorer.app.form import BenchmarkForm, SetForm, TextForm
from genx_metric.explorer.app.jobs import Job
from genx_metric.explorer.app.options_form import OptionsForm
from genx_metric.explorer.app.request import ScoreRequest
from genx_metric.explorer.app.service import Request, ScoringService
from genx_metric.explorer.app.settings import Settings
from genx_metric.explorer.app.updates import Update, started
from genx_metric.explorer.app.visitors import Slot

_Listen = Callable[..., Dependency]
_MakeRequest = Callable[[Values, Settings], Request]

_PRIVATE: dict[str, Any] = {"api_visibility": "private", "show_progress": "hidden", "queue": False}
_HEADER = """<h1>Gen<span>X</span></h1>
<p>How much of a generator's output is copied from its training text, and from where.</p>"""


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
        events.fill(many.demo_corpus, {many.corpus: demo.CORPUS})
        _tell_page(many.demo_corpus.click, "change", "set")
        events.connect_visit(page)
        _tell_page(partial(gr.on, options.changes), "change")
        add_api(service)
    # The API's jobs wait in the service, which can refuse them at once, so Gradio must let them by.
    at_once = 2 * (service.limits.waiting_jobs + 1) + 4
    return page.queue(max_size=at_once, default_concurrency_limit=at_once, api_open=False)


def _tab(label: str, slot: Slot) -> gr.Tab:
    tab = gr.Tab(label, render_children=True)
    _tell_page(tab.select, "tab", slot)
    return tab


def _view() -> gr.HTML:
    # The template is constant: Gradio would not escape a value that it put there.
    return gr.HTML(
        elem_id="result",
        html_template=read_static("panel.html"),
        js_on_load=read_static("network.js", "panel.js", "host.js"),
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
        inputs: set[Block] = {block for card in form.cards for block in card.inputs}
        filled = self.fill(form.example, form.example_files)
        for listen in (form.button.click, filled.success):
            self._submit(listen, slot, form.request, inputs)
        for card in form.cards:
            triggers = [card.file.upload, card.file.clear]
            gr.on(triggers, card.inspect, card.file, card.outputs, **_PRIVATE)
            _tell_page(card.file.clear, "files", slot)
            _tell_page(partial(gr.on, card.changes), "change", slot)

    def fill(self, button: gr.Button, files: Mapping[SourceCard, Path | None]) -> Dependency:
        """Have a button put the demo's files on some cards."""

        def fill_cards() -> Updates:
            updates: Updates = {}
            for card, file in files.items():
                updates |= card.holding(str(self._service.uploads.add(file)) if file else None)
            return updates

        outputs = [block for card in files for block in card.outputs]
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

    def _submit(self, listen: _Listen, slot: Slot, make: _MakeRequest, inputs: set[Block]) -> None:
        def submit(values: Values, client: gr.Request) -> Update:
            def job() -> Job:
                request = make(values, self._options.settings(values))
                return self._service.submit(client.session_hash, request, slot)

            return started(self._service, slot, job)

        _tell_page(listen, "start", slot)
        event = listen(submit, inputs | self._options.inputs, self._view, **_PRIVATE)
        _tell_page(event.failure, "failure", slot)
