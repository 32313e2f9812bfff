"""The hash that identifies a model. Reports and exported vectors store it, so its values must never change.

The hash covers the records of `equivalence.model`, written out as below. A field with a default value is left
out while it has that value, so adding one changes no hash. The exceptions are the fields that the first
release had: it wrote them all, and so they are listed here. Never edit those lists, and never rename a record
or a field, or change a default, without keeping its old spelling here.
"""

import hashlib
from collections.abc import Collection
from dataclasses import MISSING, fields, is_dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

import msgspec

from equivalence.model import Algorithm, Bpe, ByList, ByRank, Model, Origin

_BPE_SETTINGS = (
    "byte_level whole_piece_lookup unknown_token fuse_unknown byte_fallback continuing_prefix "
    "end_of_word_suffix merges_stand_ins"
)
# The fields that are written even when they have their default value, by the name of their record.
_ALWAYS_WRITTEN = {
    "Model": "pre_tokenizers normalizers added_tokens prefix_ids suffix_ids decoders unicode quirks origin",
    "Bpe": f"order foreign_entries {_BPE_SETTINGS}",
    "AddedToken": "special normalized single_word lstrip rstrip",
    "UnicodeVersions": "regex words digits punctuation scripts normal_forms lowercase accents "
    "joining_punctuation single_word_letters single_word_marks",
    "Origin": "path format sha256 encoding embedded notes",
    "Pattern": "dialect",
    "Split": "behavior invert",
    "ByteLevel": "add_prefix_space use_regex",
    "Metaspace": "marker prepend split",
    "Digits": "individual",
    "Punctuation": "behavior",
    "Strip": "left right",
    "Bert": "clean_text pad_chinese strip_accents lowercase",
    "Suffix": "suffix",
    "WordPiece": "prefix cleanup",
    "Ctc": "pad_token word_delimiter cleanup",
}

_DIGESTS: WeakKeyDictionary[Algorithm, str] = WeakKeyDictionary()


def fingerprint(model: Model) -> str:
    """The SHA-256 of a model's definition. Its name, its file and its trimming of offsets play no part."""
    algorithm = model.algorithm
    if algorithm not in _DIGESTS:
        _DIGESTS[algorithm] = _digest(algorithm)
    # The quirks are sorted and written last, because the order of a set varies between runs.
    rest = _written_fields(replace(model, name="", quirks=frozenset(), origin=Origin(), trim_offsets=()))
    texts = {name: _text(value) for name, value in rest.items() if name != "algorithm"}
    if isinstance(algorithm, Bpe):
        settings = {name: _text(getattr(algorithm, name)) for name in _BPE_SETTINGS.split()}
        texts = {"name": texts["name"], "bpe": _call("Bpe", settings)} | texts
    description = f"{_DIGESTS[algorithm]} {_call('Model', texts)} {sorted(model.quirks)}"
    return hashlib.sha256(description.encode()).hexdigest()


def _digest(algorithm: Algorithm) -> str:
    """The hash of the algorithm's record, which is too large to write as text."""
    values: dict[str, object] = {}
    for name, value in _written_fields(algorithm).items():
        if isinstance(value, ByRank | ByList):
            values["merges"] = value.merges if isinstance(value, ByList) else None
        else:
            values[name] = (type(value).__name__, _written_fields(value)) if is_dataclass(value) else value
    tagged = values if isinstance(algorithm, Bpe) else (type(algorithm).__name__, values)
    encoded = msgspec.msgpack.encode(tagged, enc_hook=lambda mapping: dict(mapping.items()))
    return hashlib.sha256(encoded).hexdigest()


def _written_fields(record: Any) -> dict[str, Any]:
    """The fields of a record that count towards the hash, with their values, in order."""
    always: Collection[str] = _ALWAYS_WRITTEN.get(type(record).__name__, "").split()
    written = {}
    for field in fields(record):
        default = field.default if field.default_factory is MISSING else field.default_factory()
        if field.name in always or getattr(record, field.name) != default:
            written[field.name] = getattr(record, field.name)
    return written


def _text(value: object) -> str:
    """Like `ascii(value)`, but a record shows only the fields that count towards the hash."""
    if is_dataclass(value):
        return _call(type(value).__name__, {name: _text(v) for name, v in _written_fields(value).items()})
    if isinstance(value, tuple):
        return f"({', '.join(map(_text, value))}{',' * (len(value) == 1)})"
    return ascii(value)


def _call(name: str, arguments: dict[str, str]) -> str:
    return f"{name}({', '.join(f'{key}={text}' for key, text in arguments.items())})"
