"""What a check is asked to do."""

import dataclasses
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any

from equivalence.core.case import Case
from equivalence.errors import EquivalenceError, suggestion
from equivalence.files import File
from equivalence.inputs.depth import Depth
from equivalence.inputs.phases import CORPUS, FIXTURES, PHASES
from equivalence.report.records import Finding


@dataclass(frozen=True, kw_only=True)
class AuditScope:
    """What an audit adds to its check. Subjects are given by their SUBJECT strings."""

    # Ordinary text. Each finding counts the lines that it changes, and no shipped known difference may change one.
    lines: Sequence[str] = ()
    # The cases on which `prove` found that a file differs.
    counterexamples: Sequence[Case] = ()
    # The subjects that are not checked at the greatest depth.
    depths: Mapping[str, Depth] = dataclasses.field(default_factory=dict)
    # The subjects that the user did not name, and which may therefore refuse the model.
    optional: Collection[str] = ()


@dataclass(frozen=True, kw_only=True)
class Options:
    """The keywords of `equivalence.check`. Each is the option of that name on the command line."""

    oracle: str | Callable[[str], Sequence[int]] | None = None
    phases: Sequence[str] | None = None
    seed: int = 0
    known: File | None = None
    update_known: bool = False
    fixtures: Sequence[File] = ()
    # Files, folders and globs. With any, the corpus phase runs, whatever `phases` says.
    corpus: Sequence[File] = ()
    field: str | None = None
    # An earlier report, whose digests of the corpus stand in for the engine that made it.
    digests: File | None = None
    # Resume the corpus even for a subject whose build cannot be identified.
    resume: bool = False
    scheduler: str | None = None
    # (I, N), counting from 1.
    shard: tuple[int, int] | None = None
    # Seconds for the whole run. Whatever does not fit is left out, and the report says so.
    budget: float | None = None
    # Stop at the first difference that is not a known one.
    fail_fast: bool = False
    workers: int | None = None
    timeout: float | None = None
    memory: int | None = None
    pattern: str | None = None
    dialect: str = "tiktoken"
    special_tokens: Mapping[str, int] = dataclasses.field(default_factory=dict)
    # Called with a label, the steps done and the steps in all.
    progress: Callable[[str, int, int], object] = lambda *_: None
    # Called with each new finding as soon as it is confirmed. The report may later have a smaller input for it.
    on_finding: Callable[[Finding], object] | None = None
    # The words of the command line, from which the command that updates the known differences is made.
    command: Sequence[str] = ()
    # Set by `audit`, and by no option.
    audit: AuditScope = AuditScope()

    def __post_init__(self) -> None:
        for name in ("phases", "fixtures", "corpus"):
            if isinstance(getattr(self, name), str | PathLike):
                object.__setattr__(self, name, [getattr(self, name)])
        names = [*PHASES, CORPUS]
        for phase in self.phases or ():
            if phase not in names:
                advice = suggestion(phase, names) or f" The phases are: {', '.join(names)}."
                raise EquivalenceError(f"There is no phase {phase!r}.{advice}")
        needing = {
            "phase corpus": CORPUS in (self.phases or ()),
            "field": self.field,
            "digests": self.digests,
        }
        for name, given in (needing | {"resume": self.resume, "scheduler": self.scheduler}).items():
            if given and not self.corpus:
                raise EquivalenceError(f"--{name} needs a corpus: add --corpus PATH.")
        if self.digests and self.oracle not in (None, "reference"):
            raise EquivalenceError("--digests stands in for an oracle: give it or --oracle, not both.")
        if self.budget is not None and not self.budget >= 0:
            raise EquivalenceError(f"The budget must be a number of seconds, not {self.budget}.")
        if self.workers is not None and self.workers < 1:
            raise EquivalenceError(f"The number of workers must be at least 1, not {self.workers}.")
        if self.shard and not 1 <= self.shard[0] <= self.shard[1]:
            raise EquivalenceError("A shard is I/N with I from 1 to N, as in 2/4.")
        if self.update_known and not self.known:
            raise EquivalenceError("--update-known needs the file to write: add --known known.toml.")
        if self.update_known and (self.shard or self.budget is not None or self.fail_fast):
            raise EquivalenceError(
                "--update-known needs a whole run: drop --shard, --budget and --fail-fast."
            )

    def names_phase(self, phase: str) -> bool:
        """Whether the user asked for this phase, by name or by naming none."""
        return self.phases is None or phase in self.phases

    @property
    def chosen_phases(self) -> list[str]:
        """The phases that run. The user's own fixtures and corpus do, whatever `phases` says."""
        planned = [
            phase for phase in PHASES if self.names_phase(phase) or (phase == FIXTURES and self.fixtures)
        ]
        return [*planned, CORPUS] if self.corpus else planned

    @property
    def corpus_flags(self) -> list[str]:
        flags = [f"--corpus={os.fspath(path)}" for path in self.corpus]
        return flags if self.field is None else [*flags, f"--field={self.field}"]

    @property
    def threads(self) -> int:
        return self.workers or min((os.cpu_count() or 1) + 1, 8)

    @property
    def load_options(self) -> dict[str, Any]:
        """The keywords of `load`, for each MODEL and for each subject that names a model."""
        return {
            "pattern": self.pattern,
            "dialect": self.dialect,
            "special_tokens": self.special_tokens or None,
        }

    @property
    def model_flags(self) -> list[str]:
        """What a command needs, after the MODEL, to load it the same way."""
        flags = [f"--pattern={self.pattern}"] if self.pattern else []
        flags += [f"--dialect={self.dialect}"] if self.dialect != "tiktoken" else []
        return flags + [
            f"--special-token={text}={token_id}" for text, token_id in self.special_tokens.items()
        ]
