"""Sentences, words and alignment: pure functions of text."""
