"""Reading records so that the result says what was left out."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from genx_metric._utils.notes import note
from genx_metric.config.options import Options
from genx_metric.errors import InputError
from genx_metric.index.corpus import IndexedCorpus
from genx_metric.inputs import Document, read_documents
from genx_metric.inputs.column_names import get_role
from genx_metric.inputs.skipped import Unread
from genx_metric.text.secrets import mask_secrets
from genx_metric.text.tokens import Span

_ALL_TURNS = 'turns="all" (--turns all)'
_QUOTED_CHARS = 60


def read_corpus(
    source: object, options: Options, first_row: int = 0, *, decode: bool | None = None
) -> Iterator[Document]:
    """Stream a corpus's documents, and then note any text that they lack."""
    unread, turns = Unread(), options.turns_to_read
    documents = read_documents(
        source,
        column=options.column,
        id_column=options.id_column,
        turns=turns,
        decode=options.decodes if decode is None else decode,
        unread=unread,
        first_row=first_row,
    )
    return noting_unread(documents, unread, "corpus", chosen=bool(options.turns or options.column))


def read_test_set(source: object, options: Options, *, decode: bool) -> list[Document]:
    """A test set's records. `turns` narrows only the corpus, so no question goes unchecked."""
    unread, column = Unread(), options.prediction_column or options.column
    records = read_documents(
        source,
        role="test",
        column=column,
        id_column=options.prediction_id_column or options.id_column,
        turns="all",
        decode=decode,
        unread=unread,
    )
    if not (documents := list(noting_unread(records, unread, "test", chosen=bool(column)))):
        raise InputError("The test set has no rows. Pass one item or more.")
    return documents


def note_templates(texts: Iterable[tuple[str, Sequence[Span]]], what: str) -> None:
    """Say how many texts had ranges left out as a template, and quote the commonest."""
    longest = Counter(
        max((text[start:end] for start, end in ranges), key=len) for text, ranges in texts if ranges
    )
    if longest:
        example = " ".join(mask_secrets(max(longest, key=lambda t: longest[t] * len(t))).split())
        quoted = example[:_QUOTED_CHARS] + "..." * (len(example) > _QUOTED_CHARS)
        note(
            f"Shared wording in {longest.total():,} of the {what} was taken for a template, such "
            f'as "{quoted}". They were judged by the rest of their text.',
            quiet=True,
        )


def noting_unread(
    documents: Iterator[Document], unread: Unread, role: str, *, chosen: bool
) -> Iterator[Document]:
    """Pass documents on, and note what `unread` counted. If it was `chosen`, do not warn."""
    yield from documents
    note_unread(unread, role, chosen=chosen)


def note_unread(unread: Unread, role: str, *, chosen: bool) -> None:
    """Note what was left out of records that have all been read."""
    what = "the test set" if role == "test" else f"the {role}"
    option = get_role(role).column_option or "column="
    if message := unread.note(what, all_turns=_ALL_TURNS, column_option=option):
        note(message, quiet=chosen)


def note_what_an_index_lacks(corpus: IndexedCorpus, options: Options) -> None:
    """Repeat what was left unread when a saved index was built."""
    wanted = options.turns_to_read
    for message in corpus.notes:
        note(f"When the index was built: {message}", quiet=wanted == corpus.turns == "assistant")
    if corpus.turns is None and wanted != "assistant":
        note(
            "This index is of an earlier format, which holds one column of each record and only "
            "the assistant's turns of a chat. If the corpus has questions, instructions or user "
            f"turns, they were not checked: index it again with {_ALL_TURNS}."
        )
    elif options.turns and options.turns != (corpus.turns or "assistant"):
        note(
            f"The index was built with turns={corpus.turns!r}, so turns={options.turns!r} has no "
            "effect on it. Index the corpus again to change that."
        )
