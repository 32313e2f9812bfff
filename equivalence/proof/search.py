"""Looks for a text on which two models differ, and makes it as short as it can."""

import random
import string
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice, product

from equivalence.errors import PatternError
from equivalence.model import Model
from equivalence.model.alphabet import MARKER
from equivalence.proof.doubt import Doubt
from equivalence.proof.splits.compare import class_examples

Differs = Callable[[str], bool]

MOST_DOUBTS = 400
RANDOM_TEXTS = 3_000
_DOUBTS_IN_CONTEXT = 40
# The shortest of this many counterexamples is kept.
_ENOUGH = 12

CHARACTERS = f"{string.ascii_letters}{string.digits} {string.punctuation}\n\t\r\xe9\xa0\u4e2d\U0001f600"
# Characters that few vocabularies have, and few normalizers remove.
UNKNOWN_TEXTS = ("\u0f03", "\ua66e", "\U0001f9ff", "\U00013000")
# Neighbours from the usual classes. The rare ones make a piece longer and merge with nothing.
_NEIGHBOURS = ("", " ", "q", "Q", "a", "7", "~", "\n", "\v", "\u02b6", "\u0667", "\u2a2f", "\u0301", "\u0338")


def characters_holding(wanted: Iterable[int]) -> Iterator[str]:
    """Characters whose UTF-8 holds one of these bytes, visible ones first."""
    bytes_wanted = set(wanted)
    # Beyond the first 4,096, every 1,024th character gives each leading byte.
    characters = map(chr, chain(range(0x21, 0x1000), range(0x21), range(0x1000, 0x110000, 0x401)))
    return (each for each in characters if not bytes_wanted.isdisjoint(each.encode(errors="ignore")))


def first_differing(texts: Iterable[str], differs: Differs) -> str | None:
    """Shrinks the first few texts on which the models differ, and returns the shortest. None if there is none."""
    found: list[str] = []
    # A pattern that runs out of time on one text would do so on many more.
    with suppress(PatternError):
        for text in islice(filter(differs, texts), _ENOUGH):
            found.append(text)
            found[-1] = _shrunk(text, differs)
    return min(found, key=lambda text: (len(text), len(text.encode())), default=None)


def counterexample(a: Model, b: Model, doubts: Sequence[Doubt], differs: Differs) -> str | None:
    """A text on which the models differ, or None.

    It tries the doubts' own texts, then those between neighbours, then random texts made of them.
    """
    seeds = list(dict.fromkeys(text for doubt in doubts for text in doubt.texts))
    if (found := first_differing(sorted(seeds, key=len), differs)) is not None:
        return found
    slow = [text for doubt in doubts for text in doubt.slow_texts()]
    seeds = [*slow, *seeds]
    added = [token.content for model in (a, b) for token in model.added_tokens[:2]]
    in_context = _in_context(seeds[:_DOUBTS_IN_CONTEXT], [*_NEIGHBOURS, *dict.fromkeys(added)])
    for texts in (sorted(slow, key=len), in_context, _random_texts(a, b, seeds)):
        if (text := first_differing(texts, differs)) is not None:
            return text
    return None


def _in_context(texts: Sequence[str], neighbours: Sequence[str]) -> Iterator[str]:
    """Each text with a neighbour on one side, and then on both."""
    contexts = sorted(product(neighbours, repeat=2), key=lambda context: len("".join(context)))
    return (before + text + after for before, after in contexts for text in texts)


def _random_texts(a: Model, b: Model, seeds: Sequence[str]) -> Iterator[str]:
    characters = [*class_examples(a, b), *_NEIGHBOURS]
    yield from map("".join, islice(product(characters, repeat=2), RANDOM_TEXTS))
    entries = [entry.decode(errors="ignore") for model in (a, b) for entry in model.vocabulary]
    added = [token.content for model in (a, b) for token in model.added_tokens]
    fragments = [seed[start:] for seed in seeds for start in range(min(len(seed), 8))]
    pools = [pool for pool in (characters, characters, entries, entries, seeds, fragments, added) if pool]
    generator = random.Random(0)
    for _ in range(RANDOM_TEXTS):
        yield "".join(generator.choice(generator.choice(pools)) for _ in range(generator.randint(1, 6)))


def _shrunk(text: str, differs: Differs) -> str:
    while (smaller := next(filter(differs, _smaller(text)), None)) is not None:
        text = smaller
    return text


def _smaller(text: str) -> Iterator[str]:
    size = len(text)
    widths = sorted({size >> shift for shift in range(size.bit_length())} | {2, 3}, reverse=True)
    stretches = (text[start : start + width] for width in range(1, min(size, 5)) for start in range(size))
    cuts = (
        text[:start] + text[start + width :]
        for width in widths
        for start in range(0, size, 1 if width < 4 else width)
    )
    plainer = [text.replace(MARKER, " ")] if MARKER in text else []
    return chain(stretches, cuts, plainer)
