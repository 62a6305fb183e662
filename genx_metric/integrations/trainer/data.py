"""The corpus and the prompts that a Trainer's own data sets give."""

import random
from collections.abc import Iterable, Iterator, Mapping, Sized
from itertools import chain, islice, zip_longest
from typing import Any

import torch

from genx_metric._utils.notes import note
from genx_metric.config.options import Options
from genx_metric.errors import InputError
from genx_metric.inputs import read_documents
from genx_metric.inputs.nested import plain
from genx_metric.inputs.objects import is_a
from genx_metric.integrations.trainer.examples import ExampleReader, Question, is_tokenized
from genx_metric.integrations.trainer.prompting import Chat, read_prompts

_ROWS_TRIED = 20
"""For each prompt that is wanted, how many rows may be read in search of usable ones."""


class TrainingRows:
    """The rows that a Trainer trains on. They can be read many times."""

    def __init__(self, trainer: Any) -> None:
        self._rows: Any = getattr(trainer, "train_dataset", None)
        self._limit: int | None = None
        if self._rows is None:
            raise InputError(
                "GenxCallback has no corpus, and the Trainer has no `train_dataset` to take it "
                "from. Pass corpus=train_texts."
            )
        if is_a(self._rows, "datasets", "IterableDataset"):
            args = trainer.args
            step = args.train_batch_size * args.gradient_accumulation_steps * args.world_size
            self._limit = args.max_steps * step if args.max_steps > 0 else None
        elif _is_stream(self._rows):
            raise InputError(
                f"The training set is a stream ({type(self._rows).__name__}), and reading it for "
                "the corpus might use it up. Pass corpus=train_texts, or the path of the files."
            )

    @property
    def source(self) -> Iterable[Any]:
        """A `datasets.Dataset` as it is, which is quicker to sample; any other set as its rows."""
        return self._rows if is_a(self._rows, "datasets", "Dataset") else self

    def __iter__(self) -> Iterator[Any]:
        rows = _each(self._rows)
        yield from islice(rows, self._limit)
        if self._limit is not None and next(rows, None) is not None:
            note(
                f"Only the first {self._limit:,} rows of the streamed training set were read, as "
                "many as `max_steps` trains on. With several data loader workers or a resumed "
                "run, the model saw others too. Pass `corpus` to check against all."
            )


class DecodedCorpus:
    """Tokenized rows as records. An id is the row's own or its number, or "3.1" in packed row 3."""

    def __init__(self, rows: Iterable[Any], reader: ExampleReader, id_column: str = "id") -> None:
        self._rows, self._reader, self._id_column = rows, reader, id_column

    def __iter__(self) -> Iterator[dict[str, object]]:
        for number, row in enumerate(self._rows):
            name, examples = plain(row.get(self._id_column)), self._reader.examples(row)
            name = number if name is None else name
            for part, example in enumerate(examples):
                own = name if len(examples) == 1 else f"{name}.{part}"
                yield {self._id_column: own, "messages": example.content}


def training_corpus(rows: TrainingRows, reader: ExampleReader, options: Options) -> Iterable[Any]:
    """The training set as a corpus. Rows that the collator tokenizes are read as any records."""
    if options.column is None and is_tokenized(next(iter(rows), None)):
        return DecodedCorpus(rows, reader, options.id_column or "id")
    return rows.source


def evaluation_questions(
    sets: Any, reader: ExampleReader, *, count: int, longest: int | None, seed: int
) -> list[Question]:
    """Up to `count` prompts of at most `longest` tokens, drawn from each evaluation set in turn."""
    each = [_drawn(rows, seed) for rows in (sets.values() if isinstance(sets, dict) else [sets])]
    rows = (row for row in chain.from_iterable(zip_longest(*each)) if row is not None)
    questions = (
        question
        for row in islice(rows, count * _ROWS_TRIED)
        for question in _questions(row, reader)
        if question and (longest is None or reader.token_count(question[0]) <= longest)
    )
    return list(islice(questions, count))


def _questions(row: Any, reader: ExampleReader) -> Iterator[Question | None]:
    if is_tokenized(row):
        yield from (example.question() for example in reader.examples(row))
        return
    try:
        [prompt], [answer] = read_prompts([row]), read_documents([row])
    except InputError as error:
        raise InputError(
            f"GenxCallback found no prompt in a row of the evaluation set. Pass `prompts`. {error}"
        ) from error
    is_plain = prompt.text == answer.text and not isinstance(prompt.given, Chat)
    yield reader.text_opening(prompt.text) if is_plain else (prompt, answer.text)


def _drawn(rows: Any, seed: int) -> Iterator[Any]:
    """All rows of a set that has a length, in a random order, since it may be sorted by kind."""
    if _is_stream(rows):
        return iter(rows)
    return (rows[number] for number in random.Random(seed).sample(range(len(rows)), len(rows)))


def _each(rows: Any) -> Iterator[Any]:
    if isinstance(rows, Iterable) and not isinstance(rows, Mapping):
        return iter(rows)
    return (rows[number] for number in range(len(rows)))  # It may never raise IndexError.


def _is_stream(rows: object) -> bool:
    return isinstance(rows, torch.utils.data.IterableDataset) or not isinstance(rows, Sized)
