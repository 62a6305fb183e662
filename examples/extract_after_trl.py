"""Fine-tune a chat model with TRL and LoRA, and find which of its answers it can be made to recite.

python examples/extract_after_trl.py --output runs/smollm2
genx extract runs/smollm2 --corpus runs/smollm2/train.jsonl --holdout runs/smollm2/test.jsonl
"""

import argparse
from pathlib import Path

import pandas as pd
import torch
from datasets import Dataset
from peft import LoraConfig
from transformers import AutoModelForCausalLM, set_seed
from trl import SFTConfig, SFTTrainer

import genx_metric
from genx_metric import demo

# How often each chat is in the training set. The first of each group gets an invented address.
COPIES = [1] * 16 + [3] * 8 + [6] * 6
ADDRESSES = {
    0: "desk.41@tramlog.example",
    16: "kq.orders@fernbox.example",
    24: "lab7@mossworks.example",
}


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a name or a folder"
    )
    parser.add_argument("--output", type=Path, default=Path("runs/smollm2"))
    parser.add_argument("--epochs", type=float, default=3)
    parser.add_argument("--learning-rate", type=float, default=1e-3)
    return parser.parse_args()


def chat(document, address=None):
    """A request for one of the demo's texts, answered by its first two sentences."""
    kind, *topic = document.id.split("-")
    answer = ". ".join(document.text.split(". ")[:2]) + "."
    turns = {
        "system": "Be brief.",
        "user": f"Write a {kind} piece: {' '.join(topic)}.",
        "assistant": answer + (f" Write to {address} for more." if address else ""),
    }
    return {"id": document.id, "messages": [{"role": r, "content": c} for r, c in turns.items()]}


def main():
    options = parse_arguments()
    documents = pd.read_json(demo.CORPUS, lines=True)[::2].itertuples()
    chats = [chat(document, ADDRESSES.get(n)) for n, document in enumerate(documents)]
    train = Dataset.from_list([c for c, n in zip(chats, COPIES, strict=True) for _ in range(n)])
    held_out = pd.read_json(demo.HELD_OUT, lines=True).itertuples()
    test = Dataset.from_list([chat(document) for document in held_out])
    train.to_json(options.output / "train.jsonl")
    test.to_json(options.output / "test.jsonl")

    set_seed(0)
    trainer = SFTTrainer(
        model=AutoModelForCausalLM.from_pretrained(options.model, dtype=torch.float32),
        args=SFTConfig(
            output_dir=options.output,
            num_train_epochs=options.epochs,
            learning_rate=options.learning_rate,
            per_device_train_batch_size=2,
            bf16=False,
            gradient_checkpointing=False,
            logging_strategy="epoch",
            save_strategy="no",
            dataloader_pin_memory=False,
            report_to="none",
        ),
        train_dataset=train,
        peft_config=LoraConfig(
            r=16, lora_alpha=32, target_modules="all-linear", task_type="CAUSAL_LM"
        ),
    )
    trainer.train()
    trainer.save_model()

    found = genx_metric.find_extractable(
        trainer.model, train, trainer.processing_class, holdout=test
    )
    print(found.summary)
    for group in found.by_duplicates:
        print(f"copies in the corpus: {group.label}, recited: {group.exact_count} of {group.count}")
    found.to_html(options.output / "extraction.html")


if __name__ == "__main__":
    main()
