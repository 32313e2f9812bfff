"""What a phase hands to the run: the texts to run, and how to run them."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from more_itertools import chunked

from equivalence.core.case import Input, Operation
from equivalence.core.verdict import Gap

BATCH_TEXTS = 20_000


@dataclass(frozen=True)
class Batch:
    """Texts that are encoded one by one, all in the same way."""

    texts: Sequence[str]
    special: bool = False
    wrap: bool = False
    # Compare pieces and decoding too, where the subject offers them.
    observe: bool = False
    # The user named these texts, so they run whatever the budget.
    required: bool = False


@dataclass(frozen=True)
class Sweep:
    """Each of many characters in one context. A text holds a row of them, with `separator` around each."""

    rows: Sequence[str]
    separator: str

    def text(self, row: str) -> str:
        """`"ab"` with the separator `"'s"` gives `"'sa'sb's"`; a row of one character tests that character alone."""
        return self.separator + self.separator.join(row) + self.separator


@dataclass(frozen=True)
class SizeSeries:
    """One kind of text at growing sizes. The run tries larger sizes for as long as the subject can keep up."""

    label: str
    texts_at: Callable[[int], Sequence[str]]
    sizes: Sequence[int]
    special: bool = False
    # The user named the last text, so the run cannot pass without it.
    required: bool = False
    # The texts are ordinary words. A subject that is slow or fails on long pieces still gets them.
    short_pieces: bool = False


@dataclass(frozen=True)
class Rerun:
    """Texts to run again and again, in other orders and other ways. The answers must not change."""

    texts: Sequence[str]
    seed: int


@dataclass(frozen=True)
class Questions:
    """Inputs for one operation other than encoding: ids to decode, steps to stream, or texts for their offsets."""

    op: Operation
    inputs: Sequence[Input]
    # The user named these inputs, so they run whatever the budget.
    required: bool = False
    # The features that both sides need for these inputs, besides those of the operation.
    needs: tuple[str, ...] = ()
    # The inputs differ only in their token, so a sample of the phase needs few of them.
    uniform: bool = False


Item = Batch | Sweep | SizeSeries | Rerun | Questions


@dataclass(frozen=True)
class Plan:
    """Everything that one phase asks about one model."""

    items: Sequence[Item]
    # Figures for the report, such as how many transitions the texts take.
    coverage: dict[str, int] = field(default_factory=dict)
    # What the phase cannot check for this model, and any problem that it met while planning.
    gaps: Sequence[Gap] = ()

    @cached_property
    def hash(self) -> str:
        """A hash that is the same for two plans if they ask the same questions."""
        total = hashlib.sha256()
        for item in self.items:
            # Stored reports hold these hashes, so a series keeps the name under which it was first hashed.
            kind = "Ladder" if isinstance(item, SizeSeries) else type(item).__name__
            settings, texts = _settings_and_texts(item)
            total.update(f"{kind} {settings} {len(texts)}".encode())
            total.update("\0".join(texts).encode(errors="surrogatepass"))
        return total.hexdigest()[:16]


def batches(
    texts: Iterable[str],
    *,
    special: bool = False,
    wrap: bool = False,
    observe: bool = False,
    required: bool = False,
) -> Iterator[Batch]:
    """Batches of bounded size, in order and without repeats."""
    for chunk in chunked(dict.fromkeys(texts), BATCH_TEXTS):
        yield Batch(chunk, special, wrap, observe, required)


def _settings_and_texts(item: Item) -> tuple[list[object], Sequence[str]]:
    match item:
        case Batch():
            return [item.special, item.wrap, item.observe], item.texts
        case Sweep():
            return [], [item.separator, *item.rows]
        case SizeSeries():
            return [item.special], [text for size in item.sizes for text in item.texts_at(size)]
        case Rerun():
            return [], item.texts
        case Questions():
            return [item.op], list(map(ascii, item.inputs))
