"""All bytes of each command's redacted page, where ids, columns and names are text or secrets."""

import json
import re
from pathlib import Path

import pytest

from genx_metric.cli import main
from genx_metric.render import view_module
from tests.explorer.kinds import ADDRESS, KEY, MEMO, QUESTION
from tests.explorer.leaks import TANK
from tests.explorer.samples import BREAD, COMET, TIDE
from tests.render.test_payload import unpack
from tests.render.test_redaction import payload_of

pytestmark = pytest.mark.filterwarnings("ignore::genx_metric.GenxWarning")

COLUMN, FILE = "Zorana will resign in March", "Zorana owes us forty thousand"
PASSWORD, PHONE = "Vexel42", 4155550132
TRAINING = {
    QUESTION: QUESTION,
    KEY: MEMO,
    ADDRESS: " ".join(TIDE),
    PHONE: TANK,
    PASSWORD: f"{BREAD[0]} The oven's password: {PASSWORD}",
    "faint-green-comet": COMET,
}
TELLING = [
    *("zorana", "resign", "owes", "vexel", str(PHONE), KEY[-8:].lower(), "holt", "acme", "comet"),
    *("marisol", "apricots", "copper", "ferry", "dough", "staging", "how many apr", "forty thou"),
]


def whole_bytes(path):
    """The file, and its payload as it is once unescaped and unpacked, less the view's source."""
    payload = payload_of(path)
    unpacked = payload | {name: unpack(payload[name]) for name in ("details", "quotes")}
    for name in ("details", "quotes"):  # Letters of Base64 can spell a word by chance.
        chunks = "|".join(map(re.escape, payload[name]["chunks"]))
        path.write_text(re.sub(chunks, "", path.read_text("utf-8")), "utf-8")
    page = path.read_text("utf-8").replace(view_module(), "")
    return (page + json.dumps(unpacked, ensure_ascii=False)).lower()


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [{"id": name, "text": text, COLUMN: BREAD[1]} for name, text in TRAINING.items()]
    Path("shards").mkdir()
    for name in (f"shards/{FILE}", f"shards/{KEY}", "shards/part-2", FILE, "plain"):
        Path(f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))


AGAINST = ["--corpus", "shards", "--encoder", "tfidf", "--no-cache"]
COMMANDS = {
    "score": [f"{FILE}.jsonl", *AGAINST, "--fail-on-secrets", "--fail-above", "0.1"],
    "compare": [f"{FILE}.jsonl", f"shards/{KEY}.jsonl", "plain.jsonl", *AGAINST],
    "contamination": [f"{FILE}.jsonl", *AGAINST, "--fail-above", "0.1"],
    "decontaminate": [
        *("shards", "--wording-only", "--no-cache", "--fail-above", "0", "--column", "text"),
        *(f"--against={name}=plain.jsonl#text" for name in ("quiz", "Marisol-packs", PASSWORD)),
        f"--against={FILE}.jsonl",
    ],
}


@pytest.mark.slow
@pytest.mark.parametrize("command", COMMANDS)
def test_no_byte_of_a_redacted_page_is_text_or_a_secret(files, command):
    found = []
    for flags in ([], ["--redact"]):
        assert main([command, *COMMANDS[command], "--quiet", "--html", "page.html", *flags]) < 2
        page = whole_bytes(Path("page.html"))
        found.append([word for word in TELLING if word in page])

    assert len(found[0]) > len(TELLING) * 0.7 and found[1] == []
    assert '"row 0"' in page
    plain = {"compare": ["plain"], "decontaminate": ["quiz", "part-2.jsonl"]}.get(command, [])
    assert all(name in page for name in plain)


@pytest.mark.parametrize("command", ["dedupe", "impact"])
def test_the_other_commands_write_no_page(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    assert "--html" not in capsys.readouterr().out, "Add this command to COMMANDS."
