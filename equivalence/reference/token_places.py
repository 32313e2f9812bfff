"""Where each token of a piece lies in it, counted in bytes of the piece's text.

Usually the tokens spell the piece, and each lies where its bytes are. Otherwise:

    an affix, such as `##`     takes no room
    the unknown token          covers all the text that it stands for
    byte tokens                in BPE, one byte each. In tokenizers' Unigram, each covers the whole unknown run.
                               In sentencepiece, a character's last byte covers it, and the others are empty
    a symbol that is dropped   takes no room either, so the tokens after it lie too early, as in tokenizers 0.23
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

from equivalence.model import Bpe, Model, Scored, Unigram, UnigramRules
from equivalence.reference.algorithms import encoder_of
from equivalence.reference.merge import PlainMerger
from equivalence.reference.merge_heap import joins
from equivalence.reference.scored_merge import ScoredMerger
from equivalence.reference.unigram import UnigramEncoder
from equivalence.reference.unknown import Found, join_unknown, unknown_ids

Place = tuple[int, int]


def token_places(model: Model, text: str, piece: bytes, ids: Sequence[int]) -> list[Place]:
    """A start and an end for each of a piece's ids. `text` is the piece as the last pre-tokenizer left it."""
    # How many bytes of the text each byte of the piece takes up. A stand-in may take two.
    in_stand_ins = model.byte_level and len(text) == len(piece)
    edges = (
        list(accumulate((len(c.encode()) for c in text), initial=0))
        if in_stand_ins
        else range(len(piece) + 1)
    )
    tokens = [model.tokens.get(token_id, b"") for token_id in ids]
    tokens[1:] = (token.removeprefix(model.continuing_prefix) for token in tokens[1:])
    if b"".join(tokens) == piece:
        return [(edges[start], edges[end]) for start, end in _end_to_end(list(map(len, tokens)))]
    algorithm, encoder = model.algorithm, encoder_of(model.algorithm)
    if isinstance(algorithm, Scored) and isinstance(encoder, ScoredMerger | UnigramEncoder):
        return list(_scored_places(algorithm, list(encoder.tokens(piece))))
    if isinstance(algorithm, Bpe) and isinstance(encoder, PlainMerger) and encoder.whole(piece) is None:
        return _end_to_end(_merged_sizes(algorithm, encoder, piece, edges))
    return [(0, edges[-1])] * len(ids)


def _end_to_end(sizes: Sequence[int]) -> list[Place]:
    return list(pairwise(accumulate(sizes, initial=0)))


def _scored_places(algorithm: Scored, found: Sequence[Found]) -> Iterator[Place]:
    """The place of each id of a model with scores, given its tokens before byte fallback."""
    by_run = isinstance(algorithm, Unigram) and algorithm.rules is UnigramRules.TOKENIZERS
    end = 0
    for text, token_id in join_unknown(found):
        start, end = end, end + len(text.encode())
        count = 1 if token_id is not None else len(unknown_ids(algorithm, text))
        if by_run or count <= 1:
            yield from [(start, end)] * count
        else:
            for first, last in _end_to_end([len(character.encode()) for character in text]):
                yield from [(start + first, start + first)] * (last - first - 1)
                yield start + first, start + last


def _merged_sizes(bpe: Bpe, merger: PlainMerger, piece: bytes, edges: Sequence[int]) -> list[int]:
    """The size of each token: the sum of the sizes of the symbols that were joined to make it."""
    symbols = list(merger.placed_symbols(piece))
    sizes = _symbol_sizes(bpe, merger, piece, edges, symbols)
    ids: list[int | None] = [token_id for token_id, _ in symbols]
    following = list(range(1, len(ids) + 1))
    kept = [token_id >= 0 for token_id, _ in symbols]
    for _, left, _, _ in joins(ids, merger.join):
        right = following[left]
        sizes[left] += sizes[right]
        following[left], kept[left], kept[right] = following[right], True, False
    return [size for size, is_token in zip(sizes, kept, strict=True) if is_token]


def _symbol_sizes(
    bpe: Bpe, merger: PlainMerger, piece: bytes, edges: Sequence[int], symbols: Sequence[tuple[int, int]]
) -> list[int]:
    """The size of each symbol. A fused unknown token also takes the characters after it that have no symbol."""
    are_bytes = [bpe.byte_fallback and merger.token(token_id).startswith(b"<0x") for token_id, _ in symbols]
    owners = {start: number for number, (_, start) in enumerate(symbols) if not are_bytes[number]}
    placed = {start for _, start in symbols}
    has_unknown = bpe.unknown_token in bpe.vocabulary
    units = [1] * len(piece) if bpe.byte_level else [len(character.encode()) for character in piece.decode()]
    sizes, owner = list(map(int, are_bytes)), 0
    for start, end in _end_to_end(units):
        owner = owners.get(start, owner)
        if start in owners or (has_unknown and start not in placed):
            sizes[owner] += edges[end] - edges[start]
    return sizes
