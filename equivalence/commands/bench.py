"""Times subjects on a corpus, once they have given the right ids for it.

Every timed run is a fresh process that sees each text once, so no cache is carried into it. The order of the
subjects rotates from round to round, and the ids of every run are checked again.
"""

import itertools
import platform
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from statistics import median

import psutil
from msgspec import Struct

from equivalence.compare.comparison import WRONG_DIGEST, Comparison, compare
from equivalence.compare.features import in_shared_mode
from equivalence.compare.tokenizer import StoredAnswers, SubjectTokenizer
from equivalence.core.answer import Failure
from equivalence.core.case import ENCODE
from equivalence.core.verdict import Gap, GapKind, Topic, verdict
from equivalence.errors import EquivalenceError, SubjectError
from equivalence.fast import FastEncoder
from equivalence.inputs.corpus import Document, read_documents
from equivalence.model import Model
from equivalence.reference import Reference
from equivalence.subjects import Session, Subject, Unsupported

MIB = 1 << 20
# Long documents are cut to this size, so that a single file gives several threads work.
_TEXT_CHARACTERS = 1 << 18
_BATCH_CHARACTERS = 1 << 23
_SAMPLE_SECONDS = 0.005


class File(Struct, frozen=True, kw_only=True):
    path: str
    bytes: int
    tokens: int


class Timing(Struct, kw_only=True):
    """The times of one subject, or the `reason` why it has none."""

    spec: str
    name: str = ""
    version: str = ""
    reason: str | None = None
    wrong_ids: bool = False
    # It does not take the model, as opposed to having failed.
    refused: bool = False
    # False if the subject gives no time of its own, so that its times include the protocol.
    timed_inside: bool = True
    # From starting the process to its first answer, in each run.
    load_seconds: list[float] = []
    # Resident memory, sampled while its ids are verified.
    peak_bytes: int = 0
    # For each round, the seconds for each file, with no threads asked for.
    seconds: list[list[float]] = []
    # By number of threads, the seconds of the subject's batch call for all files, in each round.
    batch_seconds: dict[int, list[float]] = {}


class Benchmark(Struct, frozen=True, kw_only=True):
    format: int = 1
    model: str
    machine: str
    files: list[File]
    subjects: list[Timing]

    def exit_status(self, *, named: bool) -> int:
        """The command's status. Unless the user `named` the subjects, one may refuse the model."""
        gaps = [
            Gap(
                GapKind.INEXPRESSIBLE if timing.refused and not named else GapKind.PROBLEM,
                Topic.MODEL,
                timing.reason,
            )
            for timing in self.subjects
            if timing.reason is not None
        ]
        differs = any(timing.wrong_ids for timing in self.subjects)
        return int(verdict(differs=differs, cases=len(self.subjects) - len(gaps), gaps=gaps))


class Speed(Struct, frozen=True):
    """MiB/s over the rounds."""

    median: float
    low: float
    high: float

    @classmethod
    def of(cls, size: int, seconds: Sequence[float]) -> "Speed":
        speeds = [size / MIB / max(taken, 1e-9) for taken in seconds]
        return cls(median(speeds), min(speeds), max(speeds))


class _WrongIds(SubjectError):
    pass


class _Refused(SubjectError):
    pass


def bench(
    model: Model,
    subjects: Sequence[Subject],
    files: Sequence[Path],
    *,
    field: str | None = None,
    rounds: int = 5,
    threads: Sequence[int] = (),
    progress: Callable[[str, int, int], None] = lambda *_: None,
) -> Benchmark:
    """Verifies and times the subjects. Each one that has a batch call is also timed with each number of `threads`."""
    if model.split_only:
        raise EquivalenceError(f"{model.name} is a split alone. Timing needs a model with a vocabulary.")
    for path in files:
        if path.exists() and not path.is_file():
            raise EquivalenceError(
                f"Every run reads the corpus again, and {path} is no regular file. Save it to a file."
            )
    corpus = _Corpus(model, field)
    timings = [Timing(spec=subject.spec) for subject in subjects]
    progress("Verifying ids", 0, rounds + 1)
    sizes = _verify(corpus, files, subjects, timings, threads)
    if not sizes:
        raise EquivalenceError("The corpus holds no text to time.")
    order = list(zip(subjects, timings, strict=True))
    for done in range(1, rounds + 1):
        for count in (None, *threads):
            for subject, timing in order:
                if timing.reason is None and (count is None or count in timing.batch_seconds):
                    progress(f"Round {done}: {subject.spec}", done, rounds + 1)
                    with _noting_failure(timing):
                        _time(corpus, sizes, subject, timing, count)
        order.append(order.pop(0))
    machine = f"{platform.system()} {platform.machine()}, {psutil.cpu_count()} cores"
    return Benchmark(model=model.name, machine=machine, files=sizes, subjects=timings)


class _Corpus:
    """The texts to time. They are read again for every run, so memory does not grow with them."""

    def __init__(self, model: Model, field: str | None) -> None:
        self.model = model
        self.reference = Reference(model)
        self.encoder = FastEncoder(model)
        self._field = field

    def batches(self, path: Path) -> Iterator[list[Document]]:
        batch, size = [], 0
        for document in read_documents(path, self.model, field=self._field, size=_TEXT_CHARACTERS):
            if document.text:
                batch.append(document)
                size += len(document.text)
            if size >= _BATCH_CHARACTERS:
                yield batch
                batch, size = [], 0
        if batch:
            yield batch


def _verify(
    corpus: _Corpus,
    files: Sequence[Path],
    subjects: Sequence[Subject],
    timings: list[Timing],
    threads: Sequence[int],
) -> list[File]:
    """Checks each subject's ids for every file, and watches its memory. Returns the files that hold text."""
    sizes = []
    with ExitStack() as stack:
        running = []
        for subject, timing in zip(subjects, timings, strict=True):
            with _noting_failure(timing):
                session = stack.enter_context(subject.open())
                stack.enter_context(_watching_memory(session, timing))
                _load(session, corpus.model, timing)
                timing.batch_seconds = {count: [] for count in threads if "batch" in session.features}
                running.append((subject, SubjectTokenizer(session, corpus.reference), timing))
        for path in files:
            size = tokens = 0
            for batch in corpus.batches(path):
                texts = [document.text for document in batch]
                expected, confirmed = corpus.encoder.encode_batch(texts), False
                # A subject that runs the fast path goes last. It is compared with the reference, unless
                # another subject has confirmed the fast path's ids.
                for subject, tokenizer, timing in sorted(running, key=lambda each: each[0].shares_fast_path):
                    if timing.reason is None:
                        plain = subject.shares_fast_path and not confirmed
                        with _noting_failure(timing):
                            special = "always_special" in tokenizer.features
                            right = corpus.encoder.encode_batch(texts, special) if special else expected
                            own = list(map(corpus.reference.encode, texts)) if plain else right
                            confirmed |= not (_compare(corpus, tokenizer, batch, own).mismatches or special)
                size += _size_in_bytes(texts)
                tokens += sum(map(len, expected))
            if size:
                sizes.append(File(path=str(path), bytes=size, tokens=tokens))
    return sizes


def _size_in_bytes(texts: Sequence[str]) -> int:
    return sum(len(text.encode(errors="surrogatepass")) for text in texts)


def _compare(
    corpus: _Corpus,
    subject: SubjectTokenizer,
    batch: Sequence[Document],
    expected: Sequence[object],
    threads: int | None = None,
    timed_run: str = "",
) -> Comparison:
    """Raises an error if the subject fails, or gives ids that are neither `expected` nor the plain reference's."""
    texts = [document.text for document in batch]
    op = in_shared_mode(ENCODE, subject)
    oracle = StoredAnswers({op: dict(zip(texts, expected, strict=True))})
    comparison = compare(oracle, subject, op, texts, digests_first=True, threads=threads)
    for gap in comparison.gaps:
        raise SubjectError(gap.detail)
    for index, _, actual in comparison.mismatches:
        place = f"the text that starts at {batch[index].file}, line {batch[index].line}"
        if isinstance(actual, Failure) and actual is not WRONG_DIGEST:
            raise SubjectError(f"It gave no ids for {place}: {actual.message}")
        if actual != corpus.reference.encode(texts[index], op.special):
            if timed_run:
                raise _WrongIds(f"Its ids for {place} were right at first, but wrong in {timed_run}.")
            raise _WrongIds(f"Its ids are wrong for {place}. `equivalence check --corpus` finds the cause.")
    return comparison


def _time(
    corpus: _Corpus, files: Sequence[File], subject: Subject, timing: Timing, threads: int | None
) -> None:
    """Times one fresh process of the subject on every file."""
    began = time.perf_counter()
    how = f"its batch call on {threads} thread(s)" if threads else "a later run"
    with subject.open() as session:
        _load(session, corpus.model, timing)
        # What an engine puts off until its first text is part of loading.
        session.encode(["a"], threads=threads)
        timing.load_seconds.append(time.perf_counter() - began)
        tokenizer, seconds = SubjectTokenizer(session, corpus.reference), []
        for file in files:
            seconds.append(0.0)
            size = 0
            for batch in corpus.batches(Path(file.path)):
                texts = [document.text for document in batch]
                expected = corpus.encoder.encode_batch(texts, "always_special" in session.features)
                seconds[-1] += _compare(corpus, tokenizer, batch, expected, threads, how).seconds
                timing.timed_inside &= session.timed
                size += _size_in_bytes(texts)
            if size != file.bytes:
                raise EquivalenceError(
                    f"{file.path} changed while it was being timed. Run the command again."
                )
    if threads:
        timing.batch_seconds[threads].append(sum(seconds))
    else:
        timing.seconds.append(seconds)


def _load(session: Session, model: Model, timing: Timing) -> None:
    identity = session.load(model)
    if isinstance(identity, Unsupported):
        raise _Refused(f"It does not take this model: {identity.reason}")
    timing.name, timing.version = identity.name, identity.version


@contextmanager
def _noting_failure(timing: Timing) -> Iterator[None]:
    """Records a subject's failure in place of its times, so that the others can go on."""
    try:
        yield
    except SubjectError as error:
        timing.reason, timing.wrong_ids = str(error), isinstance(error, _WrongIds)
        timing.refused = isinstance(error, _Refused) and not timing.name
        timing.seconds, timing.batch_seconds = [], {}


@contextmanager
def _watching_memory(session: Session, timing: Timing) -> Iterator[None]:
    """Samples the subject's peak memory. It is not used in a timed run, where it would take a core."""
    stop = threading.Event()

    def watch() -> None:
        with suppress(psutil.Error):
            root = psutil.Process(session.pid)
            for tick in itertools.count():
                last = stop.wait(_SAMPLE_SECONDS)
                # Listing descendants reads every process on the machine, so it is done seldom.
                if last or tick % 50 == 0:
                    tree = [root, *root.children(recursive=True)]
                timing.peak_bytes = max(timing.peak_bytes, sum(map(_resident_bytes, tree)))
                if last:
                    return

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        stop.set()
        watcher.join()


def _resident_bytes(process: psutil.Process) -> int:
    try:
        return process.memory_info().rss
    except psutil.Error:
        return 0
