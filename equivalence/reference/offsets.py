"""Offsets: the span of the original text that each token stands for, in code points.

Engines differ here by design, so each model follows its own: sentencepiece for a SentencePiece model, and
tokenizers 0.23 for any other. For a rank file, the spans then start where tiktoken's do.

1. Follow each character through the normalizers and the split, as `aligned` says.
2. Find each token's place in its piece, as `token_places` says.
3. A token's span runs from the origin of its first byte to that of its last. So where a character is split between
   tokens, each of them spans all of it. An added token spans its match, with any whitespace that it took.
4. With `trim_offsets`, move each end inwards by as many characters as the token has spaces at that end. With
   `add_prefix_space` too, a token at the text's start keeps a single leading space, which may have been added.

    "a \\u4e2d", with the tokens `a`, ` \\xe4` and `\\xb8\\xad`     (0, 1)  (1, 3)  (2, 3)
    the same, with `trim_offsets`                            (0, 1)  (2, 3)  (2, 3)
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from equivalence.model import AddedToken, Model, TrimOffsets, Unigram
from equivalence.model.alphabet import to_stand_ins
from equivalence.reference.aligned import Aligned
from equivalence.reference.normalize import SPACES
from equivalence.reference.token_places import Place, token_places

if TYPE_CHECKING:
    from equivalence.reference.tokenizer import Reference

Offset = tuple[int, int]

_TRIMMED = SPACES + to_stand_ins(b" ")


class PlacedToken(NamedTuple):
    """A token as a tokenizer.json spells it, with its span in the original text."""

    spelling: str
    span: Offset
    # The token's place in its piece, if that is beyond the piece's end. That happens only when byte fallback spells
    # out an affix.
    overrun: Place | None = None


def offsets(reference: "Reference", text: Aligned, special: bool) -> list[Offset]:
    """A start and an end for each id of the text."""
    return trimmed(reference.model, list(placed_tokens(reference, text, special)))


def trimmed(model: Model, tokens: Sequence[PlacedToken]) -> list[Offset]:
    """The tokens' spans, after each of the model's steps that trim them."""
    spans = [token.span for token in tokens]
    for step in model.trim_offsets:
        spans = list(_trimmed(step, [token.spelling for token in tokens], spans))
    return spans


def placed_tokens(reference: "Reference", text: Aligned, special: bool) -> Iterator[PlacedToken]:
    """Rules 1 to 3: each token of the text with its span, before any trimming."""
    model = reference.model
    for piece, part in reference.located_pieces(text, special):
        assert isinstance(part, Aligned)
        if isinstance(piece, AddedToken):
            yield PlacedToken(part, (part.origins[0][0], part.origins[-1][1]))
            continue
        origins = [origin for c, origin in zip(str(part), part.origins, strict=True) for _ in c.encode()]
        ids, last = reference.stages.merge(piece), len(origins) - 1
        for token_id, (start, end) in zip(ids, token_places(model, str(part), piece, ids), strict=False):
            first = origins[min(start, last)][0]
            span = first, origins[min(end - 1, last)][1] if start < end else first
            yield PlacedToken(
                _spelling(model, token_id, piece[start:end]), span, (start, end) if end > last + 1 else None
            )


def _spelling(model: Model, token_id: int, covered: bytes) -> str:
    """A token's entry. In Unigram, the unknown token is spelled as the text that it covers."""
    unknown = isinstance(model.algorithm, Unigram) and token_id == model.algorithm.unknown_id
    token = covered if unknown else model.tokens.get(token_id, covered)
    return model.spelling(token)


def _trimmed(step: TrimOffsets, spellings: Iterable[str], spans: Iterable[Offset]) -> Iterator[Offset]:
    """Rule 4: the spans without the spaces at the tokens' ends."""
    for number, (token, (start, end)) in enumerate(zip(spellings, spans, strict=True)):
        leading, trailing = (
            len(token) - len(bare) for bare in (token.lstrip(_TRIMMED), token.rstrip(_TRIMMED))
        )
        if not (step.add_prefix_space and leading == 1 and 0 in (number, start)):
            start = min(start + leading, end)
        yield start, max(end - trailing, start) if trailing <= end else end
