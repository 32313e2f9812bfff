"""Defines defects and lint rules, and runs all the rules on a model."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from os import PathLike
from typing import Any, NamedTuple, cast

from equivalence.analysis.forming import Forest
from equivalence.analysis.scored_forming import forest_of
from equivalence.collector import collector_paused
from equivalence.errors import InexpressibleError, PatternError
from equivalence.formats import inspect
from equivalence.model import Bpe, Model, ScoredBpe, normalizers
from equivalence.proof.pieces import PossiblePieces
from equivalence.reference import Reference
from equivalence.unicode import tables


class Level(StrEnum):
    """How serious a defect is. An error loses text, confuses ids or stops the file loading. A warning may be meant."""

    ERROR = "error"
    WARNING = "warning"


@dataclass(frozen=True, slots=True)
class Defect:
    """One defect of a model. `example` is a text that was run and shows it, and `example_ids` is what that gave."""

    level: Level
    message: str
    entry: bytes | None = None
    id: int | None = None
    example: str | None = None
    example_ids: list[int] | None = None
    # The example needs special tokens to be recognised.
    special: bool = False
    kind: str = ""


@dataclass(frozen=True)
class Lint:
    """The defects of a model. `meanings` says what each kind among them means, and what to do about it."""

    model: str
    defects: list[Defect]
    meanings: dict[str, str]
    # False if a rule that can find errors could not be decided.
    complete: bool = True

    def count(self, level: Level) -> int:
        """The number of defects of that level."""
        return sum(defect.level is level for defect in self.defects)

    @property
    def exit_status(self) -> int:
        """1 if there is an error, 2 if errors could not be ruled out, and otherwise 0."""
        return 1 if self.count(Level.ERROR) else 0 if self.complete else 2


class Inspected:
    """A model, and what several rules need to know of it."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.reference = Reference(model)
        self.pieces = PossiblePieces(model)

    @cached_property
    def bpe(self) -> Bpe:
        """The vocabulary of a BPE model. For one with scores, that of its forest."""
        algorithm = self.model.algorithm
        return algorithm if isinstance(algorithm, Bpe) else self.forest.bpe

    @cached_property
    def forest(self) -> Forest:
        """The tokens that merging can form, in either kind of BPE."""
        return forest_of(cast(Bpe | ScoredBpe, self.model.algorithm))

    @cached_property
    def reserved_ids(self) -> set[int]:
        """The ids that the model gives by other means than its algorithm."""
        model = self.model
        return {*(token.id for token in model.added_tokens), *model.prefix_ids, *model.suffix_ids}

    @cached_property
    def capitals(self) -> set[str]:
        """The characters that no normalized text holds, because the last normalizer lowercases."""
        match self.model.normalizers[-1:]:
            case [normalizers.Lowercase()] | [normalizers.Bert(lowercase=True)]:
                return set(tables.lowercase(self.model.unicode.lowercase))
        return set()

    @cached_property
    def merge_results(self) -> set[bytes]:
        """The tokens that the listed merges would make."""
        return set(map(self.result_of, self.bpe.listed_merges))

    def result_of(self, merge: Sequence[bytes]) -> bytes:
        """The token that a merge makes."""
        return merge[0] + merge[1].removeprefix(self.bpe.continuing_prefix)

    def gives(self, token_id: int, text: str, *, special: bool = False) -> bool:
        """Whether a text's ids include this one."""
        return token_id in self.reference.encode(text, special)

    def holds(self, content: bytes, text: str) -> bool:
        """Whether one of a text's pieces holds these bytes."""
        return any(isinstance(piece, bytes) and content in piece for piece in self.reference.pieces(text))

    def example(self, texts: Iterable[str], shows: Callable[[str], object]) -> str | None:
        """The first of the texts that shows a defect, or None."""
        return next(filter(shows, texts), None)


Check = Callable[[Inspected], Iterable[Defect]]


class Rule(NamedTuple):
    """A kind of defect, its explanation for users, and the function that finds it."""

    kind: str
    meaning: str
    check: Check
    # The algorithms that it suits.
    algorithms: tuple[type, ...]
    # Whether it never finds an error.
    only_warns: bool


RULES: list[Rule] = []
_UNCHECKED = "A rule could not be decided for this model, so it may have such defects too."
_DAMAGE = "The file is damaged here, and no other command loads it. Download or write it again."


def rule(kind: str, *algorithms: type, only_warns: bool = False) -> Callable[[Check], Check]:
    """Registers a function as the lint rule for one kind of defect.

    The function's docstring is the explanation that users see. With `algorithms`, the rule runs only on models that
    have one of them.
    """

    def register(check: Check) -> Check:
        meaning = " ".join((check.__doc__ or "").split())
        RULES.append(Rule(kind, meaning, check, algorithms or (object,), only_warns))
        return check

    return register


def lint(spec: str | PathLike[str] | Model, **options: Any) -> Lint:
    """Every defect of a model, the errors first. `options` are `load`'s."""
    with collector_paused():
        model, damage = inspect(spec, **options)
        defects = [Defect(Level.ERROR, found.message, found.entry, kind=found.kind) for found in damage]
        rules = [each for each in RULES if isinstance(model.algorithm, each.algorithms)]
        inspected, complete = Inspected(model), True
        for each in rules:
            try:
                defects += _defects(inspected, each)
            except (InexpressibleError, PatternError) as error:
                defects.append(
                    Defect(Level.WARNING, f"{each.kind}: {str(error).rstrip('.')}", kind="unchecked")
                )
                complete &= each.only_warns
    known = {each.kind: each.meaning for each in rules} | {"unchecked": _UNCHECKED}
    defects.sort(key=lambda defect: defect.level is Level.WARNING)
    meanings = {defect.kind: known.get(defect.kind, _DAMAGE) for defect in defects}
    return Lint(model.name, defects, meanings, complete)


def _defects(inspected: Inspected, applied: Rule) -> Iterator[Defect]:
    """The defects that one rule finds, each with its kind and the ids of its example."""
    for defect in applied.check(inspected):
        ids = None
        if defect.example is not None and not inspected.model.split_only:
            ids = inspected.reference.encode(defect.example, defect.special)
        yield replace(defect, kind=applied.kind, example_ids=ids)


@rule("release")
def _release(inspected: Inspected) -> Iterator[Defect]:
    """A release of tokenizers refuses this file. Change that setting, or pin the other release."""
    refusals = inspected.model.origin.refusals
    level = Level.ERROR if len(dict(refusals)) > 1 else Level.WARNING
    return (
        Defect(level, f"tokenizers {release} refuses {reason.rstrip('.')}") for release, reason in refusals
    )


@rule("note")
def _note(inspected: Inspected) -> Iterator[Defect]:
    """Loading changed or ignored something that the file or the options say."""
    return (Defect(Level.WARNING, note.rstrip(".")) for note in inspected.model.origin.notes)
