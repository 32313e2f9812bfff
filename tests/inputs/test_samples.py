import msgspec

from equivalence.inputs.fixtures.samples import Recipe, Slot, follow, sample_texts
from equivalence.unicode import tables


def test_the_prose_spans_a_dozen_scripts():
    characters = {
        character for name, text in sample_texts().items() if "prose/" in name for character in text
    }
    scripts = [
        name for name, members in tables.scripts(16).items() if sum(c in members for c in characters) > 15
    ]
    assert len(set(scripts) - {"Common", "Inherited"}) >= 12


def test_files_are_read_byte_for_byte():
    assert "<!DOCTYPE html>\r\n" in sample_texts()["code/html"]


def test_a_recipe_depends_on_its_seed_alone():
    recipe = Recipe(seed=1, rounds=4, slots=[Slot("0123456789")])
    # The first decimal of every second number that the Mersenne Twister gives from this seed.
    assert follow(recipe) == "8247"
    assert follow(msgspec.structs.replace(recipe, seed=2)) != "8247"


def test_a_slot_keeps_to_its_bounds_and_can_repeat_one_draw():
    recipe = Recipe(seed=0, rounds=100, slots=[Slot(["ab", "c"], times=(2, 3), same=True), Slot(" ")])
    assert set(follow(recipe).split()) == {"abab", "ababab", "cc", "ccc"}
