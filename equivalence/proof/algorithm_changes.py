"""Lists the differences between two algorithms' entries, merges and scores."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from itertools import pairwise

from equivalence.formats.source import quoted
from equivalence.model import Algorithm, Bpe, ByList, Scored, ScoredBpe, Unigram, WordLevel, WordPiece
from equivalence.proof.wording import membership, merge_name, some
from equivalence.reference.unigram import float32

_KINDS = {Bpe: "BPE", ScoredBpe: "BPE", Unigram: "Unigram", WordPiece: "WordPiece", WordLevel: "WordLevel"}
# "Every id is 1 higher" is said if this share of the ids moved by the same amount.
_NEARLY_ALL = 0.9

# Whether to list the changes that concern this token.
Concerns = Callable[[bytes], bool]


def table_changes(a: Algorithm, b: Algorithm, concerns: Concerns) -> Iterator[str]:
    """A line for each way in which the entries, ids, merges or scores differ."""
    if _KINDS[type(a)] != _KINDS[type(b)]:
        yield f"Algorithm: {_KINDS[type(a)]} -> {_KINDS[type(b)]}"
    if isinstance(a, Scored) and isinstance(b, Scored) and _columns(a) == _columns(b):
        return
    before, after = _entries(a), _entries(b)
    if before != after:
        yield from membership("Entries", before, after, concerns=concerns)
        yield from id_changes(a, b, concerns)
    if isinstance(a, Bpe | ScoredBpe) and isinstance(b, Bpe | ScoredBpe):
        yield from _merges(a, b, concerns)
    if isinstance(a, Scored) and isinstance(b, Scored):
        yield from _scores_and_types(a, b, concerns)


def id_changes(a: Algorithm, b: Algorithm, concerns: Concerns) -> Iterator[str]:
    """The lines about entries that both have, under different ids."""
    before, after = _entries(a), _entries(b)
    shifts = {entry: after[entry] - token_id for entry, token_id in before.items() if entry in after}
    shift, count = next(iter(Counter(shifts.values()).most_common(1)), (0, 0))
    if count <= max(1, len(shifts) * _NEARLY_ALL):
        shift = 0
    if shift and any(by == shift and concerns(entry) for entry, by in shifts.items()):
        others = f" but {len(shifts) - count:,}" * (count < len(shifts))
        yield f"Every id{others} is {abs(shift):,} {'higher' if shift > 0 else 'lower'}"
    moved = [entry for entry, by in shifts.items() if by != shift and concerns(entry)]
    label = "The other ids" if shift else "Ids changed"
    yield from some(label, moved, lambda entry: f"{quoted(entry)} {before[entry]} -> {after[entry]}")


def _columns(scored: Scored) -> tuple[object, ...]:
    return scored.entries, scored.scores, scored.types


def _entries(algorithm: Algorithm) -> Mapping[bytes, int]:
    if isinstance(algorithm, Bpe) and algorithm.foreign_entries:
        return {text.encode(): i for text, i in algorithm.foreign_entries.items()} | dict(
            algorithm.vocabulary
        )
    if isinstance(algorithm, Scored) and b"" in algorithm.vocabulary:
        # An empty entry only fills a gap between ids.
        return {entry: i for entry, i in algorithm.vocabulary.items() if entry}
    return algorithm.vocabulary


def _scores_and_types(a: Scored, b: Scored, concerns: Concerns) -> Iterator[str]:
    ids = b.vocabulary
    changed = [
        (entry, i, j)
        for entry, i in a.vocabulary.items()
        if (j := ids.get(entry)) is not None
        and (a.scores[i] != b.scores[j] or a.types[i] is not b.types[j])
        and concerns(entry)
    ]

    def edit(values: tuple[bytes, object, object]) -> str:
        return f"{quoted(values[0])} {values[1]} -> {values[2]}"

    scores = [(entry, a.scores[i], b.scores[j]) for entry, i, j in changed if a.scores[i] != b.scores[j]]
    coarse = [row for row in scores if float32(row[1]) != float32(row[2])]
    yield from some("Scores changed", coarse, edit)
    if len(coarse) < len(scores):
        yield f"Scores that differ by less than a float32 can hold: {len(scores) - len(coarse):,}"
    types = [
        (entry, *(kind.name.lower().replace("_", "-") for kind in (a.types[i], b.types[j])))
        for entry, i, j in changed
        if a.types[i] is not b.types[j]
    ]
    yield from some("Entry types changed", types, edit)


def _merges(a: Bpe | ScoredBpe, b: Bpe | ScoredBpe, concerns: Concerns) -> Iterator[str]:
    if not (isinstance(a, Bpe) and isinstance(b, Bpe) and type(a.order) is type(b.order) is ByList):
        modes = [_merge_mode(bpe) for bpe in (a, b)]
        yield from [f"Merging: {modes[0]} -> {modes[1]}"] * (modes[0] != modes[1])
        return
    if a.order == b.order:
        return
    lists = [
        [
            pair
            for pair in bpe.listed_merges
            if concerns(pair[0] + pair[1].removeprefix(bpe.continuing_prefix))
        ]
        for bpe in (a, b)
    ]
    before, after = ({pair: rank for rank, pair in enumerate(merges)} for merges in lists)
    yield from membership("Merges", before, after, merge_name)
    shared = sorted((pair for pair in before if pair in after), key=before.__getitem__)
    swapped = [(early, late) for early, late in pairwise(shared) if after[early] > after[late]]
    yield from some("Merges reordered", swapped, lambda two: " now after ".join(map(merge_name, two)))
    repeats = len(lists[0]) - len(before), len(lists[1]) - len(after)
    if repeats[0] != repeats[1]:
        yield f"Repeated merges: {repeats[0]:,} -> {repeats[1]:,}"


def _merge_mode(bpe: Bpe | ScoredBpe) -> str:
    if isinstance(bpe, ScoredBpe):
        return "by score"
    return f"by a list of {len(bpe.listed_merges):,}" if isinstance(bpe.order, ByList) else "by rank"
