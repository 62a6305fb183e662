"""The main job on an NVIDIA GPU, beside sentence-transformers on the same one.

    python -m benchmarks.gpu

It exits with 1 if GenX encodes more slowly than its peer, or scores otherwise than on the CPU.
"""

import statistics

import numpy as np
import torch
from sentence_transformers import SentenceTransformer

from benchmarks.measuring import acl_predictions, check, distances, timed
from genx_metric import Index, analyze
from genx_metric.encoders import resolve_encoder
from genx_metric.encoders.default import DEFAULT_INFO
from tests.support import shared_path


def build_and_score(device):
    resolve_encoder(None, device).encode(["This loads the model."])
    options = {"device": device, "progress": False}
    building, index = timed(Index.build, shared_path("acl/train.jsonl.gz"), **options)
    scoring, report = timed(analyze, acl_predictions(), index, **options)
    print(f"{device}: build {building:.1f} s, 600 documents {scoring:.2f} s", flush=True)
    return index, report


def encoding_seconds(sentences, rounds=3):
    """Medians for GenX and for the peer at its best batch size, taken in turns."""
    encoder = resolve_encoder(None, "cuda")
    peer = SentenceTransformer(DEFAULT_INFO.name, revision=DEFAULT_INFO.revision, device="cuda")
    ours, theirs = [], {size: [] for size in (32, 128, 512)}
    for _ in range(rounds):
        ours.append(timed(encoder.encode, sentences, lambda count: None)[0])
        for size, times in theirs.items():
            times.append(timed(peer.encode, sentences, batch_size=size)[0])
    medians = {size: round(statistics.median(times), 2) for size, times in theirs.items()}
    print("the peer's seconds, by batch size:", medians)
    return statistics.median(ours), min(medians.values())


def main():
    index, on_gpu = build_and_score("cuda")
    print(f"{torch.cuda.get_device_name()}: peak {torch.cuda.max_memory_allocated() / 1e9:.2f} GB")
    _, on_cpu = build_and_score("cpu")
    error = np.abs(distances(on_gpu) - distances(on_cpu)).max()
    pairs = zip(on_gpu.documents, on_cpu.documents, strict=True)
    changed = sum((a.memorized, a.diversity) != (b.memorized, b.diversity) for a, b in pairs)
    ours, theirs = encoding_seconds(list(index._corpus.tables.sentences))
    met = [
        check("distances", "largest difference from the CPU's", error, ("<=", 1e-5)),
        check("verdicts and diversity", "documents that differ", changed, ("<=", 0)),
        check("encoding", f"{theirs:.2f} s over {ours:.2f} s", theirs / ours, (">=", 1)),
    ]
    torch.set_float32_matmul_precision("high")
    error = np.abs(distances(build_and_score("cuda")[1]) - distances(on_cpu)).max()
    print(f"with TF32 turned on, the largest difference is {error:.2g}")
    return not all(met)


if __name__ == "__main__":
    raise SystemExit(int(main()))
