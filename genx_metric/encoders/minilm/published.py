"""The default model's two files, which are all that a CPU or a GPU needs."""

from functools import cache
from typing import Any, NamedTuple

from numpy.typing import NDArray

from genx_metric.errors import EncoderError
from genx_metric.text.cleaning import replace_surrogates

REPOSITORY = "sentence-transformers/all-MiniLM-L6-v2"
REVISION = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
MAX_TOKENS = 256
WIDTH, LAYERS, HEADS = 384, 6, 12
EPSILON = 1e-12


class Published(NamedTuple):
    """A commit of a model on the Hub, and what an error says about it."""

    repository: str
    revision: str
    title: str
    size: str
    alternative: str

    def open(self, filename: str, load: Any) -> Any:
        path = self.download(filename)
        try:
            return load(path)
        except Exception as error:  # The libraries raise bare exceptions.
            raise EncoderError(
                f"{self.title.capitalize()}'s file {path} cannot be read ({error}). "
                f"Delete it with `hf cache rm model/{self.repository}`, and it is downloaded again."
            ) from error

    def download(self, filename: str) -> str:
        from huggingface_hub import hf_hub_download

        try:
            # A cached file of a pinned commit is returned without any request.
            return hf_hub_download(self.repository, filename, revision=self.revision)
        except Exception as error:  # The Hub's client passes on the errors of its HTTP library.
            raise EncoderError(
                f"Cannot download {self.title}, {self.repository} ({self.size}): {error}\n"
                f"Run once with access to huggingface.co, or {self.alternative}."
            ) from error


_FILES = Published(
    REPOSITORY,
    REVISION,
    "the default model",
    "90 MB",
    'pass encoder="tfidf" (--encoder tfidf), which needs no download',
)


def tokenize(sentences: list[str]) -> list[list[int]]:
    """Each sentence's token ids, as the model reads them."""
    encodings = _tokenizer(MAX_TOKENS).encode_batch_fast([*map(replace_surrogates, sentences)])
    return [encoding.ids for encoding in encodings]


def token_starts(text: str) -> list[int]:
    """Where each word piece of a text starts."""
    offsets = _tokenizer(None).encode(text, add_special_tokens=False).offsets
    return [start for start, _ in offsets]


def read_weights() -> dict[str, NDArray[Any]]:
    """The model's arrays, by their names in BERT."""
    from safetensors.numpy import load_file

    return _FILES.open("model.safetensors", load_file)


@cache
def _tokenizer(max_tokens: int | None) -> Any:
    from tokenizers import Tokenizer

    tokenizer = _FILES.open("tokenizer.json", Tokenizer.from_file)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    if max_tokens:  # Only pre-split sentences are ever this long.
        tokenizer.enable_truncation(max_tokens)
    return tokenizer
