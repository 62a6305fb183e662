"""Training under FSDP, for test_trainer_sharded.py, which starts it with `accelerate launch`."""

import json
import os
import sys
from pathlib import Path

import torch
from accelerate.state import PartialState
from accelerate.utils import DistributedType
from peft import LoraConfig, get_peft_model
from transformers import Trainer

from genx_metric import GenxCallback
from tests.integrations import tiny
from tests.integrations.tiny import PROMPTS, history


class ShardingOnCpu(Trainer):
    """Accelerate obeys the launcher's FSDP settings only on GPUs, so this claims to have them."""

    def create_accelerator_and_postprocess(self):
        PartialState().distributed_type = DistributedType.MULTI_GPU
        PartialState().device = torch.device("cpu")  # FSDP1 refuses "cpu:0"
        super().create_accelerator_and_postprocess()


def train(folder, *, lora, size=1, watched=True):
    """Any number of processes take the same steps: equally long rows, in one whole batch."""
    model = tiny.chat_model(1200)
    if lora:
        model = get_peft_model(model, LoraConfig(target_modules=["v_proj"], task_type="CAUSAL_LM"))
    # Three batches: if the processes divided them, one would wait for the other's weights.
    settings = {"generate_kwargs": {"max_new_tokens": 5}, "batch_size": 2}
    genx = GenxCallback(prompts=PROMPTS, encoder="tfidf", extract=3, **settings)
    trainer = tiny.causal_trainer(
        folder,
        [genx] if watched else [],
        model=model,
        kind=ShardingOnCpu if size > 1 else Trainer,
        per_device_train_batch_size=8 // size,
        optim="sgd",
        learning_rate=0.5,
        max_grad_norm=0,
    )
    trainer.train_dataset = [{k: v[:8] for k, v in row.items()} for row in trainer.train_dataset]
    trainer.train()
    trainer.evaluate()
    held = [getattr(w, "to_local", w.detach)() for w in trainer.model.parameters()]
    return {
        "asked": [bool(trainer.args.fsdp), trainer.is_fsdp_enabled],
        "weights": sum(weight.numel() for weight in held),
        "losses": history(trainer, "loss"),
        "scores": history(trainer, "eval_distinctiveness"),
        "rates": history(trainer, "eval_extraction_rate"),
        "texts": genx.report and [document.text for document in genx.report.documents],
    }


if __name__ == "__main__":
    folder, found = Path(sys.argv[1]), {}
    for version in sys.argv[2:]:
        os.environ["FSDP_VERSION"] = version
        os.environ["FSDP_RESHARD_AFTER_FORWARD"] = "true" if version == "2" else "FULL_SHARD"
        for name in ("full", "lora", "unwatched"):
            changes = {"lora": name == "lora", "watched": name != "unwatched"}
            found[f"{version} {name}"] = train(folder, size=2, **changes)
    (folder / f"rank-{os.environ['RANK']}.json").write_text(json.dumps(found))
    torch.distributed.destroy_process_group()
