"""Being slow is never a finding. The subjects' times are worked out from their texts, so nothing here waits."""

from collections import Counter
from functools import cache

import pytest
import regex

from equivalence import load
from equivalence.compare.difference import Difference
from equivalence.core.answer import Failure, FailureKind
from equivalence.core.case import ENCODE, Case
from equivalence.diagnose.fault_hypothesis import FaultHypothesis
from equivalence.diagnose.probe import SubjectProbe
from equivalence.fast import FastEncoder
from equivalence.faults.simulation import Simulation
from equivalence.inputs.derived.facts import ModelFacts
from equivalence.inputs.phases import PHASES
from equivalence.inputs.plan import SizeSeries
from equivalence.run.growth import too_slow
from equivalence.subjects import timeouts
from tests.fakes import BYTES

MODEL = load("cl100k")
# Letters, whitespace, or a run of anything else: enough of a split to say where the time goes.
PIECE = regex.compile(r"\p{L}+|\d{1,3}|\s+|[^\p{L}\d\s]+")
# The steps that a merge loop takes on a piece of this many bytes, with this many merges.
LOOPS = {
    "searches the piece for each merge": lambda size, merges: size * (merges + 1),
    "has a heap, and moves a list for each merge": lambda size, merges: merges * (30 + size / 3000),
}


@cache
def all_series():
    """Each series of the `sizes` phase. At each size, each text is a count of its pieces' bytes and merges."""
    encode = FastEncoder(MODEL).encode

    def work(text):
        sizes = {piece: (len(piece.encode()), count) for piece, count in Counter(PIECE.findall(text)).items()}
        return [(size, size - len(encode(piece)), count) for piece, (size, count) in sizes.items()]

    items = PHASES["sizes"].plan(ModelFacts(MODEL)).items
    return [
        (series, {size: list(map(work, series.texts_at(size))) for size in series.sizes})
        for series in items
        if isinstance(series, SizeSeries)
    ]


def late_texts(loop, seconds_per_step):
    """Yields each series and size at which a subject with this loop would miss its deadline."""
    limits = timeouts.RequestLimits(timeouts.DEFAULT_TIMEOUT)
    for series, steps in all_series():
        timings = []
        for size, texts in steps.items():
            if too_slow(timings, size, len(texts), patient=series.short_pieces):
                break
            total = 0
            for pieces in texts:
                length = sum(piece * count for piece, _, count in pieces)
                seconds = seconds_per_step * sum(
                    loop(piece, merges) * count for piece, merges, count in pieces
                )
                if seconds > limits.deadline(length, 1):
                    yield series.label, size
                limits.record(length, 1, seconds)
                total += seconds
            timings += [(size, total / len(texts))] if texts else []


@pytest.mark.parametrize("loop", LOOPS)
def test_a_correct_subject_is_sent_no_text_that_it_cannot_finish_in_time(loop):
    for seconds_per_step in (10 ** (power / 8) for power in range(-88, -47)):
        assert not list(late_texts(LOOPS[loop], seconds_per_step)), seconds_per_step


class SlowNearItsLimit:
    """Hangs on 50,000 characters or more, and takes three seconds for any long text below that."""

    busy_seconds = 0.0

    def ask(self, op, texts, timeout):
        (text,) = texts
        self.busy_seconds += 3 * (len(text) > 10_000)
        return [Failure(FailureKind.TIMEOUT, "no reply") if len(text) >= 50_000 else list(text.encode())]


def test_slow_answers_use_up_the_time_for_shrinking_a_hang():
    subject = SlowNearItsLimit()
    hang = Difference(Case("ab" * 40_000, ENCODE), Failure(FailureKind.TIMEOUT, "no reply"), "sizes")
    smallest = SubjectProbe(subject).shrunk(hang, FaultHypothesis(Simulation(BYTES)))
    assert 50_000 <= len(smallest.case.text) < 80_000
    assert subject.busy_seconds < 40


class SlowAndCrashing:
    """Crashes on 50,000 characters or more. Any other long text takes it six seconds, which is within the timeout."""

    busy_seconds = 0.0

    def __init__(self):
        self.failures = set()

    def ask(self, op, texts, timeout):
        (text,) = texts
        late = len(text) > 10_000 and (timeout or timeouts.DEFAULT_TIMEOUT) < 6
        kind = FailureKind.CRASH if len(text) >= 50_000 else FailureKind.TIMEOUT if late else None
        self.failures |= {kind} - {None}
        return [Failure(kind, "no reply") if kind else list(text.encode())]


def test_shrinking_a_crash_does_not_make_a_slow_subject_look_hung():
    subject = SlowAndCrashing()
    crash = Difference(Case("ab" * 40_000, ENCODE), Failure(FailureKind.CRASH, "no reply"), "sizes")
    smallest = SubjectProbe(subject).shrunk(crash, FaultHypothesis(Simulation(BYTES)))
    assert (len(smallest.case.text), subject.failures) == (50_000, {FailureKind.CRASH})


@pytest.mark.parametrize("model", ["o200k", "cl100k", "llama2"])
def test_no_long_text_is_in_two_series_since_a_subject_that_remembers_it_would_seem_quick(model):
    every = [
        item for item in PHASES["sizes"].plan(ModelFacts(load(model))).items if isinstance(item, SizeSeries)
    ]
    texts = Counter(
        text
        for one in every
        for text in {t for size in one.sizes if size > 10_000 for t in one.texts_at(size)}
    )
    assert [(text[:3], len(text)) for text, count in texts.items() if count > 1] == []
