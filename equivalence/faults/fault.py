"""The records that describe a fault, and the decorator that defines one.

To add a fault, write a function decorated with `fault` in the matching file of `catalogue/`. Reports show its
docstring as the cause.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property, partial
from inspect import getdoc
from types import UnionType
from typing import Any

from equivalence.core.answer import Answer
from equivalence.core.case import ENCODE, Case, Decode, Input, Operation, PreTokenize, RoundTrip
from equivalence.core.sequences import is_subsequence
from equivalence.core.stage import Stage
from equivalence.inputs.derived.facts import ModelFacts
from equivalence.model import Bpe, Model
from equivalence.reference import Reference

# A fault's parameters. Reports and known-difference files store them, so the values are plain JSON and TOML.
Parameters = Mapping[str, Any]
# Sentences for a report, or a function that makes them from the model and the fault's parameters.
Wording = str | Callable[..., str]


class Hook(Enum):
    """Where a fault changes the reference. This decides its function's first arguments and its result."""

    MODEL = auto()  # (model) -> model
    CLASSES = auto()  # (model) -> {a character: the characters that the split treats like it}
    STAGES = auto()  # (stages, model) -> stages
    IDS = auto()  # (ids, model) -> ids
    ANSWER = auto()  # (answer, case, reference) -> answer, for the type of operation of its witness
    FAILS = auto()  # (case, model) -> the Stage of the failure, or None


@dataclass(frozen=True)
class Evidence:
    """What is known about one unexplained difference. Faults guess their parameters from it."""

    # The model, with the faults found so far applied.
    model: Model
    # The smallest input that shows the difference, with that model's output and the subject's.
    case: Case
    expected: Answer
    actual: Answer
    facts: ModelFacts
    # Sends further cases to the subject, and returns its outputs.
    ask: Callable[[Sequence[Case]], list[Answer]]
    # The other unexplained cases, and the characters on which the `characters` phase saw a difference.
    others: Sequence[Case] = ()
    suspect_characters: str = ""
    # What the subject must encode first, if the difference depends on that.
    after: Sequence[str] = ()
    # The faults found so far.
    faults: Sequence["Applied"] = ()

    @property
    def text(self) -> str:
        """The text of the case."""
        return self.case.text

    @cached_property
    def longest_piece(self) -> int:
        """The length in bytes of the text's longest piece."""
        return max(map(len, text_pieces(self.model, self.case)), default=0)

    @cached_property
    def could_be_split(self) -> bool:
        """Whether a wrong split could explain the subject's output.

        That requires the subject's tokens to spell the expected text, possibly with parts left out.
        """
        if isinstance(self.case.op, PreTokenize):
            return True
        if not (isinstance(self.expected, list) and isinstance(self.actual, list)):
            return False
        spell = self.facts.reference.token_bytes
        right, wrong = ([spell(i) for i in ids if isinstance(i, int)] for ids in (self.expected, self.actual))
        return all(wrong) and is_subsequence(b"".join(filter(None, wrong)), b"".join(filter(None, right)))


# Gives the sets of parameters with which a fault is worth trying on a difference.
Guess = Callable[[Evidence], Iterable[Parameters]]


@dataclass(frozen=True)
class Witness:
    """An input on which a fault changes the output of a shipped model. A test runs each one."""

    model: str
    # A text, or the ids or steps that `op` takes.
    text: Input
    parameters: Parameters = field(default_factory=dict)
    op: Operation = ENCODE
    after: tuple[str, ...] = ()

    @property
    def case(self) -> Case:
        """The witness as a case to ask."""
        return Case(self.text, self.op)


@dataclass(frozen=True, eq=False)
class Fault:
    """One entry of the catalogue: a change to the reference, and what a report says about it."""

    name: str
    stage: Stage
    hook: Hook
    change: Callable[..., Any]
    # What goes wrong. It may name parameters in braces.
    explanation: str
    # What the subject's author should do about it.
    fix: Wording
    witness: Witness
    # A public report of this bug.
    link: str | None
    guess: Guess
    # True if its parameters can be fitted to many differences. It is then tried after the specific faults.
    generic: bool
    # Gives the stage, for a fault whose stage depends on its parameters.
    stage_for: Callable[[Parameters], Stage] | None = None
    # The algorithms that the fault is about, if it makes no sense for the others.
    only_for: type | UnionType | None = None
    # Goes after the explanation, for facts that only the model has.
    detail: Wording = ""
    # The name of a wider fault that includes this one. The two are then not rival causes.
    special_case_of: str | None = None

    def applies_to(self, model: Model) -> bool:
        """Whether the fault makes sense for the model's algorithm. If not, it must not be guessed or applied."""
        return self.only_for is None or isinstance(model.algorithm, self.only_for)

    @property
    def touches_sequences(self) -> bool:
        """Whether the fault is one of decoding or streaming, so that it can show on a sequence of ids."""
        return isinstance(self.witness.op, RoundTrip) or not self.witness.case.is_text

    def answers(self, op: Operation) -> bool:
        """Whether `op` is of the type of the witness's operation. Both ways to ask for a decoding are one type."""
        kinds = {type(op), type(self.witness.op)}
        return len(kinds) == 1 or kinds == {Decode, RoundTrip}


@dataclass(frozen=True)
class Applied:
    """A fault with values for its parameters. Calling it makes the change, with the arguments that its hook lists."""

    fault: Fault
    parameters: Parameters = field(default_factory=dict)

    def __call__(self, *subjects: object) -> Any:
        return self.fault.change(*subjects, **self.parameters)

    @property
    def stage(self) -> Stage:
        """The stage at which the difference arises."""
        return self.fault.stage_for(self.parameters) if self.fault.stage_for else self.fault.stage

    @property
    def explanation(self) -> str:
        """The fault's description, with these parameters filled in."""
        shown = {
            name: _YesOrNo(value) if isinstance(value, bool) else value
            for name, value in self.parameters.items()
        }
        return self.fault.explanation.format_map(shown) if shown else self.fault.explanation

    def explained(self, model: Model) -> str:
        """The explanation, with what the model adds to it."""
        return f"{self.explanation} {self._worded(self.fault.detail, model)}".strip()

    def fix(self, model: Model) -> str:
        """What to do about it, with the facts of the model that are needed for that."""
        return self._worded(self.fault.fix, model)

    def _worded(self, wording: Wording, model: Model) -> str:
        return wording if isinstance(wording, str) else wording(model, **self.parameters)


@dataclass(frozen=True)
class _YesOrNo:
    """A true or false parameter in a description. `{lone:Yes.|No.}` chooses between two wordings."""

    value: bool

    def __format__(self, wordings: str) -> str:
        return (wordings or "true|false").split("|")[not self.value]


def text_pieces(model: Model, case: Case) -> list[bytes]:
    """The pieces of a case's text, without its added tokens."""
    return [piece for piece in Reference(model).pieces(case.text, case.special) if isinstance(piece, bytes)]


def one_of(name: str, values: Iterable[object]) -> Guess:
    """Returns a guess that tries each of `values` for the parameter `name`."""
    guesses = [{name: value} for value in values]
    return lambda _: guesses


def fault(
    stage: Stage,
    hook: Hook,
    *,
    fix: Wording,
    detail: Wording = "",
    witness: Witness,
    link: str | None = None,
    guess: Guess = lambda _: [{}],
    generic: bool = False,
    stage_for: Callable[[Parameters], Stage] | None = None,
    only_for: type | UnionType | None = None,
    special_case_of: str | None = None,
) -> Callable[[Callable[..., Any]], Fault]:
    """Returns a decorator that turns a function into a `Fault`. The fields of `Fault` explain the arguments.

    The name comes from the function: `def long_s_not_folded` becomes `long-s-not-folded`.
    """

    def define(change: Callable[..., Any]) -> Fault:
        explanation = " ".join((getdoc(change) or "").split())
        name = change.__name__.replace("_", "-")
        return Fault(
            name,
            stage,
            hook,
            change,
            explanation,
            fix,
            witness,
            link,
            guess,
            generic,
            stage_for,
            only_for,
            detail,
            special_case_of,
        )

    return define


# The decorator for a fault that only a BPE tokenizer can have.
bpe_fault = partial(fault, only_for=Bpe)
