"""A case: one question to a tokenizer, made of an operation and its input.

Each operation is a type of its own. It knows its name in the protocol and the features that a subject must declare
to be asked it. To add one, add its type here, its answer in `answer.py`, and a branch in `SubjectTokenizer.ask`
and in `Simulation.answer`.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from equivalence.core.answer import Answer


@dataclass(frozen=True, slots=True)
class Encode:
    """Text to ids. `special` recognises special tokens, and `wrap` adds the prefix and suffix tokens."""

    special: bool = False
    wrap: bool = False
    name: ClassVar[str] = "encode"

    @property
    def features(self) -> tuple[str, ...]:
        return ("special",) * self.special + ("wrap",) * self.wrap


@dataclass(frozen=True, slots=True)
class PreTokenize:
    """Text to pieces. The protocol shows the pieces of ordinary text only."""

    special: ClassVar[bool] = False
    wrap: ClassVar[bool] = False
    name: ClassVar[str] = "split"
    features: ClassVar[tuple[str, ...]] = ("split",)


@dataclass(frozen=True, slots=True)
class RoundTrip:
    """Text to text: the tokenizer decodes the ids that the reference gives for the input."""

    special: bool = False
    wrap: ClassVar[bool] = False
    name: ClassVar[str] = "decode"
    features: ClassVar[tuple[str, ...]] = ("decode",)


@dataclass(frozen=True, slots=True)
class Decode:
    """Ids to text."""

    special: ClassVar[bool] = False
    wrap: ClassVar[bool] = False
    name: ClassVar[str] = "decode"
    features: ClassVar[tuple[str, ...]] = ("decode",)


Operation = Encode | PreTokenize | RoundTrip | Decode
# Ids for `Decode`, and a text for every other operation.
Input = str | tuple[int, ...]

ENCODE = Encode()


@dataclass(frozen=True, slots=True)
class Case:
    """One operation on one input."""

    input: Input
    op: Operation = ENCODE

    @property
    def text(self) -> str:
        """The input if it is a text. A case of ids has no text."""
        return self.input if isinstance(self.input, str) else ""

    @property
    def ids(self) -> tuple[int, ...]:
        """The input if it is ids."""
        return () if isinstance(self.input, str) else self.input

    @property
    def special(self) -> bool:
        return self.op.special

    @property
    def wrap(self) -> bool:
        return self.op.wrap

    def with_text(self, text: str) -> "Case":
        """The same operation on another text."""
        return Case(text, self.op)

    def size(self) -> tuple[bool, int, bool, bool, str, tuple[int, ...], str]:
        """A key that sorts the simplest case first: encoding before the rest, then short, then without options."""
        op = self.op
        return (
            not isinstance(op, Encode),
            len(self.input),
            op.special,
            op.wrap,
            self.text,
            self.ids,
            op.name,
        )


def text_operation(name: str, *, special: bool = False, wrap: bool = False) -> Operation:
    """The operation on a text that the protocol and known-difference files call `name`."""
    operations: tuple[Operation, ...] = (Encode(special, wrap), PreTokenize(), RoundTrip(special))
    return next(op for op in operations if op.name == name)


def answer_in_batches(
    cases: Sequence[Case], ask: Callable[[Operation, Sequence[Input]], Sequence[Answer]]
) -> list[Answer]:
    """The answer to each case, from one call of `ask` for each operation."""
    positions = defaultdict(list)
    for position, case in enumerate(cases):
        positions[case.op].append(position)
    answers: dict[int, Answer] = {}
    for op, members in positions.items():
        answers.update(zip(members, ask(op, [cases[position].input for position in members]), strict=True))
    return [answers[position] for position in range(len(cases))]


def has_surrogates(text: str) -> bool:
    """Whether the text holds a surrogate code point, which UTF-8 cannot encode."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return True
    return False
