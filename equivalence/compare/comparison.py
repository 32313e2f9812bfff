"""Asks an oracle and a subject the same thing, and compares their answers. Every command does that here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

from equivalence.compare.features import in_shared_mode, missing_features
from equivalence.compare.tokenizer import SubjectTokenizer, Tokenizer
from equivalence.core.answer import Answer, Failure, FailureKind, not_probed
from equivalence.core.case import Encode, Input, Offsets, Operation, has_surrogates
from equivalence.core.verdict import Gap, GapKind, Topic

WRONG_DIGEST = Failure(
    FailureKind.MALFORMED, "gave the digest of wrong ids, and the right ids when asked for them"
)
_OTHER_OFFSETS = Gap(
    GapKind.INEXPRESSIBLE,
    Topic.FEATURE,
    "Offsets were not checked: this engine defines them in another way than the model's own engine does.",
    "offsets",
)


class Mismatch(NamedTuple):
    """An input on which the answers differ, or on which either side failed."""

    # The place of the input among those given to `compare`.
    place: int
    # None if the subject failed to give a digest. The oracle's ids, which may be a million, are then not needed.
    expected: Answer | None
    actual: Answer


@dataclass(frozen=True)
class Comparison:
    """What came of putting some inputs to both sides."""

    # The operation as it was asked. It recognises special tokens if either side declares `always_special`.
    op: Operation
    inputs: Sequence[Input]
    # The places of the inputs that were compared. `gaps` says why any others were not.
    compared: Sequence[int]
    mismatches: Sequence[Mismatch]
    gaps: Sequence[Gap]
    # The subject's time for its first answer to each input.
    seconds: float = 0.0


def compare(
    oracle: Tokenizer,
    subject: SubjectTokenizer,
    op: Operation,
    inputs: Sequence[Input],
    *,
    digests_first: bool = False,
    threads: int | None = None,
) -> Comparison:
    """Compares the answers to one operation on each input that both sides can be asked.

    With `digests_first`, ids are fetched only for texts whose digests differ, if both sides give digests. With
    `threads`, the subject answers through its batch call.
    """
    op = in_shared_mode(op, oracle, subject)
    if gaps := missing_features(op.features, oracle, subject):
        return Comparison(op, inputs, (), (), gaps)
    if isinstance(op, Offsets) and not subject.has_own_offsets:
        return Comparison(op, inputs, (), (), [_OTHER_OFFSETS])
    places, gaps = _sendable(inputs, oracle, subject)
    sent = inputs if len(places) == len(inputs) else [inputs[place] for place in places]
    by_digest = digests_first and not threads and "digest" in oracle.features & subject.features
    if by_digest and isinstance(op, Encode) and not op.wrap:
        found, seconds = _by_digest(oracle, subject, op, cast(Sequence[str], sent))
    else:
        found, seconds = _by_answer(oracle, subject, op, sent, threads)
    mismatches, unseen = [], set()
    topic = Topic.OFFSETS if isinstance(op, Offsets) else Topic.PIECES
    for place, expected, actual in found:
        # If only the oracle's pieces could not be found, a failure of the subject still counts.
        blind = actual if isinstance(actual, Failure) else expected
        if isinstance(blind, Failure) and not_probed(blind):
            unseen.add(places[place])
            gaps.append(Gap(GapKind.LIMIT, topic, f"Some {topic} were not compared: {blind.message}"))
        else:
            mismatches.append(Mismatch(places[place], expected, actual))
    compared = [place for place in places if place not in unseen] if unseen else places
    return Comparison(op, inputs, compared, mismatches, list(dict.fromkeys(gaps)), seconds)


def wrong_sides(truth: Answer, expected: Answer, actual: Answer) -> Iterator[tuple[bool, Answer]]:
    """Says which of two subjects that disagree is wrong, given the reference's answer as the `truth`.

    Yields each answer that is not the truth, with True if it is the oracle's.
    """
    if actual != truth:
        yield False, actual
    if expected != truth and not not_probed(expected):
        yield True, expected


def _sendable(
    inputs: Sequence[Input], oracle: Tokenizer, subject: Tokenizer
) -> tuple[Sequence[int], list[Gap]]:
    """The places of the inputs that both sides accept. A text with a lone surrogate needs that feature."""
    gaps = missing_features(["surrogates"], oracle, subject)
    if gaps and inputs and isinstance(inputs[0], str):
        texts = cast(Sequence[str], inputs)
        if has_surrogates("".join(texts)):
            return [place for place, text in enumerate(texts) if not has_surrogates(text)], gaps
    return range(len(inputs)), []


def _by_answer(
    oracle: Tokenizer, subject: SubjectTokenizer, op: Operation, inputs: Sequence[Input], threads: int | None
) -> tuple[list[Mismatch], float]:
    """The mismatches and the subject's time. Two failures are never a match."""
    if not inputs:
        return [], 0.0
    before = subject.busy_seconds
    actual = subject.ask(op, inputs, threads=threads)
    seconds = subject.busy_seconds - before
    expected = oracle.ask(op, inputs)
    if actual == expected and Failure not in map(type, actual):
        return [], seconds
    rows = enumerate(zip(expected, actual, strict=True))
    found = [
        Mismatch(i, right, given) for i, (right, given) in rows if given != right or type(given) is Failure
    ]
    return found, seconds


def _by_digest(
    oracle: Tokenizer, subject: SubjectTokenizer, op: Encode, texts: Sequence[str]
) -> tuple[list[Mismatch], float]:
    """The same result as `_by_answer`, with ids fetched only where the digests differ."""
    before = subject.busy_seconds
    given = subject.digests(op, texts)
    seconds = subject.busy_seconds - before
    found, doubted = [], []
    for place, (right, answer) in enumerate(zip(oracle.digests(op, texts), given, strict=True)):
        if isinstance(answer, Failure):
            found.append(Mismatch(place, right if isinstance(right, Failure) else None, answer))
        elif answer != right:
            doubted.append(place)
    confirmed, _ = _by_answer(oracle, subject, op, [texts[place] for place in doubted], None)
    by_place = {doubted[mismatch.place]: mismatch for mismatch in confirmed}
    for place in doubted:
        found.append(by_place.get(place, Mismatch(place, None, WRONG_DIGEST))._replace(place=place))
    return sorted(found, key=lambda mismatch: mismatch.place), seconds
