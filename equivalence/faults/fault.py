"""What a fault is. To add one, write a decorated function in the file of its kind; its docstring explains it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from inspect import getdoc
from typing import Any

from equivalence.core.case import Case, Op, Output
from equivalence.core.stage import Stage
from equivalence.inputs.derived.facts import ModelFacts
from equivalence.model import Model
from equivalence.reference import Reference

# Plain JSON and TOML values, since reports and known-difference files store them.
Parameters = Mapping[str, Any]


class Hook(Enum):
    """What a fault's function is given before its parameters, and what it returns."""

    MODEL = auto()  # (model) -> model
    CLASSES = auto()  # (model) -> {a character: the set of those that the split takes for it}
    STAGES = auto()  # (stages, model) -> stages
    IDS = auto()  # (ids, model) -> ids
    FAILS = auto()  # (case, model) -> the Stage of the failure, or None


@dataclass(frozen=True)
class Evidence:
    """A smallest input that the faults found so far do not explain, from which to guess parameters."""

    # The model with those faults applied, and what it gives.
    model: Model
    case: Case
    expected: Output
    actual: Output
    facts: ModelFacts
    # Puts further cases to the subject.
    ask: Callable[[Sequence[Case]], list[Output]]
    # The other unexplained cases, and the characters that a sweep has blamed among them.
    others: Sequence[Case] = ()
    suspect_characters: str = ""
    # What the subject must encode first, if the difference depends on that.
    after: Sequence[str] = ()
    faults: Sequence["Applied"] = ()

    @property
    def text(self) -> str:
        return self.case.text

    @cached_property
    def longest_piece(self) -> int:
        """The length in bytes of the text's longest piece."""
        pieces = Reference(self.model).pieces(self.text, self.case.special)
        return max((len(piece) for piece in pieces if isinstance(piece, bytes)), default=0)

    @cached_property
    def could_be_split(self) -> bool:
        """Whether the subject's output spells the expected text, or a part of it, as another split's would."""
        if self.case.op is Op.SPLIT:
            return True
        if not (isinstance(self.expected, list) and isinstance(self.actual, list)):
            return False
        spell = self.facts.reference.token_bytes
        right, wrong = ([spell(i) for i in ids if isinstance(i, int)] for ids in (self.expected, self.actual))
        rest = iter(b"".join(filter(None, right)))
        return all(wrong) and all(byte in rest for byte in b"".join(filter(None, wrong)))


Guess = Callable[[Evidence], Iterable[Parameters]]


@dataclass(frozen=True)
class Witness:
    """An input on which the fault changes what an embedded model gives. A test runs each one."""

    model: str
    text: str
    parameters: Parameters = field(default_factory=dict)
    special: bool = False
    wrap: bool = False
    op: Op = Op.ENCODE
    after: tuple[str, ...] = ()

    @property
    def case(self) -> Case:
        return Case(self.text, self.special, self.wrap, self.op)


@dataclass(frozen=True, eq=False)
class Fault:
    name: str
    stage: Stage
    hook: Hook
    change: Callable[..., Any]
    # May name parameters in braces.
    explanation: str
    fix: str
    witness: Witness
    link: str | None
    guess: Guess
    # Fits itself to a difference, so it is tried only after every fault that says more.
    generic: bool
    # For a fault whose parameters decide its stage.
    stage_for: Callable[[Parameters], Stage] | None = None


@dataclass(frozen=True)
class Applied:
    fault: Fault
    parameters: Parameters = field(default_factory=dict)

    def __call__(self, *subjects: object) -> Any:
        return self.fault.change(*subjects, **self.parameters)

    @property
    def stage(self) -> Stage:
        return self.fault.stage_for(self.parameters) if self.fault.stage_for else self.fault.stage

    @property
    def explanation(self) -> str:
        return (
            self.fault.explanation.format_map(self.parameters) if self.parameters else self.fault.explanation
        )


def one_of(name: str, values: Iterable[object]) -> Guess:
    """Guess each of a few values for one parameter."""
    guesses = [{name: value} for value in values]
    return lambda _: guesses


def fault(
    stage: Stage,
    hook: Hook,
    *,
    fix: str,
    witness: Witness,
    link: str | None = None,
    guess: Guess = lambda _: [{}],
    generic: bool = False,
    stage_for: Callable[[Parameters], Stage] | None = None,
) -> Callable[[Callable[..., Any]], Fault]:
    """`def long_s_not_folded` becomes the fault `long-s-not-folded`."""

    def define(change: Callable[..., Any]) -> Fault:
        explanation = " ".join((getdoc(change) or "").split())
        name = change.__name__.replace("_", "-")
        return Fault(name, stage, hook, change, explanation, fix, witness, link, guess, generic, stage_for)

    return define
