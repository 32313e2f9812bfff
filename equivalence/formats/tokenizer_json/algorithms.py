"""Reads and writes the `model` object of a tokenizer.json of the types Unigram, WordPiece and WordLevel."""

from collections.abc import Mapping
from typing import Annotated, Any

from msgspec import Meta

from equivalence.errors import InexpressibleError
from equivalence.formats.source import MAX_TOKEN_BYTES, quoted
from equivalence.formats.stand_ins import TokenId, checked_vocabulary
from equivalence.formats.tokenizer_json.json_object import JsonObject
from equivalence.formats.tokenizer_json.numbers import written_number
from equivalence.model import EntryType, Unigram, UnigramRules, WordLevel, WordPiece

_Entry = Annotated[str, Meta(max_length=MAX_TOKEN_BYTES)]
_Length = Annotated[int, Meta(ge=0)]


def kind_of(model: JsonObject) -> str:
    """The model's type. Early files name none, and are then judged by their fields."""
    fields = model.fields
    if isinstance(kind := fields.get("type"), str):
        return kind
    if "merges" in fields:
        return "BPE"
    if isinstance(fields.get("vocab"), list):
        return "Unigram"
    if "max_input_chars_per_word" in fields:
        return "WordPiece"
    return "WordLevel" if set(fields) - {"type"} == {"vocab", "unk_token"} else "BPE"


def read_algorithm(model: JsonObject) -> Unigram | WordPiece | WordLevel:
    """The algorithm of a model of one of these three types."""
    kind = kind_of(model)
    if kind == "Unigram":
        return _unigram(model)
    texts = checked_vocabulary(model.source, model.fields.get("vocab"), model.at("vocab"))
    vocabulary = {text.encode(): token_id for text, token_id in texts.items()}
    unknown = model.get("unk_token", str).encode()
    if kind == "WordLevel":
        return WordLevel(vocabulary, unknown)
    if "max_input_chars_per_word" not in model.fields:
        raise model.error("the field 'max_input_chars_per_word' is missing")
    prefix = model.get("continuing_subword_prefix", str).encode()
    return WordPiece(vocabulary, unknown, prefix, model.get("max_input_chars_per_word", _Length, None))


def _unigram(model: JsonObject) -> Unigram:
    rows = model.get("vocab", list[tuple[_Entry, float]])
    model.source.check_count(len(rows), "entries", model.at("vocab"))
    if not rows:
        raise model.source.error("expected a list of tokens and scores, and found none", model.at("vocab"))
    unknown_id = model.get("unk_id", TokenId, None)
    if unknown_id is not None and unknown_id >= len(rows):
        raise model.error(f"'unk_id' is {unknown_id}, and there are only {len(rows):,} entries")
    return Unigram(
        tuple(text.encode() for text, _ in rows),
        tuple(score for _, score in rows),
        (EntryType.NORMAL,) * len(rows),
        unknown_id,
        model.get("byte_fallback", bool, False),
        UnigramRules.TOKENIZERS,
    )


def write_algorithm(algorithm: Unigram | WordPiece | WordLevel) -> dict[str, Any]:
    """The `model` object. Raises InexpressibleError if tokenizers would encode otherwise."""
    if isinstance(algorithm, Unigram):
        return _written_unigram(algorithm)
    written = {"type": type(algorithm).__name__, "unk_token": algorithm.unknown_token.decode()}
    vocabulary = {"vocab": spelled(algorithm.vocabulary)}
    if isinstance(algorithm, WordLevel):
        return written | vocabulary
    prefix, limit = algorithm.continuing_prefix.decode(), algorithm.max_characters
    return written | {"continuing_subword_prefix": prefix, "max_input_chars_per_word": limit} | vocabulary


def spelled(vocabulary: Mapping[bytes, int]) -> dict[str, int]:
    """A vocabulary of UTF-8 entries, as text and in the order of the ids."""
    return {entry.decode(): i for entry, i in sorted(vocabulary.items(), key=lambda item: item[1])}


def _written_unigram(unigram: Unigram) -> dict[str, Any]:
    if unigram.rules is not UnigramRules.TOKENIZERS:
        raise InexpressibleError(f"the model adds up scores as {unigram.rules} does, and tokenizers does not")
    for entry, kind in zip(unigram.entries, unigram.types, strict=True):
        if kind is not EntryType.NORMAL:
            raise InexpressibleError(f"tokenizers would match {quoted(entry)} as a normal entry")
    return {
        "type": "Unigram",
        "unk_id": unigram.unknown_id,
        "vocab": list(
            zip(map(bytes.decode, unigram.entries), map(written_number, unigram.scores), strict=True)
        ),
        "byte_fallback": unigram.byte_fallback,
    }
