"""Builds small GGUF files, for tests and for the witnesses of faults."""

from collections.abc import Sequence
from typing import Any

from equivalence.formats.gguf.metadata import TOKENIZER, Type, Value, serialize
from equivalence.model.alphabet import STAND_INS

NORMAL, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE = range(1, 7)
_TYPES = {bool: Type.BOOL, int: Type.UINT32, float: Type.FLOAT32, str: Type.STRING, bytes: Type.STRING}


def gguf(**keys: Any) -> bytes:
    """A file with this `name` and these keys of the tokenizer. "__" stands for a dot, and None leaves a key out."""
    name = keys.pop("name", "test")
    keys = {TOKENIZER + key.replace("__", "."): value for key, value in keys.items() if value is not None}
    keys = {"general.architecture": "llama", "general.name": name, **keys}
    return serialize({key: _value(value) for key, value in keys.items()})


def _value(value: Any) -> Value:
    if isinstance(value, Value):
        return value
    items = value if isinstance(value, list) else [value]
    kind = _TYPES[type(items[0])] if items else Type.STRING
    items = [item.encode() if isinstance(item, str) else item for item in items]
    if isinstance(value, list):
        return Value(Type.INT32 if kind is Type.UINT32 else kind, items)
    return Value(kind, items[0])


def bpe(
    merges: Sequence[str] = ("a b",), added: Sequence[tuple[str, int]] = (("<s>", CONTROL),), **keys: Any
) -> bytes:
    """Byte-level BPE: each byte is its own id, then come the results of the merges, then the added tokens."""
    normal = [*STAND_INS, *dict.fromkeys(merge.replace(" ", "") for merge in merges)]
    tokens, types = normal + [text for text, _ in added], [NORMAL] * len(normal) + [kind for _, kind in added]
    return gguf(
        **{"model": "gpt2", "pre": "gpt-2", "tokens": tokens, "token_type": types, "merges": list(merges)}
        | keys
    )


def scored(model: str, entries: Sequence[tuple[str, float, int]], **keys: Any) -> bytes:
    """SPM or UGM: three special tokens, the bytes for SPM, then `entries`, each a text, a score and a type."""
    rows = [("<unk>", 0.0, UNKNOWN), ("<s>", 0.0, CONTROL), ("</s>", 0.0, CONTROL)]
    rows += [(f"<0x{byte:02X}>", 0.0, BYTE) for byte in range(256 * (model == "llama"))]
    tokens, scores, types = map(list, zip(*rows, *entries, strict=True))
    defaults = {
        "model": model,
        "tokens": tokens,
        "scores": scores,
        "token_type": types,
        "unknown_token_id": 0,
    }
    return gguf(**defaults | keys)


def wpm(entries: Sequence[str], **keys: Any) -> bytes:
    """WordPiece: [UNK], [CLS] and [SEP], then `entries`."""
    ids = {"unknown_token_id": 0, "bos_token_id": 1, "seperator_token_id": 2, "mask_token_id": 0}
    types = [CONTROL] * 3 + [NORMAL] * len(entries)
    return gguf(
        **{"model": "bert", "tokens": ["[UNK]", "[CLS]", "[SEP]", *entries], "token_type": types} | ids | keys
    )


ENTRIES = [("\u2581a", -1.0, NORMAL), ("ab", -2.0, NORMAL), *((text, -3.0, NORMAL) for text in "\u2581ab")]
