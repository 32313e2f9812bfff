"""The corpus phase of a check: each model in turn, with every core."""

import hashlib
import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from itertools import accumulate
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from equivalence.compare.difference import Difference
from equivalence.compare.features import in_shared_mode, missing_features
from equivalence.core.case import ENCODE, Case
from equivalence.core.verdict import Gap, GapKind, Topic, problem
from equivalence.corpus.differences import CorpusDifferences
from equivalence.corpus.digests import StoredDigests, text_key, text_keys
from equivalence.corpus.journal import Hit, Journal, side_of
from equivalence.corpus.pools import Pool, local_pool
from equivalence.corpus.scan import ORACLE, Scan
from equivalence.corpus.tasks import readable_files, task_characters
from equivalence.corpus.worker import Job, Participant
from equivalence.errors import EquivalenceError
from equivalence.files import file_sha256
from equivalence.formats.fingerprint import fingerprint
from equivalence.inputs.corpus import file_kind
from equivalence.inputs.phases import CORPUS
from equivalence.report.corpus_change import shortened
from equivalence.report.records import CorpusChange, CorpusDigest, CorpusFile
from equivalence.run.options import Options
from equivalence.run.pair import Pair
from equivalence.run.results import CorpusResult, Loaded, PhaseResult, Preview
from equivalence.run.sessions import Sessions
from equivalence.run.shared import Run
from equivalence.subjects import Subject
from equivalence.subjects.builds import own_build

_NAMED_FILES = 3


class Corpus:
    """The corpus of one check. Construction raises every error that can be found without reading the files."""

    def __init__(self, options: Options, sides: Sequence[Subject]) -> None:
        self._options = options
        self._files = readable_files(options)
        self._offsets = list(accumulate((path.stat().st_size for path in self._files), initial=0))
        self._stored = (
            StoredDigests(Path(options.digests), options.field, self._files) if options.digests else None
        )
        self._concurrent = all(side.concurrent for side in sides)
        self._journals: list[Journal] = []
        self.digests: list[CorpusDigest] = []
        self.files = [CorpusFile(path=path.as_posix(), bytes=path.stat().st_size) for path in self._files]
        if options.scheduler and not self._concurrent:
            raise EquivalenceError("A function cannot be run on a cluster. Name it as py:MODULE:FUNCTION.")

    def stored_digests(self, rows: Sequence[Sequence[Pair]]) -> dict[str, list[CorpusDigest]]:
        """The earlier report's digests for each model. Raises an error if it has none for one of them."""
        return {row[0].model_name: self._stored.of(row[0].facts.model) for row in rows if self._stored}

    def run(
        self, run: Run, rows: Sequence[Sequence[Pair]], seconds: float | None, after_task: Callable[[], None]
    ) -> None:
        """Checks each model's pairs, and sends the results to the run. `seconds` is the budget for all of them."""
        rows = [
            kept for row in rows if (kept := [p for p in row if not run.wrong_everywhere[p.number].is_set()])
        ]
        end = None if seconds is None else time.monotonic() + seconds
        stored = self.stored_digests(rows)
        with ExitStack() as stack:
            client = (
                stack.enter_context(_connect(self._options.scheduler)) if self._options.scheduler else None
            )
            for index, row in enumerate(rows):
                with Sessions() as sessions:
                    if pairs := sessions.load(run, row):
                        now = time.monotonic()
                        deadline = None if end is None else now + (end - now) / (len(rows) - index)
                        self._model(
                            run, pairs, sessions, client, deadline, stored.get(row[0].model_name), after_task
                        )

    def close(self, *, completed: bool) -> None:
        """Closes the journals. They are kept only if the run did not complete, so that it can be resumed."""
        for journal in self._journals:
            journal.close(keep=not completed)

    def _model(
        self,
        run: Run,
        pairs: Mapping[Pair, Loaded],
        sessions: Sessions,
        client: Any,
        deadline: float | None,
        stored: Sequence[CorpusDigest] | None,
        after_task: Callable[[], None],
    ) -> None:
        first = next(iter(pairs))
        started, model, oracle = time.monotonic(), first.facts.model, pairs[first].oracle_identity
        job = Job(
            model,
            [Participant(pair.subject, loaded.identity) for pair, loaded in pairs.items()],
            Participant(run.oracle, oracle) if run.oracle and oracle else None,
            digest_subjects=stored is not None,
            stored_special=bool(self._stored and self._stored.always_special),
        )
        sides = [*job.subjects, *filter(None, [job.oracle])]
        self._journals.append(journal := Journal(self._journal_name(job, sides, stored)))
        resumable = self._options.resume or all(side.subject.built_in for side in sides)
        scan = Scan(job, self._files, self._options, journal, resumable)
        try:
            with self._pool(job, sessions, client) as pool:
                for task in scan.run(pool, deadline):
                    # With stored digests, a difference from the reference may yet turn out not to count.
                    for number, pair in enumerate(pairs if stored is None else ()):
                        if number in task.results:
                            run.send(pair, _preview(task.results[number].hits))
                    after_task()
                    label = f"{model.name}: corpus, {scan.progress.counts[0]['tokens']:,} tokens"
                    self._options.progress(label, self._offsets[scan.progress.file], self._offsets[-1] or 1)
        except KeyboardInterrupt:
            advice = "Run the same command" if resumable else "If the subject stays as it is, add --resume"
            run.send(
                first, problem(f"The corpus was not finished. {advice} to go on from here.", Topic.CORPUS)
            )
            raise
        finally:
            notes = self._record_digests(scan, model.name)
            for number, pair in enumerate(pairs):
                run.send(pair, self._counts(scan, job, number, time.monotonic() - started, notes))
        for number, pair in enumerate(pairs):
            departs = stored is not None and self._compare_with_stored(
                run, scan, journal, number, pair, stored
            )
            differences = CorpusDifferences(journal, number, self._files, self._options.update_known)
            change = self._change(run, scan, number, pair) if stored is None else None
            run.send(
                pair, CorpusResult(differences, departs, change), self._ending(scan, number, differences)
            )
            if number in scan.errors:
                run.abandoned[pair.subject.spec].set()
                run.send(pair, problem(scan.errors[number], Topic.CORPUS))

    def _change(self, run: Run, scan: Scan, number: int, pair: Pair) -> CorpusChange | None:
        """How one subject changes the corpus's tokens. None if it did not get to the end."""
        shift = scan.progress.shifts[number]
        if number in scan.errors:
            return None
        before, after = (
            side.file.model if side and side.file else pair.facts.model for side in (run.oracle, pair.subject)
        )
        change = shift.record(scan.progress.counts[number], before, after)
        return change if self._options.shard else shortened(change)

    def _ending(self, scan: Scan, number: int, differences: CorpusDifferences) -> PhaseResult:
        """The last part of one subject's result: its first differences, and what was left unread."""
        finished, gaps = number not in scan.errors, []
        if finished and not scan.progress.counts[number]["tokens"]:
            kind = GapKind.CHOSEN if self._options.shard else GapKind.PROBLEM
            detail = "No document of the corpus was compared: it holds no text that could be sent and gives tokens."
            gaps.append(Gap(kind, Topic.NO_CASES, detail))
        if finished and (rest := self._files[scan.progress.file :]):
            detail = f"The budget ran out before the end of {_named(rest)}. Only whole files get a digest."
            gaps.append(Gap(GapKind.CHOSEN, Topic.BUDGET, detail))
        return PhaseResult(
            CORPUS,
            gaps=gaps,
            differences=differences.first_page(in_oracle=False),
            oracle_differences=differences.first_page(in_oracle=True),
            finished=finished,
        )

    def _pool(self, job: Job, sessions: Sessions, client: Any) -> AbstractContextManager[Pool]:
        if client is None:
            return local_pool(
                job, sessions, (self._options.workers or os.cpu_count() or 1) if self._concurrent else 1
            )
        from equivalence.corpus.cluster import cluster_pool

        return cluster_pool(job, client)

    def _journal_name(
        self, job: Job, sides: Sequence[Participant], stored: Sequence[CorpusDigest] | None
    ) -> str:
        """A hash of everything that the results depend on, except the files' contents, which a resumed run checks."""
        options = self._options
        facts = [
            own_build(),
            (job.model.name, fingerprint(job.model), bool(job.oracle)),
            # The journal loses the differences of each file that has the stored ids.
            (stored, job.stored_special),
            [
                (subject.spec, it.name, it.version, sorted(it.features), subject.build)
                for subject, it in sides
            ],
            [path.absolute() for path in self._files],
            (options.field, options.shard, task_characters(options), options.timeout, options.memory),
        ]
        return hashlib.sha256(ascii(facts).encode()).hexdigest()[:40]

    def _counts(self, scan: Scan, job: Job, number: int, seconds: float, notes: Sequence[str]) -> PhaseResult:
        """How much has been compared for one subject."""
        counts, gaps = scan.progress.counts[number], list[Gap]()
        if job.oracle:
            sides = job.oracle.identity, job.subjects[number].identity
            gaps += missing_features(in_shared_mode(ENCODE, *sides).features, *sides)
        if counts["unsent"] and not gaps:
            lacking = "the subject or the oracle lacks the `surrogates` feature"
            detail = f"{counts['unsent']:,} texts with lone surrogates were not sent: {lacking}."
            gaps.append(Gap(GapKind.CHOSEN, Topic.FEATURE, detail, "surrogates", counts["unsent"]))
        resumed = [f"Resumed an interrupted run, which had reached document {scan.resumed:,}."] * bool(
            scan.resumed
        )
        return PhaseResult(
            CORPUS,
            cases=counts["documents"],
            seconds=seconds,
            coverage={f"{name} compared": counts[name] for name in ("documents", "characters", "tokens")},
            gaps=gaps,
            notes=[*resumed, *notes],
        )

    def _record_digests(self, scan: Scan, model: str) -> list[str]:
        """Keeps each finished file's digest for the report. Returns a note if some file has none."""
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
        note = f"There is no digest of {_named(lacking)}: the oracle gave no ids for some of the text."
        return [note] if lacking else []

    def _compare_with_stored(
        self, run: Run, scan: Scan, journal: Journal, number: int, pair: Pair, stored: Sequence[CorpusDigest]
    ) -> bool:
        """Compares each file's digest with the earlier report's.

        Drops the differences of the files that match, and reports those that are new or changed. Returns whether
        some file's stored ids are neither the subject's nor the reference's, so that no finding can show where.
        """
        by_content = {key: digest.ids_sha256 for digest in stored for key in text_keys(digest)}
        names = {digest.file for digest in stored}
        repeated, changed, new, moved = list[int](), list[Path](), list[Path](), list[Path]()
        for file, record in scan.finished.items():
            path = self._files[file]
            earlier = by_content.get(text_key(record.sha256, file_kind(path)))
            if number not in record.digests:
                continue
            if earlier is None:
                (changed if path.as_posix() in names else new).append(path)
            elif record.digests[number] == earlier:
                repeated.append(file)
            elif record.digests[ORACLE] != earlier:
                moved.append(path)
        journal.forget_files(side_of(number, in_oracle=False), repeated)
        note = f"The corpus was compared with the digests in {self._options.digests}."
        run.send(
            pair, PhaseResult(CORPUS, coverage={"files with the stored ids": len(repeated)}, notes=[note])
        )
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
                run.send(pair, problem(sentence, Topic.CORPUS))
        if absent := self._absent(scan, stored):
            detail = f"{report} has digests of {_named(absent)}, which the corpus lacks, so those ids were not checked."
            run.send(pair, problem(detail, Topic.CORPUS))
        if not (scan.finished or number in scan.errors or self._options.shard):
            detail = "No stored digest was compared: the budget ran out before the end of the first file."
            run.send(pair, problem(detail, Topic.CORPUS))
        return bool(moved)

    def _absent(self, scan: Scan, stored: Sequence[CorpusDigest]) -> list[Path]:
        """The stored files whose text is in no file of the corpus, except those that are reported as changed."""
        found = {
            self._files[file]: text_key(record.sha256, file_kind(self._files[file]))
            for file, record in scan.finished.items()
        }
        held, known = set(found.values()), {key for digest in stored for key in text_keys(digest)}
        changed = {path for path, key in found.items() if key not in known}
        unfinished = set(self._files).difference(found)
        excused = changed | unfinished
        absent = [each for each in stored if not text_keys(each) & held and Path(each.file) not in excused]
        if absent:
            # They may have moved to files that the run did not reach.
            held = {text_key(file_sha256(path), file_kind(path)) for path in unfinished}
        return [Path(each.file) for each in absent if not text_keys(each) & held]


def _preview(hits: Sequence[Hit]) -> Preview:
    own, oracles = (
        [Difference(Case(hit.text), hit.output, CORPUS) for hit in hits if hit.in_oracle == in_oracle]
        for in_oracle in (False, True)
    )
    return Preview(PhaseResult(CORPUS, differences=own, oracle_differences=oracles))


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
