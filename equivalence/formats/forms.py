"""The forms in which a subject can be given a model. Each is a field of the protocol's `load` request.

A subject gets the user's own file where there is one. Otherwise the model is converted once, and the file is
cached on disk.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from equivalence.cache import Entry
from equivalence.errors import InexpressibleError, ModelError
from equivalence.formats import tekken, tiktoken_text, tokenizer_json
from equivalence.formats.fingerprint import fingerprint
from equivalence.formats.gguf.metadata import read_metadata
from equivalence.formats.merge_modes import as_ranks
from equivalence.formats.sentencepiece import writer as sentencepiece_writer
from equivalence.formats.source import Source
from equivalence.formats.supplements import supplement_of
from equivalence.formats.tokenizer_json.reader import SWITCHED_OFF
from equivalence.model import Model


@dataclass(frozen=True)
class Form:
    """A field of the `load` request. `value` raises InexpressibleError unless it is exactly the model."""

    field: str
    value: Callable[[Model], object]


def _rank_file(model: Model) -> dict[str, Any]:
    """The path of a rank file, with the pattern and special tokens that go with it."""
    supplement = supplement_of(model)
    own = _own_file(model, "tiktoken")
    if own and tiktoken_text.is_plain(own.content):
        path = own.path
    else:
        path = converted(fingerprint(model), ".tiktoken", lambda: tiktoken_text.serialize(as_ranks(model)))
    pattern = supplement.pattern and supplement.pattern.source
    return {"path": str(path), "pattern": pattern, "special_tokens": dict(supplement.special_tokens)}


def _tokenizer_json(model: Model) -> str:
    """The path of a tokenizer.json that neither truncates nor pads."""
    own = _own_file(model, "tokenizer.json")
    if own is None:
        key = f"{fingerprint(model)} {model.trim_offsets}"
        return str(converted(key, ".json", lambda: tokenizer_json.write_exactly(model)))
    parts = msgspec.json.decode(own.body, type=dict[str, msgspec.Raw])
    switched_off = {key: None for key in SWITCHED_OFF if bytes(parts.get(key, b"null")) != b"null"}
    if own.path and own.body == own.content and not switched_off:
        return str(own.path)
    # The copy has no byte order mark, which every engine refuses. All else keeps the user's spelling.
    return str(
        converted(str(model.origin.sha256), ".json", lambda: msgspec.json.encode(parts | switched_off))
    )


def _sentencepiece(model: Model) -> str:
    """The path of a SentencePiece model."""
    own = _own_file(model, "sentencepiece")
    if own and own.path:
        return str(own.path)
    return str(converted(fingerprint(model), ".model", lambda: sentencepiece_writer.write(model)))


def _tekken(model: Model) -> str:
    """The path of a tekken.json. Only a model with Tekken's kind of special tokens is converted."""
    own = _own_file(model, "tekken")
    if own and own.path and own.body == own.content:
        return str(own.path)
    if not (own or model.control_tokens):
        raise InexpressibleError("the model is not from a tekken.json")
    return str(converted(fingerprint(model), ".tekken.json", lambda: tekken.write(model)))


def _gguf(model: Model) -> str:
    """The path of the user's own GGUF. Only its metadata is read to see that it has not changed."""
    origin = model.origin
    if origin.format == "gguf" and origin.path and origin.path.is_file():
        with suppress(ModelError):
            part = read_metadata(Source.open(origin.path, model.name)).tokenizer_part
            if hashlib.sha256(part).hexdigest() == origin.sha256:
                return str(origin.path)
    raise InexpressibleError("the model is not a GGUF file")


def _own_file(model: Model, format_name: str) -> Source | None:
    """The file that the model was read from. None if it has another format, has changed, or was a pipe."""
    origin = model.origin
    if origin.format == format_name and origin.combined:  # A folder's main file, as its side files change it.
        return Source(model.name, origin.combined)
    if origin.format != format_name or origin.path is None or not origin.path.is_file():
        return None
    with suppress(OSError):
        content = origin.path.read_bytes()
        if hashlib.sha256(content).hexdigest() == origin.sha256:
            return Source(model.name, content, origin.path)
    return None


def converted(key: str, suffix: str, convert: Callable[[], bytes]) -> Path:
    """A cached file that holds what `convert` returns. An InexpressibleError is cached too, as it is as slow."""

    def build() -> bytes:
        refusal = Entry("models", ".refused", f"{key} {suffix}".encode(), convert.__module__)
        if (reason := refusal.read()) is not None:
            raise InexpressibleError(reason.decode())
        try:
            return convert()
        except InexpressibleError as error:
            refusal.keep(str(error).encode())
            raise

    return Entry("models", suffix, key.encode(), convert.__module__).file(build)


GGUF = Form("gguf", _gguf)
RANK_FILE = Form("tiktoken", _rank_file)
SENTENCEPIECE = Form("sentencepiece", _sentencepiece)
TEKKEN = Form("tekken", _tekken)
TOKENIZER_JSON = Form("tokenizer_json", _tokenizer_json)
