"""Meteor 1.5, the Java program that the COCO caption toolkit ships.

The toolkit's own wrapper is not used: it passes newlines on, waits for ever for an answer,
never reads Java's standard error, and deadlocks in `__del__` after any exception.
"""

import re
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from genx_metric.errors import GenxError, MissingDependencyError, missing_extra
from genx_metric.reference.result import Column, Row

# Meteor starts in seconds, but can search for hours when both texts repeat one word.
_ANSWER_LIMIT_SECONDS = 120.0
# What Java takes for the end of a line, and other control characters.
_CONTROL = re.compile("[\x00-\x1f\x85\u2028\u2029]")
_NUMBERS = re.compile(r"\d[\d.E -]*")


def command() -> list[str]:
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


def score_meteor(rows: Sequence[Row]) -> Column:
    """Meteor of the statistics pooled over all rows, and of each row alone."""
    with _started() as meteor:
        statistics = [
            meteor.ask(["SCORE", *map(_field, references), _field(prediction)], f"row {number}")[0]
            for number, (prediction, references) in enumerate(rows)
        ]
        scores = meteor.ask(["EVAL", *statistics], "the totals", line_count=len(rows) + 1)
    *documents, corpus = map(float, scores)
    return Column(corpus, documents)


def _field(text: str) -> str:
    """Text that cannot end its line or its field. The toolkit drops `|||` from predictions too."""
    return _CONTROL.sub(" ", text).replace("|||", "").replace("  ", " ")


class _MeteorProcess:
    """A running Meteor, which reads one request a line and answers in lines of numbers."""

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
def _started() -> Iterator[_MeteorProcess]:
    # Standard error goes to a file, because a full pipe would block Java.
    with tempfile.TemporaryFile() as errors:
        pipe = subprocess.PIPE
        process = subprocess.Popen(command(), stdin=pipe, stdout=pipe, stderr=errors)
        try:
            yield _MeteorProcess(process, errors)
        finally:
            process.kill()
            with suppress(OSError):
                process.communicate()
