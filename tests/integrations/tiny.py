"""Tiny random models and a small tokenizer, for tests and for the processes that they start."""

import json
from functools import cache

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import (
    AutoTokenizer,
    DataCollatorForSeq2Seq,
    GPT2Config,
    GPT2LMHeadModel,
    LlamaConfig,
    LlamaForCausalLM,
    PreTrainedTokenizerFast,
    Seq2SeqTrainer,
    Seq2SeqTrainingArguments,
    T5Config,
    T5ForConditionalGeneration,
    Trainer,
    TrainingArguments,
    set_seed,
)

from genx_metric import demo

DOCUMENTS = [json.loads(line)["text"] for line in demo.CORPUS.read_text("utf-8").splitlines()]
TEXTS = [text.split(". ")[0] + "." for text in DOCUMENTS[:8]]
PROMPTS = [" ".join(text.split()[: 2 + row % 3]) for row, text in enumerate(TEXTS[:5])]
PAD, END = 0, 1

# On matrices this small, threads only wait for each other, and on a busy machine for long.
torch.set_num_threads(1)


@cache
def _vocabulary():
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=1200, special_tokens=["<pad>", "</s>"], show_progress=False
    )
    tokenizer.train_from_iterator(DOCUMENTS + TEXTS * 20, trainer)
    return tokenizer.to_str()


def tokenizer():
    backend = Tokenizer.from_str(_vocabulary())
    return PreTrainedTokenizerFast(tokenizer_object=backend, pad_token="<pad>", eos_token="</s>")


def causal_model(positions=256, width=32):
    set_seed(0)
    ids = {"pad_token_id": PAD, "eos_token_id": END, "bos_token_id": None}
    size = {"n_embd": width, "n_layer": 1, "n_head": 2, "n_positions": positions}
    return GPT2LMHeadModel(GPT2Config(vocab_size=1200, **size, **ids))


@cache
def chat_tokenizer():
    """SmolLM2's, with its chat template. It is shared, so change only a copy."""
    return AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")


def chat_model(vocabulary=49152, positions=256):
    """A Llama for `chat_tokenizer`."""
    set_seed(0)
    ids = {"bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 2, "tie_word_embeddings": True}
    size = {"hidden_size": 16, "intermediate_size": 32, "max_position_embeddings": positions}
    layers = {"num_hidden_layers": 2, "num_attention_heads": 2}
    return LlamaForCausalLM(LlamaConfig(vocab_size=vocabulary, **size, **layers, **ids))


def seq2seq_model():
    set_seed(0)
    ids = {"pad_token_id": PAD, "eos_token_id": END, "decoder_start_token_id": PAD}
    size = {"d_model": 32, "d_kv": 16, "d_ff": 32, "num_layers": 1, "num_heads": 2}
    return T5ForConditionalGeneration(T5Config(vocab_size=1200, **size, **ids))


def always_says(model, token):
    """Make one token certain, whatever the weights become."""

    def favour(module, inputs, logits):
        return logits + 1000 * torch.nn.functional.one_hot(torch.tensor(token), logits.shape[-1])

    model.lm_head.register_forward_hook(favour)
    return model


def _arguments(folder, changes):
    return {
        "output_dir": str(folder),
        "max_steps": 4,
        "learning_rate": 1e-2,
        "per_device_train_batch_size": 4,
        "per_device_eval_batch_size": 3,
        "eval_strategy": "steps",
        "eval_steps": 2,
        "logging_steps": 1,
        "save_strategy": "no",
        "use_cpu": True,
        "disable_tqdm": True,
        "report_to": "none",
        **changes,
    }


def causal_trainer(folder, callbacks, *, model=None, kind=Trainer, **changes):
    words = tokenizer()
    rows = [{"input_ids": [*ids, END], "labels": [*ids, END]} for ids in words(TEXTS)["input_ids"]]
    return kind(
        model=model or causal_model(),
        args=TrainingArguments(**_arguments(folder, changes)),
        train_dataset=rows,
        eval_dataset=rows[:4],
        data_collator=DataCollatorForSeq2Seq(tokenizer()),
        processing_class=words,
        callbacks=callbacks,
    )


def seq2seq_trainer(folder, compute_metrics, *, model=None, **changes):
    words = tokenizer()
    rows = [{"input_ids": ids[:3], "labels": [*ids, END]} for ids in words(TEXTS)["input_ids"]]
    changes = {"predict_with_generate": True, "generation_max_length": 12, **changes}
    return Seq2SeqTrainer(
        model=model or seq2seq_model(),
        args=Seq2SeqTrainingArguments(**_arguments(folder, changes)),
        train_dataset=rows,
        eval_dataset=rows[:7],
        data_collator=DataCollatorForSeq2Seq(words),
        processing_class=words,
        compute_metrics=compute_metrics,
    )


def sft_trainer(
    folder, callbacks, rows, *, model=None, tokenizer=None, peft_config=None, **changes
):
    """TRL's trainer, by default on SmolLM2's tokenizer. It is evaluated on its first three rows."""
    from datasets import Dataset
    from trl import SFTConfig, SFTTrainer

    rows = Dataset.from_list(rows) if isinstance(rows, list) else rows
    usual = {"max_steps": 1, "eval_steps": 1, "bf16": False, "gradient_checkpointing": False}
    return SFTTrainer(
        model=model or chat_model(),
        args=SFTConfig(**_arguments(folder, {**usual, "max_length": 200, **changes})),
        train_dataset=rows,
        eval_dataset=rows.take(3),
        processing_class=tokenizer or chat_tokenizer(),
        callbacks=callbacks,
        peft_config=peft_config,
    )


def history(trainer, key):
    return [entry[key] for entry in trainer.state.log_history if key in entry]
