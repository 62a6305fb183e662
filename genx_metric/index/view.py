"""An index as a `CorpusView`: both searches, by vector and by word, under one call's options."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import repeat
from typing import NamedTuple, Protocol

import numpy as np

from genx_metric._utils.arrays import Integers, Mask
from genx_metric._utils.notes import note
from genx_metric._utils.progress import step
from genx_metric.backends.base import Hit, Queries, Search, TiedHits
from genx_metric.backends.ivf import recall_note
from genx_metric.config.options import Options
from genx_metric.corpus.code_and_secrets import CodeWindows, documents_with_secret
from genx_metric.corpus.runs import find_runs
from genx_metric.corpus.tables import Occurrence
from genx_metric.corpus.view import CorpusView, Excerpt, Match, NearSentence, Run, SentenceMatch
from genx_metric.corpus.words import Allowed, WordQuery
from genx_metric.encoders.base import EncoderInfo, Vectors, check_dimensions
from genx_metric.index.corpus import IndexedCorpus
from genx_metric.index.pruning import as_group, prune_equivalent_sources, prune_ties
from genx_metric.inputs import Document, DocumentId
from genx_metric.inputs.fields import Field
from genx_metric.results.documents import Source
from genx_metric.text.cleaning import drop_invisible
from genx_metric.text.code import find_code
from genx_metric.text.sentences import WORD_WINDOW, SplitText, split_text
from genx_metric.text.tokens import folded_words


class SentenceHits(NamedTuple):
    """A `SentenceMatch` whose neighbours are still only rows."""

    start: int
    end: int
    in_corpus: bool
    hits: list[Hit]
    vector: Vectors | None = None


class SearchView(CorpusView, Protocol):
    """What the pipeline needs of a corpus beside what detection does: an index, or a scan."""

    options: Options
    language: str
    encoder_info: EncoderInfo | None

    @property
    def identity(self) -> dict[str, object]:
        """The corpus's part of a signature."""

    def split_all(self, documents: Sequence[Document]) -> list[SplitText]:
        """Split documents as the corpus's own were."""

    def note_sources(self, sources: Mapping[int, Source]) -> None:
        """Note what a report's sources lack, if anything."""
        return


class IndexView(SearchView):
    """Looks each corpus sentence up once. `vectors` stand in for the encoder in `match`."""

    def __init__(
        self, corpus: IndexedCorpus, options: Options, vectors: Vectors | None = None
    ) -> None:
        self.corpus, self.options, self._vectors = corpus, options, vectors
        self.backend = corpus.backend(options.index_search)
        k = max(options.k, options.thresholds.neighbor_count)
        self.search = Search(k, options.tie_tolerance, takes_ties=True)
        self.language, self.encoder_info = corpus.language, corpus.encoder_info
        self.encoder_name = corpus.encoder_info.name if corpus.encoder_info else ""
        self._spelling = cache(lambda word: corpus.words.vocabulary[word - 1])
        self._occurrences: dict[int, dict[int, Occurrence]] = {}
        self._words: dict[int, list[int]] = {}
        self._documents: dict[int, list[int] | Integers] = {}

    @property
    def identity(self) -> dict[str, object]:
        corpus = self.corpus
        about = {"encoder": corpus.encoder_name, "corpus": corpus.fingerprint[:12]}
        return {**about, "language": corpus.language, "search": self.backend.mode}

    @property
    def baseline_key(self) -> str:
        """The settings that can change a baseline. A search that is not exact widens with k."""
        settings = self.options.matching
        if self.backend.mode != "exact":
            settings = {"search": self.backend.mode, "k": self.search.k, **settings}
        return "|".join(f"{name}:{value}" for name, value in settings.items())

    def document_id(self, row: int) -> DocumentId:
        return self.corpus.tables.document_id(row)

    def text(self, row: int) -> str:
        return self.corpus.tables.texts[row]

    def fields(self, row: int) -> tuple[Field, ...]:
        return self.corpus.tables.fields(row)

    def words(self, row: int) -> Integers:
        return self.corpus.words.document_words(row)

    def excerpt(self, row: int, word_start: int, word_end: int, *, vectors: bool) -> Excerpt | None:
        if not (found := self.corpus.tables.occurrences_between(row, word_start, word_end)):
            return None
        first, rare = found[0].word_start, self.options.thresholds.rare_one_in
        words = self.words(row)[first : found[-1].word_end]
        return Excerpt(
            [*map(self._spelling, words.tolist())],
            self.corpus.words.rarities(words, rare),
            [(own.word_start - first, own.word_end - first) for own in found],
            self.backend.stored([own.sentence for own in found]) if vectors else None,
            self._field_words(row, found[len(found) // 2]),
        )

    def _field_words(self, row: int, sentence: Occurrence) -> float:
        fields, words = self.fields(row), len(self.words(row))
        own = next((field for field in fields if field.end > sentence.char_start), None)
        return words * (own.end - own.start) / fields[-1].end if own else words

    def near_duplicates(self, rows: Sequence[int]) -> list[list[int]]:
        return self.corpus.words.near_duplicates(rows)

    def find_secret(self, secret: str, normal_form: str) -> tuple[list[int], float]:
        # In the corpus it may lack the context, such as "password:", that shows it to be a secret.
        (words,) = self.corpus.words.numbers([folded_words(secret)[0]])
        spelt = self.corpus.words.containing(words) if len(words) else words
        rows = np.union1d(spelt, documents_with_secret(self.corpus.code_and_secrets(), normal_form))
        if patterns := self.options.secret_patterns:
            matches = self.corpus.pattern_matches(patterns)
            rows = np.union1d(rows, documents_with_secret(matches, normal_form))
        return rows.tolist(), len(rows) / len(self.corpus.tables.texts)

    def split_all(self, documents: Sequence[Document]) -> list[SplitText]:
        texts = []
        with step("Splitting", len(documents), "documents") as advance:
            for document in documents:
                texts.append(self._split(document))
                advance(1)
        return texts

    def _split(self, document: Document) -> SplitText:
        def known(split: SplitText) -> int:
            keys = [segment.key for segment in split.segments if segment.key]
            found = self.corpus.tables.sentences.find_alike(keys)
            return sum(len(key) for key, rows in zip(keys, found, strict=True) if rows)

        # Pre-split text is not cut, so it can be scored against vectors whose encoder is unknown.
        if document.sentences is not None:
            return split_text(document.text, document.sentences, ignored=document.ignored)
        window = self.corpus.encoder.window if self.corpus.encoder else WORD_WINDOW
        split = partial(
            split_text,
            document.text,
            language=self.corpus.language,
            window=window,
            ignored=document.ignored,
        )
        if drop_invisible(document.text) == document.text:
            return split()
        # Text from an index of format 1 was split with its invisible characters in sight.
        return max(split(), split(see_invisible=True), key=known)

    def match(self, texts: Sequence[SplitText]) -> Iterator[Match]:
        if caveat := recall_note(self.backend.recall):
            note(caveat, quiet=True)
        words = self.corpus.words
        queries = [*words.prepare(words.numbers([t.words for t in texts]), self.options.min_span)]
        scored = [[s for s in text.segments if s.key is not None] for text in texts]
        keys = []
        for text, query, own in zip(texts, queries, scored, strict=True):
            hints = self.backend.hints(query, [segment.word_end for segment in own])
            keys += [(s.key or "", text.presplit, h) for s, h in zip(own, hints, strict=True)]
        found = iter(self._search_sentences(keys) if keys else ())
        hits = [
            [SentenceHits(s.word_start, s.word_end, *next(found)) for s in own] for own in scored
        ]
        return map(self.assemble, (text.judged_text for text in texts), queries, hits)

    def _search_sentences(
        self, keys: list[tuple[str, bool, tuple[int, ...]]]
    ) -> list[tuple[bool, list[Hit], Vectors | None]]:
        distinct = keys if self._vectors is not None else sorted(set(keys))
        stored, sentences = self.corpus.tables.sentences, [key for key, _, _ in distinct]
        same = []
        for (key, presplit, _), rows in zip(distinct, stored.find_alike(sentences), strict=True):
            identical = [row for row in rows if stored[row] == key]
            same.append(identical if identical or presplit else rows)
        if (queries := self._vectors) is None:
            queries = self.backend.vectors(sentences, [rows[0] if rows else None for rows in same])
        else:
            check_dimensions(self.corpus.arrays["vectors"], queries)
            if inside := [i for i, rows in enumerate(same) if rows]:
                queries[inside] = self.backend.stored([same[i][0] for i in inside])
        search = replace(self.search, hints=[hints for _, _, hints in distinct])
        hits = self.backend.search(search, queries, same)
        results = list(zip(map(bool, same), hits, self.dense_rows(queries), strict=False))
        if distinct is keys:
            return results
        return list(map(dict(zip(distinct, results, strict=True)).__getitem__, keys))

    def dense_rows(self, queries: Queries) -> Iterable[Vectors | None]:
        """Each query's vector, or None for each under TF-IDF."""
        return queries if self.corpus.encoder else repeat(None)

    def own_queries(self, rows: Sequence[int]) -> Iterator[WordQuery]:
        """Queries for corpus documents, which find only what another document has too."""
        documents = [self.words(row) for row in rows]
        return self.corpus.words.prepare(documents, self.options.min_span, in_corpus=True)

    def assemble(
        self, text: str, query: WordQuery, found: Sequence[SentenceHits], allowed: Allowed = None
    ) -> Match:
        """A text's match, from its words and its sentences' hits among the `allowed` documents."""
        words, limits = self.corpus.words, self.options.thresholds
        about = text, query.words.tolist(), words.rarities(query.words, limits.rare_one_in)
        if not (found and found[0].hits):
            return Match(*about, sentences=(), depths=query.depth)
        runs = list(find_runs(words, query, allowed))
        found = self._with_ties(found, runs, allowed)
        rows = self._look_up(found)
        shared = {id(run.documents): run.documents for run in runs}  # as the runs of a loop do
        groups = [*map(self._documents.__getitem__, rows), *shared.values()]
        pruned = prune_equivalent_sources(groups, allowed, words, limits)
        of_sentence = dict(zip(rows, pruned, strict=False))
        of_run = dict(zip(shared, pruned[len(rows) :], strict=True))
        code, text_type = find_code(text, self.options.text_type), self.options.text_type
        windows = CodeWindows(self.corpus.code_and_secrets(text_type)) if code else None
        return Match(
            *about,
            sentences=[SentenceMatch(*own[:3], self._near(own.hits, of_sentence)) for own in found],
            runs=[run._replace(candidates=of_run[id(run.documents)]) for run in runs],
            same_words=words.same_words(query, allowed),
            depths=query.depth,
            boilerplate=self._boilerplate(query, found) if self.options.ignore_common else None,
            vectors=None if found[0].vector is None else np.array([own.vector for own in found]),
            code=code,
            code_hits=[windows.look_up(block, allowed) for block in code] if windows else (),
            allowed=allowed,
        )

    def _with_ties(
        self, found: Sequence[SentenceHits], runs: Sequence[Run], allowed: Allowed
    ) -> Sequence[SentenceHits]:
        """The hits, with those of any `TiedHits`' unlisted ties that can change a result."""
        hits = [own.hits for own in found]
        if not any(isinstance(own, TiedHits) for own in hits):
            return found
        ties = [h if isinstance(h, TiedHits) else self.backend.tied(self.search, h) for h in hits]
        more = zip(found, prune_ties(ties, runs, self.corpus.arrays, allowed), strict=True)
        return [own._replace(hits=[*own.hits, *tied]) for own, tied in more]

    def _look_up(self, found: Sequence[SentenceHits]) -> list[int]:
        rows = list({hit.sentence for sentence in found for hit in sentence.hits})
        new = [row for row in rows if row not in self._occurrences]
        for row, occurrences in zip(new, self.corpus.tables.containing_documents(new), strict=True):
            first = next(iter(occurrences.values()))
            self._occurrences[row], self._documents[row] = occurrences, as_group(occurrences)
            self._words[row] = self.words(first.document)[
                first.word_start : first.word_end
            ].tolist()
        return rows

    def _near(self, hits: list[Hit], candidates: dict[int, list[int]]) -> list[NearSentence]:
        tied = {row for _, row in self.backend.tied(self.search, hits)}
        return [
            NearSentence(distance, self._words[r], self._occurrences[r], candidates[r], r in tied)
            for distance, r in hits
        ]

    def _boilerplate(self, query: WordQuery, found: Sequence[SentenceHits]) -> Mask:
        above = self.options.thresholds.common_above
        common = self.corpus.words.common_words(query, above)
        for start, end, in_corpus, hits, _ in found:
            if in_corpus and len(self._occurrences[hits[0].sentence]) > above:
                common[start:end] = True
        return common
