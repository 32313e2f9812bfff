"""Each property of the `properties` phase holds where it is claimed, and fails when either side breaks it."""

from dataclasses import replace

import pytest
from hypothesis import strategies as st
from more_itertools import take

from equivalence import Reference, check, load
from equivalence.core.verdict import GapKind
from equivalence.inputs.depth import Depth
from equivalence.inputs.derived.facts import ModelFacts
from equivalence.inputs.derived.lossless import is_lossless, split_keeps_text
from equivalence.inputs.phases import PHASES, properties
from equivalence.strategies.drawing import draw_texts
from equivalence.strategies.sampling import examples
from tools.random_models.models import any_models, lossless_models, portable_models

MODEL = load("cl100k")
SOUND = Reference(MODEL).stages


def plan(model=MODEL, **stages):
    facts = ModelFacts(model, depth=Depth.QUICK)
    if stages:
        facts.reference = Reference(model, replace(SOUND, **stages))
    return properties.plan(facts)


def test_every_property_is_tried_on_many_texts_and_holds():
    sound = plan()
    assert not sound.gaps
    assert len(sound.coverage) == 3 and min(sound.coverage.values()) > 150


@pytest.mark.parametrize(
    ("name", "stages"),
    [
        ("pieces tile the text", {"split": lambda part: [p for p in SOUND.split(part) if p != b"\n"]}),
        ("ids decode to the text", {"decode": lambda ids: SOUND.decode(ids).strip()}),
        ("ids concatenate at a safe cut", {"split": lambda part: [part.text.encode()]}),
    ],
)
def test_a_reference_that_breaks_a_property_is_a_problem(name, stages):
    gap = plan(**stages).gaps[0]
    assert gap.kind is GapKind.PROBLEM and name in gap.detail


def test_a_subject_with_other_ids_fails():
    report = check(
        MODEL, lambda text: Reference(MODEL).encode(text.replace("\r", "\n")), phases=["properties"]
    )
    assert report.exit_status == 1


def test_a_subject_that_is_wrong_only_on_one_side_of_a_cut_fails():
    drawn, encode = set(draw_texts(MODEL, 0, 2000)), Reference(MODEL).encode
    *_, halves = PHASES["properties"].plan(ModelFacts(MODEL)).items
    half = min((text for text in halves.texts if len(text) > 5), key=len)
    assert half not in drawn
    report = check(MODEL, lambda text: encode(text)[text == half :], phases=["properties"])
    assert report.exit_status == 1


def test_the_subject_is_asked_for_the_pieces_and_decoding_of_every_drawn_text():
    observed = {text for batch in plan().items if batch.observe for text in batch.texts}
    assert observed >= set(draw_texts(MODEL, 0, 300))


@pytest.mark.parametrize(
    ("name", "keeps_text", "lossless"),
    [
        ("o200k", True, True),
        ("gpt2-style", True, True),
        ("qwen2", True, False),
        ("smollm2", True, False),
        ("tiny-ranks-gaps", False, False),
        ("tiny-metaspace", False, False),
    ],
)
def test_a_property_is_claimed_only_of_models_that_have_it(name, keeps_text, lossless):
    assert (split_keeps_text(load(name)), is_lossless(load(name))) == (keeps_text, lossless)


def test_no_random_model_is_said_to_break_a_property(monkeypatch, seed=0, count=60):
    monkeypatch.setattr(properties, "draw_texts", lambda model, *_: draw_texts(model, 0, 40))
    for model in take(count, examples(st.one_of(portable_models(), any_models([]), lossless_models()), seed)):
        assert not plan(model).gaps, model


def test_a_stored_plan_serves_only_its_own_seed_and_depth():
    settings = [{}, {"seed": -7}, {"depth": Depth.THOROUGH}]
    plans = [PHASES["properties"].plan(ModelFacts(MODEL, **{"depth": Depth.QUICK} | one)) for one in settings]
    assert plans[0] == plan() and plans[0] not in plans[1:]
