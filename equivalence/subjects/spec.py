"""From a SUBJECT string, or a function, to something that can be opened."""

import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from equivalence.errors import SubjectError, suggestion
from equivalence.subjects.callable_session import CallableSession
from equivalence.subjects.environments import Requirement, local_source
from equivalence.subjects.patience import DEFAULT_TIMEOUT
from equivalence.subjects.process_session import OWN_ENGINES, ProcessSession
from equivalence.subjects.session import Session
from equivalence.subjects.supervisor import Supervisor

ENGINES = ("tiktoken", "tokenizers", *OWN_ENGINES)

_LAUNCHER = str(Path(__file__).parent / "adapters" / "launch.py")
_FORMS = f"{', '.join(ENGINES)}, NAME==VERSION, NAME@PATH_OR_URL, py:MODULE:FUNCTION or cmd:COMMAND"
_COMPILE_SECONDS = 300.0


@dataclass(frozen=True)
class Subject:
    spec: str
    # The same for every version and fork of a built-in engine; None for other people's adapters.
    engine: str | None = None
    timeout: float | None = None
    memory: int | None = None
    requirement: Requirement | None = None
    function: Callable[[str], object] | None = field(default=None, repr=False)

    @property
    def concurrent(self) -> bool:
        """Whether sessions are independent. Those of a function share it."""
        return self.function is None

    @cached_property
    def command(self) -> str | list[str]:
        """What starts the subject; a string is for the shell. Builds the environment if there is one."""
        if self.spec.startswith("cmd:"):
            return self.spec.removeprefix("cmd:")
        if self.engine is None:
            return [sys.executable, _LAUNCHER, "function", self.spec.removeprefix("py:")]
        if self.requirement:
            # -I: neither PYTHONPATH nor the user's site may put another build in front of this one.
            return [str(self.requirement.interpreter()), "-I", _LAUNCHER, self.engine]
        return [sys.executable, _LAUNCHER, "own" if self.engine in OWN_ENGINES else self.engine, self.engine]

    @property
    def load_timeout(self) -> float:
        """The seconds allowed for starting and loading a model."""
        return max(4 * (self.timeout or DEFAULT_TIMEOUT), _COMPILE_SECONDS if self.engine else 5.0)

    def open(self) -> Session:
        if self.function is not None:
            return CallableSession(self.spec, self.function)
        timeout = self.timeout or DEFAULT_TIMEOUT
        return ProcessSession(
            Supervisor(self.spec, self.command, timeout, self.load_timeout, self.memory), self.engine
        )


def resolve(
    spec: str | Callable[[str], object], *, timeout: float | None = None, memory: int | None = None
) -> Subject:
    """`timeout` is the seconds allowed for a short text, and grows with size. `memory` is in bytes."""
    if callable(spec):
        return Subject(getattr(spec, "__qualname__", type(spec).__name__), function=spec)
    if not isinstance(spec, str):
        raise SubjectError(
            f"A subject is a string or a function from text to ids, not a {type(spec).__name__}."
        )
    for name, limit in (("timeout", timeout), ("memory cap", memory)):
        if limit is not None and not limit > 0:
            raise SubjectError(f"The {name} must be more than 0, not {limit}.")
    if spec.startswith("cmd:"):
        if not spec.removeprefix("cmd:").strip():
            raise SubjectError("The subject 'cmd:' has no command. Write it as in 'cmd:node adapter.mjs'.")
        return Subject(spec, None, timeout, memory)
    if spec.startswith("py:"):
        if not re.fullmatch(r"py:.+:[\w.]+", spec):
            raise SubjectError(f"The subject {spec!r} is not py:MODULE:FUNCTION, as in py:my_adapter:load.")
        return Subject(spec, None, timeout, memory)
    name, *source = (part.strip() for part in re.split("(==|@)", spec, maxsplit=1))
    if name not in ENGINES:
        raise SubjectError(f"Unknown subject {spec!r}.{suggestion(name, ENGINES)} A subject is {_FORMS}.")
    return Subject(spec, name, timeout, memory, _requirement(name, *source) if source else None)


def _requirement(name: str, separator: str, source: str) -> Requirement:
    spec = name + separator + source
    if name in OWN_ENGINES:
        raise SubjectError(f"{spec!r}: only tiktoken and tokenizers come in other versions.")
    if separator == "==":
        if not re.fullmatch(r"[0-9][0-9A-Za-z.+!]*", source):
            raise SubjectError(f"{spec!r} names no exact version. Write it as in tokenizers==0.23.3.")
        return Requirement(name, version=source)
    if "://" in source and not source.startswith("file:"):
        return Requirement(name, url=source)
    return Requirement(name, path=local_source(spec, source))
