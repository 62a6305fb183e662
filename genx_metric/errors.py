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


def missing_extra(feature: str, extra: str) -> MissingDependencyError:
    """The error for a feature whose packages are in an extra."""
    return MissingDependencyError(
        f"{feature} needs the extra '{extra}'. In a clone of GenX, run: pip install \".[{extra}]\""
    )
