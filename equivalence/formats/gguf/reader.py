"""Reads the tokenizer that a GGUF's metadata declares, with llama.cpp's defaults for the keys that it lacks.

`tokenizer.ggml.model` names the algorithm. Under each, user-defined tokens are cut out of the raw text, and so are
control and unknown tokens when special tokens are recognised.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

from equivalence.errors import ModelError, suggestion
from equivalence.formats.character_maps import check_character_map
from equivalence.formats.gguf.keys import Keys
from equivalence.formats.gguf.metadata import ARCHITECTURE, NAME, TOKENIZER, Type, read_metadata
from equivalence.formats.gguf.pre import MASK_STRIPPING_NAMES, Pre, pre_table
from equivalence.formats.source import Source, Supplement, quoted
from equivalence.formats.stand_ins import read_bpe
from equivalence.model import (
    AddedToken,
    Bpe,
    Dialect,
    EntryType,
    Model,
    Pattern,
    ScoredBpe,
    Unigram,
    UnigramRules,
    WordPiece,
    decoders,
    normalizers,
    pre_tokenizers,
)
from equivalence.model.alphabet import BYTE_ENTRIES, MARKER, STAND_INS, UTF8_BYTES

_ADDED = (EntryType.CONTROL, EntryType.UNKNOWN, EntryType.USER_DEFINED)
_BYTES_OF_TEXT = frozenset(STAND_INS[byte] for byte in UTF8_BYTES)
# The keys that `lint` and the known differences look at, and that the model does not hold.
_SETTINGS = ("model", "pre", NAME)


class UnknownPreError(ModelError):
    """The file's `pre` is not in the table. A newer llama.cpp may still run it."""


def read(source: Source, _: Supplement | None = None) -> Model:
    """The model in the file. Its hash covers only the keys that bear on the tokenizer."""
    metadata = read_metadata(source)
    keys = Keys(source, metadata)
    kind = keys.text("model", "none")
    if kind in ("none", "no_vocab"):
        raise source.error("it holds no tokenizer. Of a model in several files, give the first")
    if kind not in _READERS:
        cause = f"the tokenizer {quoted(kind)} is not implemented; {', '.join(_READERS)} are"
        raise source.error(cause, f"{TOKENIZER}model")
    model, cleans_spaces = _READERS[kind](keys)
    settings = {name: keys.text(name) for name in _SETTINGS if name in keys}
    if (unknown_id := keys.token_id("unknown", None)) is not None:
        settings["unknown_token_id"] = str(unknown_id)
    if keys.flag("clean_spaces", cleans_spaces):
        settings["clean_spaces"] = "true"
    origin = source.origin("gguf", part=metadata.tokenizer_part)
    return replace(
        model,
        added_tokens=tuple(_added_tokens(keys)),
        origin=replace(origin, loader_settings=tuple(settings.items())),
    )


def strips_by_name(name: str, token: str) -> tuple[bool, bool]:
    """The `lstrip` and `rstrip` that llama.cpp gives an added token in a file with this `general.name`."""
    name = name.lower()
    if "phi-3" in name or "phi3" in name:
        return False, token not in ("<unk>", "<s>", "<|endoftext|>")
    return "modern-bert" in name and token == "[MASK]", False


def _added_tokens(keys: Keys) -> Iterator[AddedToken]:
    """GGUF has no place for `lstrip` and `rstrip`, so llama.cpp sets them by the names of some models."""
    name, pre, architecture = keys.text(NAME), keys.text("pre"), keys.text(ARCHITECTURE)
    strips_mask = pre in MASK_STRIPPING_NAMES or architecture in ("nomic-bert-moe", "jina-bert-v3")
    for token_id, (text, kind) in enumerate(zip(keys.tokens, keys.types, strict=True)):
        if kind in _ADDED:
            lstrip, rstrip = (text == "<mask>", False) if strips_mask else strips_by_name(name, text)
            yield AddedToken(text, token_id, kind is not EntryType.USER_DEFINED, lstrip=lstrip, rstrip=rstrip)


def _wrapped(model: Model, prefix_id: int | None, suffix_id: int | None) -> Model:
    return replace(
        model,
        prefix_ids=() if prefix_id is None else (prefix_id,),
        suffix_ids=() if suffix_id is None else (suffix_id,),
    )


def _id_if_added(keys: Keys, name: str, *, added: bool, default: int | None) -> int | None:
    """The id of "bos" or "eos" if the file adds that token to a text. `added` is the default for that."""
    return keys.token_id(name, default) if keys.flag(f"add_{name}_token", added) else None


# Each reader gives the model without its added tokens, and whether it cleans up spaces by default.


def _read_bpe(keys: Keys) -> tuple[Model, bool]:
    kind, pre = keys.text("model"), _pre(keys)
    model = Model(keys.source.name, _merged_by_list(keys, pre), pre.pre_tokenizers, pre.normalizers)
    if kind == "whitespace":
        lowercase = [normalizers.Lowercase()] * keys.flag("normalizer.lowercase", pre.name != "whitespace")
        steps = (pre_tokenizers.WhitespaceSplit(), *model.pre_tokenizers)
        model = replace(model, normalizers=(*lowercase, *model.normalizers), pre_tokenizers=steps)
    model = replace(model, decoders=_bpe_decoders(pre))
    if (scheme := keys.text("metaspace.prepend_scheme", "never")) != "never":
        if scheme != "first" or "marker" not in pre.flags:
            cause = f"{quoted(scheme)} is not implemented with the pre {quoted(pre.name)}"
            raise keys.source.error(cause, f"{TOKENIZER}metaspace.prepend_scheme")
        first = pre_tokenizers.Metaspace(prepend=pre_tokenizers.PrependScheme.FIRST, split=False)
        model = replace(
            model,
            pre_tokenizers=(first, *model.pre_tokenizers),
            decoders=(*_bpe_decoders(pre), decoders.Strip(" ", 1, 0)),
        )
    default = None if kind == "gemma4" else 11
    if pre.name in ("gemma4", "granite-embed-multi-311m"):  # These add BOS whatever the file says.
        bos_id = keys.token_id("bos", default)
    else:
        bos_id = _id_if_added(keys, "bos", added="bos" in pre.flags, default=default)
    eos_id = _id_if_added(keys, "eos", added=False, default=default)
    return _wrapped(model, bos_id, eos_id), "clean" in pre.flags


def _pre(keys: Keys) -> Pre:
    table, name = pre_table(), "gemma4" if keys.text("model") == "gemma4" else keys.text("pre") or "default"
    if name not in table:
        cause = f"llama.cpp 1.0.0 has no pre-tokenizer named {quoted(name)}, so its patterns are not known"
        if keys.source.defects is None:
            advice = "If your llama.cpp has it, run `equivalence check SOURCE --against` this file"
            error = keys.source.error(f"{cause}.{suggestion(name[:99], table)} {advice}", f"{TOKENIZER}pre")
            raise UnknownPreError(str(error))
        keys.source.defect("unknown-pre", f"{TOKENIZER}pre", cause)
    return table.get(name, table["default"])


def _merged_by_list(keys: Keys, pre: Pre) -> Bpe:
    merges = list(_merges(keys, pre))
    vocabulary = dict(zip(keys.tokens, range(len(keys.tokens)), strict=True))
    # Only normal tokens are spelled in the byte alphabet, but llama.cpp finds a token of any type by its spelling.
    # So another token is an entry only if it reads the same either way, or if a piece can reach it.
    others = [
        (text, kind)
        for text, kind in zip(keys.tokens, keys.types, strict=True)
        if kind is not EntryType.NORMAL
    ]
    doubtful = {text for text, kind in others if kind in _ADDED and pre.byte_level and not _is_graphic(text)}
    unused = (text for text, kind in others if kind in (EntryType.UNUSED, None))
    doubtful.update(text for text in unused if "lookup" not in pre.flags or text.startswith("[PAD"))
    if doubtful := {text for text in doubtful - _BYTES_OF_TEXT if pre.byte_level or len(text) > 1}:
        doubtful.difference_update(left + right for _, left, right in merges)
        doubtful.difference_update(side for _, *sides in merges for side in sides)
        for text in doubtful:
            del vocabulary[text]
    unknown_id = keys.token_id("unknown", None) if "unknown" in pre.flags else None
    return replace(
        read_bpe(
            keys.source, vocabulary, merges, f"{TOKENIZER}merges[{{}}]".format, byte_level=pre.byte_level
        ),
        whole_piece_lookup="lookup" in pre.flags,
        unknown_token=None if unknown_id is None else keys.tokens[unknown_id].encode(),
        byte_fallback=not pre.byte_level and "unknown" not in pre.flags,
    )


def _is_graphic(text: str) -> bool:
    return text.isascii() and text.isprintable() and " " not in text


def _merges(keys: Keys, pre: Pre) -> Iterator[tuple[int, str, str]]:
    """The index and the two tokens of each merge.

    A merge is cut at the first space after its first character. A repeated merge keeps only its first place.
    """
    stored = keys.array("merges", Type.STRING)
    if stored is None and pre.name != "kimi-k2":
        raise keys.source.error(f"it has no {TOKENIZER}merges, which a BPE model needs")
    seen = set()
    for index, merge in enumerate(keys.decoded("merges", stored or [])):
        if (space := merge.find(" ", 1)) < 0:
            cause = f"expected two tokens with a space between, and found {quoted(merge)}"
            keys.source.defect("damaged-merge", f"{TOKENIZER}merges[{index}]", cause)
        elif merge not in seen:
            seen.add(merge)
            yield index, merge[:space], merge[space + 1 :]


def _bpe_decoders(pre: Pre) -> tuple[decoders.Decoder, ...]:
    if pre.byte_level:
        return (decoders.ByteLevel(),)
    if "marker" in pre.flags:
        return (
            decoders.Replace(Pattern(MARKER, Dialect.LITERAL), " "),
            decoders.ByteFallback(),
            decoders.Fuse(),
        )
    return (decoders.Fuse(),)


def _read_scored_bpe(keys: Keys) -> tuple[Model, bool]:
    algorithm = ScoredBpe(*_scored_entries(keys, 0), byte_fallback=EntryType.BYTE in keys.types)
    spaces = normalizers.SentencePiece(
        b"", keys.flag("add_space_prefix", True), remove_extra_whitespaces=False
    )
    model = Model(keys.source.name, algorithm, normalizers=(spaces,), decoders=_scored_decoders(spaces))
    bos_id = _id_if_added(keys, "bos", added=True, default=1)
    return _wrapped(model, bos_id, _id_if_added(keys, "eos", added=False, default=2)), False


def _read_unigram(keys: Keys) -> tuple[Model, bool]:
    stored = bytes(byte & 0xFF for byte in keys.array("precompiled_charsmap", Type.UINT8, Type.INT8) or ())
    if stored:
        check_character_map(keys.source, stored, f"{TOKENIZER}precompiled_charsmap")
    spaces = normalizers.SentencePiece(
        stored, keys.flag("add_space_prefix", False), keys.flag("remove_extra_whitespaces", False)
    )
    nfc = [normalizers.Normalize(normalizers.NormalForm.NFC)] * keys.flag("normalizer.nfc", False)
    algorithm = Unigram(*_scored_entries(keys, 2), rules=UnigramRules.LLAMA_CPP)
    model = Model(keys.source.name, algorithm, normalizers=(*nfc, spaces), decoders=_scored_decoders(spaces))
    bos_id = _id_if_added(keys, "bos", added=False, default=None)
    return _wrapped(model, bos_id, _id_if_added(keys, "eos", added=True, default=1)), False


def _scored_entries(
    keys: Keys, default_unknown_id: int
) -> tuple[tuple[bytes, ...], tuple[float, ...], tuple[EntryType, ...], int | None]:
    """The entries, their scores and types, and the unknown id.

    A token of no known type matches no text and decodes to nothing, like a control piece of SentencePiece.
    """
    unknown_id = keys.token_id("unknown", default_unknown_id)
    types = [
        kind or (EntryType.UNKNOWN if token_id == unknown_id else EntryType.CONTROL)
        for token_id, kind in enumerate(keys.types)
    ]
    for token_id, text in enumerate(keys.tokens):
        if types[token_id] is EntryType.BYTE and text.encode() not in BYTE_ENTRIES:
            cause = f"{quoted(text)} is a byte token that is not spelled like <0x0A>"
            raise keys.source.error(cause, f"{TOKENIZER}tokens[{token_id}]")
    return tuple(map(str.encode, keys.tokens)), tuple(keys.scores), tuple(types), unknown_id


def _scored_decoders(spaces: normalizers.SentencePiece) -> tuple[decoders.Decoder, ...]:
    return (decoders.SentencePiece("", spaces.add_dummy_prefix, remove_extra_whitespaces=False),)


def _read_wordpiece(keys: Keys) -> tuple[Model, bool]:
    """The file marks the entries that start a word with U+2581. Here the others are marked, with `##`."""
    starts, continuations = {}, {}
    for token_id, (text, kind) in enumerate(zip(keys.tokens, keys.types, strict=True)):
        if text.startswith(MARKER) and text != MARKER:
            starts[text[1:].encode()] = token_id
        else:
            continuations[(text if kind in _ADDED else f"##{text}").encode()] = token_id
    vocabulary = dict(sorted((starts | continuations).items(), key=lambda entry: entry[1]))
    unknown_id = keys.token_id("unknown", 100)
    unknown = next((token for token, token_id in vocabulary.items() if token_id == unknown_id), b"")
    lowercase = keys.flag("normalizer.lowercase", True)
    model = Model(
        keys.source.name,
        WordPiece(vocabulary, unknown, max_characters=None),
        (pre_tokenizers.Bert(),),
        (
            normalizers.Bert(
                strip_accents=keys.flag("normalizer.strip_accents", lowercase), lowercase=lowercase
            ),
        ),
        decoders=(decoders.WordPiece(cleanup=False),),
    )
    return _wrapped(model, keys.token_id("bos", 101), keys.token_id("seperator", 102)), True


_READERS: dict[str, Callable[[Keys], tuple[Model, bool]]] = {
    "gpt2": _read_bpe,
    "gemma4": _read_bpe,
    "whitespace": _read_bpe,
    "llama": _read_scored_bpe,
    "t5": _read_unigram,
    "bert": _read_wordpiece,
}
