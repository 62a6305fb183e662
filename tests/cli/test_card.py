import codecs
import io
import json
import shutil
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from genx_metric._utils.notes import Note
from genx_metric.cli import _parser
from genx_metric.results.card import END, START
from genx_metric.results.export import as_json, as_markdown
from genx_metric.results.overview import Column, Overview, Table
from genx_metric.results.publishing import public
from tests import manual
from tests.samples.eval_logs.make_logs import SUMS
from tests.support import ROOT
from tests.test_docs import blocks

TEMPLATE = "Work through the following harbour puzzle slowly and then state only the number. "


@pytest.fixture
def result(genx):
    overview = Overview("Extraction", "It recites “nothing”.", signature="genx:1")
    Path("a.json").write_text(json.dumps(as_json(overview)))


@pytest.mark.slow
def test_a_card_has_the_tables_and_none_of_the_text_paths_or_advice(genx, tmp_path):
    folder = tmp_path / "acme merger"
    folder.mkdir()
    rows = [{"id": "kept-private", "text": question} for question, _ in SUMS[:2]]
    (folder / "part-00000-of-00002.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (folder / "payroll.png").touch()
    Path("quiz.txt").write_text("\n".join(TEMPLATE + question for question, _ in SUMS))
    shutil.copytree(ROOT / "tests/samples/eval_logs/lm_eval", "logs")
    corpus = f"{tmp_path}/acme*"
    lines = {
        "leaks": f"decontaminate {corpus} --against quiz.txt --wording-only --table table.md",
        "test": f"contamination quiz.txt --corpus {corpus} --encoder tfidf",
        "impact": f"impact logs --corpus {corpus} --wording-only",
        "scores": f"score quiz.txt --corpus {corpus} --encoder tfidf",
    }
    printed = {name: genx(f"{line} --json").out for name, line in lines.items()}
    for name, text in printed.items():
        Path(name).write_text(text)
    card = genx(f"card {' '.join(lines)}").out
    notes = str([json.loads(text)["notes"] for text in printed.values()])

    for private in ("acme merger", "payroll", "kept-private", "harbour puzzle", "Add the others"):
        assert private in notes and private not in card
    assert "--" not in card.replace("---", "").replace(START, "").replace(END, "")
    assert Path("table.md").read_text() in card
    assert all(f"`{json.loads(text)['signature']}`" in card for text in printed.values())
    assert "| sums | exact_match, strict | all | 7 | 0.286 |" in card
    assert card.count("Not checked:") == 4 and card.count("only 1 of the 2 shards") == 4
    assert card.endswith(f"measured\n\n- What the model can be made to recite.\n\n{END}\n")
    assert MarkdownIt("gfm-like", {"linkify": False}).render(card).count("<table>") == 5


@pytest.mark.parametrize(
    ("finding", "expected"),
    [
        ("My Data/a b.txt was read as one document.", "An input was read as one document."),
        (
            "C:\\A B\\x.csv, line 3 was taken as the header.",
            "An input, line 3 was taken as the header.",
        ),
        ("When built: /a/b c/d.jsonl, line 4: it was kept.", "When built: An input: it was kept."),
        ("2 documents have the id 'case-17'.", "2 documents have the id “…”."),
        ("Cannot load /srv/models/m today.", "Cannot load … today."),
        ("Part was not read: the column 'notes' (2 of 3 rows).", None),
        ("3 hold reasoning, such as <think>...</think>, which was scored.", None),
    ],
)
def test_a_finding_loses_paths_and_quotations_and_nothing_else(finding, expected):
    assert public(finding) == (expected or finding)


def test_a_name_stays_text_and_an_encoder_loses_its_folder():
    name = f"<img src=x> [a](b) *c*\n{END}\n# d\x1b"
    table = Table("T", (Column(name, "name"), Column("Id", "id")), ((name, "id-9"),), kind="totals")
    written = as_markdown(
        Overview(
            "T",
            name,
            tables=(table,),
            notes=(Note(name, "unread", "Pass --flag."),),
            signature="genx:1|encoder:/srv/our models/e5@1a|k:1",
        )
    )
    page = MarkdownIt("gfm-like", {"linkify": False}).render(written)
    assert not any(mark in page for mark in ("<img", "<a ", "<em>", "<!--", "<h1", "\x1b", "id-9"))
    assert "`genx:1|encoder:e5@1a|k:1`" in written and "--flag" not in written


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_into_touches_only_its_own_section(genx, result, newline, encoding):
    above = f"---\nlicense: mit\n---\n\n# Café  \n\n```html\n{START}\n```\n\nUse `{END}`.\n\n"
    below = "\n\n## Licence\x0c\tno line break at the end"
    section = genx("card a.json").out

    def stored(text):
        return text.replace("\n", newline).encode(encoding)

    readme = Path("README.md")
    readme.write_bytes(stored(f"{above}{START}\nAn old table.\n{END}{below}"))
    genx("card a.json --into README.md")
    assert readme.read_bytes() == stored(above + section.rstrip() + below)
    assert "up to date" in genx("card a.json --into README.md").err
    readme.write_bytes(stored(above.rstrip()))
    genx("card a.json --into README.md")
    assert readme.read_bytes() == stored(above + section)


def test_into_makes_a_missing_file_and_keeps_a_link_and_permissions(genx, result):
    genx("card a.json --into new.md")
    assert Path("new.md").read_text("utf-8") == genx("card a.json").out
    Path("new.md").write_text("Mine.\n")
    Path("new.md").chmod(0o640)
    Path("link.md").symlink_to("new.md")
    genx("card a.json --into link.md")
    assert Path("link.md").is_symlink() and Path("new.md").stat().st_mode & 0o777 == 0o640
    assert Path("new.md").read_text("utf-8").startswith(f"Mine.\n\n{START}")


@pytest.mark.parametrize(
    ("readme", "message"),
    [
        (f"A\n{START}\nMine.\n".encode(), "on line 2)"),
        (f"Mine.\n{END}".encode(), "on line 2)"),
        (f"{END}\nMine.\n{START}\n".encode(), "on line 1, 3)"),
        (f"{START}\n{END}\nMine.\n{START}\n{END}\n".encode(), "on line 1, 2, 4, 5)"),
        (b"```sh\nnever closed\n", "never closed"),
        (b"Caf\xe9", "not UTF-8"),
    ],
)
def test_into_changes_nothing_if_its_section_is_unclear(genx, result, readme, message):
    Path("README.md").write_bytes(readme)
    assert message in genx("card a.json --into README.md", 2).err
    assert Path("README.md").read_bytes() == readme


def test_into_does_not_overwrite_a_result(genx, result):
    assert "would overwrite" in genx("card a.json --into a.json", 2).err


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"\x89PNG\xff", "not one JSON object"),
        (b'{"a": 1}\n{"a": 2}', "not one JSON object"),
        (b"[1]", "no GenX result"),
        (b'{"results": {}, "signature": "nrefs:1"}', "no GenX result"),
        (b'{"format":"genx-report"}', "saved report"),
        (b'{"signature": "genx:0.1", "notes": []}', "Run its command again with this release"),
        (b'{"signature": "genx:9", "card": {"version": 2}}', "Upgrade GenX"),
        (b'{"signature": "genx:1", "card": {"version": 1}}', "damaged"),
    ],
)
def test_a_file_that_is_no_result_is_refused(genx, result, content, message):
    Path("b.json").write_bytes(content)
    error = genx("card a.json b.json --into README.md", 2).err
    assert "b.json" in error and message in error and not Path("README.md").exists()


def test_a_result_may_be_piped_or_saved_by_powershell(genx, result, monkeypatch):
    saved = codecs.BOM_UTF16_LE + Path("a.json").read_text().encode("utf-16-le")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(saved)))
    assert genx("card -").out == genx("card a.json a.json").out
    assert "Cannot read none.json" in genx("card none.json", 2).err


def test_impact_prints_each_group_and_needs_a_corpus(genx):
    Path("scores.csv").write_text(f'question,grade\n"{SUMS[0][0]}",1\n"{SUMS[1][0]}",0\n')
    Path("rows.txt").write_text(SUMS[0][0])
    printed = genx("impact scores.csv --corpus rows.txt --metrics grade --wording-only").out
    assert "leaked 1 1.000 0.207 to 1.000" in " ".join(printed.split())
    assert "too few to tell" in printed and printed.count("no proof of cause") == 1
    assert "--corpus" in genx("impact scores.csv", 2).err


@pytest.mark.slow
def test_the_readme_s_example_goes_from_shards_to_a_card(genx):
    [example] = [own for own in blocks(ROOT / "README.md", "sh") if "genx card" in own]
    signatures = []
    for line in filter(None, (line.partition("#")[0] for line in example.splitlines())):
        command, _, output = line.removeprefix("genx ").partition(">")
        manual.make_inputs(_parser().parse_args(command.split()))
        printed = genx(command).out
        if output:
            Path(output.strip()).write_text(printed)
            signatures.append(json.loads(printed)["signature"])
    card = Path("runs/model/README.md").read_text("utf-8")
    assert len(signatures) == 4 and all(f"`{own}`" in card for own in signatures)
    assert "2 rows removed" in card and "Not measured" not in card
    assert not any(text[:30] in card for text in manual.CORPUS)
