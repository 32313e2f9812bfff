"""Mutants that replace the normalizer or the algorithm, and that come with a text which should show them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from equivalence.core.stage import Stage
from equivalence.faults.fault import Applied, Hook, Witness, fault
from equivalence.model import Model
from equivalence.reference import Reference, Stages
from equivalence.reference.added import Cutter
from tools.power.subject import FaultySubject, Group


@dataclass(frozen=True)
class Mutant:
    """A wrong normalizer or a wrong algorithm. Its results are stored under its `repr`, which is its name."""

    name: str
    # A regex for the texts on which it can be wrong, and one such text.
    affected: str = field(repr=False)
    witness: str = field(repr=False)
    # It runs on the whole text, before added tokens are looked for.
    normalize: Callable[[str], str] | None = field(default=None, repr=False)
    merge: Callable[[bytes], Sequence[int]] | None = field(default=None, repr=False)

    def stages(self, stages: Stages, model: Model) -> Stages:
        """Returns the model's stages with this mutant in them."""
        if normalize := self.normalize:
            scalars, cut = stages.scalars, Cutter(replace(model, normalizers=())).cut
            stages = replace(stages, scalars=lambda text: normalize(scalars(text)), cut=cut)
        return replace(stages, merge=self.merge or stages.merge)

    def shows(self, correct: Reference) -> bool:
        """Whether it gives wrong ids for its witness."""
        faulty = Reference(correct.model, self.stages(correct.stages, correct.model))
        return faulty.encode(self.witness) != correct.encode(self.witness)


@fault(Stage.NORMALIZE, Hook.STAGES, fix="", witness=Witness("", ""))
def normalizer_replaced(stages: Stages, model: Model, mutant: Mutant) -> Stages:
    """The normalizer is wrong."""
    return mutant.stages(stages, model)


@fault(Stage.MERGE, Hook.STAGES, fix="", witness=Witness("", ""))
def algorithm_replaced(stages: Stages, model: Model, mutant: Mutant) -> Stages:
    """The algorithm is wrong."""
    return mutant.stages(stages, model)


def shown(group: Group, name: str, model: Model, mutants: Iterable[Mutant]) -> Iterator[FaultySubject]:
    """Yields a subject for each mutant that its own witness shows, without repeats."""
    correct, seen = Reference(model), set()
    for mutant in mutants:
        if mutant.name not in seen and mutant.shows(correct):
            seen.add(mutant.name)
            change = Applied(
                normalizer_replaced if mutant.normalize else algorithm_replaced, {"mutant": mutant}
            )
            yield FaultySubject(group, name, mutant.name, change, affected_text=mutant.affected)
