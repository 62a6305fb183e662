"""Derives METEOR's synonym table, and copies its notice, from WordNet 3.0's database files.

Debian's `wordnet-base` puts those files in /usr/share/wordnet:

    python -m scripts.derive_wordnet /usr/share/wordnet
"""

import argparse
import gzip
from collections.abc import Iterator
from pathlib import Path

from genx_metric._utils.atomic import atomic_write
from genx_metric.errors import InputError
from genx_metric.reference.wordnet import PARTS_OF_SPEECH, TABLE_NAME, can_match

NOTICE_NAME = "WORDNET-LICENSE.txt"
# Every data file begins with the licence, in numbered and indented lines.
_NOTICE_INDENT = "  "


def derive(source: Path, target: Path) -> None:
    """Write the table and WordNet's notice into the folder `target`."""
    notice = _notice(source)
    if "WordNet 3.0" not in notice:
        raise InputError(
            f"{source} is not WordNet 3.0, which NLTK uses. Give that version's files."
        )
    lines = sorted({*_synonym_sets(source), *_irregular_forms(source)})
    with atomic_write(target / TABLE_NAME) as file:
        file.write(gzip.compress("\n".join(lines).encode(), mtime=0))
    with atomic_write(target / NOTICE_NAME) as file:
        file.write(notice.encode())


def _lines(path: Path) -> list[str]:
    return path.read_text(encoding="utf-8").splitlines()


def _notice(source: Path) -> str:
    numbered = [line for line in _lines(source / "data.adv") if line.startswith(_NOTICE_INDENT)]
    return "".join(line.strip().partition(" ")[2] + "\n" for line in numbered)


def _synonym_sets(source: Path) -> Iterator[str]:
    for part, name in PARTS_OF_SPEECH.items():
        for line in _lines(source / f"data.{name}"):
            if line.startswith(_NOTICE_INDENT):
                continue
            _offset, _file, _type, count, *fields = line.split()
            # Lemmas alternate with sense numbers, and an adjective may end in a marker: "(p)".
            lemmas = {field.partition("(")[0] for field in fields[: 2 * int(count, 16) : 2]}
            if any(map(can_match, lemmas)):
                yield " ".join([part, *sorted(lemmas)])


def _irregular_forms(source: Path) -> Iterator[str]:
    for part, name in PARTS_OF_SPEECH.items():
        # Where a form is listed twice, NLTK keeps the last line.
        by_form = {line.split()[0]: line.strip() for line in _lines(source / f"{name}.exc")}
        yield from (f"{part}! {line}" for line in by_form.values())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Derive METEOR's synonym table.")
    parser.add_argument("source", type=Path, help="the folder of WordNet 3.0's data.* and *.exc")
    derive(parser.parse_args().source, Path(__file__).parents[1] / "genx_metric/reference/data")
