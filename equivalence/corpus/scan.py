"""One model's pass over the corpus. Tasks end in any order, and are entered in the order of the files."""

import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from equivalence.corpus.digests import IdsDigest
from equivalence.corpus.journal import Journal
from equivalence.corpus.pools import Pool
from equivalence.corpus.tasks import Part, read_tasks
from equivalence.corpus.token_shift import TokenShift
from equivalence.corpus.worker import Job, TaskResult
from equivalence.fast.jit import Array
from equivalence.files import file_sha256
from equivalence.run.options import Options

# Digests are kept by subject's number, and the oracle's under this one.
ORACLE = -1
# The journal's records are the finished files by their numbers, and the progress under this one.
_PROGRESS = -1
# Tasks under way for each that can run, so that one slow task leaves no core idle.
_LOOK_AHEAD = 3


class FileRecord(NamedTuple):
    """A file that has been read to its end."""

    sha256: str
    # Empty if the file is another shard's. A digest is None where that side gave no ids for some document.
    digests: dict[int, str | None]
    documents: int
    tokens: int


@dataclass
class Progress:
    """The next file, and what is known of it if it has been begun."""

    file: int = 0
    chunks: int = 0
    sha256: str | None = None
    documents: int = 0
    digests: dict[int, IdsDigest] = field(default_factory=lambda: defaultdict(IdsDigest))
    # By subject, over all files.
    counts: dict[int, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    shifts: dict[int, TokenShift] = field(default_factory=lambda: defaultdict(TokenShift))


class Scan:
    """Reads the files into tasks, hands those to a pool, and enters their results in the journal."""

    def __init__(
        self, job: Job, files: Sequence[Path], options: Options, journal: Journal, resume: bool
    ) -> None:
        self._job = job
        self._files = files
        self._options = options
        self._journal = journal
        records = journal.records() if resume else {}
        progress = records.pop(_PROGRESS, None)
        self.progress: Progress = progress or Progress()
        self.finished: dict[int, FileRecord] = records if progress else {}
        if not self._can_resume():
            journal.clear()
            self.progress, self.finished = Progress(), {}
        self.resumed = self.progress.counts[0]["documents"]
        # By subject, why it could not go on.
        self.errors: dict[int, str] = {}

    def _can_resume(self) -> bool:
        begun = [record.sha256 for record in self.finished.values()]
        begun += filter(None, [self.progress.sha256])
        return 0 < len(begun) <= len(self._files) and all(
            file_sha256(path) == sha256 for path, sha256 in zip(self._files, begun, strict=False)
        )

    def run(self, pool: Pool, deadline: float | None) -> Iterator[TaskResult]:
        """Runs the tasks, and yields the result of each. However small the budget, the first task is done."""
        tasks = read_tasks(
            self._files, self._job.models, self._options, self.progress.file, self.progress.chunks
        )
        waiting: deque[tuple[list[Part], Callable[[], TaskResult]]] = deque()
        while live := [number for number in range(len(self._job.subjects)) if number not in self.errors]:
            room = pool.width() * (1 if deadline else _LOOK_AHEAD) - len(waiting)
            for _, task in zip(range(room), tasks, strict=False):
                waiting.append((task, pool.submit(task, live)))
            if not waiting:
                return
            task, outcome = waiting.popleft()
            self._enter(task, result := outcome())
            if deadline and time.monotonic() > deadline:
                tasks = iter(())
            yield result

    def _enter(self, task: Sequence[Part], outcome: TaskResult) -> None:
        progress = self.progress
        results = {number: result for number, result in outcome.results.items() if number not in self.errors}
        streams: dict[int, Sequence[Array | None]] = {ORACLE: outcome.streams}
        for number, result in results.items():
            progress.counts[number] += result.counts
            progress.shifts[number].add(result.shift)
            if result.error:
                self.errors[number] = result.error
            elif result.streams:
                streams[number] = result.streams
        records: dict[int, object] = {}
        for index, part in enumerate(task):
            progress.documents += sum(not chunk.continued for chunk in part.chunks)
            progress.chunks, progress.sha256 = part.read, part.sha256
            for number, stream in streams.items() if part.digested else ():
                progress.digests[number].update(stream[index])
            if part.last:
                digests = {
                    number: each.hex() for number, each in progress.digests.items() if number in streams
                }
                tokens = progress.digests[ORACLE].numbers - progress.documents
                record = FileRecord(part.sha256, digests, progress.documents, tokens)
                records[part.file] = self.finished[part.file] = record
                progress = self.progress = Progress(
                    part.file + 1, counts=progress.counts, shifts=progress.shifts
                )
        hits = ((number, hit) for number, result in results.items() for hit in result.hits)
        # From here on a subject misses tasks. An empty record of progress makes the next run start afresh.
        self._journal.enter(hits, records | {_PROGRESS: None if self.errors else progress})
