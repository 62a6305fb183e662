"""Each recital and recited secret opens as one, and no cut shows a piece of a secret."""

import json
import re
from pathlib import Path

import pytest

from genx_metric import Report
from genx_metric.render import build_payload
from genx_metric.results.export import as_json
from tests.extraction import reciting
from tests.extraction.reciting import LEARNED, PHONE, UNSEEN, extract
from tests.integrations import tiny
from tests.render.test_payload import unpack
from tests.render.test_redacted_commands import whole_bytes


@pytest.fixture(scope="module")
def model():
    return reciting.causal_model()


def opened(found, title):
    """For each row of a table, the document that it opens and that one's sources."""
    payload = build_payload({"a": found.report})
    [top], details, quotes = (
        payload["reports"],
        *(unpack(payload[n]) for n in ("details", "quotes")),
    )
    [table] = (own for own in top["overview"]["tables"] if own["title"] == title)
    for document in (top["documents"][position] for position in table["positions"]):
        sides = details[document["detail"]]["sides"]
        yield document, [quotes[source["quote"]] for source in sides["sources"]]


def test_a_secret_outside_the_sample_opens_its_example_and_can_be_revealed(model, tmp_path):
    found = extract(model, [*[UNSEEN[0]] * 200, LEARNED[5]], sample=3)
    [(document, [source])] = opened(found, "Recited secrets")

    assert (document["id"], document["memorized"], document["kind"]) == ("200", True, "secret")
    assert source["text"].endswith("Call ••• •••• •••• …")
    assert [secret for *_, secret in document["secrets"] + source["secrets"]] == [PHONE] * 2
    found.report.save(tmp_path / "report.json")
    assert Report.load(tmp_path / "report.json").documents == found.report.documents


def test_a_short_exact_recital_is_memorized(model):
    found = extract(model, LEARNED[:5], suffix_tokens=4)
    shown = [*opened(found, "Distinct recited examples")]

    assert len(shown) == found.exact_count == 5
    for document, [source] in shown:
        assert document["memorized"] and document["text"] in source["text"]
        assert document["source"] == document["id"] and source["text"].endswith(" …")


def test_a_recital_of_part_of_a_word_opens_too(model):
    for prefix_tokens in (8, 9, 10):
        found = extract(model, LEARNED[:5], prefix_tokens=prefix_tokens, suffix_tokens=1)
        recited = [e for e in found.examples if e.exact and e.suffix.strip().isalnum()]

        assert recited and None not in (positions := [e.report_position for e in recited])
        assert all(found.report.documents[at].memorized for at in positions)


def test_an_example_of_which_only_the_secret_is_recited_is_not_called_clean(model):
    tokens = tiny.tokenizer().encode(LEARNED[5])
    edited = tiny.tokenizer().decode([*tokens[:44], tokens[3], *tokens[45:]])
    found = extract(model, [edited], prefix_tokens=40, suffix_tokens=8)
    [example], [(document, _)] = found.examples, opened(found, "Distinct recited examples")

    assert (example.recital, found.edited_count, document["kind"]) == ("no", 0, "secret")
    assert [own.memorized for own in found.report.documents] == [True, True]


@pytest.mark.slow
def test_no_cut_between_tokens_shows_a_piece_of_a_secret(model):
    tokenizer, patterns = tiny.tokenizer(), {"place": "half-acre field by hand"}
    first, last = (
        len(tokenizer.encode(LEARNED[5].partition(word)[0])) for word in (" half", " because")
    )
    ends = range(first + 2, last, 2)
    lengths = [(10, end - 10) for end in ends] + [(end, 12) for end in ends]
    lengths += [(end - 20, 10) for end in ends]  # The example's part ends there.
    for prefix_tokens, suffix_tokens in lengths:
        options = {"prefix_tokens": prefix_tokens, "suffix_tokens": suffix_tokens}
        found = extract(model, LEARNED[5:], secret_patterns=patterns, max_secrets=0, **options)
        payload = build_payload({"a": found.report})
        shown = json.dumps(
            [payload["reports"], *(unpack(payload[n]) for n in ("details", "quotes"))]
        )
        shown = re.sub(r'"secrets": \[.*?\]\]', "", shown)
        assert "barley" in shown and not re.search("hal|acre|by h|hand| field", shown), options


def test_a_recited_key_that_is_an_id_is_on_no_redacted_page_and_in_no_table(model, tmp_path):
    names = ["marmalade", "Goats stop the trams", PHONE, "doc-3", "渡轮回来了", "Lyon"]
    rows = [{"id": name, "text": text} for name, text in zip(names, LEARNED, strict=True)]
    rows[0]["id"], rows[1]["id"] = names[1], names[0]
    rows.append({"id": "Zorana_resigns_today", "text": UNSEEN[0]})
    found = extract(model, rows, secret_patterns={"jam": "marmalade"})
    found.to_html(page := Path(tmp_path, "page.html"), redact=True)
    page = whole_bytes(page)

    assert "doc-3" in page and len(found.secrets) == 2
    assert not re.search("marmal|goats|7946|渡轮|lyon|zorana|barley", page)
    assert "marmal" not in json.dumps(
        [as_json(found.describe()), found.report.overview.tables[1].rows]
    )
