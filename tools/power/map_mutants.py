"""Machine-made mutants of a SentencePiece character map: one rule is dropped, changed or added."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import islice
from random import Random
from typing import cast

from equivalence.inputs.derived.map_rules import rules_in
from equivalence.model import Model, normalizers
from equivalence.reference import sentencepiece
from tools.power.subject import FaultySubject, Group
from tools.power.witnessed import Mutant, shown

MUTANTS = 80
_LONGEST_RULE = 4


def normalize_with(step: normalizers.SentencePiece, changes: Mapping[str, str | None], text: str) -> str:
    """Normalizes with some rules changed. A rule whose replacement is None is dropped."""
    rules, parts, start = rules_in(step.character_map), [], 0
    while start < len(text):
        keys = (text[start : start + size] for size in range(_LONGEST_RULE + 1, 0, -1))
        found = ((key, changes.get(key, rules.get(key))) for key in keys)
        key, replacement = next((rule for rule in found if rule[1] is not None), (text[start], text[start]))
        parts.append(replacement or "")
        start += len(key)
    return sentencepiece.normalize(replace(step, character_map=b""), "".join(parts))


def _mutants(step: normalizers.SentencePiece, random: Random) -> Iterator[Mutant]:
    rules = rules_in(step.character_map)
    # Rules of each length are drawn equally often, or nearly every draw would be a Hangul syllable.
    by_length = [
        found for size in range(1, _LONGEST_RULE + 1) if (found := [k for k in rules if len(k) == size])
    ]
    while True:
        text = random.choice(random.choice(by_length))
        right, nearby = rules[text], text[:-1] + chr(ord(text[-1]) + random.choice((1, -1)))
        key, replacement = random.choice(
            [
                (text, None),
                (text, right[:-1]),
                (text, rules[random.choice(by_length[0])]),
                (text[:-1] or text, right),
            ]
            # A range of single characters may grow by one. Longer rules are listed, and have no ranges.
            + [(nearby, right)] * (len(text) == 1)
        )
        name = f"{key!a} has no rule" if replacement is None else f"{key!a} becomes {replacement!a}"
        yield Mutant(
            name, re.escape(key), f"a{key}a", normalize=partial(normalize_with, step, {key: replacement})
        )


def map_mutants(name: str, model: Model) -> Iterator[FaultySubject]:
    """Yields mutants of the map in a model's one normalizer, each of which its own witness shows."""
    step = cast(normalizers.SentencePiece, model.normalizers[0])
    return islice(shown(Group.MAP, name, model, _mutants(step, Random(name))), MUTANTS)
