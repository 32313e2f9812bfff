"""Runs a Python function as a subject. It runs in the caller's process, so no timeout or memory cap applies."""

import reprlib
import time
from collections.abc import Callable, Sequence
from typing import Any

from equivalence.core.answer import Failure, FailureKind
from equivalence.model import Model
from equivalence.subjects import replies
from equivalence.subjects.adapters.serve import describe, plain_ids
from equivalence.subjects.results import FailedInput, Identity
from equivalence.subjects.session import Session


class CallableSession(Session):
    """A session with a function from text to ids. It has no features, and accepts every model."""

    def __init__(self, name: str, function: Callable[[str], object]) -> None:
        super().__init__()
        self._name = name
        self._function = function
        self._failed: list[FailedInput] = []

    @property
    def pid(self) -> None:
        return None

    def pickle(self) -> Failure:
        return Failure(FailureKind.REFUSED, "a function is not pickled")

    def take_failures(self) -> list[FailedInput]:
        failed, self._failed = self._failed, []
        return failed

    def restart(self) -> None:
        """Does nothing, since there is no process to restart."""

    def close(self) -> None:
        """Does nothing, since there is no process to stop."""

    def _load(self, model: Model) -> Identity:
        return Identity(self._name, "", frozenset())

    def _run(
        self, request: dict[str, Any], inputs: Sequence[Any], shape: replies.Shape, timeout: float | None
    ) -> list[Any]:
        began = time.perf_counter()
        results = [self._call(text) for text in inputs]
        self.busy_seconds += time.perf_counter() - began
        self._failed += (
            FailedInput(request, text, result)
            for text, result in zip(inputs, results, strict=True)
            if isinstance(result, Failure)
        )
        return results

    def _call(self, text: str) -> object:
        try:
            ids = plain_ids(self._function(text))
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # a Rust panic is not an Exception
            return Failure(FailureKind.ERROR, describe(error))
        if replies.IDS.fits(ids):
            return ids
        return Failure(
            FailureKind.MALFORMED, f"gave {reprlib.repr(ids)} instead of {replies.IDS.description}"
        )
