"""Reads a tokenizer.json as a model."""

from dataclasses import replace
from itertools import product

from equivalence.errors import suggestion
from equivalence.formats.source import Source, quoted
from equivalence.formats.stand_ins import checked_vocabulary, read_bpe
from equivalence.formats.tokenizer_json.added_tokens import FLAGS, assigned_ids
from equivalence.formats.tokenizer_json.algorithms import kind_of, read_algorithm
from equivalence.formats.tokenizer_json.format_two import whole_steps
from equivalence.formats.tokenizer_json.json_object import JsonObject
from equivalence.formats.tokenizer_json.merges import merges_in
from equivalence.formats.tokenizer_json.numbers import read_number
from equivalence.formats.tokenizer_json.post_processors import read_trimming, read_wrapping
from equivalence.formats.tokenizer_json.refusals import (
    AFFIXES,
    check_patterns,
    refused_by_0_23,
    refused_by_1_0,
    refused_by_both,
)
from equivalence.formats.tokenizer_json.spelling import MODEL_FIELDS, Spelling
from equivalence.formats.tokenizer_json.steps import DECODERS, NORMALIZERS, PRE_TOKENIZERS, Count
from equivalence.model import AddedToken, Algorithm, Bpe, Model
from equivalence.model.alphabet import STAND_INS, from_stand_ins
from equivalence.model.pre_tokenizers import ByteLevel, Metaspace, PreTokenizer
from equivalence.model.releases import as_tokenizers_0_23

SWITCHED_OFF = ("truncation", "padding")
_TOP_LEVEL = ("version", "added_tokens", "normalizer", "pre_tokenizer", "post_processor", "decoder", "model")


def read_document(source: Source) -> tuple[JsonObject, Spelling]:
    """The file's JSON in the standard form, and a record of the changes that this took."""
    document, spelling = JsonObject.of(source, "", source.json(read_float=read_number)), Spelling()
    _check_kind(document)
    spelling.respell(document)
    return document, spelling


def read_source(source: Source) -> Model:
    """The model in a tokenizer.json, with the rules of tokenizers 1.0, or of 0.23 if only that loads the file."""
    document, spelling = read_document(source)
    steps = PRE_TOKENIZERS.read(document)
    if document.fields.get("version") == "2.0":
        steps = whole_steps(document, steps)
    elif document.child("model").get("byte_level", bool, False) and not _is_byte_level(steps):
        steps += (ByteLevel(),)
        spelling.read_otherwise_by_0_23.append("model.byte_level")
    part = document.child("model")
    algorithm: Algorithm
    if kind_of(part) == "BPE":
        vocabulary = checked_vocabulary(source, part.fields.get("vocab"), "model.vocab")
        algorithm = _bpe(part, vocabulary, byte_level=_is_byte_level(steps))
    else:
        algorithm = read_algorithm(part)
    added_tokens, notes = _added_tokens(document)
    prefix_ids, suffix_ids = read_wrapping(document)
    model = Model(
        source.name,
        algorithm,
        steps,
        NORMALIZERS.read(document),
        added_tokens,
        prefix_ids,
        suffix_ids,
        None if document.fields.get("decoder") is None else DECODERS.read(document),
        trim_offsets=read_trimming(document),
    )
    notes += [f"The file's {key} is switched off." for key in SWITCHED_OFF if document.get(key, dict, None)]
    notes += spelling.notes()
    by_1_0, by_0_23 = refused_by_1_0(document, spelling), refused_by_0_23(document, spelling)
    _check_loadable(document, spelling, "; ".join(by_1_0), "; ".join(by_0_23))
    if by_1_0:
        model = as_tokenizers_0_23(model)
        notes.append(
            f"Only tokenizers 0.23 loads this file, so its rules hold. 1.0 refuses {'; '.join(by_1_0)}."
        )
    by_both = list(refused_by_both(document))
    refusals = (*product(["0.23"], by_0_23 + by_both), *product(["1.0"], by_1_0 + by_both))
    return replace(model, origin=replace(source.origin("tokenizer.json", tuple(notes)), refusals=refusals))


def _check_kind(document: JsonObject) -> None:
    """Refuses what is not a deterministic tokenizer of a known type."""
    if not isinstance(document.fields.get("model"), dict):
        raise document.error("it has no 'model' object, so it is not a tokenizer.json")
    model = document.child("model")
    if (kind := kind_of(model)) not in MODEL_FIELDS:
        raise model.error(f"the type {quoted(kind)} is not one of {', '.join(MODEL_FIELDS)}")
    if kind == "BPE" and (dropout := model.fields.get("dropout")) and type(dropout) in (int, float):
        raise model.error(
            f"dropout is {dropout}, which makes the tokens random, so there is nothing to compare. "
            "Set it to null"
        )
    version = document.get("version", str, "1.0")
    if version not in ("1.0", "2.0"):
        raise document.error(f"format {quoted(version)} is not implemented; '1.0' and '2.0' are")
    known = [*_TOP_LEVEL, *SWITCHED_OFF, *["piece_normalizer", "role_to_token"] * (version == "2.0")]
    for key in document.fields:
        if key not in known:
            raise document.error(
                f"no release of tokenizers loads a file with the field {quoted(key)} at its top level."
                + suggestion(key[:99], known)
            )


def _is_byte_level(steps: tuple[PreTokenizer, ...]) -> bool:
    """Whether the pieces end up as bytes. A Metaspace after ByteLevel adds its marker, which makes them text."""
    last = [step for step in steps if isinstance(step, ByteLevel | Metaspace)][-1:]
    return any(isinstance(step, ByteLevel) for step in last)


def _bpe(part: JsonObject, vocabulary: dict[str, int], *, byte_level: bool) -> Bpe:
    def token(key: str) -> bytes:
        text = part.get(key, str, "")
        content: bytes | None = from_stand_ins(text) if byte_level else text.encode()
        if content is None:
            raise part.error(f"{key} {quoted(text)} is outside the byte alphabet, which is not implemented")
        return content

    prefix, suffix = (part.get(key, str, "") for key in AFFIXES)
    unknown = part.get("unk_token", str, None)
    never_unknown = byte_level and not prefix and not suffix and all(map(vocabulary.__contains__, STAND_INS))
    if never_unknown and unknown and from_stand_ins(unknown) is None:
        unknown = None
    place_of = "model.merges[{}]".format
    return replace(
        read_bpe(part.source, vocabulary, merges_in(part), place_of, byte_level=byte_level, prefix=prefix),
        whole_piece_lookup=part.get("ignore_merges", bool, False),
        unknown_token=None if unknown is None else token("unk_token"),
        fuse_unknown=part.get("fuse_unk", bool, False),
        byte_fallback=part.get("byte_fallback", bool, False),
        continuing_prefix=token("continuing_subword_prefix"),
        end_of_word_suffix=token("end_of_word_suffix"),
    )


def _added_tokens(document: JsonObject) -> tuple[tuple[AddedToken, ...], list[str]]:
    """The added tokens with the ids that tokenizers gives them, and a note if those are not the declared ones.

    An empty token is skipped. A repeated one keeps its first place and its last flags.
    """
    declared = {}
    for part in document.children("added_tokens", []):
        token = AddedToken(
            part.get("content", str), part.get("id", Count), **{f: part.get(f, bool) for f in FLAGS}
        )
        if token.content:
            declared[token.content] = token
    ids = assigned_ids(declared, document.child("model").fields["vocab"])
    moved = [token for token in declared.values() if token.id != ids[token.content]]
    notes = [
        f"tokenizers ignores the ids that added tokens declare, and gives {len(moved)} of them another: "
        f"{quoted(token.content)} is {ids[token.content]}, not {token.id}."
        for token in moved[:1]
    ]
    return tuple(replace(token, id=ids[token.content]) for token in declared.values()), notes


def _check_loadable(document: JsonObject, spelling: Spelling, by_1_0: str, by_0_23: str) -> None:
    """Raises ModelError if both releases have reasons to refuse the file, or if it cannot be read as they read it."""
    if by_1_0 and by_0_23:
        raise document.error(
            f"no release of tokenizers loads it: 1.0 refuses {by_1_0}; 0.23 refuses {by_0_23}"
        )
    if by_1_0 and spelling.read_otherwise_by_0_23:
        raise document.error(
            f"tokenizers 1.0 refuses {by_1_0}, and 0.23's reading of {spelling.read_otherwise_by_0_23[0]} "
            "is not implemented"
        )
    check_patterns(document, only_0_23=bool(by_1_0))
