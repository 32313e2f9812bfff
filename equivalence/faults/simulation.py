"""The reference with any number of faults applied, none included."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import pairwise
from typing import TYPE_CHECKING

from equivalence.core.case import Case, Op, Output, in_batches
from equivalence.core.stage import Stage
from equivalence.errors import InexpressibleError
from equivalence.faults.fault import Applied, Hook
from equivalence.faults.reclassify import reclassified
from equivalence.model import Bpe, Model, Origin
from equivalence.reference import Reference, stages_of
from equivalence.subjects import Failure, FailureKind, digest

if TYPE_CHECKING:
    from equivalence.fast import FastEncoder

# Below this many characters the fast path does not repay building its tables.
_BULK = 2000


def failure_stage(failure: Failure) -> Stage:
    """An error, a refusal and a malformed reply are alike: the subject lives and gives no ids."""
    return {FailureKind.CRASH: Stage.CRASH, FailureKind.TIMEOUT: Stage.TIMEOUT}.get(failure.kind, Stage.ERROR)


def same(one: Output, other: Output) -> bool:
    """Failures are the same if they are of one kind, whatever their words."""
    if isinstance(one, Failure) and isinstance(other, Failure):
        return failure_stage(one) is failure_stage(other)
    return one == other


def _merge(bpe: Bpe, plain: Callable[[bytes], Sequence[int]], piece: bytes) -> Sequence[int]:
    """A fault of some other stage need not make a long piece slow."""
    if len(piece) > _BULK:
        from equivalence.fast import merger, pieces, vocabulary

        with suppress(InexpressibleError):
            ids: list[int] = merger.merge_pieces(vocabulary.compiled_merger(bpe), pieces.pack([piece]))[
                0
            ].tolist()
            return ids
    return plain(piece)


class Simulation:
    """With `fast`, bulk work goes through the fast path wherever the faults only change the model."""

    def __init__(self, model: Model, faults: Sequence[Applied] = (), *, fast: bool = True) -> None:
        self.correct = Reference(model)
        self.faults = tuple(faults)
        for applied in self._hooked(Hook.MODEL):
            model = applied(model)
        # Last, since other faults decide the pattern and the Unicode version that these start from.
        for applied in self._hooked(Hook.CLASSES):
            model = reclassified(model, applied(model))
        self.model = self.correct.model if model == self.correct.model else replace(model, origin=Origin())
        stages = plain_stages = stages_of(self.model)
        if fast and self._hooked(Hook.STAGES):
            stages = plain_stages = replace(stages, merge=partial(_merge, self.model.as_bpe(), stages.merge))
        for applied in self._hooked(Hook.STAGES):
            stages = applied(stages, self.model)
        self.reference = Reference(self.model, stages)
        self._plain = not self._hooked(Hook.IDS) and not self._hooked(Hook.FAILS)
        self._fast = fast
        self.compiled = fast and stages is plain_stages
        # Most faults mean nothing to most models.
        self.inert = self.model is self.correct.model and stages is plain_stages and self._plain

    def with_faults(self, faults: Sequence[Applied]) -> "Simulation":
        """The same reference with these faults, in place of its own."""
        return Simulation(self.correct.model, faults, fast=self._fast) if faults or self.faults else self

    def _hooked(self, hook: Hook) -> list[Applied]:
        return [applied for applied in self.faults if applied.fault.hook is hook]

    @cached_property
    def _encoder(self) -> "FastEncoder":
        from equivalence.fast import FastEncoder

        return FastEncoder(self.model)

    def failure(self, case: Case) -> Failure | None:
        for applied in self._hooked(Hook.FAILS):
            if stage := applied(case, self.model):
                return Failure(FailureKind[Stage(stage).name], applied.fault.name)
        return None

    def answer(self, case: Case) -> Output:
        """By the reference's stages."""
        if failure := self.failure(case):
            return failure
        if case.op is Op.SPLIT:
            return self.reference.split(case.text)
        if case.op is Op.DECODE:
            return self.reference.decode(self.correct.encode(case.text, case.special))
        return self._finished(self.reference.encode(case.text, case.special, case.wrap))

    def _finished(self, ids: list[int]) -> list[int]:
        for applied in self._hooked(Hook.IDS):
            ids = applied(ids, self.model)
        return ids

    def encode(self, texts: Sequence[str], special: bool = False, wrap: bool = False) -> Sequence[Output]:
        if self.compiled and sum(map(len, texts)) > _BULK:
            flat, offsets = self._encoder.encode_flat(texts, special, wrap)
            ids = flat.tolist()
            rows: list[list[int]] = [ids[start:stop] for start, stop in pairwise(offsets.tolist())]
            if self._plain:
                return rows
            pairs = zip(texts, rows, strict=True)
            return [self.failure(Case(text, special, wrap)) or self._finished(row) for text, row in pairs]
        return [self.answer(Case(text, special, wrap)) for text in texts]

    def digests(self, texts: Sequence[str], special: bool = False) -> list[str]:
        """As the protocol's `digest` feature gives them. No fault may be applied."""
        if not self.compiled:
            return [digest(self.reference.encode(text, special)) for text in texts]
        return list(map(digest, self._encoder.encode_batch(texts, special)))

    def answers(self, cases: Sequence[Case]) -> list[Output]:
        def of_kind(kind: Case, texts: list[str]) -> Sequence[Output]:
            if kind.op is Op.ENCODE:
                return self.encode(texts, kind.special, kind.wrap)
            return [self.answer(kind.saying(text)) for text in texts]

        return in_batches(cases, of_kind)
