"""The generators reach what they claim to, and each finds a fault of its own kind with the others off."""

from functools import cache

import pytest

from equivalence import load
from equivalence.core.case import Case, Encode
from equivalence.faults.catalogue import applied
from equivalence.faults.simulation import Simulation
from equivalence.inputs.depth import Depth
from equivalence.inputs.derived.entries import completions
from equivalence.inputs.derived.facts import ModelFacts
from equivalence.inputs.phases import PHASES, vocabulary
from equivalence.inputs.plan import Batch, SizeSeries, Sweep


@cache
def plan(phase, model="cl100k"):
    return PHASES[phase].plan(ModelFacts(load(model)))


def cases(phase, model):
    for item in plan(phase, model).items:
        match item:
            case Sweep():
                yield from (Case(item.text(row)) for row in item.rows)
            case SizeSeries():
                yield from (Case(text) for size in item.sizes if size < 5000 for text in item.texts_at(size))
            case Batch():
                yield from (Case(text, Encode(item.special, item.wrap)) for text in item.texts)
            case _:
                yield from map(Case, item.texts)


def test_the_sweep_holds_every_scalar_value():
    swept = {
        c for item in plan("characters").items if isinstance(item, Sweep) for row in item.rows for c in row
    }
    assert len(swept) == plan("characters").coverage["scalar values"] == 1_112_064


# In both lists: a letter, a character that is none of the others, a number and a space.
@pytest.mark.parametrize(
    ("own_class", "character"), list(enumerate("\u4e01\U000e1234\u0665\u2004")), ids=ascii
)
@pytest.mark.parametrize(("given_class", "like"), list(enumerate("\xe9\xa4\u0663\t")), ids=ascii)
def test_one_character_in_a_wrong_class_changes_its_row(own_class, character, given_class, like):
    model = load("cl100k")
    moves = {f"U+{ord(like):04X}": [f"U+{ord(character):04X}"]}
    faulty = Simulation(model, [applied("misclassified", {"taken_for": moves})])
    sweeps = [item for item in plan("characters").items if isinstance(item, Sweep)]
    rows = [Case(sweep.text(row)) for sweep in sweeps for row in sweep.rows if character in row]
    assert any(faulty.answer(row) != Simulation(model).answer(row) for row in rows) == (
        own_class != given_class
    )


@pytest.mark.parametrize(
    ("phase", "model", "fault", "parameters"),
    [
        ("boundaries", "o200k", "long-s-not-folded", {}),
        ("boundaries", "o200k", "caseless-is-lowercase", {}),
        ("boundaries", "r50k", "contraction-missed-after-whitespace", {}),
        (
            "vocabulary",
            "cl100k",
            "entries-missing",
            {"ids": [load("cl100k").vocabulary[b" the"]], "found_whole": True},
        ),
        ("vocabulary", "cl100k", "partial-utf8-entries-missed", {}),
        ("specials", "cl100k", "only-first-special-recognised", {}),
        ("specials", "llama2", "wrap-ignored", {}),
        ("sizes", "cl100k", "ties-break-rightmost", {"from_bytes": 500}),
        ("sizes", "cl100k", "character-across-blocks", {"size": 64}),
        ("sizes", "cl100k", "cut-at-block-edge", {"size": 4096}),
        ("state", "cl100k", "cache-key-prefix", {"size": 64}),
        ("state", "cl100k", "cache-key-zero-padded", {}),
    ],
)
def test_a_phase_finds_a_fault_of_its_kind(phase, model, fault, parameters):
    sound, faulty = Simulation(load(model)), Simulation(load(model), [applied(fault, parameters)])
    assert any(faulty.answer(case) != sound.answer(case) for case in cases(phase, model))


def test_transitions_are_counted():
    total, spannable, taken = plan("boundaries", "o200k").coverage.values()
    assert total > spannable >= taken > 0.9 * spannable


@pytest.mark.parametrize("fragment", [b"\xe4\xb8", b"\x80", b"\xad\xe6\x96", b" \xf0\x9f", b"\x9f\x98\x80"])
def test_a_part_of_a_character_is_completed(fragment):
    assert fragment in next(completions(fragment)).encode()


def test_a_byte_that_no_text_holds_has_no_completion():
    assert list(completions(b"\xff")) == []


def test_a_sample_of_competing_texts_keeps_every_entry_and_is_a_gap(monkeypatch):
    monkeypatch.setitem(vocabulary._MOST_COMPETING, Depth.QUICK, 10)
    facts = ModelFacts(load("cl100k"))
    full, sampled = vocabulary.plan(facts), vocabulary.plan(facts.at_depth(Depth.QUICK))
    texts = [text for batch in sampled.items for text in batch.texts]
    assert len(texts) <= len(facts.entries()) + 10 and set(facts.entries().values()) <= set(texts)
    assert (len(full.gaps), len(sampled.gaps)) == (0, 1)
