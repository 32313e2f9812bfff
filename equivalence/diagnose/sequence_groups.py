"""Groups the wrong decodings and streams that no fault explains into a few causes, by their triggers.

Two triggers of one stage belong to one cause if they are about the same bytes or kinds of token. If that leaves
three or more groups in one stage, they are joined into one cause.
"""

from collections.abc import Hashable, Mapping, Sequence

from more_itertools import map_reduce

from equivalence.compare.difference import Difference
from equivalence.core.case import Decode, Stream
from equivalence.core.stage import Stage
from equivalence.diagnose.accepted_sequences import as_decoding
from equivalence.diagnose.cause import Cause
from equivalence.diagnose.sequence_trigger import SequenceForm
from equivalence.triggers.token_kinds import PARTIAL_KINDS, Vocabulary

_MANY = 3


def sequence_stage(difference: Difference) -> Stage:
    """The stage of a difference on ids: its failure, or else its operation."""
    return difference.failure or (Stage.STREAM if isinstance(difference.case.op, Stream) else Stage.DECODE)


def shows(form: SequenceForm, difference: Difference, vocabulary: Vocabulary) -> bool:
    """Whether the difference holds the form's trigger. A stream that is on time may hold that of a decoding."""
    if isinstance(form.smallest.case.op, Decode):
        difference = as_decoding(difference) or difference
    alike = sequence_stage(form.smallest) is sequence_stage(difference)
    same_op = type(form.smallest.case.op) is type(difference.case.op)
    return alike and same_op and form.trigger.is_in(difference.case, vocabulary)


def grouped(
    differences: Sequence[Difference],
    examined: Mapping[Difference, Difference],
    forms: Sequence[SequenceForm],
    vocabulary: Vocabulary,
) -> list[Cause]:
    """The causes of the differences. `examined` has the smallest form of those that were shrunk."""
    causes = []
    for stage, of_stage in map_reduce(forms, lambda form: sequence_stage(form.smallest)).items():
        for group in _related(of_stage, vocabulary):
            first, *others = sorted(group, key=lambda form: form.smallest.case.size())
            examples = [form.smallest for form in others]
            causes.append(Cause(stage, first.smallest, examples=examples, sequence_forms=[first, *others]))
    for difference in sorted(differences, key=lambda each: each not in examined):
        smallest, stage = examined.get(difference, difference), sequence_stage(difference)
        holding = (c for c in causes if any(shows(form, smallest, vocabulary) for form in c.sequence_forms))
        if not (cause := next(holding, None) or next((c for c in causes if c.stage is stage), None)):
            causes.append(cause := Cause(stage, smallest))
        cause.differences.append(difference)
    return causes


def _related(forms: Sequence[SequenceForm], vocabulary: Vocabulary) -> list[list[SequenceForm]]:
    groups: list[list[SequenceForm]] = []
    for form in forms:
        topics = _topics(form, vocabulary)
        near = [group for group in groups if any(topics & _topics(other, vocabulary) for other in group)]
        groups = [*(group for group in groups if group not in near), [*sum(near, []), form]]  # noqa: RUF017
    return groups if len(groups) < _MANY else [list(forms)]


def _topics(form: SequenceForm, vocabulary: Vocabulary) -> set[Hashable]:
    """The kinds of token that could fill the trigger's slots."""
    kinds = {vocabulary.kind(i) for slot in form.trigger.slots for i in slot.members(vocabulary)}
    return {*kinds, *(PARTIAL_KINDS if kinds & PARTIAL_KINDS else ())}
