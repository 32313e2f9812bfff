"""Short texts are joined for a subject that declares `costly_texts`."""

from itertools import product

import pytest

from equivalence import Reference, check, load
from equivalence.run.joining import Joiner
from tests.fakes import BYTES, fake

TEXTS = ["".join(text) for text in product("a1 !\n'\u4e2d", repeat=3)]


@pytest.mark.parametrize("name", ["r50k", "deepseek-v3", "falcon", "tekken"])
def test_a_joined_text_has_the_pieces_of_each_member(name):
    reference = Reference(load(name))
    joined, alone = Joiner(reference.model).join(TEXTS)
    assert sorted([*alone, *(text for each in joined for text in each.members)]) == sorted(TEXTS)
    assert len(TEXTS) // 16 < len(alone) < len(TEXTS) * 3 // 4
    for text, members in joined:
        pieces = "\0" + "\0".join(reference.split(text)) + "\0"
        assert all("\0" + "\0".join(reference.split(member)) + "\0" in pieces for member in members)


def test_a_model_without_safe_cuts_joins_nothing():
    assert Joiner(load("llama2")).join(TEXTS) == ([], TEXTS)


def test_joined_texts_are_counted_and_a_wrong_one_is_found_in_them():
    def run(behaviour, **options):
        return check(BYTES, fake(behaviour, **options), phases="boundaries")

    (alone,), (joined,) = run("honest").cells, run("honest", features=["costly_texts"]).cells
    assert "texts sent joined" not in alone.phases[0].coverage
    assert joined.phases[0].coverage["texts sent joined"] > alone.phases[0].cases // 4
    assert joined.phases[0].cases == alone.phases[0].cases
    assert [finding.text for finding in run("lie", on="'ll", features=["costly_texts"]).findings] == ["'ll"]
