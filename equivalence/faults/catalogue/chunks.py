"""Faults of encoders that work in blocks: SIMD lexers, bounded buffers, and texts cut up for threads."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import accumulate, pairwise

from equivalence.core.stage import Stage
from equivalence.faults.fault import Evidence, Hook, Parameters, Witness, fault
from equivalence.model import AddedToken, Model
from equivalence.reference import Segment, Stages


def _sizes(size: int) -> Iterator[Parameters]:
    """Guesses a block size from the smallest length that fails: a little below it, with round numbers first."""
    powers = [2**power for power in range(4, 21) if size // 2 < 2**power < size]
    near = sorted(range(max(size - 12, 16), size), key=lambda candidate: candidate % 10)
    return ({"size": candidate} for candidate in dict.fromkeys([*powers, *near[: 12 if size < 5000 else 2]]))


def _text_sizes(evidence: Evidence) -> Iterator[Parameters]:
    return _sizes(len(evidence.text.encode(errors="replace")))


def _chunked(stages: Stages, size: int, cut_near: Callable[[bytes, int, int], int]) -> Stages:
    """Returns stages that cut the text into chunks of about `size` bytes before splitting it.

    `cut_near(data, start, limit)` returns the end of the chunk that begins at `start` and would be full at `limit`.
    """

    def chunks(segment: Segment) -> Iterator[Segment]:
        data, start = segment.text.encode(), 0
        while start < len(data):
            end = len(data) if start + size >= len(data) else cut_near(data, start, start + size)
            end = end if end > start else len(data)
            while end < len(data) and data[end] & 0xC0 == 0x80:
                end += 1
            yield Segment(data[start:end].decode(), segment.leading and not start)
            start = end

    def cut(text: str, special: bool) -> list[Segment | AddedToken]:
        parts = stages.cut(text, special)
        return [chunk for part in parts for chunk in (chunks(part) if isinstance(part, Segment) else [part])]

    return replace(stages, cut=cut)


def split_as_if(stages: Stages, segment: Segment, other: bytearray) -> list[bytes]:
    """Returns the segment's bytes, cut where the split cuts `other`, a text of the same length in bytes."""
    data, pieces = segment.text.encode(), stages.split(segment._replace(text=other.decode()))
    return [data[start:end] for start, end in pairwise([0, *accumulate(map(len, pieces))])]


_SAFE_CUT = "Cut a text only where a piece is sure to end, such as before a space that follows a letter."


@fault(
    Stage.SPLIT,
    Hook.STAGES,
    fix=f"Carry the lexer's state across blocks. {_SAFE_CUT}",
    witness=Witness("cl100k", "a" * 14 + " the", {"size": 16}),
    guess=_text_sizes,
)
def cut_at_block_edge(stages: Stages, _: Model, size: int) -> Stages:
    """The text is cut every {size:,} bytes, and each block is split on its own."""
    return _chunked(stages, size, lambda _data, _start, limit: limit)


@fault(
    Stage.SPLIT,
    Hook.STAGES,
    fix=_SAFE_CUT,
    witness=Witness("cl100k", "\xe9" * 14 + " the", {"size": 16}),
    guess=lambda evidence: _sizes(len(evidence.text)),
)
def cut_by_characters(stages: Stages, _: Model, size: int) -> Stages:
    """The text is cut every {size:,} characters, and each part is encoded on its own."""

    def cut_near(data: bytes, start: int, _: int) -> int:
        return start + len(data[start : start + 4 * size].decode(errors="ignore")[:size].encode())

    return _chunked(stages, size, cut_near)


def _with_delimiters(evidence: Evidence) -> Iterator[Parameters]:
    for guess in _text_sizes(evidence):
        for delimiter in filter(evidence.text.__contains__, "\n "):
            for backwards in (False, True):
                yield from (
                    dict(guess, delimiter=delimiter, backwards=backwards, keep=keep) for keep in (True, False)
                )


@fault(
    Stage.SPLIT,
    Hook.STAGES,
    fix=f"A line break or a space may be inside a piece. {_SAFE_CUT}",
    witness=Witness(
        "cl100k", "a" * 16 + "\n\n", {"size": 16, "delimiter": "\n", "backwards": False, "keep": True}
    ),
    guess=_with_delimiters,
)
def cut_at_whitespace(
    stages: Stages, _: Model, size: int, delimiter: str, backwards: bool, keep: bool
) -> Stages:
    """A long text is cut into chunks of about {size:,} bytes, at the nearest {delimiter!r}."""

    def cut_near(data: bytes, start: int, limit: int) -> int:
        found = (
            data.rfind(delimiter.encode(), start + 1, limit)
            if backwards
            else data.find(delimiter.encode(), limit)
        )
        return found + keep if found >= 0 else limit if backwards else len(data)

    return _chunked(stages, size, cut_near)


@fault(
    Stage.SPLIT,
    Hook.STAGES,
    fix="Encode the text as a whole: a piece can span lines.",
    witness=Witness("cl100k", "a\n\nb"),
)
def encoded_line_by_line(stages: Stages, _: Model) -> Stages:
    """Each line is split on its own."""
    return _chunked(stages, 0, lambda data, start, _: data.find(b"\n", start) + 1)


@fault(
    Stage.MERGE,
    Hook.STAGES,
    fix="Merge each piece as a whole. With a heap, that is fast at any length.",
    witness=Witness("cl100k", "q" * 15 + "the", {"size": 16}),
    guess=lambda evidence: _sizes(evidence.longest_piece),
)
def long_piece_cut(stages: Stages, _: Model, size: int) -> Stages:
    """A piece of more than {size:,} bytes is merged in parts of that size."""

    def merge(piece: bytes) -> list[int]:
        return [i for start in range(0, len(piece), size) for i in stages.merge(piece[start : start + size])]

    return replace(stages, merge=merge)


@fault(
    Stage.LOST_TEXT,
    Hook.STAGES,
    fix="Grow the piece buffer, or allocate one for each long piece.",
    witness=Witness("cl100k", "q" * 17, {"size": 16}),
    guess=lambda evidence: _sizes(evidence.longest_piece),
)
def long_piece_truncated(stages: Stages, _: Model, size: int) -> Stages:
    """Only the first {size:,} bytes of a piece are encoded."""
    return replace(stages, merge=lambda piece: stages.merge(piece[:size]))


@fault(
    Stage.SPLIT,
    Hook.STAGES,
    fix="When a character crosses the edge of a block, read the rest of its bytes from the next block.",
    witness=Witness("cl100k", "q" * 15 + "\xe9's", {"size": 16}),
    guess=lambda evidence: [] if evidence.text.isascii() else [{"size": size} for size in (16, 32, 64, 128)],
)
def character_across_blocks(stages: Stages, _: Model, size: int) -> Stages:
    """A character whose bytes cross the edge of a {size}-byte block is treated as punctuation."""

    def split(segment: Segment) -> list[bytes]:
        data = segment.text.encode()
        masked = bytearray(data)
        for edge in (edge for edge in range(size, len(data), size) if data[edge] & 0xC0 == 0x80):
            start = next(at for at in range(edge, -1, -1) if data[at] & 0xC0 != 0x80)
            symbol = ("\xa4", "\u2603", "\U0001f600")[(data[start] >= 0xE0) + (data[start] >= 0xF0)].encode()
            masked[start : start + len(symbol)] = symbol
        return split_as_if(stages, segment, masked)

    return replace(stages, split=split)
