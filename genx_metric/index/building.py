"""The stages from shards of documents to a searchable corpus."""

from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass, field
from itertools import islice, pairwise

import numpy as np

from genx_metric._utils.cores import core_threads
from genx_metric._utils.progress import step
from genx_metric._version import __version__
from genx_metric.backends import exact as spaces
from genx_metric.backends.ivf import tune
from genx_metric.backends.ivf_index import pack_lists
from genx_metric.backends.sketch_table import Sketches, pack_sketches, sample_size
from genx_metric.corpus.strings import Arrays, StringList, text_hash
from genx_metric.corpus.suffixes import part_offsets, sort_suffixes
from genx_metric.corpus.tables import CorpusTables, fingerprint, invert_places
from genx_metric.encoders import Encoder
from genx_metric.encoders.default import script_note
from genx_metric.errors import InputError, warn
from genx_metric.index.corpus import SearchableCorpus
from genx_metric.index.encoding import Encoding, weigh_terms
from genx_metric.index.files import checksum
from genx_metric.index.merging import merge
from genx_metric.index.shards import Shard, key_of
from genx_metric.index.workers import LocalWorkers, Workers
from genx_metric.index.workspace import Workspace
from genx_metric.inputs import Document

EXACT_UP_TO = 250_000
"""Here an exact search for a sentence costs about half of what encoding it does."""

_SORTED_AT_ONCE = 2
"""Parts of the suffix array, each of which takes half a gigabyte while it is sorted."""
_IDENTIFYING = ("id_bytes", "id_offsets", "text_bytes", "text_offsets", "places")


@dataclass(frozen=True)
class BuildConfig:
    """How a corpus is indexed."""

    encoder: Encoder
    language: str
    search: str = "auto"
    sketch: bool = False
    workers: Workers = field(default_factory=LocalWorkers)

    @property
    def key(self) -> str:
        """A digest of what the sentences and their vectors depend on, beside the documents."""
        return key_of(__version__, self.language, astuple(self.encoder.info))


def build_corpus(
    shards: Iterable[Shard],
    recipe: BuildConfig,
    workspace: Workspace,
    base: SearchableCorpus | None = None,
    earlier: SearchableCorpus | None = None,
) -> SearchableCorpus:
    """Index the documents of `base`, if any, and then the shards'.

    A sentence that `base` or an `earlier` corpus of this encoder has a vector for is not encoded.
    """
    encoder = recipe.encoder
    # Without a revision, a name does not identify an encoder.
    alike = earlier and encoder.info.revision and earlier.encoder_info == encoder.info
    earlier = base or (earlier if alike else None)
    if encoder.info.kind == "tfidf" and (recipe.sketch or recipe.search == "approximate"):
        warn("The encoder tfidf has nothing to sketch or approximate, so the search is exact.")
    tables, key = _merged_tables(shards, recipe, workspace, base)
    arrays, digest = finish_tables(tables, workspace, key)
    texts = StringList(arrays, "text")
    if note := script_note(encoder.info, [texts[row][:500] for row in _spread(len(texts))]):
        warn(note)
    # Vectors follow from the sentences alone, so they outlast a change of ids or of order.
    sentences = StringList(arrays, "sentence")
    own = key_of(recipe.key, _checksums(arrays, "sentence_bytes", "sentence_offsets"))
    if encoder.info.kind == "tfidf":
        arrays = {**arrays, **weigh_terms(sentences, workspace, own)}
    else:
        own = key_of(own, base and base.arrays["vectors"][0].tolist())
        count = sample_size(len(sentences)) if recipe.sketch else len(sentences)
        vectors = Encoding(arrays, count, encoder, recipe.workers, earlier).run(workspace, own)
        arrays = {**arrays, "vectors": vectors}
        key = key_of(key, own, recipe.sketch, vectors[0].tolist())
        if recipe.sketch:
            table = workspace.once("table", key, pack_sketches(arrays, encoder.window))
            arrays = {**arrays, **table}
        arrays = with_lists(arrays, recipe.search, workspace, key)
    return SearchableCorpus(
        arrays,
        fingerprint=digest,
        language=recipe.language,
        encoder_info=encoder.info,
        encoder=encoder,
        search=recipe.search,
        kept=earlier.kept.copy() if earlier and recipe.sketch else None,
    )


def _checksums(arrays: Arrays, *names: str) -> list[str]:
    return [checksum(arrays[name]) for name in names]


def _spread(count: int) -> range:
    return range(0, count, count // 199 + 1)


def _merged_tables(
    shards: Iterable[Shard],
    recipe: BuildConfig,
    workspace: Workspace,
    base: SearchableCorpus | None,
) -> tuple[Arrays, str]:
    def split(jobs: Iterator[list[Document]]) -> Iterator[Arrays]:
        with step("Splitting", None, "documents") as advance:
            for arrays in recipe.workers.split(jobs, recipe.language, recipe.encoder):
                yield arrays
                advance(len(arrays["presplit"]))

    jobs = ((key_of(recipe.key, key), documents) for key, documents in shards)
    stage = workspace.run("shards", jobs, split)
    pieces = [*([base.arrays] if base else []), *stage.shards()]
    if not any(len(piece["places"]) for piece in pieces):
        count = sum(len(piece["presplit"]) for piece in pieces)
        found = f"none of its {count} documents has a word" if count else "it has no documents"
        raise InputError(
            f"The corpus is empty: {found}. Pass the training texts, and check the text column. "
            "An iterator can be read only once."
        )
    key = key_of(stage.key, base and _checksums(base.arrays, *_IDENTIFYING))
    return pieces[0] if len(pieces) == 1 else workspace.once("tables", key, merge(pieces)), key


def finish_tables(tables: Arrays, workspace: Workspace, key: str) -> tuple[Arrays, str]:
    """The arrays of `pack_corpus` with those that search them, and the corpus's fingerprint."""

    def sort(parts: Iterator[tuple[int, int]]) -> Iterator[Arrays]:
        words = tables["words"]
        with step("Sorting words", len(words), "words") as advance, core_threads() as pool:
            while some := [words[start:end] for start, end in islice(parts, _SORTED_AT_ONCE)]:
                for suffixes in pool.map(sort_suffixes, some):
                    yield {"suffixes": suffixes}
                    advance(len(suffixes))

    offsets = part_offsets(tables["document_word_offsets"])
    jobs = ((key_of(key, part), part) for part in pairwise(offsets.tolist()))
    arrays = {
        **tables,
        **workspace.run("suffixes", jobs, sort).arrays,
        **workspace.once("places", key, map(invert_places, [tables["places"]])),
        "part_offsets": offsets,
    }
    finished = CorpusTables(arrays)
    _warn_of_shared_ids(finished)
    return arrays, fingerprint(finished.documents())


def with_lists(arrays: Arrays, search: str, workspace: Workspace, key: str) -> Arrays:
    """The arrays together with those of an approximate search, if the corpus is to have one."""
    large = len(arrays["sentence_hashes"]) > EXACT_UP_TO and spaces.USE_FAISS
    if search == "exact" or (search == "auto" and not large):
        return arrays
    if "sketch_table" in arrays:
        return {**arrays, **workspace.once("lists", key, pack_lists(Sketches(arrays)))}
    lists = workspace.once("lists", key, pack_lists(arrays["vectors"]))
    return {**arrays, **lists, **workspace.once("recall", key, tune(arrays["vectors"], lists))}


def _warn_of_shared_ids(tables: CorpusTables) -> None:
    hashes = np.fromiter(map(text_hash, tables.ids), np.uint64, len(tables.ids))
    _, rows, counts = np.unique(hashes, return_index=True, return_counts=True)
    if (count := counts.max()) > 1:
        name = tables.document_id(rows[counts == count].min())
        warn(
            f"{count} corpus documents have the id {name!r}. They stay separate documents; "
            "tell them apart by `source_row`, or choose a column of unique ids."
        )
