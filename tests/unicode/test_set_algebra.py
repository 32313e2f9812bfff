from operator import and_, or_, sub, xor
from random import Random

import pytest

from equivalence.unicode.charset import CODE_POINTS, CharSet

ENDS = [*map(chr, range(12)), chr(CODE_POINTS - 2), chr(CODE_POINTS - 1)]


@pytest.mark.parametrize("operation", [or_, and_, sub, xor])
def test_ranges_combine_as_sets_do(operation):
    random = Random(0)
    for _ in range(500):
        one, other = ({character for character in ENDS if random.random() < 0.5} for _ in range(2))
        assert operation(CharSet.of(one), CharSet.of(other)) == CharSet.of(operation(one, other))


def test_labels_read_back():
    characters = CharSet.of(" abc")
    assert characters.labels() == ["U+0020", "U+0061-0063"]
    assert CharSet.of_labels(characters.labels()) == characters
