"""`equivalence.check`: run the phases, judge the differences, and report."""

import gc
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import replace
from functools import partial
from itertools import count, product
from os import PathLike, fspath
from pathlib import Path
from threading import Event
from typing import Any

from equivalence.commands.diff import DEFAULT_SUBJECTS
from equivalence.core.verdict import problem
from equivalence.diagnose.known_entries import Ledger
from equivalence.errors import SubjectError, full_disk_as_error
from equivalence.formats import embedded, load
from equivalence.inputs.depth import Depth
from equivalence.inputs.derived.facts import ModelFacts
from equivalence.inputs.fixtures import load_fixtures
from equivalence.inputs.fixtures.model_names import fixtures_for, unmatched_names
from equivalence.inputs.phases import PHASES, PhaseGroup
from equivalence.known.entries import Known, known_hash, read_known, shipped_known
from equivalence.model import Model
from equivalence.report.records import Report
from equivalence.run.diagnosing import Judge
from equivalence.run.lane import Lane, Run
from equivalence.run.matrix import FLAGSHIPS, deepen_first_models, share_heavy_phases, with_vocabulary
from equivalence.run.options import Options
from equivalence.run.pair import Pair
from equivalence.run.summary import summarize
from equivalence.subjects import ProcessGroup, process_group, resolve

ModelSpec = str | PathLike[str] | Model
SubjectSpec = str | Callable[[str], Sequence[int]]


_SHARED_LANES = 8


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a check. `report` holds what was checked until then, marked incomplete."""

    def __init__(self, report: Report) -> None:
        self.report = report


def check(
    model: ModelSpec | Sequence[ModelSpec] | None = None,
    subject: SubjectSpec | Sequence[SubjectSpec] | None = None,
    **options: Any,
) -> Report:
    """Compare subjects with the reference. See `Options` for the keywords, and `Report.passed` for the verdict.

    With no model, every embedded one is checked; with no subject, tiktoken and tokenizers are.
    """
    models = [model] if isinstance(model, str | PathLike | Model) else list(model or ())
    subjects = [subject] if isinstance(subject, str) or callable(subject) else list(subject or ())
    # A run makes millions of short lists, which at the usual threshold are searched for cycles again and again.
    thresholds = gc.get_threshold()
    gc.set_threshold(500_000)
    try:
        with full_disk_as_error(), process_group() as processes:
            return _Check(models, subjects, Options(**options)).run(processes)
    finally:
        gc.set_threshold(*thresholds)


class _Check:
    def __init__(
        self, models: Sequence[ModelSpec], subjects: Sequence[SubjectSpec], options: Options
    ) -> None:
        self._started = time.monotonic()
        self._options = options
        self._models_named, self._subjects_named = bool(models), bool(subjects)
        limited = partial(resolve, timeout=options.timeout, memory=options.memory)
        self._subjects = list(map(limited, dict.fromkeys(subjects or DEFAULT_SUBJECTS)))
        self._oracle = None if options.oracle in (None, "reference") else limited(options.oracle)
        known = Path(options.known) if options.known else None
        entries = read_known(known) if known and (known.exists() or not options.update_known) else []
        self._known_sha256 = known_hash(known) if known and entries else None
        self._ledger = Ledger(entries, [subject.spec for subject in self._subjects])
        self._corpus = None
        if options.corpus:
            from equivalence.corpus.phase import Corpus

            self._corpus = Corpus(options, [*self._subjects, *filter(None, [self._oracle])])
        self._model_args: dict[str, list[str]] = {}
        self._rows = self._pairs(models)
        self._steps_done, self._steps = count(1), 0
        self._run = Run(options, self._oracle, Event(), set(), self._step, self._known_of)

    def _known_of(self, pair: Pair) -> list[Known]:
        assert pair.identity
        entries = [*self._ledger.entries, *shipped_known()]
        return [
            e for e in entries if e.is_about(pair.model_name, pair.subject, pair.identity, self._ledger.specs)
        ]

    def _pairs(self, specs: Sequence[ModelSpec]) -> list[list[Pair]]:
        options = self._options
        fixtures = load_fixtures(options.fixtures) if options.fixtures else []
        rows: list[list[Pair]] = []
        for spec in dict.fromkeys(specs) or dict.fromkeys(
            f"embedded:{name}" for name in (*FLAGSHIPS, *embedded.names())
        ):
            model = load(
                spec,
                pattern=options.pattern,
                dialect=options.dialect,
                special_tokens=options.special_tokens or None,
            )
            word = fspath(
                spec.origin.folder or spec.origin.path or spec.name if isinstance(spec, Model) else spec
            )
            if model.name in self._model_args:
                model = replace(model, name=f"{word} ({len(rows) + 1})" if word in self._model_args else word)
            self._model_args[model.name] = [word, *options.model_flags]
            embedded_depth = Depth.THOROUGH if model.name in FLAGSHIPS else Depth.QUICK
            facts = ModelFacts(
                with_vocabulary(model),
                seed=options.seed,
                depth=Depth.EXHAUSTIVE if specs else embedded_depth,
                fixtures=fixtures_for(model, fixtures),
            )
            rows.append([Pair(facts, subject, options.chosen_phases) for subject in self._subjects])
        self._fixture_gaps = list(unmatched_names([row[0].facts.model for row in rows], fixtures))
        return rows

    def _step(self, label: str) -> None:
        self._options.progress(label, next(self._steps_done), self._steps)

    def _lanes(self) -> Iterable[Lane]:
        """A large model has several lanes. Small ones share a lane, since starting a process costs as much."""
        large = [row for row in self._rows if row[0].facts.depth is Depth.EXHAUSTIVE]
        small = [row for row in self._rows if row[0].facts.depth < Depth.EXHAUSTIVE]
        for row, group in product(large, PhaseGroup):
            yield Lane(self._run, [row], [name for name, phase in PHASES.items() if phase.group is group])
        for lane in range(_SHARED_LANES):
            yield Lane(self._run, small[lane::_SHARED_LANES], list(PHASES))

    def _judge(self, pair: Pair) -> None:
        try:
            Judge(self._run, pair, self._ledger, self._model_args[pair.model_name]).judge()
        except SubjectError as error:
            pair.gaps.append(problem(str(error)))
        self._step(f"{pair.model_name}: diagnosing")

    def _work(self, pool: ThreadPoolExecutor, threads: int) -> None:
        def everywhere(tasks: Iterable[Callable[[], object]]) -> None:
            running = {pool.submit(task) for task in tasks}
            while running:
                # Ctrl-C may reach another thread, which does not end a wait that has no timeout.
                done, running = wait(running, timeout=0.2, return_when=FIRST_EXCEPTION)
                for future in done:
                    future.result()

        if not self._models_named:
            everywhere(
                partial(share_heavy_phases, self._run, column) for column in zip(*self._rows, strict=True)
            )
            deepen_first_models(self._rows)
        rows = self._rows
        lanes = [lane for lane in self._lanes() if lane.steps]
        self._steps = sum(lane.steps for lane in lanes) + sum(
            not pair.refusal for row in rows for pair in row
        )
        budget = self._options.budget
        if self._corpus:
            budget = budget / 2 if budget and lanes else budget
            self._corpus.run(self._run, rows, budget)
        seconds = budget * min(threads / max(len(lanes), 1), 1) if budget else None
        everywhere(partial(lane.run, seconds) for lane in lanes)
        everywhere(
            partial(self._judge, pair) for row in rows for pair in row if pair.identity and not pair.refusal
        )

    def run(self, processes: ProcessGroup) -> Report:
        sides = filter(None, (*self._subjects, self._oracle))
        threads = self._options.threads if all(side.concurrent for side in sides) else 1
        pool = ThreadPoolExecutor(
            threads, thread_name_prefix="equivalence", initializer=processes.adopt_thread
        )
        try:
            self._work(pool, threads)
        except BaseException as error:
            self._run.stop.set()
            pool.shutdown(wait=False, cancel_futures=True)
            processes.stop()
            if self._corpus:
                self._corpus.close(completed=False)
            if isinstance(error, KeyboardInterrupt):
                raise Interrupted(self._report(complete=False)) from None
            raise
        pool.shutdown()
        if self._corpus:
            self._corpus.close(completed=True)
        if self._options.update_known and self._options.known:
            from equivalence.known.update import update_known

            update_known(Path(self._options.known), self._ledger.stale, self._ledger.accepted)
        return self._report(complete=True)

    def _report(self, *, complete: bool) -> Report:
        return summarize(
            [pair for row in self._rows for pair in row],
            self._options,
            self._oracle,
            models_named=self._models_named,
            subjects_named=self._subjects_named,
            complete=complete,
            seconds=time.monotonic() - self._started,
            run_gaps=self._fixture_gaps,
            known_sha256=self._known_sha256,
            digests=self._corpus.digests if self._corpus else (),
            corpus=self._corpus.files if self._corpus else (),
        )
