"""Works out, from a fault's own definition, which characters it affects and which class it puts each in."""

from collections.abc import Mapping
from functools import reduce
from typing import NamedTuple

from equivalence.analysis.character_classes import character_classes
from equivalence.faults.fault import Applied, Hook
from equivalence.model import Model
from equivalence.unicode import tables
from equivalence.unicode.charset import SCALARS, CharSet

_LETTERS = {"Lu": "upper-case", "Ll": "lower-case", "Lt": "title-case", "Lo": "caseless", "Lm": "caseless"}
_OTHER = "punctuation or symbols"
_MOST_RANGES = 3


class Confusion(NamedTuple):
    """The class that a character should have, and the class that it gets."""

    should: str
    got: str

    def is_related_to(self, other: "Confusion") -> bool:
        """Whether one wrong table could cause both: they confuse the same two classes, or end in the same one."""
        return set(self) == set(other) or self.got == other.got


def _broad_classes(model: Model) -> dict[str, CharSet]:
    letters, numbers = (tables.category(name, model.unicode.regex) for name in "LN")
    return {"letters": letters, "numbers": numbers, "whitespace": tables.WHITE_SPACE}


def confusion(model: Model, character: str, like: str) -> Confusion:
    """The class of `character`, and the class that it gets if it is treated as `like`."""
    classes = _broad_classes(model).items()
    return Confusion(
        *(next((name for name, each in classes if c in each), _OTHER) for c in (character, like))
    )


def class_sentences(model: Model, moves: Mapping[str, CharSet]) -> str:
    """Says, for each group of moved characters, which class the model gives them and which they get."""
    classes = _broad_classes(model)
    classes[_OTHER] = ~reduce(CharSet.__or__, classes.values())
    sentences = []
    for like, characters in moves.items():
        wrong, got = misplaced(model, like, characters), confusion(model, like, like).got
        for should, members in ((name, wrong & each) for name, each in classes.items() if wrong & each):
            labels = members.labels()
            shown = ", ".join(labels[:_MOST_RANGES]) + (
                f" and {len(labels) - _MOST_RANGES:,} more ranges" if labels[_MOST_RANGES:] else ""
            )
            if should == got:
                sentences.append(f"{shown} should be told apart from {_example(model, like)}.")
            else:
                sentences.append(
                    f"{shown} should count as {should}, and {'count' if len(members) > 1 else 'counts'} as {got}."
                )
    return " ".join(sentences)


def _example(model: Model, like: str) -> str:
    kinds = (kind for name, kind in _LETTERS.items() if like in tables.category(name, model.unicode.regex))
    kind = next(kinds, None)
    return f"other {kind} letters" if kind else CharSet.of(like).labels()[0]


def affected_characters(applied: Applied, model: Model) -> CharSet | None:
    """The characters that the fault puts in another class of the model's split. None if it is not of that kind."""
    if applied.fault.hook is Hook.CLASSES:
        moved = (misplaced(model, like, characters) for like, characters in applied(model).items())
        return reduce(CharSet.__or__, moved, CharSet())
    if applied.parameters.get("table") != "regex":
        return None
    right, wrong = character_classes(model), character_classes(applied(model))
    if len(right) != len(wrong):
        return None
    return reduce(CharSet.__or__, map(CharSet.__xor__, right, wrong), CharSet()) & SCALARS


def misplaced(model: Model, like: str, characters: CharSet) -> CharSet:
    """Those of the characters that the model's split tells apart from `like`."""
    apart = (characters - each if like in each else characters & each for each in character_classes(model))
    return reduce(CharSet.__or__, apart, CharSet())
