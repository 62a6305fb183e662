"""The exceptions and the warning that GenX raises."""


class GenxError(Exception):
    """The base of every error that GenX raises on purpose."""


class InputError(GenxError, ValueError):
    """Texts, vectors, files or options that cannot be used as they are."""


class EncoderError(GenxError, ValueError):
    """An encoder that cannot be loaded, gives unusable vectors, or is not the index's own."""


class StorageError(GenxError, ValueError):
    """A saved index or report that is missing, damaged or too new, or that cannot be written."""


class MissingDependencyError(GenxError, ImportError):
    """A feature whose optional package or program is not installed."""


class GenxWarning(UserWarning):
    """A result that is undefined, or less reliable than it looks."""


def empty_corpus(count: int, units: str) -> InputError:
    """The error for a corpus whose `count` rows or documents have no word."""
    what = f"none of its {count:,} {units} has a word" if count else f"it has no {units}"
    return InputError(
        f"The corpus is empty: {what}. Pass the training texts, and check the text column. "
        "An iterator can be read only once."
    )


def missing_extra(feature: str, extra: str) -> MissingDependencyError:
    """The error for a feature whose packages are in an extra."""
    return MissingDependencyError(
        f"{feature} needs the extra '{extra}'. In a clone of GenX, run: pip install \".[{extra}]\""
    )
