"""Gradio's controls in the view's colours, with the reader's own fonts: none is fetched."""

import gradio as gr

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


def theme() -> gr.themes.Base:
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
