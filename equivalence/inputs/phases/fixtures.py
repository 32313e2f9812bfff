"""`fixtures`: the shipped fixtures, the user's own, and the sample texts."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache, partial

from more_itertools import map_reduce, sliced

from equivalence.core.verdict import Gap, Topic, problem
from equivalence.inputs.depth import Depth
from equivalence.inputs.derived.facts import ModelFacts
from equivalence.inputs.fixtures import Fixture, load_fixtures
from equivalence.inputs.fixtures.samples import sample_texts
from equivalence.inputs.plan import Item, Plan, Questions, SizeSeries, batches

# A longer text is sent as a series of growing prefixes, so that it cannot stall a quadratic subject.
_LONG = 1024


@cache
def _sample_lines() -> list[str]:
    """The sample texts, cut into stretches of 400 characters that keep their line ends and indentation."""
    return [stretch for text in sample_texts().values() for stretch in sliced(text, 400)]


def _contradiction(facts: ModelFacts, fixture: Fixture) -> str | None:
    """How the fixture's expected ids or pieces differ from the reference's, or None if they agree."""
    name, reference = facts.model.name, facts.reference
    if sequence := fixture.sequence:
        if unknown := [token_id for token_id in sequence.ids if reference.token_bytes(token_id) is None]:
            return f"has the id {unknown[0]}, which {name} does not have"
        text = reference.decode(sequence.ids, sequence.skip_special)
        if fixture.decoded not in (None, text):
            return f"expects the text {fixture.decoded!a} of {name}, and the reference gives {text!a}"
    if name in fixture.ids:
        ids = reference.encode(fixture.text, fixture.special, fixture.wrap)
        if ids != list(fixture.ids[name]):
            return f"expects the ids {list(fixture.ids[name])} of {name}, and the reference gives {ids}"
    if name in fixture.pieces:
        pieces = reference.split(fixture.text, fixture.special)
        if pieces != list(fixture.pieces[name]):
            return f"expects the pieces {list(fixture.pieces[name])!a} of {name}, and the reference gives {pieces!a}"
    return None


def _prefix(text: str, size: int) -> list[str]:
    return [text[:size]]


def _items(fixtures: Sequence[Fixture], *, required: bool) -> list[Item]:
    """Batches of the short fixtures, one mode at a time, and a size series for each long one."""
    all_series: list[Item] = []
    by_mode = defaultdict(list)
    further = map_reduce(filter(None, (f.further_case for f in fixtures)), lambda c: c.op, lambda c: c.input)
    for fixture in (fixture for fixture in fixtures if not fixture.sequence):
        size = len(fixture.text)
        if size <= _LONG or fixture.wrap:
            by_mode[fixture.special, fixture.wrap].append(fixture.text)
        else:
            steps = sorted({*(size >> shift for shift in range(0, 20, 2) if size >> shift > _LONG // 4)})
            texts_at = partial(_prefix, fixture.text)
            all_series.append(
                SizeSeries(f"fixture {fixture.name}", texts_at, steps, fixture.special, required)
            )
    return [
        *(
            batch
            for (special, wrap), texts in sorted(by_mode.items())
            for batch in batches(texts, special=special, wrap=wrap, observe=True, required=required)
        ),
        *all_series,
        *(Questions(op, list(dict.fromkeys(inputs)), required) for op, inputs in further.items()),
    ]


def _contradictions(facts: ModelFacts, fixtures: Sequence[Fixture]) -> list[Gap]:
    """A problem for each fixture whose expectation the reference does not meet."""
    return [
        problem(f"Fixture {fixture.name!r} in {fixture.source} {contradiction}.", Topic.FIXTURES)
        for fixture in fixtures
        if (contradiction := _contradiction(facts, fixture))
    ]


def own_plan(facts: ModelFacts) -> Plan:
    """A plan of the user's fixtures alone. They run even if --phase leaves this phase out."""
    own = [fixture for fixture in facts.user_fixtures if fixture.runs_on(facts.model.name)]
    return Plan(_items(own, required=True), {"own fixtures": len(own)}, _contradictions(facts, own))


def plan(facts: ModelFacts) -> Plan:
    """The user's fixtures, then the shipped ones that run on this model, then the sample texts."""
    model, own = facts.model, own_plan(facts)
    # The names in a shipped fixture mean embedded models, never a user's file that happens to have such a name.
    shipped = [f for f in load_fixtures() if not f.only or (model.origin.embedded and model.name in f.only)]
    lines = _sample_lines()
    return Plan(
        [
            *own.items,
            *_items(shipped, required=False),
            *batches(lines if facts.depth >= Depth.THOROUGH else lines[::8]),
        ],
        {"fixtures": len(shipped), **own.coverage},
        [*_contradictions(facts, shipped if model.origin.embedded else []), *own.gaps],
    )
