"""Says what triggers a cause, which characters it affects, and how much ordinary text it touches."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import compress

from equivalence.compare.difference import KNOWN, Difference
from equivalence.core.answer import Answer, not_probed, same
from equivalence.core.case import Case, Encode, PreTokenize, Stream
from equivalence.core.sequences import even_sample
from equivalence.core.stage import Stage
from equivalence.diagnose.cause import Cause
from equivalence.diagnose.experiment import EFFORT, Experiment
from equivalence.diagnose.form import Form
from equivalence.diagnose.probe import SubjectProbe
from equivalence.diagnose.sequence_trigger import find_sequence_form
from equivalence.diagnose.shrink import shrink
from equivalence.diagnose.trigger_search import find_trigger, suspects_in
from equivalence.faults.affected import affected_characters
from equivalence.faults.fault import Hook
from equivalence.faults.simulation import Simulation
from equivalence.inputs.ordinary_lines import by_script, sample_lines
from equivalence.report.records import OrdinaryText, TriggerForm, TriggerTrial
from equivalence.subjects import GaveUp
from equivalence.triggers.sequence_spelling import sequence_phrase
from equivalence.triggers.spelling import to_values
from equivalence.triggers.token_kinds import vocabulary_of
from equivalence.triggers.trigger import Choice, Trigger
from equivalence.triggers.wording import choice_phrase, either, options, phrase, quote
from equivalence.unicode.charset import CharSet

_MOST_FORMS = 3
_SHORT = 1000
# The share of a cause's differences that its triggers hold is counted on about so many.
_SAMPLE = 2000
_PRECISE = 0.9
_LONGEST_SENTENCE = 220


class Description:
    """The description of one cause. `faults` is the reference with every fault that the subject was found to have."""

    def __init__(self, cause: Cause, faults: Simulation, probe: SubjectProbe) -> None:
        self._cause = cause
        self._probe = probe
        self._found = [difference for difference in cause.differences if difference.phase != KNOWN]
        others = [fault for fault in faults.faults if fault is not cause.fault]
        # The subject as it would be without this cause, and with it if it has a fault.
        self._without = faults.with_faults(others) if cause.fault else faults
        if not cause.fault or cause.fault in faults.faults:
            self._with = faults
        else:
            self._without = faults.with_faults(())
            self._with = faults.with_faults([cause.fault])
        self._sample = even_sample(self._found, _SAMPLE)
        self._affected = affected_characters(cause.fault, self._without.model) if cause.fault else None
        self._forms = self._forms_of_fault() if cause.fault else cause.forms
        self._examples = {form.trigger: form.smallest.case.text for form in self._forms}
        self._of_ids = not cause.smallest.case.is_text and cause.stage is not Stage.STATE
        self._sequence_forms = cause.sequence_forms
        if self._of_ids and cause.fault:
            self._sequence_forms = [
                *filter(None, [find_sequence_form(cause.smallest, self._without, self._with)])
            ]
        model = faults.correct.model
        for seen in cause.known.observations if cause.known else ():
            if isinstance(seen.trigger, Trigger):
                self._examples[seen.trigger.under(model)] = seen.case.text

    def _forms_of_fault(self) -> list[Form]:
        """Finds up to three triggers for a named fault, each from a difference that holds none of the others."""
        cause, forms = self._cause, list[Form]()
        smallest: Difference | None = cause.smallest
        if (
            cause.stage is Stage.STATE
            or not cause.smallest.case.is_text
            or (cause.known and cause.known.when)
        ):
            return []
        while smallest and len(forms) < (1 if cause.known or self._affected else _MOST_FORMS):
            forms.append(self._form(smallest))
            others = (d for d in self._sample if not any(form.trigger.is_in(d.case.text) for form in forms))
            short = (
                d for d in others if d.case.is_text and len(d.case.text) < _SHORT and self._changes(d.case)
            )
            root = None if cause.known or self._probe.ran_out_of_time else next(short, None)
            smallest = self._shrunk(root, [form.trigger for form in forms]) if root else None
        return forms

    def _form(self, smallest: Difference) -> Form:
        """Finds a trigger with the fault's simulation, and tries it on the subject.

        For a long text the search uses the subject too, which is faster than the simulation.
        """
        cause = self._cause
        effort = 0 if self._probe.ran_out_of_time else EFFORT // 8 if cause.known else EFFORT
        simulated = Experiment(smallest, self._without, self._with, effort)
        real = (
            simulated
            if cause.known or smallest.fatal
            else Experiment(smallest, self._without, self._probe, effort)
        )
        is_long = len(smallest.case.text) > _SHORT and not smallest.failure
        suspects = "" if cause.known else suspects_in(self._found)
        return Form.checked(find_trigger(real if is_long else simulated, suspects), real, cause.stage)

    def _changes(self, case: Case) -> bool:
        return not same(self._with.answer(case), self._without.answer(case))

    def _shrunk(self, root: Difference, found: Sequence[Trigger]) -> Difference:
        """A smallest text that the fault changes and that holds none of the triggers found so far."""

        def first_changed(texts: Sequence[str]) -> str | None:
            new = (text for text in texts if not _in_any(found, text))
            return next((text for text in new if self._changes(root.case.with_text(text))), None)

        case = root.case.with_text(shrink(root.case.text, first_changed))
        return replace(root, case=case, actual=self._with.answer(case))

    def sentence(self) -> str:
        """The trigger in words."""
        cause, case = self._cause, self._cause.smallest.case
        if cause.known and cause.known.when:
            return cause.known.when
        if cause.stage is Stage.STATE:
            words = self._state_phrase()
        elif self._of_ids:
            words = self._sequence_phrases()
        elif not self._examples:
            words = f"the text {quote(case.text)}{options(case.special or None, case.wrap)}, and the others listed"
        else:
            words = self._phrases()
        return f"{words[0].upper()}{words[1:]}."

    def _phrases(self) -> str:
        cause = self._cause
        if self._affected:
            characters = choice_phrase(Choice(characters=self._affected))
            return (
                f"{characters}, where the split depends on its class, as in {quote(cause.smallest.case.text)}"
            )
        if cause.is_diffuse:
            examples = [quote(text) for text in sorted(self._examples.values(), key=len)[:_MOST_FORMS]]
            return f"many texts for which no common trigger was found, such as {either(examples)}"
        held = {t: sum(t.is_in(d.case.text) for d in self._sample[:200]) for t in self._examples}
        first, *others = self._examples
        triggers = [first, *sorted(others, key=lambda trigger: -held[trigger])]
        triggers = [t for n, t in enumerate(triggers) if not any(_alike(t, other) for other in triggers[:n])]
        words, all_said = _alternatives(map(phrase, triggers))
        all_said &= len(triggers) == len(self._examples)
        trial, sentences = self.trial(), [words]
        if any(form.moves_a_cut for form in self._forms) and not all(t.is_fixed for t in triggers):
            sentences.append("The ids change only if the vocabulary has a token across the cut")
        if trial and trial.wrong < _PRECISE * trial.instances:
            sentences.append("Not every such text shows it")
        if not (all_said and all(map(self._holds_a_trigger, self._sample))):
            sentences.append("Other texts show it too")
        return ". ".join(sentences)

    def _sequence_phrases(self) -> str:
        case, vocabulary = self._cause.smallest.case, vocabulary_of(self._without.correct)
        words, all_said = _alternatives(
            sequence_phrase(form.trigger, vocabulary) for form in self._sequence_forms
        )
        words = words or f"{len(case.ids):,} ids, such as those shown"
        return (
            "in a stream: " * isinstance(case.op, Stream) + words + ". Other ids show it too" * (not all_said)
        )

    def _holds_a_trigger(self, difference: Difference) -> bool:
        return not difference.case.is_text or any(t.is_in(difference.case.text) for t in self._examples)

    def _state_phrase(self) -> str:
        cause, smallest = self._cause, self._cause.smallest
        shown = quote(smallest.case.text) if smallest.case.is_text else f"the ids {list(smallest.case.ids)}"
        if not cause.after:
            how = "in a request of several inputs" if smallest.only_in_bulk else "after other inputs"
            return f"{shown}, {smallest.how or how}"
        earlier = quote(cause.after[0]) if len(cause.after) == 1 else f"{len(cause.after):,} other texts"
        return f"{shown}, after the same process has encoded {earlier}"

    def forms(self) -> list[TriggerForm]:
        """Each trigger as report.json holds it."""
        return [TriggerForm(to_values(trigger), text) for trigger, text in self._examples.items()]

    def trial(self) -> TriggerTrial | None:
        """How the triggers did on fresh texts. None if they were not tried."""
        if self._sequence_forms:
            return self._sequence_forms[0].trial
        instances = [wrong for form in self._forms for wrong in form.instances]
        misses = {text: wrong for form in self._forms for text, wrong in form.near_misses.items()}
        right = [not wrong for text, wrong in misses.items() if not _in_any(list(self._examples), text)]
        if not (instances or right):
            return None
        return TriggerTrial(
            instances=len(instances), wrong=sum(instances), near_misses=len(right), right=sum(right)
        )

    def characters(self) -> tuple[CharSet, bool]:
        """The characters that the cause is about, if it is about characters, and whether those are all of them."""
        fault = self._cause.fault
        if fault and self._affected:
            # A generic fault holds the characters that were seen to be wrong, and there may be more.
            return self._affected, not fault.fault.generic
        swept = "".join(difference.character for difference in self._found)
        # A fault of any other kind may touch a few of the sweep's cases by chance.
        return CharSet.of(swept if 3 * len(swept) >= len(self._found) else ""), False

    def ordinary_text(self) -> OrdinaryText | None:
        """How many lines of the shipped samples the cause touches. None if that cannot be told from single texts."""
        cause = self._cause
        if cause.stage is Stage.STATE or not cause.smallest.case.is_text or self._probe.ran_out_of_time:
            return None
        with suppress(GaveUp):
            lines = [f"{line}\n" for line in sample_lines()]
            touched = list(compress(lines, self._touched(lines)))
            return OrdinaryText(lines=len(lines), touched=len(touched), by_script=by_script(touched))
        return None

    def _touched(self, lines: Sequence[str]) -> list[bool]:
        """For each line, whether the fault changes it or, with no fault, whether the subject is wrong on it."""
        cause, op = self._cause, self._cause.smallest.case.op
        cases = [Case(line, Encode() if isinstance(op, PreTokenize) else op) for line in lines]
        if cause.fault and cause.fault.fault.hook is Hook.FAILS:
            return [bool(self._with.failure(case) and not self._without.failure(case)) for case in cases]
        answers: dict[Case, Answer]
        if cause.fault:
            answers = dict(zip(cases, self._with.answers(cases), strict=True))
        else:
            triggers = list(self._examples)
            narrow = cause.known or cause.smallest.fatal or all(map(self._holds_a_trigger, self._sample))
            held = [case for case in cases if not narrow or _in_any(triggers, case.text)]
            if cause.smallest.fatal:
                return list(map(set(held).__contains__, cases))
            answers = self._probe.ask_safely(held if triggers else cases)
        expected = dict(zip(answers, self._without.answers(list(answers)), strict=True))
        wrong = {
            Difference(c, a, "") for c, a in answers.items() if not (not_probed(a) or same(a, expected[c]))
        }
        touched = {difference.case for difference in wrong if difference.failure is cause.smallest.failure}
        return [case in touched for case in cases]


def _alternatives(phrases: Iterable[str]) -> tuple[str, bool]:
    """The first of the phrases, joined with as many others as stay easy to read, and whether that is all of them."""
    said = (distinct := list(dict.fromkeys(phrases)))[:_MOST_FORMS]
    while len(said) > 1 and sum(map(len, said)) > _LONGEST_SENTENCE:
        said = said[:-1]
    return ". Or ".join(said), said == distinct


def _alike(one: Trigger, other: Trigger) -> bool:
    """Whether two triggers differ only by a few members of their parts, so that they would read the same."""
    if len(one.parts) != len(other.parts) or replace(one, parts=other.parts) != other:
        return False
    return all(
        replace(a, choice=b.choice) == b
        and a.choice.texts == b.choice.texts
        and 10 * len(a.choice.all_characters ^ b.choice.all_characters) < len(a.choice.all_characters)
        for a, b in zip(one.parts, other.parts, strict=True)
    )


def _in_any(triggers: Sequence[Trigger], text: str) -> bool:
    return any(trigger.is_in(text) for trigger in triggers)
