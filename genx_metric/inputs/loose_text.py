"""The text that lies outside the places known for it: in metadata, or under any other key.

One walk serves both to read such text and to report it as unread. Each string has a standing, which
is the number of words that make it text. It goes by the innermost name that says anything, so
`metadata.prompt` is text and `prompt.id` is metadata.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

from genx_metric.inputs.column_names import Meaning, is_label_name, meaning
from genx_metric.inputs.markup import holds_prose
from genx_metric.inputs.nested import from_json, is_vector, plain

Extent = Literal["record", "content", "strings"]
"""How much of a whole record is read.

- "record": what is asked and answered, as of a test item, or of a text that prompts a model.
- "content": also system prompts, tools and all other prose that is not metadata. It tells rows
  apart, so de-duplication reads it.
- "strings": the prose in metadata too, since a leak may lie anywhere.
"""

ANY_WORDS, PROSE_WORDS, METADATA_WORDS = 0, 4, 12
"""The standings. A source's name is shorter than the last."""
_MOST_WORDS: dict[Extent, int] = {"record": -1, "content": PROSE_WORDS, "strings": METADATA_WORDS}


class LooseString(NamedTuple):
    name: str
    """The keys that lead to it, with dots between them."""
    text: str
    standing: int


def standing_of(name: object, around: int = PROSE_WORDS, found: Meaning | None = None) -> int:
    """That of the strings under a name, inside a value whose own standing is `around`."""
    found = found or meaning(name)
    if found.kind == "meta":
        return PROSE_WORDS if is_label_name(name) else METADATA_WORDS
    if around == METADATA_WORDS:
        return around if found.kind == "unknown" else PROSE_WORDS
    return ANY_WORDS if found.is_text else around


def strings_in(
    value: Any,
    name: str,
    standing: int,
    enters: Callable[[Mapping[str, Any], str], bool] | None = None,
) -> Iterator[LooseString]:
    """The strings in a value, which may be saved as JSON. `enters` picks the keys of a dict."""
    value = plain(from_json(value))
    if isinstance(value, str):
        yield LooseString(name, value, standing)
    elif isinstance(value, Mapping):
        for key, item in value.items():
            if item is not None and (enters is None or enters(value, key)):
                yield from strings_in(item, f"{name}.{key}", standing_of(key, standing), enters)
    elif isinstance(value, list | tuple) and not is_vector(value):
        for item in value:
            yield from strings_in(item, name, standing, enters)


def prose_in(value: Any, name: str, standing: int, extent: Extent) -> Iterator[LooseString]:
    """The prose of a value that is read to this extent.

    >>> about = {"prompt": "Who won?", "source": "The Daily Tide of May"}
    >>> [found.name for found in prose_in(about, "meta", standing_of("meta"), "content")]
    ['meta.prompt']
    """
    for found in strings_in(value, name, standing):
        if found.standing <= _MOST_WORDS[extent] and holds_prose(found.text):
            yield found
