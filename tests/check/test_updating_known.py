"""Updating a known-difference file that was laid out by hand."""

import pytest

from equivalence.errors import EquivalenceError
from equivalence.known.entries import read_known
from equivalence.known.update import Accepted, update_known

INLINE = 'difference = [{ subject = "old", text = "a", actual = [1], reason = "mine" }]\n'


def entry(subject, more=""):
    return f'[[difference]]\nsubject = "{subject}"\ntext = "a"\nactual = [1]\n{more}\n'


@pytest.fixture
def known(tmp_path):
    return tmp_path / "known.toml"


@pytest.fixture
def new(known):
    known.write_text(entry("new"))
    return read_known(known)[0]


def test_an_entry_is_added_to_an_empty_list(known, new):
    known.write_text("# None so far.\nformat = 1\ndifference = []\n")
    update_known(known, [], [Accepted(new, [])])
    assert [each.subject for each in read_known(known)] == ["new"]
    assert "# None so far." in known.read_text()


def test_an_inline_list_is_refused_and_left_as_it_is(known, new):
    known.write_text(INLINE)
    update_known(known, [], [])
    for stale, accepted in (([], [Accepted(new, [])]), (read_known(known), [])):
        with pytest.raises(EquivalenceError, match="inline"):
            update_known(known, stale, accepted)
    assert known.read_text() == INLINE


@pytest.mark.parametrize("replaced", [False, True])
@pytest.mark.parametrize(
    "nested",
    [
        '[[difference.inputs]]\ntext = "b"\nactual = [2]\n',
        'cause = "digit-cap"\n[difference.parameters]\nmost = 2\n',
        'cause = "digit-cap"\nparameters.most = 2\n',
        'cause = "misclassified"\n[difference.parameters.taken_for]\n"U+00A4" = ["U+0041"]\n',
    ],
)
def test_the_comment_after_a_stale_entrys_nested_table_stays(known, new, nested, replaced):
    known.write_text(entry("old", nested) + "# About the next.\n" + entry("next"))
    stale = read_known(known)[:1]
    update_known(known, stale, [Accepted(new, stale)] * replaced)
    assert [each.subject for each in read_known(known)] == ["new"] * replaced + ["next"]
    assert "# About the next.\n[[difference]]" in known.read_text()
