"""The adapter for the subjects `reference` and `fast`. Their load request carries the pickled model."""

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
from equivalence.reference.stream import stream

from .serve import LoadedTokenizer


class _OwnTokenizer(LoadedTokenizer):
    version = version("tokenizer-equivalence")

    def encoder(self, special: bool, wrap: bool) -> Callable[[str], Any]:
        return partial(self.tokenizer.encode, special=special, wrap=wrap)


class ReferenceTokenizer(_OwnTokenizer):
    """The subject `reference`."""

    name = "reference"
    features = (
        "special",
        "wrap",
        "surrogates",
        "split",
        "decode",
        "skip_special",
        "stream",
        "offsets",
        "control_tokens",
    )

    def __init__(self, model: Model) -> None:
        self.tokenizer = Reference(model)

    def split(self, text: str) -> Any:
        return self.tokenizer.split(text)

    def decode(self, ids: list[int]) -> Any:
        return self.tokenizer.decode(ids)

    def decode_without_special(self, ids: list[int]) -> Any:
        return self.tokenizer.decode(ids, skip_special=True)

    def stream(self, steps: list[list[int]]) -> list[str]:
        return stream(self.tokenizer, steps)

    def offsets(self, text: str, special: bool) -> Any:
        return self.tokenizer.offsets(text, special)


class FastTokenizer(_OwnTokenizer):
    """The subject `fast`."""

    name = "fast"
    features = ("special", "wrap", "surrogates", "batch")

    def __init__(self, model: Model) -> None:
        from equivalence.fast import FastEncoder

        self.tokenizer = FastEncoder(model)

    def encode_each(self, texts: list[str], special: bool, wrap: bool) -> Any:
        try:
            return self.tokenizer.encode_batch(texts, special, wrap)
        except EquivalenceError as error:
            return self.find_failing_texts(texts, special, wrap, error)

    def encode_batch(self, texts: list[str], special: bool, wrap: bool, threads: int) -> list[Any]:
        share = max(1, len(texts) // (4 * threads))
        shares = [texts[start : start + share] for start in range(0, len(texts), share)]
        with ThreadPoolExecutor(threads) as pool:
            encoded = pool.map(partial(self.tokenizer.encode_batch, special=special, wrap=wrap), shares)
            return [ids for part in encoded for ids in part]


def load(request: dict[str, Any]) -> LoadedTokenizer:
    """Loads the request's model into the tokenizer that the command line names."""
    model = dataclasses.replace(_unpickled(request["pipeline"]), algorithm=_unpickled(request["algorithm"]))
    engine = FastTokenizer(model) if sys.argv[2] == "fast" else ReferenceTokenizer(model)
    # Build the tables and compile the code now. During a request, that delay would look like a hang.
    engine.encode_each(["Warm up 1 \u4e2d", "a" * 1000], False, False)
    return engine


@lru_cache(maxsize=8)
def _unpickled(text: str) -> Any:
    """Unpickles base64 text. Cached, so that a vocabulary that is loaded again reuses its merge tables."""
    return pickle.loads(base64.b64decode(text))
