"""Faults of streams: of decoding ids as they arrive."""

from collections.abc import Callable, Iterator
from itertools import accumulate, pairwise
from typing import Any

from equivalence.core.answer import Answer, Failure, FailureKind, Streamed
from equivalence.core.case import Case, Steps, Stream
from equivalence.core.stage import Stage
from equivalence.faults.fault import Fault, Hook, Parameters, Witness, fault, one_of
from equivalence.reference import Reference
from equivalence.reference.stream import stream

_REPLACEMENT = "\ufffd"
# Ids of the embedded model `llama2`: a byte token is its byte plus 3.
_A, _NEWLINE, _BAD = 3 + ord("a"), 3 + ord("\n"), 3 + 0xFF
_HAN = tuple((3 + byte,) for byte in "\u4e2d".encode())
# A word with a space before it.
_WORD = 515
_HOLD_RUN = (
    "Hold a run of byte tokens until another token ends it: one bad byte turns the whole run into U+FFFD."
)


def _stream_fault(
    fix: str, steps: Steps, parameters: Parameters | None = None, **options: Any
) -> Callable[[Callable[..., Any]], Fault]:
    witness = Witness("llama2", steps, parameters or {}, op=Stream())
    return fault(options.pop("stage", Stage.STREAM), Hook.ANSWER, fix=fix, witness=witness, **options)


def _decodings(case: Case, reference: Reference) -> Iterator[str]:
    """The decoding of all the ids so far, after each step."""
    return map(reference.decode, accumulate(case.steps))


@_stream_fault(
    "Keep the bytes of an unfinished character, and the tokens that give context, between steps.", _HAN
)
def steps_decoded_alone(_: Streamed, case: Case, reference: Reference) -> Answer:
    """Each step is decoded on its own. A character that spans steps is broken, and a leading space may be lost."""
    return Streamed([*map(reference.decode, case.steps), ""])


@_stream_fault("Send what is still held when the stream ends.", _HAN[:2])
def stream_not_flushed(answer: Streamed, _: Case, __: Reference) -> Answer:
    """Text that is still held when the stream ends is never sent."""
    return Streamed([*answer.texts[:-1], ""])


@_stream_fault("Send finished text in the step that finishes it.", ((_WORD,), (_WORD,)))
def stream_one_step_late(answer: Streamed, _: Case, __: Reference) -> Answer:
    """The text of each step is sent only at the next one."""
    return Streamed(
        ["", *answer.texts[:-2], "".join(answer.texts[-2:])] if answer.texts[1:] else answer.texts
    )


@_stream_fault("Send finished text in the step that finishes it.", ((_WORD,), (_WORD,)))
def stream_sent_at_the_end(answer: Streamed, case: Case, _: Reference) -> Answer:
    """Nothing is sent until the stream ends."""
    return Streamed([*[""] * len(case.steps), answer.joined])


@_stream_fault("Send only the text that is new at each step.", ((_WORD,), (_WORD,)))
def stream_repeats_its_text(answer: Streamed, _: Case, __: Reference) -> Answer:
    """Each step sends all the text so far."""
    return Streamed([*accumulate(answer.texts[:-1]), answer.texts[-1]])


@_stream_fault("Hold the text back while it ends in an unfinished character.", _HAN)
def stream_sends_unfinished_characters(_: Streamed, case: Case, reference: Reference) -> Answer:
    """Each step sends whatever the decoding has gained in length, so U+FFFD takes the place of a split character."""
    texts = pairwise(["", *_decodings(case, reference)])
    return Streamed([*(now[len(before) :] for before, now in texts), ""])


@_stream_fault(
    "Look at the bytes, and not at the text, to tell whether a character is unfinished. Send the rest at the end.",
    _HAN[:1],
    {"flushes": False},
    guess=one_of("flushes", (True, False)),
)
def stream_holds_replacement_character(
    answer: Streamed, case: Case, reference: Reference, flushes: bool
) -> Answer:
    """The stream holds text back while it ends in U+FFFD, even if no later byte can change that."""
    texts, sent = [], 0
    for text in _decodings(case, reference):
        texts.append("" if text.endswith(_REPLACEMENT) else text[sent:])
        sent += len(texts[-1])
    return Streamed([*texts, answer.joined[sent:] if flushes else ""])


def through_a_window(steps: Steps, decode: Callable[[list[int]], str]) -> list[str] | None:
    """What tokenizers' DecodeStream sends, or None if it fails.

    It decodes the ids that it last sent together with the new ones, and sends what follows the old ones' own text.
    """
    texts, old, new, prefix = list[str](), list[int](), list[int](), ""
    for step in steps:
        if not prefix and not (text := decode(old + new)).endswith(_REPLACEMENT):
            old, new, prefix = old + new, [], text
        new += step
        text = decode(old + new)
        if len(text.encode()) <= len(prefix.encode()) or text.endswith(_REPLACEMENT):
            texts.append("")
        elif text.startswith(prefix):
            texts.append(text.removeprefix(prefix))
            old, new, prefix = new, [], decode(new)
        else:
            return None
    return [*texts, ""]


@_stream_fault(_HOLD_RUN, ((_BAD, _WORD), (_NEWLINE,), (_BAD,)))
def stream_decodes_a_window(answer: Streamed, case: Case, reference: Reference) -> Answer:
    """Only the last few ids are decoded at each step, as in tokenizers' DecodeStream.

    Earlier ids can change that text. Text that ends in U+FFFD is held, and nothing is sent at the end.
    """
    texts = through_a_window(case.steps, reference.decode)
    return answer if texts is None else Streamed(texts)


@_stream_fault(_HOLD_RUN, ((_NEWLINE,), (_BAD,), (_WORD,)), stage=Stage.ERROR)
def stream_invalid_prefix(answer: Streamed, case: Case, reference: Reference) -> Answer:
    """The stream fails with "Invalid prefix" when later ids change text that it has sent, as DecodeStream does."""
    failed = through_a_window(case.steps, reference.decode) is None
    return Failure(FailureKind.ERROR, "Invalid prefix") if failed else answer


@_stream_fault("Decode every id of a step.", ((_WORD, _A),))
def stream_takes_one_id_a_step(_: Streamed, case: Case, reference: Reference) -> Answer:
    """Only the last id of each step is decoded."""
    return Streamed(stream(reference, [step[-1:] for step in case.steps]))
