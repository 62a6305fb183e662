"""Numba's cache of compiled kernels, in which a fault costs only a compilation."""

from contextlib import suppress
from functools import cache

from numba.core import caching
from numba.core.runtime import rtsys

from genx_metric._utils.notes import Note, note, warning_mode


class _ReadOnly:
    """Numba passes over a folder that it cannot write, even if the kernels are in it."""

    def ensure_cache_path(self) -> None:
        pass


class _ReadOnlyChosenFolder(_ReadOnly, caching.UserProvidedCacheLocator):
    pass


class _ReadOnlyPackageFolder(_ReadOnly, caching.InTreeCacheLocator):
    pass


class _Files(caching.CompileResultCacheImpl):
    _locator_classes = [  # noqa: RUF012
        *caching.CompileResultCacheImpl._locator_classes,
        _ReadOnlyChosenFolder,
        _ReadOnlyPackageFolder,
    ]


class KernelCache(caching.FunctionCache):
    """It bears a full disk, a damaged file and a read-only image."""

    _impl_class = _Files

    def load_overload(self, sig: object, target_context: object) -> object:
        try:
            # Numba would first import all that its compiler knows, SciPy included, in 0.3 s.
            rtsys.initialize(target_context)
            return self._load_overload(sig, target_context)
        except Exception:  # A file that is cut off or garbled may raise anything.
            self._forget()
            return None

    def save_overload(self, sig: object, data: object) -> None:
        try:
            super().save_overload(sig, data)
        except Exception:  # Its index may now name the file of an earlier version of the kernel.
            self._forget()
            _note_once()

    def _forget(self) -> None:
        with suppress(OSError):
            self.flush()


@cache
def _note_once() -> None:
    finding = "Numba cannot write its cache, so every run compiles GenX's kernels again."
    advice = (
        "Set NUMBA_CACHE_DIR to a writable folder that is kept between runs. For a read-only "
        "image, run a small job while you build it."
    )
    with warning_mode("never_raise"):
        note(Note(finding, "run", advice))
