"""Chooses the fault of the catalogue that explains a difference, if one does.

Several faults may reproduce the subject's answer on one small text. So a fault is named only if it also agrees with
the subject on a few thousand control texts that the subject gets right, and then predicts its answers on new inputs
(see `prediction.py`). Of those faults, the one that explains the most other differences is taken.
"""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import cached_property
from random import Random

from equivalence.compare.difference import Difference
from equivalence.core.answer import Answer, Failure, Spans, same
from equivalence.core.case import Case, Encode, PreTokenize, RoundTrip, has_surrogates
from equivalence.core.sequences import even_sample
from equivalence.core.stage import Stage
from equivalence.diagnose.fault_hypothesis import FaultHypothesis
from equivalence.diagnose.prediction import Predictions, can_refute
from equivalence.diagnose.probe import SubjectProbe, padded
from equivalence.errors import EquivalenceError
from equivalence.faults.catalogue import CATALOGUE
from equivalence.faults.fault import Applied, Evidence, Hook
from equivalence.faults.simulation import Simulation
from equivalence.inputs.derived.classes import newly_assigned
from equivalence.inputs.derived.facts import ModelFacts
from equivalence.inputs.derived.normal_forms import newly_reordered
from equivalence.inputs.fixtures import short_fixture_texts
from equivalence.inputs.ordinary_lines import sample_lines
from equivalence.model import Scored

_SAMPLE = 300
_SHORT = 100
_QUICK_PIECE = 2000
_HUGE = 100_000
# So many faults that fit one difference are tested on new inputs.
_MOST_TESTED = 8
# Another fault of the subject may spoil this share of the answers that tell two faults apart.
_SPOILED = 0.1

Answers = dict[Case, Answer]


class FaultMatcher:
    """Names faults for one subject. With `generic`, it also tries those that fit their parameters to any difference."""

    def __init__(self, facts: ModelFacts, probe: SubjectProbe, *, generic: bool) -> None:
        self._generic = generic
        self._facts = facts
        self._probe = probe
        self._predictions = Predictions(facts, probe)
        # The names of the faults that were withdrawn, and are not tried again.
        self.withdrawn: set[str] = set()
        # For the name of a fault that was chosen: it and the others that no experiment told from it.
        self.look_alikes: dict[str, list[str]] = {}

    @cached_property
    def _controls(self) -> Answers:
        facts = self._facts
        alphabet, spanning = facts.alphabet(), facts.spanning_tokens()
        odd = dict.fromkeys([*alphabet.refined, *newly_assigned()])
        walks = [
            path + letter
            for automaton in facts.automata()[0]
            for path in automaton.paths.values()
            for letter in alphabet.main
        ]
        texts = [
            *short_fixture_texts(_SHORT),
            *(separator + character + separator for separator in facts.separators()[:6] for character in odd),
            *newly_reordered(),
            *(filled for walk in walks for filled in (walk, *spanning.fillings(walk))),
        ]
        return self._probe.ask_safely(Case(text) for text in texts if not has_surrogates(text))

    def _nearby(self, case: Case) -> Answers:
        """Asks about small variations of the input. They rule out a fault that changes more than the subject does."""
        text = case.text
        texts = [padded(text), text[1:], text[:-1], text[: len(text) // 2]] if len(text) < _HUGE else []
        if len(text) < _SHORT:
            members = self._facts.alphabet().main
            texts += [
                text * 2,
                *(variant for member in members for variant in (member + text, text + member)),
            ]
            texts += [
                text[:place] + member + text[place + 1 :]
                for place in range(min(len(text), 8))
                for member in members
            ]
        return self._probe.ask_safely(map(case.with_text, texts))

    def _as_long(self, evidence: Evidence) -> Answers:
        """Asks about varied texts as long as the input. Many length faults fit a run of one letter; few fit these."""
        case = evidence.case
        size, random = len(case.text) + 40, Random(0)
        if not 2 * _SHORT < size < 20_000 or not isinstance(case.op, Encode):
            return {}
        # A piece far longer than the input's own could stall a quadratic subject.
        unbroken = size < _QUICK_PIECE or 2 * evidence.longest_piece > size
        texts = ("".join(random.choices(letters, k=size)) for letters in ("aaeet ", "aaeet")[: 1 + unbroken])
        return self._probe.ask_safely(map(case.with_text, texts))

    def name(
        self,
        smallest: Difference,
        hypothesis: FaultHypothesis,
        pending: Sequence[Difference],
        after: Sequence[str] = (),
    ) -> Applied | None:
        """The fault that, added to the hypothesis, explains `smallest`. `after` are texts that must come first."""
        current = hypothesis.simulation
        evidence = Evidence(
            model=current.model,
            case=smallest.case,
            expected=hypothesis.expected([smallest])[0],
            actual=smallest.actual,
            facts=self._facts,
            ask=self._probe.ask,
            others=[difference.case for difference in pending],
            suspect_characters="".join(dict.fromkeys(difference.character for difference in pending)),
            after=after,
            faults=current.faults,
        )

        def candidates(*, generic: bool = False) -> Iterator[tuple[Applied, Simulation]]:
            return _reproducing(evidence, current, self.withdrawn, generic=generic)

        def predicts(applied: Applied, candidate: Simulation) -> bool:
            return self._predictions.hold(applied, smallest, current, candidate)

        if after:
            # No control texts are asked, because they would change what the subject has cached.
            holding = (
                a for a, each in candidates() if self._predictions.hold_in_order(smallest, after, each)
            )
            return next(holding, None)
        if smallest.fatal:
            # Each failure costs a restart, so there are no controls.
            return next(
                (applied for applied, candidate in candidates() if predicts(applied, candidate)), None
            )
        short = [difference for difference in pending if len(difference.case.text) < _SHORT]
        observed = self._controls | self._nearby(smallest.case)
        if not isinstance(smallest.case.op, Encode | PreTokenize):
            # The other controls are only encoded, so they say nothing of a fault of decoding or of offsets.
            observed |= self._probe.ask_safely(map(smallest.case.with_text, short_fixture_texts(_SHORT)))
        observed |= {difference.case: difference.actual for difference in even_sample(short, _SAMPLE)}
        required = {} if smallest.failure else self._as_long(evidence)
        unexplained: Answers = {}
        for (case, output), expected in zip(observed.items(), current.answers(list(observed)), strict=True):
            if not same(output, expected):
                unexplained[case] = output
            elif can_refute(case, smallest):
                required[case] = output
        named = _best(candidates(), required, unexplained, predicts)
        if named and named.stage is Stage.MERGE and isinstance(current.model.algorithm, Scored):
            rivals = [
                (applied, candidate)
                for applied, candidate in candidates()
                if applied == named
                or (
                    applied.stage is Stage.MERGE
                    and _gives(candidate, required)
                    and predicts(applied, candidate)
                )
            ]
            return self._told_apart(rivals, smallest.case)
        if self._generic and not named:
            return _best(candidates(generic=True), required, unexplained, predicts)
        return named

    def _told_apart(self, rivals: Sequence[tuple[Applied, Simulation]], case: Case) -> Applied | None:
        """The rival that best predicts the subject where the rivals disagree. All that tie go into `look_alikes`.

        Wrong scores, wrong sums and a wrong search all choose among the same few paths, so each predicts much of
        what the others do.
        """
        if len(rivals) == 1:
            return rivals[0][0]
        cases = list(map(case.with_text, self._contested_texts))
        rows = zip(cases, *(candidate.answers(cases) for _, candidate in rivals), strict=True)
        telling = {case: answers for case, *answers in rows if any(each != answers[0] for each in answers)}
        seen = self._probe.ask_safely(telling)
        misses = [
            sum(not same(telling[case][n], answer) for case, answer in seen.items())
            for n in range(len(rivals))
        ]
        if min(misses) > _SPOILED * len(seen):
            return None
        followed = [
            applied for (applied, _), missed in zip(rivals, misses, strict=True) if missed == min(misses)
        ]
        wider = {each.fault.special_case_of for each in followed}
        followed = [each for each in followed if each.fault.name not in wider]
        self.look_alikes[followed[0].fault.name] = list(dict.fromkeys(each.fault.name for each in followed))
        return followed[0]

    @cached_property
    def _contested_texts(self) -> list[str]:
        """Texts that can be cut into entries in several ways: runs, entries side by side, and ordinary lines."""
        random, entries = Random(0), list(filter(None, self._facts.entries().values()))
        runs = [character * size for character in "al!0-" for size in range(2, 70, 3)]
        rows = ["".join(random.choices(entries, k=size)) for size in (2, 3, 12) for _ in range(400)] * bool(
            entries
        )
        # Sums of few digits are exact until they grow large.
        return [*runs, *rows, *sample_lines()[::3], " ".join([*rows * 3, *runs])]


def _reproducing(
    evidence: Evidence, current: Simulation, withdrawn: Container[str], *, generic: bool
) -> Iterator[tuple[Applied, Simulation]]:
    """Yields each fault, with parameters, that gives the subject's answer on the smallest input, and its simulation."""
    cases = [*map(evidence.case.with_text, evidence.after), evidence.case]
    for fault in CATALOGUE.values():
        if (
            fault.generic == generic
            and fault.name not in withdrawn
            and fault.applies_to(evidence.model)
            and (fault.hook is Hook.FAILS) == isinstance(evidence.actual, Failure)
            and (fault.stage is Stage.STATE) == bool(evidence.after)
            and (fault.stage is not Stage.DECODE or isinstance(evidence.case.op, RoundTrip))
            and (fault.hook is not Hook.ANSWER or fault.answers(evidence.case.op))
            and (fault.stage is Stage.OFFSETS or not isinstance(evidence.actual, Spans))
        ):
            for parameters in fault.guess(evidence):
                applied = Applied(fault, parameters)
                try:
                    candidate = current.with_faults([*current.faults, applied])
                    *_, output = map(
                        candidate.failure if fault.hook is Hook.FAILS else candidate.answer, cases
                    )
                except EquivalenceError:
                    # The fault has no meaning for this model, so it is not what the subject does.
                    continue
                if output is not None and same(output, evidence.actual):
                    yield applied, candidate


def _gives(candidate: Simulation, answers: Answers) -> bool:
    return all(same(candidate.answer(case), output) for case, output in answers.items())


def _best(
    candidates: Iterable[tuple[Applied, Simulation]],
    required: Answers,
    unexplained: Answers,
    predicts: Callable[[Applied, Simulation], bool],
) -> Applied | None:
    """Of the candidates that give every required answer and predict new ones, the first that explains the most."""
    best, most, tests_left = None, -1, _MOST_TESTED
    for applied, candidate in candidates:
        if _gives(candidate, required):
            count = sum(same(candidate.answer(case), output) for case, output in unexplained.items())
            tests_left -= count > most
            if count > most and predicts(applied, candidate):
                best, most = applied, count
        if most == len(unexplained) or not tests_left:
            break
    return best
