"""The page's layout, and which control does what."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from html import escape
from pathlib import Path

import gradio as gr
from gradio.blocks import Block
from gradio.events import Dependency

from genx_metric.errors import GenxError, InputError
from genx_metric.explorer.app.api import add_api
from genx_metric.explorer.app.form import SetForm, SourceCard, Values
from genx_metric.explorer.app.request import ScoreRequest, Source
from genx_metric.explorer.app.service import ScoringService
from genx_metric.explorer.app.updates import Update, failure, follow, showing

STATIC = Path(__file__).parent / "static"

_PRIVATE = {"api_visibility": "private", "show_progress": "hidden"}
_HEADER = """<h1>Gen<span>X</span></h1>
<p>How much of a generator's output is copied from its training text, and from where.</p>"""
_EXAMPLE = (
    "Forty goats escaped from a hillside farm near Innsbruck on Tuesday and brought the morning "
    "trams to a halt. Police officers coaxed them into a tram depot with a basket of stale "
    "pretzels. The mayor has since asked whether they could mow the football pitch."
)
_ONE_HINT = (
    "It is compared with the demo's corpus, or with yours once there is one under “Score a set”."
)
_FILE_HINT = "Files: text, CSV, TSV, JSON, JSON Lines, Parquet or Excel, compressed or not."
_ON_FAILURE = "() => document.dispatchEvent(new Event('genx-failure'))"


def build_page(service: ScoringService) -> gr.Blocks:
    """Build the page, ready to launch."""
    with gr.Blocks(title="GenX", analytics_enabled=False, fill_width=True) as page:
        with gr.Column(elem_id="top"):
            gr.HTML(_HEADER, elem_id="brand", apply_default_css=False)
            with gr.Tabs(elem_id="modes"):
                with gr.Tab("Check one text"):
                    text, check, example = _one_text()
                with gr.Tab("Score a set", render_children=True):
                    form = SetForm(service)
                    _hint(f"{_FILE_HINT} {service.limits.statement}", "limits")
        view = _view()

        def one_request(values: Values) -> ScoreRequest:
            if not (values[text] or "").strip():
                raise InputError("The box is empty. Paste a text into it, or try the example.")
            pasted = Source([{"id": "pasted", "text": values[text]}])
            return replace(form.against_corpus(pasted, values), name="text")

        filled = example.click(None, outputs=text, js=f"() => {_EXAMPLE!r}", **_PRIVATE)
        one_inputs = {text, *form.corpus_inputs}
        for listen in (check.click, text.submit, filled.then):
            _on_request(listen, one_request, one_inputs, view, service, layout="document")
        _on_request(form.button.click, form.request, form.inputs, view, service, layout="report")
        for card in form.cards:
            _on_file(card, view, service)
        _on_visit(page, view, service)
        add_api(service)
    # Jobs wait in the service, which can refuse them at once, so Gradio must let them through.
    at_once = 2 * (service.limits.waiting_jobs + 1) + 4
    return page.queue(max_size=at_once, default_concurrency_limit=at_once, api_open=False)


def _one_text() -> tuple[gr.Textbox, gr.Button, gr.Button]:
    with gr.Row(elem_id="one"):
        text = gr.Textbox(
            label="A generated text",
            show_label=False,
            container=False,
            placeholder="Paste a generated text to see where its sentences came from",
            max_lines=8,
            scale=1,
            min_width=300,
        )
        check = gr.Button("Check", variant="primary", scale=0, min_width=110)
        example = gr.Button("Try an example", scale=0, min_width=140)
    _hint(_ONE_HINT, "one-hint")
    return text, check, example


def _hint(text: str, name: str) -> None:
    gr.HTML(f'<p class="hint">{escape(text)}</p>', elem_id=name, apply_default_css=False)


def _view() -> gr.HTML:
    # The template is constant: Gradio would not escape a value that it put there.
    return gr.HTML(
        elem_id="result",
        html_template=(STATIC / "host.html").read_text("utf-8"),
        js_on_load=(STATIC / "host.js").read_text("utf-8"),
        apply_default_css=False,
    )


def _on_request(
    listen: Callable[..., Dependency],
    make_request: Callable[[Values], ScoreRequest],
    inputs: set[Block],
    view: gr.HTML,
    service: ScoringService,
    *,
    layout: str,
) -> None:
    def progress(values: Values, client: gr.Request) -> Iterator[Update]:
        yield from follow(service, client.session_hash, partial(make_request, values), layout)

    event = listen(progress, inputs, view, concurrency_id="scoring", **_PRIVATE)
    event.failure(None, js=_ON_FAILURE, **_PRIVATE)


def _on_file(card: SourceCard, view: gr.HTML, service: ScoringService) -> None:
    def inspect(upload: str | None) -> dict[Block, object]:
        try:
            return card.showing(service.columns(upload) if upload else None)
        except GenxError as error:
            return {**card.showing(None), card.file: None, view: failure(error, service)}

    triggers = [card.file.upload, card.file.clear]
    outputs = [*card.outputs, view]
    gr.on(triggers, inspect, card.file, outputs, concurrency_id="files", **_PRIVATE)


def _on_visit(page: gr.Blocks, view: gr.HTML, service: ScoringService) -> None:
    def opening() -> Update:
        return showing(service.opening, opening=True)

    def stop(client: gr.Request) -> None:
        if visitor := service.visitors.find(client.session_hash):
            visitor.stop()

    def leave(client: gr.Request) -> None:
        service.visitors.forget(client.session_hash)

    # These are instant, and must work while the queue is full.
    page.load(opening, outputs=view, queue=False, **_PRIVATE)
    view.stop(stop, queue=False, **_PRIVATE)
    page.unload(leave)
