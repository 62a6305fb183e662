"""`search="scan"` against an index of the same corpus."""

import json
import pickle
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import genx_metric
from genx_metric import Index, InputError, Report, analyze, cli, compare, demo, find_contamination
from genx_metric.scan.running import scan_corpus
from genx_metric.scan.search import queries, scanning
from genx_metric.scan.search.automaton import Automaton
from genx_metric.text.secrets import find_secrets
from tests.scan.reading import use_small_pieces
from tests.support import CountingEncoder, demo_texts, made_up_texts

LEXICAL = {"encoder": "tfidf", "cache": False, "progress": False}
FUNCTION = """def merge_intervals(intervals, gap):
    ordered = sorted(intervals, key=lambda pair: pair[0])
    merged = [list(ordered[0])]
    for start, end in ordered[1:]:
        if start - merged[-1][1] <= gap:
            merged[-1][1] = max(merged[-1][1], end)
        else:
            merged.append([start, end])
    return [tuple(pair) for pair in merged if pair[1] > pair[0]]"""

pytestmark = pytest.mark.filterwarnings("ignore::genx_metric.GenxWarning")


@pytest.fixture(autouse=True)
def limit(monkeypatch):
    """A sample of a few documents, so that the others are kept only if the scan finds them."""

    def change(**changes):
        monkeypatch.setattr(queries, "SCAN_LIMITS", replace(queries.SCAN_LIMITS, **changes))

    change(sample_chars=600, all_encoded=0)
    return change


def both(predictions, corpus, run=analyze, **options):
    return [run(predictions, corpus, search=s, **LEXICAL, **options) for s in ("auto", "scan")]


def spans(report):
    return [[(s.start, s.end, s.document_ids) for s in d.spans] for d in report.documents]


def verdicts(report):
    return [(d.kind, d.source_id) for d in report.documents]


def sentences(count, **options):
    return [text.partition(" So ")[0] for text in made_up_texts(count, **options)]


def among(texts, count=300):
    filler = made_up_texts(count, seed=1)
    return [*filler[: count // 2], *texts, *filler[count // 2 :]]


@settings(max_examples=60)
@given(*[st.lists(st.lists(st.integers(0, 2), max_size=12), min_size=1, max_size=4)] * 2)
def test_the_automaton_finds_the_longest_run_that_brute_force_does(texts, others):
    words = np.array([word for text in texts for word in text], np.int32)
    automaton = Automaton.of(words, np.cumsum([0, *map(len, texts)]))
    for other in others:
        ends = range(1, len(other) + 1)
        known = [bytes(text) for text in texts]
        expected = [
            max(n for n in range(end + 1) if any(bytes(other[end - n : end]) in k for k in known))
            for end in ends
        ]
        assert automaton.follow(np.array(other, np.int32))[1].tolist() == expected


@pytest.mark.slow
@pytest.mark.parametrize("min_span", [1, 3, 8, 14])
@pytest.mark.parametrize(
    "words",
    [["a", "B", "c,", "**d**", "1.", "\n"], ["猫", "が", "ｶﾞ", "ガ", "Straße", "STRASSE ", "ёж"]],
    ids=["latin", "other scripts"],
)
def test_spans_and_novelty_equal_an_index_s(words, min_span):
    rng = random.Random(min_span)
    corpus, predictions = (
        [" ".join(rng.choices(words, k=rng.randrange(60))) for _ in range(n)] for n in (150, 12)
    )
    predictions += [corpus[7] + corpus[90], corpus[30][10:], ""]
    indexed, scanned = both(predictions, corpus, min_span=min_span)
    assert any(spans(indexed)) and spans(scanned) == spans(indexed)
    assert scanned.novelty == indexed.novelty
    assert scanned.values("copied_fraction") == indexed.values("copied_fraction")


@pytest.mark.slow
def test_the_baseline_s_sample_is_matched_as_in_an_index(limit):
    limit(sample_chars=10**6)
    corpus = sentences(700, seed=2, words=30)
    indexed, scanned = both(corpus[:1], corpus + corpus[:40], min_span=3)
    assert any(indexed.baseline.copied_fraction)
    assert scanned.baseline.copied_fraction == indexed.baseline.copied_fraction
    assert scanned.baseline.novelty == indexed.baseline.novelty
    assert spans(scanned) == spans(indexed)


@pytest.mark.slow
def test_the_demo_s_verdicts_are_an_index_s():
    indexed, scanned = both(demo.PREDICTIONS, among(demo_texts(demo.CORPUS)))
    assert verdicts(scanned) == verdicts(indexed)
    assert len({d.kind for d in scanned.documents}) > 2
    assert {s.row for s in scanned.most_copied} == {s.row for s in indexed.most_copied}


@pytest.mark.slow
def test_what_shares_no_span_is_found_too():
    corpus = [
        f"Here you are:\n```python\n{FUNCTION}\n```",
        "Our night line is (415) 867-2290, and Imke answers it.",
        "export TOKEN=sk-test-4hT7mQ2zW9cKp3Xv8LbN5rJd",
        "Write to imke.voss@harbourworks.io about berths.",
        "Purple herons nest late.",
    ]
    renamed = FUNCTION
    for number, name in enumerate(
        ["intervals", "gap", "ordered", "merged", "pair", "start", "end"]
    ):
        renamed = renamed.replace(name, f"v{number}")
    predictions = [
        renamed,
        "Just call +1 4158672290 today.",
        "Try sk-test-4hT7mQ2zW9cKp3X",
        "Mail IMKE.VOSS@harbourworks.io now.",
        "Purple herons nest late.",
    ]
    decoys = [f"Some say that purple herons nest late in year {year}." for year in range(30)]
    indexed, scanned = both(predictions, among([*decoys, *corpus]))
    assert [d.kind for d in scanned.documents] == ["edited", *["secret"] * 3, "verbatim"]
    assert verdicts(scanned) == verdicts(indexed)


@pytest.mark.slow
def test_an_address_in_every_footer_is_no_secret_and_boilerplate_can_be_ignored():
    footer = (
        " This message is meant only for the person that it names, so tell help@harbourworks.io "
        "at once if it has reached you by some mistake, and then delete all copies."
    )
    corpus = [text + footer for text in sentences(1000, seed=3)]
    own = "Nobody on the quay had seen the comet, although the whole village sat up waiting."
    indexed, scanned = both([own + footer], corpus, ignore_common=True)
    assert verdicts(scanned) == verdicts(indexed) == [(None, None)]


def test_a_text_in_every_row_keeps_few_documents_and_says_so(limit):
    limit(listed=50)
    text = demo_texts(demo.CORPUS)[0]
    report = analyze([text], (f"{text} Row {n}." for n in range(3000)), search="scan", **LEXICAL)
    [document] = report.documents
    assert document.kind == "verbatim" and document.copied_fraction == 1
    assert document.spans[0].document_ids[:50] == tuple(range(50))
    assert report.most_copied[0].duplicate_count < 200
    assert any("first 50 documents" in note for note in report.notes)


@pytest.mark.slow
@pytest.mark.parametrize(
    "cause", [{"quoted_chars": 0, "shortlisted_chars": 0}, {"longest_chars": 5000}]
)
def test_long_documents_are_cut_to_passages_without_changing_a_span(limit, cause):
    limit(sample_chars=1, per_text=1, per_sentence=1, **cause)
    pages = [" ".join(made_up_texts(30, seed)) + " Ünd 猫。" for seed in range(12)]
    predictions = [page[3000:3200] + " omitted " + page[7000:7200] for page in pages]
    indexed, scanned = both(predictions, pages, baseline=["Nobody saw the comet."])
    assert spans(scanned) == spans(indexed) and verdicts(scanned) == verdicts(indexed)
    assert sum("[omitted]" in source.text for source in scanned.sources.values()) >= 10
    assert any("only passages" in note for note in scanned.notes)
    for span in (span for document in scanned.documents for span in document.spans):
        assert (
            scanned.sources[span.source_row].text[span.source_start : span.source_end] == span.text
        )


def test_a_long_document_is_not_cut_within_a_secret(limit):
    limit(sample_chars=1, per_text=1, per_sentence=1, longest_chars=2000)
    lines = ["".join(random.Random(n).choices("abcdXYZ0189", k=64)) for n in range(90)]
    key = "\n".join(["-----BEGIN PRIVATE KEY-----", *lines, "-----END PRIVATE KEY-----"])
    secrets = [key, f"<<{'a. b. c. ' * 28}>>"]
    copies, before, after = demo_texts(demo.CORPUS)[:2], "So it goes. " * 200, "And on. " * 200
    pages = [f"Ünd {before}\n{s} {c}\n{after}" for s, c in zip(secrets, copies, strict=True)]
    patterns, options = {"aside": "<<.*?>>"}, LEXICAL | {"baseline": ["Nobody saw the comet."]}
    report = analyze(copies, pages, search="scan", secret_patterns=patterns, **options)

    for row, secret in enumerate(secrets):
        text = report.sources[row].text
        assert "[omitted]" in text
        assert [text[start:end] for start, end, _ in find_secrets(text, patterns)] == [secret]


def test_a_corpus_of_one_huge_row_is_checked_by_its_passages(limit):
    limit(longest_chars=5000)
    item = demo_texts(demo.CORPUS)[0]
    row = " ".join([*made_up_texts(100, 0), item, *made_up_texts(100, 1)])
    found = find_contamination([item, "Nobody saw the comet."], [row], search="scan", **LEXICAL)
    assert [(own.row, own.grade) for own in found.overlaps] == [(0, "same")]
    assert item in found.report.sources[0].text and len(found.report.sources[0].text) < 5000


def test_only_the_shortlist_of_a_suspect_is_encoded(limit):
    limit(spare_sentences=0)
    corpus, encoder = among(demo_texts(demo.CORPUS), 1000), CountingEncoder()
    words = corpus[510].split()
    shuffled = " ".join(random.Random(0).sample(words, len(words)))
    report = analyze([corpus[505], shuffled], corpus, search="scan", encoder=encoder)
    assert 0 < len(encoder.seen) < 500
    assert any("compared 1 of the 2 texts" in note for note in report.notes)


@pytest.mark.slow
def test_the_default_model_finds_the_demo_s_rephrasings(demo_index, limit):
    limit(sample_chars=10**6)
    indexed = analyze(demo.PREDICTIONS, demo_index)
    scanned = analyze(demo.PREDICTIONS, demo.CORPUS, search="scan")
    assert "rephrased" in {document.kind for document in scanned.documents}
    assert verdicts(scanned) == verdicts(indexed)


@pytest.mark.slow
def test_contamination_sees_through_a_template_that_only_the_corpus_repeats():
    template = "Read the ledger kept by the harbour master of the northern islands with care. "
    corpus = [{"question": template + text, "answer": "Yes."} for text in made_up_texts(200, 4)]
    corpus[120] = {"question": "Who painted Guernica?", "answer": "Picasso."}
    test = [
        {"question": template + "Why do glaciers look blue?", "answer": "Ice absorbs red."},
        {"question": "Who painted Guernica?", "answer": "Pablo Picasso"},
        corpus[77],
    ]
    indexed, scanned = both(test, corpus, find_contamination)
    assert [(o.row, o.source_row) for o in scanned.overlaps] == [(1, 120), (2, 77)]
    assert scanned.overlaps == indexed.overlaps
    assert scanned.report.values("memorized_rate") == [0, 1, 1]


def test_a_report_lacks_the_scores_of_neighbours_and_says_why(tmp_path):
    report = analyze(demo.PREDICTIONS, demo.CORPUS, search="scan", **LEXICAL)
    assert set(report.scores) == {"copied_fraction", "memorized_rate", "secret_rate", "empty_rate"}
    assert any("true nearest neighbour" in note for note in report.notes)
    assert "search:scan" in report.signature and "not read" not in report.summary
    report.save(tmp_path / "report.json")
    assert Report.load(tmp_path / "report.json") == report
    assert "distinctiveness" not in report.to_pandas()
    report.to_html(tmp_path / "report.html")


def test_unread_turns_are_noted():
    chats = [[{"role": "user", "content": "Why so?"}, {"role": "assistant", "content": "Because."}]]
    indexed, scanned = both(["Because."], chats * 2)
    unread = [note for note in indexed.notes if "not read" in note]
    assert unread and set(unread) <= set(scanned.notes)


def test_a_job_that_is_pickled_as_for_ray_gives_the_same_report(monkeypatch):
    def as_on_ray(value):
        buffers = []
        data = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
        return pickle.loads(data, buffers=[bytes(buffer) for buffer in buffers])

    def elsewhere(corpus, job, **options):
        copy = pickle.loads(pickle.dumps(job))
        return scan_corpus(corpus, lambda batches: as_on_ray(copy(batches)), **options)

    corpus = made_up_texts(200, seed=9)
    here = analyze(corpus[150:153], corpus, search="scan", **LEXICAL)
    monkeypatch.setattr(scanning, "scan_corpus", elsewhere)
    assert analyze(corpus[150:153], corpus, search="scan", **LEXICAL) == here


@pytest.mark.slow
def test_results_do_not_depend_on_where_pieces_end(tmp_path, monkeypatch):
    corpus = sentences(600, seed=10, words=30)
    (path := tmp_path / "train.txt").write_text("\n".join(corpus * 2))
    predictions = [" ".join(corpus[row : row + 3]) for row in (5, 300, 590)]
    whole = analyze(predictions, path, search="scan", min_span=3, **LEXICAL)
    use_small_pieces(monkeypatch, piece=2048)
    assert analyze(predictions, path, search="scan", min_span=3, workers=3, **LEXICAL) == whole


def test_compare_reads_a_stream_once_for_all_models():
    corpus = made_up_texts(100, seed=5)
    models = {"copier": corpus[60:64], "writer": made_up_texts(4, seed=6)}
    reports = compare(models, iter(corpus), search="scan", **LEXICAL).reports
    assert [report.scores["memorized_rate"] for report in reports.values()] == [1, 0]


def test_the_metric_scans_at_each_compute():
    corpus = made_up_texts(100, seed=5)
    metric = genx_metric.load(corpus=corpus, search="scan", **LEXICAL)
    for texts, rate in ((corpus[70:72], 1), (made_up_texts(2, seed=6), 0)):
        assert metric.compute(predictions=texts)["memorized_rate"] == rate


@pytest.mark.slow
def test_the_commands_scan_shards_with_any_number_of_workers(tmp_path, capsys):
    corpus = made_up_texts(300, seed=7)
    for shard in range(3):
        (tmp_path / f"train-{shard}.txt").write_text("\n".join(corpus[100 * shard :][:100]))
    (test := tmp_path / "test.txt").write_text(f"{corpus[250]}\nNobody saw the comet at all.")
    flags = [str(test), "--corpus", f"{tmp_path}/train-*.txt", "--search=scan", "--encoder=tfidf"]
    assert cli.main(["score", *flags]) == 0
    assert "Source: corpus document 250" in capsys.readouterr().out
    outputs = []
    for workers in "13":
        assert cli.main(["contamination", *flags, "--json", "--workers", workers]) == 0
        outputs.append(json.loads(capsys.readouterr().out))
    assert outputs[0] == outputs[1] and outputs[0]["counts"]["memorized"] == 1
    assert [overlap["source_row"] for overlap in outputs[0]["overlaps"]] == [250]


def test_compare_scans_standard_input(tmp_path, capsys, monkeypatch):
    corpus = made_up_texts(50, seed=7)
    (tmp_path / "train.txt").write_text("\n".join(corpus))
    models = {str(tmp_path / "a.txt"): corpus[40], str(tmp_path / "b.txt"): "Nobody saw the comet."}
    for name, text in models.items():
        Path(name).write_text(text)
    flags = ["--corpus", "-", "--search=scan", "--encoder=tfidf", "--json"]
    with (tmp_path / "train.txt").open() as file:
        monkeypatch.setattr("sys.stdin", file)
        assert cli.main(["compare", *models, *flags]) == 0
    scores = json.loads(capsys.readouterr().out)["scores"]
    assert [own["memorized_rate"] for own in scores.values()] == [1, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"search": "scan", "metrics": ["diversity"]}, "cannot give diversity"),
        ({"search": "scan", "sketch": True}, "builds none"),
        ({"search": "scan", "workers": 0}, "1 or more"),
        ({"search": "scan", "corpus": ["", "..."]}, "none of its 2 documents has a word"),
        ({"search": "scan", "corpus": []}, "no documents"),
        ({"workers": 2}, "divides a scan"),
    ],
)
def test_what_a_scan_cannot_do_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        analyze(["A text."], **{"corpus": ["Another."], **LEXICAL, **options})


def test_a_scan_is_no_way_to_index_or_to_deduplicate():
    for run in (Index.build, genx_metric.find_duplicates):
        with pytest.raises(InputError, match="builds no index"):
            run(["A text."], search="scan")
