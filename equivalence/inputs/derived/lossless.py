"""Decides from a model's definition whether it keeps all of every text. False means that this cannot be shown."""

from equivalence.inputs.derived.cuts import matches_everywhere
from equivalence.model import Bpe, Model, normalizers
from equivalence.model import pre_tokenizers as steps
from equivalence.model.alphabet import UTF8_BYTES
from equivalence.model.pre_tokenizers import Behavior, PreTokenizer


def split_keeps_text(model: Model) -> bool:
    """Whether the pre-tokenizers only cut the normalized text, and never drop, add or rewrite any of it."""
    spellings = sum(isinstance(step, steps.ByteLevel) for step in model.pre_tokenizers)
    return (
        spellings <= 1
        and not any(isinstance(step, normalizers.ByteAlphabet) for step in model.normalizers)
        and all(_only_cuts(step, model) for step in model.pre_tokenizers)
    )


def is_lossless(model: Model) -> bool:
    """Whether decoding the ids of any text gives that text, with special tokens recognised or not."""
    return (
        not (model.normalizers or model.quirks)
        and split_keeps_text(model)
        and any(isinstance(step, steps.ByteLevel | steps.SplitBytes) for step in model.pre_tokenizers)
        and _ids_keep_bytes(model)
    )


def _only_cuts(step: PreTokenizer, model: Model) -> bool:
    match step:
        case steps.Split(pattern, Behavior.REMOVED, invert):
            return invert and matches_everywhere(pattern, model.unicode.regex)
        case steps.Punctuation(behavior):
            return behavior is not Behavior.REMOVED
        case steps.ByteLevel(add_prefix_space):
            return not add_prefix_space
        case steps.FixedLength(length):
            return length > 0
        case _:
            return isinstance(step, steps.Split | steps.Digits | steps.SplitBytes)


def _ids_keep_bytes(model: Model) -> bool:
    """Whether every byte has a token, and every id stands for exactly the bytes that it replaces."""
    bpe, added = model.algorithm, model.added_tokens
    return (
        isinstance(bpe, Bpe)
        and bpe.byte_level
        and not (bpe.continuing_prefix or bpe.end_of_word_suffix or bpe.foreign_entries)
        and all(bytes([byte]) in bpe.vocabulary for byte in UTF8_BYTES)
        and len(bpe.tokens) == len(bpe.vocabulary)
        and len({token.id for token in added}) == len(added)
        and not any(token.lstrip or token.rstrip for token in added)
        and all(bpe.tokens.get(token.id) in (None, token.content.encode()) for token in added)
    )
