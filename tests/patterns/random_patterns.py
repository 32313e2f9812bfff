"""Seeded random patterns over a few characters, and every short text over them."""

from itertools import product

from equivalence.errors import PatternError
from equivalence.model import Dialect, Pattern
from equivalence.patterns import parse

ATOMS = ["a", "a", "b", "b", " ", "[ab]", "[^a]", r"\s", r"\S", ".", r"\n", r"\p{L}"]
ANCHORS = ["$", "^", r"\b", r"\B", r"\z", r"\A", r"\Z", "(?<=a)", "(?<!b)", "(?<=ab)", r"(?<![ab] )"]
QUANTIFIERS = ["?", "*", "+", "+", "{2}", "{1,2}", "{0,2}", "{2,}"]


def random_source(random, depth=2, atoms=ATOMS, anchors=ANCHORS):
    def item():
        roll = random.random()
        if roll < 0.1 and anchors:
            return random.choice(anchors)
        if roll < 0.2 and depth:
            return f"(?{random.choice('=!')}{random_source(random, depth - 1, atoms, anchors)})"
        text = random.choice(atoms)
        if roll < 0.4 and depth:
            text = (
                f"({random.choice(['?:', '?:', '?>', ''])}{random_source(random, depth - 1, atoms, anchors)})"
            )
        if random.random() < 0.45:
            text += random.choice(QUANTIFIERS) + random.choice(["", "", "", "?", "+"])
        return text

    options = random.choice([1, 1, 2, 3])
    return "|".join("".join(item() for _ in range(random.choice([1, 1, 2, 3]))) for _ in range(options))


def random_pattern(random, dialect=Dialect.TIKTOKEN, **options):
    while True:
        pattern = Pattern(random_source(random, **options), dialect)
        try:
            parse(pattern)
        except PatternError:
            continue
        return pattern


def all_texts(alphabet, longest):
    return ["".join(text) for length in range(longest + 1) for text in product(alphabet, repeat=length)]
