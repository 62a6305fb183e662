import json
import subprocess
import sys
import zlib
from base64 import b64decode
from dataclasses import replace

import pytest

from genx_metric.errors import InputError, MissingDependencyError, StorageError
from genx_metric.render import build_payload, hosts, make_widget, view_module, write_html
from tests.explorer.samples import HOSTILE, TIDE, demo_report, known_report, score
from tests.results.samples import renamed_report
from tests.support import shared_rows


def unpack(packed):
    chunks = [json.loads(zlib.decompress(b64decode(chunk))) for chunk in packed["chunks"]]
    assert packed["starts"] == [sum(map(len, chunks[:i])) for i in range(len(chunks))]
    return [value for chunk in chunks for value in chunk]


def strict_json(payload):
    return json.dumps(payload, allow_nan=False, ensure_ascii=False, separators=(",", ":")).encode()


@pytest.fixture(scope="module")
def abstracts():
    rows = shared_rows("acl/test")
    copies = [{**row, "id": f"copy-{row['id']}"} for row in rows[:3]]
    return score(rows[200:240] + copies, rows[:200])


@pytest.mark.slow
@pytest.mark.parametrize("whole_sources", [True, False])
def test_every_neighbour_is_quoted_as_the_report_has_it(whole_sources):
    report = demo_report() if whole_sources else replace(demo_report(), sources={})
    payload = build_payload({"demo": report})
    quotes = unpack(payload["quotes"])

    quoted = [
        quotes[position]["text"][start:end]
        for detail in unpack(payload["details"])
        for sentence in detail["sentences"]
        for position, start, end in (neighbor["quote"] for neighbor in sentence["neighbors"])
    ]
    assert quoted == [n.text for d in report.documents for s in d.sentences for n in s.neighbors]
    assert all((quote["id"] is not None) == whole_sources for quote in quotes)
    assert payload["omissions"] == []


def test_code_is_marked_as_code_and_a_corpus_sample_is_not_called_human():
    payload = build_payload({"code": renamed_report()})
    [[sentence]] = (detail["sentences"] for detail in unpack(payload["details"]))

    assert sentence["neighbors"][0]["marks"][1] == "00323332"
    assert len(sentence["layout"]) == 2 * 8
    assert payload["reports"][0]["documents"][0]["kind"] == "edited"
    assert payload["baselines"][0]["label"] == "corpus sample"


def test_undefined_scores_and_lone_surrogates_become_strict_json():
    report = score({"a\ud800": f"Half \ud83d\udc00 a pair. {TIDE[0]}"})
    report = replace(report, scores={**report.scores, "diversity": float("nan")})
    [entry] = json.loads(strict_json(build_payload({"\udfff": report})))["reports"]

    assert {tile["score"]: tile["value"] for tile in entry["tiles"]}["diversity"] is None
    assert len(entry["documents"][0]["text"]) == len(report.documents[0].text)


@pytest.mark.slow
def test_reports_on_one_corpus_share_its_text_and_baseline():
    one = build_payload({"a": demo_report()})
    two = build_payload({"a": demo_report(), "b": demo_report()})

    assert two["quotes"] == one["quotes"]
    assert len(two["baselines"]) == 1
    assert two["key"] != one["key"]


def test_each_copied_source_lists_the_predictions_that_hold_its_text():
    sources = build_payload({"a": known_report()})["reports"][0]["mostCopied"]

    assert {s["id"]: (s["predictions"], s["positions"]) for s in sources} == {
        "tide": (4, [1, 2, 3, 4]),
        "bread": (1, [1]),
        "comet": (1, [1]),
    }


@pytest.mark.slow
def test_a_sentence_held_by_a_thousand_documents_lists_a_few_and_counts_all():
    payload = build_payload({"a": score([TIDE[0]], [TIDE[0]] * 1000)})
    [detail] = unpack(payload["details"])

    assert detail["sentences"][0]["neighbors"][0]["containing"] == [1000, "0", "1", "2", "3", "4"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("size", "omitted"), [(250_000, "neighbours after the nearest"), (60_000, "opening words")]
)
def test_a_payload_keeps_to_its_size_and_says_what_it_left_out(abstracts, size, omitted):
    payload = build_payload({"a": abstracts}, size=size)
    documents = payload["reports"][0]["documents"]

    assert size / 2 < len(strict_json(payload)) <= size
    assert omitted in " ".join(payload["omissions"])
    assert all(document["scores"]["distinctiveness"] is not None for document in documents)
    assert all(document["detail"] is not None for document in documents[-3:])


@pytest.mark.parametrize("wrong", [lambda r: r, lambda r: {}, lambda r: [r], lambda r: {"a": 1}])
def test_anything_but_named_reports_is_refused_with_an_example(wrong):
    with pytest.raises(InputError, match="'my model': report"):
        build_payload(wrong(known_report()))


def test_no_text_can_close_the_files_script_element(tmp_path):
    write_html({HOSTILE: score({HOSTILE: HOSTILE})}, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")

    assert page.count("</script") == page.count("<script") == 2
    assert "<!--" not in page


def test_a_file_that_cannot_be_written_leaves_nothing_behind(tmp_path):
    (tmp_path / "taken").mkdir()
    with pytest.raises(StorageError):
        write_html({"a": known_report()}, tmp_path / "taken")
    assert [path.name for path in tmp_path.iterdir()] == ["taken"]


def test_the_module_opens_with_its_manual_and_imports_nothing():
    lines = view_module().splitlines()

    assert lines[0] == "/**"
    assert [line for line in lines if line.startswith(("import ", "export "))] == [
        "export default { render };"
    ]


def test_a_widgets_text_form_quotes_no_text():
    assert repr(make_widget({"epoch 1": known_report()})) == "Explorer(['epoch 1'])"


def test_a_widget_without_anywidget_names_the_extra(monkeypatch):
    hosts._widget_class.cache_clear()
    monkeypatch.setitem(sys.modules, "anywidget", None)
    with pytest.raises(MissingDependencyError, match=r"\[notebook\]"):
        known_report().widget()


def test_importing_the_explorer_loads_nothing_heavy():
    heavy = {"anywidget", "gradio", "pandas", "scipy", "torch", "faiss"}
    code = f"import sys, genx_metric.explorer; print(sorted({heavy} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_the_plot_gets_both_its_axes_when_only_one_score_was_asked_for():
    payload = build_payload({"one": score([" ".join(TIDE)], metrics=["distinctiveness"])})

    [document] = payload["reports"][0]["documents"]
    assert document["scores"]["diversity"] == pytest.approx(1 / 3)


def test_a_commands_badge_takes_the_place_of_the_decision():
    report, badge = known_report(), ("pass", 'The rate in "my own words" is within the limit.')
    for redact, quoted in ((False, '"my own words"'), (True, "“…”")):
        [top] = build_payload({"a": report}, max_rate=0.01, badge=badge, redact=redact)["reports"]
        sentence = f"The rate in {quoted} is within the limit."
        assert top["decision"] == {"outcome": "pass", "sentence": sentence}
        assert top["summary"] == report.summary
