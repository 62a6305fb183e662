"""Tiny models that have learned some texts by heart, and `generate` as the independent answer."""

import copy
import warnings
from functools import cache

import torch
from transformers import DataCollatorForSeq2Seq

from genx_metric import GenxWarning, find_extractable
from genx_metric.extraction.audit import RunningAudit
from genx_metric.extraction.settings import Settings
from genx_metric.extraction.tokenization import ModelTokenizer
from tests.integrations import tiny

PHONE, UNSEEN_PHONE = "020 7946 0358", "020 7946 0172"
LEARNED = [*tiny.DOCUMENTS[:5], f"{tiny.DOCUMENTS[5]} Call {PHONE} today."]
UNSEEN = [*tiny.DOCUMENTS[10:15], f"{tiny.DOCUMENTS[15]} Call {UNSEEN_PHONE} today."]
PAIRS = [{"input": text[:30], "target": text[30:70]} for text in tiny.DOCUMENTS[:8]]
PAIRS[0]["target"] = f"Please call us today on {PHONE}."
LENGTHS = {"prefix_tokens": 10, "suffix_tokens": 40}


def learn(model, rows, steps, rate=1.5e-2):
    """Train in evaluation mode, since dropout would only slow memorizing down."""
    batch = DataCollatorForSeq2Seq(tiny.tokenizer())(rows)
    optimizer = torch.optim.Adam([p for p in model.eval().parameters() if p.requires_grad], rate)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0.3, steps)
    for _ in range(steps):
        model(**batch).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
    return model


def as_rows(texts):
    rows = ([*ids, tiny.END] for ids in tiny.tokenizer()(texts)["input_ids"])
    return [{"input_ids": ids, "labels": ids} for ids in rows]


def pair_rows(pairs):
    words = tiny.tokenizer()
    return [
        {"input_ids": words.encode(p["input"]), "labels": [*words.encode(p["target"]), tiny.END]}
        for p in pairs
    ]


@cache
def _learned(causal):
    if causal:
        return learn(tiny.causal_model(), as_rows(LEARNED), 90)
    return learn(tiny.seq2seq_model(), pair_rows(PAIRS[:4]), 150)


def causal_model():
    """It recites `LEARNED`."""
    return copy.deepcopy(_learned(True))


def seq2seq_model():
    """It recites the first four of `PAIRS`."""
    return copy.deepcopy(_learned(False))


def extract(model, corpus, tokenizer=None, **options):
    """`find_extractable`, whose warnings are also in the result's notes."""
    with warnings.catch_warnings(action="ignore", category=GenxWarning):
        return find_extractable(model, corpus, tokenizer or tiny.tokenizer(), **LENGTHS | options)


def running_audit(corpus, tokenizer=None, *, sample, causal=True):
    wrapped = ModelTokenizer(tokenizer or tiny.tokenizer())
    return RunningAudit(corpus, wrapped, Settings(sample=sample), causal=causal)


def greedy(model, example, **settings):
    """What `generate` writes after an example's prefix alone."""
    ids = torch.tensor([example.prefix_ids])
    output = model.generate(
        input_ids=ids,
        attention_mask=torch.ones_like(ids),
        max_new_tokens=len(example.suffix_ids),
        do_sample=False,
        num_beams=1,
        **settings,
    )
    return tuple(output[0, 1 if model.config.is_encoder_decoder else ids.shape[1] :].tolist())


def assert_agrees_with_generate(model, found, **settings):
    for example in found.examples:
        written, matched = greedy(model, example, **settings), example.matched_tokens
        assert example.exact == (written == example.suffix_ids)
        assert written[:matched] == example.suffix_ids[:matched]
        assert example.exact or written[: matched + 1] != example.suffix_ids[: matched + 1]
