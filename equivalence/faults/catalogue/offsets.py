"""Faults of offsets."""

import codecs
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import accumulate, pairwise, permutations
from typing import Any

from equivalence.core.answer import Spans
from equivalence.core.case import Case, Offsets
from equivalence.core.stage import Stage
from equivalence.core.units import UNITS, character_edges, in_code_points
from equivalence.faults.fault import Fault, Hook, Parameters, Witness, fault, one_of
from equivalence.model import TrimOffsets
from equivalence.reference import Reference
from equivalence.reference.aligned import Aligned
from equivalence.reference.normalize import normalize
from equivalence.reference.offsets import offsets, placed_tokens, trimmed

_IN_UNITS = [{"unit": unit, "declared": declared} for unit, declared in permutations(UNITS, 2)]


def _offsets_fault(
    fix: str,
    model: str,
    text: str,
    parameters: Parameters | None = None,
    *,
    special: bool = False,
    **options: Any,
) -> Callable[[Callable[..., Any]], Fault]:
    witness = Witness(model, text, parameters or {}, op=Offsets(special))
    return fault(Stage.OFFSETS, Hook.ANSWER, fix=fix, witness=witness, **options)


def _held_bytes(case: Case, reference: Reference) -> Iterator[tuple[int, int]]:
    """For each token, how many bytes of an unfinished character come before its start, and before its end."""
    decoder, before = codecs.getincrementaldecoder("utf-8")("replace"), 0
    for token_id in reference.encode(case.text, case.special):
        decoder.decode(reference.token_bytes(token_id) or b"")
        yield before, (before := len(decoder.getstate()[0]))


@_offsets_fault(
    'Convert the offsets, or say in the reply to `load` what they count: `"offset_unit": "utf8"` or `"utf16"`.',
    "cl100k",
    "\xe9 a",
    {"unit": "utf8", "declared": "code_points"},
    guess=lambda _: _IN_UNITS,
)
def wrong_offset_unit(answer: Spans, case: Case, _: Reference, unit: str, declared: str) -> Spans:
    """The offsets are in the wrong unit: they count {unit}, and the subject declares {declared}."""
    edges = character_edges(case.text, unit)
    spans = ([edges[min(offset, len(case.text))] for offset in span] for span in answer.spans)
    return Spans(in_code_points(spans, case.text, declared))


@_offsets_fault(
    'Convert the offsets, or add `"offset_unit": "utf8"` to the reply to `load`.', "cl100k", "\U0001f9ed"
)
def wrong_offset_unit_token_bytes(answer: Spans, case: Case, reference: Reference) -> Spans:
    """The offsets are in the wrong unit: they count each token's UTF-8 bytes (utf8), and not code points."""
    edges, last = character_edges(case.text, "utf8"), len(case.text)
    rows = zip(answer.spans, _held_bytes(case, reference), strict=False)
    return Spans(
        [
            (edges[min(start, last)] + before, edges[min(end, last) - bool(after)] + after)
            for (start, end), (before, after) in rows
        ]
    )


@_offsets_fault("An end is the offset after the token's last character.", "cl100k", "a")
def offset_ends_inclusive(answer: Spans, _: Case, __: Reference) -> Spans:
    """Each end is the offset of the token's last character."""
    return Spans([(start, end - 1) for start, end in answer.spans])


@_offsets_fault(
    "Every token that holds a byte of a character spans that character.",
    "cl100k",
    "\U0001f9ed",
    {"owner": "last"},
    guess=one_of("owner", ("first", "last")),
)
def split_character_in_one_span(answer: Spans, case: Case, reference: Reference, owner: str) -> Spans:
    """A character that is split between tokens is in the span of the {owner} of them only."""
    rows = zip(answer.spans, _held_bytes(case, reference), strict=False)
    if owner == "last":
        return Spans([(start, max(end - bool(after), start)) for (start, end), (_, after) in rows])
    return Spans([(min(start + bool(before), end), end) for (start, end), (before, _) in rows])


def _with_trimming(case: Case, reference: Reference, *steps: TrimOffsets) -> Spans:
    model = replace(reference.model, trim_offsets=steps)
    return Spans(Reference(model, reference.stages).offsets(case.text, case.special))


@_offsets_fault("Follow the post-processor's `trim_offsets`.", "gpt2-style", "a the")
def offsets_not_trimmed(_: Spans, case: Case, reference: Reference) -> Spans:
    """Spaces stay in the tokens' spans, although the model sets `trim_offsets`."""
    return _with_trimming(case, reference)


@_offsets_fault(
    "Follow the post-processor's `trim_offsets` and `add_prefix_space`.",
    "cl100k",
    "a the",
    {"add_prefix_space": True},
    guess=one_of("add_prefix_space", (True, False)),
)
def offsets_trimmed(_: Spans, case: Case, reference: Reference, add_prefix_space: bool) -> Spans:
    """Spaces are left out of the tokens' spans, as by `trim_offsets` with `add_prefix_space` {add_prefix_space}."""
    return _with_trimming(case, reference, TrimOffsets(add_prefix_space))


@_offsets_fault("Map the offsets back through the normalizers.", "qwen2", "e\u0301 a")
def offsets_of_normalized_text(_: Spans, case: Case, reference: Reference) -> Spans:
    """The offsets are places in the normalized text, and not in the text as it was given."""
    bare = Reference(replace(reference.model, normalizers=()), reference.stages)
    return Spans(bare.offsets(normalize(reference.model, case.text), case.special))


@_offsets_fault("Add the start of each segment to its offsets.", "cl100k", "<|endoftext|>a", special=True)
def offsets_restart_after_added_token(answer: Spans, case: Case, reference: Reference) -> Spans:
    """The offsets of the text after an added token count from that token's end."""
    added = {token.id for token in reference.model.added_tokens}
    spans, base = [], 0
    for token_id, (start, end) in zip(reference.encode(case.text, case.special), answer.spans, strict=False):
        spans.append((start, end) if token_id in added else (start - base, end - base))
        base = end if token_id in added else base
    return Spans(spans)


@_offsets_fault("Follow each token back to the text as it was given.", "tiny-ranks-gaps", "1a")
def offsets_of_decoded_text(_: Spans, case: Case, reference: Reference) -> Spans:
    """The offsets are places in the text that the tokens spell, which is not the text as it was given."""
    tokens = [reference.token_bytes(i) or b"" for i in reference.encode(case.text, case.special)]
    spans = pairwise(accumulate(map(len, tokens), initial=0))
    return Spans(in_code_points(spans, b"".join(tokens).decode(errors="replace"), "utf8"))


@_offsets_fault("Give the bytes of an affix the span of their symbol.", "tiny-affixes", "1")
def affix_bytes_overrun_offsets(answer: Spans, case: Case, reference: Reference) -> Spans:
    """Byte tokens that spell an affix get offsets beyond their piece, counted from its start, as in tokenizers 0.23."""
    edges = character_edges(case.text, "utf8")

    def in_characters(start: int, end: int) -> tuple[int, int]:
        if start >= edges[-1]:
            return start, end
        first, last = (bisect_right(edges, offset) - 1 for offset in (start, end))
        return first, last if end <= edges[-1] else first + 2

    tokens = placed_tokens(reference, Aligned.original(case.text), case.special)
    moved = [
        token._replace(span=in_characters(*token.overrun)) if token.overrun else token for token in tokens
    ]
    if len(moved) != len(answer.spans):
        # Another fault has changed the tokens, so these spans cannot be matched with its answer.
        return answer
    rows = zip(moved, trimmed(reference.model, moved), answer.spans, strict=True)
    return Spans([span if token.overrun else given for token, span, given in rows])


class _LosingLeadingDeletions(Aligned):
    counts_leading_deletions = False


@_offsets_fault(
    "Count the characters that `Precompiled` deletes at the start of a text.",
    "fixtures/engines/witnesses/deletion.json",
    "\x01a",
)
def leading_deletion_shifts_offsets(_: Spans, case: Case, reference: Reference) -> Spans:
    """When `Precompiled` deletes a text's first characters, all its offsets are too low, as in tokenizers 0.23."""
    return Spans(offsets(reference, _LosingLeadingDeletions.original(case.text), case.special))
