"""A SentencePiece model, such as `tokenizer.model` or `spiece.model`. It means what sentencepiece 0.2.3 does."""
