"""From a tokenizer.json to a model."""

from collections.abc import Mapping
from dataclasses import replace

from equivalence.formats.source import Source, quoted
from equivalence.formats.stand_ins import TokenId, checked_vocabulary, read_bpe
from equivalence.formats.tokenizer_json.added_tokens import FLAGS, assigned_ids
from equivalence.formats.tokenizer_json.format_two import whole_steps
from equivalence.formats.tokenizer_json.merges import merges_in
from equivalence.formats.tokenizer_json.node import Node
from equivalence.formats.tokenizer_json.post_processors import read_wrapping
from equivalence.formats.tokenizer_json.refusals import check_patterns, refused_by_0_23, refused_by_1_0
from equivalence.formats.tokenizer_json.steps import DECODERS, NORMALIZERS, PRE_TOKENIZERS
from equivalence.model import AddedToken, Bpe, Model
from equivalence.model.alphabet import STAND_INS, from_stand_ins
from equivalence.model.pre_tokenizers import ByteLevel, Metaspace, PreTokenizer
from equivalence.model.releases import as_tokenizers_0_23

SWITCHED_OFF = ("truncation", "padding")
_TOP_LEVEL = ("version", "added_tokens", "normalizer", "pre_tokenizer", "post_processor", "decoder", "model")
_MODEL = ("type", "vocab", "merges", "dropout", "unk_token", "fuse_unk", "byte_fallback", "ignore_merges")
_AFFIXES = ("continuing_subword_prefix", "end_of_word_suffix")


def read_source(source: Source) -> Model:
    document = Node.of(source, "", source.json())
    format_two = _check_kind(document)
    steps = PRE_TOKENIZERS.read(document)
    if format_two:
        steps = whole_steps(document, steps)
    vocabulary = checked_vocabulary(source, document.child("model").fields.get("vocab"), "model.vocab")
    added_tokens, notes = _added_tokens(document, vocabulary)
    prefix_ids, suffix_ids = read_wrapping(document)
    model = Model(
        source.name,
        _bpe(document.child("model"), vocabulary, byte_level=_is_byte_level(steps)),
        steps,
        NORMALIZERS.read(document),
        added_tokens,
        prefix_ids,
        suffix_ids,
        None if document.fields.get("decoder") is None else DECODERS.read(document),
    )
    notes += [f"The file's {key} is switched off." for key in SWITCHED_OFF if document.get(key, dict, None)]
    if reasons := _why_only_0_23(document):
        model = as_tokenizers_0_23(model)
        notes.append(f"Only tokenizers 0.23 loads this file, so its rules hold. 1.0 refuses {reasons}.")
    return replace(model, origin=source.origin("tokenizer.json", tuple(notes)))


def _check_kind(document: Node) -> bool:
    """Refuses what is not a deterministic BPE tokenizer. Returns whether the format is 2.0."""
    if not isinstance(document.fields.get("model"), dict):
        raise document.error("it has no 'model' object, so it is not a tokenizer.json")
    model = document.child("model")
    kind = model.get("type", str, "BPE" if "merges" in model.fields else _untyped_kind(model))
    if kind != "BPE":
        raise model.error(f"this is a {quoted(kind)} model, and only BPE is implemented")
    if dropout := model.get("dropout", float, 0):
        raise model.error(
            f"dropout is {dropout}, which makes the tokens random, so there is nothing to compare. "
            "Set it to null"
        )
    version = document.get("version", str, "1.0")
    if version not in ("1.0", "2.0"):
        raise document.error(f"format {quoted(version)} is not implemented; '1.0' and '2.0' are")
    format_two: bool = version == "2.0"
    document.only(*_TOP_LEVEL, *SWITCHED_OFF, *["piece_normalizer", "role_to_token"] * format_two)
    model.only(*_MODEL, *_AFFIXES, *["byte_level"] * format_two)
    return format_two


def _untyped_kind(model: Node) -> str:
    """Early files name no type."""
    if isinstance(model.fields.get("vocab"), list):
        return "Unigram"
    if "max_input_chars_per_word" in model.fields:
        return "WordPiece"
    return "WordLevel" if set(model.fields) == {"vocab", "unk_token"} else "BPE"


def _is_byte_level(steps: tuple[PreTokenizer, ...]) -> bool:
    """A Metaspace after ByteLevel puts its marker among the stand-ins, and the pieces are text again."""
    last = [step for step in steps if isinstance(step, ByteLevel | Metaspace)][-1:]
    return any(isinstance(step, ByteLevel) for step in last)


def _bpe(node: Node, vocabulary: dict[str, int], *, byte_level: bool) -> Bpe:
    def token(key: str) -> bytes:
        text = node.get(key, str, "")
        content: bytes | None = from_stand_ins(text) if byte_level else text.encode()
        if content is None:
            raise node.error(f"{key} {quoted(text)} is outside the byte alphabet, which is not implemented")
        return content

    prefix, suffix = (node.get(key, str, "") for key in _AFFIXES)
    unknown = node.get("unk_token", str, None)
    never_unknown = byte_level and not prefix and not suffix and all(map(vocabulary.__contains__, STAND_INS))
    if never_unknown and unknown and from_stand_ins(unknown) is None:
        unknown = None
    place_of = "model.merges[{}]".format
    return replace(
        read_bpe(node.source, vocabulary, merges_in(node), place_of, byte_level=byte_level, prefix=prefix),
        whole_piece_lookup=node.get("ignore_merges", bool, False),
        unknown_token=None if unknown is None else token("unk_token"),
        fuse_unknown=node.get("fuse_unk", bool, False),
        byte_fallback=node.get("byte_fallback", bool, False),
        continuing_prefix=token("continuing_subword_prefix"),
        end_of_word_suffix=token("end_of_word_suffix"),
    )


def _added_tokens(document: Node, vocabulary: Mapping[str, int]) -> tuple[tuple[AddedToken, ...], list[str]]:
    """Empty content is skipped, and repeated content keeps its first place and its last flags."""
    declared = {}
    for node in document.children("added_tokens", []):
        node.only("id", "content", "control", *FLAGS)
        if node.get("control", bool, False):
            raise node.error("'control' tokens are not implemented")
        token = AddedToken(
            node.get("content", str), node.get("id", TokenId), **{f: node.get(f, bool) for f in FLAGS}
        )
        if token.content:
            declared[token.content] = token
    ids = assigned_ids(declared, vocabulary)
    moved = [token for token in declared.values() if token.id != ids[token.content]]
    notes = [
        f"tokenizers ignores the ids that added tokens declare, and gives {len(moved)} of them another: "
        f"{quoted(token.content)} is {ids[token.content]}, not {token.id}."
        for token in moved[:1]
    ]
    return tuple(replace(token, id=ids[token.content]) for token in declared.values()), notes


def _why_only_0_23(document: Node) -> str:
    """Empty if tokenizers 1.0 loads the file. It is an error if neither does, or a pattern has no meaning."""
    reasons = "; ".join(refused_by_1_0(document))
    if reasons and (others := "; ".join(refused_by_0_23(document))):
        raise document.error(
            f"no release of tokenizers loads it: 1.0 refuses {reasons}; 0.23 refuses {others}"
        )
    check_patterns(document, only_0_23=bool(reasons))
    return reasons
