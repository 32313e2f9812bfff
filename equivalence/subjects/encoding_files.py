"""Rebuilds, byte for byte, the files that tiktoken would download for an encoding."""

import json
from collections.abc import Callable
from typing import Any

from equivalence.cache import Entry
from equivalence.formats import tiktoken_text, vocab_merges
from equivalence.formats.encodings import ENCODINGS
from equivalence.formats.fingerprint import fingerprint
from equivalence.model import Model
from equivalence.model.alphabet import to_stand_ins

_SITE = "https://openaipublic.blob.core.windows.net/"
# tiktoken 0.1's address for the same site.
_OLD_SITE = "az://openaipublic/"


def encoding_fields(model: Model) -> dict[str, Any]:
    """Returns the `encoding` field of tiktoken's load request, or no field if the model is not an encoding.

    Its `files` maps each download address to a local file. An encoding from a plugin has none: its
    constructor has already run in this process, so whatever it downloads is in tiktoken's cache.
    """
    name = model.origin.encoding
    if name is None:
        return {}
    files = {}
    for address, build in _published_files(name, model).items():
        key = f"{address} {fingerprint(model)}".encode()
        path = str(Entry("models", ".published", key, __name__).file(build))
        files[address] = files[address.replace(_SITE, _OLD_SITE)] = path
    return {"encoding": {"name": name, "by_name": model.origin.format == "encoding", "files": files}}


def _published_files(name: str, model: Model) -> dict[str, Callable[[], bytes]]:
    """Returns the address of each file of an encoding, with a function that builds its content."""

    def ranks() -> dict[bytes, int]:
        return dict(sorted(model.vocabulary.items(), key=lambda entry: entry[1]))

    def encoder_json() -> bytes:
        entries = {to_stand_ins(token): rank for token, rank in ranks().items()}
        return json.dumps({**entries, **ENCODINGS[name].special_tokens}).encode()

    if name == "gpt2":
        return {
            f"{_SITE}gpt-2/encodings/main/encoder.json": encoder_json,
            f"{_SITE}gpt-2/encodings/main/vocab.bpe": lambda: vocab_merges.serialize(model)[1],
        }
    return {ENCODINGS[name].file.url: lambda: tiktoken_text.serialize(ranks())} if name in ENCODINGS else {}
