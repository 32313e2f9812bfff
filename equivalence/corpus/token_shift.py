"""Counts how a subject changes a corpus's tokens: the documents that change, and the tokens gained and lost."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from equivalence.core.answer import Failure
from equivalence.fast.jit import Array
from equivalence.model import Model
from equivalence.reference import Reference
from equivalence.report.records import CorpusChange, Token, TokenCount

# A file's number, and a document's number in it.
Document = tuple[int, int]


@dataclass
class TokenShift:
    """How the subject's ids differ from the oracle's, over some consecutive documents."""

    documents: int = 0
    # By id, how many more times the subject gives it than the oracle. The count may be negative.
    surplus: Counter[int] = field(default_factory=Counter)
    # The first and the last document that changed. A long one may go on in the next task.
    first: Document | None = None
    last: Document | None = None

    @classmethod
    def of(cls, changed: Iterable[tuple[Document, Array | Failure, list[int] | Failure]]) -> "TokenShift":
        """The shift of texts that differ, each with the oracle's ids and the subject's. A failure shifts no token."""
        shift, before, after = cls(), list[Array](), list[Array]()
        for document, expected, actual in changed:
            shift.documents += document != shift.last
            shift.first, shift.last = shift.first or document, document
            if not (isinstance(expected, Failure) or isinstance(actual, Failure)):
                before.append(expected)
                after.append(np.array(actual, np.uint32))
        shift.surplus.update(_counts(after))
        shift.surplus.subtract(_counts(before))
        return shift

    def add(self, later: "TokenShift") -> None:
        """Adds the shift of the documents that come next."""
        if later.documents:
            self.documents += later.documents - (later.first == self.last)
            self.first, self.last = self.first or later.first, later.last
            self.surplus.update(later.surplus)

    def record(self, counts: Counter[str], before: Model, after: Model) -> CorpusChange:
        """The report's record. `counts` are those of the whole corpus, and the models spell each side's tokens."""
        return CorpusChange(
            documents=counts["documents"],
            documents_changed=self.documents,
            tokens_before=counts["tokens"],
            tokens_after=counts["tokens"] + self.surplus.total(),
            gained=_spelled(+self.surplus, after),
            lost=_spelled(-self.surplus, before),
        )


def _counts(arrays: list[Array]) -> dict[int, int]:
    ids, counts = np.unique(np.concatenate(arrays) if arrays else np.array([]), return_counts=True)
    return dict(zip(ids.tolist(), counts.tolist(), strict=True))


def _spelled(counts: Counter[int], model: Model) -> list[TokenCount]:
    spell = Reference(model).token_bytes
    return [
        TokenCount(Token(token_id, (spell(token_id) or b"").hex(), spell(token_id) is None), count)
        for token_id, count in sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    ]
