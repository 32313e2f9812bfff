"""Parses a SUBJECT string, or takes a function, and gives a `Subject` that can be started."""

import hashlib
import os
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from equivalence.errors import ModelError, SubjectError, suggestion
from equivalence.files import file_sha256
from equivalence.subjects import builds
from equivalence.subjects.callable_session import CallableSession
from equivalence.subjects.engines import ENGINES, Engine, Package
from equivalence.subjects.environments import Requirement, local_source
from equivalence.subjects.model_file import ModelFile, names_a_model
from equivalence.subjects.paths import exists, expanded
from equivalence.subjects.process_session import ProcessSession
from equivalence.subjects.session import Session
from equivalence.subjects.supervisor import Supervisor
from equivalence.subjects.timeouts import DEFAULT_TIMEOUT

_LAUNCHER = str(Path(__file__).parent / "adapters" / "launch.py")
_FORMS = (
    f"{', '.join(ENGINES)}, NAME==VERSION, NAME@PATH_OR_URL, the path of a model, 'ENGINE on PATH', "
    "py:MODULE:FUNCTION or cmd:COMMAND"
)
_COMPILE_SECONDS = 300.0


@dataclass(frozen=True)
class Subject:
    """An implementation under test, not yet started. `open` starts a session with it."""

    spec: str
    # The engine's row, which all its versions and forks share. None for a user's adapter or function.
    built_in: Engine | None = None
    timeout: float | None = None
    memory: int | None = None
    requirement: Requirement | None = None
    function: Callable[[str], object] | None = field(default=None, repr=False)
    # The model that it runs, whichever one it is compared with.
    file: ModelFile | None = None
    # The native library that the user named, with NAME@PATH.
    named_library: Path | None = None

    @property
    def engine(self) -> str | None:
        """The name of the built-in engine."""
        return self.built_in.name if self.built_in else None

    @property
    def shares_fast_path(self) -> bool:
        """Whether the subject runs `FastEncoder`, which then must not also supply the expected ids."""
        return self.built_in is not None and self.built_in.shares_fast_path

    @property
    def concurrent(self) -> bool:
        """Whether several sessions can run at once. The sessions of a function cannot, since they share its state."""
        return self.function is None

    @cached_property
    def command(self) -> str | list[str]:
        """The command that starts the subject; a string is for the shell.

        Builds the subject's environment if need be.
        """
        if self.spec.startswith("cmd:"):
            return self.spec.removeprefix("cmd:")
        if self.built_in is None:
            return [sys.executable, _LAUNCHER, "function", self.spec.removeprefix("py:")]
        library = [str(self._library)] if self._library else []
        return [*self._python, _LAUNCHER, self.built_in.adapter, self.built_in.name, *library]

    @cached_property
    def build(self) -> str:
        """A hash that is the same on two machines with the same build, and differs between two forks.

        It is exact for the built-in engines. For an adapter it covers only the files that the SUBJECT string
        names. It also covers the subject's own model, if it has one. Builds the subject's environment if need be.
        """
        if self.file:
            return hashlib.sha256(f"{self._code_hash()} {self.file.sha256}".encode()).hexdigest()
        return self._code_hash()

    def _code_hash(self) -> str:
        if self.built_in is None:
            return builds.adapter_build(self.spec)
        if self._library:
            return file_sha256(self._library)
        if self.built_in.package is None:
            return builds.own_build()
        # Two machines seldom compile the same source to the same bytes, so a fork is identified by its source.
        if self.requirement and self.requirement.source_hash:
            return self.requirement.source_hash
        return builds.package_build(builds.installed_at(self._python, self.built_in.package.modules))

    @cached_property
    def _library(self) -> Path | None:
        """The file of an engine that is a native library. Raises SubjectError if this machine has none."""
        find = self.built_in and self.built_in.find_library
        return self.named_library or (find(None) if find else None)

    @cached_property
    def _python(self) -> list[str]:
        """The start of a command that runs the interpreter which has the engine."""
        requirement, package = self.requirement, self.built_in and self.built_in.package
        if package and not requirement and not builds.installed_at([sys.executable], package.modules):
            requirement = _required(package, version=package.current)
        # -I: ignore PYTHONPATH and the user's site-packages, which may hold another build.
        # -B: write no bytecode, so that the environment stays as it was when its files were hashed.
        return [str(requirement.interpreter()), "-I", "-B"] if requirement else [sys.executable]

    @property
    def load_timeout(self) -> float:
        """The seconds allowed for starting and loading a model."""
        return max(4 * (self.timeout or DEFAULT_TIMEOUT), _COMPILE_SECONDS if self.built_in else 5.0)

    def open(self) -> Session:
        """Starts a session, which must load a model before it can encode."""
        if self.function is not None:
            return CallableSession(self.spec, self.function)
        timeout = self.timeout or DEFAULT_TIMEOUT
        limits = (timeout, self.load_timeout, self.memory)
        supervisor = Supervisor(self.spec, self.command, *limits, built_in=self.built_in is not None)
        return ProcessSession(supervisor, self.built_in, self.file)


def resolve(
    spec: str | os.PathLike[str] | Callable[[str], object] | Subject,
    *,
    timeout: float | None = None,
    memory: int | None = None,
    load_options: Mapping[str, Any] | None = None,
) -> Subject:
    """Returns the subject that a SUBJECT string or a function stands for. Raises SubjectError if there is none.

    `timeout` is the seconds allowed for a short text; a longer text gets more. `memory` is in bytes.
    `load_options` are the keywords of `load`, for a subject that names a model.
    """
    if isinstance(spec, Subject):
        return spec
    if isinstance(spec, os.PathLike):
        # The "./" keeps a folder called `tokenizers` from being taken for the engine.
        spec = os.fspath(spec) if Path(spec).is_absolute() else f"./{os.fspath(spec)}"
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
    engine_spec, path = _cut_at_on(spec)
    name, *source = (part.strip() for part in re.split("(==|@)", engine_spec, maxsplit=1))
    if name in ENGINES:
        engine = ENGINES[name]
        file = None if path is None else ModelFile(path, load_options or {})
        if source and engine.find_library:
            if source[0] == "==":
                raise SubjectError(f"{spec!r}: {name} is not installed by version. Write {name}@PATH.")
            library = engine.find_library(expanded(source[1]))
            return Subject(spec, engine, timeout, memory, file=file, named_library=library)
        requirement = _requirement(engine, *source) if source else None
        return Subject(spec, engine, timeout, memory, requirement, file=file)
    if not names_a_model(spec):
        raise SubjectError(f"Unknown subject {spec!r}.{suggestion(name, ENGINES)} A subject is {_FORMS}.")
    try:
        file = ModelFile(expanded(spec), load_options or {})
    except ModelError as error:
        advice = "To run an adapter, write cmd:COMMAND or py:MODULE:FUNCTION."
        raise SubjectError(f"The subject {spec!r} is read as a model. {error} {advice}") from error
    return Subject(spec, file.own_engine, timeout, memory, file=file)


def _cut_at_on(spec: str) -> tuple[str, str | None]:
    """Cuts `ENGINE on PATH` in two. The path is None if there is none.

    The folder in `NAME@FOLDER` may have " on " in its name, so a cut that leaves an existing folder is preferred.
    """
    cuts: list[tuple[str, str | None]] = [
        (spec[: word.start()], spec[word.end() :]) for word in re.finditer(" +on +", spec)
    ]
    cuts.append((spec, None))
    engine, path = next((cut for cut in reversed(cuts) if exists(cut[0].partition("@")[2])), cuts[0])
    return engine, path and expanded(path)


def _requirement(engine: Engine, separator: str, source: str) -> Requirement:
    spec = engine.name + separator + source
    if engine.package is None:
        raise SubjectError(f"{spec!r}: {engine.name} comes in no other version.")
    if separator == "==":
        if not re.fullmatch(r"[0-9][0-9A-Za-z.+!]*", source):
            raise SubjectError(f"{spec!r} names no exact version. Write it as in tokenizers==0.23.3.")
        return _required(engine.package, version=source)
    if "://" in source or source.startswith("file:"):
        try:
            urlsplit(source)
        except ValueError as error:
            raise SubjectError(f"{spec!r}: {source} is not a URL: {error}.") from None
        if not source.startswith("file:"):
            return _required(engine.package, url=source)
    return _required(engine.package, path=local_source(spec, source))


def _required(package: Package, **source: Any) -> Requirement:
    """The requirement for a package. `source` is its `version`, `url` or `path`."""
    return Requirement(package.name, extras=package.extras, warm_up=package.warm_up, **source)
