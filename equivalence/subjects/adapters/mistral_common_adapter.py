"""The adapter for mistral-common, on a tekken.json or a SentencePiece model."""

from __future__ import annotations

import importlib
import importlib.metadata
import inspect

from .serve import LoadedTokenizer, Refused

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_VERSION = importlib.metadata.version("mistral_common")


def _module(name: str) -> Any:
    return importlib.import_module(f"mistral_common.tokens.tokenizers.{name}")


class _MistralCommon(LoadedTokenizer):
    """It never recognises special tokens and is asked to add none, so `special` and `wrap` change nothing."""

    name = "mistral-common"
    version = _VERSION

    def encoder(self, special: bool, wrap: bool) -> Callable[[str], Any]:
        encode = self.tokenizer.encode
        return lambda text: encode(text, bos=False, eos=False)


class Tekken(_MistralCommon):
    """mistral-common's `Tekkenizer`."""

    features = ("special", "wrap", "surrogates", "decode", "control_tokens")

    def __init__(self, path: str) -> None:
        try:
            tekken = _module("tekken")
        except ModuleNotFoundError as error:
            if not str(error.name).endswith(".tekken"):
                raise
            raise Refused(f"mistral-common {_VERSION} is older than tekken.json") from None
        self.tokenizer = tekken.Tekkenizer.from_file(path)
        self._keep = {"special_token_policy": tekken.SpecialTokenPolicy.KEEP}
        if "special_token_policy" not in inspect.signature(self.tokenizer.decode).parameters:
            # In early releases it is a setting of the tokenizer.
            self.tokenizer.special_token_policy = self._keep.pop("special_token_policy")

    def decode(self, ids: list[int]) -> Any:
        return self.tokenizer.decode(ids, **self._keep)


class SentencePiece(_MistralCommon):
    """mistral-common's `SentencePieceTokenizer`."""

    features = ("special", "wrap", "decode")

    def __init__(self, path: str) -> None:
        tokenizer_class = _module("sentencepiece").SentencePieceTokenizer
        options = {}
        if "tokenizer_version" in inspect.signature(tokenizer_class).parameters:
            # The version affects only chat requests. Without one, the file would need a name that gives it.
            options["tokenizer_version"] = _module("base").TokenizerVersion.v1
        self.tokenizer = tokenizer_class(path, **options)

    def decode(self, ids: list[int]) -> Any:
        return self.tokenizer.decode(ids) if ids else ""


def load(request: dict[str, Any]) -> LoadedTokenizer:
    """Loads the request's tekken.json, or else its SentencePiece model."""
    return Tekken(request["tekken"]) if request["tekken"] else SentencePiece(request["sentencepiece"])
