"""What the threads of one check share. They change none of it: they signal with events, and report by a queue."""

from collections import defaultdict
from collections.abc import Sequence
from queue import SimpleQueue
from threading import Event

from equivalence.known.entries import Known, shipped_known
from equivalence.run.clock import Clock
from equivalence.run.options import Options
from equivalence.run.pair import Pair
from equivalence.run.results import PairResults, PhaseResult, Preview, Result, sample_of
from equivalence.subjects import Identity, Subject


class Run:
    """The settings of one check, its signals, and the queue for its results."""

    def __init__(
        self,
        options: Options,
        clock: Clock,
        pairs: Sequence[Pair],
        oracle: Subject | None,
        known: Sequence[Known],
    ) -> None:
        self.options = options
        self.clock = clock
        self.oracle = oracle
        self._known = known
        self._specs = list(dict.fromkeys(pair.subject.spec for pair in pairs))
        # Set when the whole run must end, as on Ctrl-C.
        self.stop = Event()
        # Cleared while the lanes are to pause.
        self.go_on = Event()
        self.go_on.set()
        # By spec: set when a subject would not start, or kept crashing or hanging. It gets no further model.
        self.abandoned = {spec: Event() for spec in self._specs}
        # By the pair's number: set when nearly all its ids are wrong. It gets no further phase.
        self.wrong_everywhere = {pair.number: Event() for pair in pairs}
        # By the pair's number: set when it has a difference, and so will be diagnosed.
        self.differs = {pair.number: Event() for pair in pairs}
        # Results with their pair's number, and the labels of finished steps.
        self.messages: SimpleQueue[tuple[int, Result | Preview] | str] = SimpleQueue()

    def send(self, pair: Pair, *results: Result | Preview) -> None:
        for result in results:
            self.messages.put((pair.number, result))
            if isinstance(result, PhaseResult) and result.differences:
                self.differs[pair.number].set()

    def step_done(self, label: str) -> None:
        self.messages.put(label)

    def entries(self, pair: Pair, identity: Identity) -> list[Known]:
        """Every known difference that may excuse the pair's subject: the user's, then the shipped ones."""
        return self.own_entries(pair, identity) + self.shipped_entries(pair, pair.subject, identity)

    def own_entries(self, pair: Pair, identity: Identity) -> list[Known]:
        """The entries of the user's known-difference file that are about this pair."""
        return self._about(self._known, pair.model_name, pair.subject, identity)

    def shipped_entries(self, pair: Pair, subject: Subject, identity: Identity) -> list[Known]:
        """The shipped known differences of `subject`, which is the pair's or the oracle.

        An entry that only the subject's own file declares is among them. It names its cause, and accepts nothing.
        """
        model = subject.file.model if subject.file else pair.facts.model
        entries = [entry for entry in shipped_known() if entry.is_declared_by(model)]
        return self._about(entries, pair.model_name, subject, identity)

    def _about(
        self, entries: Sequence[Known], model: str, subject: Subject, identity: Identity
    ) -> list[Known]:
        return [entry for entry in entries if entry.is_about(model, subject, identity, self._specs)]


class Collector:
    """Takes the results off a run's queue, and reports progress. Only the thread that started the run uses it."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._results: dict[int, list[Result]] = defaultdict(list)
        # By pair and phase, a sample of the differences that the early diagnosis has not taken yet.
        self._samples: dict[int, dict[str, PhaseResult]] = defaultdict(dict)
        self._steps_done = 0
        self.steps = 0

    def collect(self) -> None:
        """Files whatever has been sent since the last call."""
        while not self._run.messages.empty():
            message = self._run.messages.get()
            if not isinstance(message, str):
                self._file(*message)
            elif not self._run.stop.is_set():
                self._steps_done += 1
                self._run.options.progress(message, self._steps_done, self.steps)

    def results_of(self, pair: Pair) -> PairResults:
        self.collect()
        return PairResults(pair, tuple(self._results[pair.number]))

    def take_sample(self, pair: Pair) -> list[PhaseResult]:
        """Some of the differences that each phase has found since the last call."""
        return list(self._samples.pop(pair.number, {}).values())

    def _file(self, number: int, result: Result | Preview) -> None:
        if not isinstance(result, Preview):
            self._results[number].append(result)
        part = result.part if isinstance(result, Preview) else result
        if isinstance(part, PhaseResult) and (part.differences or part.oracle_differences):
            earlier = self._samples[number].get(part.phase, PhaseResult(part.phase))
            self._samples[number][part.phase] = PhaseResult(
                part.phase,
                differences=sample_of([*earlier.differences, *part.differences]),
                oracle_differences=sample_of([*earlier.oracle_differences, *part.oracle_differences]),
            )
