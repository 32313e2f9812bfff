"""One model against one subject."""

from dataclasses import dataclass

from equivalence.inputs.derived.facts import ModelFacts
from equivalence.subjects import Subject


@dataclass(frozen=True, eq=False)
class Pair:
    """What is to be checked of one model and one subject."""

    # Tells the pairs of a run apart. Results are filed under it.
    number: int
    facts: ModelFacts
    # The words that name the model on a command line.
    model_args: tuple[str, ...]
    subject: Subject
    phases: tuple[str, ...]
    # When all the embedded models are checked: the slow phases that run on a similar model in place of this one.
    shared: tuple[str, ...] = ()

    @property
    def model_name(self) -> str:
        return self.facts.model.name
