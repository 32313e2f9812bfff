"""Short texts are joined for a subject that declares `costly_texts`."""

from itertools import product

import pytest

from equivalence import Reference, load
from equivalence.run.joining import Joiner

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
