"""Builds the parts of a `Diff` that show a sequence of ids, a stream or offsets."""

from msgspec.structs import replace

from equivalence.core.answer import Answer, Failure, Spans, Streamed, Text
from equivalence.core.case import Case
from equivalence.core.sequences import common_prefix_length
from equivalence.reference import Reference
from equivalence.report.records import Diff, Side, Token

# Spans are shown for this many tokens, from a few before the first that differs, over at most so much text.
_SPANS_SHOWN = 12
_SPANS_BEFORE = 3
_LONGEST_EXCERPT = 60


def token_of(reference: Reference, token_id: int) -> Token:
    """The record of a token, with its bytes."""
    content = reference.token_bytes(token_id)
    return Token(int(token_id), (content or b"").hex(), unknown=content is None)


def sequence_diff(reference: Reference, case: Case, expected: Answer, actual: Answer) -> Diff:
    """The diff of two decodings, or two streams, of one sequence."""
    steps = [[token_of(reference, token_id) for token_id in step] for step in case.steps]
    return Diff(expected=_with_output(Side(), expected), actual=_with_output(Side(), actual), steps=steps)


def with_offsets(diff: Diff, reference: Reference, case: Case, expected: Answer, actual: Answer) -> Diff:
    """Adds both sides' spans to the diff of a text: those around the first that differs."""
    right, given = (answer.spans if isinstance(answer, Spans) else [] for answer in (expected, actual))
    parting = common_prefix_length(right, given) if right != given else 0
    first = 0 if len(right) <= _SPANS_SHOWN else max(parting - _SPANS_BEFORE, 0)
    shown = slice(first, first + _SPANS_SHOWN)
    start = 0
    if len(case.text) > _LONGEST_EXCERPT and right:
        wanted = (
            right[min(first, len(right) - 1)][0],
            right[min(parting, len(right) - 1)][0] - _LONGEST_EXCERPT // 2,
        )
        start = max(wanted)

    def side(own: Side, answer: Answer) -> Side:
        return _with_output(own, Spans(answer.spans[shown]) if isinstance(answer, Spans) else answer)

    return replace(
        diff,
        expected=side(diff.expected, expected),
        actual=side(diff.actual, actual),
        spanned=[token_of(reference, i) for i in reference.encode(case.text, case.special)[shown]],
        excerpt=case.text[start : start + _LONGEST_EXCERPT],
        excerpt_start=start,
    )


def _with_output(side: Side, answer: Answer) -> Side:
    match answer:
        case Text(text):
            return replace(side, decoded=text)
        case Streamed(texts, late):
            return replace(side, streamed=texts, late=list(late))
        case Spans(spans):
            return replace(side, spans=spans)
        case Failure(kind, message):
            return replace(side, failure=f"{kind.value}: {message}")
    return side
