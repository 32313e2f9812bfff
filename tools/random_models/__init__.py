"""Hypothesis strategies for small random models, shared by the tests and `nox -s differential`.

texts           the few characters that everything is made of, and texts of them
vocabularies    vocabularies with every setting, and dense ones whose merges overlap and tie
steps           patterns, normalizers, pre-tokenizers and decoders
models          whole models
algorithms      whole models of the other algorithms, and SentencePiece models
"""
