"""The adapter for Hugging Face tokenizers, 1.0 and 0.x."""

from __future__ import annotations

import functools
import json
import os
import re
from pathlib import Path

import tokenizers

from .serve import LoadedTokenizer, Refused, release_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_RELEASE = release_of(tokenizers.__version__)


class _Tokenizers(LoadedTokenizer):
    name = "tokenizers"
    version = tokenizers.__version__
    features: tuple[str, ...] = ("special", "wrap", "batch", "decode", "skip_special", "pickle")
    # Before 0.22, a step of a DecodeStream is one id.
    features += ("stream",) * (not () < _RELEASE < (0, 22))

    def decode(self, ids: list[int]) -> Any:
        return self.tokenizer.decode(ids, skip_special_tokens=False)

    def decode_without_special(self, ids: list[int]) -> Any:
        return self.tokenizer.decode(ids, skip_special_tokens=True)

    def stream(self, steps: list[list[int]]) -> list[str]:
        step = self._new_stream()
        # A DecodeStream has no call that ends it, so it sends nothing at the end.
        return [*(step(ids) or "" for ids in steps), ""]

    def _new_stream(self) -> Callable[[list[int]], Any]:
        raise NotImplementedError


class Tokenizers1(_Tokenizers):
    """tokenizers 1.0, which compiles a tokenizer and takes its options in each call."""

    def __init__(self, path: str) -> None:
        tokenizer: Any = tokenizers.Tokenizer.from_file(path)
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

    def _new_stream(self) -> Any:
        return self.tokenizer.decode_stream(skip_special_tokens=False).step


class Tokenizers0(_Tokenizers):
    """tokenizers 0.x, whose options are attributes of the tokenizer and environment variables."""

    features = (*_Tokenizers.features, "offsets")

    def __init__(self, path: str) -> None:
        definition = Path(path).read_text(encoding="utf-8")
        for field, first in (("byte_fallback", (0, 13, 3)), ("ignore_merges", (0, 19))):
            if () < _RELEASE < first and re.search(rf'"{field}"\s*:\s*true', definition):
                raise Refused(f"tokenizers {self.version} would ignore the model's `{field}`")
        self.tokenizer = tokenizers.Tokenizer.from_file(path)
        self.tokenizer.no_truncation()
        self.tokenizer.no_padding()
        # Before 0.15.1, special-token text cannot be encoded as ordinary text.
        self._switchable = not () < _RELEASE < (0, 15, 1)
        added = [] if self._switchable else json.loads(definition).get("added_tokens", [])
        self._always_special = {token["id"] for token in added if token["special"]}

    def encoder(self, special: bool, wrap: bool) -> Callable[[str], Any]:
        self._configure(special, threads=1)

        def encode(text: str) -> Any:
            self._check_switchable([text], special)
            return self.tokenizer.encode(text, add_special_tokens=wrap).ids

        return encode

    def encode_batch(self, texts: list[str], special: bool, wrap: bool, threads: int) -> list[Any]:
        self._configure(special, threads)
        self._check_switchable(texts, special)
        # The fast call leaves out offsets, which take a third of the time.
        batch = getattr(self.tokenizer, "encode_batch_fast", self.tokenizer.encode_batch)
        return [encoding.ids for encoding in batch(texts, add_special_tokens=wrap)]

    def offsets(self, text: str, special: bool) -> Any:
        self._configure(special, threads=1)
        return self.tokenizer.encode(text, add_special_tokens=False).offsets

    def _new_stream(self) -> Any:
        stream: Any = tokenizers.decoders.DecodeStream
        return functools.partial(stream(skip_special_tokens=False).step, self.tokenizer)

    def _configure(self, special: bool, threads: int) -> None:
        if threads > 1:
            # Read once, when the pool starts: a process keeps the first count above 1 that it was given.
            os.environ["RAYON_NUM_THREADS"] = str(threads)
        os.environ["TOKENIZERS_PARALLELISM"] = "true" if threads > 1 else "false"
        if self._switchable:
            self.tokenizer.encode_special_tokens = not special

    def _check_switchable(self, texts: list[str], special: bool) -> None:
        """Refuses texts in which this release would recognise a special token although it was told not to."""
        if self._always_special and not special:
            for encoding in self.tokenizer.encode_batch(texts, add_special_tokens=False):
                if self._always_special.intersection(encoding.ids):
                    raise Refused(f"tokenizers {self.version} always recognises special-token text")


def load(request: dict[str, Any]) -> LoadedTokenizer:
    """Loads the request's tokenizer.json.

    A failure is a refusal only if this release is among the request's `refusals`, each a range of releases
    and a reason.
    """
    path = request["tokenizer_json"]
    try:
        return Tokenizers1(path) if hasattr(tokenizers.Tokenizer, "compile") else Tokenizers0(path)
    except BaseException as error:  # a Rust panic is not an Exception
        for first, end, reason in request.get("refusals", ()):
            if tuple(first) <= _RELEASE < tuple(end):
                raise Refused(f"tokenizers {tokenizers.__version__} refuses {reason}") from error
        raise
