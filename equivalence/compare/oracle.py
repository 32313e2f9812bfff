"""What a subject is compared with."""

from collections.abc import Sequence

from equivalence.compare.tokenizer import ask
from equivalence.core.case import Case, Op, Output
from equivalence.errors import SubjectError
from equivalence.faults.simulation import Simulation
from equivalence.subjects import Session


class Oracle:
    """The reference, or the subject that `--oracle` names. It remembers one item, for the next subject."""

    def __init__(
        self, reference: Simulation, session: Session | None, features: frozenset[str] | None
    ) -> None:
        self.reference = reference
        self.session = session
        self.features = features
        self._memory: dict[tuple[Case, tuple[str, ...]], Sequence[Output]] = {}
        self._digests: dict[tuple[Case, tuple[str, ...]], list[str]] = {}

    def forget(self) -> None:
        self._memory.clear()
        self._digests.clear()

    def digests(self, kind: Case, texts: Sequence[str]) -> list[str]:
        key = (kind, tuple(texts))
        if key not in self._digests:
            self._digests[key] = self.reference.digests(texts, kind.special)
        return self._digests[key]

    def outputs(self, kind: Case, texts: Sequence[str]) -> Sequence[Output]:
        key = (kind, tuple(texts))
        if key not in self._memory:
            if self.session:
                try:
                    self._memory[key] = ask(
                        self.session, self.reference.correct, list(map(kind.saying, texts))
                    )
                except SubjectError as error:
                    # Not a GaveUp any more, whose failures would be counted against the subject.
                    raise SubjectError(f"The oracle failed. {error}") from error
            elif kind.op is Op.ENCODE:
                self._memory[key] = self.reference.encode(texts, kind.special, kind.wrap)
            else:
                self._memory[key] = self.reference.answers(list(map(kind.saying, texts)))
        return self._memory[key]
