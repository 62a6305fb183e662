"""Asking a judge, such as a language model, about the pairs whose grade is in doubt."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import NamedTuple

from genx_metric._utils.notes import Note, note
from genx_metric._utils.progress import step
from genx_metric.config.options import require
from genx_metric.detection.leaks.overrides import (
    PAIR_GRADES,
    HashPair,
    Overrides,
    PairGrade,
    append_overrides,
    overrides_path,
    parse_override,
)
from genx_metric.errors import GenxError
from genx_metric.inputs.guard import guard_output
from genx_metric.results.overrides import JudgeCounts
from genx_metric.results.wording import counted

JudgeFunction = Callable[[str, str], object]
"""From an item's text and a row's to "same", "variant" or "none"."""

JUDGE_LIMIT = 200
"""How many pairs a judge is asked about in one run, by default."""

_FAILURES_IN_A_ROW = 10
"""After so many errors without a reply between them, the judge is taken to be down."""
_GRADE_LINE = re.compile(r"[\W_]*(?:(?:final )?(?:grade|answer)[\W_]+)?([a-z]+)[\W_]*")


class NoReplyError(Exception):
    """A judge's failure on one pair. Its message is a few words that a result may keep."""


class Question(NamedTuple):
    pair: HashPair
    item_text: str
    row_text: str
    details: dict[str, object]
    """Further keys of the line that keeps the answer."""


class Judge:
    """A function that grades pairs, how often it may be asked, and where its answers are kept."""

    def __init__(self, function: JudgeFunction, limit: int, overrides: object) -> None:
        self._function, self.limit, self._path = function, limit, overrides_path(overrides)
        self._name = str(getattr(function, "__name__", None) or type(function).__name__)
        if self._path:
            guard_output(self._path, [], name="The judge")

    @classmethod
    def of(cls, function: JudgeFunction | None, limit: int, overrides: object) -> "Judge | None":
        """Check the options `judge`, `judge_limit` and `overrides`, before any long work."""
        is_count = isinstance(limit, Integral) and not isinstance(limit, bool) and limit >= 0
        require(is_count, "judge_limit", limit, "a whole number of 0 or more")
        if function is None:
            return None
        expected = 'a function from the texts of an item and a row to "same", "variant" or "none"'
        require(callable(function), "judge", type(function), expected)
        return cls(function, int(limit), overrides)

    def ask(
        self, questions: Sequence[Question], doubtful: int, overrides: Overrides
    ) -> JudgeCounts:
        """Add each answer to the overrides, and to their file before the next question."""
        failures, answered, in_a_row = Counter[str](), 0, 0
        if self._path:
            append_overrides(self._path, [])
        with step("Asking the judge", len(questions), "pairs") as advance:
            for question in questions:
                grade, failure = self._answer(question)
                if grade:
                    self._keep(question, grade, overrides)
                    answered += 1
                else:
                    failures[failure or "a reply that is no grade"] += 1
                advance(1)
                if (in_a_row := in_a_row + 1 if failure else 0) == _FAILURES_IN_A_ROW:
                    break
        asked = answered + failures.total()
        counts = JudgeCounts(self._name, self.limit, doubtful, asked, answered, failures.total())
        self._note(counts, failures, gave_up=asked < len(questions))
        return counts

    def _answer(self, question: Question) -> tuple[PairGrade | None, str]:
        """The grade if there is one, and why there was no reply if there was none."""
        try:
            return parse_grade(self._function(question.item_text, question.row_text)), ""
        except NoReplyError as error:
            return None, str(error)
        except GenxError:
            raise
        except Exception as error:  # It is the caller's code. Its message may quote a key or a row.
            return None, type(error).__name__

    def _keep(self, question: Question, grade: PairGrade, overrides: Overrides) -> None:
        entry: dict[str, object] = {"item_hash": question.pair[0], "row_hash": question.pair[1]}
        entry |= {"grade": grade, "judge": self._name, **question.details}
        if self._path:
            append_overrides(self._path, [entry])
        overrides.add(*parse_override(entry, "The judge's answer"))

    def _note(self, counts: JudgeCounts, failures: Counter[str], *, gave_up: bool) -> None:
        if failures:
            causes = ", ".join(f"{cause} ({count:,})" for cause, count in failures.most_common())
            finding = (
                f"The judge gave no grade for {counts.unanswered:,} of "
                f"{counted(counts.asked, 'pair')}, where GenX's own stands: {causes}."
            )
            note(Note(finding, "caveat", "The next run asks about those again."))
        if left := counts.doubtful - counts.asked:
            why = f"its limit is {self.limit:,}"
            why = f"it failed {_FAILURES_IN_A_ROW} times in a row" if gave_up else why
            finding = f"The judge was not asked about {counted(left, 'pair')} in doubt, as {why}."
            advice = "Check the judge." if gave_up else "Raise judge_limit (--judge-limit)."
            note(Note(finding, "caveat", advice), quiet=not gave_up)
        if counts.answered and not self._path:
            finding = "The judge's answers are not kept, so the next run asks for them again."
            note(Note(finding, "run", "Name a file for them with overrides= (--overrides)."))


def parse_grade(reply: object) -> PairGrade | None:
    """The grade that stands alone on a reply's first or last line, after any reasoning.

    A grade within a sentence is none, since "not the same" and "none of the numbers" hold one too.

    >>> [parse_grade(reply) for reply in ("Same.", "So:\\nGrade: **none**", "Not the same", None)]
    ['same', 'none', None, None]
    """
    if not isinstance(reply, str):
        return None
    answer = reply.lower().rpartition("</think>")[2].partition("<think>")[0]
    lines = answer.strip().splitlines()
    words = {found[1] for line in lines[:1] + lines[-1:] if (found := _GRADE_LINE.fullmatch(line))}
    grades = [grade for grade in PAIR_GRADES if grade in words]
    return grades[0] if len(grades) == 1 else None
