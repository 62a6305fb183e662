"""BLEU, ROUGE-L and Meteor 1.5 as the COCO caption toolkit defines them, on the text as given.

Blank text scores 0. Meteor is a Java program, which each call starts and closes. That takes about
10 seconds and up to 2 GB.
"""

import re
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING

from genx_metric.errors import GenxError, MissingDependencyError, missing_extra
from genx_metric.reference.base import MetricColumn, Row, averaged
from genx_metric.reference.lcs import lcs_length
from genx_metric.results.scores import REFERENCE_METRICS

if TYPE_CHECKING:  # The toolkit is an optional extra.
    from pycocoevalcap.bleu.bleu import Bleu

_BLEU_NAMES = [name for name in REFERENCE_METRICS["coco"] if name.startswith("Bleu")]
_BETA = 1.2
"""The weight of recall in ROUGE-L's F-measure."""
_ANSWER_LIMIT_SECONDS = 120.0
"""For one row. Meteor can search for hours when both texts repeat one word a thousand times."""
_CONTROL = re.compile("[\x00-\x1f\x85\u2028\u2029]")
"""What Java takes for the end of a line, and other control characters."""
_NUMBERS = re.compile(r"\d[\d.E -]*")


def check_installed(names: Sequence[str]) -> None:
    """Raise if one of the named scores needs the toolkit or Java, and that is missing."""
    if any(name in names for name in _BLEU_NAMES):
        _toolkit_bleu()
    if "METEOR" in names:
        _meteor_command()


def score_coco(rows: Sequence[Row], names: Sequence[str]) -> dict[str, MetricColumn]:
    """Give a column for each of the named scores, and perhaps for other orders of BLEU."""
    columns: dict[str, MetricColumn] = {}
    if any(name in names for name in _BLEU_NAMES):
        columns.update(zip(_BLEU_NAMES, _score_bleu(rows), strict=True))
    if "ROUGE_L" in names:
        columns["ROUGE_L"] = averaged([0.0 if _is_blank(row) else _rouge_l(*row) for row in rows])
    if "METEOR" in names:
        columns["METEOR"] = _score_meteor(rows)
    return columns


def _is_blank(row: Row) -> bool:
    """Whether the prediction, or every reference, is only white space."""
    return not row[0].strip() or not any(text.strip() for text in row[1])


def _toolkit_bleu() -> "Bleu":
    """The toolkit's BLEU scorer."""
    try:
        from pycocoevalcap.bleu.bleu import Bleu
    except ImportError as error:
        raise missing_extra("style='coco'", "coco") from error
    return Bleu(4)


def _score_bleu(rows: Sequence[Row]) -> list[MetricColumn]:
    """BLEU of orders 1 to 4, with the closest reference for the brevity penalty."""
    corpus, documents = _toolkit_bleu().compute_score(
        {number: list(references) for number, (_, references) in enumerate(rows)},
        {number: [prediction] for number, (prediction, _) in enumerate(rows)},
        verbose=0,
    )
    # The toolkit adds a small constant to every count, which leaves blank text just above 0.
    blank = [_is_blank(row) for row in rows]
    return [
        MetricColumn(
            0.0 if all(blank) else pooled,
            [0.0 if empty else value for empty, value in zip(blank, values, strict=True)],
        )
        for pooled, values in zip(corpus, documents, strict=True)
    ]


def _rouge_l(prediction: str, references: Sequence[str]) -> float:
    """The F-measure of the best precision and the best recall over the references."""
    # The toolkit's own function fills a Python table, which a long text takes gigabytes for.
    predicted = prediction.split(" ")
    answers = [text.split(" ") for text in references if text.strip()]
    common = [lcs_length(predicted, answer) for answer in answers]
    precision = max(common) / len(predicted)
    recall = max(length / len(answer) for length, answer in zip(common, answers, strict=True))
    if not precision:
        return 0.0
    return (1 + _BETA**2) * precision * recall / (recall + _BETA**2 * precision)


def _meteor_command() -> list[str]:
    """The command line that starts Meteor with the toolkit's settings."""
    try:
        from pycocoevalcap.meteor import meteor
    except ImportError as error:
        raise missing_extra("style='coco'", "coco") from error
    jar = Path(meteor.__file__).with_name(meteor.METEOR_JAR)
    # Otherwise the machine's locale decides how text is read and numbers are written.
    locale = ["-Dfile.encoding=UTF-8", "-Duser.language=en", "-Duser.country=US"]
    return [_java(), "-Xmx2G", *locale, "-jar", str(jar), "-", "-", "-stdio", "-l", "en", "-norm"]


def _java() -> str:
    java = shutil.which("java")
    # macOS has a `java` that only says that Java is not installed.
    if java and subprocess.run([java, "-version"], capture_output=True).returncode == 0:
        return java
    raise MissingDependencyError(
        "METEOR in style='coco' needs Java, and no working `java` is on PATH. Install one "
        "(apt install default-jre-headless, brew install openjdk, or conda install -c conda-forge "
        "openjdk), or leave METEOR out of `metrics`."
    )


def _score_meteor(rows: Sequence[Row]) -> MetricColumn:
    """Meteor of the statistics pooled over all rows, and of each row alone."""
    with _running_meteor() as meteor:
        statistics = [
            meteor.ask(["SCORE", *map(_field, references), _field(prediction)], f"row {number}")[0]
            for number, (prediction, references) in enumerate(rows)
        ]
        scores = meteor.ask(["EVAL", *statistics], "the totals", line_count=len(rows) + 1)
    *documents, corpus = map(float, scores)
    return MetricColumn(corpus, documents)


def _field(text: str) -> str:
    """Text that cannot end its line or its field. The toolkit drops `|||` from predictions too."""
    return _CONTROL.sub(" ", text).replace("|||", "").replace("  ", " ")


class _MeteorProcess:
    """A running Meteor, which reads one request a line and answers in lines of numbers.

    The toolkit's own wrapper is not used: it passes newlines on, waits for ever for an answer,
    never reads Java's standard error, and deadlocks in `__del__` after any exception.
    """

    def __init__(self, process: "subprocess.Popen[bytes]", errors: IO[bytes]) -> None:
        self._process = process
        self._errors = errors
        self._timed_out = False

    def ask(self, fields: Sequence[str], subject: str, *, line_count: int = 1) -> list[str]:
        assert self._process.stdin and self._process.stdout
        watchdog = threading.Timer(_ANSWER_LIMIT_SECONDS, self._give_up)
        watchdog.start()
        try:
            # If Java has died, the read below finds that out and reports why.
            with suppress(OSError):
                self._process.stdin.write(" ||| ".join(fields).encode() + b"\n")
                self._process.stdin.flush()
            return [
                self._checked(self._process.stdout.readline(), subject) for _ in range(line_count)
            ]
        finally:
            watchdog.cancel()

    def _give_up(self) -> None:
        self._timed_out = True
        self._process.kill()

    def _checked(self, line: bytes, subject: str) -> str:
        answer = line.decode(errors="replace").strip()
        if _NUMBERS.fullmatch(answer):
            return answer
        if self._timed_out:
            reason = f"no answer in {_ANSWER_LIMIT_SECONDS:g} seconds"
        else:
            self._errors.seek(0)
            reason = repr(answer or self._errors.read(300).decode(errors="replace").strip())
        raise GenxError(
            f"Java's Meteor failed on {subject}: {reason}. It needs 2 GB of memory, and cannot "
            "align very long or repetitive pairs of texts. Shorten them, leave METEOR out of "
            "`metrics`, or use style='huggingface'."
        )


@contextmanager
def _running_meteor() -> Iterator[_MeteorProcess]:
    # Standard error goes to a file, because a full pipe would block Java.
    with tempfile.TemporaryFile() as errors:
        pipe = subprocess.PIPE
        process = subprocess.Popen(_meteor_command(), stdin=pipe, stdout=pipe, stderr=errors)
        try:
            yield _MeteorProcess(process, errors)
        finally:
            process.kill()
            with suppress(OSError):
                process.communicate()
