"""Makes the known differences that accept some causes, for `--update-known`.

A cause with a fault needs only that fault. One without needs triggers that cover every text on which it shows. So
the diagnosis is run again with the new entries, on the same differences and on further texts, and the triggers that
it finds are added. Whatever a few such passes leave is accepted by its exact inputs.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from random import Random

from equivalence.compare.difference import DIAGNOSIS, Difference
from equivalence.core.answer import Failure
from equivalence.core.case import Case, Encode, has_surrogates
from equivalence.core.stage import Stage
from equivalence.diagnose.accepted_failures import parts_without_trigger
from equivalence.diagnose.cause import Cause
from equivalence.diagnose.diagnosis import Diagnosis
from equivalence.diagnose.findings import Target
from equivalence.diagnose.form import Form
from equivalence.diagnose.known_entries import recheck
from equivalence.diagnose.listed_inputs import fingerprint
from equivalence.diagnose.probe import ORDINARY_TEXT
from equivalence.diagnose.sequence_trigger import SequenceForm
from equivalence.diagnose.stored_trigger import StoredSequence, StoredTrigger, outputs_digest
from equivalence.diagnose.unexplained import sort_of
from equivalence.errors import SubjectError
from equivalence.inputs.ordinary_lines import sample_lines
from equivalence.inputs.phases import PHASES
from equivalence.inputs.plan import Batch
from equivalence.known.entries import Known, Observation
from equivalence.triggers.instances import random_instance
from equivalence.triggers.kinds import BROAD
from equivalence.triggers.sequence import replaced
from equivalence.triggers.token_kinds import vocabulary_of

_PASSES = 4
# A fault that needs more triggers than this is not worth further passes, and nobody could review them.
_MOST_TRIGGERS = 16
_MOST_FINGERPRINTS = 20_000
# A trigger with more parts that can vary is too hard to review, and too slow to match.
_MOST_OPEN_PARTS = 4
_FURTHER_SEEDS = 3
_MIXTURES = 400
_LONGEST_MIXED = 100
# With a trigger taken out, ordinary text must be left in parts of at least this many characters, on average.
_SHORTEST_REST = 12
# And this share of its words must be left whole.
_WORDS_LEFT_WHOLE = 0.75


def entries_for(new: Sequence[Cause], holding: Sequence[Known], target: Target) -> dict[Cause, Known]:
    """The entry for each new cause, and for others that are found. Raises `SubjectError` if one cannot be accepted."""
    entries = {cause: _entry(cause, target) for cause in new}
    by_trigger = [cause for cause, entry in entries.items() if entry.has_triggers]
    differences = [difference for cause in by_trigger for difference in cause.differences]
    differences += _drawn_under_other_seeds(target, by_trigger)
    for passes_left in reversed(range(_PASSES)) if by_trigger else ():
        differences += _mixtures(target, list(entries.values()))
        known = [*holding, *entries.values()]
        again = [d for entry in known if not entry.shipped for d in recheck(entry, target).differences]
        diagnosis = Diagnosis(target.facts, target.reference, target.probe, known, brief=False)
        diagnosis.run([*again, *differences])
        if diagnosis.gaps:
            raise SubjectError(diagnosis.gaps[0].detail)
        left = [cause for cause in diagnosis.causes if not cause.known]
        triggers = sum(len(each.forms) + len(each.sequence_forms) for each in (*entries, *left))
        last = not passes_left or triggers > _MOST_TRIGGERS * len(by_trigger)
        for cause in left:
            _add(entries, cause, _entry(cause, target, exact=last), target)
        if last or not left:
            break
    return entries


def _add(entries: dict[Cause, Known], cause: Cause, entry: Known, target: Target) -> None:
    """Adds an entry. Further triggers of the same sort and stage go into the entry that is there."""
    for earlier, other in entries.items():
        alike = (
            sort_of(earlier.smallest) == sort_of(cause.smallest) and entry.lists_texts == other.lists_texts
        )
        if (
            alike
            and entry.has_triggers
            and other.has_triggers
            and cause.stage in (earlier.stage, Stage.UNKNOWN)
        ):
            earlier.forms += cause.forms
            earlier.sequence_forms += cause.sequence_forms
            entries[earlier] = _entry(earlier, target)
            return
    entries[cause] = entry


def _entry(cause: Cause, target: Target, *, exact: bool = False) -> Known:
    """The entry of one cause: its fault, or its triggers, or with `exact` its inputs."""
    if cause.stage is Stage.STATE:
        raise SubjectError("A difference that depends on earlier texts cannot be accepted.")
    if cause.smallest.failure and isinstance(
        target.probe.ask_variation(cause.smallest, Case(ORDINARY_TEXT)), Failure
    ):
        raise SubjectError(f"It gives no ids even for {ORDINARY_TEXT!r}, so a pass would mean nothing.")
    entry = Known(
        subject=target.subject.spec,
        name=None if target.subject.built_in else target.subject_name or None,
        in_oracle=target.in_oracle,
        model=target.model_name,
        stage=cause.stage,
        faults=(cause.fault,) if cause.fault else (),
        observations=(Observation(cause.smallest.case, (cause.smallest.actual,)),),
    )
    if cause.fault:
        return entry
    if not exact and (forms := _usable_forms(cause, target)):
        seen = (Observation(form.smallest.case, (form.smallest.actual,), form.trigger) for form in forms)
        entry = replace(entry, observations=tuple(seen))
        return replace(entry, outputs=outputs_digest(entry, target.reference.correct, target.probe))
    fingerprints = frozenset(map(fingerprint, [cause.smallest, *cause.differences]))
    if len(fingerprints) > _MOST_FINGERPRINTS:
        raise SubjectError(
            f"A difference has no cause and no narrow trigger, and over {_MOST_FINGERPRINTS:,} inputs."
        )
    return replace(entry, fingerprints=fingerprints, exact=True)


def _usable_forms(cause: Cause, target: Target) -> Sequence[Form | SequenceForm]:
    """The forms whose triggers can be reviewed. Empty if they would hide much ordinary input, or cover little."""
    if cause.sequence_forms:
        vocabulary = vocabulary_of(target.reference.correct)
        ordinary = tuple((token_id,) for token_id in vocabulary.reference.encode(ORDINARY_TEXT))
        failing = (form for form in cause.sequence_forms if form.smallest.failure)
        hides = any(f.trigger.is_in(f.smallest.case.with_steps(ordinary), vocabulary) for f in failing)
        return [] if hides else cause.sequence_forms
    simple = [f for f in cause.forms if sum(not p.choice.only for p in f.trigger.parts) <= _MOST_OPEN_PARTS]
    return simple if not cause.is_diffuse and _leave_enough(simple, target) else []


def _leave_enough(forms: Sequence[Form], target: Target) -> bool:
    """Whether ordinary text can still be checked. Only triggers that fail, or cut the text off, hide any of it."""
    lines = [line for line in sample_lines() if line.isascii()][::20]
    hiding = [form for form in forms if form.smallest.failure or _cuts_off(form, target)]

    def holds(case: Case) -> bool:
        return any(form.trigger.is_in(case.text) for form in hiding if not form.trigger.wrap)

    parts = [part for line in lines for part in parts_without_trigger(Case(line), holds)]
    words, left = (Counter(word for text in texts for word in text.split()) for texts in (lines, parts))
    whole = (words & left).total() >= _WORDS_LEFT_WHOLE * words.total()
    return whole and sum(map(len, parts)) >= _SHORTEST_REST * len(parts)


def _cuts_off(form: Form, target: Target) -> bool:
    """Whether the subject ignores what comes after the form's example."""
    case = form.smallest.case
    return target.probe.ask([case.with_text(f"{case.text} a")]) == [form.smallest.actual]


def _wrong_on(target: Target, cases: Iterator[Case]) -> list[Difference]:
    """The differences among those of the cases that the subject can be asked."""
    features = target.probe.features
    sendable = (
        case
        for case in cases
        if features.issuperset(case.op.features)
        and ("surrogates" in features or not has_surrogates(case.text))
    )
    found = target.probe.differences(list(dict.fromkeys(sendable)), target.reference, DIAGNOSIS)
    return list(map(target.probe.in_shared_mode, found))


def _drawn_under_other_seeds(target: Target, causes: Sequence[Cause]) -> list[Difference]:
    """The differences that the seeded phases would show under a few other seeds."""

    def cases() -> Iterator[Case]:
        for seed in range(1, _FURTHER_SEEDS + 1):
            facts = copy(target.facts)
            facts.seed += 1000 * seed
            for item in (
                item for phase in PHASES.values() if phase.seeded for item in phase.plan(facts).items
            ):
                if isinstance(item, Batch):
                    yield from (Case(text, Encode(item.special, item.wrap)) for text in item.texts)

    short = [cause for cause in causes if cause.forms and len(cause.smallest.case.text) < _LONGEST_MIXED]
    return _wrong_on(target, cases()) if short and not any(cause.smallest.fatal for cause in causes) else []


def _mixtures(target: Target, entries: Sequence[Known]) -> list[Difference]:
    """The differences on instances of the triggers in which one character is put in, taken out or changed."""

    def cases() -> Iterator[Case]:
        for accepted in StoredTrigger.all_of(entries, target.facts.model):
            example, random = accepted.example, Random(0)
            parts = next(accepted.trigger.matches(example.case.text), None)
            if not parts or example.fatal or len(example.case.text) > _LONGEST_MIXED:
                continue
            for _ in range(_MIXTURES):
                drawn = zip(random_instance(accepted.trigger, parts, random), parts, strict=True)
                mixed = list(map(random.choice, drawn))
                at = random.randrange(len(mixed) + 1)
                mixed[at : at + random.randrange(2)] = random.choices([*BROAD, *parts], k=random.randrange(3))
                yield example.case.with_text("".join(mixed))
        for of_ids in StoredSequence.all_of(entries, target.reference.correct):
            yield from _mixed_sequences(of_ids)

    return _wrong_on(target, cases())


def _mixed_sequences(accepted: StoredSequence) -> Iterator[Case]:
    """Yields instances of a trigger of ids with some slots filled otherwise, and other tokens put in or beside."""
    instances, vocabulary, random = accepted.instances(), accepted.vocabulary, Random(0)
    bare = [case for case in instances if len(case.ids) == len(accepted.trigger.slots) > 0]
    others = [token_id for ids in vocabulary.by_kind.values() for token_id in ids]
    for _ in range(_MIXTURES if bare else 0):
        case = random.choice(bare)
        for place, token_id in enumerate(random.choice(bare).ids):
            case = replaced(case, place, token_id) if random.randrange(2) else case
        place = random.randrange(len(case.ids))
        tokens = [case.ids[place], random.choice(random.choice([others, case.ids]))]
        case = replaced(case, place, *random.sample(tokens, random.randint(1, 2)))
        yield (
            case.with_steps(tuple((token_id,) for token_id in case.ids)) if random.randrange(3) == 0 else case
        )
