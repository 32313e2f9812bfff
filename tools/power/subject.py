"""A faulty subject, and quick but exact ways to find whether it answers a request wrongly."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial
from itertools import compress, count

import numpy as np

from equivalence.core.case import Case, Encode
from equivalence.core.stage import Stage
from equivalence.errors import InexpressibleError
from equivalence.fast import FastEncoder
from equivalence.fast.algorithms import compiled_merger
from equivalence.fast.jit import Array
from equivalence.fast.lexer import Lexer, cut, lexer_of
from equivalence.fast.merger import merge_pieces
from equivalence.faults.fault import Applied, Hook
from equivalence.faults.reclassify import splits_of, with_patterns
from equivalence.faults.simulation import Simulation
from equivalence.inputs.phases import PHASES
from equivalence.model import Model, Pattern
from equivalence.reference import Reference, Segment, Stages
from tools.power.recording import CorrectTokenizer, Request, rows_of
from tools.power.sources import IN_FULL, SOURCES


class Group(StrEnum):
    """The kind of a faulty subject: a row of the report."""

    CATALOGUE = "catalogue"
    INVENTED = "invented"
    PATTERN = "pattern edits"
    CLASS = "one code point misclassified"
    DROPPED = "dropped merges"
    SWAPPED = "swapped merges"
    NORMALIZER = "normalizer tables"
    MAP = "character map rules"
    UNIGRAM = "Unigram entries and scores"
    SCORED = "entries and scores of BPE by score"
    WORDS = "WordPiece and WordLevel entries"
    DECODER = "decoders"
    STREAM = "streams"
    OFFSETS = "offsets"

    @property
    def machine_made(self) -> bool:
        """Whether its subjects are drawn or enumerated, and not written one by one."""
        return self not in (Group.CATALOGUE, Group.INVENTED)


@dataclass(frozen=True)
class FaultySubject:
    """One model with one fault."""

    group: Group
    model: str
    name: str
    applied: Applied
    features: frozenset[str] = frozenset()
    # For a machine-made mutant, the same change made to the model, for `prove`.
    as_model: Callable[[Model], Model] | None = None
    # If given, the subject is right on every piece that contains none of these.
    affected_bytes: tuple[bytes, ...] = ()
    # If given, a regex. Only the texts in which it has a match are tried.
    affected_text: str = ""
    # The phases that would take too long, and so are run only if no other has caught the subject.
    slow_phases: tuple[str, ...] = ()

    @property
    def sources(self) -> tuple[str, ...]:
        """The sources that are run even if another has already caught the subject."""
        slow_phases = self.slow_phases if self.model in IN_FULL else tuple(PHASES)
        return tuple(source for source in SOURCES if source not in slow_phases)


Differs = Callable[[Request], bool]


def first_difference(
    subject: FaultySubject, correct: CorrectTokenizer, requests: Iterable[tuple[float, Request]]
) -> float | None:
    """Returns the seconds until the first request that a fresh subject answers wrongly, or None if there is none."""
    differs = _shortcut(subject, correct) or partial(
        answers_differ, Simulation(correct.model, [subject.applied])
    )
    return next((seconds for seconds, request in requests if differs(request)), None)


def answers_differ(faulty: Simulation, request: Request) -> bool:
    """Whether any answer to the request is wrong, found with no shortcut. It stops at the first wrong slice."""
    for start in range(0, len(request.texts), 500):
        cases = [Case(text, request.op) for text in request.texts[start : start + 500]]
        if faulty.answers(cases) != request.correct.oracle.reference.answers(cases):
            return True
    return False


def _shortcut(subject: FaultySubject, correct: CorrectTokenizer) -> Differs | None:
    """Returns a test that is quicker than `answers_differ` and gives the same result, if the fault allows one."""
    hook, model = subject.applied.fault.hook, correct.model
    if subject.affected_text:
        return partial(
            _affected_texts_differ, subject, Reference(model, subject.applied(correct.stages, model))
        )
    if hook is Hook.IDS:
        return lambda request: any(subject.applied(ids, model) != ids for ids in rows_of(*request.ids))
    if not subject.features.isdisjoint(("decode", "stream", "offsets")):
        return partial(_outputs_differ, Simulation(model, [subject.applied]))
    if hook is Hook.ANSWER:
        return None
    if hook is Hook.STAGES:
        stages = subject.applied(correct.stages, model)
        if stages.merge == correct.stages.merge and (correct.simple or stages.split == correct.stages.split):
            return partial(_stages_differ, stages)
        only_merge = replace(stages, merge=correct.stages.merge) == correct.stages
        return partial(_merges_differ, subject, stages) if only_merge and correct.simple else None
    faulty = Simulation(model, [subject.applied])
    if hook is Hook.FAILS:
        return lambda request: any(faulty.failure(Case(text, request.op)) for text in request.texts)
    changed = faulty.model
    if correct.simple and not subject.features and only_splits_differ(model, changed):
        with suppress(InexpressibleError):
            (split,) = splits_of(changed)
            return partial(_spans_differ, lexer_of(split, changed.unicode.regex))
    return partial(_ids_differ, FastEncoder(changed))


def _outputs_differ(faulty: Simulation, request: Request) -> bool:
    """Compares all answers but ids, for a fault of decoding, streams or offsets."""
    rows = () if isinstance(request.op, Encode) else zip(request.texts, request.answers, strict=True)
    return any(faulty.answer(Case(each, request.op)) != right for each, right in rows)


def only_splits_differ(model: Model, mutant: Model) -> bool:
    """Whether the mutant is the model with other patterns."""
    blank = Pattern("")
    one, other = (with_patterns(each, lambda _: blank) for each in (model, mutant))
    return one == replace(other, origin=one.origin)


def _same(one: Iterable[Array], other: Iterable[Array]) -> bool:
    return all(map(np.array_equal, one, other))


def _ids_differ(encoder: FastEncoder, request: Request) -> bool:
    """Compares the ids. A few texts go first, since a pattern that does not compile makes the rest slow."""
    ids, offsets = request.ids
    return any(
        not _same(
            encoder.encode_flat(request.texts[:size], request.op.special, request.op.wrap),
            (ids[: offsets[size]], offsets[: size + 1]),
        )
        for size in sorted({len(request.texts) // 64, len(request.texts)} - {0})
    )


def _spans_differ(lexer: Lexer, request: Request) -> bool:
    """Compares the pieces, and the ids only if the pieces differ."""
    pieces = cut(lexer, request.uncut)
    if _same(pieces[1:], request.spans[1:]):
        return False
    return not _same(merge_pieces(compiled_merger(request.correct.model.as_bpe()), pieces), request.ids)


def _pieces_containing(affected_bytes: Iterable[bytes], joined: bytes) -> Iterator[bytes]:
    for sought in affected_bytes:
        end = 0
        while (found := joined.find(sought, end)) >= 0 and b"\xff" not in sought:
            end = joined.index(b"\xff", found)
            yield joined[joined.rindex(b"\xff", 0, found) + 1 : end]


def _merges_differ(subject: FaultySubject, stages: Stages, request: Request) -> bool:
    """Compares the ids of each piece, for a fault that leaves the pieces alone. Only a cache fault gets repeats."""
    pieces: Iterable[bytes] = request.distinct_pieces
    if subject.applied.fault.stage is Stage.STATE:
        pieces = request.pieces
    elif subject.affected_bytes:
        pieces = _pieces_containing(subject.affected_bytes, request.joined_pieces)
    right, wrong = request.correct.stages.merge, stages.merge
    return any((ids := wrong(piece)) is not right(piece) and [*ids] != [*right(piece)] for piece in pieces)


def _stages_differ(stages: Stages, request: Request) -> bool:
    """Compares the ids of only those texts that the fault cuts or splits differently."""
    correct, special = request.correct.stages, request.op.special
    same_cut, same_split = stages.cut == correct.cut, stages.split == correct.split
    if not same_split:
        request.pieces  # noqa: B018 (fills the memory of the correct stages)

    def suspect(text: str) -> bool:
        right, wrong = correct.scalars(text), stages.scalars(text)
        if right != wrong or (not same_cut and stages.cut(right, special) != correct.cut(right, special)):
            return True
        segments = () if same_split else (p for p in correct.cut(right, special) if isinstance(p, Segment))
        return any(stages.split(segment) != correct.split(segment) for segment in segments)

    return _suspects_differ(Reference(request.correct.model, stages), request, suspect)


def _affected_texts_differ(subject: FaultySubject, faulty: Reference, request: Request) -> bool:
    return _suspects_differ(faulty, request, re.compile(subject.affected_text).search)


def _suspects_differ(faulty: Reference, request: Request, suspect: Callable[[str], object]) -> bool:
    """Compares the ids of only those texts for which `suspect` is true."""
    ids, offsets = request.ids
    return any(
        faulty.encode(request.texts[at], request.op.special, request.op.wrap)
        != ids[offsets[at] : offsets[at + 1]].tolist()
        for at in compress(count(), map(suspect, request.texts))
    )
