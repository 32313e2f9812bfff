"""Accepts a wrong decoding or stream by its trigger.

The wrong text must be the right one with, at some of the places that hold a trigger, the edit that the subject makes
to that place alone. The edit has the shape of those on the trigger's fixed instances. A stream may be late only at
the steps at which the place alone is late. An error excuses only its trigger: the other ids are asked about again.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import accumulate

from equivalence.compare.difference import Difference
from equivalence.core.answer import Answer, Failure, Streamed, Text, same
from equivalence.core.case import Case, Decode, Stream
from equivalence.core.sequences import common_prefix_length
from equivalence.diagnose.edits import Edit, EditShape, edit_between, edits_giving
from equivalence.diagnose.probe import SubjectProbe
from equivalence.diagnose.stored_trigger import StoredSequence
from equivalence.faults.simulation import Simulation
from equivalence.known.entries import Known
from equivalence.triggers.sequence import Match

# A token at the edge of a place may have only a part of a character, so the place's text is looked for this many
# bytes further.
_SLACK = 3


def as_decoding(difference: Difference) -> Difference | None:
    """A decoding as it is, and a stream that is on time as the decoding of all its ids. None for anything else."""
    match difference.actual:
        case Streamed(late=()):
            return Difference(
                Case(difference.case.ids, Decode()), Text(difference.actual.joined), difference.phase
            )
        case Text():
            return difference
    return None


def _data(answer: Answer) -> bytes:
    assert isinstance(answer, Text | Streamed)
    return (answer.text if isinstance(answer, Text) else answer.joined).encode(errors="surrogatepass")


class AcceptedSequences:
    """The triggers of the user's known differences on ids. `simulation` has the faults that were named."""

    def __init__(self, known: Sequence[Known], simulation: Simulation, probe: SubjectProbe) -> None:
        self.simulation = simulation
        self._probe = probe
        self._all = StoredSequence.all_of(known, simulation.correct)
        self._answers = cache(self._both_answers)
        self._shape = cache(self._measure_shape)

    def entry_covering(self, wrong: Difference) -> Known | None:
        """The entry of one of the triggers in the ids, if together they account for the wrong answer."""
        if wrong.only_in_bulk or not (places := self._places(wrong)):
            return None
        if wrong.failure:
            failing = (each for each, match in places if same(self._answers(match.alone)[1], wrong.actual))
            return next((each.entry for each in failing), None)
        expected = self.simulation.answer(wrong.case)
        places = [(each, match) for each, match in places if self._is_wrong_alone(match)]
        if isinstance(expected, Failure) or not places:
            return None
        right = _data(expected)
        possible = (edit for place in places for edit in self._possible_edits(wrong.case, right, *place))
        edits = edits_giving(right, _data(wrong.actual), possible)
        if edits is None or len(edits) > len(places):
            return None
        late = _late_despite(edits, expected, wrong.actual)
        for each, match in places:
            if _late(each.example.actual):
                late -= {match.steps[step] for step in _late(self._answers(match.alone)[1])}
        return None if late else places[0][0].entry

    def rest(self, failed: Difference) -> list[Case]:
        """The stretches of a sequence between the tokens that hold an accepted trigger."""
        taken = {position for _, match in self._places(failed) for position in match.tokens}
        stretches: list[dict[int, list[int]]] = [{}]
        tokens = ((number, token_id) for number, step in enumerate(failed.case.steps) for token_id in step)
        for position, (step, token_id) in enumerate(tokens):
            if position in taken:
                stretches.append({})
            else:
                stretches[-1].setdefault(step, []).append(token_id)
        return [
            failed.case.with_steps(tuple(map(tuple, each.values()))) for each in stretches if each and taken
        ]

    def _places(self, wrong: Difference) -> list[tuple[StoredSequence, Match]]:
        """Where the ids hold a trigger. A fault of decoding shows in a stream too."""
        is_stream = isinstance(wrong.case.op, Stream)
        cases = {type(wrong.case.op): wrong.case} | (
            {Decode: Case(wrong.case.ids, Decode())} if is_stream else {}
        )
        return [
            (each, match)
            for each in self._all
            if each.example.failure is wrong.failure and (case := cases.get(type(each.example.case.op)))
            for match in each.trigger.matches(case, each.vocabulary)
        ]

    def _both_answers(self, case: Case) -> tuple[Answer, Answer]:
        return self.simulation.answer(case), self._probe.ask([case])[0]

    def _is_wrong_alone(self, match: Match) -> bool:
        answers = self._answers(match.alone)
        return not (same(*answers) or any(isinstance(answer, Failure) for answer in answers))

    def _measure_shape(self, accepted: StoredSequence) -> EditShape | None:
        matches = (accepted.trigger.matches(case, accepted.vocabulary) for case in accepted.instances())
        cases = list(dict.fromkeys(next(each).alone for each in matches))
        rows = zip(self.simulation.answers(cases), self._probe.ask(cases), strict=True)
        answered = [row for row in rows if not any(isinstance(answer, Failure) for answer in row)]
        return EditShape.of([(_data(right), _data(given)) for right, given in answered])

    def _possible_edits(
        self, case: Case, right: bytes, accepted: StoredSequence, match: Match
    ) -> Iterator[Edit]:
        """The edit of the place alone, wherever it fits in the text of the place's tokens."""
        own, given = map(_data, self._answers(match.alone))
        if own == given or not ((shape := self._shape(accepted)) and shape.fits(own, given)):
            return
        edit, decode = edit_between(own, given), self.simulation.reference.decode
        old = own[edit.start : edit.stop]
        before, after = (
            decode(ids, case.skip_special).encode(errors="surrogatepass")
            for ids in (case.ids[: match.tokens.start], case.ids[match.tokens.stop :])
        )
        start = max(common_prefix_length(before, right) - _SLACK, 0)
        stop = min(len(right) - common_prefix_length(after[::-1], right[::-1]) + _SLACK, len(right))
        for at in range(start, stop - len(old) + 1):
            if right.startswith(old, at):
                yield Edit(at, at + len(old), edit.new)


def _late(answer: Answer) -> tuple[int, ...]:
    return answer.late if isinstance(answer, Streamed) else ()


def _late_despite(edits: Sequence[Edit], expected: Answer, actual: Answer) -> set[int]:
    """The steps at which a stream is late. One that has only lost text can seem late by as much as it has lost."""
    if not (isinstance(expected, Streamed) and isinstance(actual, Streamed)):
        return set()
    lost = sum(max(stop - start - len(new), 0) for start, stop, new in edits)
    due, sent = (
        list(accumulate(len(_data(Text(text))) for text in side.texts)) for side in (expected, actual)
    )
    return {step for step in actual.late if step not in expected.late and sent[step] + lost < due[step]}
