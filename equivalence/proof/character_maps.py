"""Compares SentencePiece character maps, and derives texts from them."""

from collections.abc import Iterator
from itertools import chain, islice, zip_longest

from equivalence.model import Model
from equivalence.model.normalizers import Precompiled, SentencePiece
from equivalence.reference.character_map import character_map

_RULES_TRIED = 300


def differing_rules(first: bytes, second: bytes) -> Iterator[str]:
    """The texts of the first rules at which two stored maps differ. There are none if all their rules agree."""
    if first != second:
        for rules in zip_longest(character_map(first).rules(), character_map(second).rules()):
            if rules[0] != rules[1]:
                yield from (rule[0] for rule in rules if rule)
                return


def rule_texts(a: Model, b: Model) -> Iterator[str]:
    """Texts on which the models' character maps may differ, or be applied differently.

    sentencepiece takes the longest rule and tokenizers the shortest, which then replaces a following mark too.
    """
    steps = [s for s in (*a.normalizers, *b.normalizers) if isinstance(s, SentencePiece | Precompiled)]
    maps = list(dict.fromkeys(step.character_map for step in steps))
    if len(maps) > 1:
        yield from differing_rules(maps[0], maps[-1])
    for text, _ in chain.from_iterable(
        islice(character_map(stored).rules(), _RULES_TRIED) for stored in maps
    ):
        yield from (text, f"a{text}a", f"{text}\u0301")
    for step in steps:
        yield from step.user_defined[:_RULES_TRIED] if isinstance(step, SentencePiece) else ()
