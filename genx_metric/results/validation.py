"""Checking loaded results, since a checksum only shows that a file is as someone wrote it.

The checks raise `ValueError`, for the loader to word.
"""

from collections.abc import Callable, Mapping
from dataclasses import is_dataclass
from functools import cache
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from genx_metric.results.documents import Baseline, ScoredDocument
from genx_metric.results.report import Report

_Test = Callable[[Any], bool]
_LARGEST_NUMBER = 1e15
"""Far above any score, and low enough that no sum of them overflows."""


def check_report(report: Report) -> None:
    """Every value has its declared type, and the parts agree as views rely on."""
    _require(_Types().test(Report)(report) and len(report.documents) > 0)
    _require(report.options.get("partial", "strict") in ("strict", "paper"))
    _require(len({document.prompt is None for document in report.documents}) == 1)
    for document in report.documents:
        _check_document(document)


def check_baseline(baseline: Baseline) -> None:
    """The same for a baseline."""
    _require(_Types().test(Baseline)(baseline))
    columns = (baseline.distinctiveness, baseline.diversity, baseline.copied_fraction)
    _require(all(len(column) == len(baseline.memorized) > 0 for column in columns))


def _check_document(document: ScoredDocument) -> None:
    _require(all(0 <= s.start <= s.end <= len(document.text) for s in document.sentences))
    end = max((sentence.end for sentence in document.sentences), default=0)
    _require(all(0 <= s.start < end and s.start < s.end and s.document_ids for s in document.spans))


def _require(condition: object) -> None:
    if not condition:
        raise ValueError("a value has the wrong type or does not fit the others")


class _Types:
    """Tests made from annotations."""

    def __init__(self) -> None:
        self.test = cache(self._test)

    def _test(self, hint: Any) -> _Test:
        origin, arguments = get_origin(hint), get_args(hint)
        if hint is Any:
            return lambda _: True
        if hint is float:
            return lambda value: type(value) in (float, int) and not abs(value) > _LARGEST_NUMBER
        if origin is Literal:
            return arguments.__contains__
        if origin in (Union, UnionType):
            tests = [self.test(argument) for argument in arguments]
            return lambda value: any(test(value) for test in tests)
        if origin is tuple:
            return self._tuple(self.test(arguments[0]))
        if origin in (dict, Mapping):
            is_key, is_value = map(self.test, arguments)
            return lambda value: (
                type(value) is dict
                and all(map(is_key, value))
                and all(map(is_value, value.values()))
            )
        if is_dataclass(hint):
            fields = [(name, self.test(kind)) for name, kind in get_type_hints(hint).items()]
            return lambda value: all(test(getattr(value, name)) for name, test in fields)
        return lambda value: type(value) is hint

    @staticmethod
    def _tuple(is_item: _Test) -> _Test:
        # One long list of ids can belong to thousands of neighbours.
        passed: set[int] = set()

        def test(value: Any) -> bool:
            if id(value) not in passed and type(value) is tuple and all(map(is_item, value)):
                passed.add(id(value))
            return id(value) in passed

        return test
