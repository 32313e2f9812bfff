"""`sizes`: long runs, long pieces, and text that must not be cut, placed on the edges of blocks and chunks."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from math import gcd
from random import Random

from equivalence.core.verdict import Gap, GapKind, Topic
from equivalence.inputs.depth import Depth
from equivalence.inputs.derived.facts import ASCII, ModelFacts
from equivalence.inputs.phases.packing import at_each_offset, repeated
from equivalence.inputs.plan import Item, Plan, SizeSeries, batches
from equivalence.model import Bpe, ByRank, Model, Unigram

MILLION = 1_000_000
# Sizes at which an implementation may change its algorithm or its integer type.
_THRESHOLDS = (
    200,
    256,
    300,
    500,
    512,
    1000,
    1024,
    2000,
    2048,
    4096,
    5000,
    8192,
    10_000,
    16_384,
    32_768,
    65_536,
)
_LARGE = 262_151
# No other series has these sizes. A slow subject that remembered a text would seem quick, and get too long a one next.
_TO_A_MILLION = (1033, 4111, 16_417, 65_551, 200_003, MILLION)
_COMMON_RUNS = "a \n1."
# Combining marks pile up in real text, and some libraries limit how many may follow one letter.
_MARK = "\u0301"
_PAST_A_MEBIBYTE = 2**20 + 4099
# About this many characters take a Unigram sum past 100,000, where sentencepiece starts it again from zero.
_PAST_THE_LARGEST_SUM = 65_543
_CONTESTS = 1500
_BLOCK = 1000

# Text whose tokens change if it is cut anywhere, or if one of its characters is misread.
_SENSITIVE = (
    *(
        "don't",
        " I'll",
        "'ſ",
        "   a",
        " \n a",
        "\r\n\r\n",
        "\n\n\n",
        ".\n\n",
        "1234567",
        "aaaaa",
        "camelCase",
    ),
    *(
        " the",
        "...",
        "\xe9\xe9",
        "e\u0301",
        "\xa0\xa0a",
        "\u3000\u3000a",
        "\u4e2d\u6587",
        "\u0663" * 4,
        "\U0001f600",
    ),
)
_WORDS = "It is one of the 12 that we had, and so on.\n"
# Implementations cut long input at places that they take to be safe, such as before a space or after a line end.
# When one of these is repeated, a cut at one such kind of place changes the tokens, wherever a chunk ends.
_NO_SAFE_CUT = (" iPhone it's;\n\n//", "it." + "\n" * 8, "a" + " " * 12, "\u4e2d\u6587 \n \n1234567")


def _all_sensitive() -> str:
    """All the sensitive texts in one, padded so that its length is coprime to 10, in characters and in bytes.

    When it is repeated, each of its positions falls on the edge of a block of any round size.
    """
    unit = "".join(_SENSITIVE)
    while gcd(len(unit) * len(unit.encode()), 10) > 1:
        unit += "q" if len(unit) % 2 == len(unit.encode()) % 2 else "\xe9"
    return unit


def _growing(start: int, stop: int, percent: int) -> Iterator[int]:
    """Sizes between `start` and `stop`, each `percent` larger than the last."""
    while (start := start + start * percent // 100) < stop:
        yield start


def _every_length(unit: str, lengths: Sequence[int], size: int) -> list[str]:
    """The texts for one step of a series that doubles: each of `lengths` above half of `size`, up to `size`.

    They all start with the start of `unit`, where merges tie.
    """
    return [repeated(unit, length) for length in lengths if size // 2 < length <= size]


def _around(unit: str, tail: str, size: int) -> list[str]:
    """`unit` repeated to `size`, then `tail`. A threshold also gets the sizes next to it, in characters and bytes."""
    if size not in _THRESHOLDS:
        return [repeated(unit, size) + tail]
    in_bytes = size * len(unit) // len(unit.encode())
    lengths = dict.fromkeys(
        [size - 1, size, size + 1, in_bytes, in_bytes + 1] if size <= 5000 else [size, size + 1]
    )
    return [repeated(unit, length) + tail for length in lengths]


def _run(member: str, size: int) -> list[str]:
    """Runs of one character. Whitespace is followed by a letter, which makes a regex engine go back over it."""
    return _around(member, "x" if member.isspace() else "", size)


def _quietest_like(facts: ModelFacts, member: str) -> str:
    """The ASCII character of `member`'s kind whose run takes the fewest merges.

    A million characters test how much a split can match. Merging all of them would take most of this phase's time.
    """
    group_of = facts.alphabet().group_of
    kind = "\n\r" if member == "\n" else [other for other in ASCII if group_of(other) == group_of(member)]
    return max([member, *kind], key=lambda other: len(facts.reference.encode(other * 64)))


def _unbroken(facts: ModelFacts, member: str) -> str:
    """One long piece, made of entries from `member`'s group. Some are repeated, so that merges vary and tie."""
    alphabet, random = facts.alphabet(), Random(0)
    inside = str.maketrans(dict.fromkeys(" ", ""))
    stripped = (entry.translate(inside) for entry in list(facts.entries().values())[:20_000])
    group = alphabet.groups[alphabet.group_of(member)]
    ascii_lower = member.isascii() and member.islower()
    parts = [
        entry
        for entry in stripped
        if entry
        and (entry.isascii() and entry.isalpha() and entry.islower() if ascii_lower else entry[0] in group)
        if ascii_lower or all(character in group for character in entry)
    ] or [member]
    return member * 11 + "".join(random.choice(parts) * random.choice((1, 1, 1, 3, 5)) for _ in range(400))


def _sparse_piece(piece: str, filler: str, size: int) -> list[str]:
    """A run of `filler`, with a part of `piece` around each round position, where a limit on length would cut it.

    That varies about a tenth of a long text. A shorter one has its first tenth varied, so that a subject's time on it
    predicts its time on the next.
    """
    if size < 100_000:
        return [repeated(piece, size // 10).ljust(size, filler)]
    whole = repeated(piece, size)
    blocks = (
        whole[start : start + _BLOCK] if _is_near_round(start) else filler * _BLOCK
        for start in range(0, size, _BLOCK)
    )
    return ["".join(blocks)[:size]]


def _is_near_round(start: int) -> bool:
    """Whether the block that starts here is within one block of a multiple of 50,000 or of 65,536."""
    return any((start + 2 * _BLOCK) % step < 3 * _BLOCK for step in (50_000, 65_536))


def _shifted(unit: str, size: int) -> list[str]:
    """`unit` repeated to `size` characters. Up to 20,000, it is also started at its second and third character."""
    return [repeated(unit, size + shift)[shift:] for shift in range(1 if size > 20_000 else 3)]


def plan(facts: ModelFacts) -> Plan:
    """Batches of short runs and of sensitive text, then a size series for each kind of long text."""
    thorough, exhaustive = facts.depth >= Depth.THOROUGH, facts.depth is Depth.EXHAUSTIVE
    runs = list(dict.fromkeys([*_COMMON_RUNS, *(facts.alphabet().main if thorough else ()), "\U0001f600"]))
    short = [size for size in _THRESHOLDS if size <= 4096 and (thorough or size in (256, 512, 1024))]
    medium = [*short, 16_411, 65_543] if exhaustive else short
    long = [*_THRESHOLDS, _LARGE] if exhaustive else short
    lengths = range(2, 135) if thorough else (15, 16, 17, 31, 32, 33, 63, 64, 65, 99, 100, 101, 127, 128, 129)
    items: list[Item] = [
        *batches(member * size + tail for member in (*runs, _MARK) for size in lengths for tail in ("", "x")),
        *batches(
            at_each_offset(_SENSITIVE, ("q", "of it "), range(132))
            if thorough
            else at_each_offset(_SENSITIVE, ("of it ",), range(56, 66))
        ),
    ]

    def add_series(label: str, texts_at: Callable[[int], Sequence[str]], sizes: Sequence[int]) -> None:
        items.append(SizeSeries(label, texts_at, sizes))

    for member in runs:
        sizes = long if member in "a " else medium
        if exhaustive and member in _COMMON_RUNS:
            sizes = sorted({*sizes, _LARGE, MILLION} if member == " " else {*sizes, _LARGE})
        add_series(f"a run of {member!a}", partial(_run, member), sizes)
    pieces = {member: _unbroken(facts, member) for member in "a.\u4e2d"}
    if exhaustive:
        # Each has a series of its own, since a subject's time on one text does not predict its time on another.
        for member in (_quietest_like(facts, member) for member in "\n1."):
            add_series(f"a long run of {member!a}", partial(_run, member), _TO_A_MILLION)
        sparse = partial(_sparse_piece, pieces["a"], _quietest_like(facts, "a"))
        add_series("a long piece like 'a'", sparse, _TO_A_MILLION)
    for member, piece in pieces.items():
        sizes = long if member == "a" else medium
        add_series(f"an unbroken piece like {member!a}", partial(_around, piece, ""), sizes)
        if exhaustive:
            # An implementation may use another algorithm for a range of lengths that holds no round number.
            between = (
                [*range(2, 520), *_growing(520, 10_000, 5), *_growing(10_000, 60_000, 25)]
                if member == "a"
                else range(2, 180)
            )
            steps = [2**power for power in range(1, (between[-1] - 1).bit_length() + 1)]
            add_series(
                f"pieces like {member!a} of many lengths", partial(_every_length, piece, between), steps
            )
    edges = [1031, 4099, 16_411, 65_543, 262_151, _PAST_A_MEBIBYTE] if exhaustive else [1031, 4099]
    items.append(SizeSeries("ordinary words", partial(_shifted, _WORDS), edges, short_pieces=True))
    for unit in _NO_SAFE_CUT:
        add_series(f"repeats of {unit!a}", partial(_shifted, unit), edges)
    add_series("repeats of sensitive text", partial(_shifted, _all_sensitive()), edges)
    if contests := facts.contests():
        # A long text has large sums, and those are rounded by more than these paths differ.
        line = "".join(f"{contest.text} " for contest in contests[:: len(contests) // 20_000 + 1][:_CONTESTS])
        sizes = edges if exhaustive else [*edges, _PAST_THE_LARGEST_SUM]
        items.append(
            SizeSeries("words whose paths nearly tie", partial(_shifted, line), sizes, short_pieces=True)
        )
    shortened = "Texts stopped at about 4,000 characters. `check MODEL` takes a compiled engine to a million."
    return Plan(items, gaps=[] if exhaustive else [Gap(GapKind.CHOSEN, Topic.LONG_TEXTS, shortened)])


def tested_parts(model: Model) -> set[Hashable]:
    """This phase tests the way of merging, and each kind of normalizer and pre-tokenizer."""
    algorithm = model.algorithm
    merging: Hashable = algorithm.rules if isinstance(algorithm, Unigram) else type(algorithm).__name__
    if isinstance(algorithm, Bpe):
        merging = (isinstance(algorithm.order, ByRank), algorithm.byte_level, algorithm.byte_fallback)
    steps = {type(step).__name__ for step in (*model.normalizers, *model.pre_tokenizers)}
    return {merging, *steps}
