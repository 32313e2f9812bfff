import unicodedata
from random import Random

import pytest

from equivalence.model.normalizers import NormalForm
from equivalence.unicode import tables
from equivalence.unicode.normal_forms import normalize

# Python has Unicode 14 or later, and normalizes the characters of 14 alike in all of them.
VERSION = 14


@pytest.mark.parametrize("form", NormalForm)
def test_agrees_with_python_on_characters_that_decompose_reorder_or_compose(form):
    data = tables.stored("normalization")
    unassigned = tables.category("Cn", VERSION)
    changing = [c for table in data.values() for c in table if c not in unassigned]
    pairs = [parts for whole, parts in data["canonical"].items() if whole not in unassigned]
    marks = [c for c in data["classes"] if c not in unassigned]
    hangul = "\u1100\u1112\u1161\u1175\u11a7\u11a8\u11c2\uac00\uac01\ud7a3"
    random = Random(0)
    pools = (changing, pairs, marks, hangul, "\u0301\u0323\u0334\u0307", "ae ")
    text = "".join([*changing, *pairs, *(random.choice(random.choice(pools)) for _ in range(15_000))])
    assert normalize(form, text, VERSION) == unicodedata.normalize(form, text)


@pytest.mark.parametrize(
    ("form", "text", "normal", "since"),
    [
        (NormalForm.NFKC, "\u32ff", "\u4ee4\u548c", 13),
        (NormalForm.NFC, "x\u1df6\u0334", "x\u0334\u1df6", 10),
        (NormalForm.NFC, "\U00011935\U00011930", "\U00011938", 13),
        (NormalForm.NFD, "\U000105c9", "\U000105d2\u0307", 16),
    ],
)
def test_a_version_leaves_later_characters_alone(form, text, normal, since):
    assert normalize(form, text, since - 1) == text
    assert normalize(form, text, since) == normal
