"""Watch copying from a plain PyTorch loop, with the `evaluate` module.

python examples/plain_loop.py --epochs 3
"""

import argparse

import evaluate
import pandas as pd
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from genx_metric import demo


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a name or a folder")
    parser.add_argument("--epochs", type=int, default=7)
    parser.add_argument("--learning-rate", type=float, default=3e-4)
    parser.add_argument("--encoder", help='GenX\'s sentence encoder, such as "tfidf"')
    parser.add_argument("--html", default="report.html", help="where the last report goes")
    return parser.parse_args()


def train_epoch(model, tokenizer, optimizer, texts):
    model.train()
    for batch in torch.utils.data.DataLoader(texts, batch_size=4, shuffle=True):
        ended = [text + tokenizer.eos_token for text in batch]
        inputs = tokenizer(ended, padding=True, return_tensors="pt").to(model.device)
        labels = inputs["input_ids"].masked_fill(inputs["attention_mask"] == 0, -100)
        model(**inputs, labels=labels).loss.backward()
        optimizer.step()
        optimizer.zero_grad()


def generate(model, tokenizer, prompts):
    model.eval()
    inputs = tokenizer(prompts, padding=True, padding_side="left", return_tensors="pt")
    # The same seed each time, and training's own random numbers go on where they were.
    with torch.random.fork_rng():
        torch.manual_seed(0)
        output = model.generate(
            **inputs.to(model.device),
            do_sample=True,
            max_new_tokens=64,
            pad_token_id=tokenizer.pad_token_id,
        )
    return tokenizer.batch_decode(output, skip_special_tokens=True)


def main():
    options = parse_arguments()
    torch.manual_seed(0)
    train_texts = pd.read_json(demo.CORPUS, lines=True)["text"].tolist()
    prompts = [" ".join(text.split()[:3]) for text in train_texts[::4]]
    tokenizer = AutoTokenizer.from_pretrained(options.model)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    model = AutoModelForCausalLM.from_pretrained(options.model)
    model.to("cuda" if torch.cuda.is_available() else "cpu")
    optimizer = torch.optim.AdamW(model.parameters(), lr=options.learning_rate)

    genx = evaluate.load("genx", corpus=train_texts, encoder=options.encoder)  # indexed once
    for epoch in range(1, options.epochs + 1):
        train_epoch(model, tokenizer, optimizer, train_texts)
        # Each text starts with its prompt, which the model did not write.
        scores = genx.compute(predictions=generate(model, tokenizer, prompts), prompts=prompts)
        print(f"epoch {epoch}:", *(f"{name}={value:.3f}" for name, value in scores.items()))
    genx.report.to_html(options.html)


if __name__ == "__main__":
    main()
