"""One question put to a tokenizer, and its answer."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from equivalence.subjects import Failure


class Op(StrEnum):
    ENCODE = "encode"
    SPLIT = "split"
    DECODE = "decode"  # of the reference's ids for the text


@dataclass(frozen=True, slots=True)
class Case:
    text: str
    special: bool = False
    wrap: bool = False
    op: Op = Op.ENCODE

    def saying(self, text: str) -> "Case":
        """The same question about another text."""
        return Case(text, self.special, self.wrap, self.op)

    def size(self) -> tuple[bool, int, bool, bool, str, str]:
        """Orders cases from the simplest: ids before pieces, short before long, plain before special."""
        return (self.op is not Op.ENCODE, len(self.text), self.special, self.wrap, self.text, self.op)


# Ids, pieces, decoded text, or why there was no answer.
Output = list[int] | list[str] | str | Failure


def has_surrogates(text: str) -> bool:
    try:
        text.encode()
    except UnicodeEncodeError:
        return True
    return False


def in_batches(cases: Sequence[Case], answer: Callable[[Case, list[str]], Sequence[Output]]) -> list[Output]:
    """The output of each case. `answer` gets the texts that can share a request, and their kind as a case."""
    positions = defaultdict(list)
    for position, case in enumerate(cases):
        positions[case.special, case.wrap, case.op].append(position)
    outputs: dict[int, Output] = {}
    for kind, members in positions.items():
        texts = [cases[position].text for position in members]
        outputs.update(zip(members, answer(Case("", *kind), texts), strict=True))
    return [outputs[position] for position in range(len(cases))]
