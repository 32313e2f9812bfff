"""The stages put together: text to segments, segments to pieces, pieces to ids."""

import operator
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple, cast

from equivalence.core.units import character_edges
from equivalence.model import AddedToken, Model
from equivalence.reference.added import Cutter, Segment
from equivalence.reference.algorithms import encoder_of, plain_encoder, quick_merge
from equivalence.reference.aligned import Aligned
from equivalence.reference.decode import Decoder
from equivalence.reference.located import Located, locate
from equivalence.reference.merge_heap import Merge, Merger
from equivalence.reference.offsets import Offset, offsets
from equivalence.reference.scored_merge import ScoredMerger
from equivalence.reference.split import Splitter


class Span(NamedTuple):
    """A piece, and the part of the original text that it came from. Text that a step adds has no width."""

    piece: bytes | AddedToken
    byte_start: int
    byte_end: int
    char_start: int
    char_end: int


@dataclass(frozen=True)
class Stages:
    """Each stage as a function, so that a fault can replace one and keep the rest."""

    scalars: Callable[[str], str]
    cut: Callable[[str, bool], list[Segment | AddedToken]]
    split: Callable[[Segment], list[bytes]]
    merge: Callable[[bytes], Sequence[int]]
    decode: Callable[[Iterable[int]], str]


def stages_of(model: Model) -> Stages:
    """The model's stages. Each builds its tables when a text first needs them."""
    merge = quick_merge(model.algorithm)
    return Stages(scalars, Cutter(model).cut, Splitter(model).split, merge, Decoder(model).decode)


def plain_stages(model: Model) -> Stages:
    """The model's stages with the plain merge rule, which remembers no piece and shares no table with others.

    Use it for short texts: the time to merge a piece is quadratic in its length.
    """
    merge = plain_encoder(model.algorithm).merge
    return Stages(scalars, Cutter(model).cut, Splitter(model).split_plainly, merge, Decoder(model).decode)


def require_text(text: object) -> None:
    """Raises TypeError unless this is a str."""
    if not isinstance(text, str):
        raise TypeError(f"Expected a text as a str but got {type(text).__name__}.") from None


def scalars(text: str) -> str:
    """The text without surrogates, by tiktoken's rule: a pair becomes its character, and a lone one U+FFFD."""
    require_text(text)
    return (
        text if text.isascii() else text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    )


def piece_text(piece: bytes | AddedToken) -> str:
    """A piece as text. The bytes of a character that was cut in two are surrogate escapes."""
    return piece.content if isinstance(piece, AddedToken) else piece.decode(errors="surrogateescape")


class Reference:
    """A model's tokenizer. `special` recognises special tokens; without it they are ordinary text."""

    def __init__(self, model: Model, stages: Stages | None = None) -> None:
        if not isinstance(model, Model):
            raise TypeError(f"Expected a Model but got {type(model).__name__}. `equivalence.load` gives one.")
        self.model = model
        self.stages = stages or stages_of(model)
        self._given_stages = stages

    def __reduce__(self) -> tuple[Any, ...]:
        return Reference, (self.model, self._given_stages)

    def encode(self, text: str, special: bool = False, wrap: bool = False) -> list[int]:
        """The ids of a text. `wrap` adds the post-processor's prefix and suffix tokens, even to empty text."""
        return self.ids_of(self.pieces(text, special), wrap)

    def ids_of(self, pieces: Iterable[bytes | AddedToken], wrap: bool = False) -> list[int]:
        """The ids of a text's pieces and added tokens."""
        merge = self.stages.merge
        ids: list[int] = []
        for piece in pieces:
            ids += (piece.id,) if isinstance(piece, AddedToken) else merge(piece)
        return [*self.model.prefix_ids, *ids, *self.model.suffix_ids] if wrap else ids

    def decode(self, ids: Iterable[int], skip_special: bool = False) -> str:
        """The text of these ids. Unknown ids are skipped, and with `skip_special` so are special tokens."""
        # `index` raises TypeError for anything but an integer, which would otherwise be skipped as an unknown id.
        ids = list(map(operator.index, ids))
        return self.stages.decode([i for i in ids if i not in self.special_ids] if skip_special else ids)

    def pieces(self, text: str, special: bool = False) -> list[bytes | AddedToken]:
        """The pieces of a text as bytes, with the added tokens between them."""
        stages = self.stages
        pieces: list[bytes | AddedToken] = []
        for part in stages.cut(stages.scalars(text), special):
            pieces += [part] if isinstance(part, AddedToken) else stages.split(part)
        return pieces

    def split(self, text: str, special: bool = False) -> list[str]:
        """The pieces as text, as `piece_text` gives them."""
        return list(map(piece_text, self.pieces(text, special)))

    def spans(self, text: str, special: bool = False) -> list[Span]:
        """Each piece with its place in the text. Byte offsets count the text's UTF-8, after `scalars`.

        These are always the model's own pieces, even if `stages` has another split.
        """
        edges = list(accumulate(_byte_widths(text), initial=0))
        spans = []
        for piece, located in self.located_pieces(locate(scalars(text)), special):
            origins = cast(Located, located).origins
            start, end = origins[0][0], origins[-1][1]
            spans.append(Span(piece, start, end, bisect_right(edges, start) - 1, bisect_left(edges, end)))
        return spans

    def offsets(self, text: str, special: bool = False) -> list[Offset]:
        """A start and an end in the text, in code points, for each id of `encode(text, special)`."""
        whole = scalars(text)
        spans = offsets(self, Aligned.original(whole), special)
        if len(whole) == len(text):
            return spans
        # A surrogate pair has become one character.
        edges = set(character_edges(whole, "utf8"))
        places = [at for at, edge in enumerate(accumulate(_byte_widths(text), initial=0)) if edge in edges]
        return [(places[start], places[end]) for start, end in spans]

    def located_pieces(self, text: Located, special: bool) -> Iterator[tuple[bytes | AddedToken, str]]:
        """Each piece or added token, with its text, which has its origins."""
        cutter, splitter = self._cutters
        for index, (part, token) in enumerate(cutter.parts(text, special)):
            if token:
                yield token, part
            else:
                yield from (
                    (splitter.bytes_of(piece), piece) for piece in splitter.texts(Segment(part, not index))
                )

    def trace(self, piece: bytes) -> list[Merge]:
        """The joins that the model makes in one piece, in order.

        There are none if the piece is looked up whole, or if the algorithm is no kind of BPE.
        """
        encoder = encoder_of(self.model.algorithm)
        return encoder.trace(piece) if isinstance(encoder, Merger | ScoredMerger) else []

    def token_bytes(self, token_id: int) -> bytes | None:
        """The text that an id stands for, or None if it names nothing."""
        return self._decoder.token_bytes(token_id)

    def is_byte_token(self, token_id: int) -> bool:
        """Whether the token is written `<0xHH>`."""
        return self._decoder.is_byte_token(token_id)

    @cached_property
    def special_ids(self) -> frozenset[int]:
        """The ids that `skip_special` leaves out."""
        special = (token.id for token in self.model.added_tokens if token.special)
        return frozenset([*special, *dict(self.model.control_tokens)])

    @cached_property
    def _decoder(self) -> Decoder:
        return Decoder(self.model)

    @cached_property
    def _cutters(self) -> tuple[Cutter, Splitter]:
        return Cutter(self.model), Splitter(self.model)


def _byte_widths(text: str) -> Iterator[int]:
    """The length in bytes of each character: three for a lone surrogate, and two for each half of a pair."""
    at = 0
    for character in scalars(text):
        paired = character > "\uffff" and text[at] != character
        yield from (2, 2) if paired else (len(character.encode()),)
        at += 1 + paired
