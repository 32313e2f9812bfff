"""Changing a model's splits: the means by which faults of patterns and of character classes are made."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache

from equivalence import patterns
from equivalence.model import Dialect, Model, Pattern
from equivalence.model.pre_tokenizers import ByteLevel, PreTokenizer, Split
from equivalence.patterns.syntax import Alternation, Chars, Concat, Node
from equivalence.reference.split import as_splits
from equivalence.unicode.charset import CharSet


def with_patterns(model: Model, change: Callable[[Pattern], Pattern]) -> Model:
    """`change` meets every pattern that cuts the text, those built into a step included."""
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
    return [split for step in model.pre_tokenizers for split in as_splits(step, model.unicode) or ()]


def _mapped(node: Node, change: Callable[[CharSet], CharSet]) -> Node:
    match node:
        case Chars(members):
            return Chars(change(members))
        case Concat(parts) | Alternation(parts):
            return type(node)(tuple(_mapped(part, change) for part in parts))
        case _:
            return replace(node, item=_mapped(node.item, change))


@lru_cache(maxsize=256)
def _reclassified(pattern: Pattern, version: int, moves: tuple[tuple[str, CharSet], ...]) -> Pattern:
    def moved(members: CharSet) -> CharSet:
        result = members
        for like, characters in moves:
            result = result | characters if like in members else result - characters
        return result

    tree = patterns.parse(pattern, version)
    changed = _mapped(tree, moved)
    return pattern if changed == tree else patterns.write(changed, Dialect.TIKTOKEN, version)


def reclassified(model: Model, moves: Mapping[str, CharSet]) -> Model:
    """Each set of characters falls in exactly the classes that its key falls in."""
    return with_patterns(
        model, lambda pattern: _reclassified(pattern, model.unicode.regex, tuple(moves.items()))
    )
