"""Expresses a model's split as one pattern whose matches are the pieces, as a rank file needs."""

import re

from equivalence.errors import InexpressibleError
from equivalence.model import ByList, Dialect, Model, Pattern
from equivalence.model.pattern import GPT2
from equivalence.model.pre_tokenizers import Behavior, ByteLevel, PreTokenizer, Split, SplitBytes, matches_of
from equivalence.patterns import automaton, parse, translate
from equivalence.patterns.syntax import can_be_empty

_EVERYTHING = Pattern(r"[\s\S]+")


def single_pattern(model: Model) -> Pattern:
    """The model's split as one pattern in tiktoken's dialect. Raises InexpressibleError if there is none.

    The pattern's text is kept as it is if it means the same there.
    """
    version = model.unicode.regex
    match without_split_bytes(model.pre_tokenizers):
        case (ByteLevel(add_prefix_space=False, use_regex=use_regex),):
            return GPT2 if use_regex else _EVERYTHING
        case (Split(pattern, Behavior.REMOVED, invert=True), ByteLevel(False, False)):
            if isinstance(model.as_bpe().order, ByList) and can_be_empty(parse(pattern, version)):
                raise InexpressibleError("the pattern can match the empty string, on which tiktoken panics")
        case (Split(pattern, Behavior.ISOLATED), ByteLevel(False, False)):
            if not automaton(pattern, version).total:
                raise InexpressibleError(
                    "the split keeps text that its pattern does not match; tiktoken drops it"
                )
        case steps if any(isinstance(step, ByteLevel) and step.add_prefix_space for step in steps):
            raise InexpressibleError("the model puts a space before the text")
        case steps:
            names = ", ".join(type(step).__name__ for step in steps)
            raise InexpressibleError(f"the split ({names}) is not the matches of one pattern")
    return pattern if pattern.dialect is Dialect.TIKTOKEN else translate(pattern, Dialect.TIKTOKEN, version)


def can_be_piece(model: Model, token: bytes) -> bool:
    """Whether the split may give these bytes as a whole piece. If that cannot be decided, True."""
    if not token:
        return False
    try:
        machine = automaton(single_pattern(model), model.unicode.regex)
        text = token.decode()
    except InexpressibleError:
        return True
    except UnicodeDecodeError:
        return False
    state = 0
    for character in text:
        symbol = next(index for index, group in enumerate(machine.groups) if character in group)
        if (state := machine.next[state][symbol]) < 0:
            return False
    return any(machine.accepts[state])


def without_split_bytes(steps: tuple[PreTokenizer, ...]) -> tuple[PreTokenizer, ...]:
    """bpe.cpp's split as a pattern. Any other steps are returned as they are."""
    match steps:
        case (SplitBytes(split_bytes),) | (ByteLevel(False, False), SplitBytes(split_bytes)):
            if not split_bytes.isascii():
                raise InexpressibleError("a split byte above 127 cuts inside characters, as no pattern does")
            members = "".join(f"\\x{byte:02x}" for byte in split_bytes)
            return matches_of(Pattern(f"[{members}][^{members}]*|[^{members}]+") if members else _EVERYTHING)
    return steps


def split_bytes_of(model: Model) -> bytes:
    """The bytes before which the model starts a piece. This is the inverse of `without_split_bytes`."""
    match model.pre_tokenizers:
        case (SplitBytes(split_bytes),) | (ByteLevel(False, False), SplitBytes(split_bytes)):
            return split_bytes
    pattern = single_pattern(model)
    if pattern == _EVERYTHING:
        return b""
    if spelled := re.fullmatch(r"\[((?:\\x[0-7][0-9a-f])+)\]\[\^\1\]\*\|\[\^\1\]\+", pattern.source):
        return bytes.fromhex(spelled[1].replace("\\x", ""))
    raise InexpressibleError("the model splits by a pattern, not before a set of bytes")
