"""Running a job on every piece of a corpus."""

from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from inspect import isroutine
from itertools import chain, islice
from typing import Any, Generic, NamedTuple, TypeVar, get_type_hints

from genx_metric._utils.memory import keep_freed_memory
from genx_metric._utils.notes import Note, collecting_notes, note
from genx_metric._utils.progress import step
from genx_metric.errors import GenxError, InputError
from genx_metric.inputs.documents import Document, DocumentReader
from genx_metric.inputs.unread import Unread
from genx_metric.runtime.codec import Codec
from genx_metric.runtime.executor import Executor, open_executor, raise_if_stopped
from genx_metric.scan.checkpoint import Checkpoint
from genx_metric.scan.corpus import Corpus, CorpusPart, CorpusShard
from genx_metric.scan.reading.batches import (
    BATCH_BYTES,
    Batch,
    BatchMaker,
    KernelFallbackError,
    PieceRow,
    PieceSummary,
    ReaderSpec,
)
from genx_metric.scan.reading.pieces import Piece, PieceOptions

Value = TypeVar("Value")
Job = Callable[[Iterator[Batch]], Value]

_PIECE_BYTES = 16 * 2**20
"""A piece has from `BATCH_BYTES` to so many."""
_LEAST_PIECES = 32
_WORTH_PROCESSES = 128 * 2**20
"""Rows that no kernel can read hold the GIL. From so many stored bytes of them, processes repay
their start, and are used in place of threads. Decontaminating rows of HTML against GSM8K on two
cores took 2.1 s on threads and 4.9 s on processes for 40 MB, and 10.7 s and 7.8 s for 200 MB."""


@dataclass(frozen=True, slots=True)
class Done(Generic[Value]):
    """What a job made of one piece, and where the piece's rows stand."""

    value: Value
    first_row: int
    row_count: int
    file: str | None
    first_file_row: int

    def numbered(self, document: Document) -> Document:
        """A document of this piece, with the id that `read_documents` gives it."""
        if isinstance(document.id, PieceRow):
            return replace(document, id=self.first_row + int(document.id))
        return document


def scan_corpus(
    corpus: Corpus,
    job: Job[Value],
    *,
    workers: int | None = None,
    ray: str | None = None,
    journal: Checkpoint | None = None,
) -> Iterator[Done[Value]]:
    """Call `job` with the batches of each piece, and yield the results in the corpus's order.

    The job runs in several threads at once, or is pickled to processes or to a Ray cluster. Errors
    and notes about the input are those of `read_documents`. With a `journal`, the job's return
    annotation must name the classes in its results, which a `Codec` saves.

    >>> from genx_metric.scan.corpus import open_corpus
    >>> done = scan_corpus(open_corpus(["One.", "Two."]), lambda batches: sum(map(len, batches)))
    >>> [piece.value for piece in done]
    [2]
    """
    total = corpus.total_bytes
    with ExitStack() as stack:
        executor = stack.enter_context(open_executor(Executor.threads(workers), ray))
        paths = [shard.file.path for shard in corpus.shards if shard.file and shard.file.path]
        batches = max(1, (total or 2**28) // _LEAST_PIECES // BATCH_BYTES)
        options = PieceOptions(
            min(_PIECE_BYTES, BATCH_BYTES * batches),
            executor.cluster is None or executor.cluster.sees(paths),
            busy_workers=min(len(corpus.shards), executor.count),
        )
        advance = stack.enter_context(step("Scanning", total, "rows" if total is None else "bytes"))
        if journal:
            stack.callback(journal.abandon)
        scan = _Scan(corpus, job, options, journal)
        finished = shown = 0

        def show() -> None:
            nonlocal shown
            count = finished if total is None else min(total, finished + scan.bytes_under_way())
            if count > shown:
                advance(count - shown)
                shown = count

        for done, stored_bytes in stack.enter_context(closing(scan.run(executor, show))):
            finished = corpus.rows if total is None else finished + stored_bytes
            show()
            if done:
                yield done


def first_texts(corpus: Corpus, size: int) -> list[str]:
    """The corpus's first `size` bytes of text or a little more. A scan still gets them."""
    scan: _Scan[list[Batch]] = _Scan(corpus, list, PieceOptions(BATCH_BYTES, False, 1), None)
    found: list[str] = []
    with scan.putting_back(), closing(scan.run(Executor.threads(1))) as pieces:
        for done, _ in pieces:
            for batch in done.value if done else ():
                found += map(batch.text, range(len(batch)))
                size -= batch.offsets.item(-1)
            if size <= 0:
                break
    return found


class _Task(NamedTuple):
    reader_spec: ReaderSpec
    piece: Piece
    summary: PieceSummary
    """A thread fills it in as it reads, so that a long piece shows progress."""


@dataclass(frozen=True, slots=True)
class _Work(Generic[Value]):
    job: Job[Value]

    def __call__(self, task: _Task) -> tuple[PieceSummary, Value] | None:
        """None at a fault in the input, whose line only the main process can tell."""
        try:
            return self.run(task.piece, BatchMaker(task.reader_spec, summary=task.summary))
        except (InputError, KernelFallbackError):
            return None

    def run(self, piece: Piece, maker: BatchMaker) -> tuple[PieceSummary, Value]:
        keep_freed_memory()
        batches = _until_stopped(piece.batches(maker))
        value = self.job(batches)
        for _ in batches:  # The rows are counted and checked, whatever the job needs of them.
            pass
        return maker.summary, value


def _until_stopped(batches: Iterator[Batch]) -> Iterator[Batch]:
    for batch in batches:
        raise_if_stopped()
        yield batch


@dataclass(slots=True)
class _Progress:
    """How far the results of one shard have come."""

    shard: CorpusShard
    saved: Iterator[bytes] | None
    """Its records, if an earlier run has finished it."""
    rows: int = 0
    positions: int = 0
    stored_bytes: int = 0
    is_irregular: bool = False
    """Its remaining rows are read by the ordinary reader, and its pieces are void."""
    notes: list[Note] = field(default_factory=list)

    def noting(self, read: Callable[[], Iterator[Piece]]) -> Iterator[Piece]:
        """Read pieces and keep the notes on them, since a resumed shard is not opened again."""
        pieces, piece = None, None
        while pieces is None or piece is not None:
            with collecting_notes() as notes:
                known, pieces = len(notes), read() if pieces is None else pieces
                piece = next(pieces, None)
            for found in notes[known:]:
                self.notes.append(found)
                note(found, quiet=True)
            if piece is not None:
                yield piece


_Event = tuple[_Progress, Piece | Exception | None]
"""A shard's next piece, or its error, or None for its end."""


def _slow_share(task: _Task) -> float:
    """The share of the rows in a piece's first batch that Python reads, and not a kernel."""
    maker = BatchMaker(task.reader_spec)
    with suppress(InputError, KernelFallbackError):  # The scan meets these in their turn.
        next(task.piece.batches(maker), None)
    return maker.summary.slow_rows / max(1, maker.summary.rows)


class _Scan(Generic[Value]):
    def __init__(
        self, corpus: Corpus, job: Job[Value], options: PieceOptions, journal: Checkpoint | None
    ) -> None:
        self._corpus, self._work = corpus, _Work(job)
        self._options, self._journal = options, journal
        self._checkers: dict[CorpusPart, DocumentReader] = {}
        self._taken: dict[CorpusShard, tuple[list[Piece], Iterator[Piece]]] = {}
        self._puts_back = False
        self._under_way: deque[PieceSummary] = deque()

    def run(
        self, executor: Executor, while_waiting: Callable[[], None] = lambda: None
    ) -> Generator[tuple[Done[Value] | None, int], None, None]:
        """Each result with the stored bytes that it stands for."""
        self._corpus.rows, self._corpus.unread = 0, Unread()
        with closing(self._results(executor, while_waiting)) as results:
            for (progress, event), result in results:
                if not (event is None or isinstance(event, Exception)):
                    self._under_way.popleft()
                if event is None:
                    yield from self._finish(progress)
                elif progress.is_irregular:
                    continue
                elif isinstance(event, KernelFallbackError):
                    yield from self._read_rest(progress)
                elif isinstance(event, Exception):
                    raise event
                elif result is not None:
                    yield self._accept(progress, *result)
                else:
                    yield from self._repeat(progress, event)

    def bytes_under_way(self) -> int:
        return sum(summary.stored_bytes for summary in self._under_way)

    @contextmanager
    def putting_back(self) -> Iterator[None]:
        """Keep for the next scan what this one takes of an object, which may be an iterator."""
        self._puts_back = True
        yield
        for shard, (taken, rest) in self._taken.items():
            shard.put_back(taken, rest)

    def _results(
        self, executor: Executor, while_waiting: Callable[[], None]
    ) -> Generator[tuple[_Event, tuple[PieceSummary, Value] | None], None, None]:
        """Run the steps. Threads or processes are chosen once, by the first rows to be read."""
        steps, total = self._steps(), self._corpus.total_bytes
        for event, task in steps:
            if task is None:
                yield event, None
                continue
            first: list[tuple[_Event, _Task | None]] = [(event, task)]
            may_pay = executor.kind == "threads" and (total is None or total >= _WORTH_PROCESSES)
            if may_pay and (share := _slow_share(task)):
                if total is None:  # These pieces are slices of an Arrow table, and free to count.
                    size = self._options.piece_bytes
                    first += islice(steps, 2 * _WORTH_PROCESSES // size)
                    total = size * len(first)
                if share * total >= _WORTH_PROCESSES:
                    executor = replace(executor, kind="processes")
            yield from executor.map_steps(self._work, chain(first, steps), while_waiting)

    @cached_property
    def _codec(self) -> Codec:
        job: Any = self._work.job
        declared = get_type_hints(job if isroutine(job) else job.__call__).get("return")
        return Codec(PieceSummary, PieceRow, declared)

    def _steps(self) -> Iterator[tuple[_Event, _Task | None]]:
        """Each shard's pieces and then None. An error takes its turn after the pieces before it."""
        for part in self._corpus.parts:
            reader = None
            for shard in part.shards:
                progress = _Progress(shard, self._journal.records(shard) if self._journal else None)
                try:
                    reader = reader or part.reader_spec.reader()
                    pieces = progress.noting(partial(self._pieces, shard, reader))
                    for piece in () if progress.saved else pieces:
                        self._under_way.append(summary := PieceSummary())
                        yield (progress, piece), _Task(part.reader_spec, piece, summary)
                        if progress.is_irregular:
                            break
                except (GenxError, KernelFallbackError) as error:
                    yield (progress, error), None
                yield (progress, None), None

    def _pieces(self, shard: CorpusShard, reader: DocumentReader) -> Iterator[Piece]:
        pieces = shard.pieces(self._options, reader)
        taken: list[Piece] = []
        if is_kept := self._puts_back and shard.stored_bytes is None:
            self._taken[shard] = taken, pieces
        for piece in pieces:
            taken += [piece] * is_kept
            yield piece

    def _checker(self, part: CorpusPart) -> DocumentReader:
        """The reader that has seen the keys of all the part's rows so far."""
        if part not in self._checkers:
            self._checkers = {part: part.reader_spec.reader()}
        return self._checkers[part]

    def _accept(
        self, progress: _Progress, summary: PieceSummary, value: Value
    ) -> tuple[Done[Value] | None, int]:
        corpus, shard = self._corpus, progress.shard
        checker = self._checker(shard.part)
        for keys, at in summary.keys.items():
            place = at if isinstance(at, str) else f"{summary.place} {progress.positions + at}"
            checker.check_keys(keys, place)
        checker.records.found |= summary.found
        self._save(progress, summary, value)
        done = Done(value, corpus.rows, summary.rows, shard.name, progress.rows)
        stored_bytes = min(summary.stored_bytes, (shard.stored_bytes or 0) - progress.stored_bytes)
        corpus.rows += summary.rows
        corpus.unread.merge(summary.unread)
        progress.rows += summary.rows
        progress.positions += summary.positions
        progress.stored_bytes += stored_bytes
        return done if summary.rows else None, stored_bytes

    def _repeat(
        self, progress: _Progress, piece: Piece
    ) -> Iterator[tuple[Done[Value] | None, int]]:
        """Read a piece that failed again, with its true line numbers, to raise its error."""
        part = progress.shard.part
        maker = BatchMaker(part.reader_spec, self._checker(part))
        maker.summary.positions = progress.positions
        try:
            summary, value = self._work.run(piece, maker)
        except KernelFallbackError:
            yield from self._read_rest(progress)
            return
        # There is none if only the worker could not open the file.
        summary.positions -= progress.positions
        summary.keys = {
            keys: at if isinstance(at, str) else at - progress.positions
            for keys, at in summary.keys.items()
        }
        yield self._accept(progress, summary, value)

    def _read_rest(self, progress: _Progress) -> Iterator[tuple[Done[Value] | None, int]]:
        progress.is_irregular, shard = True, progress.shard
        checker = self._checker(shard.part)
        rest = partial(shard.ordinary_pieces, self._options, checker, progress.rows)
        for piece in progress.noting(rest):
            yield self._accept(progress, *self._work.run(piece, BatchMaker(shard.part.reader_spec)))

    def _save(self, progress: _Progress, summary: PieceSummary | None, value: object) -> None:
        """Add a piece's result to the journal, or without a summary, a note's parts."""
        if self._journal and self._journal.wants(progress.shard) and not progress.saved:
            self._journal.add(self._codec.encode((summary, value)))

    def _replay(self, progress: _Progress) -> Iterator[tuple[Done[Value] | None, int]]:
        for record in progress.saved or ():
            try:
                summary, value = self._codec.decode(record)
            except ValueError:  # Other code has written it.
                yield from self._read_rest(progress)
                return
            if summary is None:
                note(Note(*value))
            else:
                yield self._accept(progress, summary, value)

    def _finish(self, progress: _Progress) -> Iterator[tuple[Done[Value] | None, int]]:
        shard, part = progress.shard, progress.shard.part
        yield from self._replay(progress)
        shard.check_unchanged()
        for found in progress.notes:
            self._save(progress, None, (found.finding, found.kind, found.advice))
        if self._journal:
            self._journal.finish(shard)
        shard.rows = progress.rows
        if shard is part.shards[-1]:
            checker = self._checker(part)
            checker.layouts.check_all_found(checker.records.found)
        yield None, (shard.stored_bytes or 0) - progress.stored_bytes
