"""`genx demo` shows each thing that GenX finds."""

from pathlib import Path

import pytest


@pytest.mark.slow
def test_the_demo_shows_every_kind_the_decision_and_the_three_jobs(genx):
    out = " ".join(genx("demo --html demo.html --redact").out.split())

    for kind in ("edited", "rephrased", "secret"):
        assert f"Memorized ({kind})" in out
    for part in ("verbatim-1 verbatim", "new-1 not memorized", "Decision: fail", "Renamed: "):
        assert part in out
    for command in ("score", "decontaminate", "extract"):
        assert f"genx {command} " in out
    assert "Forty goats" not in Path("demo.html").read_text("utf-8")
    assert "novel, distance" not in out
    assert "Recites: e-mail address" in out and "bookings.wren@" not in out


def test_the_demo_of_leaks_has_both_grades_and_a_page_for_review(genx):
    out = " ".join(genx("demo leaks --html leaks.html").out.split())

    assert "2 of 12 training rows leak 2 of 8 items" in out
    for part in ("verbatim", "rephrased", "variant", "genx card "):
        assert part in out
    assert Path("leaks.html").is_file()
