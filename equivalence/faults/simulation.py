"""Simulates a faulty tokenizer: the reference, with any number of faults applied to it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import pairwise
from typing import TYPE_CHECKING, cast

from equivalence.core.answer import Answer, Failure, FailureKind, Pieces, Spans, Streamed, Text
from equivalence.core.case import (
    Case,
    Decode,
    Encode,
    Ids,
    Input,
    Offsets,
    Operation,
    PreTokenize,
    RoundTrip,
    Steps,
    Stream,
    answer_in_batches,
    with_special,
)
from equivalence.core.stage import Stage
from equivalence.errors import InexpressibleError
from equivalence.faults.fault import Applied, Hook
from equivalence.faults.reclassify import reclassified
from equivalence.model import Bpe, Model, Origin
from equivalence.reference import Reference, stages_of
from equivalence.reference.stream import late_steps, stream

if TYPE_CHECKING:
    from equivalence.fast import FastEncoder

# For fewer characters than this, the fast path takes longer to build its tables than it saves.
_BULK = 2000


class Simulation:
    """A model's tokenizer with some faults. With none, it gives the reference's answers.

    With `fast`, large requests go through the fast path, unless a fault replaces a stage of the reference.
    With `always_special`, special tokens are recognised whatever a case says, as by a subject that declares that.
    """

    def __init__(
        self, model: Model, faults: Sequence[Applied] = (), *, fast: bool = True, always_special: bool = False
    ) -> None:
        self._always_special = always_special
        # The reference without the faults.
        self.correct = Reference(model)
        self.faults = tuple(faults)
        for applied in self._hooked(Hook.MODEL):
            model = applied(model)
        # These come last, because other faults decide the pattern and the Unicode version that they change.
        for applied in self._hooked(Hook.CLASSES):
            model = reclassified(model, applied(model))
        self.model = self.correct.model if model == self.correct.model else replace(model, origin=Origin())
        stages = unchanged = stages_of(self.model)
        if fast and self._hooked(Hook.STAGES) and isinstance(bpe := self.model.algorithm, Bpe):
            stages = unchanged = replace(stages, merge=partial(_merge_long_pieces_fast, bpe, stages.merge))
        for applied in self._hooked(Hook.STAGES):
            # A fault of the model may have put another algorithm in the place of this fault's.
            stages = applied(stages, self.model) if applied.fault.applies_to(self.model) else stages
        # The reference with the faults of its model and its stages.
        self.reference = Reference(self.model, stages)
        self._changes_answers = bool(self._hooked(Hook.IDS) or self._hooked(Hook.FAILS))
        self._fast = fast
        # Whether the fast path can run it.
        self.compiled = fast and stages is unchanged
        # Whether the faults leave this model as it is. Most faults apply to only a few models.
        self.unchanged = (
            self.model is self.correct.model
            and stages is unchanged
            and not self._changes_answers
            and not self._hooked(Hook.ANSWER)
        )

    def with_faults(self, faults: Sequence[Applied]) -> "Simulation":
        """The same model with these faults, in place of its own."""
        if not (faults or self.faults):
            return self
        return Simulation(self.correct.model, faults, fast=self._fast, always_special=self._always_special)

    @cached_property
    def encoder(self) -> "FastEncoder":
        from equivalence.fast import FastEncoder

        return FastEncoder(self.model)

    def uses_fast_path(self, texts: Sequence[str]) -> bool:
        """Whether `ask` would encode these texts with the fast path."""
        return self.compiled and sum(map(len, texts)) > _BULK

    def failure(self, case: Case) -> Failure | None:
        """How one of the faults makes this case fail, if any does. No text is encoded to find that out."""
        if case.is_text:
            return self._refusal(case)
        # A stream can also fail on the way, because of the text that it has sent.
        return answer if isinstance(answer := self.answer(case), Failure) else None

    def _refusal(self, case: Case) -> Failure | None:
        """The failure that the input alone causes."""
        for applied in self._hooked(Hook.FAILS):
            if (case.is_text or applied.fault.touches_sequences) and (stage := applied(case, self.model)):
                return Failure(FailureKind[Stage(stage).name], applied.fault.name)
        return None

    def answer(self, case: Case) -> Answer:
        """The answer to one case. It never comes from the fast path."""
        if self._always_special:
            case = Case(case.input, with_special(case.op))
        if failure := self._refusal(case):
            return failure
        answer = self._from_reference(case)
        if not self.faults:
            return answer
        for applied in self._hooked(Hook.ANSWER):
            if applied.fault.answers(case.op) and not isinstance(answer, Failure):
                answer = applied(answer, case, self.reference)
        return streamed(self.correct, case.steps, answer.texts) if isinstance(answer, Streamed) else answer

    def _from_reference(self, case: Case) -> Answer:
        if isinstance(case.op, RoundTrip):
            return Text(self.reference.decode(self.correct.encode(case.text, case.special)))
        answer = answer_of(self.reference, case)
        return self._changed_ids(answer) if isinstance(answer, list) else answer

    def ask(self, op: Operation, inputs: Sequence[Input]) -> Sequence[Answer]:
        """The answer to one operation on each input."""
        texts, op = cast(Sequence[str], inputs), with_special(op) if self._always_special else op
        if isinstance(op, RoundTrip) and not self.faults:
            id_lists = cast(Sequence[list[int]], self.ask(Encode(op.special), texts))
            return [Text(self.reference.decode(ids)) for ids in id_lists]
        if op == Decode() and not self.faults:
            return list(map(Text, map(self.reference.stages.decode, cast(Sequence[Ids], inputs))))
        edited = any(applied.fault.answers(op) for applied in self._hooked(Hook.ANSWER))
        if edited or not (isinstance(op, Encode) and self.uses_fast_path(texts)):
            return [self.answer(Case(each, op)) for each in inputs]
        flat, offsets = self.encoder.encode_flat(texts, op.special, op.wrap)
        ids = flat.tolist()
        rows: list[list[int]] = [ids[start:stop] for start, stop in pairwise(offsets.tolist())]
        if not self._changes_answers:
            return rows
        pairs = zip(texts, rows, strict=True)
        return [self.failure(Case(text, op)) or self._changed_ids(row) for text, row in pairs]

    def answers(self, cases: Sequence[Case]) -> list[Answer]:
        """The answer to each case."""
        return answer_in_batches(cases, self.ask)

    def _hooked(self, hook: Hook) -> list[Applied]:
        return [applied for applied in self.faults if applied.fault.hook is hook]

    def _changed_ids(self, ids: list[int]) -> list[int]:
        for applied in self._hooked(Hook.IDS):
            ids = applied(ids, self.model)
        return ids


def answer_of(reference: Reference, case: Case) -> Answer:
    """A reference's answer to a case."""
    match case.op:
        case Encode(special, wrap):
            return reference.encode(case.text, special, wrap)
        case PreTokenize():
            return Pieces(reference.split(case.text))
        case RoundTrip(special):
            return Text(reference.decode(reference.encode(case.text, special)))
        case Decode(skip_special):
            return Text(reference.decode(case.ids, skip_special))
        case Stream():
            return Streamed(stream(reference, case.steps))
        case Offsets(special):
            return Spans(reference.offsets(case.text, special))


def streamed(reference: Reference, steps: Steps, texts: list[str]) -> Streamed:
    """The answer of a stream that sent `texts`, with the steps at which it was late."""
    return Streamed(texts, late_steps(reference, steps, texts))


def _merge_long_pieces_fast(bpe: Bpe, merge: Callable[[bytes], Sequence[int]], piece: bytes) -> Sequence[int]:
    """Merges a long piece with the fast path, so that a fault of some other stage does not make it slow."""
    if len(piece) > _BULK:
        from equivalence.fast import algorithms, merger, pieces

        with suppress(InexpressibleError):
            ids, _ = merger.merge_pieces(algorithms.compiled_merger(bpe), pieces.pack([piece]))
            return cast(list[int], ids.tolist())
    return merge(piece)
