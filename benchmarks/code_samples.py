"""Real functions from what is installed, and copies of them renamed without GenX's lexer."""

import ast
import random
import re
import shutil
import sysconfig
import textwrap
import zipfile
from pathlib import Path

PACKAGES = Path(sysconfig.get_path("purelib"))

_LITERALS = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
_COMMENTS = re.compile(rf"({_LITERALS})|/\*[\s\S]*?\*/|//.*")
_FUNCTION = re.compile(
    r"^( *)(?! |(?:if|for|while|switch|catch|else|try|do|return|synchronized|new)\b)"
    r"[\w<>\[\],*&: ]*?(\w+) ?\(([^(){};]*)\)[\w ,]*\s*\{\n(?:\1[ \t].*\n|\n)+\1\}",
    re.MULTILINE,
)
_LOCAL = re.compile(r"\b(?!return|else|case)\w[\w<>\[\]]* \*?([a-z]\w*) (?:=|of|:) ")
_PARAMETER = re.compile(r"(?!void\b)\b([a-z]\w*)(?:\[\])? *(?:=[^,]*)?(?:,|$)")
_QUERY = re.compile(r"^\s*(SELECT\b[^;]*?\bFROM\b[^;]*;)", re.MULTILINE)
_ALIAS = re.compile(r"\b(?:AS|FROM \w+|JOIN \w+) ([a-z]\w*|[A-Z]\b)")


def read(paths):
    return [path.read_text("utf-8", "replace") for path in sorted(paths) if path.is_file()]


def python_files(package):
    return read(p for p in (PACKAGES / package).rglob("*.py") if "tests" not in p.parts)


def java_files(folder="java.base/java/"):
    for archive in sorted(Path("/usr/lib/jvm").glob("*/lib/src.zip")):
        if archive.exists():
            with zipfile.ZipFile(archive) as files:
                names = [n for n in files.namelist() if n.startswith(folder)]
                return [files.read(name).decode() for name in names]
    return []


def javascript_files():
    npm = shutil.which("npm")
    return read(Path(npm).resolve().parents[1].rglob("*.js")) if npm else []


def c_files():
    folders = [PACKAGES / "pyarrow", PACKAGES / "numpy"]
    return read(
        p for folder in folders for kind in ("c", "cc", "h") for p in folder.rglob(f"*.{kind}")
    )


def unrelated_java_files():
    return java_files("java.desktop/java/awt/")


def unrelated_javascript_files():
    """Large files are bundles, which may hold npm's own dependencies."""
    return read(path for path in PACKAGES.rglob("*.js") if path.stat().st_size < 100_000)


def unrelated_c_files():
    return read([*Path("/usr/include/linux").rglob("*.h"), *Path("/usr/share").rglob("*.c")])


def sql_files():
    """A file for each query, since PostgreSQL has few files."""
    texts = read(Path("/usr/share/postgresql").rglob("*.sql"))
    return [query for text in texts for query in sql_queries(text)]


def python_functions(text):
    lines = text.split("\n")
    tops = ast.parse(text).body
    nodes = [n for top in tops for n in (top.body if isinstance(top, ast.ClassDef) else [top])]
    return [
        textwrap.dedent("\n".join(lines[node.lineno - 1 : node.end_lineno]))
        for node in nodes
        if isinstance(node, ast.FunctionDef)
    ]


def braced_functions(text):
    return [textwrap.dedent(found[0]) for found in _FUNCTION.finditer(text)]


def sql_queries(text):
    return _QUERY.findall(text)


def _new_names(names):
    words = ["item", "count", "tmp", "value", "acc", "node"]
    order = random.Random(0).sample(sorted(names), len(names))
    return {name: f"{words[i % len(words)]}{i}" for i, name in enumerate(order)}


def rename_python(code):
    """New names for functions, parameters and variables; `ast`'s layout; no docstrings."""
    tree = ast.parse(f"if 1:\n{code}" if code[0] == " " else code)
    fields = {ast.Name: "id", ast.arg: "arg", ast.FunctionDef: "name", ast.ExceptHandler: "name"}
    named = [(node, fields[type(node)]) for node in ast.walk(tree) if type(node) in fields]
    bound = {getattr(n, f) for n, f in named if not isinstance(getattr(n, "ctx", None), ast.Load)}
    names = _new_names(bound - {None})
    for node, field in named:
        setattr(node, field, names.get(getattr(node, field), getattr(node, field)))
        if isinstance(node, ast.FunctionDef) and ast.get_docstring(node) and node.body[1:]:
            del node.body[0]
    return ast.unparse(tree)


def _rename(code, names):
    names = _new_names(names)
    pattern = rf"{_LITERALS}|(?:\.\.\.|\.|->)\w+|\w+"
    return re.sub(pattern, lambda found: names.get(found[0], found[0]), code)


def rename_braced(code):
    """New names for the function and what it declares; tabs; braces on new lines; no comments."""
    header = _FUNCTION.match(code)
    bare = _COMMENTS.sub(lambda found: found[1] or "", code)
    names = {header[2], *_PARAMETER.findall(header[3])} if header else set()
    renamed = _rename(bare, {*names, *_LOCAL.findall(bare)})
    return renamed.replace("\n    ", "\n\t").replace(") {\n", ")\n{\n")


def rename_sql(code):
    """New aliases, on one line, without comments."""
    return " ".join(_rename(re.sub("--.*", "", code), set(_ALIAS.findall(code))).split())
