"""One subject's process, compared with the oracle on whatever a phase hands it."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from random import Random

from equivalence.faults.faulty import Faulty
from equivalence.gate.ask import ask, unobserved
from equivalence.gate.difference import Difference
from equivalence.inputs.case import Case, Op, Output, has_surrogates
from equivalence.inputs.plan import Batch, Item, Ladder, Rerun, Sweep
from equivalence.subjects import Failure, Session

# A ladder stops where its next step is predicted to take longer than this. Time that grows faster than the text
# gets less, because every further ladder would pay it again.
_LINEAR_STEP_SECONDS = 20.0
_SUPERLINEAR_STEP_SECONDS = 2.0
_NOISE_SECONDS = 0.002
# Rows of sweeps that are taken apart character by character. Further rows count as one case each.
_UNPACKED_ROWS = 600
_THREADS = 4

_LACKS = {
    "special": "Special tokens were not checked as special: the subject lacks the `special` feature.",
    "wrap": "Prefix and suffix tokens were not checked: the subject lacks the `wrap` feature.",
    "surrogates": "Lone surrogates were not sent: the subject lacks the `surrogates` feature.",
}


@dataclass
class Tally:
    """What one phase has checked of one subject so far."""

    phase: str
    cases: int = 0
    seconds: float = 0.0
    coverage: Counter[str] = field(default_factory=Counter)
    left_out: dict[str, None] = field(default_factory=dict)
    notes: dict[str, None] = field(default_factory=dict)
    differences: list[Difference] = field(default_factory=list)
    # Where `--oracle` departs from the reference, among the cases on which it failed or the subject differs.
    oracle_differences: list[Difference] = field(default_factory=list)
    over_budget: int = 0
    unpacked_rows: int = 0
    finished: bool = False


class Oracle:
    """The reference, or the subject that `--oracle` names. It remembers one item, for the next subject."""

    def __init__(self, reference: Faulty, session: Session | None, features: frozenset[str] | None) -> None:
        self.reference = reference
        self.session = session
        self.features = features
        self._memory: dict[tuple[Case, tuple[str, ...]], Sequence[Output]] = {}

    def forget(self) -> None:
        self._memory.clear()

    def outputs(self, kind: Case, texts: Sequence[str]) -> Sequence[Output]:
        key = (kind, tuple(texts))
        if key not in self._memory:
            if self.session:
                self._memory[key] = ask(self.session, self.reference.sound, list(map(kind.saying, texts)))
            elif kind.op is Op.ENCODE:
                self._memory[key] = self.reference.encode(texts, kind.special, kind.wrap)
            else:
                self._memory[key] = self.reference.answers(list(map(kind.saying, texts)))
        return self._memory[key]


class Trial:
    def __init__(self, session: Session, features: frozenset[str], oracle: Oracle, tally: Tally) -> None:
        self._session = session
        self._features = features & oracle.features if oracle.features is not None else features
        self._own_features = features
        self._oracle = oracle
        self._tally = tally
        self._deadline: float | None = None

    def run(self, item: Item, deadline: float | None) -> None:
        self._deadline = deadline
        started = time.monotonic()
        try:
            match item:
                case Batch():
                    self._batch(item)
                case Sweep():
                    self._sweep(item)
                case Ladder():
                    self._ladder(item)
                case Rerun():
                    self._rerun(item)
        finally:
            self._tally.seconds += time.monotonic() - started

    def _has(self, feature: str, *, matters: bool = True) -> bool:
        if feature not in self._features and matters:
            lacking = _LACKS[feature]
            self._tally.left_out[
                lacking.replace("subject", "oracle") if feature in self._own_features else lacking
            ] = None
        return feature in self._features

    def _can(self, kind: Case) -> bool:
        model = self._oracle.reference.model
        return (
            not kind.special
            or self._has("special", matters=any(token.special for token in model.added_tokens))
        ) and (not kind.wrap or self._has("wrap", matters=bool(model.prefix_ids or model.suffix_ids)))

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
            if expected[index] != right and not unobserved(kind, expected[index]):
                self._tally.oracle_differences.append(difference(index, expected[index]))

    def _encode(self, kind: Case, texts: Sequence[str]) -> Sequence[Output]:
        return self._session.encode(texts, special=kind.special, wrap=kind.wrap)

    def _compare(self, kind: Case, texts: Sequence[str]) -> Sequence[Output]:
        actual = self._encode(kind, texts)
        self._record(kind, texts, actual, self._mismatches(kind, texts, actual))
        self._tally.cases += len(texts)
        return actual

    def _batch(self, batch: Batch) -> None:
        kind, texts = Case("", batch.special, batch.wrap), batch.texts
        if not self._can(kind):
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

    def _observe(self, kind: Case, texts: Sequence[str]) -> None:
        for op, figure in ((Op.SPLIT, "pieces compared"), (Op.DECODE, "decodings compared")):
            if op.value in self._features and not (op is Op.SPLIT and kind.special):
                question = Case("", kind.special, op=op)
                actual = ask(self._session, self._oracle.reference.sound, list(map(question.saying, texts)))
                seen = [index for index, output in enumerate(actual) if not unobserved(question, output)]
                for output in actual:
                    if isinstance(output, Failure) and unobserved(question, output):
                        self._tally.notes[f"Some pieces were not compared: {output.message}"] = None
                shown, outputs = [texts[index] for index in seen], [actual[index] for index in seen]
                self._record(question, shown, outputs, self._mismatches(question, shown, outputs))
                self._tally.coverage[figure] += len(shown)

    def _sweep(self, sweep: Sweep) -> None:
        kind = Case("")
        for rows in self._slices(sweep.rows, lambda rows: sum(map(len, rows))):
            texts = list(map(sweep.text, rows))
            actual = self._encode(kind, texts)
            wrong = self._mismatches(kind, texts, actual)
            self._tally.cases += sum(map(len, rows))
            unpacked = wrong[: max(_UNPACKED_ROWS - self._tally.unpacked_rows, 0)]
            unpacked = [index for index in unpacked if not isinstance(actual[index], Failure)]
            self._tally.unpacked_rows += len(unpacked)
            characters = "".join(rows[index] for index in unpacked)
            singles = list(map(sweep.text, characters))
            outputs = self._encode(kind, singles)
            guilty = self._mismatches(kind, singles, outputs)
            self._record(kind, singles, outputs, guilty, characters)
            # The row stays a difference too: what is wrong with it may be more than its characters show alone.
            self._record(kind, texts, actual, wrong)

    def _ladder(self, ladder: Ladder) -> None:
        kind = Case("", ladder.special)
        if not self._can(kind):
            return
        timings: list[tuple[int, float]] = []
        for position, size in enumerate(ladder.sizes):
            texts = ladder.texts_at(size)
            if any(map(has_surrogates, texts)) and not self._has("surrogates"):
                return
            if self._out_of_time():
                self._tally.over_budget += len(ladder.sizes) - position
                return
            if growth := _too_slow(timings, size, len(texts)):
                self._tally.left_out[
                    f"Stopped {ladder.label} at {timings[-1][0]:,} characters: {growth}."
                ] = None
                return
            actual = self._encode(kind, texts)
            timings.append((size, self._session.seconds / len(texts)))
            self._record(kind, texts, actual, self._mismatches(kind, texts, actual))
            self._tally.cases += len(texts)
            if any(isinstance(output, Failure) for output in actual) and size != ladder.sizes[-1]:
                self._tally.left_out[
                    f"Stopped {ladder.label} at {size:,} characters, where the subject failed."
                ] = None
                return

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
        if "special" in self._own_features:
            # A cache that forgets whether special tokens were recognised answers the next round from this one.
            self._session.encode(texts, special=True)
            again(texts, "after the same text with special tokens recognised")
        if "batch" in self._own_features:
            again(texts * 3, f"in a batch call on {_THREADS} threads", _THREADS)
        else:
            self._tally.notes["The subject has no `batch` feature, so threads were not tried."] = None
        if "pickle" in self._own_features and self._session.pickle():
            again(texts, "after the tokenizer was pickled and restored")


def _too_slow(timings: Sequence[tuple[int, float]], size: int, texts: int) -> str | None:
    """The growth so far, in words, if it predicts that this step is too slow."""
    if not timings:
        return None
    last_size, last_seconds = timings[-1]
    # A busy machine makes one step look slow. True growth shows against every earlier step that is more than noise.
    exponents = [
        math.log(last_seconds / max(seconds, _NOISE_SECONDS)) / math.log(last_size / earlier_size)
        for earlier_size, seconds in timings[:-1]
        if last_seconds > 25 * _NOISE_SECONDS and (seconds > _NOISE_SECONDS or earlier_size * 4 >= last_size)
        if earlier_size * 2 <= last_size
    ]
    exponent = max(min(exponents, default=1.0), 1.0)
    limit = _SUPERLINEAR_STEP_SECONDS if exponent > 1.6 else _LINEAR_STEP_SECONDS
    if last_seconds * (size / last_size) ** min(exponent, 3) * texts <= limit:
        return None
    return f"it took {last_seconds:.1f} s, and time grows as length to the power {exponent:.1f}"
