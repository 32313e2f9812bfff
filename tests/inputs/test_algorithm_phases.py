"""The generated phases aim at each algorithm, and a fault of each is found and named with no input given."""

from functools import cache
from itertools import product

import pytest

from equivalence import Reference, check, load
from equivalence.core.case import Case
from equivalence.diagnose.algorithm_diff import paths_of
from equivalence.faults.catalogue import applied
from equivalence.faults.simulation import Simulation
from equivalence.inputs.depth import Depth
from equivalence.inputs.derived import map_rules
from equivalence.inputs.derived.competing_paths import runs_that_tie
from equivalence.inputs.derived.facts import ModelFacts
from equivalence.inputs.phases import PHASES
from equivalence.inputs.plan import Batch, SizeSeries
from equivalence.model import EntryType, Model, Unigram
from equivalence.reference.unigram import LARGEST_SUM
from equivalence.strategies.drawing import draw_texts

MODELS = ["tiny-scores", "tiny-unigram", "tiny-unigram-json", "tiny-wordpiece", "tiny-wordlevel"]


@cache
def texts_of(phase, model):
    items = PHASES[phase].plan(ModelFacts(load(model))).items
    return {text for item in items if isinstance(item, Batch) for text in item.texts}


def unigram(scores):
    entries = tuple(entry.encode() for entry in ["?", *scores])
    types = (EntryType.UNKNOWN, *[EntryType.NORMAL] * len(scores))
    return Model(name="m", algorithm=Unigram(entries, (0.0, *scores.values()), types, 0))


@pytest.mark.parametrize(("model", "phase"), list(product(MODELS, PHASES)))
def test_every_phase_plans_for_every_algorithm_without_a_problem(model, phase):
    facts = ModelFacts(load(model), depth=Depth.QUICK)
    if PHASES[phase].applies_to(facts.model):
        plan = PHASES[phase].plan(facts)
        assert plan.items
        assert not [gap for gap in plan.gaps if gap.kind.name == "PROBLEM"]


def test_each_entry_gets_its_closest_contest_on_either_side():
    # `ab c` scores -6, and loses to `a bc` by 0.25. `ab d` beats `a bd` by 0.5, and `ab e` beats `a be` by 2.
    singles = dict.fromkeys("abcde", -4.0)
    contests = ModelFacts(unigram(singles | {"ab": -2, "bc": -1.75, "bd": -2.5, "be": -4})).contests()
    assert contests == [(0.25, "abc", True), (0.5, "abd", False), (2, "abe", False)]


def test_a_contest_that_a_third_path_wins_is_left_out():
    assert ModelFacts(unigram(dict.fromkeys(["a", "b", "c", "ab", "bc", "abc"], -1.0))).contests() == []


def test_the_units_of_runs_are_the_shortest_ones():
    assert runs_that_tie(unigram(dict.fromkeys(["l", "ll", "llll", "abab", "abc"], -1.0)).algorithm) == [
        "l",
        "ab",
    ]


def test_even_a_quick_check_takes_a_sum_past_the_point_where_it_is_reset():
    model = load("t5-style")
    items = PHASES["sizes"].plan(ModelFacts(model, depth=Depth.QUICK)).items
    (series,) = (item for item in items if isinstance(item, SizeSeries) and "tie" in item.label)
    ids = Reference(model).encode(series.texts_at(series.sizes[-1])[0])
    assert sum(model.algorithm.scores[token_id] for token_id in ids) < -LARGEST_SUM


@pytest.mark.parametrize(
    ("phase", "model", "text"),
    [
        ("vocabulary", "tiny-wordpiece", "abc"),  # the longest entry leads to a dead end
        ("vocabulary", "tiny-wordpiece", "\xe9" * 6),  # at the limit in characters, and over it in bytes
        ("vocabulary", "tiny-wordpiece", "\xe9" * 7),
        ("vocabulary", "tiny-wordpiece", "##bc"),
        ("specials", "mistral-style", "  [/REF] \n "),  # user-defined
        ("specials", "mistral-style", "a <0x41> b"),
        ("specials", "mistral-style", "\u2581[INST] "),  # control
        ("specials", "tiny-scores", "a pq b"),  # unused
    ],
    ids=ascii,
)
def test_a_boundary_is_among_the_texts(phase, model, text):
    assert text in texts_of(phase, model)


def test_a_rule_is_tried_beside_its_prefixes_and_extensions():
    rules = {"\xb2": "2", "e\u0302\u0301": "\u1ebf"}
    rows = [*map_rules.single_character_rules(rules, "x"), *map_rules.longer_rules(rules, "x")]
    assert {"\xb2\u0301", "x\xb3", "e\u0302\u0301", "e\u0302x", "e\u0302\u0301\u0301"} <= {
        *" ".join(rows).split()
    }


def test_drawn_texts_hold_reserved_entries():
    assert any("[REF]" in text for text in draw_texts(load("mistral-style"), 0, 300))


@pytest.mark.parametrize(
    ("model", "fault", "parameters"),
    [
        ("t5-style", "sums-rounded-differently", {"sums": "64 bits", "each_word": False}),
        ("tiny-unigram", "path-ties-flipped", {}),
        ("tiny-unigram", "greedy-in-place-of-viterbi", {}),
        ("tiny-unigram", "entries-missing", {"ids": [8], "found_whole": False}),
        ("tiny-scores", "ties-break-rightmost", {"from_bytes": 0}),
        ("tiny-scores", "unknown-run-not-fused", {}),
        ("tiny-scores", "entry-type-ignored", {"entry_type": "unused"}),
        ("tiny-wordpiece", "word-limit-ignored", {}),
        ("tiny-wordpiece", "word-limit-wrong", {"characters": 200}),
        ("tiny-wordpiece", "word-limit-in-wrong-unit", {"unit": "UTF-8 bytes"}),
        ("tiny-wordpiece", "wordpiece-backtracks", {}),
        ("tiny-wordpiece", "affixes-ignored", {}),
        ("tiny-wordlevel", "unknown-words-fused", {}),
    ],
)
def test_a_fault_is_found_and_named(model, fault, parameters):
    faulty = Simulation(load(model), [applied(fault, parameters)])
    report = check(model, lambda text: faulty.answer(Case(text)), phases=["vocabulary"])
    assert [(finding.cause, finding.parameters) for finding in report.findings] == [(fault, parameters)]


@pytest.mark.parametrize("sums", ["32 bits", "64 bits", "64 bits, then rounded to 32"])
@pytest.mark.parametrize("each_word", [False, True])
def test_rounding_explains_only_paths_that_score_the_same(sums, each_word):
    """The model has user-defined entries, which other engines score differently. That is not rounding."""
    model = load("tiny-unigram")
    faulty = Simulation(model, [applied("sums-rounded-differently", {"sums": sums, "each_word": each_word})])
    reference = Reference(model)
    for text in sorted(texts_of("vocabulary", "tiny-unigram"))[::5]:
        paths = paths_of(reference, reference.encode(text), faulty.answer(Case(text)))
        assert sorted(reference.encode(text)) == sorted(faulty.answer(Case(text))), text
        assert not (paths and paths.actual) or abs(paths.lead) <= paths.rounding
