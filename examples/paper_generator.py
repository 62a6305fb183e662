"""The language model of paper_experiments.py: fine-tuning, held-out loss and sampling.

Each result is kept under a hash of all that it depends on, so it is made once, and is never
taken for that of other weights, texts or settings.
"""

import hashlib
import json
import sys

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModelForCausalLM, AutoTokenizer, GenerationConfig

SAMPLING_BATCH = 50
NO_LABEL = -100


def digest(*parts):
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def weights_digest(model):
    """A name will not do: the files behind it can change."""
    found = hashlib.sha256()
    for weights in model.state_dict().values():
        found.update(weights.contiguous().numpy())
    return found.hexdigest()


def has_bfloat16(device):
    """Without the hardware's support, bfloat16 is far slower than float32."""
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    features = getattr(torch.cpu, "get_capabilities", dict)()  # older releases cannot say
    return bool(features.get("avx512_bf16") or features.get("amx_bf16"))


def write_whole(path, write):
    """An interrupted run must leave no half of a file under its real name."""
    unfinished = path.with_suffix(".unfinished")
    write(unfinished)
    unfinished.replace(path)


class Generator:
    """Trains only when asked for a result that is not kept. Ask for epochs in rising order."""

    def __init__(self, train_texts, options):
        self.options, self.epoch = options, 0
        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        self.bfloat16 = not options.float32 and has_bfloat16(self.device)
        self.tokenizer = AutoTokenizer.from_pretrained(options.model)
        self.model = AutoModelForCausalLM.from_pretrained(options.model, dtype=torch.float32)
        positions = getattr(self.model.config, "max_position_embeddings", options.max_tokens)
        self.max_tokens = min(options.max_tokens, positions)
        self.rows = self._tokenize(train_texts)
        settings = options.learning_rate, options.batch_size, options.dropout, options.seed
        key = digest(weights_digest(self.model), self.rows, settings, self.bfloat16)
        self.folder = options.output / "kept" / key
        self.folder.mkdir(parents=True, exist_ok=True)

        for module in self.model.to(self.device).modules():
            if isinstance(module, torch.nn.Dropout):
                module.p = options.dropout
        # The rate is constant, so the model at one epoch does not depend on how many follow.
        self.optimizer = torch.optim.AdamW(
            self.model.parameters(), lr=options.learning_rate, fused=True
        )

    def losses(self, epoch, texts):
        """Each text's summed loss, and its number of predicted tokens."""
        rows = self._tokenize(texts)
        return self._kept(f"losses-{digest(rows)}", epoch, lambda: self._measure(rows))

    def generations(self, epoch, temperature):
        """Whole documents, written without a prompt."""
        key = digest(self.options.generations, self.options.top_k, self.max_tokens)
        name = f"temperature-{temperature}-{key}"
        return self._kept(name, epoch, lambda: self._sample(temperature))

    def _kept(self, name, epoch, make):
        path = self.folder / f"epoch-{epoch}-{name}.json"
        if not path.exists():
            self._reach(epoch)
            print(f"Making {path}", file=sys.stderr)
            self.model.eval()
            # The samples of two rows are tested as independent, so each has its own seed.
            torch.manual_seed(int(digest(self.options.seed, epoch, name), 16))
            with torch.no_grad(), self._autocast():
                content = json.dumps(make(), indent=0)
            write_whole(path, lambda file: file.write_text(content))
        return json.loads(path.read_text())

    def _reach(self, epoch):
        saved = [n for n in range(self.epoch + 1, epoch + 1) if self._checkpoint(n).exists()]
        if saved:
            self.epoch = saved[-1]
            state = torch.load(self._checkpoint(self.epoch), self.device, weights_only=True)
            self.model.load_state_dict(state["model"])
            self.optimizer.load_state_dict(state["optimizer"])
        while self.epoch < epoch:
            self.epoch += 1
            loss = self._train_epoch()
            write_whole(self._checkpoint(self.epoch), self._save)
            if self.epoch - 1 not in self.options.epochs:
                self._checkpoint(self.epoch - 1).unlink(missing_ok=True)
            print(f"Trained epoch {self.epoch}: loss {loss:.3f}", file=sys.stderr)

    def _checkpoint(self, epoch):
        return self.folder / f"epoch-{epoch}.pt"

    def _save(self, path):
        state = {"model": self.model.state_dict(), "optimizer": self.optimizer.state_dict()}
        torch.save(state, path)

    def _train_epoch(self):
        self.model.train()
        # A seed for each epoch makes a resumed run the same as an unbroken one.
        torch.manual_seed(int(digest(self.options.seed, self.epoch), 16))
        losses = []
        for batch in torch.randperm(len(self.rows)).split(self.options.batch_size):
            with self._autocast():
                loss = self._loss([self.rows[row] for row in batch])
            loss.backward()
            torch.nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
            self.optimizer.step()
            self.optimizer.zero_grad()
            losses.append(loss.item())
        return sum(losses) / len(losses)

    def _measure(self, rows):
        return [(self._loss([row]).item() * (len(row) - 1), len(row) - 1) for row in rows]

    def _sample(self, temperature):
        end, texts = self.tokenizer.eos_token_id, []
        # In place of the model's own, which may add a top-p or a penalty.
        self.model.generation_config = GenerationConfig(
            do_sample=True,
            temperature=temperature,
            top_k=self.options.top_k,
            max_length=self.max_tokens,
            eos_token_id=end,
            pad_token_id=end,
        )
        starts = torch.full((self.options.generations, 1), end, device=self.device)
        for batch in starts.split(SAMPLING_BATCH):
            output = self.model.generate(batch, attention_mask=torch.ones_like(batch))
            texts += self.tokenizer.batch_decode(output, skip_special_tokens=True)
        return texts

    def _tokenize(self, texts):
        """The end token also starts a text, so that the model learns to write from nothing."""
        end = self.tokenizer.eos_token_id
        rows = self.tokenizer(texts, add_special_tokens=False, verbose=False)["input_ids"]
        return [[end, *row, end][: self.max_tokens] for row in rows]

    def _loss(self, rows):
        tensors = [torch.tensor(row, device=self.device) for row in rows]
        labels = pad_sequence(tensors, batch_first=True, padding_value=NO_LABEL)
        real = labels != NO_LABEL
        return self.model(labels * real, attention_mask=real, labels=labels).loss

    def _autocast(self):
        return torch.autocast(self.device, torch.bfloat16, enabled=self.bfloat16)
