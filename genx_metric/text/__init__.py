"""Sentences, words and alignment: pure functions of text."""

TEXT_RULES = 2
"""The version of the rules that find secrets and cut code into tokens. An index whose
arrays of those were made under another version has them made again."""
