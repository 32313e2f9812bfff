"""The adapter for sentencepiece, from 0.1.91."""

from __future__ import annotations

from pathlib import Path

import sentencepiece

from .serve import LoadedTokenizer, release_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_VERSION = getattr(sentencepiece, "__version__", "unknown")


class SentencePiece(LoadedTokenizer):
    """A SentencePiece model has no special tokens and adds none, so `special`, `wrap` and skipping change nothing."""

    name = "sentencepiece"
    version = _VERSION
    features: tuple[str, ...] = ("special", "wrap", "decode", "skip_special", "pickle")
    features += ("batch", "offsets") * (release_of(_VERSION) >= (0, 1, 97))

    def __init__(self, path: str) -> None:
        self.tokenizer = sentencepiece.SentencePieceProcessor(model_proto=Path(path).read_bytes())

    def encoder(self, special: bool, wrap: bool) -> Callable[[str], Any]:
        return self.tokenizer.encode  # type: ignore[no-any-return]

    def encode_batch(self, texts: list[str], special: bool, wrap: bool, threads: int) -> list[Any]:
        return list(self.tokenizer.encode(texts, num_threads=threads))

    def decode(self, ids: list[int]) -> Any:
        return self.tokenizer.decode(ids) if ids else ""  # An empty list would be taken for an empty batch.

    decode_without_special = decode

    def offsets(self, text: str, special: bool) -> Any:
        if release_of(_VERSION) >= (0, 2, 2):
            return self.tokenizer.encode(text, out_type="offset_mapping")["offsets"]
        return [
            (piece.begin, piece.end)
            for piece in self.tokenizer.encode(text, out_type="immutable_proto").pieces
        ]


def load(request: dict[str, Any]) -> LoadedTokenizer:
    """Loads the request's SentencePiece model."""
    return SentencePiece(request["sentencepiece"])
