"""Every mode has a fixture that tells it from its neighbours.

A mode is a kind of step, or one value of an option. The modes are read from the records in `equivalence.model`,
so one that is added there fails here until an embedded model has it and a fixture shows what it does.
"""

from dataclasses import fields, replace
from enum import Enum
from functools import cache
from typing import get_args

import pytest

from equivalence import formats
from equivalence.formats import embedded
from equivalence.inputs.fixtures import load_fixtures
from equivalence.model import AddedToken, Bpe, ByRank, decoders, normalizers, pre_tokenizers
from equivalence.reference import Reference

# The tiny models settle most questions, and quickly, so they are asked first.
MODELS = {name: formats.load(name) for name in sorted(embedded.names(), key=lambda name: "tiny" not in name)}
STAGES = {
    "normalizers": get_args(normalizers.Normalizer),
    "pre_tokenizers": get_args(pre_tokenizers.PreTokenizer),
    "decoders": get_args(decoders.Decoder),
    "added_tokens": (AddedToken,),
}
# The options of a vocabulary that hold data when they are on, and what they hold when they are off.
OFF = {"order": ByRank(), "unknown_token": None, "continuing_prefix": b"", "end_of_word_suffix": b""}
# No file can set these: they are differences between the engines, which fixtures/engines/ covers.
RULES_OF_A_RELEASE = {"merges_stand_ins"}


def options(record):
    """Each switch or enum of a record, with its values."""
    for field in fields(record):
        if field.name in RULES_OF_A_RELEASE:
            continue
        if field.type is bool:
            yield field.name, (False, True)
        elif isinstance(field.type, type) and issubclass(field.type, Enum):
            yield field.name, tuple(field.type)


def outcome(model, fixture, *, decoding):
    """What the fixture pins down for this model; for a decoder, the text that its ids give."""
    reference, name = Reference(model), model.name
    ids = reference.encode(fixture.text, special=fixture.special, wrap=fixture.wrap)
    if decoding:
        return reference.decode(ids)
    return name in fixture.ids and ids, name in fixture.pieces and reference.split(
        fixture.text, fixture.special
    )


@cache
def fixtures_about(name):
    return tuple(fixture for fixture in load_fixtures() if name in fixture.ids or name in fixture.pieces)


def told_apart(model, variant, fixtures=None):
    decoding = model.decoders != variant.decoders
    return any(
        outcome(model, fixture, decoding=decoding) != outcome(variant, fixture, decoding=decoding)
        for fixture in (fixtures_about(model.name) if fixtures is None else fixtures)
    )


def swaps(stage, chosen, substitute):
    """Each model that has a chosen step, and the same model with that step swapped for some others."""
    for model in MODELS.values():
        steps = getattr(model, stage) or ()
        for index, step in enumerate(steps):
            if chosen(step):
                yield (
                    model,
                    replace(model, **{stage: (*steps[:index], *substitute(step), *steps[index + 1 :])}),
                )


def label(value):
    return (
        f"{value.__module__.rpartition('.')[2]}.{value.__name__}" if isinstance(value, type) else str(value)
    )


KINDS = [(stage, kind) for stage, kinds in STAGES.items() for kind in kinds]


@pytest.mark.parametrize(("stage", "kind"), KINDS, ids=label)
def test_each_step_is_told_from_none_and_from_every_other_kind(stage, kind):
    examples = {type(step): (step,) for model in MODELS.values() for step in getattr(model, stage) or ()}
    assert kind in examples, "no embedded model has this step"
    for neighbour in [(), *(steps for other, steps in examples.items() if other is not kind)]:
        pairs = swaps(stage, lambda step: type(step) is kind, lambda _, steps=neighbour: steps)
        assert any(told_apart(*pair) for pair in pairs), f"no fixture tells it from {neighbour}"


@pytest.mark.parametrize(
    ("stage", "kind", "option", "value", "neighbour"),
    [
        (stage, kind, option, value, neighbour)
        for stage, kind in KINDS
        for option, values in options(kind)
        for value in values
        for neighbour in values
        if neighbour != value
        # When decoding, `always` and `first` are one rule.
        and (kind is not decoders.Metaspace or "never" in (value, neighbour))
    ],
    ids=label,
)
def test_each_value_of_an_option_is_told_from_every_other(stage, kind, option, value, neighbour):
    pairs = swaps(
        stage,
        lambda step: type(step) is kind and getattr(step, option) == value,
        lambda step: [replace(step, **{option: neighbour})],
    )
    assert any(told_apart(*pair) for pair in pairs)


@pytest.mark.parametrize(
    ("option", "neighbour"),
    [(option, value) for option, values in options(Bpe) for value in values] + [*OFF.items()],
)
def test_each_merge_mode_is_told_from_its_neighbour(option, neighbour):
    models = [
        m
        for m in MODELS.values()
        if isinstance(m.algorithm, Bpe) and getattr(m.algorithm, option) != neighbour
    ]
    assert any(
        told_apart(m, replace(m, algorithm=replace(m.as_bpe(), **{option: neighbour}))) for m in models
    )


@pytest.mark.parametrize("side", ["prefix_ids", "suffix_ids"])
def test_each_side_of_a_post_processor_is_told_from_none(side):
    assert any(told_apart(m, replace(m, **{side: ()})) for m in MODELS.values() if getattr(m, side))


def test_no_decoder_is_told_from_an_empty_one():
    assert any(told_apart(m, replace(m, decoders=())) for m in MODELS.values() if m.decoders is None)


def test_a_mode_whose_fixtures_are_gone_is_noticed():
    model = MODELS["tiny-unknown-fused"]
    unfused = replace(model, algorithm=replace(model.as_bpe(), fuse_unknown=False))
    others = [
        fixture for fixture in fixtures_about(model.name) if not fixture.name.startswith("unknown-fused")
    ]
    assert told_apart(model, unfused)
    assert not told_apart(model, unfused, others)
