"""Choosing the fault that explains a difference, if one does.

Reproducing the subject's output on one small text is cheap: several faults may. So a fault is named only if it
also never contradicts the subject on a few thousand controls, and of those the one that explains most is taken.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from random import Random

from equivalence.errors import EquivalenceError
from equivalence.faults.catalogue import CATALOGUE
from equivalence.faults.fault import Applied, Evidence, Hook
from equivalence.faults.faulty import Faulty, same
from equivalence.faults.stage import Stage
from equivalence.gate.difference import Difference
from equivalence.gate.suspect import Suspect
from equivalence.inputs.case import Case, Op, Output, has_surrogates
from equivalence.inputs.classes import newcomers
from equivalence.inputs.fixtures import load_fixtures
from equivalence.inputs.material import Material
from equivalence.subjects import Failure

_SAMPLE = 300
_SHORT = 100


class Namer:
    def __init__(self, material: Material, suspect: Suspect) -> None:
        self._material = material
        self._suspect = suspect

    @cached_property
    def _controls(self) -> dict[Case, Output]:
        material = self._material
        alphabet, seams = material.alphabet(), material.seams()
        odd = dict.fromkeys([*alphabet.refined, *newcomers()])
        walks = [
            path + letter
            for walker in material.walkers()[0]
            for path in walker.paths.values()
            for letter in alphabet.main
        ]
        texts = [
            *(fixture.text for fixture in load_fixtures() if len(fixture.text) < _SHORT),
            *(glue + character + glue for glue in material.glues()[:6] for character in odd),
            *(filled for walk in walks for filled in (walk, *seams.fillings(walk))),
        ]
        cases = [Case(text) for text in dict.fromkeys(texts) if not has_surrogates(text)]
        return dict(zip(cases, self._suspect.ask(cases), strict=True))

    def _nearby(self, case: Case, *, fails: bool) -> dict[Case, Output]:
        """Texts a little unlike the smallest input: they show a guess that is wider than the truth."""
        text = case.text
        if fails:
            return {}
        texts = [text[1:], text[:-1], text[: len(text) // 2]]
        if len(text) < _SHORT:
            members = self._material.alphabet().main
            texts += [
                text * 2,
                *(variant for member in members for variant in (member + text, text + member)),
            ]
            texts += [
                text[:place] + member + text[place + 1 :]
                for place in range(min(len(text), 8))
                for member in members
            ]
        cases = list(map(case.saying, dict.fromkeys(texts)))
        return dict(zip(cases, self._suspect.ask(cases), strict=True))

    def _as_long(self, case: Case) -> dict[Case, Output]:
        """A run of one letter fits many faults of length. Varied texts of that length fit only the true one."""
        size, random = len(case.text) + 40, Random(0)
        if not 2 * _SHORT < size < 20_000 or case.op is not Op.ENCODE:
            return {}
        cases = [case.saying("".join(random.choices(letters, k=size))) for letters in ("aaeet", "aaeet ")]
        return dict(zip(cases, self._suspect.ask(cases), strict=True))

    def _reproducing(
        self, evidence: Evidence, oracle: Faulty, generic: bool
    ) -> Iterator[tuple[Applied, Faulty]]:
        stateful = bool(evidence.after)
        for fault in CATALOGUE.values():
            fits = (fault.hook is Hook.FAILS) == isinstance(evidence.actual, Failure)
            fits &= (fault.stage is Stage.DECODE) <= (evidence.case.op is Op.DECODE)
            if fits and fault.generic == generic and (fault.stage is Stage.STATE) == stateful:
                for parameters in fault.guess(evidence):
                    applied = Applied(fault, parameters)
                    try:
                        candidate = Faulty(oracle.sound.model, [*oracle.faults, applied])
                        *_, output = map(
                            candidate.answer, [*map(evidence.case.saying, evidence.after), evidence.case]
                        )
                    except EquivalenceError:
                        # The fault has no meaning for this model, so it is not what the subject does.
                        continue
                    if same(output, evidence.actual):
                        yield applied, candidate

    def name(
        self,
        smallest: Difference,
        oracle: Faulty,
        pending: Sequence[Difference],
        after: Sequence[str] = (),
        *,
        fitted: bool = True,
    ) -> Applied | None:
        evidence = Evidence(
            model=oracle.model,
            case=smallest.case,
            expected=oracle.answers([smallest.case])[0],
            actual=smallest.actual,
            material=self._material,
            ask=self._suspect.ask,
            others=[difference.case for difference in pending],
            suspects="".join(dict.fromkeys(difference.character for difference in pending)),
            after=after,
            faults=oracle.faults,
        )
        if after or (
            isinstance(smallest.actual, Failure) and smallest.actual.kind.name in ("CRASH", "TIMEOUT")
        ):
            # Controls would disturb a cache, and would cost a restart each where they fail.
            return next((applied for applied, _ in self._reproducing(evidence, oracle, False)), None)
        short = [difference for difference in pending if len(difference.case.text) < _SHORT]
        observed = self._controls | self._nearby(smallest.case, fails=len(smallest.case.text) > 100_000)
        observed |= {difference.case: difference.actual for difference in short[:: 1 + len(short) // _SAMPLE]}
        agreed = {
            case
            for case, output in zip(observed, oracle.answers(list(observed)), strict=True)
            if same(output, observed[case])
        }

        required = {} if isinstance(smallest.actual, Failure) else self._as_long(smallest.case)

        def explained(candidate: Faulty) -> int:
            """How many more cases the candidate gets right; -1 if it spoils one."""
            held = (*required.items(), *((case, observed[case]) for case in agreed))
            if not all(same(candidate.answer(case), output) for case, output in held):
                return -1
            return sum(same(candidate.answer(case), observed[case]) for case in observed.keys() - agreed)

        best, most = None, -1
        for generic in (False, True)[: 1 + fitted]:
            for applied, candidate in self._reproducing(evidence, oracle, generic):
                if (count := explained(candidate)) > most:
                    best, most = applied, count
                if most == len(observed) - len(agreed):
                    break
            if best:
                break
        return best
