"""Puts the same cases to two tokenizers and finds where their answers differ."""
