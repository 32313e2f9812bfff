"""Machine-made mutants of normalizers: one entry of a table, one edge of a range, or one fast path is wrong."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from random import Random

from equivalence.inputs.derived.classes import LOOK_ALIKES, members
from equivalence.model import Model, normalizers
from equivalence.model.normalizers import NormalForm
from equivalence.reference.normalize import SPACES, normalize
from equivalence.unicode.charset import SCALARS, CharSet
from equivalence.unicode.normal_forms import ENDINGS, LEADS, SYLLABLES, TRAILS, VOWELS, Rules, rules_of
from equivalence.unicode.search import member_source
from tools.power.subject import FaultySubject, Group
from tools.power.witnessed import Mutant, shown

# How many mutants of each kind are drawn for each model.
DRAWS = 10

Normalize = Callable[[str], str]


def _mutant(name: str, wrong: Normalize, affected: Iterable[str], witness: str) -> Mutant:
    """A wrong normalizer that is right on text which has none of the characters `affected`."""
    return Mutant(name, member_source(CharSet.of(affected)), witness, normalize=wrong)


@dataclass
class _WrongRules(Rules):
    """A normal form in which some characters decompose otherwise, some pairs compose otherwise, or classes differ."""

    correct: Rules
    wrong_parts: dict[str, str] = field(default_factory=dict)
    wrong_pairs: dict[str, str | None] = field(default_factory=dict)
    wrong_classes: dict[str, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        vars(self).update(vars(self.correct))
        self.classes = {mark: value for mark, value in (self.classes | self.wrong_classes).items() if value}

    def __call__(self, text: str) -> str:
        return self._normalize(text)

    def decompose(self, character: str) -> str:
        return self.wrong_parts.get(character) or super().decompose(character)

    def composite(self, first: str, second: str) -> str | None:
        return self.wrong_pairs.get(first + second, super().composite(first, second))


def _next(character: str, step: int = 1) -> str:
    return chr(ord(character) + step)


def _holding(rules: Rules, character: str) -> list[str]:
    """The character, and all those that decompose to it in any number of steps."""
    wholes = (whole for whole, parts in rules.parts.items() if character in parts)
    return [character, *(held for whole in wholes for held in _holding(rules, whole))]


def _table_mutants(rules: Rules, random: Random) -> Iterator[Mutant]:
    """Mutants of the tables of decompositions and combining classes."""
    for whole in random.sample(sorted(rules.parts), 2 * DRAWS):
        right = rules.decompose(whole)
        parts = random.choice([whole, right[:-1] + _next(right[-1]), right[:-1] or whole])
        wrong = _WrongRules(rules, wrong_parts={whole: parts})
        yield _mutant(f"{whole!a} decomposes to {parts!a}", wrong, _holding(rules, whole), whole)
    values = sorted({0, *rules.classes.values()})
    one_of_each = "".join({value: mark for mark, value in rules.classes.items()}.values())
    for mark in random.sample(sorted(rules.classes), 2 * DRAWS):
        own = values.index(rules.classes[mark])
        value = random.choice([0, random.choice(values), values[own - 1], values[(own + 1) % len(values)]])
        # Half of the time, the range of the mark's class grows by one code point instead.
        if random.random() < 0.5:
            step, value = random.choice((1, -1)), rules.classes[mark]
            while rules.classes.get(mark) == value:
                mark = _next(mark, step)
        wrong = _WrongRules(rules, wrong_classes={mark: value})
        witness = f"q{one_of_each}{mark} q{mark}{one_of_each}"
        yield _mutant(f"{mark!a} has class {value}", wrong, _holding(rules, mark), witness)


def _pair_mutants(rules: Rules, random: Random) -> Iterator[Mutant]:
    """Mutants in which one pair does not compose, composes to another character, or composes although it must not."""
    pairs = sorted(rules.pairs)
    excluded = [
        (parts, whole) for whole, parts in rules.parts.items() if len(parts) == 2 and parts not in rules.pairs
    ]
    changes: list[tuple[str, str | None]] = [*random.sample(excluded, DRAWS)]
    for _ in range(DRAWS):
        dropped, moved, near, other = random.sample(pairs, 4)
        first, second = near[0], near[1]
        extra = random.choice([_next(first) + second, first + _next(second, -1), first + other[1]])
        changes += ((dropped, None), (moved, _next(rules.pairs[moved])), (extra, rules.pairs[near]))
    for pair, whole in changes:
        wrong = _WrongRules(rules, wrong_pairs={pair: whole})
        yield _mutant(f"{pair!a} composes to {whole!a}", wrong, _holding(rules, pair[1]), pair)


def _hangul_mutants(rules: Rules) -> Iterator[Mutant]:
    """Mutants in which one range of Hangul's arithmetic starts or ends one code point early or late."""
    leads, vowels, trails, open_syllables = (
        "".join(map(chr, points)) for points in (LEADS, VOWELS, TRAILS, SYLLABLES[::ENDINGS])
    )

    def moved(characters: str, step: int = 1) -> Iterator[tuple[str, str | None]]:
        """Each character that the range may lose, with None, and each that it may gain, with a wrong composite."""
        yield from ((characters[0], None), (characters[-1], None))
        yield from (
            (_next(characters[0], -step), open_syllables[0]),
            (_next(characters[-1], step), open_syllables[0]),
        )

    changes = [
        *((c, whole, [c + vowel for vowel in vowels]) for c, whole in moved(leads)),
        *((c, whole, [lead + c for lead in leads]) for c, whole in moved(vowels)),
        *((c, whole, [syllable + c for syllable in open_syllables]) for c, whole in moved(trails)),
        *((c, whole, [c + trail for trail in trails]) for c, whole in moved(open_syllables, ENDINGS)),
    ]
    hangul = CharSet((0x10FF, 0x1200, 0x3130, 0x3280, 0xABE4, 0xD7A5, 0xFFA0, 0xFFDD))
    for character, whole, pairs in changes if rules.composes else ():
        wrong = _WrongRules(rules, wrong_pairs=dict.fromkeys(pairs, whole))
        yield _mutant(f"{character!a} is {'in' if whole else 'out of'} its range", wrong, hangul, pairs[0])
    for character, gained in moved(chr(SYLLABLES[0]) + chr(SYLLABLES[-1])):
        wrong = _WrongRules(rules, wrong_parts={character: leads[0] + vowels[0] if gained else character})
        yield _mutant(f"{character!a} is {'a' if gained else 'no'} syllable", wrong, character, character)


def _mapped(right: Normalize, character: str, replacement: str, text: str) -> str:
    return replacement.join(map(right, text.split(character)))


def _character_mutants(right: Normalize, random: Random) -> Iterator[Mutant]:
    """For a step that maps single characters: an entry is dropped, or a range grows by one code point."""
    characters = members(CharSet((1, 0x34000, 0xE0000, 0xE1000)) & SCALARS).replace("!", "")
    results = dict(zip(characters, right("!".join(characters)).split("!"), strict=True))
    changed = CharSet.of(character for character, result in results.items() if result != character)
    for _ in range(2 * DRAWS):
        # Ranges are drawn evenly, or nearly every draw would be an ideograph.
        first, last = random.choice(changed.ranges())
        dropped = chr(random.choice((first, last, random.randint(first, last))))
        yield _mutant(
            f"{dropped!a} is kept", partial(_mapped, right, dropped, dropped), dropped, f"a{dropped}a"
        )
        edge, gained = map(chr, random.choice(((first, first - 1), (last, last + 1))))
        result = results[edge].replace(edge, gained)
        if gained in SCALARS:
            yield _mutant(
                f"{gained!a} becomes {result!a}",
                partial(_mapped, right, gained, result),
                gained,
                f"a{gained}a",
            )


def _strip_mutants() -> Iterator[Mutant]:
    """Mutants in which one space is not stripped, or one other character is."""
    for character in LOOK_ALIKES:
        stripped = "".join({*SPACES} ^ {character})
        name = f"{character!a} is {'' if character in stripped else 'not '}stripped"
        yield _mutant(name, partial(_stripped, stripped), character, f"{character}a{character}")


def _stripped(characters: str, text: str) -> str:
    return text.strip(characters)


def _blocks_copied(right: Normalize, size: int, text: str) -> str:
    """Normalizes the leading blocks that are all ASCII apart from the rest, so a mark after them has no base."""
    ascii_length = next((at for at, character in enumerate(text) if not character.isascii()), 0)
    cut = ascii_length - ascii_length % size
    return right(text[:cut]) + right(text[cut:])


def _mutants(model: Model, random: Random) -> Iterator[Mutant]:
    right = partial(normalize, model)
    match model.normalizers[0]:
        case normalizers.Normalize(form):
            rules = rules_of(form, model.unicode.normal_forms)
            yield from (*_table_mutants(rules, random), *_hangul_mutants(rules))
            if form in (NormalForm.NFC, NormalForm.NFKC):
                yield from _pair_mutants(rules, random)
                for size in (4, 8, 16, 32, 64, 128, 1024):
                    wrong = partial(_blocks_copied, right, size)
                    marks = {pair[1] for pair in rules.pairs}
                    yield _mutant(
                        f"blocks of {size} ASCII bytes are copied", wrong, marks, "e" * size + "\u0301"
                    )
        case normalizers.Strip():
            yield from _strip_mutants()
        case _:
            yield from _character_mutants(right, random)


def normalizer_mutants(name: str, model: Model) -> Iterator[FaultySubject]:
    """Yields the mutants of a model's one normalizer, without those that their own witness does not show."""
    return shown(Group.NORMALIZER, name, model, _mutants(model, Random(name)))
