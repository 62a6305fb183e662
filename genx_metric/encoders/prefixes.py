"""What a model expects before each sentence when it compares two texts of one kind."""

import re
from typing import Any

_SIMILARITY_PROMPTS = ("sts", "similarity", "sentence-similarity", "text-matching", "clustering")
_DOCUMENT_PROMPTS = ("document", "passage", "corpus")
_UNDECLARED = {
    re.compile(r"(?<![a-z0-9])e5[-_](small|base|large)(?!.*instruct)"): "query: ",
    re.compile(r"nomic-embed-text|modernbert-embed"): "clustering: ",
}
"""Families whose files may name no prompt, though they were trained with one."""


def expected_prefix(model: Any, name: str) -> str:
    """The prefix for a `SentenceTransformer`. It is empty if the model has a default prompt."""
    if model.default_prompt_name is not None:
        return ""
    prompts = {key.lower(): prompt for key, prompt in model.prompts.items() if prompt}
    if declared := next(filter(None, map(prompts.get, _SIMILARITY_PROMPTS)), None):
        return declared
    base = getattr(model.model_card_data, "base_model", None)
    for family, prefix in _UNDECLARED.items():
        if any(family.search(own.lower()) for own in (name, base) if isinstance(own, str)):
            return prefix
    # A model that has a prompt for queries alone reads other text as it stands.
    return prompts.get("query", "") if any(map(prompts.get, _DOCUMENT_PROMPTS)) else ""
