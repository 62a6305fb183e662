"""What a row holds beside its text and that tells it from another: media, labels and other values.

Two rows with the same text are duplicates only if these agree. Where a row came from, and figures
that were computed from its text, do not count. A column whose name says neither does count, since
a row that is wrongly dropped is the worse mistake, unless its values show it to be an id or a time.
Pipelines add figures of every name to crawled pages and source files, so there such a column
counts only if it holds a word or a flag.
"""

import re
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from itertools import chain
from numbers import Number
from typing import Any, Literal, NamedTuple

import xxhash

from genx_metric.errors import InputError
from genx_metric.inputs.chat import ASSISTANT, speaker_of
from genx_metric.inputs.column_names import TITLE_NAMES, meaning, name_words, normal_name
from genx_metric.inputs.columns import ABSENT, ColumnNames, find_paths
from genx_metric.inputs.documents import Document
from genx_metric.inputs.fields import SEPARATOR, Turns
from genx_metric.inputs.nested import from_printed, is_prose, is_vector, plain
from genx_metric.inputs.records import is_missing
from genx_metric.inputs.table import Row, Table

DetailKind = Literal["media", "label", "other"]
_Standing = Literal[
    "media", "label", "other", "unknown", "answer", "text", "class", "place", "about"
]
"""The last three: a label if the row has no answer, media if it is about some, and provenance."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_MEDIA_WORDS = _words(
    "image img picture photo screenshot frame pixel audio sound speech wav waveform clip video "
    "media attachment inline jpg jpeg png mp flac"
)
_MEDIA_PARTS = _MEDIA_WORDS | _words("file document")
"""Of the `type` of a turn's part."""
_CAPTION_WORDS = _words("caption alt transcript transcription width duration")
_PLACE_WORDS = _words("url uri link path file filename filepath key")
_LABEL_WORDS = _words(
    "label class answer gold target truth correct winner preference preferred verdict rating star "
    "reward rank grade sentiment score weight"
)
_LABEL_ENDINGS = _words("key idx ind index name")
_CLASS_WORDS = _words("category categorie tag type kind subject topic level difficulty")
_OTHER_WORDS = _words("start end offset")
_DERIVED_WORDS = _words(
    "lang language quality edu int fasttext classifier repo max warc snapshot license mime"
)
"""A score or a type that is qualified so was computed from a text or from where it stood."""
_CRAWL_WORDS = _words("url dump crawl warc repo provenance")
_UNSEEN_WORDS = _words("avatar favicon")
"""Pictures that no model is shown."""
_ABOUT_WORDS = _words(
    "dump crawl snapshot shard batch partition fold row line page origin provenance site host repo "
    "commit ext extension created updated modified added published scraped crawled datetime month "
    "day digest checksum md fingerprint signature annotator worker seed temperature usage logprob "
    "perplexity ppl fraction ratio word char cluster config seq position "
    "website publisher subreddit collection corpu identifier docid doi pmid ip view moderation "
    "bucket ntoken nline nword nchar"
)
_MEDIA_ENDINGS = (
    "jpe?g|png|gif|webp|bmp|tiff?|heic|avif|svg|dcm|nii|wav|mp3|flac|ogg|opus|m4a|aac|sph|midi?"
    "|mp4|avi|mov|mkv|webm|npy|npz"
)
_ENDING = re.compile(rf"\.(?:{_MEDIA_ENDINGS})\b", re.IGNORECASE)
_REFERENCE = re.compile(
    r"data:[\w.+-]+/[\w.+-]+;base64,[\w+/=]+"
    r"|!\[[^\]\n]{0,200}\]\([^\s()]{1,2000}|<(?:img|audio|video|source)\b[^<>]{1,2000}>"
    rf"|(?<![^\s\"'<>(\[])[^\s\"'<>(\[]{{1,2000}}\.(?:{_MEDIA_ENDINGS})\b(?:\?[^\s\"'<>)]*)?",
    re.IGNORECASE,
)
"""Media that a text names. Its words leave out markup, and would take a name for a small edit."""
_MAY_REFER = re.compile(rf"\.(?i:{_MEDIA_ENDINGS})\b|base64,|!\[|<(?i:img|audio|video|source)")
_PLACEHOLDER = re.compile(r"<\|?(?:image|audio|video)")
_STAMP = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:.*|[0-9a-f-]{32,}|\w+://\S+")
_TIME = re.compile(r"\d{4}-\d\d-\d\d|1\d{9}(?:\d{3}|\.\d+)?")
"""A day or a Unix time, which could also be an answer in a row that has no other."""
_WORDS_OR_FLAG = re.compile(r"[01]|[^\d/]+")
_GAP: tuple[DetailKind, bytes] = "other", b""
_LAST_NUMBER = re.compile(r"[0-9]+$")
_RISING_SHARE = 0.9
"""A row's number is above the last one's this often. It may start again in each file."""
_LEAST_IDS = 100
"""Among fewer rows, answers may all differ too."""
_FRACTION = re.compile(r"-?\d*\.\d+(?:e-?\d+)?")


class Detail(NamedTuple):
    """A digest of all that one column holds of one kind."""

    kind: DetailKind
    column: str
    digest: int


Details = tuple[Detail, ...]


def details_agree(own: Details, other: Details, *, of_one_set: bool = True) -> bool:
    """Whether two rows agree. Other values count where both have them, and between two data sets
    so do labels, whatever their columns' names."""
    if own == other:
        return True

    def of_kind(kind: DetailKind) -> Iterator[dict[str, int]]:
        return ({d.column: d.digest for d in row if d.kind == kind} for row in (own, other))

    (media, other_media), (values, other_values) = of_kind("media"), of_kind("other")
    if media != other_media or any(other_values.get(name, v) != v for name, v in values.items()):
        return False
    labels, other_labels = of_kind("label")
    if of_one_set or labels.keys() == other_labels.keys():
        return labels == other_labels
    return not (labels and other_labels) or {*labels.values()} == {*other_labels.values()}


class IdColumns:
    """Finds the columns that number the rows, or that give each of many a value of its own."""

    def __init__(self) -> None:
        self._columns = defaultdict[str, _IdColumn](_IdColumn)

    def add(self, cells: Mapping[str, Any], text: str) -> None:
        for name, cell in cells.items():
            if _standing(name) in ("other", "unknown") and _LABEL_WORDS.isdisjoint(_singular(name)):
                self._columns[normal_name(name)].add(plain(cell), hash(text))

    def left_out_of(self, rows: Iterable[Details]) -> list[Details]:
        ids = {name for name, column in self._columns.items() if column.is_id}
        return [tuple(d for d in row if d.kind != "other" or d.column not in ids) for row in rows]


@dataclass
class _IdColumn:
    """A row that comes again with its own value, as a copy of a whole row does, counts once."""

    texts: dict[int, int] = field(default_factory=dict)
    count: int = 0
    rises: int = 0
    last: int | None = None

    def add(self, value: object, text: int) -> None:
        is_name = isinstance(value, str) and not _FRACTION.fullmatch(value)
        if not (is_name or type(value) is int):
            self.count, self.last = self.count + 1, None
        elif self.texts.get(key := hash(str(value))) != text:
            digits = _LAST_NUMBER.search(str(value)[-20:])
            number, last = digits and int(digits[0]), self.last
            self.rises += number is not None and last is not None and number > last
            self.texts[key], self.count, self.last = text, self.count + 1, number

    @property
    def is_id(self) -> bool:
        counts_up = self.rises >= max(2, _RISING_SHARE * (self.count - 1))
        return counts_up or len(self.texts) == self.count >= _LEAST_IDS


class DetailReader:
    """Watches the rows of a table as they are read, and gives the details of the latest.

    If columns are named, only those count. If one side of a chat is read, only media does.
    """

    def __init__(self, column: ColumnNames | None, id_column: str | None, turns: Turns) -> None:
        self._column, self._id_column, self._turns = column, id_column, turns
        self._row = Row(None, "")

    def watching(self, table: Table) -> Table:
        """The same table, which also loads the columns that may hold details."""

        def read(wanted: Sequence[str]) -> Iterator[Row]:
            names = table.columns or ()
            more = [name for name in names if self._column is None and _may_count(name)]
            for self._row in table.read([name for name in names if name in {*wanted, *more}]):
                yield self._row

        parts = [partial(lambda own: self.watching(own()), own) for own in table.open_parts]
        return replace(table, read=read, open_parts=parts)

    def details(self, document: Document, ids: IdColumns | None = None) -> Details:
        """Those of the row that this document was made of. `ids` is shown its cells."""
        row = self._row
        if isinstance(row.value, Document):
            cells: dict[str, Any] = {"text": document.text}
        elif not isinstance(row.value, Mapping):
            cells = {"text" if isinstance(row.value, str) else "messages": row.value}
        elif self._column is None:
            cells = {name: cell for name, cell in row.value.items() if name != self._id_column}
        else:
            found = find_paths(list(row.value), self._column).values()
            cells = {path.name: path.get(row) for paths in found for path in paths}
            cells = {name: cell for name, cell in cells.items() if cell is not ABSENT}
        if ids and self._column is None:
            ids.add(cells, document.text)
        try:
            details = _Walk.of(cells, document).details(cells)
        except RecursionError as error:
            raise InputError(f"{row.place}: the row is nested too deeply. Flatten it.") from error
        return details if self._turns == "all" else tuple(d for d in details if d.kind == "media")


@dataclass(frozen=True)
class _Walk:
    """Goes through one row's values."""

    texts: frozenset[str]
    """The paragraphs of its document. A value among them is compared as text."""
    is_plain: bool
    has_answer: bool
    is_about_media: bool
    is_crawled: bool

    @classmethod
    def of(cls, cells: Mapping[str, Any], document: Document) -> "_Walk":
        has_caption = any(not _CAPTION_WORDS.isdisjoint(_singular(name)) for name in cells)
        about = (cell for name, cell in cells.items() if _standing(name) == "about")
        names = chain(cells, *(cell for cell in about if isinstance(cell, Mapping)))
        is_about_media = has_caption or _PLACEHOLDER.search(document.text) is not None
        is_page = not (document.fields or is_about_media)
        return cls(
            frozenset(document.text.split(SEPARATOR)),
            not document.fields,
            any(own.role == "answer" for own in document.fields)
            or any(_standing(name) in ("answer", "label") for name in cells),
            is_about_media,
            is_page and any(not _CRAWL_WORDS.isdisjoint(_singular(name)) for name in names),
        )

    def details(self, cells: Mapping[str, Any]) -> Details:
        found: dict[tuple[DetailKind, str], Any] = {}
        for name, cell in cells.items():
            if not _UNSEEN_WORDS.isdisjoint(_singular(name)):
                continue
            standing = self._inside(name, "unknown")
            is_gap = standing in ("other", "unknown") and is_missing(cell)
            for kind, value in [_GAP] if is_gap else self._values(cell, standing):
                digest = found.setdefault((kind, normal_name(name)), xxhash.xxh3_64())
                digest.update(value + b"\0")
        return tuple(sorted(Detail(*key, own.intdigest()) for key, own in found.items()))

    def _inside(self, name: object, around: _Standing) -> _Standing:
        """The standing of what is under a name, inside a value whose own is `around`."""
        own = _standing(name)
        if around == "media" or own == "media" or (own == "place" and self.is_about_media):
            return "media"
        if own == "class":
            return "label" if around == "label" or not self.has_answer else "about"
        if own == "place" or (self.is_plain and normal_name(name) in TITLE_NAMES):
            return "about"
        is_inherited = own in ("other", "unknown") or (own == "text" and around == "label")
        return around if is_inherited and around in ("label", "about") else own

    def _values(self, value: Any, standing: _Standing) -> Iterator[tuple[DetailKind, bytes]]:
        is_decoded = standing == "media" or not hasattr(value, "dtype")
        if is_decoded and hasattr(value, "tobytes") and getattr(value, "dtype", None) != "O":
            value = value.tobytes()  # An image or a sound.
        value = plain(value)
        if isinstance(value, str) and value.startswith(("[", "{")):
            value = from_printed(value)
        if isinstance(value, Mapping):
            yield from self._items(value, standing)
        elif isinstance(value, list | tuple):
            is_computed = standing == "about" or (standing == "unknown" and self.is_crawled)
            if not (is_computed and is_vector(value)):
                for item in value:
                    yield from self._values(item, standing)
        elif isinstance(value, bytes | bytearray | memoryview):
            yield "media", bytes(value)
        elif isinstance(value, str | Number) or hasattr(value, "__fspath__"):
            if not is_missing(value):
                yield from self._scalar(value, standing)
        elif not (is_missing(value) or standing == "about" or _is_stamp(value, standing)):
            # Nothing tells whether two decoders or the like hold the same, so their rows stay.
            is_printed = hasattr(value, "isoformat")
            yield "other", _encoded(str(value)) if is_printed else uuid.uuid4().bytes

    def _items(
        self, cells: Mapping[Any, Any], standing: _Standing
    ) -> Iterator[tuple[DetailKind, bytes]]:
        part = cells.get("type")
        if isinstance(part, str) and standing != "about" and _MEDIA_PARTS & {*_singular(part)}:
            standing = "media"
        if standing == "media" and any(cells.get(key) is not None for key in ("bytes", "array")):
            cells = {key: item for key, item in cells.items() if key != "path"}
        if _has_usual_weight(cells):
            cells = {key: item for key, item in cells.items() if key != "weight"}
        for key in sorted(cells, key=str):
            for kind, value in self._values(cells[key], self._inside(key, standing)):
                yield kind, _encoded(f"{key}:") + value

    def _scalar(self, value: Any, standing: _Standing) -> Iterator[tuple[DetailKind, bytes]]:
        text = str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()
        is_document = not self.is_plain and text.lower().endswith(".pdf")
        if text and (standing == "media" or (is_document and not is_prose(text))):
            yield "media", _encoded(text)
        elif _MAY_REFER.search(text) and (references := _REFERENCE.findall(text)):
            whole = [text] if _ENDING.search(text[-5:]) and len(references) == 1 else []
            is_name = whole and standing not in ("text", "answer")  # It may have spaces.
            yield from (("media", _encoded(own)) for own in (whole if is_name else references))
        elif not text or standing == "about" or (isinstance(value, str) and value in self.texts):
            return
        elif standing == "label":
            yield "label", _encoded(text.casefold())
        elif isinstance(value, str) and (standing == "text" or is_prose(text)):
            return
        elif standing == "answer":
            yield "label", _encoded(text.casefold())
        elif value is False:
            yield _GAP  # Sets that are merged have null for a flag that only some of them had.
        elif not self._is_bookkeeping(text, standing):
            yield "other", _encoded(text.casefold())

    def _is_bookkeeping(self, text: str, standing: _Standing) -> bool:
        if _STAMP.fullmatch(text) or (self.is_plain and _FRACTION.fullmatch(text)):
            return True
        is_time = (self.is_plain or self.has_answer) and _TIME.fullmatch(text) is not None
        is_figure = self.is_crawled and not _WORDS_OR_FLAG.fullmatch(text)
        return standing == "unknown" and (is_figure or is_time)


def _has_usual_weight(turn: Mapping[Any, Any]) -> bool:
    """Whether a chat's turn has the weight that it would have without saying so."""
    weight = turn.get("weight")
    if not isinstance(weight, int | float) or turn.keys().isdisjoint(("role", "from")):
        return False
    return weight == int(speaker_of(turn)[1] == ASSISTANT)


def _is_stamp(value: object, standing: _Standing) -> bool:
    is_open = standing in ("other", "unknown")
    return is_open and (isinstance(value, uuid.UUID) or hasattr(value, "timestamp"))


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


@lru_cache(maxsize=4096)
def _singular(name: object) -> tuple[str, ...]:
    return tuple(word if word == "class" else word.removesuffix("s") for word in name_words(name))


@lru_cache(maxsize=4096)
def _standing(name: object) -> _Standing:
    words, found = _singular(name), meaning(name)
    *before, last = words or ("",)
    is_about = found.kind in ("meta", "system") or last in _ABOUT_WORDS
    is_about |= bool(before) and last in ("number", "num", "no")
    if name == "" or words[:1] in (("index",), ("unnamed",)):  # As pandas names a frame's index.
        return "about"
    if found.is_text:
        return "answer" if found.kind == "answer" else "about" if is_about else "text"
    if not _MEDIA_WORDS.isdisjoint(words) or words == ("file", "data"):
        return "other" if last in _CAPTION_WORDS else "media"
    if not _DERIVED_WORDS.isdisjoint(before):
        return "about"
    if not _LABEL_WORDS.isdisjoint(words):
        is_id = last == "id" and not {"label", "class", "correct"}.isdisjoint(before)
        if last in _LABEL_WORDS | _LABEL_ENDINGS or is_id or not is_about:
            return "other" if last == "score" else "label"
    if last in _OTHER_WORDS or (before and words[0] in ("is", "ha")):
        return "other"
    if last in _CLASS_WORDS:
        return "class"
    if last in _PLACE_WORDS or words == ("file", "name"):
        return "place"
    return "about" if is_about else "unknown"


def _may_count(name: str) -> bool:
    """False for times and vectors, which are slow to load or have no Python value."""
    skipped = ("embedding", "vector", "time", "timestamp", "date", "at")
    return _standing(name) != "about" or _singular(name)[-1] not in skipped
