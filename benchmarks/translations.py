"""How well and how fast translated leaks are found.

    python -m benchmarks.translations quality [--items 400] [--pairs msvamp xquad problems]
    python -m benchmarks.translations ordinary
    python -m benchmarks.translations cost FOLDER [--megabytes 300]

`quality` uses the shipped grader, which was fitted on these languages. For the rates with each
language left out, run scripts.fit_translation_grader. `cost` compares the CPU time of new
processes, and exits with 1 if a target is missed.
"""

import argparse
import json
import random
import sys
import time
import warnings
from pathlib import Path

from benchmarks.leak_labels import rows
from benchmarks.measuring import check, in_new_process
from benchmarks.translation_cases import ordinary_rows, parallel, texts, with_other_numbers
from genx_metric import decontaminate
from genx_metric.encoders.default import MULTILINGUAL_MODEL
from tests.support import shared_path

ENGLISH_FILES = "wikipedia", "c4", "dolly", "lima", "leetcode", "math_train", "dpo_mix"


def leaks(corpus, items):
    options = {"rephrased": False, "translated": True, "progress": False, "cache": False}
    return decontaminate(corpus, {"items": items}, **options).leaks


def share(corpus, items, *grades):
    """Of the rows, those that leak the item at their own position with one of some grades."""
    own = {k.row for k in leaks(corpus, items) if k.item_row == k.row and k.grade in grades}
    return len(own) / len(corpus)


def among_others(translated, others, seed):
    """Each text in the middle of a row of other sentences in its language."""
    pick = random.Random(seed).sample
    return [" ".join([*pick(others, 3), text, *pick(others, 3)]) for text in translated]


def quality(names, count):
    gsm8k, questions = rows("benchmarks/gsm8k"), parallel("xquad")
    print("pairs     language   found    same in a page reversed variant  others")
    for name in names:
        items, translations = parallel(name)
        step = max(1, len(items) // count)
        own = items[::step]
        changed = [with_other_numbers(item, seed) for seed, item in enumerate(own)]
        differ = [n for n, item in enumerate(own) if changed[n] != item]
        for language, every in translations.items():
            corpus = every[::step]
            grades = [k.grade for k in leaks(corpus, own) if k.item_row == k.row]
            filler = parallel("msvamp") if name == "xquad" else questions
            around = filler.translations.get(language) or parallel("xquad").translations.get(
                language
            )
            # SVAMP's problems are variants of one another, so its others are GSM8K's.
            others = leaks(every[1::2], items[::2]) if name == "xquad" else leaks(every, gsm8k)
            shares = [
                len(grades) / len(own),
                grades.count("same") / len(own),
                around and share(among_others(corpus, around, 0), own, "same", "variant"),
                share(own, corpus, "same", "variant"),
                share([corpus[n] for n in differ], [changed[n] for n in differ], "variant"),
                len({leak.row for leak in others}) / len(every) * (1 + (name == "xquad")),
            ]
            cells = ("-" if value is None else f"{value:.1%}" for value in shares)
            print(f"{name:<9} {language:<8}", *(f"{cell:>7}" for cell in cells), flush=True)


def ordinary():
    corpus = ordinary_rows()
    for name in ("gsm8k", "truthfulqa", "mmlu"):
        gone = {leak.row for leak in leaks(corpus, rows(f"benchmarks/{name}"))}
        print(f"{len(gone)} of {len(corpus):,} ordinary Chinese rows go for {name}", flush=True)


def scan_seconds(path, translated):
    warnings.simplefilter("ignore")
    benchmark = {"gsm8k": shared_path("benchmarks/gsm8k.jsonl.gz")}
    started = time.process_time()
    decontaminate(path, benchmark, translated=translated, progress=False)
    return time.process_time() - started


def encoding_seconds(sample):
    """It reads only a row's first 128 word pieces, and loading it is not counted."""
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(MULTILINGUAL_MODEL, device="cpu")
    started = time.process_time()
    model.encode(sample)
    return time.process_time() - started


def written(path, corpus):
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in corpus))
    return path


def cost(folder, megabytes):
    folder.mkdir(parents=True, exist_ok=True)
    english = [text for name in ENGLISH_FILES for text in texts(f"mix/{name}")]
    path = written(
        folder / "english.jsonl", english * (1 + megabytes * 10**6 // len("".join(english)))
    )
    in_new_process(scan_seconds, written(folder / "warm.jsonl", ordinary_rows()[:50]), True)
    plain, translated = (in_new_process(scan_seconds, path, option) for option in (False, True))
    met = [check("English", f"{translated:.1f} s / {plain:.1f} s", translated / plain, ("<=", 1.3))]
    problems = [text for own in parallel("msvamp").translations.values() for text in own]
    for name, corpus in (("Chinese", ordinary_rows()), ("Other maths", problems)):
        sample = random.Random(0).sample(corpus, 200)
        encoding = in_new_process(encoding_seconds, sample) * len(corpus) / len(sample)
        scan = in_new_process(scan_seconds, written(folder / "foreign.jsonl", corpus), True)
        met.append(check(name, f"{encoding:.0f} s / {scan:.1f} s", encoding / scan, (">=", 20)))
    return all(met)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("quality", "ordinary", "cost"))
    parser.add_argument("folder", type=Path, nargs="?", default=Path("translation-benchmark"))
    parser.add_argument("--items", type=int, default=400)
    parser.add_argument("--pairs", nargs="+", default=["problems", "msvamp", "xquad"])
    parser.add_argument("--megabytes", type=int, default=300)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    if args.what == "quality":
        quality(args.pairs, args.items)
    elif args.what == "ordinary":
        ordinary()
    elif not cost(args.folder, args.megabytes):
        sys.exit(1)


if __name__ == "__main__":
    main()
