"""Choosing the fault that explains a difference, if one does.

Reproducing the subject's output on one small text is cheap: several faults may. So a fault is named only if it
also never contradicts the subject on a few thousand controls, and of those the one that explains most is taken.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from random import Random

from equivalence.compare.difference import Difference
from equivalence.core.case import Case, Op, Output, has_surrogates
from equivalence.core.stage import Stage
from equivalence.diagnose.fault_hypothesis import FaultHypothesis
from equivalence.diagnose.probe import SubjectProbe, widened
from equivalence.errors import EquivalenceError
from equivalence.faults.catalogue import CATALOGUE
from equivalence.faults.fault import Applied, Evidence, Hook
from equivalence.faults.simulation import Simulation, same
from equivalence.inputs.derived.classes import newly_assigned
from equivalence.inputs.derived.facts import ModelFacts
from equivalence.inputs.fixtures import load_fixtures
from equivalence.subjects import Failure

_SAMPLE = 300
_SHORT = 100
_QUICK_PIECE = 2000
_HUGE = 100_000

Answers = dict[Case, Output]


class FaultMatcher:
    """Without `fitted`, the faults that fit themselves to a subject are not tried."""

    def __init__(self, facts: ModelFacts, suspect: SubjectProbe, *, fitted: bool) -> None:
        self._fitted = fitted
        self._facts = facts
        self._suspect = suspect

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
            *(fixture.text for fixture in load_fixtures() if len(fixture.text) < _SHORT),
            *(separator + character + separator for separator in facts.separators()[:6] for character in odd),
            *(filled for walk in walks for filled in (walk, *spanning.fillings(walk))),
        ]
        return self._suspect.ask_safely(Case(text) for text in texts if not has_surrogates(text))

    def _nearby(self, case: Case) -> Answers:
        """Texts a little unlike the smallest input: they show a guess that is wider than the truth."""
        text = case.text
        texts = [widened(text), text[1:], text[:-1], text[: len(text) // 2]] if len(text) < _HUGE else []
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
        return self._suspect.ask_safely(map(case.saying, texts))

    def _as_long(self, evidence: Evidence) -> Answers:
        """A run of one letter fits many faults of length. Varied texts of that length fit only the true one."""
        case = evidence.case
        size, random = len(case.text) + 40, Random(0)
        if not 2 * _SHORT < size < 20_000 or case.op is not Op.ENCODE:
            return {}
        # A piece far longer than the input's own could stall a quadratic subject.
        unbroken = size < _QUICK_PIECE or 2 * evidence.longest_piece > size
        texts = ("".join(random.choices(letters, k=size)) for letters in ("aaeet ", "aaeet")[: 1 + unbroken])
        return self._suspect.ask_safely(map(case.saying, texts))

    def name(
        self,
        smallest: Difference,
        theory: FaultHypothesis,
        pending: Sequence[Difference],
        after: Sequence[str] = (),
    ) -> Applied | None:
        oracle = theory.oracle
        evidence = Evidence(
            model=oracle.model,
            case=smallest.case,
            expected=theory.expected([smallest])[0],
            actual=smallest.actual,
            facts=self._facts,
            ask=self._suspect.ask,
            others=[difference.case for difference in pending],
            suspect_characters="".join(dict.fromkeys(difference.character for difference in pending)),
            after=after,
            faults=oracle.faults,
        )
        if after:
            # Controls would disturb a cache.
            return next((applied for applied, _ in _reproducing(evidence, oracle, generic=False)), None)
        if smallest.fatal:
            return self._name_fatal(evidence, oracle)
        short = [difference for difference in pending if len(difference.case.text) < _SHORT]
        observed = self._controls | self._nearby(smallest.case)
        observed |= {difference.case: difference.actual for difference in short[:: 1 + len(short) // _SAMPLE]}
        required = {} if smallest.failure else self._as_long(evidence)
        unexplained: Answers = {}
        for (case, output), expected in zip(observed.items(), oracle.answers(list(observed)), strict=True):
            (required if same(output, expected) else unexplained)[case] = output
        named = _best(_reproducing(evidence, oracle, generic=False), required, unexplained)
        if self._fitted and not named:
            return _best(_reproducing(evidence, oracle, generic=True), required, unexplained)
        return named

    def _name_fatal(self, evidence: Evidence, oracle: Simulation) -> Applied | None:
        """Each control that fails costs a restart, so there is only one."""
        control = evidence.case.saying(widened(evidence.text))
        survives = cache(lambda: not isinstance(self._suspect.ask_briskly(control), Failure))
        for applied, candidate in _reproducing(evidence, oracle, generic=False):
            if bool(candidate.failure(control)) != survives():
                return applied
        return None


def _reproducing(
    evidence: Evidence, oracle: Simulation, *, generic: bool
) -> Iterator[tuple[Applied, Simulation]]:
    """Each guess at a fault that gives the subject's output on the smallest input, and the oracle with it."""
    cases = [*map(evidence.case.saying, evidence.after), evidence.case]
    for fault in CATALOGUE.values():
        if (
            fault.generic == generic
            and (fault.hook is Hook.FAILS) == isinstance(evidence.actual, Failure)
            and (fault.stage is Stage.STATE) == bool(evidence.after)
            and (fault.stage is not Stage.DECODE or evidence.case.op is Op.DECODE)
        ):
            for parameters in fault.guess(evidence):
                applied = Applied(fault, parameters)
                try:
                    candidate = oracle.with_faults([*oracle.faults, applied])
                    *_, output = map(
                        candidate.failure if fault.hook is Hook.FAILS else candidate.answer, cases
                    )
                except EquivalenceError:
                    # The fault has no meaning for this model, so it is not what the subject does.
                    continue
                if output is not None and same(output, evidence.actual):
                    yield applied, candidate


def _best(
    candidates: Iterable[tuple[Applied, Simulation]], required: Answers, unexplained: Answers
) -> Applied | None:
    """Of those that give every required answer, the first that gives most of the unexplained ones."""
    best, most = None, -1
    for applied, candidate in candidates:
        if all(same(candidate.answer(case), output) for case, output in required.items()):
            count = sum(same(candidate.answer(case), output) for case, output in unexplained.items())
            if count > most:
                best, most = applied, count
        if most == len(unexplained):
            break
    return best
