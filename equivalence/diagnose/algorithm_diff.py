"""Builds the parts of a diff that explain Unigram and WordPiece: the two paths, and the matching of a word."""

from collections.abc import Sequence
from itertools import accumulate, groupby
from math import fsum, isfinite
from typing import cast

import numpy as np

from equivalence.core.sequences import common_prefix_length, is_utf8
from equivalence.diagnose.effect import bytes_of_tokens
from equivalence.model import AddedToken, Unigram, WordPiece
from equivalence.reference import Reference
from equivalence.reference.algorithms import encoder_of
from equivalence.reference.unigram import UnigramEncoder
from equivalence.reference.words import WordPieceEncoder
from equivalence.report.records import Paths, ScoredToken, WordMatch

_MOST_TOKENS = 40
_WORD_CHARACTERS = 48


def paths_of(reference: Reference, expected: Sequence[int], actual: Sequence[int]) -> Paths | None:
    """The scored paths from where the ids part to where both end a token again. If they agree, the path's start.

    None unless the model is Unigram, and both sides spell the same text there with entries that have scores.
    """
    if not isinstance(unigram := reference.model.algorithm, Unigram):
        return None
    if list(expected) == list(actual):
        path = _scored(reference, unigram, expected[:_MOST_TOKENS])
        return Paths(expected=path) if path else None
    parting = common_prefix_length(expected, actual)
    rests = [ids[parting : parting + _MOST_TOKENS] for ids in (expected, actual)]
    left, right = (_spellings(reference, ids) for ids in rests)
    shared = next((text for text in left if text in right and is_utf8(text)), None)
    if shared is None:
        return None
    one, other = (
        _scored(reference, unigram, ids[: texts.index(shared) + 1])
        for ids, texts in zip(rests, (left, right), strict=True)
    )
    if not (one and other):
        return None
    # Each addition is rounded by up to half the spacing of 32-bit floats at the size that the sum has reached.
    scores = _encoder(unigram).scores
    earlier = fsum(abs(scores[token_id]) for token_id in expected[:parting] if token_id in unigram.tokens)
    size = earlier + max(fsum(abs(token.score) for token in path) for path in (one, other))
    rounding = float(np.spacing(np.float32(min(size, 1e38)))) / 2 * (len(one) + len(other))
    return Paths(expected=one, actual=other, rounding=rounding)


def _encoder(unigram: Unigram) -> UnigramEncoder:
    return cast(UnigramEncoder, encoder_of(unigram))


def _spellings(reference: Reference, ids: Sequence[int]) -> list[bytes]:
    """The bytes of the first token, of the first two, and so on."""
    return list(accumulate(bytes_of_tokens(reference, ids)))


def _scored(reference: Reference, unigram: Unigram, ids: Sequence[int]) -> list[ScoredToken]:
    """The path of these ids. Byte tokens are its unknown characters. Empty if some id cannot be in a path."""
    encoder, path = _encoder(unigram), []
    if not all(token_id in unigram.tokens for token_id in ids):
        return []
    for is_byte, run in groupby(ids, lambda i: reference.token_bytes(i) != unigram.entries[i]):
        for token_id in () if is_byte else run:
            text = unigram.entries[token_id].decode()
            matches = any(edge.id == token_id for edge in encoder.edges(text, 0)) if text else False
            if token_id == unigram.unknown_id or not matches:
                return []
            path.append(ScoredToken(text.encode().hex(), encoder.scores[token_id]))
        if is_byte:
            characters = b"".join(bytes_of_tokens(reference, run)).decode(errors="ignore")
            path += (ScoredToken(character.encode().hex(), encoder.unknown_score) for character in characters)
    return path if all(isfinite(token.score) for token in path) else []


def word_of(
    reference: Reference, pieces: Sequence[bytes | AddedToken], expected: Sequence[int], actual: Sequence[int]
) -> WordMatch | None:
    """How WordPiece matches the piece in which the ids part, or the longest if they agree. None for other models."""
    if not isinstance(wordpiece := reference.model.algorithm, WordPiece):
        return None
    words = (piece for piece in pieces if isinstance(piece, bytes))
    agree = list(expected) == list(actual)
    piece = max(words, key=len, default=None) if agree else _piece_at(reference, pieces, expected, actual)
    if not isinstance(piece, bytes):
        return None
    text, limit = piece.decode(errors="replace"), wordpiece.max_characters
    start = text[:_WORD_CHARACTERS].encode().hex()
    if limit is not None and len(text) > limit:
        return WordMatch(word=start, characters=len(text), over_limit=limit)
    ids, end = cast(WordPieceEncoder, encoder_of(wordpiece)).longest_entries(text)
    return WordMatch(
        word=start,
        characters=len(text),
        entries=[wordpiece.tokens[token_id].hex() for token_id in ids[:_MOST_TOKENS]],
        failed_at=end if end < len(text) else None,
        failed_on=text[end : end + 1].encode().hex(),
    )


def _piece_at(
    reference: Reference, pieces: Sequence[bytes | AddedToken], expected: Sequence[int], actual: Sequence[int]
) -> bytes | AddedToken | None:
    """The piece that gives the first token on which the two sides differ, or else the last piece."""
    left = common_prefix_length(expected, actual)
    for piece in pieces:
        left -= 1 if isinstance(piece, AddedToken) else len(reference.stages.merge(piece))
        if left < 0:
            return piece
    return pieces[-1] if pieces else None
