"""The page's own HTML, scripts and styles."""

from pathlib import Path

STATIC = Path(__file__).parent / "static"


def read_static(*names: str) -> str:
    """Give the text of some files, joined."""
    return "\n".join((STATIC / name).read_text("utf-8") for name in names)
