"""Writes a model as a vocabulary-only GGUF.

A GGUF holds no pattern, only the name of one, and few settings. So a file is only the nearest that the format has to a
model. `write` accepts one that reads back as the same definition, and `proof/conversion.py` one that is proved to give
the same ids.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

from equivalence.errors import InexpressibleError, ModelError
from equivalence.formats.counterparts import merges_as_scores, nearest_normalizer
from equivalence.formats.fingerprint import fingerprint
from equivalence.formats.gguf.metadata import ARCHITECTURE, NAME, TOKENIZER, Type, Value, serialize
from equivalence.formats.gguf.pre import MASK_STRIPPING_NAMES, Pre, pre_table
from equivalence.formats.gguf.reader import read
from equivalence.formats.merge_modes import as_merge_list
from equivalence.formats.source import MAX_ENTRIES, Source
from equivalence.formats.stand_ins import spell_bpe
from equivalence.model import Bpe, EntryType, Model, Scored, Unigram, WordPiece, normalizers
from equivalence.model.alphabet import BYTE_ENTRIES, MARKER
from equivalence.reference import Reference
from equivalence.reference.unigram import float32

Values = dict[str, Value]
# Whether two models are known to cut every text in the same places.
SplitTest = Callable[[Model, Model], bool]

# Texts on which the splits of the table differ. They only order the candidates, which a proof then tests.
_PROBES = (
    *("It's", "IT'S", "a'b", "aB", "\xe9\xc9", "a\u0301b", "a\u200cb", "[\u200c", "a b", "a_b", "-a", "(a)"),
    *("1234567", " 12", "a1", "  1", "1a", "\u0661\u0662\u0663\u0664"),
    *("a\u4e2d\u3042", "\u4e2d\u3002", "\uac00a", "!\n\n", "!\n/", " !?", "!`", "<sentinel:1>"),
    *("a \n\n b", "\ra", "a       ", "a   b", "\t\ta", "a\n\nb"),
)
# Of the splits that cannot be proved the same as the model's, this many are tried: other cuts may give the same ids.
_NEAREST = 2
# The type of a token that matches no text, and is not a special token either.
_UNDEFINED = 0


def write(model: Model) -> bytes:
    """The model as a file. Raises InexpressibleError unless that has exactly the model's definition."""
    content, written = next(nearest_files(model, lambda a, b: a.pre_tokenizers == b.pre_tokenizers))
    if fingerprint(written) != fingerprint(model):
        raise InexpressibleError("a GGUF cannot hold its definition as it is")
    return content


def nearest_files(model: Model, split_alike: SplitTest) -> Iterator[tuple[bytes, Model]]:
    """Yields each file that may give the model's ids, with the model that it declares. There is at least one."""
    for values in _candidates(model, split_alike):
        content = serialize(_general(model) | values)
        try:
            yield content, read(Source("the GGUF", content))
        except ModelError as error:
            raise InexpressibleError(f"llama.cpp could not load {error}") from None


def _candidates(model: Model, split_alike: SplitTest) -> Iterator[Values]:
    """The tokenizer's keys, in each way that may be exact."""
    algorithm = model.algorithm
    if isinstance(algorithm, Scored):
        yield _scored(model, algorithm)
    elif isinstance(algorithm, WordPiece):
        yield _wordpiece(model, algorithm)
    elif isinstance(algorithm, Bpe):
        bpe = as_merge_list(model)
        vocabulary, merges = spell_bpe(bpe)
        byte_entries = BYTE_ENTRIES if bpe.byte_fallback and not bpe.byte_level else ()
        types = {bpe.vocabulary[name]: EntryType.BYTE for name in byte_entries if name in bpe.vocabulary}
        if types:
            with suppress(InexpressibleError):
                yield _scored(model, merges_as_scores(model))
        # Of equal merges the last counts in a model, and the first in a GGUF.
        lines = list(dict.fromkeys(f"{left} {right}".encode() for left, right in reversed(merges)))[::-1]
        values = _tokens(model, "gpt2", {token_id: text for text, token_id in vocabulary.items()}, types)
        for pre in _nearest_names(replace(model, algorithm=bpe), split_alike):
            yield (
                values
                | {f"{TOKENIZER}merges": Value(Type.STRING, lines)}
                | _keys(pre=pre.name, clean_spaces=False)
            )
    else:
        raise InexpressibleError(f"llama.cpp has no {type(algorithm).__name__} tokenizer")


def _nearest_names(model: Model, split_alike: SplitTest) -> list[Pre]:
    """A name whose split is the same as the model's, or else the names of the few nearest splits."""

    def split_by(pre: Pre) -> Model:
        return replace(model, normalizers=pre.normalizers, pre_tokenizers=pre.pre_tokenizers)

    def pieces(splitting: Model) -> list[list[str]]:
        return list(map(Reference(replace(splitting, added_tokens=())).split, _PROBES))

    best: dict[object, Pre] = {}
    for pre in sorted(pre_table().values(), key=lambda pre: _drawbacks(pre, model)):
        if pre.byte_level == model.byte_level:
            best.setdefault((pre.normalizers, pre.pre_tokenizers), pre)
    wanted = pieces(replace(model, normalizers=()) if model.byte_level else model)
    misses = {
        pre: sum(one != other for one, other in zip(wanted, pieces(split_by(pre)), strict=True))
        for pre in best.values()
    }
    ranked = sorted(misses, key=misses.__getitem__)
    proved = (pre for pre in ranked if not misses[pre] and split_alike(model, split_by(pre)))
    return [same] if (same := next(proved, None)) else ranked[:_NEAREST]


def _drawbacks(pre: Pre, model: Model) -> tuple[bool, ...]:
    """Orders the names of one split: first by the flags that change ids, then by how many builds agree on them.

    Older builds ignore the key `clean_spaces`, so a name that does not clean up is preferred.
    """
    strips_mask = any(token.lstrip and token.content == "<mask>" for token in model.added_tokens)
    return (
        ("lookup" in pre.flags) != model.as_bpe().whole_piece_lookup,
        (pre.name in MASK_STRIPPING_NAMES) != strips_mask,
        *(flag in pre.flags for flag in ("new", "changed", "clean")),
    )


def _general(model: Model) -> Values:
    """The two keys that llama.cpp needs. The name is its only way to give tokens `lstrip` or `rstrip`."""
    name = "vocabulary"
    if any(token.rstrip for token in model.added_tokens):
        name = "phi3 vocabulary"
    elif any(token.lstrip and token.content == "[MASK]" for token in model.added_tokens):
        name = "modern-bert vocabulary"
    return {ARCHITECTURE: Value(Type.STRING, b"llama"), NAME: Value(Type.STRING, name.encode())}


def _keys(**values: str | bool | int | None) -> Values:
    """Keys of the tokenizer. A value of None is left out."""
    types = {bool: Type.BOOL, int: Type.UINT32, str: Type.STRING}
    return {
        TOKENIZER + name: Value(types[type(value)], value.encode() if isinstance(value, str) else value)
        for name, value in values.items()
        if value is not None
    }


def _tokens(
    model: Model,
    kind: str,
    spellings: Mapping[int, str],
    types: Mapping[int, int],
    unknown_id: int | None = None,
) -> Values:
    """The keys that every algorithm has. A token is normal unless it is added or `types` says otherwise."""
    texts = {
        **dict(model.control_tokens),
        **spellings,
        **{token.id: token.content for token in model.added_tokens},
    }
    kinds = {**dict.fromkeys(texts, _UNDEFINED), **dict.fromkeys(spellings, EntryType.NORMAL), **types}
    kinds |= {t.id: EntryType.CONTROL if t.special else EntryType.USER_DEFINED for t in model.added_tokens}
    if unknown_id is not None and kinds[unknown_id] is EntryType.CONTROL:
        kinds[unknown_id] = EntryType.UNKNOWN
    ids = range(max(texts) + 1)
    if len(ids) > MAX_ENTRIES:
        raise InexpressibleError(
            f"a GGUF lists every id, and {ids[-1]:,} is over the limit of {MAX_ENTRIES:,}"
        )
    # Older builds crash if the default BOS and EOS, which are 11, name no token.
    fallback = [0] * (len(ids) <= 11)
    return {
        f"{TOKENIZER}tokens": Value(Type.STRING, [texts.get(i, f"[PAD{i}]").encode() for i in ids]),
        f"{TOKENIZER}token_type": Value(Type.INT32, [kinds.get(i, EntryType.UNUSED) for i in ids]),
        **_keys(
            model=kind,
            add_bos_token=bool(model.prefix_ids),
            add_eos_token=bool(model.suffix_ids),
            bos_token_id=next(iter([*model.prefix_ids, *fallback]), None),
            eos_token_id=next(iter([*model.suffix_ids, *fallback]), None),
        ),
    }


def _scored(model: Model, algorithm: Scored) -> Values:
    if huge := [score for score in algorithm.scores if math.isinf(float32(score))]:
        raise InexpressibleError(f"a GGUF holds scores in 32 bits, and {huge[0]!r} does not fit")
    # llama.cpp would take a control or unknown token for a special token, which the model's entry is not.
    never_matched = (EntryType.CONTROL, EntryType.UNKNOWN)
    types = {i: _UNDEFINED if kind in never_matched else kind for i, kind in enumerate(algorithm.types)}
    spellings = dict(enumerate(map(bytes.decode, algorithm.entries)))
    values = _tokens(
        model, "t5" if isinstance(algorithm, Unigram) else "llama", spellings, types, algorithm.unknown_id
    )
    spaces = nearest_normalizer(model)
    values |= _keys(unknown_token_id=algorithm.unknown_id, add_space_prefix=spaces.add_dummy_prefix)
    if isinstance(algorithm, Unigram):
        values |= _keys(remove_extra_whitespaces=spaces.remove_extra_whitespaces)
        if spaces.character_map:
            values[f"{TOKENIZER}precompiled_charsmap"] = Value(Type.UINT8, list(spaces.character_map))
        if normalizers.Normalize(normalizers.NormalForm.NFC) in model.normalizers:
            values |= _keys(**{"normalizer.nfc": True})
    added = len(values[f"{TOKENIZER}tokens"].content) - len(algorithm.scores)
    return values | {f"{TOKENIZER}scores": Value(Type.FLOAT32, [*algorithm.scores, *[0.0] * added])}


def _wordpiece(model: Model, algorithm: WordPiece) -> Values:
    prefix = algorithm.continuing_prefix.decode()
    spellings = {
        token_id: text[len(prefix) :] if text.startswith(prefix) and text != prefix else MARKER + text
        for token_id, text in ((token_id, token.decode()) for token_id, token in algorithm.tokens.items())
    }
    steps = (step for step in model.normalizers if isinstance(step, normalizers.Bert))
    bert = next(steps, normalizers.Bert(strip_accents=False, lowercase=False))
    return _tokens(model, "bert", spellings, {}) | _keys(
        unknown_token_id=algorithm.unknown_id,
        # Older builds refuse a file in which the default, 103, names no token.
        mask_token_id=0 if max(spellings) < 103 else None,
        seperator_token_id=next(iter(model.suffix_ids), None),
        **{"normalizer.lowercase": bert.lowercase, "normalizer.strip_accents": bert.strip_accents},
    )
