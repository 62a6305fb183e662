"""The one table of column names: what each name says about the column or key that bears it.

Names match whatever their case, spaces and hyphens. They are looked up in two ways:

- Where one column of a row is read, the input's `Role` lists the usual names, likeliest first.
- Where a whole record is read, `meaning` judges each name by its words.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal, NamedTuple

from genx_metric.errors import InputError

Kind = Literal["prompt", "text", "unknown", "chat", "options", "calls", "answer", "system", "meta"]

# The usual names of the one column that is read.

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

# The parts of a record. Within a kind, columns are joined in the order of these words.

_LAST_WORDS: dict[Kind, str] = {
    "prompt": "instruction context ctx passage paragraph premise prompt problem question query "
    "stem goal input",
    "text": "text content document doc body abstract article story sentence summary statement",
    "chat": "history message conversation dialog dialogue chat turn",
    "options": "choice option ending distractor candidate",
    "answer": "reasoning thinking thought rationale cot solution explanation answer output "
    "completion response reply assistant chosen rejected prediction pred generation generated "
    "hypothesis hypotheses",
    "meta": "id uid uuid guid idx ind index key hash sha hexsha url uri link path file filename "
    "label class category categories tag type kind split subset subject topic domain source "
    "dataset license licence lang language author name speaker role model generator version date "
    "time timestamp year at score rating rank level difficulty sentiment count length len size "
    "start end offset token mask embedding vector image audio video meta metadata format status",
}
_WHOLE_NAMES: dict[Kind, str] = {
    "options": "a b c d e opa opb opc opd sol",
    "calls": "tool_call tool_calls function_call function_calls arguments",
    "answer": "code ground_truth",
    "system": "system system_prompt system_message system_instruction sys_prompt developer "
    "tools functions",
    "meta": "finish_reason stop_reason entry_point pixel_values from warcinfo quality_signals",
}
_HINTS: dict[Kind, str] = {
    "prompt": "user human src q",
    "answer": "target tgt reference ref gold bot gpt",
}
"""Alone, these are as often a user name or a class label, so only their prose is read."""
PROMPT_ANSWER_PAIRS = (
    ("input", "target"),
    ("inputs", "targets"),
    ("q", "a"),
    ("source", "target"),
    ("src", "tgt"),
    ("user", "assistant"),
    ("human", "assistant"),
)
"""Side by side, these are a prompt and its answer, whatever each would mean alone."""
PLAIN_TEXT_NAMES = ("text", "texts", "content", "contents", "sentences")
"""A row whose only known text has such a name is a plain document, and no record of fields."""
TITLE_NAMES = ("title", "subtitle", "headline", "description", "snippet", "keywords")
"""Beside a plain document, they describe it, so two that differ only there are duplicates."""
_BULKY_WORDS = ("image", "audio", "video", "pixel", "embedding", "vector", "_ids", "mask", "time")

# The parts of a benchmark's item.

_PASSAGE_WORDS = frozenset(
    {"passage", "premise", "paragraph", "context", "ctx"}
    | {"article", "story", "evidence", "document", "table"}
)
_RIGHT_OR_WRONG = re.compile(r"(?:^|_)(?:(incorrect|wrong)_answer_?\d|correct_answer)$")
_TEST_WORDS = frozenset({"test", "tests", "assert", "asserts", "assertions"})

# The rows that a model is trained on.

SUMMARY_WORDS = ("summar", "highlight", "abstract", "tldr", "synopsis", "headline")
"""Parts of the names under which a summarizer's target stands, likeliest first."""
CHAT_TEMPLATE_COLUMNS = ("tools", "chat_template_kwargs")
"""They are passed to a chat template, beside the messages."""
TOKENIZER_OUTPUTS = frozenset({"input_ids", "attention_mask", "token_type_ids"})
LOSS_MASKS = ("completion_mask", "assistant_masks")
TOKEN_COLUMNS = (
    *("input_ids", "labels", "attention_mask", "seq_lengths", "position_ids"),
    *LOSS_MASKS,
)
"""All that is read of a tokenized row."""


@dataclass(frozen=True, slots=True)
class Role:
    """What an input is read as: the usual names of its text, and the options that choose it."""

    name: str
    usual_names: tuple[tuple[str, ...], ...]
    """Groups, likeliest first. Two columns from one group are ambiguous."""
    column_option: str | None = None
    id_option: str | None = None

    @property
    def is_paired(self) -> bool:
        """Whether its rows go with the predictions one by one, so that none may be lost."""
        return self.name in ("predictions", "references", "prompts", "inputs")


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


def get_role(name: str) -> Role:
    """The role of that name, with the options that errors should name just now."""
    if name not in _ROLES:
        raise InputError(f"The role is {name!r}. Use one of: {', '.join(_ROLES)}.")
    role = _ROLES[name]
    column, id_column = _OPTIONS.get({}).get(name, (role.column_option, role.id_option))
    return replace(role, column_option=column, id_option=id_column)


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


class Meaning(NamedTuple):
    """A column's part in a record.

    Options are read without their labels, and an answer unless it is a number or an option's
    letter. Whether the kinds "system" and "meta" are read depends on the `Extent`.
    """

    kind: Kind
    is_text: bool
    """Whether any string under this name is text. Otherwise only prose is."""
    rank: int = 1000
    """Its place among the columns of its kind."""


def _meanings(names: dict[Kind, str], *, is_text: bool = True) -> dict[str, Meaning]:
    return {
        word: Meaning(kind, is_text and kind != "meta", rank)
        for kind, words in names.items()
        for rank, word in enumerate(words.split(), 0 if names is _LAST_WORDS else 100)
    }


_BY_WORD = _meanings(_LAST_WORDS) | _meanings(_HINTS, is_text=False)
_BY_NAME = _meanings(_WHOLE_NAMES)
_UNKNOWN = Meaning("unknown", False)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


@lru_cache(maxsize=4096)
def meaning(name: object) -> Meaning:
    """Judge a name by its words, so that names which no list has are understood too.

    >>> [meaning(name).kind for name in ("Correct Answer", "question_text", "questionId", "hint")]
    ['answer', 'prompt', 'meta', 'unknown']
    """
    words = name_words(name)
    if whole := _BY_NAME.get("_".join(words)):
        return whole
    if len(words) > 1 and len(words[-1]) == 1:  # As in "option_a".
        words.pop()
    *before, last = [_word_meaning(word) for word in words] or [_UNKNOWN]
    if before and words[0] in ("is", "has", "num", "n"):
        return _BY_WORD["meta"]
    if last.kind in ("text", "unknown"):
        for found in reversed(before):
            if found.kind in ("prompt", "options", "answer"):
                return found._replace(is_text=last.is_text)
    return last


def _word_meaning(word: str) -> Meaning:
    return _BY_WORD.get(word) or _BY_WORD.get(word.removesuffix("s"), _UNKNOWN)


def name_words(name: object) -> list[str]:
    """A name's words in lower case, from snake_case, camelCase or a phrase."""
    return [word.lower() for word in _WORD.findall(str(name))]


def normal_name(column: object) -> str:
    """A column's name without its case, padding and choice of word separator."""
    return re.sub(r"[\s_-]+", "_", str(column).strip().casefold())


def is_reference_name(column: object) -> bool:
    """True for `references` and its like, numbered or not."""
    return normal_name(column).rstrip("0123456789").removesuffix("_") in _REFERENCES


def is_text_name(column: object) -> bool:
    """Whether some role would take this column for its text."""
    return normal_name(column) in _TEXT_NAMES or is_reference_name(column)


def is_source_name(column: object) -> bool:
    """Whether a column with a usual name may hold what a model is given to summarize or answer."""
    name = normal_name(column)
    return name in _TEXT + _PROSE and name not in (*CHAT_NAMES, "summary")


def summary_column(columns: Iterable[str]) -> str | None:
    """The likeliest column for a summary of another, if any. A `summary_id` is none."""
    texts = [name for name in columns if meaning(name).kind not in ("meta", "prompt", "system")]
    found = (name for word in SUMMARY_WORDS for name in texts if word in normal_name(name))
    summaries = sorted(found, key=lambda name: normal_name(name) == "abstract")
    return next(iter(summaries), None)


def is_usual_name(column: object) -> bool:
    """Whether a cell with this text suggests that its row is a header."""
    return is_text_name(column) or normal_name(column) == "id"


def is_bulky_name(column: str, found: Meaning) -> bool:
    """Whether a column is for media, vectors or times, which are slow to load."""
    return found.kind == "meta" and any(word in normal_name(column) for word in _BULKY_WORDS)


@lru_cache(maxsize=4096)
def is_label_name(name: object) -> bool:
    """Whether a column holds a class, or else a short text that a model is taught to write."""
    return normal_name(name) in ("label", "labels")


def is_token_name(name: object) -> bool:
    """Whether a list under this name is a tokenized text.

    >>> [is_token_name(name) for name in ("input_ids", "tokens", "promptIds", "image_ids")]
    [True, True, True, False]
    """
    *before, last = ["", *name_words(name)]
    is_of_text = before[-1] in ("", "token") or meaning(before[-1]).is_text if before else False
    return last == "tokens" or (last == "ids" and is_of_text)


@lru_cache(maxsize=1024)
def is_passage_name(name: str) -> bool:
    """Whether a field holds what a question is about. By whole words: a `history` is no story."""
    return not _PASSAGE_WORDS.isdisjoint(word.removesuffix("s") for word in name_words(name))


@lru_cache(maxsize=1024)
def is_test_name(name: str) -> bool:
    """Whether a field holds a coding task's tests, which are no part of its question."""
    return not _TEST_WORDS.isdisjoint(name_words(name)) and meaning(name).kind == "unknown"


def numbered_answers(columns: Iterable[str]) -> dict[str, Meaning]:
    """The options of an item that has a column for each wrong answer, as GPQA's do.

    >>> [*numbered_answers(["Question", "Correct Answer", "Incorrect Answer 1"])]
    ['Correct Answer', 'Incorrect Answer 1']
    """
    found = {name: _RIGHT_OR_WRONG.search(normal_name(name)) for name in columns}
    if not any(match and match[1] for match in found.values()):
        return {}
    return {name: Meaning("options", True) for name, match in found.items() if match}


def is_system_prompt_name(name: object) -> bool:
    """Whether a column holds a system prompt, as in ShareGPT's layout, and not tools."""
    return normal_name(name).startswith("system") and meaning(name).kind == "system"
