"""The hash that identifies a model. Reports and exported vectors store it, so its values must never change."""

import hashlib
from dataclasses import fields, replace
from weakref import WeakKeyDictionary

import msgspec

from equivalence.model import Bpe, Model, Origin

_DIGESTS: WeakKeyDictionary[Bpe, str] = WeakKeyDictionary()


def fingerprint(model: Model) -> str:
    """The SHA-256 of a model's definition. Its name, and the file that it came from, play no part."""
    bpe = model.bpe
    if bpe not in _DIGESTS:
        values = {field.name: getattr(bpe, field.name) for field in fields(bpe)}
        encoded = msgspec.msgpack.encode(values, enc_hook=lambda mapping: dict(mapping.items()))
        _DIGESTS[bpe] = hashlib.sha256(encoded).hexdigest()
    # A set's order, and so its repr, varies between runs.
    rest = replace(model, name="", quirks=frozenset(), origin=Origin())
    return hashlib.sha256(f"{_DIGESTS[bpe]} {rest!a} {sorted(model.quirks)}".encode()).hexdigest()
