"""all-MiniLM-L6-v2: on ONNX Runtime on a CPU, and on torch where a GPU has enough to do."""

import shutil
import sys
from collections.abc import Callable, Sequence
from functools import partial

import regex

from genx_metric._utils.notes import Note, note
from genx_metric.encoders.base import (
    DEVICE_FAULTS,
    Advance,
    Encoder,
    EncoderInfo,
    Vectors,
    device_error,
    gist,
)
from genx_metric.encoders.minilm import in_8_bits, on_cpu, published
from genx_metric.text.sentences import Window

DEFAULT_INFO = EncoderInfo("default", published.REPOSITORY, published.REVISION)
DEFAULT_NAMES = (DEFAULT_INFO.name, "all-MiniLM-L6-v2")
MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_WORTH_IMPORTING_TORCH = 4000
"""For fewer sentences, a CPU finishes in about the time that torch takes to start. If torch is
imported already, any number goes to a GPU."""
_NO_LETTER = regex.compile(r"\P{L}+")
_NOT_LATIN = regex.compile(r"\P{Latin}+")


class DefaultEncoder(Encoder):
    """The default model. Nothing is downloaded or loaded until a sentence needs it."""

    info = DEFAULT_INFO
    window = Window(published.MAX_TOKENS - 2, published.token_starts)

    def __init__(self, device: str | None = None) -> None:
        self._device = device

    def for_worker(self, device: str) -> Callable[[], Encoder]:
        return partial(DefaultEncoder, device)

    def rough(self) -> Encoder:
        return _RoughEncoder()

    def embed(self, sentences: list[str], advance: Advance) -> Vectors:
        device = self._device
        if device == "cpu" or not (device or _gpu_pays(len(sentences))):
            return on_cpu.embed(sentences, advance)
        from genx_metric.encoders.minilm import on_gpu

        try:
            vectors = on_gpu.embed(sentences, device or "cuda")
        except DEVICE_FAULTS as error:
            if device:
                raise device_error(device, error) from error
            # A GPU that nobody asked for may be full of the caller's model, or lost in a fork.
            finding = f"GenX encodes on the CPU, because the GPU cannot be used: {gist(error)}"
            note(Note(finding, "run"))
            return on_cpu.embed(sentences, advance)
        advance(len(sentences))
        return vectors


class _RoughEncoder(Encoder):
    """It runs on the CPU whatever the device, so that a GPU does not change a grade."""

    info = DEFAULT_INFO

    def embed(self, sentences: list[str], advance: Advance) -> Vectors:
        return in_8_bits.embed(sentences, advance)


def _gpu_pays(sentence_count: int) -> bool:
    worth_asking = "torch" in sys.modules or sentence_count >= _WORTH_IMPORTING_TORCH
    if not (worth_asking and shutil.which("nvidia-smi")):
        return False
    import torch

    return torch.cuda.is_available()


def script_note(info: EncoderInfo | None, texts: Sequence[str]) -> Note | None:
    """What to tell someone who gives the default model text mostly in another script."""
    if not (info and info.capabilities.english_only):
        return None
    sample = " ".join(text[:500] for text in texts[:: len(texts) // 200 + 1])
    if 2 * len(_NOT_LATIN.sub("", sample)) >= len(_NO_LETTER.sub("", sample)):
        return None
    finding = (
        "The default encoder knows only English, and this text is mostly in another script, so its "
        "distances mean little."
    )
    return Note(finding, "caveat", f'Pass encoder="{MULTILINGUAL_MODEL}" (or --encoder).')
