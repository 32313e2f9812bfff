"""The records of `report.json`. Every renderer works from these alone."""

from enum import StrEnum
from math import fsum
from typing import Any

from msgspec import Struct

from equivalence.core.stage import Stage
from equivalence.core.verdict import Gap, Status, problem, verdict


class Token(Struct, frozen=True):
    """A token and the bytes that it stands for, in hex because they need not be whole characters."""

    id: int
    hex: str
    # The model has no such id.
    unknown: bool = False


class Side(Struct, frozen=True, kw_only=True):
    """What one tokenizer made of a text. Pieces are hex too."""

    tokens: list[Token] = []
    pieces: list[str] = []
    # The pieces were not observed: they are the cuts that best explain the tokens.
    pieces_inferred: bool = False
    # The length in bytes of each piece above. Of a longer one, `pieces` holds only the start.
    piece_sizes: list[int] = []
    # How many there are in all, inside the window and out.
    token_count: int = 0
    piece_count: int = 0
    decoded: str | None = None
    # What a stream sent after each step and at the end, and the steps, from 0, after which it held finished text.
    streamed: list[str] | None = None
    late: list[int] = []
    # The start and end of each of `Diff.spanned`, in code points. There may be too many or too few.
    spans: list[tuple[int, int]] | None = None
    failure: str | None = None

    @property
    def silent(self) -> bool:
        """Whether this side failed to encode. Giving no tokens, or failing to decode them, does not count."""
        return bool(self.failure) and not self.tokens


class MergeStep(Struct, frozen=True, kw_only=True):
    """One merge of the reference. `diverges` marks the first that the subject's tokens rule out."""

    rank: int
    left: str
    right: str
    byte_start: int
    diverges: bool = False
    # The score of the joined entry, in a model that merges by score.
    score: float | None = None


class ScoredToken(Struct, frozen=True):
    """A token of a Unigram path: its bytes in hex, and its score."""

    hex: str
    score: float


class Paths(Struct, frozen=True, kw_only=True):
    """The two sides' Unigram paths through the first stretch of text where they part."""

    expected: list[ScoredToken]
    # Empty if the two sides agree.
    actual: list[ScoredToken] = []
    # The most by which rounding to 32 bits can change the gap between the two sums, so far into the text.
    rounding: float = 0.0

    @property
    def lead(self) -> float:
        """How much more the expected path scores than the actual one, with no rounding on the way."""
        return fsum([*(token.score for token in self.expected), *(-token.score for token in self.actual)])


class WordMatch(Struct, frozen=True, kw_only=True):
    """What the reference's WordPiece makes of the first word on which the two sides differ."""

    # The word, in hex. Of a long one, only its start.
    word: str
    characters: int
    # The longest entry at each position, as far as there is one, in hex and with any continuing prefix.
    entries: list[str] = []
    # The index of the character at which no entry fits, and that character in hex.
    failed_at: int | None = None
    failed_on: str = ""
    # The model's limit, if the word has more characters than that.
    over_limit: int | None = None


class Diff(Struct, frozen=True, kw_only=True):
    """Two tokenizations of one text. Of a long text it holds a window around the first difference."""

    expected: Side
    actual: Side
    trace: list[MergeStep] = []
    tokens_before: int = 0
    tokens_after: int = 0
    pieces_before: int = 0
    # The bytes whose merges `trace` lists, in hex: a piece, or of a long one the part around the difference.
    traced: str = ""
    # Those bytes are an entry, which the model takes whole without merging.
    looked_up: bool = False
    merges_before: int = 0
    merges_after: int = 0
    paths: Paths | None = None
    word: WordMatch | None = None
    # The input, if it is ids: the tokens of each step. Ids that are decoded whole are one step.
    steps: list[list[Token]] = []
    # If offsets differ: the tokens whose spans are shown, and a part of the text with the offset of its start.
    spanned: list[Token] = []
    excerpt: str = ""
    excerpt_start: int = 0


class Example(Struct, frozen=True, kw_only=True):
    """A further input of a finding."""

    text: str
    special: bool = False
    wrap: bool = False
    expected: list[int] | None = None
    actual: list[int] | None = None


class Touched(Struct, frozen=True, kw_only=True):
    """How much of a corpus one cause touches, and where it was first seen."""

    documents: int
    tokens: int
    file: str
    line: int


class TriggerForm(Struct, frozen=True):
    """One way to set a fault off: a trigger as known-difference files write it, and a smallest text that holds it."""

    trigger: list[str | dict[str, Any]]
    text: str


class TriggerTrial(Struct, frozen=True, kw_only=True):
    """How a finding's triggers did on fresh texts: `wrong` of the instances, and `right` of the near misses."""

    instances: int
    wrong: int
    near_misses: int
    right: int


class OrdinaryText(Struct, frozen=True, kw_only=True):
    """How many lines of the shipped prose and code a cause touches, in all and by script."""

    lines: int
    touched: int
    by_script: dict[str, int] = {}


class Finding(Struct, frozen=True, kw_only=True):
    """One cause, with its smallest input and the number of cases that it touched."""

    model: str
    subject: str
    stage: Stage
    cause: str | None
    parameters: dict[str, Any] = {}
    known: bool = False
    # Why a known difference is accepted.
    reason: str | None = None
    # With --oracle: it is the oracle that departs from the reference, and not the subject.
    in_oracle: bool = False
    # For the state stage: what a fresh process must encode before `text`.
    after: list[str] = []
    text: str
    special: bool = False
    wrap: bool = False
    # The input, if it is `ids` to decode or `steps` to stream. `text` is then the reference's decoding of it.
    ids: list[int] | None = None
    steps: list[list[int]] | None = None
    skip_special: bool = False
    # None where that side gave no ids.
    expected: list[int] | None
    actual: list[int] | None
    count: int
    phases: list[str] = []
    explanation: str = ""
    # What must be in the input, as a sentence. Reports of release 0.1.0 have none.
    trigger: str = ""
    trigger_forms: list[TriggerForm] = []
    trigger_trial: TriggerTrial | None = None
    ordinary_text: OrdinaryText | None = None
    fix: str | None = None
    link: str | None = None
    # Ranges such as "U+088F" and "U+0C5C-0C5D", for a cause that is a set of characters.
    code_points: list[str] = []
    # If false, those are the characters that were seen to be affected, and there may be others.
    code_points_complete: bool = False
    examples: list[Example] = []
    corpus: Touched | None = None
    # In an audit: how many of its ordinary lines this cause changes, by script.
    lines: dict[str, int] = {}
    diff: Diff | None = None
    replay: str = ""


class Verdict(StrEnum):
    SAME = "same"
    KNOWN = "known"
    DIFFERENT = "different"
    NOT_RUN = "not-run"


class PhaseRun(Struct, frozen=True, kw_only=True):
    """What one phase checked for one model and subject."""

    phase: str
    cases: int
    seconds: float = 0.0
    # Figures by name, such as {"scalar values": 1112064}.
    coverage: dict[str, int] = {}
    # What this phase did not check, each as a sentence with the reason.
    left_out: list[str] = []
    notes: list[str] = []
    # A hash of the phase's texts, before shards divide them. Null for the corpus and in older reports.
    inputs: str | None = None


class TokenCount(Struct, frozen=True):
    """A token, and by how many occurrences it was gained or lost."""

    token: Token
    count: int


class CorpusChange(Struct, frozen=True, kw_only=True):
    """How a corpus's tokens change from the oracle ("before") to the subject ("after")."""

    documents: int
    documents_changed: int
    tokens_before: int
    tokens_after: int
    # The tokens most gained and most lost, the most first.
    gained: list[TokenCount] = []
    lost: list[TokenCount] = []


class Cell(Struct, frozen=True, kw_only=True):
    """One model against one subject. `pieces` is not-run for a subject that gives ids alone."""

    model: str
    subject: str
    ids: Verdict
    pieces: Verdict = Verdict.NOT_RUN
    cases: int = 0
    # Why the pair was not run.
    reason: str | None = None
    phases: list[PhaseRun] = []
    # Set if a corpus was compared, other than with stored digests.
    corpus_change: CorpusChange | None = None

    @property
    def ran(self) -> bool:
        return not self.ids == self.pieces == Verdict.NOT_RUN


class ModelInfo(Struct, frozen=True, kw_only=True):
    name: str
    sha256: str
    entries: int
    # It ships with this package, and is a miniature of the published model of that name.
    embedded: bool = False
    notes: list[str] = []


class SubjectInfo(Struct, frozen=True, kw_only=True):
    """`spec` is the SUBJECT as the user gave it, and is what findings and cells refer to."""

    spec: str
    name: str = ""
    version: str = ""
    features: list[str] = []
    # A hash of the subject's code. Of an adapter it covers only the files that its command names.
    build: str | None = None

    @property
    def identity(self) -> str:
        """The name and version, such as `tiktoken 0.14.0`. The spec, if the subject gave neither."""
        return f"{self.name} {self.version}".strip() or self.spec


class Stale(Struct, frozen=True, kw_only=True):
    """An entry of the user's known-difference file that no longer holds."""

    model: str
    subject: str
    cause: str | None
    text: str
    # "is gone", or how it has changed.
    what: str


class CorpusDigest(Struct, frozen=True, kw_only=True):
    """The oracle's ids for one model and file, as one SHA-256."""

    model: str
    file: str
    file_sha256: str
    ids_sha256: str
    documents: int
    tokens: int
    # How the file was read: "text", "json lines", "json" or "parquet". Reports of release 0.1.0 do not say.
    read_as: str | None = None


class CorpusFile(Struct, frozen=True, kw_only=True):
    path: str
    bytes: int
    # Null if the run did not read the file to its end.
    sha256: str | None = None


class DefectCount(Struct, frozen=True, kw_only=True):
    """The defects of one kind that `lint` finds in a file, with the message of the first."""

    level: str
    kind: str
    count: int
    first: str


class AuditRow(Struct, frozen=True, kw_only=True):
    """One way to load a model: a file, or an engine."""

    way: str
    verdict: Verdict
    # The subject whose cell and findings are this row's. Null for a file that needed no check, and for an engine
    # that was not tried.
    subject: str | None = None
    # How many ordinary lines change, by script.
    lines: dict[str, int] = {}
    # Why it did not run, or how its verdict was reached.
    remark: str = ""
    defects: list[DefectCount] = []


class Audit(Struct, frozen=True, kw_only=True):
    """The table of `equivalence audit`, worst row first."""

    # How many ordinary lines were compared, by script.
    lines: dict[str, int]
    rows: list[AuditRow]


class Report(Struct, frozen=True, kw_only=True):
    format: int = 1
    version: str
    python: str = ""
    seed: int
    oracle: SubjectInfo
    # The other options that decide what is checked, such as phases and fixtures. Shards must agree on them.
    settings: dict[str, Any] = {}
    # "I/N" for one shard of a run.
    shard: str | None = None
    # False when the run was interrupted.
    complete: bool = True
    seconds: float = 0.0
    cases: int
    models: list[ModelInfo] = []
    subjects: list[SubjectInfo] = []
    cells: list[Cell] = []
    findings: list[Finding] = []
    stale: list[Stale] = []
    # The command that brings the known-difference file up to date.
    update_command: str | None = None
    # Everything that was asked for and not checked. The exit status follows from these and the findings.
    gaps: list[Gap] = []
    # The details of the gaps that keep the run from passing, such as an oracle that failed.
    problems: list[str] = []
    digests: list[CorpusDigest] = []
    corpus: list[CorpusFile] = []
    # A hash of the known-difference file that the run was given.
    known_sha256: str | None = None
    audit: Audit | None = None

    @property
    def exit_status(self) -> int:
        """0: nothing beyond the known differences. 1: a difference. 2: something went unchecked."""
        differs = self.stale or self.departs_from_stored or any(not f.known for f in self.findings)
        return int(verdict(differs=bool(differs), cases=self.cases, gaps=self.all_gaps))

    @property
    def all_gaps(self) -> list[Gap]:
        """`gaps`, and one more if the run was interrupted or a shard is missing."""
        return self.gaps if self.complete else [*self.gaps, problem("The run is incomplete.")]

    @property
    def departs_from_stored(self) -> bool:
        """Whether some ids differ from the stored digests. There may be no finding that shows where."""
        return bool(self.settings.get("digests")) and any(
            cell.ids is Verdict.DIFFERENT for cell in self.cells
        )

    @property
    def whole(self) -> bool:
        """Whether the run checked what it was asked to check."""
        return verdict(differs=False, cases=self.cases, gaps=self.all_gaps) is Status.PASSED

    @property
    def passed(self) -> bool:
        return self.exit_status == 0
