"""A case: one question to a tokenizer, made of an operation and its input.

Each operation is a type of its own. It knows its name in the protocol and the features that a subject must declare
to be asked it. To add one, add its type here, its answer in `answer.py`, and a branch in `SubjectTokenizer.ask`
and in `Simulation.answer`.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import ClassVar, TypeVar, cast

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
    """Ids to text. `skip_special` leaves the special tokens out."""

    skip_special: bool = False
    special: ClassVar[bool] = False
    wrap: ClassVar[bool] = False
    name: ClassVar[str] = "decode"

    @property
    def features(self) -> tuple[str, ...]:
        return ("decode",) + ("skip_special",) * self.skip_special


@dataclass(frozen=True, slots=True)
class Stream:
    """Ids that arrive in steps, to the text that is sent after each step."""

    special: ClassVar[bool] = False
    wrap: ClassVar[bool] = False
    name: ClassVar[str] = "stream"
    features: ClassVar[tuple[str, ...]] = ("stream",)


@dataclass(frozen=True, slots=True)
class Offsets:
    """Text to the span of each of its tokens."""

    special: bool = False
    wrap: ClassVar[bool] = False
    name: ClassVar[str] = "offsets"

    @property
    def features(self) -> tuple[str, ...]:
        return ("offsets",) + ("special",) * self.special


Operation = Encode | PreTokenize | RoundTrip | Decode | Stream | Offsets
AnyOperation = TypeVar("AnyOperation", bound=Operation)
Ids = tuple[int, ...]
Steps = tuple[Ids, ...]
# Ids for `Decode`, steps for `Stream`, and a text for every other operation.
Input = str | Ids | Steps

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
    def is_text(self) -> bool:
        """Whether the input is a text. Otherwise it is a sequence of ids."""
        return isinstance(self.input, str)

    @property
    def steps(self) -> Steps:
        """The ids of each step of a stream. The ids of a `Decode` are one step, and a text has none."""
        if self.is_text:
            return ()
        return cast(Steps, self.input if isinstance(self.op, Stream) else (self.input,))

    @property
    def ids(self) -> Ids:
        """All the ids of the input."""
        return tuple(chain.from_iterable(self.steps))

    @property
    def skip_special(self) -> bool:
        return isinstance(self.op, Decode) and self.op.skip_special

    @property
    def special(self) -> bool:
        return self.op.special

    @property
    def wrap(self) -> bool:
        return self.op.wrap

    def with_text(self, text: str) -> "Case":
        """The same operation on another text."""
        return Case(text, self.op)

    def with_steps(self, steps: Steps) -> "Case":
        """The same operation on other ids."""
        return Case(steps if isinstance(self.op, Stream) else tuple(chain.from_iterable(steps)), self.op)

    def size(self) -> tuple[bool, int, bool, bool, str, Steps, str]:
        """A key that sorts the simplest case first: encoding before the rest, then short, then without options."""
        op = self.op
        return (
            not isinstance(op, Encode),
            len(self.input) if self.is_text else len(self.ids),
            op.special or self.skip_special,
            op.wrap,
            self.text,
            self.steps,
            op.name,
        )


def text_operation(name: str, *, special: bool = False, wrap: bool = False) -> Operation:
    """The operation on a text that the protocol and known-difference files call `name`."""
    operations: tuple[Operation, ...] = (
        Encode(special, wrap),
        PreTokenize(),
        RoundTrip(special),
        Offsets(special),
    )
    return next(op for op in operations if op.name == name)


def sequence_case(
    ids: Sequence[int] | None, steps: Sequence[Sequence[int]] | None, *, skip_special: bool = False
) -> Case | None:
    """The case that a file or a command gives as ids to decode, or as steps to stream. None if it gives neither."""
    if steps is not None:
        return Case(tuple(map(tuple, steps)), Stream())
    return None if ids is None else Case(tuple(ids), Decode(skip_special))


def with_special(op: AnyOperation) -> AnyOperation:
    """The same operation with special tokens recognised, if it has that option."""
    return (
        cast(AnyOperation, replace(op, special=True)) if isinstance(op, Encode | RoundTrip | Offsets) else op
    )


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
