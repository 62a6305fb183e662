"""Building an index, in stages that a stopped build resumes.

| stage            | makes                                                  | resumes at      |
| split            | a small corpus of each million characters              | a shard         |
| merge            | one corpus of the shards, a range of hashes at a time  | its start       |
| sort             | a suffix array for each 17 million words               | an array        |
| code and secrets | the hashes of code's windows and of secrets            | a shard         |
| encode           | vectors of all sentences or of a sample, or TF-IDF     | 8,192 sentences |
| fit              | a sketch's table, and an IVF index with its recall     | each of these   |
| baseline         | a sample of the corpus against the rest                | its start       |

The result does not depend on where shards end, or on who made them. An addition is a build whose
first shard is the old index.
"""

from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass, field, replace
from functools import partial
from itertools import pairwise

import numpy as np

from genx_metric._utils.arrays import Arrays
from genx_metric._utils.notes import Note, note
from genx_metric._utils.progress import step
from genx_metric._version import __version__
from genx_metric.backends import BackendName, exact
from genx_metric.backends.ivf import pack_ivf, tune
from genx_metric.backends.sketch import Sketches, pack_sketches, sample_size
from genx_metric.backends.vector_cache import VectorCache
from genx_metric.config.options import Options, SearchOption
from genx_metric.corpus.strings import StringList, text_hash
from genx_metric.corpus.tables import CorpusTables, fingerprint, invert_places
from genx_metric.corpus.words import part_offsets, sort_suffixes
from genx_metric.encoders import Encoder
from genx_metric.encoders.default import script_note
from genx_metric.errors import empty_corpus
from genx_metric.index.baseline import corpus_baseline
from genx_metric.index.corpus import IndexedCorpus, IndexEncoder
from genx_metric.index.encoding import Encoding, inherited_vectors, weigh_terms
from genx_metric.index.layout import FORMAT_VERSION, checksum
from genx_metric.index.shards import (
    BatchDigest,
    Shard,
    key_of,
    merge,
    pack_code_and_secrets,
    split_shard,
)
from genx_metric.inputs import Document
from genx_metric.runtime.executor import Executor, in_threads
from genx_metric.runtime.journal import Workspace
from genx_metric.text.sentences import WORD_WINDOW

_SORTED_AT_ONCE = 2
"""Parts of the suffix array, each of which takes half a gigabyte while it is sorted."""
_IDENTIFYING = ("id_bytes", "id_offsets", "text_bytes", "text_offsets", "field_bytes", "places")


@dataclass(frozen=True)
class BuildConfig:
    """How a corpus is indexed."""

    encoder: Encoder | None
    """None for TF-IDF."""
    language: str
    search: SearchOption = "auto"
    sketch: bool = False
    executor: Executor = field(default_factory=Executor.processes)
    """It splits the shards, and a cluster's also encodes."""
    exact_up_to: int = 250_000
    """At this many sentences, an exact search for one costs about half of encoding it."""

    @property
    def key(self) -> str:
        """A digest of what the sentences and their vectors depend on, beside the documents."""
        info = self.encoder and astuple(self.encoder.info)
        return key_of(__version__, FORMAT_VERSION, self.language, info)

    def backend(self, sentence_count: int) -> BackendName:
        """The back end for a corpus of this size."""
        if self.encoder is None:
            return "tfidf"
        return dense_backend(self.search, self.sketch, sentence_count > self.exact_up_to)


def dense_backend(search: SearchOption, sketch: bool, is_large: bool) -> BackendName:
    """The back end for an encoder's vectors."""
    if search == "approximate" or (search == "auto" and is_large and exact.USE_FAISS):
        return "sketch-ivf" if sketch else "ivf"
    return "sketch" if sketch else "exact"


def build_corpus(
    shards: Iterable[Shard],
    config: BuildConfig,
    workspace: Workspace,
    base: IndexedCorpus | None = None,
    earlier: IndexedCorpus | None = None,
) -> IndexedCorpus:
    """Index the documents of `base`, if any, and then the shards'.

    A sentence that `base` or an `earlier` corpus of this encoder has a vector for is not encoded.
    If `earlier`, which the result replaces, has had these very documents added, nothing changes.
    """
    batch = BatchDigest(len(base.tables.texts) if base else 0)
    done = set(base.additions).intersection(earlier.additions) if base and earlier else ()
    encoder = config.encoder
    # Without a revision, a name does not identify an encoder.
    made_by = earlier.encoder if earlier and not base else None
    alike = made_by and encoder and encoder.info.revision and made_by.is_same_model(encoder)
    earlier = base or (earlier if alike else None)
    if encoder is None and (config.sketch or config.search == "approximate"):
        finding = "The encoder tfidf has nothing to sketch or approximate, so the search is exact."
        note(Note(finding, "run"))
    tables, key = merged_tables(map(batch.add, shards) if base else shards, config, workspace, base)
    if base and str(batch) in done:
        finding = (
            f"An earlier run has added these {batch.count:,} documents, so nothing is added now."
        )
        note(Note(finding, "run"))
        return replace(base)
    arrays, digest = finish_tables(tables, workspace, key, base.arrays if base else None)
    backend = config.backend(total := len(arrays["sentence_hashes"]))
    # Vectors follow from the sentences alone, so they outlast a change of ids or of order.
    own = key_of(config.key, _checksums(arrays, "sentence_bytes", "sentence_offsets"))
    if encoder is None:
        arrays = {**arrays, **weigh_terms(arrays, workspace, own)}
    else:
        _note_script(encoder, StringList(arrays, "text"))
        own = key_of(own, base and base.arrays["vectors"][0].tolist())
        count = sample_size(total) if config.sketch else total
        vectors = Encoding(arrays, count, encoder, config.executor, earlier).run(workspace, own)
        arrays = {**arrays, "vectors": vectors}
        key = key_of(key, own, config.sketch, vectors[0].tolist())
        if config.sketch:
            table = workspace.once("table", key, pack_sketches(arrays, encoder.window))
            arrays = {**arrays, **table}
        arrays = with_ivf(arrays, backend, workspace, key)
    made_by = IndexEncoder(encoder.info, arrays, encoder) if encoder else None
    cache = inherited_vectors(earlier, arrays) if earlier and config.sketch else VectorCache()
    corpus = IndexedCorpus(arrays, digest, config.language, config.search, backend, made_by, cache)
    corpus.additions = (*base.additions, str(batch)) if base else ()
    corpus_baseline(corpus, Options())
    return corpus


def _note_script(encoder: Encoder, texts: StringList) -> None:
    spread = range(0, len(texts), len(texts) // 199 + 1)
    if found := script_note(encoder.info, [texts[row][:500] for row in spread]):
        note(found)


def _checksums(arrays: Arrays, *names: str) -> list[str]:
    return [checksum(arrays[name]) for name in names]


def merged_tables(
    shards: Iterable[Shard],
    config: BuildConfig,
    workspace: Workspace,
    base: IndexedCorpus | None = None,
) -> tuple[Arrays, str]:
    """The arrays of `pack_corpus` for all the documents, and a key that stands for them."""

    def split(jobs: Iterator[list[Document]]) -> Iterator[Arrays]:
        with step("Splitting", None, "documents") as advance:
            for arrays in config.executor.map(work, jobs):
                yield arrays
                advance(len(arrays["presplit"]))

    window = config.encoder.window if config.encoder else WORD_WINDOW
    work = partial(split_shard, language=config.language, window=window)
    jobs = ((key_of(config.key, key), documents) for key, documents in shards)
    stage = workspace.run("shards", jobs, split)
    pieces = [*([base.arrays] if base else []), *stage.shards()]
    if not any(len(piece["places"]) for piece in pieces):
        raise empty_corpus(sum(len(piece["presplit"]) for piece in pieces), "documents")
    key = key_of(stage.key, base and _checksums(base.arrays, *_IDENTIFYING))
    return pieces[0] if len(pieces) == 1 else workspace.once("tables", key, merge(pieces)), key


def finish_tables(
    tables: Arrays, workspace: Workspace, key: str, base: Arrays | None = None
) -> tuple[Arrays, str]:
    """Add the arrays that search words, sentences, code and secrets, and give the fingerprint.

    The corpus may start with a `base`, whose code and secrets are known.
    """

    def sort(parts: Iterator[tuple[int, int]]) -> Iterator[Arrays]:
        words = tables["words"]
        with step("Sorting words", len(words), "words") as advance:
            some = (words[start:end] for start, end in parts)
            for suffixes in in_threads(sort_suffixes, some, _SORTED_AT_ONCE):
                yield {"suffixes": suffixes}
                advance(len(suffixes))

    offsets = part_offsets(tables["document_word_offsets"])
    jobs = ((key_of(key, part), part) for part in pairwise(offsets.tolist()))
    arrays = {
        **tables,
        **workspace.run("suffixes", jobs, sort).arrays,
        **workspace.once("places", key, map(invert_places, [tables["places"]])),
        "part_offsets": offsets,
        **pack_code_and_secrets(tables, workspace, key, base),
    }
    finished = CorpusTables(arrays)
    note_shared_ids(finished)
    return arrays, fingerprint(finished.documents())


def with_ivf(arrays: Arrays, backend: BackendName, workspace: Workspace, key: str) -> Arrays:
    """The arrays together with those of an inverted file, if the back end has one."""
    if backend == "sketch-ivf":
        return {**arrays, **workspace.once("lists", key, pack_ivf(Sketches(arrays)))}
    if backend != "ivf":
        return arrays
    lists = workspace.once("lists", key, pack_ivf(arrays["vectors"]))
    return {**arrays, **lists, **workspace.once("recall", key, tune(arrays["vectors"], lists))}


def note_shared_ids(tables: CorpusTables) -> None:
    """Give a note if an id does not tell which document is meant."""
    hashes = np.fromiter(map(text_hash, tables.ids), np.uint64, len(tables.ids))
    _, rows, counts = np.unique(hashes, return_index=True, return_counts=True)
    if (count := counts.max()) > 1:
        name = tables.document_id(rows[counts == count].min())
        finding = f"{count} corpus documents have the id {name!r}."
        advice = (
            "They stay separate documents; "
            "tell them apart by `source_row`, or choose a column of unique ids."
        )
        note(Note(finding, "caveat", advice))
