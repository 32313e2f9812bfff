"""The subjects `reference` and `fast`. Their load request carries the pickled model."""

import base64
import dataclasses
import pickle
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from importlib.metadata import version
from typing import Any

from equivalence.errors import EquivalenceError
from equivalence.model import Model
from equivalence.reference import Reference

from .serve import LoadedTokenizer


class _OwnTokenizer(LoadedTokenizer):
    version = version("tokenizer-equivalence")

    def encoder(self, special: bool, wrap: bool) -> Callable[[str], Any]:
        return partial(self.tokenizer.encode, special=special, wrap=wrap)


class ReferenceTokenizer(_OwnTokenizer):
    name = "reference"
    features = ("special", "wrap", "surrogates", "split", "decode")

    def __init__(self, model: Model) -> None:
        self.tokenizer = Reference(model)

    def split(self, text: str) -> Any:
        return self.tokenizer.split(text)

    def decode(self, ids: list[int]) -> Any:
        return self.tokenizer.decode(ids)


class FastTokenizer(_OwnTokenizer):
    name = "fast"
    features = ("special", "wrap", "surrogates", "batch")

    def __init__(self, model: Model) -> None:
        from equivalence.fast import FastEncoder

        self.tokenizer = FastEncoder(model)

    def encode_each(self, texts: list[str], special: bool, wrap: bool) -> Any:
        try:
            return self.tokenizer.encode_batch(texts, special, wrap)
        except EquivalenceError:
            return super().encode_each(texts, special, wrap)

    def encode_batch(self, texts: list[str], special: bool, wrap: bool, threads: int) -> list[Any]:
        share = max(1, len(texts) // (4 * threads))
        shares = [texts[start : start + share] for start in range(0, len(texts), share)]
        with ThreadPoolExecutor(threads) as pool:
            encoded = pool.map(partial(self.tokenizer.encode_batch, special=special, wrap=wrap), shares)
            return [ids for part in encoded for ids in part]


def load(request: dict[str, Any]) -> LoadedTokenizer:
    model = dataclasses.replace(_unpickled(request["pipeline"]), algorithm=_unpickled(request["bpe"]))
    engine = FastTokenizer(model) if sys.argv[2] == "fast" else ReferenceTokenizer(model)
    # Tables are built and code is compiled on first use, which must not be taken for a hang.
    engine.encode_each(["Warm up 1 \u4e2d", "a" * 1000], False, False)
    return engine


@lru_cache(maxsize=8)
def _unpickled(text: str) -> Any:
    """Cached, because merge tables are kept by the identity of a vocabulary."""
    return pickle.loads(base64.b64decode(text))
