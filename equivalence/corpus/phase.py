"""The corpus phase of a check: each model in turn, with every core."""

import hashlib
import os
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack
from itertools import accumulate
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from equivalence.core.verdict import Gap, GapKind, Topic, problem
from equivalence.corpus.differences import Evidence
from equivalence.corpus.digests import Stored
from equivalence.corpus.journal import Journal, side_of
from equivalence.corpus.pools import Pool, local_pool
from equivalence.corpus.scan import ORACLE, Scan
from equivalence.corpus.tasks import readable_files, task_characters
from equivalence.corpus.worker import Job, Side
from equivalence.errors import EquivalenceError
from equivalence.formats.fingerprint import fingerprint
from equivalence.inputs.corpus import file_kind
from equivalence.inputs.phases import CORPUS
from equivalence.report.records import CorpusDigest, CorpusFile
from equivalence.run.lane import Run, Sessions
from equivalence.run.options import Options
from equivalence.run.pair import Pair
from equivalence.run.phase_runner import Tally
from equivalence.subjects import Subject
from equivalence.subjects.builds import own_build

_NAMED_FILES = 3


class Corpus:
    """Whatever can be refused without reading the files is refused on construction."""

    def __init__(self, options: Options, sides: Sequence[Subject]) -> None:
        self._options = options
        self._files = readable_files(options)
        self._offsets = list(accumulate((path.stat().st_size for path in self._files), initial=0))
        self._stored = Stored(Path(options.digests), options.field, self._files) if options.digests else None
        self._concurrent = all(side.concurrent for side in sides)
        self._journals: list[Journal] = []
        self.digests: list[CorpusDigest] = []
        self.files = [CorpusFile(path=path.as_posix(), bytes=path.stat().st_size) for path in self._files]
        if options.scheduler and not self._concurrent:
            raise EquivalenceError("A function cannot be run on a cluster. Name it as py:MODULE:FUNCTION.")

    def run(self, run: Run, rows: Sequence[Sequence[Pair]], seconds: float | None) -> None:
        end = None if seconds is None else time.monotonic() + seconds
        stored = {
            row[0].model_name: self._stored.of(row[0].facts.model)
            for row in rows
            if self._stored and not all(pair.refusal for pair in row)
        }
        with ExitStack() as stack:
            client = (
                stack.enter_context(_connect(self._options.scheduler)) if self._options.scheduler else None
            )
            for index, row in enumerate(rows):
                with Sessions() as sessions:
                    if pairs := sessions.admit(run, row):
                        now = time.monotonic()
                        deadline = None if end is None else now + (end - now) / (len(rows) - index)
                        self._model(run, pairs, sessions, client, deadline, stored.get(row[0].model_name))

    def close(self, *, completed: bool) -> None:
        """The results of a run that completed are never used again."""
        for journal in self._journals:
            journal.close(keep=not completed)

    def _model(
        self,
        run: Run,
        pairs: list[Pair],
        sessions: Sessions,
        client: Any,
        deadline: float | None,
        stored: Sequence[CorpusDigest] | None,
    ) -> None:
        started, model, oracle = time.monotonic(), pairs[0].facts.model, pairs[0].oracle_identity
        job = Job(
            model,
            [Side(pair.subject, pair.identity) for pair in pairs if pair.identity],
            Side(run.oracle, oracle) if run.oracle and oracle else None,
            digest_subjects=stored is not None,
        )
        sides = [*job.subjects, *filter(None, [job.oracle])]
        self._journals.append(journal := Journal(self._journal_name(job, sides)))
        resumable = self._options.resume or all(side.subject.engine for side in sides)
        scan = Scan(job, self._files, self._options, journal, resumable)
        try:
            with self._pool(job, sessions, client) as pool:
                for _ in scan.run(pool, deadline):
                    label = f"{model.name}: corpus, {scan.progress.counts[0]['tokens']:,} tokens"
                    self._options.progress(label, self._offsets[scan.progress.file], self._offsets[-1] or 1)
        except KeyboardInterrupt:
            advice = "Run the same command" if resumable else "If the subject stays as it is, add --resume"
            pairs[0].gaps.append(
                problem(f"The corpus was not finished. {advice} to go on from here.", Topic.CORPUS)
            )
            raise
        finally:
            for number, pair in enumerate(pairs):
                pair.tallies[CORPUS] = self._tally(scan, number, time.monotonic() - started)
            self._record_digests(scan, model.name, pairs)
        for number, pair in enumerate(pairs):
            if stored is not None:
                self._compare_with_stored(scan, journal, number, pair, stored)
            if number in scan.errors:
                run.abandoned.add(pair.subject.spec)
            self._hand_over(scan, journal, number, pair)

    def _hand_over(self, scan: Scan, journal: Journal, number: int, pair: Pair) -> None:
        tally = pair.tallies[CORPUS]
        pair.corpus = Evidence(journal, number, self._files, self._options)
        tally.differences = pair.corpus.first_page(in_oracle=False)
        tally.oracle_differences = pair.corpus.first_page(in_oracle=True)
        tally.finished = number not in scan.errors
        if not tally.finished:
            pair.gaps.append(problem(scan.errors[number], Topic.CORPUS))
        elif not tally.coverage["tokens compared"]:
            kind = GapKind.CHOSEN if self._options.shard else GapKind.PROBLEM
            detail = "No document of the corpus was compared: it holds no text that could be sent and gives tokens."
            tally.gaps[Gap(kind, Topic.NO_CASES, detail)] = None
        if tally.finished and (rest := self._files[scan.progress.file :]):
            detail = f"The budget ran out before the end of {_named(rest)}. Only whole files get a digest."
            tally.gaps[Gap(GapKind.CHOSEN, Topic.BUDGET, detail)] = None

    def _pool(self, job: Job, sessions: Sessions, client: Any) -> AbstractContextManager[Pool]:
        if client is None:
            return local_pool(
                job, sessions, (self._options.workers or os.cpu_count() or 1) if self._concurrent else 1
            )
        from equivalence.corpus.cluster import cluster_pool

        return cluster_pool(job, client)

    def _journal_name(self, job: Job, sides: Sequence[Side]) -> str:
        """Everything that results depend on, but for the files' contents, which a resumed run checks."""
        options = self._options
        facts = [
            own_build(),
            (job.model.name, fingerprint(job.model), bool(job.oracle), job.digest_subjects),
            [
                (subject.spec, it.name, it.version, sorted(it.features), subject.build)
                for subject, it in sides
            ],
            [path.absolute() for path in self._files],
            (options.field, options.shard, task_characters(options), options.timeout, options.memory),
        ]
        return hashlib.sha256(ascii(facts).encode()).hexdigest()[:40]

    def _tally(self, scan: Scan, number: int, seconds: float) -> Tally:
        counts = scan.progress.counts[number]
        tally = Tally(CORPUS, cases=counts["documents"], seconds=seconds)
        tally.coverage.update(
            {f"{name} compared": counts[name] for name in ("documents", "characters", "tokens")}
        )
        if counts["unsent"]:
            lacking = "the subject or the oracle lacks the `surrogates` feature"
            detail = f"{counts['unsent']:,} texts with lone surrogates were not sent: {lacking}."
            tally.gaps[Gap(GapKind.CHOSEN, Topic.FEATURE, detail, "surrogates", counts["unsent"])] = None
        if scan.resumed:
            tally.notes[f"Resumed an interrupted run, which had reached document {scan.resumed:,}."] = None
        return tally

    def _record_digests(self, scan: Scan, model: str, pairs: Sequence[Pair]) -> None:
        lacking = []
        for number, record in scan.finished.items():
            self.files[number] = replace(self.files[number], sha256=record.sha256)
            if ids_sha256 := record.digests.get(ORACLE):
                self.digests.append(
                    CorpusDigest(
                        model=model,
                        file=self._files[number].as_posix(),
                        file_sha256=record.sha256,
                        ids_sha256=ids_sha256,
                        read_as=file_kind(self._files[number]),
                        documents=record.documents,
                        tokens=record.tokens,
                    )
                )
            elif record.digests:
                lacking.append(self._files[number])
        for pair in pairs if lacking else ():
            note = f"There is no digest of {_named(lacking)}: the oracle gave no ids for some of the text."
            pair.tallies[CORPUS].notes[note] = None

    def _compare_with_stored(
        self, scan: Scan, journal: Journal, number: int, pair: Pair, stored: Sequence[CorpusDigest]
    ) -> None:
        """Where the stored ids are the reference's, the comparison with the reference has said everything."""
        by_content = {digest.file_sha256: digest.ids_sha256 for digest in stored}
        names = {digest.file for digest in stored}
        repeated, changed, new, moved = list[int](), list[Path](), list[Path](), list[Path]()
        for file, record in scan.finished.items():
            path, earlier = self._files[file], by_content.get(record.sha256)
            if number not in record.digests:
                continue
            if earlier is None:
                (changed if path.as_posix() in names else new).append(path)
            elif record.digests[number] == earlier:
                repeated.append(file)
            elif record.digests[ORACLE] != earlier:
                moved.append(path)
        journal.forget_files(side_of(number, in_oracle=False), repeated)
        pair.tallies[CORPUS].coverage["files with the stored ids"] = len(repeated)
        pair.tallies[CORPUS].notes[
            f"The corpus was compared with the digests in {self._options.digests}."
        ] = None
        pair.departs_from_stored = bool(moved)
        subject, report = f"{pair.subject.spec} on {pair.model_name}", self._options.digests
        for files, sentence in (
            (
                changed,
                f"The text has changed since {report} was made, so it cannot vouch for {_named(changed)}.",
            ),
            (new, f"{report} has no digest under {pair.model_name} for {_named(new)}."),
            (
                moved,
                f"{subject} does not give the ids stored in {report} for {_named(moved)}. Neither does the "
                "reference, so only the earlier engine can show where: name it with --oracle.",
            ),
        ):
            if files:
                pair.gaps.append(problem(sentence, Topic.CORPUS))
        contents, paths = {record.sha256 for record in scan.finished.values()}, set(self._files)
        if unread := [
            Path(d.file) for d in stored if d.file_sha256 not in contents and Path(d.file) not in paths
        ]:
            detail = f"{report} has digests of {_named(unread)}, which the corpus lacks, so those ids were not checked."
            pair.gaps.append(problem(detail, Topic.CORPUS))


def _connect(address: str) -> Any:
    try:
        from equivalence.corpus.cluster import connect
    except ImportError:
        raise EquivalenceError(
            "--scheduler needs Dask: pip install 'tokenizer-equivalence[cluster]'."
        ) from None
    return connect(address)


def _named(files: Sequence[Path]) -> str:
    more = f" and {len(files) - _NAMED_FILES:,} more" if len(files) > _NAMED_FILES else ""
    return ", ".join(path.as_posix() for path in files[:_NAMED_FILES]) + more
