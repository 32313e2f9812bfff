"""Compares the subjects with the oracle on the documents of one task. The same code runs here and on a cluster."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from queue import Empty, LifoQueue
from threading import Lock
from typing import NamedTuple

import numpy as np

from equivalence.compare.comparison import compare, wrong_sides
from equivalence.compare.features import in_shared_mode
from equivalence.compare.spot_check import spot_check
from equivalence.compare.tokenizer import ALL_FEATURES, StoredAnswers, SubjectTokenizer
from equivalence.core.answer import Failure, FailureKind, ids_or_failure
from equivalence.core.case import ENCODE, Encode
from equivalence.core.sequences import common_prefix_length
from equivalence.corpus.digests import id_stream
from equivalence.corpus.excerpts import Excerpt, ExcerptFinder, Found, Ids, ids_of
from equivalence.corpus.journal import Hit
from equivalence.corpus.tasks import Chunk, Part
from equivalence.corpus.token_shift import TokenShift
from equivalence.errors import SubjectError
from equivalence.fast import FastEncoder
from equivalence.fast.jit import Array
from equivalence.inputs.derived.cuts import Cuts
from equivalence.model import Model
from equivalence.reference import Reference
from equivalence.run.sessions import Sessions
from equivalence.subjects import GaveUp, Identity, Subject, resolve

_NOT_SENT = Failure(FailureKind.REFUSED, "not sent")


class Participant(NamedTuple):
    """A subject, and what it said it was when the run began."""

    subject: Subject
    identity: Identity


@dataclass(frozen=True)
class Job:
    """What all the tasks of one model share."""

    model: Model
    subjects: Sequence[Participant]
    oracle: Participant | None
    # Whether each subject's ids are wanted for digests, beside the oracle's.
    digest_subjects: bool
    # Whether the stored digests are of an oracle that declared `always_special`.
    stored_special: bool = False

    @property
    def models(self) -> list[Model]:
        """The model, and then the one that each side runs in its place, if it does."""
        sides = [*self.subjects, *filter(None, [self.oracle])]
        return [self.model, *(side.subject.file.model for side in sides if side.subject.file)]


@dataclass(frozen=True)
class SubjectResult:
    """What one task checked of one subject, and what it found."""

    counts: Counter[str] = field(default_factory=Counter)
    hits: Sequence[Hit] = ()
    # For each part, the subject's ids as its file's digest takes them, if those are wanted.
    streams: Sequence[Array | None] = ()
    # Why the subject cannot go on.
    error: str | None = None
    shift: TokenShift = field(default_factory=TokenShift)


class TaskResult(NamedTuple):
    """What one task gives back. `results` are by the subjects' numbers."""

    # For each part, the oracle's ids as its file's digest takes them, or None.
    streams: list[Array | None]
    results: dict[int, SubjectResult]


class WorkerPool:
    """Runs tasks from any thread. It keeps as many workers as there are tasks at once, each with its own processes."""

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

    def run(self, task: Sequence[Part], live: Sequence[int]) -> TaskResult:
        """Runs one task on an idle worker. `live` has the numbers of the subjects that are still running."""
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
    """Runs one task at a time, with one process for each subject."""

    def __init__(self, pool: WorkerPool, loaded: Sessions | None) -> None:
        self._pool = pool
        self._job = pool.job
        self.sessions = Sessions() if loaded is None else loaded
        # A subject that runs the fast path is compared with the reference, in a process of its own to use a core.
        shares = any(each.subject.shares_fast_path for each in pool.job.subjects)
        self._plain = resolve("reference") if shares else None

    def run(self, task: Sequence[Part], live: Sequence[int]) -> TaskResult:
        texts = [chunk.text for part in task for chunk in part.chunks]
        try:
            oracles = [self._tokenizer(*self._job.oracle)] if self._job.oracle else []
            expected_for = cache(partial(self._expected, texts, oracles))
            expected = expected_for(in_shared_mode(ENCODE, *oracles))
        except SubjectError as error:
            failed = {number: SubjectResult(error=f"The oracle failed: {error}") for number in live}
            return TaskResult([None] * len(task), failed)
        results = {}
        for number in live:
            try:
                subject = self._tokenizer(*self._job.subjects[number])
                op = in_shared_mode(ENCODE, subject, *oracles)
                digested = expected_for(op) if self._job.stored_special else expected
                results[number] = self._compare(subject, op, task, expected_for(op), digested)
            except SubjectError as error:
                results[number] = SubjectResult(error=str(error))
        return TaskResult(_streams(task, expected), results)

    def _expected(
        self, texts: Sequence[str], oracles: Sequence[SubjectTokenizer], op: Encode
    ) -> list[Array | Failure]:
        """The reference's ids or, if `--oracle` names a subject, that one's."""
        expected: list[Array | Failure] = [*self._truth(texts, op)]
        for oracle in oracles:
            departures, unsent = _departures(oracle, op, ALL_FEATURES, dict(enumerate(texts)), expected)
            expected = _replaced(expected, departures | unsent)
        return expected

    def _tokenizer(self, subject: Subject, identity: Identity | None) -> SubjectTokenizer:
        """This worker's process of a subject, with the model loaded."""
        session = self.sessions.of(subject)
        if session.identity is None:
            loaded = session.load(self._job.model)
            if identity and loaded != identity:
                session.identity = None
                raise SubjectError(
                    f"{subject.spec} began the run as {identity.name} {identity.version}, and in another process "
                    f"it is not that: {loaded}. Give every worker the same build."
                )
        return SubjectTokenizer(session, self._pool.reference)

    def _truth(self, texts: Sequence[str], op: Encode) -> list[Array]:
        """The reference's ids."""
        if not self._plain:
            with self._pool.lock:
                encoder = self._pool.encoder
            spot_check(encoder, self._job.model, op, texts)
            return encoder.encode_batch(texts, op.special)
        answers = self._tokenizer(self._plain, None).ask(op, texts)
        if failure := next((answer for answer in answers if isinstance(answer, Failure)), None):
            raise SubjectError(f"The reference failed on the corpus: {failure.message}")
        return [np.array(ids, np.uint32) for ids in answers]

    def _true_ids(self, op: Encode, texts: Sequence[str]) -> list[Ids]:
        return [ids.tolist() for ids in self._truth(texts, op)]

    def _compare(
        self,
        subject: SubjectTokenizer,
        op: Encode,
        task: Sequence[Part],
        expected: list[Array | Failure],
        digested: list[Array | Failure],
    ) -> SubjectResult:
        """Compares one subject with the `expected` ids, and narrows down the texts on which it differs.

        Where it gives the expected ids, its digest takes those in `digested`. The two are not the same only if the
        subject always recognises special tokens, and the stored digests treat them as ordinary text.
        """
        chunks = [(part, chunk) for part in task for chunk in part.chunks]
        texts = {index: chunk.text for index, (_, chunk) in enumerate(chunks) if chunk.compared}
        oracle = self._tokenizer(*self._job.oracle) if self._job.oracle else None
        subject.take_failures()

        def wholes(answers: dict[int, Ids | Failure]) -> list[Excerpt]:
            return [Excerpt(i, 0, texts[i], _listed(expected[i]), answer) for i, answer in answers.items()]

        departures: dict[int, Ids | Failure] = {}
        unsent: dict[int, Ids | Failure] = {}
        try:
            features = oracle.features | {"digest"} if oracle else ALL_FEATURES
            departures, unsent = _departures(subject, op, features, texts, expected)
            texts = {index: text for index, text in texts.items() if index not in unsent}
            ask_oracle = (
                partial(oracle.session.encode, special=op.special) if oracle else partial(self._true_ids, op)
            )
            finder = ExcerptFinder(
                self._pool.cuts, ask_oracle, partial(subject.session.encode, special=op.special)
            )
            found, error = finder.narrow(wholes(departures)) if departures else [], None
            failed = subject.take_failures()
        except GaveUp as gave_up:
            failed, error = subject.take_failures(), str(gave_up)
            failures = {case.text: failure for case, failure in failed}
            departures = departures or {i: failures[text] for i, text in texts.items() if text in failures}
            texts = {index: texts[index] for index in departures}
            found = [Found(whole, [whole]) for whole in wholes(departures)]
        hits = list(self._hits(op, found, chunks))
        # Narrowing sends parts of the texts, and the subject may fail on one in a way that no whole text shows.
        shown = {hit.output.kind for hit in hits if isinstance(hit.output, Failure) and not hit.in_oracle}
        for case, failure in failed:
            if failure.kind not in shown:
                shown.add(failure.kind)
                part, chunk = chunks[next((i for i, text in texts.items() if case.text in text), 0)]
                hits.append(Hit(False, case.text, failure, part.file, chunk.document, chunk.line, 0))
        counts = Counter(
            documents=sum(not chunks[index][1].continued for index in texts),
            characters=sum(map(len, texts.values())),
            tokens=sum(len(ids) for index in texts if not isinstance(ids := expected[index], Failure)),
            unsent=len(unsent),
        )
        streams = (
            _streams(task, _replaced(digested, departures | unsent)) if self._job.digest_subjects else []
        )
        shift = TokenShift.of(
            ((chunks[index][0].file, chunks[index][1].document), expected[index], departures[index])
            for index in sorted(departures)
        )
        return SubjectResult(counts, hits, streams, error, shift)

    def _hits(
        self, op: Encode, found: Sequence[Found], chunks: Sequence[tuple[Part, Chunk]]
    ) -> Iterator[Hit]:
        """Yields each wrong answer with its place in the corpus. Of two subjects, the reference says which is wrong."""

        @cache
        def line_ends(source: int) -> list[int]:
            return [match.start() for match in re.finditer("\n", chunks[source][1].text)]

        blaming = self._job.oracle and found
        truths = (
            self._true_ids(op, [shown.text for shown, _ in found])
            if blaming
            else [f.shown.expected for f in found]
        )
        for (shown, places), truth in zip(found, truths, strict=True):
            part, chunk = chunks[shown.source]
            first, line = places[0], chunk.line
            if part.has_lines:
                line += bisect_left(line_ends(shown.source), first.start) + self._lines_agreed(first)
            tokens = len(ids_of(truth)) if shown.failed else sum(place.tokens for place in places)
            for in_oracle, answer in wrong_sides(truth, shown.expected, shown.actual):
                yield Hit(
                    in_oracle, shown.text, ids_or_failure(answer), part.file, chunk.document, line, tokens
                )

    def _lines_agreed(self, place: Excerpt) -> int:
        """The line ends in the tokens before the first that differs."""
        expected = ids_of(place.expected)
        agreed = expected[: common_prefix_length(expected, ids_of(place.actual))]
        return sum((self._pool.reference.token_bytes(token) or b"").count(b"\n") for token in agreed)


def _departures(
    subject: SubjectTokenizer,
    op: Encode,
    features: frozenset[str],
    texts: dict[int, str],
    expected: Sequence[Array | Failure],
) -> tuple[dict[int, Ids | Failure], dict[int, Ids | Failure]]:
    """The subject's answers that are not the expected ones, and a failure for each text that could not be sent.

    `features` are those of the oracle that gave the expected answers.
    """
    oracle = StoredAnswers({op: {text: expected[index] for index, text in texts.items()}}, features)
    comparison = compare(oracle, subject, op, list(texts.values()), digests_first=True)
    indices = list(texts)
    wrong = {indices[place]: ids_or_failure(actual) for place, _, actual in comparison.mismatches}
    return wrong, dict.fromkeys(texts.keys() - {indices[place] for place in comparison.compared}, _NOT_SENT)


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
