"""Finds where two answers differ, and which stage that points to when no fault explains it."""

from collections.abc import Sequence
from itertools import accumulate

from equivalence.core.answer import Answer, Failure, Pieces, Spans, elements
from equivalence.core.case import Case
from equivalence.core.sequences import common_end_lengths, is_subsequence
from equivalence.core.stage import Stage
from equivalence.diagnose.effect import bytes_of_tokens, ends, piece_bytes
from equivalence.reference import Reference

# One place at which two answers differ, as in a diff: the expected elements there, and the actual ones.
Hunk = tuple[tuple[object, ...], tuple[object, ...]]


def _without_common_ends(expected: Sequence[object], actual: Sequence[object]) -> Hunk:
    head, tail = common_end_lengths(expected, actual)
    return tuple(expected[head : len(expected) - tail]), tuple(actual[head : len(actual) - tail])


def hunks(reference: Reference, expected: Answer, actual: Answer) -> set[Hunk]:
    """The places at which two answers differ. Ids that spell the same text are compared token by token."""
    if isinstance(actual, Failure):
        return {((), (actual.stage,))}
    if isinstance(expected, Failure):
        return {((), tuple(elements(actual)))}
    if not (isinstance(expected, list) and isinstance(actual, list)):
        return {_without_common_ends(elements(expected), elements(actual))}
    tokens, their_tokens = bytes_of_tokens(reference, expected), bytes_of_tokens(reference, actual)
    if not (tokens and all(tokens) and all(their_tokens)) or b"".join(tokens) != b"".join(their_tokens):
        return {_without_common_ends(expected, actual)}
    their_ends = {end: count for count, end in enumerate(accumulate(map(len, their_tokens)), 1)}
    found: set[Hunk] = set()
    start = their_start = 0
    for stop, end in enumerate(accumulate(map(len, tokens)), 1):
        if their_stop := their_ends.get(end):
            if expected[start:stop] != actual[their_start:their_stop]:
                found.add((tuple(expected[start:stop]), tuple(actual[their_start:their_stop])))
            start, their_start = stop, their_stop
    return found


def _is_another_split(
    reference: Reference, case: Case, tokens: list[bytes], their_tokens: list[bytes]
) -> bool:
    """Whether a token crosses one of the reference's cuts, or there is a new cut outside a run of plain letters."""
    pieces = list(map(piece_bytes, reference.pieces(case.text, case.special)))
    text = b"".join(tokens)
    if b"".join(pieces) == text and not ends(pieces) <= ends(their_tokens):
        return True
    around = (text[end - 1 : end + 1] for end in ends(their_tokens) - ends(tokens))
    return len(text) < 100 and any(
        not (pair.isalpha() and (pair.islower() or pair.isupper())) and pair[1:] < b"\x80" for pair in around
    )


def stage_of(reference: Reference, case: Case, expected: Answer, actual: Answer) -> Stage:
    """A guess at the stage, from how two answers differ. Release 0.1.0 wrote it into its known differences.

    It serves only to match those entries. Findings get their stage from `stages.py`.
    """
    if isinstance(actual, Failure):
        return actual.stage
    if isinstance(actual, Spans):
        return Stage.OFFSETS
    if not isinstance(actual, list):
        return Stage.SPLIT if isinstance(actual, Pieces) else Stage.DECODE
    if not isinstance(expected, list):
        return Stage.MERGE
    model = reference.model
    added = {token.id for token in model.added_tokens} | {*model.prefix_ids, *model.suffix_ids}
    if [i for i in expected if i in added] != [i for i in actual if i in added]:
        return Stage.SPECIAL
    tokens, their_tokens = bytes_of_tokens(reference, expected), bytes_of_tokens(reference, actual)
    text, their_text = b"".join(tokens), b"".join(their_tokens)
    if not all(their_tokens) or sorted(tokens) == sorted(their_tokens):
        return Stage.MERGE
    if text == their_text:
        return Stage.SPLIT if _is_another_split(reference, case, tokens, their_tokens) else Stage.MERGE
    if is_subsequence(their_text, text):
        return Stage.LOST_TEXT
    # Ids that are the right ones for some other text mean that the text was altered; any others are just wrong.
    altered = reference.encode(their_text.decode(errors="replace")) == actual
    return Stage.NORMALIZE if altered or model.normalizers else Stage.MERGE
