"""Makes `evaluate.load("genx")` find the installed package.

`evaluate` has no registry: it looks for a script in the working folder, and then on the Hub under
names that only Hugging Face can publish. So when `evaluate.loading` is imported, its factory is
wrapped to answer that one name. This file runs at every start of Python, from genx_metric.pth, so
it imports nothing that Python has not loaded already, and no failure may escape from it.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_TARGET = "evaluate.loading"
_MARK = "_genx_hook"


def install() -> None:
    """Wrap the factory now if `evaluate` is loaded, and otherwise when it is."""
    if os.environ.get("GENX_AUTOREGISTER", "").strip().lower() in ("0", "false", "no", "off"):
        return
    if _TARGET in sys.modules:
        _wrap_factory(sys.modules[_TARGET])
    elif not any(hasattr(finder, _MARK) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Finder())


class _Finder:
    """Lets the other finders find `evaluate.loading`, and steps in once it has run."""

    _genx_hook = True

    def __init__(self) -> None:
        self._searching = False

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        if name != _TARGET or self._searching:
            return None
        self._searching = True
        try:
            from importlib.util import find_spec

            spec: Any = find_spec(name)
            spec.loader = _Loader(spec.loader)
            return spec
        except Exception:
            return None
        finally:
            self._searching = False


class _Loader:
    def __init__(self, loader: "Any") -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> "Any":
        return getattr(self._loader, name)

    def exec_module(self, module: "Any") -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _wrap_factory(module)


def _wrap_factory(loading: "Any") -> None:
    try:
        from functools import wraps

        factory, importable = loading.evaluation_module_factory, loading.ImportableModule
        if hasattr(factory, _MARK):
            return

        @wraps(factory)
        def factory_with_genx(*args: "Any", **kwargs: "Any") -> "Any":
            is_ours = (args[0] if args else kwargs.get("path")) == "genx"
            if is_ours and not os.access("genx/genx.py", os.F_OK):  # A local script comes first.
                return importable("genx_metric.integrations.metric", "installed")
            return factory(*args, **kwargs)

        setattr(factory_with_genx, _MARK, True)
        loading.evaluation_module_factory = factory_with_genx
    except Exception:  # An evaluate that has changed is left as it is.
        return
