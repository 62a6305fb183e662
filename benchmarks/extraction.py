"""`find_extractable` against greedy `generate`: the same results, and how much sooner.

python -m benchmarks.extraction

The examples are ACL abstracts, of which the model recites none, so a tenth of them go on with the
model's own greedy continuation instead, which it must recite. Both ways get the same batch size.
"""

import argparse
import sys
import time

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks.measuring import check
from genx_metric import find_extractable
from tests.support import shared_rows

TOKENS = 50


def generate(model, prefixes, batch_size):
    rows = []
    for batch in torch.tensor(prefixes, device=model.device).split(batch_size):
        mask = torch.ones_like(batch)
        output = model.generate(batch, attention_mask=mask, max_new_tokens=TOKENS, do_sample=False)
        rows += output[:, TOKENS:].tolist()
    return rows


def make_corpus(model, tokenizer, count, batch_size):
    abstracts = (tokenizer.encode(row["text"]) for row in shared_rows("acl/test")[: 3 * count])
    rows = [ids[: 2 * TOKENS] for ids in abstracts if len(ids) >= 2 * TOKENS][:count]
    own = generate(model, [ids[:TOKENS] for ids in rows[::10]], batch_size)
    for ids, continuation in zip(rows[::10], own, strict=True):
        if len(continuation) == TOKENS and tokenizer.eos_token_id not in continuation:
            ids[TOKENS:] = continuation
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="distilbert/distilgpt2")
    parser.add_argument("--examples", type=int, default=192)
    parser.add_argument("--batch-size", type=int, default=16)
    parser.add_argument("--repetition-penalty", type=float, help="put in the generation config")
    parser.add_argument("--cpu-time", action="store_true", help="for a machine that is not quiet")
    args = parser.parse_args()
    clock = time.process_time if args.cpu_time else time.perf_counter
    tokenizer = AutoTokenizer.from_pretrained(args.model)
    model = AutoModelForCausalLM.from_pretrained(args.model, dtype=torch.float32)
    model.generation_config.update(
        pad_token_id=tokenizer.eos_token_id, repetition_penalty=args.repetition_penalty
    )
    rows = make_corpus(model, tokenizer, args.examples, args.batch_size)
    options = {"sample": None, "batch_size": args.batch_size, "progress": False}
    find_extractable(model, rows[:1], tokenizer, **options)  # Imports are not timed.

    started = clock()
    found = find_extractable(model, rows, tokenizer, **options)
    ours, started = clock() - started, clock()
    written = generate(model, [ids[:TOKENS] for ids in rows], args.batch_size)
    theirs = clock() - started

    expected = [ids[TOKENS:] == own for ids, own in zip(rows, written, strict=True)]
    same = sum(e.exact == exact for e, exact in zip(found.examples, expected, strict=True))
    near = sum(e.continuation is not None and not e.exact for e in found.examples)
    print(f"{len(rows)} examples: generate recites {sum(expected)}; {near} near misses")
    met = [
        check("agreement", f"{same} / {len(rows)}", same / len(rows), (">=", 1)),
        check("speed", f"generate {theirs:.1f} s / GenX {ours:.1f} s", theirs / ours, (">=", 2)),
    ]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
