"""What can be asked of a subject, whether it is a process or a function."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Self

from equivalence.core.answer import Failure, FailureKind
from equivalence.core.case import has_surrogates
from equivalence.errors import SubjectError
from equivalence.model import Model
from equivalence.subjects import replies
from equivalence.subjects.adapters.serve import digest
from equivalence.subjects.results import FailedInput, Identity, Unsupported


class Session(ABC):
    """One instance of a subject, for one thread at a time.

    Each call gives a result or a `Failure` for every input, in order. Asking for a feature that the subject
    did not declare gives refusals. Ids are passed on as they came, whether or not the vocabulary has them.
    A subject that declares `always_special` is asked to recognise special tokens, whatever the caller says.
    """

    def __init__(self) -> None:
        self.identity: Identity | None = None
        # The time that all its answers have taken: inside the engine if the subject reports that, else wall time.
        self.busy_seconds = 0.0
        # Whether the last answer came with the subject's own time.
        self.timed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def features(self) -> frozenset[str]:
        if self.identity is None:
            raise SubjectError("The subject has no model: `load` one that it supports first.")
        return self.identity.features

    @property
    @abstractmethod
    def pid(self) -> int | None:
        """The subject's process, if it has one."""

    def load(self, model: Model) -> Identity | Unsupported:
        self.identity = None
        answer = self._load(model)
        self.identity = answer if isinstance(answer, Identity) else None
        return answer

    def encode(
        self,
        texts: Sequence[str],
        *,
        special: bool = False,
        wrap: bool = False,
        threads: int | None = None,
        timeout: float | None = None,
    ) -> list[list[int] | Failure]:
        """`timeout` is in wall seconds for each request, whatever its size."""
        request: dict[str, Any] = {"op": "encode", "special": self._mode(special)}
        if wrap:
            request["wrap"] = True
        if threads:
            request["threads"] = threads
        needs = {"special": special, "wrap": wrap, "batch": bool(threads)}
        return self._lacking(needs, len(texts)) or self._run_texts(request, texts, replies.IDS, timeout)

    def digests(self, texts: Sequence[str], *, special: bool = False) -> list[str | Failure]:
        if "digest" not in self.features:
            return [
                ids if isinstance(ids, Failure) else digest(ids)
                for ids in self.encode(texts, special=special)
            ]
        request = {"op": "encode", "special": self._mode(special), "digest": True}
        results = self._lacking({"special": special}, len(texts)) or self._run_texts(
            request, texts, replies.DIGEST
        )
        return [result if isinstance(result, Failure) else result.lower() for result in results]

    def split(self, texts: Sequence[str]) -> list[list[str] | Failure] | Unsupported:
        if "split" not in self.features:
            return Unsupported("the subject does not declare the feature `split`")
        return self._run_texts({"op": "split"}, texts, replies.PIECES)

    def decode(self, id_lists: Sequence[Sequence[int]], *, skip_special: bool = False) -> list[str | Failure]:
        request = {"op": "decode", "skip_special": True} if skip_special else {"op": "decode"}
        needs = {"decode": True, "skip_special": skip_special}
        return self._lacking(needs, len(id_lists)) or self._run(request, id_lists, replies.TEXT, None)

    def stream(self, inputs: Sequence[Sequence[Sequence[int]]]) -> list[list[str] | Failure]:
        """Each input is the ids of successive steps. Its result should have a text for each, and one for the end."""
        return self._lacking({"stream": True}, len(inputs)) or self._run(
            {"op": "stream"}, inputs, replies.STREAM, None
        )

    def definition(self) -> Model | None:
        """The tokenizer that the subject says it runs. None if it cannot say, or if we cannot read what it says."""
        return self.model_of_file()

    def model_of_file(self) -> Model | None:
        """What the file declares that the subject was given in place of the model, if it was given one."""
        return None

    def offsets(self, texts: Sequence[str], *, special: bool = False) -> list[list[list[int]] | Failure]:
        """Each token's start and end, in the unit that the subject declared."""
        request = {"op": "offsets", "special": self._mode(special)}
        needs = {"offsets": True, "special": special}
        return self._lacking(needs, len(texts)) or self._run_texts(request, texts, replies.SPANS)

    def has_offsets_of(self, model: Model) -> bool:
        """Whether its offsets are meant to be the model's. A built-in engine may define them in another way."""
        return True

    @abstractmethod
    def pickle(self) -> Failure | None:
        """Has the subject replace its tokenizer with a pickled and restored copy. Returns why that failed."""

    @abstractmethod
    def take_failures(self) -> list[FailedInput]:
        """The inputs on which the subject has failed since the last call, whoever sent them and why."""

    @abstractmethod
    def restart(self) -> None:
        """Continues in a fresh process, with the same model."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _load(self, model: Model) -> Identity | Unsupported: ...

    @abstractmethod
    def _run(
        self, request: dict[str, Any], inputs: Sequence[Any], shape: replies.Shape, timeout: float | None
    ) -> list[Any]: ...

    def _mode(self, special: bool) -> bool:
        return special or "always_special" in self.features

    def _lacking(self, needs: dict[str, bool], count: int) -> list[Any]:
        for feature, needed in needs.items():
            if feature not in self.features and needed:
                return [_refusal(feature)] * count
        return []

    def _run_texts(
        self,
        request: dict[str, Any],
        texts: Sequence[str],
        shape: replies.Shape,
        timeout: float | None = None,
    ) -> list[Any]:
        if "surrogates" in self.features or not has_surrogates("".join(texts)):
            return self._run(request, list(texts), shape, timeout)
        results = iter(
            self._run(request, [text for text in texts if not has_surrogates(text)], shape, timeout)
        )
        return [_refusal("surrogates") if has_surrogates(text) else next(results) for text in texts]


def _refusal(feature: str) -> Failure:
    return Failure(FailureKind.REFUSED, f"the subject does not declare the feature `{feature}`")
