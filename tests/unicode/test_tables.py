import pytest

from equivalence.unicode import tables
from equivalence.unicode.charset import CODE_POINTS, CharSet


@pytest.mark.parametrize("version", tables.VERSIONS)
def test_every_code_point_has_exactly_one_category(version):
    categories = [tables.category(name, version) for name in tables.CATEGORIES]
    assert sum(map(len, categories)) == CODE_POINTS
    assert not ~CharSet.of_ranges(span for category in categories for span in category.ranges())
    assert tables.binary_property("White_Space", version) == tables.WHITE_SPACE


def test_sizes_are_those_that_the_engines_show():
    assert [len(tables.category("L", version)) for version in (16, 18)] == [141_028, 158_172]
    assert [len(tables.category("N", version)) for version in (17, 18)] == [1_924, 2_247]
    assert len(tables.word(16)) == 144_667
    assert len(tables.WHITE_SPACE) == 25


def test_a_character_has_its_properties_from_its_own_version_on():
    assert [
        "\u088f" in tables.category("LC", version) | tables.category("Lo", version) for version in (16, 17)
    ] == [False, True]
    assert ["\ua7dd" in tables.lowercase(version) for version in (17, 18)] == [False, True]
    assert ["Adlam" in tables.scripts(version) for version in (8, 9)] == [False, True]


def test_full_folding_may_lengthen_and_simple_folding_never_does():
    assert tables.full_folds(16)["\u1e9e"] == "ss"
    assert tables.simple_folds(16)["\u1e9e"] == "\xdf"
    assert tables.simple_folds(16)["\u212a"] == tables.full_folds(16)["\u212a"] == "k"


@pytest.mark.parametrize("look_up", [tables.category, tables.script, tables.binary_property])
def test_an_unknown_name_is_a_key_error(look_up):
    with pytest.raises(KeyError):
        look_up("Klingon", 16)
