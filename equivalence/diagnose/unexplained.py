"""Finds triggers for the differences that no fault explains, and groups them into a few causes.

A difference is examined only if no trigger so far is in its text. Two triggers belong to one cause if they are of
the same stage and about the same kinds of character. Three or more of one stage all belong to one: a wrong pattern
or a wrong order of merges shows in many unrelated ways.
"""

import unicodedata
from collections.abc import Hashable, Iterator, Sequence

from more_itertools import interleave_longest, map_reduce

from equivalence.compare.difference import Difference
from equivalence.core.case import Encode, PreTokenize
from equivalence.core.sequences import even_sample
from equivalence.core.stage import FAILURES, Stage
from equivalence.diagnose.cause import Cause
from equivalence.diagnose.effect import effect_of
from equivalence.diagnose.experiment import Excused, Experiment
from equivalence.diagnose.fault_hypothesis import FaultHypothesis
from equivalence.diagnose.form import Form
from equivalence.diagnose.probe import SubjectProbe
from equivalence.diagnose.stages import proved_stage
from equivalence.diagnose.trigger_search import find_trigger, suspects_in
from equivalence.model import Model
from equivalence.triggers.trigger import Choice, Part, Trigger, Unit, length

# How many differences of one sort are shrunk without finding a fault, before the rest are grouped as they are.
_MOST: dict[Hashable, int] = {"encode": 8, Stage.ERROR: 4, Stage.TIMEOUT: 1}
_MOST_OF_OTHER_SORTS = 2
_CANDIDATES_OF_A_PHASE = 200
# So many separate groups of one stage are taken for one fault.
_MANY = 3
# A longer text is not encoded just to choose its cause.
_PLACEABLE = 1000


def sort_of(difference: Difference) -> Hashable:
    """The kind of failure, or else the operation. Ids and pieces show the same faults."""
    op = difference.case.op
    return difference.failure or (Encode.name if isinstance(op, PreTokenize) else op.name)


def _by_turns(differences: Sequence[Difference], examined: list[str]) -> Iterator[Difference]:
    """Yields a sample of each phase's differences in turn, starting with the phase that was examined least."""
    by_phase = map_reduce(differences, lambda difference: difference.phase)
    queues = (by_phase[phase] for phase in sorted(by_phase, key=examined.count))
    samples = (even_sample(queue, _CANDIDATES_OF_A_PHASE) for queue in queues)
    return interleave_longest(*samples)


def _shows(form: Form, difference: Difference) -> bool:
    return sort_of(form.smallest) == sort_of(difference) and form.trigger.is_in(difference.case.text)


class Unexplained:
    """The differences that were shrunk and for which no fault was found."""

    def __init__(self, model: Model, probe: SubjectProbe, excused: Excused, *, brief: bool) -> None:
        self._excused = excused
        self._model = model
        self._probe = probe
        self._brief = brief
        # Each difference that was examined, with the form that it shrank to.
        self._forms: dict[Difference, Form] = {}
        self._causes: list[Cause] = []

    @property
    def forms(self) -> list[Form]:
        return list(dict.fromkeys(self._forms.values()))

    def add(
        self,
        root: Difference,
        smallest: Difference,
        hypothesis: FaultHypothesis,
        pending: Sequence[Difference] = (),
    ) -> None:
        """Finds the trigger and the stage of `smallest`, to which `root` has been shrunk."""
        form = next((form for form in self.forms if _shows(form, smallest)), None)
        if form is None:
            experiment = Experiment(smallest, hypothesis.simulation, self._probe, excused=self._excused)
            found = find_trigger(experiment, suspects_in(pending))
            form = Form.checked(found, experiment, proved_stage(experiment, found.trigger))
        self._forms[root] = form

    def add_unstable(self, root: Difference) -> None:
        """Counts a difference that does not repeat as examined. No experiment could say anything about it."""
        trigger = Trigger(
            (Part(Choice.exactly(root.case.text)),), at_start=True, at_end=True, model=self._model
        )
        self._forms[root] = Form(root, trigger, None, Stage.UNKNOWN, (), {})

    def start_again(self) -> None:
        """Forgets the forms that are not yet part of a cause. They were found beside a fault that is withdrawn."""
        placed = {form for cause in self._causes for form in cause.forms}
        self._forms = {root: form for root, form in self._forms.items() if form in placed}

    def like(self, difference: Difference) -> list[Difference]:
        """The differences examined so far that are of the same sort as this one."""
        return [root for root in self._forms if sort_of(root) == sort_of(difference)]

    def drop_solved(self, hypothesis: FaultHypothesis) -> None:
        """Forgets the forms that the hypothesis now explains, as when one text had two faults."""
        self._forms = {root: f for root, f in self._forms.items() if not hypothesis.reproduces(f.smallest)}

    def next_root(self, pending: Sequence[Difference]) -> Difference | None:
        """The next difference to examine: the first of its sort, or one that holds no trigger so far."""
        forms = self.forms
        for sort, differences in map_reduce(pending, sort_of).items():
            if not (roots := self.like(differences[0])):
                return differences[0]
            # Long texts come last, and may show a fault that no short one does.
            most = _MOST.get(sort, _MOST_OF_OTHER_SORTS) + 2 * (
                sort == Encode.name and roots[0] not in pending
            )
            if len(roots) < most and not self._brief:
                for candidate in _by_turns(differences, [root.phase for root in roots]):
                    if candidate not in roots and not any(_shows(form, candidate) for form in forms):
                        return candidate
        return None

    def group(self, pending: Sequence[Difference], hypothesis: FaultHypothesis) -> list[Cause]:
        """Gives each difference to the cause whose trigger it holds, or else to the likeliest. Returns all causes."""
        left, placed = set(pending), {form for cause in self._causes for form in cause.forms}
        new = dict.fromkeys(form for root, form in self._forms.items() if root in left and form not in placed)
        self._place(sorted(new, key=lambda form: form.smallest.case.size()))
        owners = {form: cause for cause in self._causes for form in cause.forms}
        for sort, differences in map_reduce(pending, sort_of).items():
            causes = [cause for cause in self._causes if sort_of(cause.smallest) == sort]
            if not causes:
                causes = [Cause(differences[0].failure or Stage.UNKNOWN, differences[0])]
                self._causes += causes
            if len(causes) == 1:
                causes[0].differences += differences
                continue
            for difference in differences:
                form = self._forms.get(difference) or next((f for f in owners if _shows(f, difference)), None)
                owner = owners[form] if form in owners else _likeliest(difference, causes, hypothesis)
                owner.differences.append(difference)
        return list(self._causes)

    def _place(self, forms: Sequence[Form]) -> None:
        """Adds each form to a cause. Those with a stage go first, so that the others can join them."""
        fresh: list[Cause] = []
        for form in sorted(forms, key=lambda form: form.stage is Stage.UNKNOWN):
            causes = [cause for cause in (*self._causes, *fresh) if _could_share(cause, form)]
            related = [cause for cause in causes if len(cause.forms) >= _MANY or _related(cause, form)]
            if related:
                _join(related[0], [form])
            elif len(causes) + 1 >= _MANY:
                for other in (
                    cause for cause in causes[1:] if cause in fresh and cause.stage is causes[0].stage
                ):
                    fresh.remove(other)
                    _join(causes[0], other.forms)
                _join(causes[0], [form])
            else:
                fresh.append(Cause(form.stage, form.smallest, forms=[form]))
        self._causes += fresh


def _could_share(cause: Cause, form: Form) -> bool:
    """Whether one fault could show in both ways: they have one stage, or one of them has none."""
    if sort_of(cause.smallest) != sort_of(form.smallest):
        return False
    return cause.stage is form.stage or Stage.UNKNOWN in (cause.stage, form.stage)


def _related(cause: Cause, form: Form) -> bool:
    """Whether the form is about the same thing as one of the cause's."""
    if Stage.UNKNOWN in (cause.stage, form.stage) and any(f.effect is form.effect for f in cause.forms):
        return True
    if form.stage in FAILURES and len(form.smallest.case.text) == len(cause.smallest.case.text) == 1:
        return True
    if cause.stage is form.stage and form.stage in (Stage.MERGE, Stage.SPECIAL):
        return True
    return any(_topics(other) & _topics(form) or _is_within(other, form) for other in cause.forms)


def _is_within(one: Form, other: Form) -> bool:
    """Whether one trigger is in the other's example, or one character could stand in the first part of each."""
    if one.trigger.is_in(other.smallest.case.text) or other.trigger.is_in(one.smallest.case.text):
        return True
    firsts = [part.choice.all_characters for form in (one, other) for part in form.trigger.parts[:1]]
    return len(firsts) == 2 and one.stage not in FAILURES and bool(firsts[0] & firsts[1])


def _topics(form: Form) -> set[str]:
    """What the example is made of: its length if it is long, and else the major categories of its characters."""
    text = form.smallest.case.text
    if length(text, Unit.BYTES) > 15:
        return {"length"}
    topics = {"Z" if c.isspace() else unicodedata.category(c)[0] for c in text}
    return topics if form.stage in FAILURES or text.isascii() else topics | {"not ASCII"}


def _join(cause: Cause, forms: Sequence[Form]) -> None:
    cause.forms += forms
    # A form with no stage takes that of the others only if it does the same damage.
    stages = {form.stage for form in cause.forms} - {Stage.UNKNOWN}
    effects = {form.effect for form in cause.forms if form.stage in stages}
    alike = len(stages) == 1 and all(form.effect in effects for form in cause.forms)
    cause.stage = stages.pop() if alike else Stage.UNKNOWN
    shown = sorted((form.smallest for form in cause.forms), key=lambda smallest: smallest.case.size())
    cause.smallest, *cause.examples = shown


def _likeliest(difference: Difference, causes: Sequence[Cause], hypothesis: FaultHypothesis) -> Cause:
    """For a difference that holds no trigger: the cause with the most forms, of those that do the same damage."""
    effect = None
    if len(difference.case.text) <= _PLACEABLE:
        effect = effect_of(
            hypothesis.simulation.correct, hypothesis.expected([difference])[0], difference.actual
        )
    return max(causes, key=lambda cause: (any(f.effect is effect for f in cause.forms), len(cause.forms)))
