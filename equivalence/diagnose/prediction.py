"""Tests a fault that fits one wrong answer: it must predict the subject's answers on new inputs.

The inputs are those on which the fault changes the reference's answer: its witness, the texts that it is plainly
about, and the variations that a search for its trigger finds.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from operator import eq

from equivalence.compare.difference import Difference
from equivalence.core.answer import Answer, Failure, is_fatal, not_probed, same
from equivalence.core.case import Case, Encode, has_surrogates
from equivalence.core.sequences import Item, even_sample
from equivalence.core.stage import Stage
from equivalence.diagnose.experiment import EFFORT, Experiment, simulated_answers
from equivalence.diagnose.locate import hunks
from equivalence.diagnose.long_controls import cut_controls, failure_controls
from equivalence.diagnose.order import shifted
from equivalence.diagnose.probe import SubjectProbe, padded
from equivalence.diagnose.trigger_search import find_trigger
from equivalence.faults.affected import affected_characters
from equivalence.faults.fault import Applied
from equivalence.faults.simulation import Simulation
from equivalence.inputs.derived.facts import ModelFacts
from equivalence.triggers.instances import words
from equivalence.triggers.kinds import spread
from equivalence.unicode import tables
from equivalence.unicode.charset import SCALARS

_MOST_VARIATIONS = 80
_MOST_OF_A_CRASH = 3
_MOST_CHARACTERS = 3_000_000
_SHORT = 100
_LONGEST_WORD = 600
# Another fault of the subject may spoil a prediction. A fault is named if that happens to at most this share.
_SPOILED = 0.1


class Predictions:
    """Tests faults against one subject."""

    def __init__(self, facts: ModelFacts, probe: SubjectProbe) -> None:
        self._facts = facts
        self._probe = probe
        self._neighbours: dict[Difference, dict[Case, Answer]] = {}
        self._long_controls: dict[Case, Answer] = {}
        self._in_order: dict[tuple[Case, ...], list[Answer]] = {}

    def hold(self, fault: Applied, smallest: Difference, current: Simulation, candidate: Simulation) -> bool:
        """Whether the subject follows `candidate`, which is `current` with the fault, wherever those two differ."""
        if smallest.failure is Stage.TIMEOUT:
            cases = [smallest.case.with_text(padded(smallest.case.text))]
        else:
            cases = [*self._variations(smallest, current, candidate), *self._about(fault, smallest, current)]
        before, after = (simulated_answers(side, cases, smallest) for side in (current, candidate))
        new = [case for case in before if case != smallest.case and not same(before[case], after[case])]
        if smallest.fatal:
            asked = {c: self._probe.ask_variation(smallest, c) for c in _evenly(new, _MOST_OF_A_CRASH)}
        else:
            asked = self._probe.ask_safely(case for case in new if not is_fatal(after[case]))
        observed = {case: answer for case, answer in asked.items() if not not_probed(answer)}
        if smallest.failure:
            # Only the empty text can fail for being empty.
            return (
                all(same(after[case], answer) for case, answer in observed.items())
                and bool(observed or not smallest.case.text)
                and (
                    len(smallest.case.text) <= _SHORT
                    or self._predicts_long_controls(smallest, current, candidate)
                )
            )

        changes = {case: hunks(current.correct, before[case], after[case]) for case in observed}

        def followed(case: Case) -> bool:
            return changes[case] <= hunks(current.correct, before[case], observed[case])

        missed = [case for case in observed if not (same(after[case], observed[case]) or followed(case))]
        refuted = any(same(before[case], observed[case]) and can_refute(case, smallest) for case in missed)
        if not observed or refuted or len(missed) > _SPOILED * len(observed):
            return False
        if fault.fault.generic and fault.stage is Stage.SPLIT:
            # Some change of the split fits any one wrong token, so it must predict another.
            return len(set().union(*changes.values())) > 1
        fitted = fault.fault.generic and fault.stage is Stage.MERGE
        return not fitted or self._accounts_for_neighbours(smallest, current, candidate)

    def _predicts_long_controls(
        self, smallest: Difference, current: Simulation, candidate: Simulation
    ) -> bool:
        """Whether the subject fails on just those other long texts on which the fault does."""
        for case in map(smallest.case.with_text, failure_controls(smallest, self._facts)):
            if current.failure(case):
                continue
            if case not in self._long_controls:
                self._long_controls[case] = self._probe.ask_variation(smallest, case)
            answer = self._long_controls[case]
            fails_alike = same(answer, smallest.actual)
            # A failure of another kind is no evidence either way.
            if (fails_alike or not isinstance(answer, Failure)) and fails_alike != bool(
                candidate.failure(case)
            ):
                return False
        return True

    def _accounts_for_neighbours(
        self, smallest: Difference, current: Simulation, candidate: Simulation
    ) -> bool:
        """Whether the fault also gives the subject's wrong answers on variations of the smallest input.

        A fault that names single entries fits any one wrong cut. If other entries are cut too, it is not the cause.
        """
        if smallest not in self._neighbours:
            experiment = Experiment(smallest, current, self._probe, EFFORT // 4)
            find_trigger(experiment)
            self._neighbours[smallest] = experiment.failing
        wrong = self._neighbours[smallest]
        return sum(
            not same(candidate.answer(case), actual) for case, actual in wrong.items()
        ) <= _SPOILED * len(wrong)

    def hold_in_order(self, smallest: Difference, after: Sequence[str], candidate: Simulation) -> bool:
        """Like `hold`, for a fault that depends on earlier texts. Both sides start afresh and get the same texts."""
        texts = [*after, smallest.case.text]
        if sum(map(len, texts)) > 100 * _SHORT:
            return False
        cases = tuple(map(smallest.case.with_text, dict.fromkeys(_rows_like(texts))))
        if cases not in self._in_order:
            self._in_order[cases] = self._probe.ask_fresh_process(cases)

        def gives_those_answers(fresh: Simulation) -> bool:
            return all(map(eq, map(fresh.answer, cases), self._in_order[cases]))

        return gives_those_answers(candidate.with_faults(candidate.faults)) and not gives_those_answers(
            candidate.with_faults(())
        )

    def _variations(self, smallest: Difference, current: Simulation, candidate: Simulation) -> list[Case]:
        """Texts near the smallest one. A long text gets a few that are longer still."""
        case, text = smallest.case, smallest.case.text
        texts = [padded(text), f"{text} a", f"a{text}", text * 2, text * 3, words(2 * len(text) + 7)]
        cases = list(map(case.with_text, texts[: max(_MOST_CHARACTERS // 2 // (len(text) + 1), 2)]))
        if len(text) > _SHORT and not smallest.failure:
            cases += map(case.with_text, cut_controls(text))
        if len(text) < 10 * _SHORT:
            experiment = Experiment(smallest, current, candidate, EFFORT // 4)
            find_trigger(experiment)
            cases += _evenly([each for each in experiment.failing if each.op == case.op], _MOST_VARIATIONS)
        if len(text) < _SHORT:
            cases += map(case.with_text, (text * 8, text * 40, text[:1] * 40 + text, text + text[-1:] * 40))
        return cases

    def _about(self, applied: Applied, smallest: Difference, current: Simulation) -> list[Case]:
        """The fault's witness, and texts made of the characters, entries and added tokens that it may change."""
        case, model, features = smallest.case, current.model, self._probe.features
        witness = applied.fault.witness.case
        texts = [witness.text] * witness.is_text
        if affected := affected_characters(applied, model):
            edges = "".join(chr(point) for span in _evenly(affected.ranges(), 20) for point in span)
            members = [c for c in dict.fromkeys(edges + spread(affected, 20)) if c in SCALARS]
            own = next((character for character in case.text if character in affected), None)
            texts += (case.text.replace(own, member) for member in members if own and len(case.text) < _SHORT)
            texts += (around + member + around for around in self._facts.separators() for member in members)
            # A cut that moves shows only in an entry that spans it.
            holding = set(members).union(filter(affected.__contains__, case.text[:_SHORT]))
            spanning = [entry for entry in self._facts.entries().values() if not holding.isdisjoint(entry)]
            texts += _evenly(spanning, _MOST_VARIATIONS)
        entries = self._facts.entries() if "ids" in applied.parameters else {}
        for entry in filter(None, map(entries.get, applied.parameters.get("ids", ()))):
            texts += (entry, f"{entry}\n", f"1{entry}", entry * 2)
        cases = list(map(case.with_text, texts))
        if applied.stage is Stage.SPECIAL:
            by_flags = {(t.special, t.lstrip, t.rstrip, t.single_word): t.content for t in model.added_tokens}
            tokens = list(by_flags.values())[:6]
            texts = [a + between + b for a, b in product(tokens, tokens) for between in ("", " ", "x")]
            texts += [f"{side}{token}{side}" for token in tokens for side in ("", " ", "x", "\n", "\u3000")]
            both = [Encode(special=True)] * ("special" in features and isinstance(case.op, Encode))
            cases += (Case(text, op) for op in (case.op, *both) for text in texts)
        return [each for each in cases if "surrogates" in features or not has_surrogates(each.text)]


def can_refute(case: Case, smallest: Difference) -> bool:
    """Whether a right answer to `case` rules out a fault that predicts a wrong one.

    It does not if only `case` has a character that is new in Unicode: the subject may have the fault and older tables.
    """
    new = tables.category("Cn", tables.VERSIONS[0]).__contains__
    return not any(map(new, set(case.text))) or any(map(new, set(smallest.case.text)))


def _evenly(items: Sequence[Item], most: int) -> Sequence[Item]:
    """Like `even_sample`, but a list of exactly `most` items is kept whole."""
    return even_sample(items, most + 1)[:most]


def _rows_like(texts: Sequence[str]) -> Iterator[str]:
    """Yields the texts with other letters, or with more after them, each followed by some that nearly repeat it."""
    # A word, and that word with each of its letters changed in turn, show which bytes a cache's key holds.
    word = "w" * min(len(texts[-1].encode(errors="replace")) + 2, _LONGEST_WORD)
    yield from (word, *(word[:at] + "v" + word[at + 1 :] for at in range(len(word))))
    for shift in (1, 2, 3):
        for row in ([shifted(text, shift) for text in texts], [text + "xyz"[:shift] for text in texts]):
            yield from row
            last = row[-1]
            yield from (last[:-1], last + "k", last.title(), last + "\0")
            yield from (last[:at] + "k" + last[at + 1 :] for at in range(0, len(last), 1 + len(last) // 40))
