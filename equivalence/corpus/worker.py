"""Doing one task: digests first, and ids only where those differ. The same code runs here and on a cluster."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import takewhile
from queue import Empty, LifoQueue
from threading import Lock
from typing import NamedTuple

import numpy as np

from equivalence.core.case import has_surrogates
from equivalence.corpus.digests import id_stream
from equivalence.corpus.journal import Hit
from equivalence.corpus.stretches import Found, Ids, Narrower, Stretch, ids_of
from equivalence.corpus.tasks import Chunk, Part
from equivalence.errors import SubjectError
from equivalence.fast import FastEncoder
from equivalence.fast.jit import Array
from equivalence.inputs.derived.cuts import Cuts
from equivalence.model import Model
from equivalence.reference import Reference
from equivalence.run.lane import Sessions
from equivalence.subjects import Failure, FailureKind, GaveUp, Identity, Session, Subject, digest, resolve

_UNREPEATED = Failure(
    FailureKind.MALFORMED, "gave the digest of wrong ids, and the right ids when asked for them"
)


class Side(NamedTuple):
    """A subject, and what it said it was when the run began."""

    subject: Subject
    identity: Identity


@dataclass(frozen=True)
class Job:
    """What all the tasks of one model share."""

    model: Model
    subjects: Sequence[Side]
    oracle: Side | None
    # Whether each subject's ids are wanted for digests, beside the oracle's.
    digest_subjects: bool


@dataclass
class Result:
    """Of one subject on one task."""

    counts: Counter[str] = field(default_factory=Counter)
    hits: list[Hit] = field(default_factory=list)
    streams: list[Array | None] = field(default_factory=list)
    # Why the subject cannot go on.
    error: str | None = None


class Outcome(NamedTuple):
    # For each part, the oracle's ids as its file's digest takes them, or None.
    streams: list[Array | None]
    results: dict[int, Result]


class WorkerPool:
    """As many workers as there are tasks at once, each with its own processes. Thread-safe."""

    def __init__(self, job: Job, loaded: Sessions | None = None) -> None:
        self.job = job
        self.cuts = Cuts(job.model)
        self.reference = Reference(job.model)
        self.lock = Lock()
        self._workers = [_Worker(self, loaded)] if loaded is not None else []
        self._idle: LifoQueue[_Worker] = LifoQueue()
        for worker in self._workers:
            self._idle.put(worker)

    @cached_property
    def encoder(self) -> FastEncoder:
        encoder = FastEncoder(self.job.model)
        # Builds the tables, which every thread would otherwise do for itself.
        encoder.encode("a")
        return encoder

    def run(self, task: Sequence[Part], live: Sequence[int]) -> Outcome:
        """`live` numbers the subjects that are still running."""
        try:
            worker = self._idle.get_nowait()
        except Empty:
            self._workers.append(worker := _Worker(self, None))
        try:
            return worker.run(task, live)
        finally:
            self._idle.put(worker)

    def close(self) -> None:
        for worker in self._workers:
            worker.sessions.close()


class _Worker:
    def __init__(self, crew: WorkerPool, loaded: Sessions | None) -> None:
        self._crew = crew
        self._job = crew.job
        self.sessions = Sessions() if loaded is None else loaded
        # The fast path is no oracle for itself. The plain reference gets a process, and so a core, of its own.
        self._plain = (
            resolve("reference") if any(s.subject.shares_fast_path for s in crew.job.subjects) else None
        )

    def _session(self, subject: Subject, identity: Identity | None) -> Session:
        session = self.sessions.of(subject)
        if session.identity is None:
            loaded = self.sessions.load(subject, self._job.model)
            if identity and loaded != identity:
                session.identity = None
                raise SubjectError(
                    f"{subject.spec} began the run as {identity.name} {identity.version}, and in another process "
                    f"it is not that: {loaded}. Give every worker the same build."
                )
        return session

    def _truth(self, texts: Sequence[str]) -> list[Array]:
        if not self._plain:
            with self._crew.lock:
                encoder = self._crew.encoder
            return encoder.encode_batch(texts)
        outputs = self._session(self._plain, None).encode(texts)
        if failure := next((output for output in outputs if isinstance(output, Failure)), None):
            raise SubjectError(f"The reference failed on the corpus: {failure.message}")
        return [np.array(ids, np.uint32) for ids in outputs]

    def _true_ids(self, texts: Sequence[str]) -> list[Ids]:
        return [ids.tolist() for ids in self._truth(texts)]

    def run(self, task: Sequence[Part], live: Sequence[int]) -> Outcome:
        chunks = [(part, chunk) for part in task for chunk in part.chunks]
        texts = [chunk.text for _, chunk in chunks]
        try:
            expected: list[Array | Failure] = [*self._truth(texts)]
            if self._job.oracle:
                departures = _departures(self._session(*self._job.oracle), dict(enumerate(texts)), expected)
                expected = _replaced(expected, departures)
        except SubjectError as error:
            failed = {number: Result(error=f"The oracle failed: {error}") for number in live}
            return Outcome([None] * len(task), failed)
        results = {number: Result() for number in live}
        for number, result in results.items():
            try:
                departures = self._compare(self._job.subjects[number], chunks, expected, result)
            except SubjectError as error:
                result.error = str(error)
            else:
                if self._job.digest_subjects:
                    result.streams = _streams(task, _replaced(expected, departures))
        return Outcome(_streams(task, expected), results)

    def _compare(
        self,
        side: Side,
        chunks: Sequence[tuple[Part, Chunk]],
        expected: list[Array | Failure],
        result: Result,
    ) -> dict[int, Ids | Failure]:
        """Fills in `result`. Returns the subject's outputs where they are not the expected ones."""
        texts = {index: chunk.text for index, (_, chunk) in enumerate(chunks) if chunk.compared}
        unsent: dict[int, Ids | Failure] = {}
        if not all("surrogates" in each.identity.features for each in (side, self._job.oracle or side)):
            refusal = Failure(FailureKind.REFUSED, "not sent")
            unsent = {index: refusal for index, text in texts.items() if has_surrogates(text)}
            texts = {index: text for index, text in texts.items() if index not in unsent}
        session = self._session(*side)
        session.take_failures()

        def wholes(outputs: dict[int, Ids | Failure]) -> list[Stretch]:
            return [Stretch(i, 0, texts[i], _listed(expected[i]), output) for i, output in outputs.items()]

        departures: dict[int, Ids | Failure] = {}
        try:
            departures = _departures(session, texts, expected)
            oracle = self._session(*self._job.oracle).encode if self._job.oracle else self._true_ids
            found = (
                Narrower(self._crew.cuts, oracle, session.encode).narrow(wholes(departures))
                if departures
                else []
            )
        except GaveUp as error:
            result.error, failures = str(error), dict(error.failures)
            departures = departures or {i: failures[text] for i, text in texts.items() if text in failures}
            texts = {index: texts[index] for index in departures}
            found = [Found(whole, [whole]) for whole in wholes(departures)]
        result.hits += self._hits(found, chunks)
        # Narrowing sends parts of the texts, and the subject may fail on one in a way that no whole text shows.
        shown = {
            hit.output.kind for hit in result.hits if isinstance(hit.output, Failure) and not hit.in_oracle
        }
        for failed in session.take_failures():
            if failed.failure.kind not in shown and isinstance(failed.input, str):
                shown.add(failed.failure.kind)
                part, chunk = chunks[next((i for i, text in texts.items() if failed.input in text), 0)]
                result.hits.append(
                    Hit(False, failed.input, failed.failure, part.file, chunk.document, chunk.line, 0)
                )
        result.counts.update(
            documents=sum(not chunks[index][1].continued for index in texts),
            characters=sum(map(len, texts.values())),
            tokens=sum(len(ids) for index in texts if not isinstance(ids := expected[index], Failure)),
            unsent=len(unsent),
        )
        return departures | unsent

    def _hits(self, found: Sequence[Found], chunks: Sequence[tuple[Part, Chunk]]) -> Iterator[Hit]:
        """Where two subjects disagree, the reference says which of them to blame."""

        @cache
        def line_ends(source: int) -> list[int]:
            return [match.start() for match in re.finditer("\n", chunks[source][1].text)]

        blaming = self._job.oracle and found
        truths = (
            self._true_ids([shown.text for shown, _ in found])
            if blaming
            else [f.shown.expected for f in found]
        )
        for (shown, places), truth in zip(found, truths, strict=True):
            part, chunk = chunks[shown.source]
            first, line = places[0], chunk.line
            if part.has_lines:
                line += bisect_left(line_ends(shown.source), first.start) + self._lines_agreed(first)
            tokens = len(ids_of(truth)) if shown.failed else sum(place.tokens for place in places)
            for in_oracle, output in ((False, shown.actual), (True, shown.expected)):
                if output != truth:
                    yield Hit(in_oracle, shown.text, output, part.file, chunk.document, line, tokens)

    def _lines_agreed(self, place: Stretch) -> int:
        """The line ends in the tokens before the first that differs."""
        pairs = zip(ids_of(place.expected), ids_of(place.actual), strict=False)
        agreed = (token for token, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
        return sum((self._crew.reference.token_bytes(token) or b"").count(b"\n") for token in agreed)


def _departures(
    session: Session, texts: dict[int, str], expected: Sequence[Array | Failure]
) -> dict[int, Ids | Failure]:
    """The session's output for each text on which it is not the expected one. Two failures are no match."""
    if "digest" not in session.features:
        outputs = zip(texts, session.encode(list(texts.values())), strict=True)
        return {i: ids for i, ids in outputs if isinstance(ids, Failure) or ids != _listed(expected[i])}
    departures: dict[int, Ids | Failure] = {}
    wrong = []
    for index, given in zip(texts, session.digests(list(texts.values())), strict=True):
        if isinstance(given, Failure):
            departures[index] = given
        elif isinstance(right := expected[index], Failure) or given != digest(right):
            wrong.append(index)
    for index, ids in zip(wrong, session.encode([texts[index] for index in wrong]), strict=True):
        departures[index] = _UNREPEATED if ids == _listed(expected[index]) else ids
    return departures


def _listed(output: Array | Failure) -> Ids | Failure:
    return output if isinstance(output, Failure) else output.tolist()


def _replaced(
    outputs: Sequence[Array | Failure], departures: dict[int, Ids | Failure]
) -> list[Array | Failure]:
    replaced = list(outputs)
    for index, output in departures.items():
        replaced[index] = output if isinstance(output, Failure) else np.array(output, np.uint32)
    return replaced


def _streams(task: Sequence[Part], outputs: Sequence[Array | Failure]) -> list[Array | None]:
    streams, start = [], 0
    for part in task:
        own, start = outputs[start : start + len(part.chunks)], start + len(part.chunks)
        streams.append(id_stream(part.chunks, own) if part.digested else None)
    return streams
