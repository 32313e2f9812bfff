"""What a command did not check, and the exit status that follows.

Everything that was asked for and not done is recorded as a `Gap`. Every command that compares tokenizers gets its
status from `verdict`, which looks at the kinds of the gaps and never at their wording.
"""

from collections.abc import Iterable
from enum import IntEnum, StrEnum

from msgspec import Struct


class Status(IntEnum):
    PASSED = 0
    FAILED = 1
    INCOMPLETE = 2


class GapKind(StrEnum):
    """Why something was not checked. A run with a `problem` cannot pass."""

    # The user chose it: --phase, --budget, or a feature or model that their subject does not offer.
    CHOSEN = "chosen"
    # The model cannot be put to the subject in this way, as when no file format that it reads can express it.
    INEXPRESSIBLE = "inexpressible"
    # A documented limit of the check was reached, such as the time allowed for one long text.
    LIMIT = "limit"
    # Something went wrong.
    PROBLEM = "problem"


class Topic(StrEnum):
    """What was not checked."""

    # A whole model, for one subject.
    MODEL = "model"
    PHASES = "phases"
    FEATURE = "feature"
    BUDGET = "budget"
    CHARACTERS = "characters"
    LONG_TEXTS = "long-texts"
    # Texts that crash or hang the subject.
    FATAL_TEXTS = "fatal-texts"
    PIECES = "pieces"
    OFFSETS = "offsets"
    FIXTURES = "fixtures"
    CORPUS = "corpus"
    # In an audit: a file that could be neither proved equal to the main one nor shown to differ.
    PROOF = "proof"
    # In an audit: an engine that has a file to read, and is not on this machine.
    ENGINE = "engine"
    # Nothing was compared. In one shard this is expected; in every shard of a run it is a problem.
    NO_CASES = "no-cases"
    # The run ended at its first findings, or its diagnosis ran out of time.
    STOPPED = "stopped"
    OTHER = "other"


class Gap(Struct, frozen=True):
    """One thing that was asked for and not checked."""

    kind: GapKind
    topic: Topic
    # A sentence for the reader, with the reason.
    detail: str
    # Tells gaps of one topic apart: the name of a feature, or of a kind of text.
    name: str = ""
    # How many cases were not run, where that is known.
    cases: int = 0
    # Where the gap is. None means that it applies to all of them.
    model: str | None = None
    subject: str | None = None
    phase: str | None = None


def problem(detail: str, topic: Topic = Topic.OTHER) -> Gap:
    """The gap that is left when something goes wrong."""
    return Gap(GapKind.PROBLEM, topic, detail)


def problem_details(gaps: Iterable[Gap]) -> list[str]:
    """What went wrong, each sentence once."""
    return list(dict.fromkeys(gap.detail for gap in gaps if gap.kind is GapKind.PROBLEM))


def verdict(*, differs: bool, cases: int, gaps: Iterable[Gap]) -> Status:
    """The status of a command that compared `cases` cases. `differs` says that it found a new difference."""
    if differs:
        return Status.FAILED
    if not cases or any(gap.kind is GapKind.PROBLEM for gap in gaps):
        return Status.INCOMPLETE
    return Status.PASSED
