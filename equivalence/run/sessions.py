"""The processes of one thread, and loading a model into them."""

from collections.abc import Sequence
from contextlib import ExitStack

from equivalence.compare.features import always_special_gap, unknown_features
from equivalence.core.verdict import Gap, GapKind, Topic, problem
from equivalence.errors import SubjectError
from equivalence.run.pair import Pair
from equivalence.run.results import Loaded, Refused
from equivalence.run.shared import Run
from equivalence.subjects import Identity, Session, Subject, Unsupported


class Sessions(ExitStack):
    """One process for each subject, started when it is first needed."""

    def __init__(self) -> None:
        super().__init__()
        self._open: dict[int, Session] = {}

    def of(self, subject: Subject) -> Session:
        if id(subject) not in self._open:
            self._open[id(subject)] = self.enter_context(subject.open())
        return self._open[id(subject)]

    def load(self, run: Run, pairs: Sequence[Pair]) -> dict[Pair, Loaded]:
        """Loads the pairs' one model into the oracle and each subject. Returns the pairs that can run."""
        oracle = self.of(run.oracle).load(pairs[0].facts.model) if run.oracle else None
        running = {}
        for pair in pairs:
            run.send(pair, result := self._load(run, pair, oracle))
            if isinstance(result, Loaded):
                running[pair] = result
                run.send(pair, *unknown_features(pair.subject.spec, result.identity))
                for in_oracle, side in ((False, result.identity), (True, result.oracle_identity)):
                    if side and "always_special" in side.features:
                        run.send(pair, always_special_gap(in_oracle=in_oracle))
                if run.oracle and result.oracle_identity:
                    run.send(pair, *unknown_features(run.oracle.spec, result.oracle_identity))
        return running

    def _load(self, run: Run, pair: Pair, oracle: Identity | Unsupported | None) -> Loaded | Refused:
        if isinstance(oracle, Unsupported):
            assert run.oracle
            reason = f"The oracle does not run this model: {oracle.reason}"
            return _refused(_kind_of_refusal(run.oracle), reason, by_oracle=True)
        if run.abandoned[pair.subject.spec].is_set():
            return _refused(GapKind.LIMIT, "It had kept failing by then.")
        try:
            answer = self.of(pair.subject).load(pair.facts.model)
        except SubjectError as error:
            run.abandoned[pair.subject.spec].set()
            run.send(pair, problem(str(error)))
            return _refused(GapKind.LIMIT, "It did not load the model.")
        if isinstance(answer, Identity):
            return Loaded(answer, oracle)
        return _refused(_kind_of_refusal(pair.subject), answer.reason)


def _kind_of_refusal(subject: Subject) -> GapKind:
    """A built-in engine refuses only what it cannot read. An adapter's refusal is its author's choice."""
    return GapKind.INEXPRESSIBLE if subject.built_in else GapKind.CHOSEN


def _refused(kind: GapKind, reason: str, *, by_oracle: bool = False) -> Refused:
    return Refused(Gap(kind, Topic.MODEL, reason), by_oracle)
