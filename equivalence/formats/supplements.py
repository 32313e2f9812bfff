"""Expresses a model's split and special tokens as `--pattern` and `--special-token`, for formats without them."""

from itertools import pairwise

from equivalence.errors import InexpressibleError
from equivalence.formats.named_patterns import name_of
from equivalence.formats.source import Supplement, quoted
from equivalence.formats.splits import single_pattern
from equivalence.model import ByList, Model, UnicodeVersions
from equivalence.shell import command_line


def supplement_of(model: Model) -> Supplement:
    """The model's pattern and special tokens. Raises InexpressibleError if those cannot express it."""
    special_tokens = special_tokens_of(model)
    return Supplement(single_pattern(model), special_tokens)


def special_tokens_of(model: Model) -> dict[str, int]:
    """The id of each special token.

    Raises InexpressibleError if the model has more than a byte-level vocabulary, a split and special tokens
    without flags.
    """
    if not model.as_bpe().byte_level:
        raise InexpressibleError("the model merges characters, not bytes")
    if model.normalizers:
        raise InexpressibleError("the model normalizes its text")
    if model.prefix_ids or model.suffix_ids:
        raise InexpressibleError("the model has a post-processor that puts tokens around the text")
    if model.quirks or model.unicode.regex != UnicodeVersions().regex:
        raise InexpressibleError("the model has the rules or the Unicode tables of another release")
    for token in model.added_tokens:
        if not token.special:
            raise InexpressibleError(
                f"the added token {quoted(token.content)} is not special, so it always matches"
            )
        if token.lstrip or token.rstrip or token.single_word:
            raise InexpressibleError(
                f"the special token {quoted(token.content)} has lstrip, rstrip or single_word"
            )
    if isinstance(model.as_bpe().order, ByList):
        _refuse_overlaps(model)
    return {token.content: token.id for token in model.added_tokens}


def options_for(supplement: Supplement) -> list[str]:
    """The command-line options that give this supplement, each quoted for this platform's shell."""
    pattern = supplement.pattern
    options = [["--pattern", name_of(pattern) or pattern.source]] if pattern else []
    options += [["--special-token", f"{text}={i}"] for text, i in supplement.special_tokens.items()]
    return list(map(command_line, options))


def _refuse_overlaps(model: Model) -> None:
    """Raises InexpressibleError if special tokens can overlap in a text.

    tokenizers then takes the longest, and those that are not `normalized` first. tiktoken has neither rule.
    """
    for shorter, longer in pairwise(sorted(token.content for token in model.added_tokens)):
        if longer.startswith(shorter):
            raise InexpressibleError(
                f"the special token {quoted(longer)} starts with the special token {quoted(shorter)}, and "
                "tiktoken may take either"
            )
    first_of_raw = {token.content[0] for token in model.added_tokens if not token.normalized}
    for token in model.added_tokens:
        if token.normalized and not first_of_raw.isdisjoint(token.content[1:]):
            raise InexpressibleError(
                f"another special token can start inside {quoted(token.content)}, and tokenizers would match "
                "that one first"
            )
