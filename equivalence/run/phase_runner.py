"""One subject's process, compared with the oracle on whatever a phase hands it."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from random import Random

from equivalence.compare.difference import Difference, is_fatal
from equivalence.compare.features import missing_feature
from equivalence.compare.oracle import Oracle
from equivalence.compare.tokenizer import ask, case_of, unobserved
from equivalence.core.case import Case, Op, Output, has_surrogates
from equivalence.core.verdict import Gap, GapKind, Topic, problem
from equivalence.faults.fault import Applied
from equivalence.inputs.plan import Batch, Item, Rerun, SizeSeries, Sweep
from equivalence.run.growth import too_slow
from equivalence.subjects import Failure, FailureKind, GaveUp, Session

# Rows of sweeps that are taken apart character by character. Further rows count as one case each.
_UNPACKED_ROWS = 600
_THREADS = 4
# Of one batch, about this many texts are decoded too.
_DECODED = 4100
# Explaining a difference in a million characters takes long, and says nothing that one of this size has not.
_SETTLED_SIZE = 1000


@dataclass
class Tally:
    """What one phase has checked of one subject so far."""

    phase: str
    cases: int = 0
    seconds: float = 0.0
    coverage: Counter[str] = field(default_factory=Counter)
    inputs: str | None = None
    gaps: dict[Gap, None] = field(default_factory=dict)
    notes: dict[str, None] = field(default_factory=dict)
    differences: list[Difference] = field(default_factory=list)
    # Where `--oracle` departs from the reference, among the cases on which it failed or the subject differs.
    oracle_differences: list[Difference] = field(default_factory=list)
    over_budget: int = 0
    unpacked_rows: int = 0
    finished: bool = False


class PhaseRunner:
    def __init__(
        self, session: Session, features: frozenset[str], oracle: Oracle, tally: Tally, *, excusable: bool
    ) -> None:
        """Unless differences are `excusable` by a file of known ones, the first one settles the verdict."""
        self._excusable = excusable
        self._stopped_series = 0
        self._session = self.session = session
        self._features = features & oracle.features if oracle.features is not None else features
        self._own_features = features
        self._oracle = oracle
        self._tally = self.tally = tally
        self._deadline: float | None = None

    def run(self, item: Item, deadline: float | None) -> None:
        self._deadline = None if getattr(item, "required", False) else deadline
        started, found = time.monotonic(), len(self._tally.differences)
        self._session.take_failures()
        try:
            match item:
                case Batch():
                    self._batch(item)
                case Sweep():
                    self._sweep(item)
                case SizeSeries():
                    self._series(item)
                case Rerun():
                    self._rerun(item)
            self._record_other_failures(found)
        finally:
            self._tally.seconds += time.monotonic() - started

    def _record_other_failures(self, found: int) -> None:
        """Records the failures of requests that no comparison looked at, such as one that timed the subject."""
        recorded = {d.case for d in self._tally.differences[found:] if d.failure}
        for failed in self._session.take_failures():
            if (case := case_of(failed)) and case not in recorded:
                self._tally.differences.append(Difference(case, failed.failure, self._tally.phase))

    def hopeless(self, accepted: Sequence[Applied]) -> bool:
        """Whether nearly every text has nearly all its ids wrong, even with the `accepted` faults allowed for."""
        differences = [
            d for d in self._tally.differences[-20:] if d.case.op is Op.ENCODE and isinstance(d.actual, list)
        ]
        if len(differences) < 10 or len(self._tally.differences) < 0.8 * self._tally.cases:
            return False
        try:
            expected = self._oracle.reference.with_faults(accepted).answers([d.case for d in differences])
        except Exception:  # the entry's parameters are nonsense, which replaying it will report
            return False
        pairs = [
            (set(ids), d.actual)
            for ids, d in zip(expected, differences, strict=True)
            if isinstance(ids, list)
        ]
        right = sum(len(ids.intersection(actual)) for ids, actual in pairs if isinstance(actual, list))
        return 2 * right < sum(len(ids) for ids, _ in pairs)

    def _has(self, feature: str, *, matters: bool = True) -> bool:
        if feature not in self._features and matters:
            self._tally.gaps[missing_feature(feature, in_oracle=feature in self._own_features)] = None
        return feature in self._features

    def _can(self, kind: Case, required: bool) -> bool:
        model = self._oracle.reference.model
        has_special = required or any(token.special for token in model.added_tokens)
        has_wrap = required or bool(model.prefix_ids or model.suffix_ids)
        return (not kind.special or self._has("special", matters=has_special)) and (
            not kind.wrap or self._has("wrap", matters=has_wrap)
        )

    def _out_of_time(self) -> bool:
        """Every phase checks something, however small the budget."""
        return self._deadline is not None and time.monotonic() > self._deadline and self._tally.cases > 0

    def _slices(
        self, texts: Sequence[str], weigh: Callable[[Sequence[str]], int] = len
    ) -> Iterator[Sequence[str]]:
        """All the texts at once or, under a budget, an even sample that grows for as long as there is time."""
        if self._deadline is None:
            yield texts
            return
        rest, size = Random(0).sample(texts, len(texts)), 4
        while rest and not self._out_of_time():
            yield rest[:size]
            rest, size = rest[size:], size * 2
        self._tally.over_budget += weigh(rest)

    def _mismatches(self, kind: Case, texts: Sequence[str], actual: Sequence[Output]) -> list[int]:
        expected = self._oracle.outputs(kind, texts)
        if self._oracle.session:
            return [i for i, right in enumerate(expected) if actual[i] != right or isinstance(right, Failure)]
        return [] if actual == expected else [i for i, right in enumerate(expected) if actual[i] != right]

    def _record(
        self,
        kind: Case,
        texts: Sequence[str],
        actual: Sequence[Output],
        wrong: Sequence[int],
        characters: str = "",
        how: str = "",
    ) -> None:
        def difference(index: int, output: Output) -> Difference:
            character = characters[index] if characters else ""
            return Difference(kind.saying(texts[index]), output, self._tally.phase, character, texts, how)

        if not self._oracle.session:
            self._tally.differences += (difference(index, actual[index]) for index in wrong)
            return
        # Two subjects disagree. The reference says which of them to blame, and stands in for an oracle that failed.
        expected = self._oracle.outputs(kind, texts)
        truth = self._oracle.reference.answers([kind.saying(texts[index]) for index in wrong])
        for index, right in zip(wrong, truth, strict=True):
            if actual[index] != right:
                self._tally.differences.append(difference(index, actual[index]))
            if expected[index] != right and not unobserved(expected[index]):
                self._tally.oracle_differences.append(difference(index, expected[index]))

    def _encode(self, kind: Case, texts: Sequence[str]) -> Sequence[Output]:
        return self._session.encode(texts, special=kind.special, wrap=kind.wrap)

    def _compare(self, kind: Case, texts: Sequence[str]) -> Sequence[Output]:
        actual = self._encode(kind, texts)
        self._record(kind, texts, actual, self._mismatches(kind, texts, actual))
        self._tally.cases += len(texts)
        return actual

    def _compare_long(self, kind: Case, texts: Sequence[str]) -> tuple[dict[str, Output], float]:
        """The outputs that are wrong, and the subject's time. Ids are fetched only where a digest differs."""
        digests: dict[str, str | Failure] = {}
        seconds = None
        if "digest" in self._features and not self._oracle.session:
            rows = zip(
                texts,
                self._session.digests(texts, special=kind.special),
                self._oracle.digests(kind, texts),
                strict=True,
            )
            digests, seconds = (
                {text: given for text, given, right in rows if given != right},
                self._session.seconds,
            )
            texts = list(digests)
        failures = {text: given for text, given in digests.items() if isinstance(given, Failure)}
        asked = iter(self._encode(kind, [text for text in texts if text not in failures]))
        actual = [failures.get(text) or next(asked) for text in texts]
        seconds = self._session.seconds if seconds is None else seconds
        # A failure is wrong whatever the ids should be, and they may be a million.
        settled = not self._oracle.session and len(failures) == len(texts)
        wrong = list(range(len(texts))) if settled else self._mismatches(kind, texts, actual)
        for text in digests.keys() - {texts[index] for index in wrong}:
            changed = Failure(
                FailureKind.MALFORMED, "a wrong digest, though the ids were right when asked for"
            )
            self._tally.differences.append(
                Difference(kind.saying(text), changed, self._tally.phase, how="as a digest")
            )
        self._record(kind, texts, actual, wrong)
        return {texts[index]: actual[index] for index in wrong}, seconds

    def _failures(self, kind: Case, texts: Sequence[str]) -> tuple[dict[str, Output], float]:
        actual = self._session.digests(texts, special=kind.special)
        failed = [index for index, output in enumerate(actual) if isinstance(output, Failure)]
        self._tally.differences += (
            Difference(kind.saying(texts[i]), actual[i], self._tally.phase) for i in failed
        )
        return {texts[index]: actual[index] for index in failed}, self._session.seconds

    def _batch(self, batch: Batch) -> None:
        kind, texts = Case("", batch.special, batch.wrap), batch.texts
        if not self._can(kind, batch.required):
            return
        if has_surrogates("".join(texts)) and not self._has("surrogates"):
            texts = [text for text in texts if not has_surrogates(text)]
        for part in self._slices(texts):
            actual = self._compare(kind, part)
            if batch.observe and not batch.wrap:
                self._observe(
                    kind,
                    [text for text, ids in zip(part, actual, strict=True) if not isinstance(ids, Failure)],
                )

    def _observe(self, kind: Case, everything: Sequence[str]) -> None:
        sample = everything[:: 1 + len(everything) // _DECODED]
        for op, figure, texts in (
            (Op.SPLIT, "pieces compared", everything),
            (Op.DECODE, "decodings compared", sample),
        ):
            if not (op is Op.SPLIT and kind.special) and self._has(op.value):
                question = Case("", kind.special, op=op)
                try:
                    actual = ask(
                        self._session, self._oracle.reference.correct, list(map(question.saying, texts))
                    )
                except GaveUp as error:
                    # Encoding can go on without this operation.
                    actual = error.results
                    self._features -= {op.value}
                    self._tally.gaps[problem(str(error))] = None
                seen = [index for index, output in enumerate(actual) if not unobserved(output)]
                for output in actual:
                    if isinstance(output, Failure) and unobserved(output):
                        detail = f"Some pieces were not compared: {output.message}"
                        self._tally.gaps[Gap(GapKind.LIMIT, Topic.PIECES, detail)] = None
                shown, outputs = [texts[index] for index in seen], [actual[index] for index in seen]
                self._record(question, shown, outputs, self._mismatches(question, shown, outputs))
                self._tally.coverage[figure] += len(shown)

    def _sweep(self, sweep: Sweep) -> None:
        kind = Case("")
        for rows in self._slices(sweep.rows, lambda rows: sum(map(len, rows))):
            texts = {sweep.text(row): row for row in rows}
            # A row stays a difference when it is taken apart: it may be more wrong than its characters are alone.
            wrong, _ = self._compare_long(kind, list(texts))
            # A row on which the subject failed is not taken apart. If that failure is accepted, the diagnosis
            # checks the rest of the row.
            failed = {text for text, ids in wrong.items() if isinstance(ids, Failure)}
            self._tally.cases += sum(1 if text in failed else len(row) for text, row in texts.items())
            shown = [text for text in wrong if text not in failed]
            del shown[max(_UNPACKED_ROWS - self._tally.unpacked_rows, 0) :]
            unpacked = [texts[text] for text in shown]
            self._tally.unpacked_rows += len(unpacked)
            if characters := "".join(unpacked):
                singles = list(map(sweep.text, characters))
                outputs = self._encode(kind, singles)
                self._record(kind, singles, outputs, self._mismatches(kind, singles, outputs), characters)

    def _series(self, series: SizeSeries) -> None:
        kind = Case("", series.special)
        if not self._can(kind, series.required):
            return
        timings: list[tuple[int, float]] = []
        differed = False
        for position, size in enumerate(series.sizes):
            texts = series.texts_at(size)
            if not texts or (any(map(has_surrogates, texts)) and not self._has("surrogates")):
                continue
            if self._out_of_time():
                self._tally.over_budget += len(series.sizes) - position
                return
            if self._stops_before(series, size, len(texts), timings):
                return
            wrong, seconds = self._failures(kind, texts) if differed else self._compare_long(kind, texts)
            self._tally.cases += 0 if differed else len(texts)
            if (
                any(not isinstance(output, Failure) for output in wrong.values())
                and size >= _SETTLED_SIZE
                and not (differed or self._excusable or size == series.sizes[-1])
            ):
                differed = True
                detail = "Where long texts differed, still longer ones were only tried for crashes."
                self._tally.gaps[Gap(GapKind.LIMIT, Topic.LONG_TEXTS, detail, "after a difference")] = None
            timings.append((size, seconds / len(texts)))
            stops = any(
                is_fatal(out) or (isinstance(out, Failure) and not self._excusable) for out in wrong.values()
            )
            if stops and size != series.sizes[-1] and not series.required:
                detail = f"Stopped {series.label} at {size:,} characters, where the subject failed."
                self._stop_series(series, size + 1, detail)
                return

    def _stop_series(self, series: SizeSeries, size: int, detail: str) -> None:
        """Records that the steps from `size` on were not run."""
        kind = GapKind.PROBLEM if series.required else GapKind.LIMIT
        steps = sum(step >= size for step in series.sizes)
        self._tally.gaps[Gap(kind, Topic.LONG_TEXTS, detail, series.label, steps)] = None

    def _stops_before(
        self, series: SizeSeries, size: int, texts: int, timings: list[tuple[int, float]]
    ) -> bool:
        patient = series.short_pieces or series.required
        wary = self._stopped_series >= 2 and not patient
        if too_slow(timings, size, texts, wary=wary, patient=patient) and timings[-1][1] < 1:
            # It may have been a hiccup. Time another text, since the subject may remember the last one.
            last_size, last_seconds = timings.pop()
            if another := series.texts_at(last_size + 3)[:1]:
                last_seconds = min(last_seconds, self._compare_long(Case("", series.special), another)[1])
            timings.append((last_size, last_seconds))
        growth = too_slow(timings, size, texts, wary=wary, patient=patient)
        if growth:
            self._stopped_series += 1
            stopped = f"Stopped {series.label} at {timings[-1][0]:,} characters: {growth}."
            self._stop_series(
                series,
                size,
                "Stopped further kinds of long text sooner, for the same reason." if wary else stopped,
            )
        return bool(growth)

    def _rerun(self, rerun: Rerun) -> None:
        kind = Case("")
        first: dict[str, Output] = {}
        for part in self._slices(rerun.texts):
            first |= zip(part, self._compare(kind, part), strict=True)
        texts = [text for text, output in first.items() if not isinstance(output, Failure)]

        def again(order: Sequence[str], how: str = "", threads: int | None = None) -> None:
            if self._out_of_time():
                self._tally.over_budget += len(order)
                return
            actual = self._session.encode(order, threads=threads)
            changed = [index for index, text in enumerate(order) if actual[index] != first[text]]
            self._tally.differences += (
                Difference(Case(order[i]), actual[i], self._tally.phase, request=order, how=how)
                for i in set(changed) & set(self._mismatches(kind, order, actual) if changed else ())
            )
            self._tally.cases += len(order)

        again([text for text in texts for _ in range(2)])
        again(texts[::-1])
        again(Random(rerun.seed).sample(texts, len(texts)))
        if "special" in self._features:
            # A cache that forgets whether special tokens were recognised answers the next round from this one.
            self._compare(Case("", special=True), texts)
            again(texts, "after the same text with special tokens recognised")
        if "batch" in self._own_features:
            again(texts * 3, f"in a batch call on {_THREADS} threads", _THREADS)
        else:
            self._tally.gaps[missing_feature("batch")] = None
        if "pickle" not in self._own_features:
            return
        if failure := self._session.pickle():
            detail = f"The subject declares `pickle`, and failed at it ({failure.kind}): {failure.message}"
            self._tally.gaps[problem(detail, Topic.FEATURE)] = None
        else:
            again(texts, "after the tokenizer was pickled and restored")
