"""Known differences: the entries that ship with the package, and those in a user's file."""

import hashlib
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

import msgspec

from equivalence.core.answer import Answer, Failure, FailureKind, Pieces, Spans, Streamed, Text
from equivalence.core.case import Case, Stream, sequence_case, text_operation
from equivalence.core.stage import FAILURES, Stage
from equivalence.errors import EquivalenceError, refuse_unknown_keys
from equivalence.faults import catalogue
from equivalence.faults.fault import Applied
from equivalence.files import SHIPPED
from equivalence.formats.stand_ins import TokenId
from equivalence.inputs.spelling.toml_text import from_toml
from equivalence.model import Model
from equivalence.subjects import Identity, Subject
from equivalence.subjects.adapters.serve import release_of
from equivalence.triggers.sequence import SequenceTrigger
from equivalence.triggers.sequence_spelling import sequence_from_values
from equivalence.triggers.spelling import from_values
from equivalence.triggers.trigger import Trigger

FORMAT = 1


@dataclass(frozen=True)
class Observation:
    """An input and the exact wrong output; several outputs if the subject varies between loads."""

    case: Case
    outputs: tuple[Answer, ...]
    # The trigger of which this input is an example.
    trigger: Trigger | SequenceTrigger | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Known:
    """One `[[difference]]` of a file. It accepts one of four things:

    - with `faults`, exactly the answers that those faults give;
    - with triggers, the inputs that are wrong only where they hold one, and there in its way;
    - with `exact`, the inputs and outputs that its `fingerprints` stand for;
    - otherwise its observations, and longer texts that go wrong only where and how one of those does. Release 0.1.0
      wrote such entries.
    """

    # The place in the user's file, or None for an entry that ships with the package.
    index: int | None = 0
    subject: str
    name: str | None
    before_version: int | str | None = None
    # For a shipped entry: the settings that the model's own file must have, which then declare the difference.
    if_declared: tuple[tuple[str, str], ...] = ()
    in_oracle: bool
    model: str | None
    stage: Stage | None
    # One fault, or each way in which a subject that varies between loads may turn out.
    faults: tuple[Applied, ...]
    varies: bool = False
    observations: tuple[Observation, ...]
    # The trigger in words.
    when: str = ""
    # A hash of the outputs on the fixed instances of its triggers.
    outputs: str = ""
    # Texts that hold one of the listed inputs and were right all the same.
    still_right: tuple[Case, ...] = ()
    # Hashes of further inputs with their wrong outputs.
    fingerprints: frozenset[str] = frozenset()
    exact: bool = False
    reason: str = ""

    @property
    def has_triggers(self) -> bool:
        return any(observation.trigger for observation in self.observations)

    @property
    def shipped(self) -> bool:
        """Whether the entry ships with the package. Otherwise it is the user's."""
        return self.index is None

    @property
    def lists_texts(self) -> bool:
        """Whether its inputs are texts. Otherwise they are sequences of ids."""
        return self.observations[0].case.is_text

    @property
    def cause(self) -> str | None:
        return self.faults[0].fault.name if self.faults else None

    def is_declared_by(self, model: Model) -> bool:
        """Whether the model's file has the settings of `if_declared`. True for an entry that names none."""
        return set(self.if_declared) <= set(model.origin.loader_settings)

    def is_about(self, model: str, subject: Subject, identity: Identity, specs: Sequence[str]) -> bool:
        """Whether the entry applies to this model and subject. `specs` are all the subjects of the run."""
        if self.shipped:
            # Its `model` only says where the example was seen: the fault is the engine's, under any model.
            versions = {"*": identity.version, subject.engine: identity.version}
            versions |= identity.backend if subject.built_in else ()
            return self.subject in versions and (
                self.before_version is None
                or () < release_of(versions[self.subject]) < release_of(str(self.before_version))
            )
        # A command may be spelled differently on another machine; the name that the adapter gives is the same.
        renamed = self.subject not in specs and self.name == identity.name and not subject.built_in
        return self.model in (None, model) and (self.subject == subject.spec or renamed)


class _Input(msgspec.Struct, kw_only=True):
    # The input is one of these three.
    text: object = None
    ids: list[TokenId] | None = None
    steps: list[list[TokenId]] | None = None
    special: bool = False
    wrap: bool = False
    skip_special: bool = False
    # The wrong output is one of these seven.
    actual: list[int] | None = None
    any_of: list[list[int]] | None = None
    pieces: list[object] | None = None
    decoded: object = None
    streamed: list[object] | None = None
    offsets: list[tuple[int, int]] | None = None
    failure: Stage | None = None
    # With `streamed`: the steps after which finished text was held back.
    late: tuple[int, ...] = ()
    # What failed on a text, if not encoding.
    op: Literal["encode", "split", "decode", "offsets"] = "encode"
    trigger: list[str | dict[str, Any]] | None = None


class _Entry(_Input, kw_only=True):
    subject: str
    name: str | None = None
    before_version: int | str | None = None
    if_declared: dict[str, str] = {}
    in_oracle: bool = False
    model: str | None = None
    stage: Stage | None = None
    cause: str | None = None
    parameters: dict[str, Any] = {}
    any_parameters: list[dict[str, Any]] = []
    reason: str = ""
    when: str = ""
    outputs: str = ""
    exact: bool = False
    inputs: list[dict[str, Any]] = []
    still_right: list[object] = []
    fingerprints: list[str] = []


def _observation(written: _Input) -> Observation:
    outputs: Sequence[Answer]
    op: str
    if written.failure in FAILURES:
        op, outputs = written.op, [Failure(FailureKind[written.failure.name], "")]
    elif written.pieces is not None:
        op, outputs = "split", [Pieces([from_toml(piece) for piece in written.pieces])]
    elif written.decoded is not None:
        op, outputs = "decode", [Text(from_toml(written.decoded))]
    elif written.streamed is not None:
        op, outputs = "stream", [Streamed(list(map(from_toml, written.streamed)), written.late)]
    elif written.offsets is not None:
        op, outputs = "offsets", [Spans(written.offsets)]
    elif written.actual is not None:
        op, outputs = "encode", [written.actual]
    elif written.any_of:
        op, outputs = "encode", written.any_of
    else:
        raise EquivalenceError(
            "It gives no wrong output. Add `actual`, `any_of`, `pieces`, `decoded`, `streamed`, `offsets` or `failure`."
        )
    if [written.text, written.ids, written.steps].count(None) != 2:
        raise EquivalenceError("It needs one input: `text`, `ids` or `steps`.")
    sequence = sequence_case(written.ids, written.steps, skip_special=written.skip_special)
    if sequence and (op == sequence.op.name or written.failure):
        of_ids = None if written.trigger is None else sequence_from_values(written.trigger)
        return Observation(sequence, tuple(outputs), of_ids)
    if sequence or op == Stream.name:
        raise EquivalenceError(
            "`ids` goes with `decoded`, and `steps` with `streamed`, unless it has a `failure`."
        )
    operation = text_operation(op, special=written.special, wrap=written.wrap)
    trigger = None if written.trigger is None else from_values(written.trigger)
    return Observation(Case(from_toml(written.text), operation), tuple(outputs), trigger)


def _known(table: dict[str, Any], index: int | None) -> Known:
    refuse_unknown_keys(table, _Entry.__struct_fields__)
    entry = msgspec.convert(table, _Entry)
    for further in entry.inputs:
        refuse_unknown_keys(further, _Input.__struct_fields__)
    inputs = [entry, *msgspec.convert(entry.inputs, list[_Input])]
    observations = tuple(map(_observation, inputs))
    if len({observation.case.is_text for observation in observations}) > 1:
        raise EquivalenceError("It lists both texts and ids. Give each kind an entry of its own.")
    variants = entry.any_parameters or [entry.parameters]
    faults = (
        tuple(catalogue.applied(entry.cause, parameters) for parameters in variants) if entry.cause else ()
    )
    if Stage.STATE in (entry.stage, *(applied.fault.stage for applied in faults)):
        raise EquivalenceError("A difference that depends on earlier texts cannot be accepted.")
    triggers = sum(written.trigger is not None for written in inputs)
    if triggers and (faults or triggers < len(inputs)):
        raise EquivalenceError(
            "An entry with a `trigger` has one for each of its inputs, and has no `cause`."
        )
    if any(variants) and not faults:
        raise EquivalenceError("It has parameters, but no `cause` that takes them.")
    return Known(
        index=index,
        subject=entry.subject,
        name=entry.name,
        before_version=entry.before_version,
        if_declared=tuple(entry.if_declared.items()),
        in_oracle=entry.in_oracle,
        model=entry.model,
        stage=entry.stage,
        faults=faults,
        varies=bool(entry.any_parameters or entry.any_of),
        observations=observations,
        still_right=tuple(observations[0].case.with_text(from_toml(text)) for text in entry.still_right),
        fingerprints=frozenset(entry.fingerprints),
        when=entry.when,
        outputs=entry.outputs,
        exact=entry.exact,
        reason=entry.reason,
    )


def read_text(path: Path) -> str:
    try:
        return path.read_bytes().decode("utf-8-sig")
    except OSError as error:
        advice = " `--update-known` creates it." if isinstance(error, FileNotFoundError) else ""
        raise EquivalenceError(
            f"Cannot read the known differences in {path}: {error.strerror}.{advice}"
        ) from error
    except UnicodeDecodeError as error:
        raise EquivalenceError(f"{path} is not UTF-8 (byte {error.start}). Save it as UTF-8.") from error


def read_known(path: Path, *, shipped: bool = False) -> list[Known]:
    """The entries of a known-difference file."""
    content, place = read_text(path), str(path)
    try:
        document = tomllib.loads(content)
        refuse_unknown_keys(document, ("format", "difference"))
        if document.get("format", FORMAT) != FORMAT:
            raise EquivalenceError(
                f"It has format {document['format']!r}, not the number {FORMAT}. Upgrade equivalence if that is newer."
            )
        entries = []
        for index, table in enumerate(msgspec.convert(document.get("difference", []), list[dict[str, Any]])):
            place = f"{path}, difference {index + 1}"
            entries.append(_known(table, None if shipped else index))
    except (EquivalenceError, msgspec.ValidationError, ValueError, RecursionError) as error:
        raise EquivalenceError(f"{place}: {error}") from error
    return entries


def known_hash(path: Path) -> str:
    """A hash of the file's entries, which its comments and line ends do not change."""
    return hashlib.sha256(ascii(tomllib.loads(read_text(path))).encode()).hexdigest()


@cache
def shipped_known() -> list[Known]:
    """The real engines' known differences, which ship with the package."""
    return read_known(SHIPPED / "reports" / "known.toml", shipped=True)
