import textwrap

import pytest

from genx_metric import decontaminate, find_duplicates
from genx_metric.errors import GenxWarning
from genx_metric.inputs import read_documents
from tests.scan.reading import assert_as_read
from tests.support import shared_rows


def column(name, key, count=40):
    return [" ".join(row[key].split()) for row in shared_rows(name)[:count]]


def wrapped(texts, width=72, between="\n\n"):
    return "".join(textwrap.fill(text, width) + between for text in texts)


@pytest.mark.parametrize(("width", "end"), [(72, "\n"), (40, "\r\n")])
def test_a_leak_in_wrapped_prose_is_found_and_its_paragraph_goes(width, end, save, tmp_path):
    texts, items = column("acl/test", "text", 6), column("benchmarks/gsm8k", "question", 3)
    leaky = [*texts[:2], items[0], *texts[2:5], f"{texts[5]} {items[2]}"]
    path = save("a.txt", wrapped(leaky, width).replace("\n", end))
    with pytest.warns(GenxWarning, match="each paragraph was read as one row"):
        result = decontaminate(
            path, {"quiz": items}, tmp_path / "b.txt", rephrased=False, cache=False
        )
        assert [text for text, *_ in assert_as_read(path)[0]] == leaky
    assert [(leak.item_row, leak.row) for leak in result.leaks] == [(0, 2), (2, 6)]
    assert result.output.read_bytes() == wrapped(texts[:5], width).replace("\n", end).encode()


@pytest.mark.filterwarnings("ignore:.*each paragraph")
def test_paragraphs_need_no_blank_lines_or_spaces(save, texts):
    questions = column("benchmarks/gsm8k", "question", 8)
    path = save("a.txt", wrapped(questions * 2, between="\n"))
    assert texts(path) == questions * 2
    assert find_duplicates(path, wording_only=True).clean_rows == [*range(8)]
    chinese = [text.replace(" ", "") for text in column("mix/alpaca_gpt4_zh", "output", 10)]
    found = texts(save("b.txt", wrapped(chinese, 36)))
    assert [text.replace(" ", "") for text in found] == chinese


def test_a_file_that_may_be_either_gets_no_pass(save):
    rows = [text[:80].lower() for text in column("acl/test", "text", 90)]
    with pytest.warns(GenxWarning, match="may be prose wrapped at about 80 columns"):
        result = decontaminate(
            save("a.txt", "\n".join(rows)), {"quiz": rows[:1]}, rephrased=False, cache=False
        )
    assert result.notes[0].kind == "unread"
    assert [leak.row for leak in result.leaks] == [0]


@pytest.mark.filterwarnings("ignore:.*each paragraph")
def test_prose_may_be_wrapped_at_several_widths(save, texts):
    rows = column("acl/test", "text", 30)
    content = "".join(wrapped([row], (50, 64, 79)[n % 3]) for n, row in enumerate(rows))
    assert [text.split()[:3] for text in texts(save("a.txt", content))] == [
        row.split()[:3] for row in rows
    ]


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\n\n"),
        lambda text: textwrap.indent(text, "> "),
        lambda text: "It rained.\n" * 2000 + text,
    ],
    ids=["double-spaced", "quoted", "after rows"],
)
def test_wrapped_prose_that_is_read_by_line_is_noted(change, save, texts):
    with pytest.warns(GenxWarning, match="text that spans lines was not checked"):
        texts(save("a.txt", change(wrapped(column("acl/test", "text", 30)))))


def test_predictions_stay_a_line_each(save):
    content = wrapped(column("acl/test", "text", 3))
    found = read_documents(save("a.txt", content), role="predictions")
    assert [document.text for document in found] == content.splitlines()


@pytest.mark.parametrize(
    "change",
    [
        str,
        lambda text: text.lower().rstrip(".?"),
        lambda text: text[:80],
        lambda text: text[:80].lower(),
        lambda text: textwrap.shorten(text.lower(), 80, placeholder=""),
    ],
    ids=["as written", "bare", "cut", "cut in lower case", "cut at a word"],
)
def test_rows_that_look_broken_off_stay_a_line_each(change, save, texts):
    sources = {
        "benchmarks/boolq": "question",
        "benchmarks/gsm8k": "question",
        "e2e/tgen": "prediction",
        "mix/alpaca_gpt4_zh": "output",
    }
    for name, key in sources.items():
        for count in (4, 30):
            rows = [*map(change, column(name, key, count))]
            assert texts(save("a.txt", "\n".join(rows))) == rows
