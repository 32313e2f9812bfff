"""A model as the protocol's `load` request offers it: as a rank file and as a tokenizer.json.

A subject gets the user's own file where there is one. The other form is converted once and cached on disk,
and is None unless it is exactly the same tokenizer.
"""

import hashlib
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from equivalence.cache import Entry
from equivalence.errors import InexpressibleError
from equivalence.formats import encodings, tiktoken_text, tokenizer_json
from equivalence.formats.fingerprint import fingerprint
from equivalence.formats.merge_modes import as_ranks
from equivalence.formats.source import Source
from equivalence.formats.supplements import supplement_of
from equivalence.formats.tokenizer_json.reader import SWITCHED_OFF
from equivalence.model import Model

FORMS = ("tiktoken", "tokenizer_json")


def offer(model: Model, forms: Collection[str] = FORMS) -> dict[str, Any]:
    """The `model`, `tiktoken` and `tokenizer_json` fields. One that is not in `forms` is None, at no cost."""
    request: dict[str, Any] = {"model": _name(model), **dict.fromkeys(FORMS)}
    for form in forms:
        with suppress(InexpressibleError):
            request[form] = _form(model, form)
    return request


def why_not(model: Model, form: str) -> str | None:
    """Why `offer` gives None for this form, as a clause; None if it does not."""
    try:
        _form(model, form)
    except InexpressibleError as error:
        return str(error)
    return None


def _name(model: Model) -> str:
    """A subject with built-in vocabularies goes by the name, so no other model may pass for an encoding."""
    if model.origin.encoding:
        return model.origin.encoding
    return f"variant of {model.name}" if model.name in encodings.names() else model.name


def _form(model: Model, form: str) -> object:
    if model.split_only:
        raise InexpressibleError("the model is a split alone, with no vocabulary")
    return {"tiktoken": _rank_file, "tokenizer_json": _tokenizer_json}[form](model)


def _rank_file(model: Model) -> dict[str, Any]:
    supplement = supplement_of(model)
    own = _own_file(model, "tiktoken")
    if own and tiktoken_text.is_plain(own.content):
        path = own.path
    else:
        path = _converted(fingerprint(model), ".tiktoken", lambda: tiktoken_text.serialize(as_ranks(model)))
    pattern = supplement.pattern and supplement.pattern.source
    return {"path": str(path), "pattern": pattern, "special_tokens": dict(supplement.special_tokens)}


def _tokenizer_json(model: Model) -> str:
    own = _own_file(model, "tokenizer.json")
    if own is None:
        return str(_converted(fingerprint(model), ".json", lambda: tokenizer_json.write_exactly(model)))
    parts = msgspec.json.decode(own.body, type=dict[str, msgspec.Raw])
    switched_off = {key: None for key in SWITCHED_OFF if bytes(parts.get(key, b"null")) != b"null"}
    if own.path and own.body == own.content and not switched_off:
        return str(own.path)
    # No engine reads past a byte order mark. Everything else keeps the user's spelling.
    return str(
        _converted(str(model.origin.sha256), ".json", lambda: msgspec.json.encode(parts | switched_off))
    )


def _own_file(model: Model, format_name: str) -> Source | None:
    """None too if the file has changed since it was loaded, or was a pipe."""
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


def _converted(key: str, suffix: str, convert: Callable[[], bytes]) -> Path:
    """A cached file that holds what `convert` returns. A refusal is cached too, since it takes as long."""

    def build() -> bytes:
        refusal = Entry("models", ".refused", f"{key} {suffix}".encode(), __name__)
        if (reason := refusal.read()) is not None:
            raise InexpressibleError(reason.decode())
        try:
            return convert()
        except InexpressibleError as error:
            refusal.keep(str(error).encode())
            raise

    return Entry("models", suffix, key.encode(), __name__).file(build)
