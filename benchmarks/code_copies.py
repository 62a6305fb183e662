"""How well copied code is found: python -m benchmarks.code_copies"""

import random
import sys
import warnings

from benchmarks import code_samples as samples
from genx_metric import Index, analyze
from genx_metric.text.code import find_code
from tests.support import shared_rows

CORPUS_SIZE, QUERIES, MIN_TOKENS = 3000, 400, 30
OTHER_PACKAGES = ["networkx", "nltk", "rich", "tornado", "jinja2"]


class Judge:
    """GenX's whole verdict. The rules for code use no vectors, so TF-IDF stands in for a model."""

    def __init__(self, corpus):
        self.corpus, self._index = corpus, Index.build(corpus, encoder="tfidf", progress=False)

    def show(self, name, texts):
        documents = analyze(texts, self._index, progress=False).documents
        flagged = sum(bool(document.memorized) for document in documents) / len(texts)
        by_tokens = sum("tokens of code" in (d.reason or "") for d in documents) / len(texts)
        print(f"| {name} | {len(texts)} | {flagged:.1%} | {by_tokens:.1%} |", flush=True)
        return flagged


def tokens(text):
    return [token.text for block in find_code(text, "code") for token in block.tokens]


def functions_of(files, split, count):
    """Functions that are long enough and distinct, from the first files that have so many."""
    found = {}
    for text in files:
        if len(found) >= count:
            break
        found |= {key: f for f in split(text) if len(key := tuple(tokens(f))) >= MIN_TOKENS}
    return found


def sampled_functions(files, split):
    """The same, drawn from all the files."""
    functions = [function for text in files for function in split(text)]
    random.Random(0).shuffle(functions)
    return functions_of(functions, lambda function: [function], QUERIES + 50)


def some(texts):
    return random.Random(0).sample(texts, min(QUERIES, len(texts)))


def language(name, files, split, rename, unrelated=()):
    """Corpus and unseen functions come from different files. Exact repeats are not unseen."""
    if not files:
        print(f"| {name}: no source is installed | 0 | |")
        return None
    files = random.Random(0).sample(files, len(files))
    corpus = functions_of(files[: 3 * len(files) // 4], split, CORPUS_SIZE)
    unseen = sampled_functions(files[3 * len(files) // 4 :], split)
    judge = Judge(list(corpus.values()))
    name = f"{name} ({len(corpus):,} in the corpus)"
    found = judge.show(f"{name}: renamed", [rename(f) for f in some(judge.corpus)])
    judge.show(f"{name}: unseen, other files", some([unseen[k] for k in unseen if k not in corpus]))
    if others := some([*sampled_functions(unrelated, split).values()]):
        judge.show(f"{name}: unseen, other projects", others)
    return judge, found


def python():
    files = samples.python_files("pandas")
    judge, found = language(
        "Python, pandas", files, samples.python_functions, samples.rename_python
    )
    others = [text for package in OTHER_PACKAGES for text in samples.python_files(package)]
    others = some(others)
    unseen = some([*sampled_functions(others[:200], samples.python_functions).values()])
    alarms = judge.show("Python: unseen, other packages", unseen)
    judge.show("Python: unseen whole files, other packages", others[:100])
    copies = [samples.rename_python(f) for f in some(judge.corpus)[:200]]
    judge.show("Python: renamed, after an instruction", [f"Here it is.\n{f}" for f in copies])
    among = [f"{a}\n\n{f}\n\n{b}" for f, a, b in zip(copies, unseen, unseen[200:], strict=False)]
    judge.show("Python: renamed, between two unseen functions", among)
    cut = [f[: 2 * len(f) // 3] for f in copies]
    judge.show("Python: renamed, cut short", [f for f in cut if len(tokens(f)) >= MIN_TOKENS])
    whole = Judge(some(files)[:30])
    held = sampled_functions(whole.corpus, samples.python_functions).values()
    whole.show(
        "Python: renamed, from whole files", [*map(samples.rename_python, some([*held])[:200])]
    )
    return found >= 0.97 and alarms <= 0.02


def humaneval():
    solutions = [row["text"] for row in shared_rows("benchmarks/humaneval")]
    long = [text for text in solutions if len(tokens(text)) >= MIN_TOKENS]
    Judge(solutions).show("HumanEval: renamed", [*map(samples.rename_python, long)])


def other_languages():
    for name, files, unrelated in (
        ("JavaScript, npm", samples.javascript_files, samples.unrelated_javascript_files),
        ("Java, java.base", samples.java_files, samples.unrelated_java_files),
        ("C and C++, Arrow and NumPy", samples.c_files, samples.unrelated_c_files),
    ):
        language(name, files(), samples.braced_functions, samples.rename_braced, unrelated())
    language("SQL, PostgreSQL", samples.sql_files(), samples.sql_queries, samples.rename_sql)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(
        "| code | count | flagged | with copied tokens as the reason |\n| --- | --- | --- | --- |"
    )
    met = python()
    humaneval()
    other_languages()
    sys.exit(not met)
