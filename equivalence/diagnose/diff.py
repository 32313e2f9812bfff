"""Builds the `Diff` of two tokenizations: their tokens, their pieces, and the merges or paths where they part."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise
from math import isfinite, nan

from msgspec.structs import replace

from equivalence.core.answer import Answer, Failure, Pieces, Text
from equivalence.core.sequences import common_prefix_length
from equivalence.diagnose.algorithm_diff import paths_of, word_of
from equivalence.diagnose.effect import piece_bytes
from equivalence.diagnose.output_diff import token_of
from equivalence.model import AddedToken, Bpe, Scored, ScoredBpe, WordPiece
from equivalence.reference import Reference
from equivalence.report.records import Diff, MergeStep, Side, Token
from equivalence.subjects import Subject

# A diff shows this many tokens, pieces or merges, and a few that agree on either side of a difference.
WINDOW = 40
CONTEXT = 4
_PIECE_BYTES = 96
# Cuts are searched for in stretches of at most this size, and only this near the first difference.
_SEARCH_BYTES = 512
_SEARCH_TOKENS = 48


@dataclass(frozen=True)
class _Tokens:
    """Ids with their bytes. Token `i` is `text[offsets[i] : offsets[i + 1]]`."""

    ids: list[int]
    text: bytes
    offsets: list[int]

    @classmethod
    def of(cls, reference: Reference, ids: list[int]) -> "_Tokens":
        table = {token_id: reference.token_bytes(token_id) or b"" for token_id in set(ids)}
        parts = [table[token_id] for token_id in ids]
        return cls(ids, b"".join(parts), [0, *accumulate(map(len, parts))])


def build_diff(
    reference: Reference,
    text: str,
    expected: Sequence[int] | Failure,
    actual: Sequence[int] | Failure,
    *,
    special: bool = False,
    pieces: tuple[Answer | None, Answer | None] = (None, None),
    decoded: tuple[Answer | None, Answer | None] = (None, None),
) -> Diff:
    """The diff of two answers for one text.

    `pieces` and `decoded` hold the expected answer and the actual one, where they were asked for. Pieces that were
    not observed are inferred from the tokens.
    """
    expected_pieces, actual_pieces = (side.texts if isinstance(side, Pieces) else None for side in pieces)
    own = reference.pieces(text, special)
    own_bytes = list(map(piece_bytes, own))
    left_ids, right_ids = ([] if isinstance(ids, Failure) else list(ids) for ids in (expected, actual))
    left, right = (_Tokens.of(reference, _unwrapped(reference, ids, own)) for ids in (left_ids, right_ids))
    parting = common_prefix_length(left.ids, right.ids)

    answered = not isinstance(expected, Failure) and not isinstance(actual, Failure)
    paths = paths_of(reference, left.ids, right.ids) if answered else None
    # Cuts can explain any tokens. None are invented for paths that tie, or for a model with scores and no split.
    tie = paths and paths.actual and abs(paths.lead) <= paths.rounding
    unsplit = isinstance(reference.model.algorithm, Scored) and not reference.model.pre_tokenizers
    infer = partial(_infer_pieces, add_cuts=not (tie or unsplit))
    left_pieces = infer(reference, own_bytes, left, parting) or own_bytes
    left_inferred = expected_pieces is None and left_pieces != own_bytes
    if expected_pieces is not None:
        left_pieces = list(map(piece_bytes, expected_pieces))
    if actual_pieces is not None:
        right_pieces = list(map(piece_bytes, actual_pieces))
    else:
        right_pieces = infer(reference, left_pieces, right, parting)

    left_tokens, right_tokens = _window(left_ids, right_ids)
    left_range, right_range = _window(left_pieces, right_pieces)
    traced, start = b"", 0
    if answered and left.ids:
        traced, start = _bytes_to_trace(reference, own, left, parting if left.ids != right.ids else None)
    trace = _trace(reference, traced, start, right)
    pivot = next((index for index, step in enumerate(trace) if step.diverges), len(trace))
    first_merge = max(0, min(pivot + CONTEXT, len(trace)) - WINDOW)

    expected_side = _side(reference, expected, left_tokens, left_pieces, left_range, decoded[0])
    actual_side = _side(reference, actual, right_tokens, right_pieces, right_range, decoded[1])
    bpe = reference.model.algorithm
    return Diff(
        expected=replace(expected_side, pieces_inferred=left_inferred),
        actual=replace(actual_side, pieces_inferred=actual_pieces is None),
        tokens_before=left_tokens.start,
        tokens_after=len(left_ids) - left_tokens.stop,
        pieces_before=left_range.start,
        traced=traced.hex(),
        looked_up=len(traced) > 1
        and isinstance(bpe, Bpe)
        and bpe.whole_piece_lookup
        and traced in bpe.vocabulary,
        trace=trace[first_merge : first_merge + WINDOW],
        merges_before=first_merge,
        merges_after=max(0, len(trace) - first_merge - WINDOW),
        paths=paths,
        word=word_of(reference, own, left.ids, right.ids) if answered else None,
    )


def with_own_tokens(diff: Diff, subject: Subject) -> Diff:
    """Spells the subject's ids as its own file does, if it runs one. The model may lack them, or mean other tokens."""
    if not subject.file:
        return diff
    own = Reference(subject.file.model)
    tokens = [_spelt(own, token.id) for token in diff.actual.tokens]
    return replace(diff, actual=replace(diff.actual, tokens=tokens))


def _side(
    reference: Reference,
    answer: Sequence[int] | Failure,
    shown_tokens: slice,
    pieces: list[bytes],
    shown_pieces: slice,
    decoded: Answer | None,
) -> Side:
    ids = [] if isinstance(answer, Failure) else answer
    failure = next((result for result in (answer, decoded) if isinstance(result, Failure)), None)
    return Side(
        tokens=[_spelt(reference, token_id) for token_id in ids[shown_tokens]],
        token_count=len(ids),
        pieces=[piece[:_PIECE_BYTES].hex() for piece in pieces[shown_pieces]],
        piece_sizes=[len(piece) for piece in pieces[shown_pieces]],
        piece_count=len(pieces),
        decoded=decoded.text if isinstance(decoded, Text) else None,
        failure=f"{failure.kind.value}: {failure.message}" if failure else None,
    )


def _spelt(reference: Reference, token_id: int) -> Token:
    """The token of an id. A WordPiece entry keeps its prefix, which is all that tells `##s` from `s`."""
    model = reference.model
    if isinstance(model.algorithm, WordPiece) and token_id in model.tokens:
        return Token(int(token_id), model.tokens[token_id].hex())
    return token_of(reference, token_id)


def _unwrapped(reference: Reference, ids: list[int], own: Sequence[bytes | AddedToken]) -> list[int]:
    """The ids without those that the post-processor added."""
    prefix, suffix = list(reference.model.prefix_ids), list(reference.model.suffix_ids)
    in_text = {piece.id for piece in (*own[:1], *own[-1:]) if isinstance(piece, AddedToken)}
    stop = len(ids) - len(suffix)
    wrapped = stop >= len(prefix) and ids[: len(prefix)] == prefix and ids[stop:] == suffix
    return ids[len(prefix) : stop] if wrapped and in_text.isdisjoint(prefix + suffix) else ids


def _window(left: Sequence[object], right: Sequence[object]) -> tuple[slice, slice]:
    """The part of each to show: all if they are short, else from just before they differ to where they agree again."""
    if max(len(left), len(right)) <= WINDOW or left == right:
        return slice(0, min(len(left), WINDOW)), slice(0, min(len(right), WINDOW))
    parting = common_prefix_length(left, right)
    start = max(0, parting - CONTEXT)
    left_stop, right_stop = parting + WINDOW // 2, parting + WINDOW // 2
    by_distance = ((a, total - a) for total in range(1, WINDOW) for a in range(total + 1))
    for a, b in by_distance:
        if left[parting + a : parting + a + CONTEXT] == right[parting + b : parting + b + CONTEXT]:
            left_stop, right_stop = parting + a + CONTEXT, parting + b + CONTEXT
            break
    return slice(start, min(left_stop, len(left))), slice(start, min(right_stop, len(right)))


def _infer_pieces(
    reference: Reference, pieces: list[bytes], tokens: _Tokens, parting: int, *, add_cuts: bool
) -> list[bytes]:
    """The fewest changes to the cuts of `pieces` that explain the tokens; nothing if they spell other text.

    A cut that a token spans must go. Between the cuts that stay, others are added only where the
    tokens are not what merging the whole stretch gives.
    """
    if tokens.text != b"".join(pieces):
        return []
    token_at = {offset: index for index, offset in enumerate(tokens.offsets)} | {0: 0}
    kept = [token_at[cut] for cut in (0, *accumulate(map(len, pieces))) if cut in token_at]
    cuts = [0]
    for first, stop in pairwise(kept):
        near = abs(first - parting) <= _SEARCH_TOKENS and stop - first <= _SEARCH_TOKENS
        small = tokens.offsets[stop] - tokens.offsets[first] <= _SEARCH_BYTES
        cuts += _explaining_cuts(reference, tokens, first, stop) if add_cuts and near and small else [stop]
    return [tokens.text[tokens.offsets[first] : tokens.offsets[stop]] for first, stop in pairwise(cuts)]


def _explaining_cuts(reference: Reference, tokens: _Tokens, first: int, stop: int) -> list[int]:
    """The fewest cuts after which merging each piece gives these tokens.

    Taking the longest piece each time is enough: in BPE, any run of a piece's tokens is also what its own bytes give.
    """
    added = {token.id for token in reference.model.added_tokens}

    def is_piece(start: int, end: int) -> bool:
        offset = tokens.offsets[end]
        if end < stop and tokens.text[offset : offset + 1] and tokens.text[offset] & 0xC0 == 0x80:
            return False  # inside a character
        ids = tokens.ids[start:end]
        if len(ids) == 1 and ids[0] in added:
            return True
        return list(reference.stages.merge(tokens.text[tokens.offsets[start] : offset])) == ids

    cuts = [first]
    while cuts[-1] < stop:
        end = next((end for end in range(stop, cuts[-1], -1) if is_piece(cuts[-1], end)), None)
        if end is None:
            return [stop]
        cuts.append(end)
    return cuts[1:]


def _bytes_to_trace(
    reference: Reference, own: Sequence[bytes | AddedToken], tokens: _Tokens, parting: int | None
) -> tuple[bytes, int]:
    """The piece that holds token `parting`, or else the longest, and where it starts in the tokens' bytes."""
    contents = list(map(piece_bytes, own))
    if not contents:
        return b"", 0
    tiled = tokens.text == b"".join(contents)
    if tiled:
        starts = [0, *accumulate(map(len, contents))]
    else:  # unknown or dropped symbols: count tokens instead of bytes
        counts = (1 if isinstance(piece, AddedToken) else len(reference.stages.merge(piece)) for piece in own)
        starts = [tokens.offsets[min(count, len(tokens.ids))] for count in (0, *accumulate(counts))]
    if parting is None:
        index = max(range(len(own)), key=lambda i: 0 if isinstance(own[i], AddedToken) else len(contents[i]))
        parting = bisect_left(tokens.offsets, starts[index])
    else:
        index = min(bisect_right(starts, tokens.offsets[parting]), len(own)) - 1
    if isinstance(own[index], AddedToken):
        return b"", 0
    if len(contents[index]) <= _PIECE_BYTES:
        return contents[index], starts[index]
    if not tiled:
        return b"", 0
    # Whole tokens of a piece are merged alone exactly as they are within it.
    start = max(starts[index], tokens.offsets[max(0, parting - 1)])
    stop = min(starts[index + 1], tokens.offsets[min(parting + CONTEXT, len(tokens.ids))])
    return tokens.text[start:stop], start


def _trace(reference: Reference, piece: bytes, start: int, subject: _Tokens) -> list[MergeStep]:
    """The piece's merges, with the first marked that joins bytes which the subject's tokens keep apart."""
    if not piece:
        return []
    nearby = subject.offsets[bisect_left(subject.offsets, start) :][: len(piece) + 1]
    cuts = {offset - start for offset in nearby} if subject.text.startswith(piece, start) else set()
    steps = []
    for merge in reference.trace(piece):
        left = merge.left.removeprefix(reference.model.continuing_prefix) if merge.byte_start else merge.left
        diverges = merge.byte_start + len(left) in cuts
        if diverges:
            cuts = set()
        steps.append(
            MergeStep(
                rank=merge.rank,
                left=merge.left.hex(),
                right=merge.right.hex(),
                byte_start=merge.byte_start,
                diverges=diverges,
                score=_score(reference, merge.left + merge.right),
            )
        )
    return steps


def _score(reference: Reference, entry: bytes) -> float | None:
    """The entry's score, if the model merges by score and it is one that JSON can hold."""
    bpe = reference.model.algorithm
    score = bpe.scores[bpe.vocabulary[entry]] if isinstance(bpe, ScoredBpe) else nan
    return score if isfinite(score) else None
