"""What a subject is compared with: the reference, or the second subject that `--oracle` names."""

from collections.abc import Sequence
from typing import cast

from equivalence.cache import Entry
from equivalence.compare.spot_check import spot_check
from equivalence.compare.tokenizer import ALL_FEATURES, SubjectTokenizer
from equivalence.core.answer import Answer
from equivalence.core.case import Encode, Input, Operation
from equivalence.errors import SubjectError
from equivalence.faults.simulation import Simulation
from equivalence.formats.fingerprint import fingerprint
from equivalence.model import Model
from equivalence.subjects import Session, digest

_STORED_FROM_CHARACTERS = 30_000

_Request = tuple[Operation, tuple[Input, ...]]


class Oracle:
    """Gives the expected answers, and remembers them until `forget`, since the next subject gets the same requests.

    The answers are those of the subject in `session`, or else the reference's. With `fast`, large requests to the
    reference go through the fast path.
    """

    def __init__(self, model: Model, *, fast: bool = True, session: Session | None = None) -> None:
        self.model = model
        self.reference = Simulation(model, fast=fast)
        self.subject = subject = session and SubjectTokenizer(session, self.reference.correct, self.reference)
        # If a second subject's digest differed, its ids would be needed anyway to find which side is wrong.
        self.features = subject.features - {"digest"} if subject else ALL_FEATURES
        if subject and not subject.has_own_offsets:
            self.features -= {"offsets"}
        self._answers: dict[_Request, Sequence[Answer]] = {}
        self._digests: dict[_Request, list[str]] = {}

    def forget(self) -> None:
        self._answers.clear()
        self._digests.clear()

    def ask(self, op: Operation, inputs: Sequence[Input]) -> Sequence[Answer]:
        request = (op, tuple(inputs))
        if request not in self._answers:
            self._answers[request] = (
                self._ask_subject(op, inputs) if self.subject else self._work_out(op, inputs)
            )
        return self._answers[request]

    def digests(self, op: Encode, texts: Sequence[str]) -> list[str]:
        """The digests of the reference's ids. Those of a large request are kept in the disk cache too."""
        request = (op, tuple(texts))
        if request not in self._digests:
            if self.reference.compiled and sum(map(len, texts)) >= _STORED_FROM_CHARACTERS:
                key = ascii((fingerprint(self.model), op, [*map(len, texts)])) + "".join(texts)
                entry = Entry("digests", ".txt", key.encode(errors="surrogatepass"), Simulation.__module__)
                content = entry.content(lambda: " ".join(self._work_out_digests(op, texts)).encode())
                self._digests[request] = content.decode().split()
            else:
                self._digests[request] = self._work_out_digests(op, texts)
        return self._digests[request]

    def _work_out_digests(self, op: Encode, texts: Sequence[str]) -> list[str]:
        if not self.reference.compiled:
            return [digest(self.reference.correct.encode(text, op.special)) for text in texts]
        spot_check(self.reference.encoder, self.model, op, texts)
        return list(map(digest, self.reference.encoder.encode_batch(texts, op.special)))

    def _work_out(self, op: Operation, inputs: Sequence[Input]) -> Sequence[Answer]:
        texts = cast(Sequence[str], inputs)
        if isinstance(op, Encode) and self.reference.uses_fast_path(texts):
            spot_check(self.reference.encoder, self.model, op, texts)
        return self.reference.ask(op, inputs)

    def _ask_subject(self, op: Operation, inputs: Sequence[Input]) -> Sequence[Answer]:
        assert self.subject
        try:
            return self.subject.ask(op, inputs)
        except SubjectError as error:
            # As a `GaveUp`, the error would be taken for the subject's.
            raise SubjectError(f"The oracle failed. {error}") from error
