"""Compares the tokens of a subject whose file has the model's entries under other ids."""

from collections.abc import Sequence

from equivalence.analysis.numbering import Renumbering, renumbering
from equivalence.compare.oracle import Oracle
from equivalence.compare.tokenizer import SubjectTokenizer
from equivalence.core.answer import Answer
from equivalence.core.case import Encode, Input, Operation
from equivalence.subjects import Session

# So many texts that differ only in their numbering become differences. From those the diagnosis names it.
_SHOWN = 5


class RenumberedTokenizer(SubjectTokenizer):
    """A subject that gives other ids on nearly every text, which would make millions of differences of one cause.

    After the first few such texts, an answer that has the expected tokens is given as the expected ids. An answer
    with other tokens is always given as it came.
    """

    def __init__(self, session: Session, oracle: Oracle, numbering: Renumbering) -> None:
        super().__init__(session, oracle.reference.correct, oracle.reference)
        self._oracle = oracle
        self._numbering = numbering
        self._left_to_show = _SHOWN

    @property
    def features(self) -> frozenset[str]:
        # A digest of ids says nothing about their tokens.
        return super().features - {"digest"}

    def ask(
        self,
        op: Operation,
        inputs: Sequence[Input],
        *,
        threads: int | None = None,
        timeout: float | None = None,
    ) -> Sequence[Answer]:
        answers = super().ask(op, inputs, threads=threads, timeout=timeout)
        if not isinstance(op, Encode):
            return answers
        return list(map(self._compared_as, answers, self._oracle.ask(op, inputs)))

    def _compared_as(self, actual: Answer, expected: Answer) -> Answer:
        if (
            not isinstance(expected, list)
            or actual == expected
            or actual != self._numbering.new_ids(expected)
        ):
            return actual
        self._left_to_show -= 1
        return actual if self._left_to_show >= 0 else expected


def allowing_for_numbering(subject: SubjectTokenizer, oracle: Oracle) -> SubjectTokenizer:
    """The subject as a `RenumberedTokenizer` if its file calls for that. With `--oracle`, ids are always compared."""
    own = None if oracle.subject else subject.session.model_of_file()
    numbering = own and renumbering(oracle.model.algorithm, own.algorithm)
    return RenumberedTokenizer(subject.session, oracle, numbering) if numbering else subject
