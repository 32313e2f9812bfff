"""What a phase hands to the gate: the texts to run, and how to run them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

BATCH_TEXTS = 20_000


@dataclass(frozen=True)
class Batch:
    """Texts that are encoded one by one, all in the same way."""

    texts: Sequence[str]
    special: bool = False
    wrap: bool = False
    # Compare pieces and decoding too, where the subject offers them.
    observe: bool = False


@dataclass(frozen=True)
class Sweep:
    """Each of many characters in one context. A text holds a row of them, with `glue` around each."""

    rows: Sequence[str]
    glue: str

    def text(self, row: str) -> str:
        """`"ab"` with the glue `"'s"` gives `"'sa'sb's"`; a row of one character is that one's own case."""
        return self.glue + self.glue.join(row) + self.glue


@dataclass(frozen=True)
class Ladder:
    """One kind of text at growing sizes. The gate climbs for as long as the subject can keep up."""

    label: str
    texts_at: Callable[[int], Sequence[str]]
    sizes: Sequence[int]
    special: bool = False


@dataclass(frozen=True)
class Rerun:
    """Texts to run again and again, in other orders and other ways. The answers must not change."""

    texts: Sequence[str]
    seed: int


Item = Batch | Sweep | Ladder | Rerun


@dataclass(frozen=True)
class Plan:
    items: Sequence[Item]
    coverage: dict[str, int] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)
    # Why this phase cannot be trusted, such as a fixture that the reference contradicts.
    problems: list[str] = field(default_factory=list)


def batches(
    texts: Iterable[str], *, special: bool = False, wrap: bool = False, observe: bool = False
) -> Iterator[Batch]:
    """Batches of bounded size, in order and without repeats."""
    unique = iter(dict.fromkeys(texts))
    while chunk := list(islice(unique, BATCH_TEXTS)):
        yield Batch(chunk, special, wrap, observe)
