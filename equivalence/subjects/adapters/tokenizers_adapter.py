"""Hugging Face tokenizers: 1.0, which compiles a tokenizer and takes options per call, and 0.x."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path

import tokenizers

from .serve import Engine, Refusal, describe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class _Tokenizers(Engine):
    name = "tokenizers"
    version = tokenizers.__version__
    features = ("special", "wrap", "batch", "decode", "pickle")

    def decode(self, ids: list[int]) -> Any:
        return self.tokenizer.decode(ids, skip_special_tokens=False)


class Compiled(_Tokenizers):
    def __init__(self, definition: str) -> None:
        tokenizer: Any = tokenizers.Tokenizer.from_str(definition)
        tokenizer.truncation = tokenizer.padding = None
        self.tokenizer = tokenizer.compile()

    def encoder(self, special: bool, wrap: bool) -> Callable[[str], Any]:
        encode = self.tokenizer.encode
        return lambda text: encode(text, add_special_tokens=wrap, encode_special_tokens=not special).ids

    def encode_batch(self, texts: list[str], special: bool, wrap: bool, threads: int) -> list[Any]:
        if tokenizers.get_max_threads() != threads:
            tokenizers.set_max_threads(threads)
        batch = self.tokenizer.encode_batch(texts, add_special_tokens=wrap, encode_special_tokens=not special)
        return [encoding.ids for encoding in batch]


class Classic(_Tokenizers):
    def __init__(self, definition: str) -> None:
        for field in ("byte_fallback", "ignore_merges"):
            if not hasattr(tokenizers.models.BPE, field) and re.search(rf'"{field}"\s*:\s*true', definition):
                raise Refusal(f"tokenizers {self.version} would ignore the model's `{field}`")
        self.tokenizer = tokenizers.Tokenizer.from_str(definition)
        self.tokenizer.no_truncation()
        self.tokenizer.no_padding()
        # Before 0.15.1, special-token text cannot be encoded as ordinary text.
        self._switchable = hasattr(self.tokenizer, "encode_special_tokens")
        added = [] if self._switchable else json.loads(definition).get("added_tokens", [])
        self._always_special = {token["id"] for token in added if token["special"]}

    def encoder(self, special: bool, wrap: bool) -> Callable[[str], Any]:
        encode = self._batch_encoder(special, wrap, 1)
        return lambda text: encode([text])[0]

    def encode_batch(self, texts: list[str], special: bool, wrap: bool, threads: int) -> list[Any]:
        if threads > 1:
            # Read once, when the pool starts: a process keeps the first count above 1 that it was given.
            os.environ["RAYON_NUM_THREADS"] = str(threads)
        return self._batch_encoder(special, wrap, threads)(texts)

    def _batch_encoder(self, special: bool, wrap: bool, threads: int) -> Callable[[list[str]], list[Any]]:
        os.environ["TOKENIZERS_PARALLELISM"] = "true" if threads > 1 else "false"
        if self._switchable:
            self.tokenizer.encode_special_tokens = not special
        # The fast call leaves out offsets, which take a third of the time.
        batch = getattr(self.tokenizer, "encode_batch_fast", self.tokenizer.encode_batch)

        def encode(texts: list[str]) -> list[Any]:
            if self._always_special and not special:
                for encoding in batch(texts, add_special_tokens=False):
                    if self._always_special.intersection(encoding.ids):
                        raise Refusal(f"tokenizers {self.version} always recognises special-token text")
            return [encoding.ids for encoding in batch(texts, add_special_tokens=wrap)]

        return encode


def load(request: dict[str, Any]) -> Engine:
    definition = Path(request["tokenizer_json"]).read_text(encoding="utf-8-sig")
    try:
        return Compiled(definition) if hasattr(tokenizers.Tokenizer, "compile") else Classic(definition)
    except Refusal:
        raise
    except BaseException as error:
        raise Refusal(describe(error)) from error
