"""Makes texts from a trigger: instances, which hold it, and near misses, which just fail to.

Each starts from an example, given as the text of each part.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import cycle, islice
from random import Random

from equivalence.triggers.kinds import ANY, BROAD, TOKEN_KINDS, kinds, probes, spread
from equivalence.triggers.trigger import Choice, Part, Trigger, Unit, length

# The text of each part of a trigger.
Instance = list[str]

# A run that is longer than this is varied in only a few ways.
_LONG = 100
_WORDS = "the rivers of old maps run east and west "
_NEIGHBOURS = ("a", "1", " ", "\n", ".", "\u00e9")
_MOST_MEMBERS = 200


def run_of(pattern: str, size: int, unit: Unit = Unit.CHARACTERS) -> str:
    """Repeats `pattern` to a length of `size`. A length in bytes is rounded up to a whole character."""
    if unit is Unit.CHARACTERS or pattern.isascii():
        return (pattern * (size // len(pattern) + 1))[:size]
    text = pattern * (size // length(pattern, unit))
    missing = size - length(text, unit)
    for character in pattern:
        if missing > 0:
            text, missing = text + character, missing - length(character, unit)
    return text


def words(size: int) -> str:
    """Ordinary ASCII words that end in a letter, `size` characters in all."""
    return run_of(_WORDS[-2::-1] + " ", size)[::-1]


@lru_cache(maxsize=256)
def _pools(choice: Choice) -> list[str]:
    """Characters to draw from, by kind. The probes are included, since a large kind is mostly rare characters."""
    sets = [kinds()[name].members - choice.but for name in choice.kinds if name not in TOKEN_KINDS]
    sets += [choice.characters] * bool(choice.characters)
    return [
        "".join(filter(each.__contains__, probes())) + spread(each, _MOST_MEMBERS // 2, 0.3) for each in sets
    ]


def _member(trigger: Trigger, part: Part, random: Random) -> str:
    """A random member of a part. A pool is drawn first: one of its kinds, its other characters, or its texts."""
    pools: list[Sequence[str]] = [*_pools(part.choice), trigger.members(part)]
    return random.choice(random.choice(list(filter(None, pools))))


def random_instance(trigger: Trigger, example: Instance, random: Random) -> Instance:
    """An instance with random members and lengths."""
    instance = []
    for part, text in zip(trigger.parts, example, strict=True):
        size = part.least + part.step * random.choice((0, 0, 1, 2, 3))
        if trigger.tokens:
            instance.append(text + " " + words(random.randrange(1, 200)))
        elif part.is_padding:
            instance.append(run_of(_WORDS[random.randrange(30) :], size))
        elif part.unit is Unit.CHARACTERS and size <= _LONG and not part.same:
            instance.append("".join(_member(trigger, part, random) for _ in range(size)))
        else:
            pattern = "".join(_member(trigger, part, random) for _ in range(1 if part.same else 7))
            run = run_of(pattern, size, part.unit)
            instance.append(run if length(run, part.unit) == size else run_of(text, size, part.unit))
    return instance


def near_misses(trigger: Trigger, example: Instance) -> list[str]:
    """Texts that differ from the example in one way and do not hold the trigger. The parts are varied in turn."""
    whole = "".join(example)
    rows = [
        [_with(example, index, text) for text in _misses_of_part(part, example[index])]
        for index, part in enumerate(trigger.parts)
    ]
    rows.append([neighbour + whole for neighbour in _NEIGHBOURS])
    rows.append([whole + neighbour for neighbour in _NEIGHBOURS])
    by_turns = (row[turn] for turn in range(len(BROAD) + 4) for row in rows if turn < len(row))
    most = 200 if len(whole) < 10 * _LONG else 6
    return list(islice((text for text in dict.fromkeys(by_turns) if not trigger.is_in(text)), most))


def _misses_of_part(part: Part, text: str) -> Iterator[str]:
    if not text:
        return
    yield from (text[:-1], text[1:], text[: len(text) // 2])
    if part.choice.kinds != (ANY,):
        count = len(text) if part.least > 1 else 1
        yield from (character * count for character in BROAD[: None if count < _LONG else 3])
    elif part.step != 1:
        yield from ("a" * more + text for more in (1, 2, 3))


def neighbours(trigger: Trigger, example: Instance) -> Iterator[str]:
    """Yields the example with one of its characters replaced by the code point before or after it."""
    for index, (part, text) in enumerate(zip(trigger.parts, example, strict=True)):
        if len(text) == 1 and text in part.choice.characters:
            points = (point for point in (ord(text) - 1, ord(text) + 1) if 0 <= point < 0xD800)
            yield from (_with(example, index, chr(point)) for point in points)


def fixed_instances(trigger: Trigger, example: Instance) -> list[str]:
    """The instances whose outputs a known difference stores as a digest. This list must never change.

    They are the example with each part's other members, at other lengths, and beside a few neighbours.
    """
    whole = "".join(example)
    texts = [whole, *(n + whole for n in _NEIGHBOURS), *(whole + n for n in _NEIGHBOURS)]
    most = _MOST_MEMBERS if len(whole) < _LONG else 2
    for index, (part, text) in enumerate(zip(trigger.parts, example, strict=True)):
        size = max(part.least, 1)
        members = [*_fixed_members(part.choice, most), *trigger.members(part)[:most]]
        if size < _LONG or len(set(text)) == 1:
            runs = (m if size == 1 else run_of(m, size, part.unit) for m in members)
            texts += (_with(example, index, run) for run in runs)
        if text and part.step:
            longer = ("".join(islice(cycle(text), part.step * times)) for times in (1, 2, 3))
            texts += (_with(example, index, more + text) for more in longer)
    held = [text for text in dict.fromkeys(texts) if trigger.is_in(text)]
    return held if len(whole) < 100 * _LONG else held[:3]


def _fixed_members(choice: Choice, most: int) -> str:
    characters = choice.all_characters
    ascii_members = "".join(c for c in map(chr, range(0x80)) if c in characters)
    return ascii_members[:most] + spread(characters, most // 4 + 1) + spread(choice.characters, most)


def _with(example: Sequence[str], index: int, text: str) -> str:
    return "".join([*example[:index], text, *example[index + 1 :]])
