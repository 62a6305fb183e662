"""Source code in a text: where it is, its tokens, and how two pieces of it align."""

from genx_metric.text.code.blocks import CodeBlock, TextType, find_code
from genx_metric.text.code.comparison import align_code, code_similarity, has_same_code, same_tokens

__all__ = [
    "CodeBlock",
    "TextType",
    "align_code",
    "code_similarity",
    "find_code",
    "has_same_code",
    "same_tokens",
]
