"""Reads a SentencePiece model, and refuses what sentencepiece refuses."""

import math
import re
from dataclasses import replace
from typing import Any

from equivalence.core.sequences import is_utf8
from equivalence.formats.character_maps import check_character_map
from equivalence.formats.sentencepiece import schema
from equivalence.formats.source import MAX_ENTRIES, Source, Supplement, quoted
from equivalence.model import EntryType, Model, ScoredBpe, Unigram, decoders, normalizers

MAX_MODEL_BYTES = 32 << 20
MAX_PIECE_BYTES = 7999
_BYTE_PIECE = re.compile(rb"<0x[0-9A-F]{2}>")
_TYPES = {kind.value: kind for kind in EntryType}
_RESERVED = (EntryType.UNKNOWN, EntryType.CONTROL, EntryType.BYTE)


def is_sentencepiece(source: Source) -> bool:
    """Whether the file starts as a model does: with a piece that has its text, and then its score or its type."""
    match = re.match(rb"\n([\x05-\x7f])\n([\x01-\x7f])", source.head)
    if not match:
        return False
    size, length = ord(match[1]), ord(match[2])
    return (source.head[4 + length : 5 + length], size - length) in ((b"\x15", 7), (b"\x15", 9), (b"\x18", 4))


def read(source: Source, _: Supplement | None = None) -> Model:
    """The model in the file. It has no added tokens, and puts no tokens around a text."""
    message = _parsed(source)
    trainer, algorithm = message.trainer_spec, _algorithm(source, message)
    normalizer = replace(
        _normalizer(source, message, "normalizer_spec"),
        whitespace_as_suffix=trainer.treat_whitespace_as_suffix,
        user_defined=tuple(algorithm.texts_of(EntryType.USER_DEFINED)),
    )
    denormalizer = _normalizer(source, message, "denormalizer_spec")
    decoder = decoders.SentencePiece(
        _text(source, trainer.unk_surface, "trainer_spec.unk_surface"),
        normalizer.add_dummy_prefix,
        normalizer.remove_extra_whitespaces,
        denormalizer if denormalizer.character_map else None,
    )
    origin = source.origin("sentencepiece")
    return Model(source.name, algorithm, normalizers=(normalizer,), decoders=(decoder,), origin=origin)


def _parsed(source: Source) -> Any:
    from google.protobuf.message import DecodeError

    if len(source.content) > MAX_MODEL_BYTES:
        raise source.error(f"it is over the limit of {MAX_MODEL_BYTES >> 20} MiB for a SentencePiece model")
    # Each piece takes two of these bytes. Counting them first spares the memory that parsing too many would take.
    if source.content.count(b"\n") > 3 * MAX_ENTRIES:
        raise source.error(f"it has more pieces than the limit of {MAX_ENTRIES:,}")
    message = schema.new_message()
    try:
        message.ParseFromString(source.content)
    except DecodeError:
        raise source.error(
            "it is not a whole SentencePiece model. It may be cut short, or have been copied as text. Download or "
            "write it again"
        ) from None
    if not message.pieces:
        raise source.error("it has no pieces, so it is not a SentencePiece model")
    # The settings follow the pieces, so a file that ends after a whole piece would otherwise be read as Unigram.
    if not (message.HasField("trainer_spec") or message.HasField("normalizer_spec")):
        raise source.error(
            "it has pieces and no settings, so it may be cut short. Download or write it again"
        )
    source.check_count(len(message.pieces), "pieces")
    return message


def _algorithm(source: Source, message: Any) -> ScoredBpe | Unigram:
    trainer = message.trainer_spec
    if trainer.model_type not in (schema.UNIGRAM, schema.BPE, schema.CHARACTER):
        kind = "word" if trainer.model_type == schema.WORD else trainer.model_type
        raise source.error(
            f"the model type {kind} is not implemented; unigram, bpe and char are", "trainer_spec"
        )
    rows = [_piece(source, index, piece) for index, piece in enumerate(message.pieces)]
    entries, scores, types = zip(*rows, strict=True)
    unknown = [token_id for token_id, kind in enumerate(types) if kind is EntryType.UNKNOWN]
    if len(unknown) > 1 or not (unknown or trainer.byte_fallback):
        raise source.error(f"it has {len(unknown)} pieces of the unknown type, and needs one", "pieces")
    record = Unigram if trainer.model_type == schema.UNIGRAM else ScoredBpe
    algorithm = record(entries, scores, types, unknown[0] if unknown else None, trainer.byte_fallback)
    _check_repeats(source, algorithm)
    count = types.count(EntryType.BYTE)
    if count != 256 * trainer.byte_fallback:
        setting = "on, which needs 256" if trainer.byte_fallback else "off, which allows none"
        raise source.error(f"it has {count} byte pieces, and byte_fallback is {setting}", "pieces")
    if trainer.model_type == schema.CHARACTER:
        _check_characters(source, algorithm)
    return algorithm


def _piece(source: Source, index: int, piece: Any) -> tuple[bytes, float, EntryType]:
    """One piece's text, score and type."""
    entry, score, kind = piece.piece, piece.score, _TYPES.get(piece.type)
    if kind is None:
        cause = f"has the type {piece.type}, which is not one of 1 to 6"
    elif not entry or (0 in entry and (entry, kind) != (b"\0", EntryType.UNUSED)):
        cause = "is empty or holds NUL"
    elif len(entry) > MAX_PIECE_BYTES:
        cause = f"is over the limit of {MAX_PIECE_BYTES:,} bytes"
    elif not math.isfinite(score):
        cause = f"has the score {score}"
    elif kind is EntryType.BYTE and not _BYTE_PIECE.fullmatch(entry):
        cause = "is a byte piece that is not spelled like <0x0A>"
    elif not is_utf8(entry):
        cause = "is not UTF-8"
    else:
        return entry, score, kind
    raise source.error(f"{quoted(entry)} {cause}", f"pieces[{index}]")


def _check_repeats(source: Source, algorithm: ScoredBpe | Unigram) -> None:
    """Refuses a repeated piece. A Unigram model may have one twice if only one of the two can match text."""
    if len(algorithm.vocabulary) == len(algorithm.entries):
        return
    first: dict[tuple[bytes, bool], int] = {}
    for index, (entry, kind) in enumerate(zip(algorithm.entries, algorithm.types, strict=True)):
        apart = isinstance(algorithm, Unigram) and kind in _RESERVED and not _BYTE_PIECE.fullmatch(entry)
        if (other := first.setdefault((entry, apart), index)) != index:
            source.defect(
                "duplicate-entry", f"pieces[{index}]", f"{quoted(entry)} is piece {other} too", entry
            )


def _check_characters(source: Source, algorithm: ScoredBpe | Unigram) -> None:
    """Refuses a character model unless it is the same as BPE that has nothing to merge."""
    for index, (entry, kind) in enumerate(zip(algorithm.entries, algorithm.types, strict=True)):
        one_character = len(entry.decode()) == 1
        if kind is not EntryType.USER_DEFINED and one_character != (kind is EntryType.NORMAL):
            cause = f"a char model with the {kind.name.lower()} piece {quoted(entry)} is not implemented"
            raise source.error(cause, f"pieces[{index}]")


def _normalizer(source: Source, message: Any, name: str) -> normalizers.SentencePiece:
    spec = getattr(message, name)
    if stored := spec.precompiled_charsmap:
        check_character_map(source, stored, name)
    return normalizers.SentencePiece(
        stored, spec.add_dummy_prefix, spec.remove_extra_whitespaces, spec.escape_whitespaces
    )


def _text(source: Source, content: bytes, place: str) -> str:
    try:
        return content.decode()
    except UnicodeDecodeError:
        raise source.error(f"{quoted(content)} is not UTF-8", place) from None
