"""The `normalizers` phase reaches the boundaries of each algorithm, and catches mutants of each table."""

import re
import unicodedata
from functools import cache
from pathlib import Path

import pytest

from equivalence import Reference, load
from equivalence.faults.fault import Applied
from equivalence.inputs.derived import normal_forms
from equivalence.inputs.derived.facts import ModelFacts
from equivalence.inputs.phases import PHASES, normalizers
from equivalence.unicode.normal_forms import rules_of
from tools.power import normalizer_mutants
from tools.power.sources import load_model
from tools.power.witnessed import Mutant, normalizer_replaced


@cache
def texts_of(step):
    plan = normalizers.plan(ModelFacts(load_model(Path(), f"gpt2-style with {step}")))
    return {text for batch in plan.items for text in batch.texts}


@pytest.mark.parametrize(
    ("step", "text"),
    [
        ("NFC", "\uac00\u11a7"),  # just below the endings
        ("NFC", "\u1113\u1161"),  # just above the leading consonants
        ("NFC", "\uac01\u11a8"),  # a syllable that already has an ending
        ("NFC", "\u0915\u093c"),  # excluded from composition
        ("NFC", "e\u034f\u0301"),  # blocked by a mark of class 0
        ("NFC", "\u0b47\u0334\u0b3e"),  # a second character of class 0 is blocked by any mark
        ("NFC", "\xea\u0323"),  # taken apart, reordered and composed again
        ("NFC", ("of it " * 11)[:63] + "e\u0301"),  # the mark starts a block of 64
        ("Lowercase", "A\u03a3"),
        ("Lowercase", "I\u0307"),
        ("Strip", "\x1f\x1f"),
        ("Bert", "\U0002b91f\U0002b91f"),
    ],
    ids=ascii,
)
def test_a_boundary_is_among_the_texts(step, text):
    assert text in texts_of(step)


def test_every_pair_that_python_composes_is_tried():
    parts = (unicodedata.decomposition(chr(point)).split() for point in range(0x20000))
    pairs = {
        "".join(chr(int(part, 16)) for part in two) for two in parts if len(two) == 2 and "<" not in two[0]
    }
    assert len(pairs) > 900 and pairs <= texts_of("NFC")


def test_neighbours_are_scalar_values():
    assert normal_forms.neighbours("\0\ud7ff\U0010ffff") == [*"\0\1\ud7ff\ud7fe\U0010ffff\U0010fffe"]


def test_a_model_without_a_normalizer_does_not_get_the_phase():
    assert [PHASES["normalizers"].applies_to(load(name)) for name in ("r50k", "qwen2")] == [False, True]


def test_a_mutant_with_nothing_changed_is_right_and_the_others_are_caught():
    name = "gpt2-style with NFC"
    model = load_model(Path(), name)
    correct, texts = Reference(model), sorted(texts_of("NFC"))
    same = normalizer_mutants._WrongRules(rules_of(model.normalizers[0].form, model.unicode.normal_forms))
    unchanged = Applied(normalizer_replaced, {"mutant": Mutant("", "", "", normalize=same)})

    def differs(change, texts):
        faulty = Reference(model, change(correct.stages, model))
        return any(faulty.encode(text) != correct.encode(text) for text in texts)

    assert not differs(unchanged, texts[::50])
    for subject in list(normalizer_mutants.normalizer_mutants(name, model))[::12]:
        assert differs(subject.applied, filter(re.compile(subject.affected_text).search, texts)), subject.name
