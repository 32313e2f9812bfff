"""`equivalence.check`: runs the phases, diagnoses the differences, and returns the report."""

import gc
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import replace
from functools import partial
from itertools import count, product
from os import PathLike, fspath
from pathlib import Path
from typing import Any, TypeVar

from more_itertools import consume, map_reduce, partition

from equivalence.errors import EquivalenceError, full_disk_as_error
from equivalence.formats import embedded, load
from equivalence.inputs.depth import Depth
from equivalence.inputs.derived.facts import ModelFacts
from equivalence.inputs.fixtures import Fixture, load_fixtures
from equivalence.inputs.fixtures.model_names import fixtures_for, unmatched_names
from equivalence.inputs.phases import PHASES, PhaseGroup
from equivalence.known.entries import known_hash, read_known
from equivalence.known.update import update_known
from equivalence.model import Model
from equivalence.report.records import Report
from equivalence.run.clock import Clock
from equivalence.run.diagnosing import diagnose_pair, load_for_diagnosis
from equivalence.run.early import EarlyDiagnosis, StopEarly
from equivalence.run.lane import Lane
from equivalence.run.matrix import FLAGSHIPS, divided, pairs_that_load
from equivalence.run.options import Options
from equivalence.run.pair import Pair
from equivalence.run.pattern_vocabulary import with_vocabulary
from equivalence.run.planning_ahead import planning_ahead
from equivalence.run.results import Diagnosed
from equivalence.run.sessions import Sessions
from equivalence.run.shared import Collector, Run
from equivalence.run.summary import RunFacts, summarize
from equivalence.run.undiagnosed import what_is_known
from equivalence.subjects import ProcessGroup, Subject, default_subjects, process_group, resolve

ModelSpec = str | PathLike[str] | Model
SubjectSpec = str | PathLike[str] | Callable[[str], Sequence[int]]
Value = TypeVar("Value")

# Small models are dealt out to this many lanes, since starting a process costs as much as checking one of them.
_SHARED_LANES = 8
# In a run of up to this many pairs, the processes for all their diagnoses may be kept waiting at once.
_LOADED_AHEAD = 8


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a check. `report` holds what was checked until then, marked incomplete."""

    def __init__(self, report: Report) -> None:
        self.report = report


def check(
    model: ModelSpec | Sequence[ModelSpec] | None = None,
    subject: SubjectSpec | Sequence[SubjectSpec | Subject] | None = None,
    **options: Any,
) -> Report:
    """Compares subjects with the reference. See `Options` for the keywords, and `Report.passed` for the verdict.

    With no model, every embedded one is checked; with no subject, the engines that read the models are.
    """
    models = [model] if isinstance(model, str | PathLike | Model) else list(model or ())
    subjects = [subject] if isinstance(subject, str | PathLike) or callable(subject) else list(subject or ())
    # A run makes millions of short lists, which at the usual threshold are searched for cycles again and again.
    thresholds = gc.get_threshold()
    gc.set_threshold(500_000)
    try:
        with full_disk_as_error(), process_group() as processes:
            return _Check(models, subjects, Options(**options)).run(processes)
    finally:
        gc.set_threshold(*thresholds)


class _Check:
    """One call of `check`. Only the calling thread uses it; the work runs on a pool and sends results back."""

    def __init__(
        self, models: Sequence[ModelSpec], subjects: Sequence[SubjectSpec | Subject], options: Options
    ) -> None:
        clock = Clock(options.budget)
        self._options = options
        self._models_named, self._subjects_named = bool(models), bool(subjects)
        limited = partial(
            resolve, timeout=options.timeout, memory=options.memory, load_options=options.load_options
        )
        # The default subjects depend on the models, which are then loaded first.
        self._loaded = {spec: load(spec, **options.load_options) for spec in (() if subjects else models)}
        subjects = subjects or default_subjects([*self._loaded.values()])
        self._subjects = list(map(limited, dict.fromkeys(subjects)))
        oracle = None if options.oracle in (None, "reference") else limited(options.oracle)
        sides = [*self._subjects, *filter(None, [oracle])]
        for side in sides:
            if side.file and not models:
                raise EquivalenceError(f"{side.spec!r} runs one model. Name the MODEL to compare it with.")
        # A function is called from one thread at a time.
        self._concurrent = all(side.concurrent for side in sides)
        known = Path(options.known) if options.known else None
        entries = read_known(known) if known and (known.exists() or not options.update_known) else []
        self._known_sha256 = known_hash(known) if known and entries else None
        self._corpus = None
        if options.corpus:
            from equivalence.corpus.phase import Corpus

            self._corpus = Corpus(options, sides)
        fixtures = load_fixtures(options.fixtures) if options.fixtures else []
        # One row for each model, with a pair for each subject.
        self._rows = list(self._pair_up(models, fixtures))
        self._fixture_gaps = list(unmatched_names([row[0].facts.model for row in self._rows], fixtures))
        self._run = Run(options, clock, self._pairs, oracle, entries)
        # By the pair's number, the processes in which it is diagnosed.
        self._fresh = {pair.number: Sessions() for pair in self._pairs}
        self._collector = Collector(self._run)
        self._early = EarlyDiagnosis(self._run, self._collector, models_named=self._models_named)

    @property
    def _pairs(self) -> list[Pair]:
        return [pair for row in self._rows for pair in row]

    def run(self, processes: ProcessGroup) -> Report:
        threads = self._options.threads if self._concurrent else 1
        pool = ThreadPoolExecutor(
            threads, thread_name_prefix="equivalence", initializer=processes.adopt_thread
        )
        try:
            self._work(pool, threads)
        except BaseException as error:
            self._run.stop.set()
            self._run.go_on.set()
            pool.shutdown(wait=False, cancel_futures=True)
            processes.stop()
            if self._corpus:
                self._corpus.close(completed=False)
            if isinstance(error, StopEarly):
                return self._report(complete=True, stopped=str(error))
            if isinstance(error, KeyboardInterrupt):
                raise Interrupted(self._report(complete=False)) from None
            raise
        pool.shutdown()
        for sessions in self._fresh.values():
            sessions.close()
        if self._corpus:
            self._corpus.close(completed=True)
        if self._options.update_known and self._options.known:
            parts = [
                part for pair in self._pairs for part in self._collector.results_of(pair).of_kind(Diagnosed)
            ]
            update_known(
                Path(self._options.known),
                [entry for part in parts for entry in part.outdated],
                [entry for part in parts for entry in part.accepted],
            )
        return self._report(complete=True)

    def _pair_up(self, specs: Sequence[ModelSpec], fixtures: Sequence[Fixture]) -> Iterator[list[Pair]]:
        """Loads each model, and yields its pairs."""
        options, numbers, names = self._options, count(), set[str]()
        for spec in dict.fromkeys(specs or [f"embedded:{name}" for name in (*FLAGSHIPS, *embedded.names())]):
            model = self._loaded.get(spec) or load(spec, **options.load_options)
            word = fspath(
                spec.origin.folder or spec.origin.path or spec.name if isinstance(spec, Model) else spec
            )
            if model.name in names:
                model = replace(model, name=f"{word} ({len(names) + 1})" if word in names else word)
            names.add(model.name)
            embedded_depth = Depth.THOROUGH if model.name in FLAGSHIPS else Depth.QUICK
            facts = ModelFacts(
                with_vocabulary(model),
                seed=options.seed,
                depth=Depth.EXHAUSTIVE if specs else embedded_depth,
                fixtures=fixtures_for(model, fixtures),
            )
            phases = tuple(
                name
                for name in options.chosen_phases
                if name not in PHASES or PHASES[name].applies_to(facts.model)
            )
            args = (word, *options.model_flags)
            depths = {subject.spec: min(facts.depth, self._depth_for(subject)) for subject in self._subjects}
            at = {depth: facts.at_depth(depth) for depth in depths.values()} | {facts.depth: facts}
            yield [Pair(next(numbers), at[depths[each.spec]], args, each, phases) for each in self._subjects]

    def _depth_for(self, subject: Subject) -> Depth:
        """The greatest depth at which a subject is checked."""
        usual = Depth.THOROUGH if subject.built_in and subject.built_in.slow else Depth.EXHAUSTIVE
        return self._options.audit.depths.get(subject.spec, usual)

    def _work(self, pool: ThreadPoolExecutor, threads: int) -> None:
        run, results_of = self._run, self._collector.results_of
        if not self._models_named:
            columns = zip(*self._rows, strict=True)
            self._rows = divided(
                self._rows, self._on(pool, (partial(pairs_that_load, run, c) for c in columns))
            )
        rows = [
            kept for row in self._rows if (kept := [pair for pair in row if not results_of(pair).refusal])
        ]
        if self._corpus:
            # Digests of another model are refused now, and not after all the phases have run.
            self._corpus.stored_digests(rows)
        pairs = [pair for row in rows for pair in row]
        lanes = [lane for lane in self._lanes(rows) if lane.steps]
        self._collector.steps = sum(lane.steps for lane in lanes) + len(pairs)
        take_turn = partial(self._early.take_turn, self._pairs)
        if (seconds := run.clock.seconds_for_cases()) is not None:
            seconds *= (0.5 if self._corpus else 1) * min(threads / max(len(lanes), 1), 1)
        if self._concurrent:
            tasks = [partial(consume, lane.run(seconds)) for lane in lanes]
            # These are run by the threads that fall idle while the last lanes finish.
            if len(pairs) <= _LOADED_AHEAD:
                tasks += (partial(load_for_diagnosis, run, pair, self._fresh[pair.number]) for pair in pairs)
            with planning_ahead(pairs if threads > 1 else []):
                self._on(pool, tasks, take_turn)
        else:
            for items in (lane.run(seconds) for lane in lanes):
                while self._on(pool, [partial(next, items, False)])[0]:
                    take_turn()
        if self._corpus:
            self._corpus.run(
                run,
                rows,
                run.clock.seconds_for_cases(),
                take_turn if self._concurrent else self._collector.collect,
            )
        ran = [results for results in map(results_of, self._pairs) if results.loaded]
        # The longest diagnoses start first, so that the others run while those wait for their subjects.
        ran.sort(key=lambda results: -sum(len(phase.differences) for phase in results.phases.values()))
        diagnoses = (partial(diagnose_pair, run, each, self._fresh[each.pair.number]) for each in ran)
        self._on(pool, diagnoses, self._early.stop_if_asked)

    def _lanes(self, rows: Sequence[Sequence[Pair]]) -> Iterator[Lane]:
        """A model that is checked in full has a lane for each group of phases. The other models share lanes."""
        # The subjects of one lane get the same texts, so those that are checked at another depth go apart.
        rows = [part for row in rows for part in map_reduce(row, lambda pair: pair.facts.depth).values()]
        small, large = map(
            list, partition(lambda row: self._models_named or row[0].facts.depth is Depth.EXHAUSTIVE, rows)
        )
        # The quick phases find most faults, so they go first.
        phases = sorted(PHASES, key=lambda name: PHASES[name].tested_parts is not None)
        if self._models_named and any(row[0].facts.depth is Depth.EXHAUSTIVE for row in large):
            # Subjects that get only a sample, such as transformers in an audit, take seconds to load. The other
            # lanes keep the cores busy, so these have one lane and load once.
            yield from (
                Lane(self._run, [row], phases) for row in large if row[0].facts.depth < Depth.EXHAUSTIVE
            )
            large = [row for row in large if row[0].facts.depth is Depth.EXHAUSTIVE]
        for group, row in product(PhaseGroup, large):
            yield Lane(self._run, [row], [name for name in phases if PHASES[name].group is group])
        for lane in range(_SHARED_LANES):
            yield Lane(self._run, small[lane::_SHARED_LANES], phases)

    def _on(
        self,
        pool: ThreadPoolExecutor,
        tasks: Iterable[Callable[[], Value]],
        meanwhile: Callable[[], None] | None = None,
    ) -> list[Value]:
        """Runs tasks on the pool, and returns their values. It collects results and calls `meanwhile` as it waits."""
        futures = [pool.submit(task) for task in tasks]
        running = set(futures)
        while running:
            # Ctrl-C may reach another thread, which would not end a wait that has no timeout.
            done, running = wait(running, timeout=0.05, return_when=FIRST_EXCEPTION)
            self._collector.collect()
            for future in done:
                future.result()
            if running and meanwhile:
                meanwhile()
        return [future.result() for future in futures]

    def _report(self, *, complete: bool, stopped: str | None = None) -> Report:
        for pair in self._pairs:
            results = self._collector.results_of(pair)
            waiting = [each for part in self._collector.take_sample(pair) for each in part.differences]
            self._run.send(
                pair, *what_is_known(self._run, results, self._early.findings[pair.number], waiting)
            )
        facts = RunFacts(
            options=self._options,
            oracle=self._run.oracle,
            models_named=self._models_named,
            subjects_named=self._subjects_named,
            complete=complete,
            stopped=stopped,
            seconds=self._run.clock.elapsed,
            gaps=self._fixture_gaps,
            known_sha256=self._known_sha256,
            digests=self._corpus.digests if self._corpus else (),
            corpus=self._corpus.files if self._corpus else (),
        )
        return summarize(list(map(self._collector.results_of, self._pairs)), facts)
