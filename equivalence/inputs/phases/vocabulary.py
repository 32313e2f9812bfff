"""`vocabulary`: every entry, alone and inside a longer piece; merges that compete; ties."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from random import Random

from equivalence.inputs.entries import completions, space_marker
from equivalence.inputs.material import Material
from equivalence.inputs.plan import Plan, batches

_PAIRS = 20_000
# In a larger vocabulary two merges are set against each other only if they are this close in rank.
_CLOSE_RANKS = 2000

Merges = Sequence[tuple[int, int]]


def _inside_longer_pieces(material: Material) -> Iterator[str]:
    """Whole-piece lookup answers for an entry that stands alone. Here the merges must build it."""
    alphabet, model = material.alphabet(), material.model
    inert = {
        character: alphabet.inert[alphabet.group_of(character)]
        for entry in material.entries().values()
        for character in (entry[0], entry[-1])
    }
    positional = model.bpe.continuing_prefix or model.bpe.end_of_word_suffix or space_marker(model)
    for entry in material.entries().values():
        yield entry + inert[entry[-1]]
        if positional or not entry[-1].isalpha():
            yield inert[entry[0]] + entry
        if positional:
            yield entry.removeprefix(" ")


def _rivals(merges: Merges) -> Iterator[tuple[int, int, int]]:
    """`a b c` where `a b` and `b c` both want `b`, and no other rival of the earlier one lies between them.

    A merge that has moved in the order has passed its nearest rival, if it has passed any.
    """
    with_left, with_right = defaultdict(list), defaultdict(list)
    for rank, (left, right) in enumerate(merges):
        with_left[left].append(rank)
        with_right[right].append(rank)
    for rank, (left, right) in enumerate(merges):
        for ranks, on_right in ((with_left[right], True), (with_right[left], False)):
            later = bisect_right(ranks, rank)
            for rival in ranks[max(later - 1, 0) : later + 1]:
                if abs(rival - rank) <= _CLOSE_RANKS:
                    yield (left, right, merges[rival][1]) if on_right else (merges[rival][0], left, right)


def _ties(merges: Merges) -> Iterator[tuple[int, ...]]:
    """Runs of a token that merges with itself, where only the leftmost rule decides."""
    for left, right in merges:
        if left == right:
            yield from ((left,) * count for count in (3, 5, 6, 7, 9))


def _spelled(material: Material, sequences: Iterator[tuple[int, ...]]) -> Iterator[str]:
    marker = space_marker(material.model)
    for ids in dict.fromkeys(sequences):
        joined = b"".join([material.reference.token_bytes(token_id) or b"" for token_id in ids])
        if text := next(completions(joined), None):
            yield text.replace(marker, " ") if marker else text


def _pairs(entries: Sequence[str]) -> Iterator[str]:
    """Entries side by side, where merges across the joint must undo neither or both."""
    random = Random(0)
    for _ in range(min(_PAIRS, len(entries))):
        yield random.choice(entries) + random.choice(entries).lstrip(" ") + random.choice(entries).lstrip(" ")


def plan(material: Material) -> Plan:
    from equivalence.fast.listing import merge_ids

    entries = list(material.entries().values())
    merges = merge_ids(material.model.bpe)
    contests = [*_spelled(material, _rivals(merges)), *_spelled(material, _ties(merges))]
    stride = 1 + len(entries) // 4000
    items = [
        *batches(entries[::stride], observe=True),
        *batches(entry for index, entry in enumerate(entries) if index % stride),
        *batches([*_inside_longer_pieces(material), *contests, *_pairs(entries)]),
    ]
    coverage = {
        "entries": len(material.model.bpe.tokens),
        "entries that a text can hold": len(entries),
        "competing merges and ties": len(contests),
    }
    return Plan(items, coverage)
