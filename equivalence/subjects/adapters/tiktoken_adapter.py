"""tiktoken, built from the offered rank file and pattern, so that it never downloads."""

from __future__ import annotations

import binascii
import functools
from pathlib import Path

import tiktoken

from .serve import Engine, Refusal, describe, installed_version

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class Tiktoken(Engine):
    name = "tiktoken"
    version = installed_version(tiktoken)
    features = ("special", "surrogates", "batch", "decode", "pickle")

    def __init__(self, name: str, offer: dict[str, Any]) -> None:
        fields = iter(Path(offer["path"]).read_bytes().split())
        ranks = {binascii.a2b_base64(token): int(next(fields)) for token in fields}
        self.tokenizer = tiktoken.Encoding(
            name, pat_str=offer["pattern"], mergeable_ranks=ranks, special_tokens=offer["special_tokens"]
        )

    def encoder(self, special: bool, wrap: bool) -> Callable[[str], Any]:
        if special:
            return functools.partial(self.tokenizer.encode, allowed_special="all")
        return self.tokenizer.encode_ordinary  # type: ignore[no-any-return]

    def encode_batch(self, texts: list[str], special: bool, wrap: bool, threads: int) -> Any:
        if special:
            return self.tokenizer.encode_batch(texts, num_threads=threads, allowed_special="all")
        return self.tokenizer.encode_ordinary_batch(texts, num_threads=threads)

    def decode(self, ids: list[int]) -> Any:
        return self.tokenizer.decode(ids)


def load(request: dict[str, Any]) -> Engine:
    try:
        return Tiktoken(request["model"], request["tiktoken"])
    except BaseException as error:
        raise Refusal(describe(error)) from error
