"""Runs the items of a phase against one subject: batches, sweeps of characters, size series and reruns."""

from collections.abc import Sequence
from dataclasses import replace
from random import Random

from equivalence.compare.comparison import compare
from equivalence.compare.difference import Difference
from equivalence.compare.features import in_shared_mode, missing_feature, missing_features
from equivalence.compare.oracle import Oracle
from equivalence.compare.tokenizer import StoredAnswers, SubjectTokenizer
from equivalence.core.answer import Answer, Failure
from equivalence.core.case import ENCODE, Case, Encode, Input, Offsets, Operation, PreTokenize, RoundTrip
from equivalence.core.verdict import Topic, problem
from equivalence.errors import SubjectError
from equivalence.inputs.plan import Batch, Item, Questions, Rerun, SizeSeries, Sweep
from equivalence.run.joining import Joiner
from equivalence.run.results import PhaseResult
from equivalence.run.size_series import SeriesRunner
from equivalence.run.tally import Tally
from equivalence.subjects import GaveUp

# In one phase, this many differing rows of sweeps are asked again a character at a time.
_ROWS_TAKEN_APART = 600
_THREADS = 4
# Of one batch, about this many texts are decoded too.
_DECODED = 4100
_COUNTED_AS = {"decode": "decodings", "stream": "streams", "offsets": "offsets"}


class PhaseRunner:
    """Runs one phase against one subject. `excusable` says that known differences may accept what it finds."""

    def __init__(self, phase: str, oracle: Oracle, subject: SubjectTokenizer, *, excusable: bool) -> None:
        self._phase = phase
        self._oracle = oracle
        self._subject = subject
        self._series = SeriesRunner(excusable=excusable)
        self._joiner = Joiner(oracle.model)
        self._cases = 0
        self._rows_left = _ROWS_TAKEN_APART
        # The names of the operations on which the subject kept dying. Encoding can go on without them.
        self._given_up: set[str] = set()

    def run(self, item: Item, deadline: float | None) -> tuple[PhaseResult, SubjectError | None]:
        """Runs one item. Returns what that checked, and the error that cut it short, if any did."""
        required = getattr(item, "required", False)
        deadline = None if required else deadline
        tally, error = Tally(self._phase, self._oracle, self._subject, deadline, self._cases), None
        try:
            match item:
                case Batch():
                    self._batch(tally, item)
                case Sweep():
                    self._sweep(tally, item)
                case SizeSeries():
                    self._series.run(tally, item)
                case Rerun():
                    _rerun(tally, item)
                case Questions():
                    self._questions(tally, item)
        except SubjectError as raised:
            error = raised
        self._cases += tally.cases
        return replace(tally.result(), own_cases=tally.cases if required else 0), error

    def _batch(self, tally: Tally, batch: Batch) -> None:
        op = Encode(batch.special, batch.wrap)
        if not tally.can_ask(op, required=batch.required):
            return
        for texts in tally.within_budget(batch.texts):
            if not (batch.observe or batch.required):
                texts = self._joiner.compare_joined(tally, op, texts)
            comparison = tally.compare(op, texts)
            tally.cases += len(comparison.compared)
            if batch.observe and not batch.wrap:
                failed = {place for place, _, actual in comparison.mismatches if isinstance(actual, Failure)}
                encoded = [texts[place] for place in comparison.compared if place not in failed]
                if not batch.special:
                    self._observe(tally, PreTokenize(), encoded, "pieces compared")
                sample = encoded[:: 1 + len(encoded) // _DECODED]
                self._observe(tally, RoundTrip(batch.special), sample, "decodings compared")

    def _questions(self, tally: Tally, item: Questions) -> None:
        if gaps := missing_features(item.needs, self._oracle, self._subject):
            tally.gaps += gaps
        elif tally.can_ask(item.op, required=item.required):
            figure = f"{_COUNTED_AS[item.op.name]} compared"
            for inputs in tally.within_budget(item.inputs):
                compared = self._observe(tally, item.op, inputs, figure)
                if isinstance(item.op, Offsets) and self._subject.has_own_offsets:
                    # Spans are not compared where the ids are wrong. Those ids are the difference.
                    others = [inputs[place] for place in sorted(set(range(len(inputs))).difference(compared))]
                    tally.cases += len(tally.compare(Encode(item.op.special), others).compared)
            tally.cases += tally.coverage[figure]

    def _observe(self, tally: Tally, op: Operation, texts: Sequence[Input], figure: str) -> Sequence[int]:
        """Compares the answers to an operation other than encoding, and counts them under `figure`.

        Returns the places of the inputs that were compared.
        """
        if op.name in self._given_up or not tally.can_ask(op, required=True):
            return ()
        try:
            compared = tally.compare(op, texts).compared
        except GaveUp as error:
            self._given_up.add(op.name)
            tally.gaps.append(problem(str(error)))
            return ()
        tally.coverage[figure] += len(compared)
        return compared

    def _sweep(self, tally: Tally, sweep: Sweep) -> None:
        for rows in tally.within_budget(sweep.rows, lambda rows: sum(map(len, rows))):
            comparison = tally.compare(ENCODE, list(map(sweep.text, rows)), digests_first=True)
            # A row on which the subject failed is one case. If that failure is accepted, the diagnosis checks the rest.
            failed = {place for place, _, actual in comparison.mismatches if isinstance(actual, Failure)}
            tally.cases += sum(1 if place in failed else len(rows[place]) for place in comparison.compared)
            # A row that is taken apart stays a difference too: it may be more wrong than its characters are alone.
            wrong = [rows[place] for place, *_ in comparison.mismatches if place not in failed][
                : self._rows_left
            ]
            self._rows_left -= len(wrong)
            if characters := "".join(wrong):
                tally.compare(ENCODE, list(map(sweep.text, characters)), characters=characters)


def _rerun(tally: Tally, rerun: Rerun) -> None:
    """Asks for the same ids again and again, in other orders and other ways."""
    op = in_shared_mode(ENCODE, tally.oracle, tally.subject)
    expected: dict[str, Answer] = {}
    first: dict[str, Answer] = {}
    for part in tally.within_budget(rerun.texts):
        comparison = tally.compare(ENCODE, part)
        tally.cases += len(comparison.compared)
        compared = [part[place] for place in comparison.compared]
        expected |= zip(compared, tally.oracle.ask(op, compared), strict=True)
        first |= {part[place]: actual for place, _, actual in comparison.mismatches}
    first = expected | first
    texts = [text for text in first if Failure not in (type(first[text]), type(expected[text]))]
    oracle, subject = StoredAnswers({op: expected}), tally.subject

    def again(order: Sequence[str], how: str = "", threads: int | None = None) -> None:
        """Records the answers that are wrong, unless they were wrong in the same way the first time."""
        if tally.out_of_time():
            tally.over_budget += len(order)
            return
        tally.differences += (
            Difference(Case(order[place], op), actual, tally.phase, request=order, how=how)
            for place, _, actual in compare(oracle, subject, op, order, threads=threads).mismatches
            if actual != first[order[place]]
        )
        tally.cases += len(order)

    again([text for text in texts for _ in range(2)])
    again(texts[::-1])
    again(Random(rerun.seed).sample(texts, len(texts)))
    if "special" in subject.features & tally.oracle.features:
        # A cache that forgets whether special tokens were recognised answers the next round from this one.
        tally.cases += len(tally.compare(Encode(special=True), texts).compared)
        again(texts, "after the same text with special tokens recognised")
    if "batch" in subject.features:
        again(texts * 3, f"in a batch call on {_THREADS} threads", _THREADS)
    else:
        tally.gaps.append(missing_feature("batch"))
    if "pickle" not in subject.features:
        return
    if failure := subject.session.pickle():
        detail = f"The subject declares `pickle`, and failed at it ({failure.kind}): {failure.message}"
        tally.gaps.append(problem(detail, Topic.FEATURE))
    else:
        again(texts, "after the tokenizer was pickled and restored")
