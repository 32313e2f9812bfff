"""Rewrites the patterns in a model's pre-tokenizers, for faults of patterns and of character classes."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from equivalence.model import Model, Pattern
from equivalence.model.pre_tokenizers import ByteLevel, PreTokenizer, Split
from equivalence.patterns import parse
from equivalence.patterns.reclassed import Reclassed
from equivalence.reference.split import as_splits
from equivalence.unicode.charset import CharSet


def with_patterns(model: Model, change: Callable[[Pattern], Pattern]) -> Model:
    """Returns the model with `change` applied to every split pattern, including those built into a step."""
    steps: list[PreTokenizer] = []
    for step in model.pre_tokenizers:
        splits = as_splits(step, model.unicode) or ()
        changed = [replace(split, pattern=change(split.pattern)) for split in splits]
        if changed == list(splits):
            steps.append(step)
        else:
            steps += [*changed, replace(step, use_regex=False)] if isinstance(step, ByteLevel) else changed
    return replace(model, pre_tokenizers=tuple(steps))


def splits_of(model: Model) -> list[Split]:
    """Returns the model's pre-tokenizers as `Split` steps, leaving out those that have no pattern."""
    return [split for step in model.pre_tokenizers for split in as_splits(step, model.unicode) or ()]


def reclassified(model: Model, moves: Mapping[str, CharSet]) -> Model:
    """Returns a model whose patterns treat each set of characters in `moves` exactly as they treat its key."""

    def change(pattern: Pattern) -> Pattern:
        earlier = pattern.moves if isinstance(pattern, Reclassed) else ()
        changed = Reclassed(pattern.source, pattern.dialect, (*earlier, *moves.items()))
        return (
            pattern if parse(changed, model.unicode.regex) == parse(pattern, model.unicode.regex) else changed
        )

    return with_patterns(model, change)
