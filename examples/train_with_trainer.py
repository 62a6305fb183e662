"""Fine-tune a language model on the demo's corpus, and watch it start to copy.

python examples/train_with_trainer.py --output runs/distilgpt2
python examples/plot_training.py runs/distilgpt2

It trains distilgpt2 on the demo's 60 documents, with a high learning rate and no dropout so that it
memorizes quickly. After each epoch it continues the first three words of 30 of them, at temperature
0.8. The demo's 24 held-out documents give the perplexity and the baseline.
"""

import argparse
from pathlib import Path

import pandas as pd
import torch
from transformers import (
    AutoModelForCausalLM,
    AutoTokenizer,
    DataCollatorForSeq2Seq,
    Trainer,
    TrainingArguments,
)

from genx_metric import GenxCallback, demo


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a name or a folder")
    parser.add_argument("--output", type=Path, default=Path("runs/distilgpt2"))
    parser.add_argument("--epochs", type=int, default=7)
    parser.add_argument("--learning-rate", type=float, default=6e-4)
    parser.add_argument("--encoder", help='GenX\'s sentence encoder, such as "tfidf"')
    return parser.parse_args()


def tokenize(texts, tokenizer):
    rows = tokenizer([text + tokenizer.eos_token for text in texts])["input_ids"]
    return [{"input_ids": row, "labels": row} for row in rows]


def main():
    options = parse_arguments()
    train_texts = pd.read_json(demo.CORPUS, lines=True)["text"].tolist()
    held_out_texts = pd.read_json(demo.HELD_OUT, lines=True)["text"].tolist()
    tokenizer = AutoTokenizer.from_pretrained(options.model)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    model = AutoModelForCausalLM.from_pretrained(options.model)
    # The aim here is to memorize, and dropout would only slow that down.
    for module in model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0

    genx = GenxCallback(
        corpus=demo.CORPUS,
        baseline=held_out_texts,
        # The first three words of every other training document.
        prompts=[" ".join(text.split()[:3]) for text in train_texts[::2]],
        generate_kwargs={"max_new_tokens": 72, "temperature": 0.8},
        batch_size=30,
        encoder=options.encoder,
        report_dir=options.output / "reports",
    )
    trainer = Trainer(
        model=model,
        args=TrainingArguments(
            output_dir=options.output,
            num_train_epochs=options.epochs,
            learning_rate=options.learning_rate,
            warmup_steps=10,
            per_device_train_batch_size=4,
            per_device_eval_batch_size=4,
            eval_strategy="epoch",
            eval_on_start=True,
            logging_strategy="epoch",
            save_strategy="no",
            dataloader_pin_memory=False,
            report_to="none",
        ),
        train_dataset=tokenize(train_texts, tokenizer),
        eval_dataset=tokenize(held_out_texts, tokenizer),
        data_collator=DataCollatorForSeq2Seq(tokenizer),  # pads the labels with -100
        processing_class=tokenizer,
        callbacks=[genx],
    )
    trainer.train()
    trainer.save_state()
    if genx.report:  # only the first process has it
        print(genx.report.summary)


if __name__ == "__main__":
    main()
