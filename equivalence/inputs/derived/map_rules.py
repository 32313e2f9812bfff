"""Texts at the boundaries of a SentencePiece character map, and of SentencePiece's rules for spaces."""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import product

from more_itertools import chunked

from equivalence.inputs.derived.normal_forms import neighbours
from equivalence.reference.character_map import character_map
from equivalence.unicode import tables

# What may follow a rule's text in one grapheme cluster. The clusters have lengths on both sides of six bytes.
_EXTENSIONS = ("\u0301", "\u200d", "\u0323\u0301")
_RULES_IN_A_TEXT = 16


@lru_cache(maxsize=2)
def rules_in(stored: bytes) -> Mapping[str, str]:
    """The replacement of each rule's text."""
    return dict(character_map(stored).rules())


def _in_rows(texts: Iterable[str]) -> Iterator[str]:
    return map(" ".join, chunked(texts, _RULES_IN_A_TEXT))


def single_character_rules(rules: Mapping[str, str], letter: str) -> Iterator[str]:
    """Each character that has a rule: alone, inside a word, and extended. Also its neighbours and its replacement."""
    singles = [text for text in rules if len(text) == 1]
    for text in singles:
        yield from (text, letter + text + letter, " ".join(text + more for more in _EXTENSIONS))
    yield from _in_rows(letter + character for character in neighbours(singles) if character not in rules)
    # A replacement is not mapped again, even if it has a rule or starts one.
    yield from _in_rows(dict.fromkeys(rules[text] for text in singles))


def longer_rules(rules: Mapping[str, str], letter: str) -> Iterator[str]:
    """Each rule of several characters, each prefix of one, and each such prefix followed by what no rule has there."""
    longer = [text for text in rules if len(text) > 1]
    last_after = {text[:at]: text[at] for text in longer for at in range(1, len(text))}
    yield from _in_rows(longer)
    yield from _in_rows(prefix + letter for prefix in last_after)
    yield from _in_rows(prefix + last * 2 for prefix, last in last_after.items())


def clusters(rules: Mapping[str, str]) -> Iterator[str]:
    """A short rule's text before and after each character that may join it in a grapheme cluster."""
    visible = (
        text
        for text, replacement in rules.items()
        if len(text) == 1 and text.isprintable() and replacement.strip()
    )
    newest = tables.VERSIONS[-1]
    joining = [
        *(c for name in ("M", "Cf", "Sk") for c in tables.category(name, newest)),
        *"\u0e33\u0eb3\uff9e\uff9f",
    ]
    for text in sorted(visible)[:1]:
        yield from (f"{text}{character} {character}{text}" for character in neighbours(joining))
    yield from map("".join, product(("", "a"), ("\r\n", "\n\r", "\r\r\n", "\t\u0301", " \u0301"), ("", "a")))


def spaces(rules: Mapping[str, str], others: Iterable[str], longest: int) -> Iterator[str]:
    """Every short sequence of spaces, markers, `others`, and characters that the map removes or makes spaces of."""
    by_effect: dict[tuple[bool, bool, bool], str] = {}
    for text, replacement in rules.items():
        if not replacement or replacement != replacement.strip(" "):
            by_effect.setdefault(
                (replacement[:1] == " ", replacement[-1:] == " ", not replacement.strip()), text
            )
    units = list(dict.fromkeys([" ", "\u2581", *others, *by_effect.values()]))
    return ("".join(sequence) for size in range(1, longest + 1) for sequence in product(units, repeat=size))
