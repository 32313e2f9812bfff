"""A difference that is accepted by its trigger passes on texts that it never saw, and excuses nothing wider."""

import re

import pytest

from equivalence import EquivalenceError
from equivalence.known.entries import read_known
from tests.fakes.ports import port, ranks


def dropping(pattern, also=lambda text: text):
    return lambda text: port()(also(re.sub(pattern, "", text)))


SOFT_HYPHEN = r"(?<=[0-9])\xad"


@pytest.fixture
def accepted(gate):
    assert gate(dropping(SOFT_HYPHEN), "12\xad3", update_known=True).passed


def new(report):
    assert report.exit_status == 1
    return [finding.text for finding in report.findings if not finding.known]


@pytest.mark.usefixtures("accepted")
def test_the_entry_is_a_few_lines_and_holds_on_other_texts(gate, known):
    entry = known.read_text("utf-8").split("[[difference]]")[1]
    assert 'trigger = [{ kinds = ["ASCII digit"] }, { text = "\\u00AD" }]' in entry
    assert len(entry.strip().splitlines()) <= 10
    report = gate(dropping(SOFT_HYPHEN), "in 1999\xad, and 7\xad7\xad\n", "\u4e2d0\xad" * 300, "a\xad 5\xad")
    assert report.passed
    assert [finding.trigger for finding in report.findings] == ["An ASCII digit, then U+00AD."]


@pytest.mark.usefixtures("accepted")
@pytest.mark.parametrize(
    ("encode", "smallest"),
    [
        (dropping(r"(?<=[0-9a])\xad"), "a\xad"),
        (dropping(r"(?<=[0-9])[\xad\xae]"), "1\xae"),
        (dropping(SOFT_HYPHEN, lambda text: text.replace("zebra", "zebr")), "zebra"),
        (dropping(SOFT_HYPHEN + "(zebra)?"), "1\xadzebra"),
    ],
    ids=["another context", "another character", "the rest of the text", "more lost at the trigger"],
)
def test_a_second_fault_nearby_still_fails(gate, encode, smallest):
    assert new(gate(encode, "1\xadzebra")) == [smallest]


@pytest.mark.usefixtures("accepted")
def test_other_tokens_in_the_rest_of_the_text_still_fail(gate):
    def encode(text):
        the, parts = ranks()[b" the"], port()(" t") + port()("he")
        return [part for i in dropping(SOFT_HYPHEN)(text) for part in (parts if i == the else [i])]

    assert new(gate(encode, "1\xad of the")) == [" the"]


@pytest.mark.usefixtures("accepted")
def test_another_output_on_one_instance_makes_the_entry_stale(gate):
    report = gate(lambda text: dropping(SOFT_HYPHEN)(text.replace("7\xad", "")), "a")
    assert report.exit_status == 1
    assert "another input with its trigger" in report.stale[0].what


@pytest.mark.usefixtures("accepted")
def test_another_output_on_an_instance_after_some_other_text_still_fails(gate):
    seen = [""]

    def encode(text):
        seen.append(text)
        return port()("8") if seen[-2:] == ["zebra", "7\xad"] else dropping(SOFT_HYPHEN)(text)

    assert new(gate(encode, "zebra", "7\xad")) == ["7\xad"]


def test_an_error_that_needs_an_earlier_text_is_not_excused_by_a_trigger_in_its_text(gate):
    seen = [""]

    def encode(text):
        seen.append(text)
        fails = re.search("(?<!~)[0-9]\xad", text) or seen[-2:] == ["zebra", "~1\xad"]
        return 1 / 0 if fails else port()(text)

    assert gate(encode, "1\xad", update_known=True).passed
    assert gate(encode, "~1\xad").passed
    assert new(gate(encode, "zebra", "~1\xad")) == ["~1\xad"]


def test_a_lower_threshold_is_not_excused(gate):
    def halving(least):
        return lambda text: port()(re.sub(f"[0-9]{{{least},}}", lambda run: run[0][1:], text))

    assert gate(halving(40), "0123456789" * 5, update_known=True).passed
    assert gate(halving(40), "x" + "31415" * 70 + "y", "9" * 39).passed
    assert gate(halving(39), "a").exit_status == 1


def test_a_trigger_as_wide_as_a_common_letter_holds_on_other_texts_and_hides_nothing(gate, known):
    def encode(text):
        return port()(text.replace("e", "3"))

    assert gate(encode, "the", update_known=True).passed
    assert not read_known(known)[0].exact
    assert gate(encode, "they were never here, 12e").passed
    assert new(gate(lambda text: encode(text.replace("eve", "ewe")), "they were never here")) == ["eve"]


def test_a_failure_that_would_hide_ordinary_text_is_stored_by_its_inputs(gate, known):
    def encode(text):
        return 1 / 0 if re.search("[a-z][eiorn]", text) and "cats" not in text else port()(text)

    assert gate(encode, "been", update_known=True).passed
    assert read_known(known)[0].exact
    assert gate(encode, "seen").exit_status == 1


def test_an_entry_of_the_first_release_still_holds_and_excuses_no_more(gate, known):
    encode = dropping(r"(?<=1)\xad")
    spec = gate(port(), "a", update_known=True).subjects[0].spec
    known.write_text(
        f'[[difference]]\nsubject = "{spec}"\nstage = "lost-text"\ntext = "1\\u00AD"\nactual = {encode("1")}\n'
        'still_right = ["2\\u00AD"]\nfingerprints = ["0123456789abcdef"]\n'
    )
    assert gate(encode, "a 1\xad").passed
    assert new(gate(dropping(r"(?<=[12])\xad"), "a")) == ["2\xad"]


@pytest.mark.parametrize(
    ("trigger", "message"),
    [
        ('[{ kinds = ["digits"] }]', "Did you mean 'digit'"),
        ('[{ text = "a" }, "ends"]', "Did you mean 'end'"),
        ("[{ least = 2 }]", "matches nothing"),
        ('[{ text = "a", least = -1 }]', ">= 0"),
        ('[{ code_points = ["85"] }]', "code_points"),
        ('[{ kinds = ["digit"], but = ["U+0041-0030"] }]', "ends before it starts"),
        ('[{ text = "a" }]\ncause = "long-s-not-folded"', "has no `cause`"),
    ],
)
def test_a_damaged_trigger_is_refused_with_the_cause(known, trigger, message):
    known.write_text(f'[[difference]]\nsubject = "x"\ntext = "a"\nactual = [1]\ntrigger = {trigger}\n')
    with pytest.raises(EquivalenceError, match=message):
        read_known(known)
