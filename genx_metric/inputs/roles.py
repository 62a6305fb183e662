"""What a source is read as: the usual names of its text column, and the options that choose it."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace

from genx_metric.errors import InputError

CHAT_NAMES = ("messages", "conversations", "conversation")
_TEXT = ("text", "texts")
_PROSE = (
    *("content", "contents", "document", "documents", "body", "abstract", "article", "summary"),
    *("story", "passage", "paragraph", "sentence", "sentences", "message", *CHAT_NAMES),
)
_GENERATED = (
    *("prediction", "predictions", "pred", "generation", "generations", "generated"),
    *("generated_text", "hypothesis", "hypotheses", "model_output"),
)
_ANSWERS = ("output", "outputs", "completion", "completions", "response", "responses")
_REFERENCES = ("references", "reference", "refs", "ref", "targets", "target", "gold")
_INPUTS = ("input", "inputs", "article", "document", "source", "context", "passage", "dialogue")
_PROMPTS = ("prompt", "prompts", "instruction", "input", "question")


@dataclass(frozen=True, slots=True)
class Role:
    name: str
    usual_names: tuple[tuple[str, ...], ...]
    """Groups, likeliest first. Two columns from one group are ambiguous."""
    column_option: str | None = None
    id_option: str | None = None


_HUMAN = (_TEXT, _PROSE + _ANSWERS, _GENERATED)
_ROLES = {
    role.name: role
    for role in (
        Role("corpus", _HUMAN, "column=", "id_column="),
        Role("baseline", _HUMAN),
        Role("test", _HUMAN, "prediction_column=", "prediction_id_column="),
        Role(
            "predictions",
            (_GENERATED + _ANSWERS, _TEXT, _PROSE),
            "prediction_column=",
            "prediction_id_column=",
        ),
        Role("prompts", (_PROMPTS, _TEXT, CHAT_NAMES)),
        Role("inputs", (_INPUTS, _TEXT, _PROMPTS)),
        Role("references", (_REFERENCES, _TEXT)),
    )
}
_TEXT_NAMES = {
    name
    for role in _ROLES.values()
    for group in role.usual_names
    for name in group
    if group is not _INPUTS  # In a corpus, `source` is mostly a label.
}
_OPTIONS: ContextVar[Mapping[str, tuple[str | None, str | None]]] = ContextVar("option_names")


@contextmanager
def option_names(**roles: tuple[str | None, str | None]) -> Iterator[None]:
    """Have errors inside this block name other options than Python's keywords.

    Each role gets its text column's option and its id column's, or None where there is none:
    `option_names(predictions=("--column", "--id-column"))`.
    """
    for name in roles:
        get_role(name)
    token = _OPTIONS.set({**_OPTIONS.get({}), **roles})
    try:
        yield
    finally:
        _OPTIONS.reset(token)


def get_role(name: str) -> Role:
    if name not in _ROLES:
        raise InputError(f"The role is {name!r}. Use one of: {', '.join(_ROLES)}.")
    role = _ROLES[name]
    column, id_column = _OPTIONS.get({}).get(name, (role.column_option, role.id_option))
    return replace(role, column_option=column, id_option=id_column)


def normal_name(column: object) -> str:
    """A column's name without its case, padding and choice of word separator."""
    return re.sub(r"[\s_-]+", "_", str(column).strip().casefold())


def is_reference_name(column: object) -> bool:
    """True for `references` and its like, numbered or not."""
    return normal_name(column).rstrip("0123456789").removesuffix("_") in _REFERENCES


def is_text_name(column: object) -> bool:
    return normal_name(column) in _TEXT_NAMES or is_reference_name(column)


def is_usual_name(column: object) -> bool:
    return is_text_name(column) or normal_name(column) == "id"
