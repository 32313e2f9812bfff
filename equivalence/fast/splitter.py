"""Chooses the stages that run a model's pre-tokenizers."""

import re
from dataclasses import replace

from equivalence.errors import InexpressibleError
from equivalence.fast.lexer import lexer_of, lexing_stage
from equivalence.fast.pipeline import Stage
from equivalence.fast.rewriting import prefixing_stage, translating_stage, translation_of
from equivalence.model import Dialect, Model, Pattern
from equivalence.model.alphabet import to_stand_ins
from equivalence.model.pre_tokenizers import (
    Behavior,
    Metaspace,
    PrependScheme,
    PreTokenizer,
    Split,
    SplitBytes,
)
from equivalence.reference.added import prepends_at_offset_zero
from equivalence.reference.split import PREFIX_SPACE, SPELL_BYTES, Splitter

_REMOVE_SPACES = Split(Pattern(r"\s+"), Behavior.REMOVED)
_KEEP_OTHERS = Split(Pattern(r"\S+"), Behavior.REMOVED, invert=True)
# Matches what `class_source` writes.
_RANGES = re.compile(r"\[((?:\\x\{\w+\}-\\x\{\w+\})+)\]")


def splitting_stages(model: Model) -> list[Stage]:
    """The stages that cut segments into pieces. Raises InexpressibleError if one cannot be compiled."""
    # Under this quirk, a Metaspace after another step depends on where its piece began in the original text.
    # Only the reference tracks that.
    later = model.pre_tokenizers[0 if model.normalizers else 1 :]
    if prepends_at_offset_zero(replace(model, pre_tokenizers=later)):
        raise InexpressibleError("Metaspace depends on what earlier steps removed")
    stages: list[Stage] = []
    on_bytes = False

    def cutting(split: Split) -> Stage:
        return lexing_stage(lexer_of(split, model.unicode.regex, on_bytes=on_bytes))

    for step in _streamable(Splitter(model).plan):
        if step == SPELL_BYTES and model.byte_level and not on_bytes:
            on_bytes = True
        elif isinstance(step, Split):
            stages.append(cutting(step))
        elif isinstance(step, SplitBytes) and step.split_bytes:
            stages.append(cutting(_split_before(to_stand_ins(step.split_bytes))))
        elif step == PREFIX_SPACE and not on_bytes:
            stages.append(prefixing_stage(" ", unless_there=True))
        elif isinstance(step, Metaspace) and not on_bytes:
            stages.append(translating_stage(translation_of({" ": step.marker})))
            if step.prepend is not PrependScheme.NEVER:
                only_first = step.prepend is PrependScheme.FIRST
                stages.append(prefixing_stage(step.marker, unless_there=True, only_first=only_first))
            if step.split:
                stages.append(cutting(_split_before(step.marker)))
        else:
            raise InexpressibleError(f"{type(step).__name__} has no lexer at this place in a pipeline")
    return stages


def _split_before(characters: str) -> Split:
    """The Split that starts a piece at each of these characters."""
    members = "".join(rf"\x{{{ord(character):X}}}" for character in characters)
    return Split(Pattern(f"[{members}][^{members}]*", Dialect.TIKTOKEN))


def _streamable(plan: list[PreTokenizer]) -> list[PreTokenizer]:
    """The plan with each step that removes whitespace as one that keeps the rest, which streams.

    A step after it that only isolates the characters of one class, as BERT's does, becomes part of it.
    """
    steps: list[PreTokenizer] = []
    for step in plan:
        if step == _REMOVE_SPACES:
            steps.append(_KEEP_OTHERS)
        elif steps[-1:] == [_KEEP_OTHERS] and (members := _isolated_class(step)):
            steps[-1] = replace(_KEEP_OTHERS, pattern=Pattern(rf"[^\s{members}]+|\S"))
        else:
            steps.append(step)
    return steps


def _isolated_class(step: PreTokenizer) -> str | None:
    """The ranges of the class, if the step makes a piece of each character in it."""
    if not isinstance(step, Split) or step != Split(Pattern(step.pattern.source)):
        return None
    return match[1] if (match := _RANGES.fullmatch(step.pattern.source)) else None
