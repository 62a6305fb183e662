"""Source code in a text: where it is, its tokens, and how two pieces of it align."""

from genx_metric.text.code.alignment import align_code, same_tokens
from genx_metric.text.code.blocks import CodeBlock, TextType, find_code

__all__ = ["CodeBlock", "TextType", "align_code", "find_code", "same_tokens"]
