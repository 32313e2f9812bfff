"""Machine-made mutants: pattern edits, misclassified characters, and dropped or swapped merges."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from random import Random

from equivalence.core.stage import Stage
from equivalence.faults.catalogue import applied
from equivalence.faults.fault import Applied, Hook, Witness, fault
from equivalence.faults.reclassify import splits_of
from equivalence.faults.simulation import Simulation
from equivalence.inputs.derived.classes import members
from equivalence.model import Bpe, ByList, Model
from equivalence.patterns import matcher
from equivalence.patterns.edits import single_edits
from equivalence.reference import Stages
from equivalence.reference.merge import Joined
from equivalence.reference.merge_heap import Merger, merger_of
from equivalence.unicode import tables
from tools.power.subject import FaultySubject, Group

DROPPED, SWAPPED, MISCLASSIFIED = 150, 50, 40
# The least distance between swapped merges. Nearer ones seldom compete, and proving that takes seconds.
NEAREST_SWAP = 500

# A character of each class that OpenAI's patterns know, and the categories from which characters are moved.
_CLASSES = "\xe9\xc9\u05d0\u0301\u0663\xa4\t\n"
_CATEGORIES = ("Ll", "Lu", "Lo", "Lm", "Mn", "Nd", "No", "Po", "So", "Zs", "Cf", "Cn")


def model_mutant(group: Group, model: str, name: str, change: Applied) -> FaultySubject:
    """Returns a subject for a fault that only changes the model, so that `prove` can compare the two."""
    return FaultySubject(
        group, model, name, change, as_model=lambda correct: Simulation(correct, [change]).model
    )


def pattern_mutants(name: str, model: Model) -> Iterator[FaultySubject]:
    """Yields a subject for every single edit of the model's pattern."""
    right = splits_of(model)[0].pattern
    for edit, wrong in single_edits(right):
        change = applied("pattern-edit", {"edit": edit, "right": right.source, "wrong": wrong.source})
        # The fast path has no lexer for a pattern that matches the empty string.
        slow_phases = ("characters", "vocabulary", "sizes") if matcher(wrong).spans("") else ()
        yield replace(model_mutant(Group.PATTERN, name, edit, change), slow_phases=slow_phases)


def class_mutants(name: str, model: Model) -> Iterator[FaultySubject]:
    """Yields subjects that each put one random character in a random class."""
    random = Random(name)
    for _ in range(MISCLASSIFIED):
        category = members(tables.category(random.choice(_CATEGORIES), model.unicode.regex))
        moved, like = (f"U+{ord(random.choice(characters)):04X}" for characters in (category, _CLASSES))
        change = applied("misclassified", {"taken_for": {like: [moved]}})
        yield model_mutant(Group.CLASS, name, f"{moved} taken for {like}", change)


# For a place in the merge list, its new place; None if the merge is dropped.
Moves = dict[int, int | None]


class _Moved(Merger):
    """A merger with some merges moved.

    It shares the correct one's table, which would be slow to build for each mutant.
    """

    def __init__(self, bpe: Bpe, moves: Moves) -> None:
        super().__init__(bpe)
        self._listed, self._moves = merger_of(bpe).listed, moves

    def join(self, left: int, right: int) -> Joined | None:
        joined = self._listed.get((left, right))
        if joined is None or joined[0] not in self._moves:
            return joined
        rank = self._moves[joined[0]]
        return None if rank is None else (rank, joined[1])


@fault(Stage.MERGE, Hook.STAGES, fix="", witness=Witness("gpt2-style", " t", {"moves": {0: None}}))
def merges_moved(stages: Stages, model: Model, moves: Moves) -> Stages:
    """Some merges have another place in the list, or none."""
    return replace(stages, merge=_Moved(model.as_bpe(), moves).merge)


def _with_moves(moves: Moves, model: Model) -> Model:
    merges: list[tuple[bytes, bytes] | None] = list(model.as_bpe().listed_merges)
    # A swap is its own inverse.
    for place, merge in {old: None if new is None else merges[new] for old, new in moves.items()}.items():
        merges[place] = merge
    return replace(model, algorithm=replace(model.as_bpe(), order=ByList(tuple(filter(None, merges)))))


def merge_mutant(name: str, merges: Sequence[tuple[bytes, bytes]], moves: Moves) -> FaultySubject:
    """Returns a subject whose merges are moved or dropped as `moves` says."""
    group = Group.DROPPED if None in moves.values() else Group.SWAPPED
    label = " and ".join(f"merge {place} {merges[place]!a}" for place in moves)
    affected_bytes = tuple(b"".join(merges[place]) for place in moves)
    change = Applied(merges_moved, {"moves": moves})
    return FaultySubject(
        group,
        name,
        label,
        change,
        as_model=partial(_with_moves, moves),
        affected_bytes=affected_bytes,
        slow_phases=("sizes",),
    )


def merge_mutants(name: str, model: Model) -> Iterator[FaultySubject]:
    """Yields subjects with one random merge dropped, or two swapped.

    The distance between swapped merges is up to half the list, and is uniform on a logarithmic scale.
    """
    merges, random = model.as_bpe().listed_merges, Random(name)
    for place in random.sample(range(len(merges)), min(DROPPED, len(merges))):
        yield merge_mutant(name, merges, {place: None})
    for _ in range(SWAPPED):
        distance = round(NEAREST_SWAP * (len(merges) / 2 / NEAREST_SWAP) ** random.random())
        place = random.randrange(len(merges) - distance)
        yield merge_mutant(name, merges, {place: place + distance, place + distance: place})
