import pytest

from equivalence import EquivalenceError, check
from equivalence.gate.known import read_known
from tests.fakes.ports import DIGITS_IN_TWOS, MODEL, NO_LONG_S, port, ranks


@pytest.fixture
def known(tmp_path):
    return tmp_path / "known é.toml"


@pytest.fixture
def gate(known):
    def run(encode, phases=("fixtures",), **options):
        def subject(text):
            return encode(text)

        return check(MODEL, subject, phases=phases, known=known, **options)

    return run


def swapping(*pairs):
    """Each of these pairs of tokens comes in the wrong order, wherever it stands."""
    wrong = {(ranks()[left], ranks()[right]) for left, right in pairs}

    def encode(text):
        ids = port()(text)
        for at in [at for at in range(len(ids) - 1) if (ids[at], ids[at + 1]) in wrong]:
            ids[at], ids[at + 1] = ids[at + 1], ids[at]
        return ids

    return encode


def test_an_accepted_fault_passes_under_any_seed(gate):
    assert gate(port(DIGITS_IN_TWOS), update_known=True).passed
    for seed in (1, 2):
        report = gate(port(DIGITS_IN_TWOS), ["properties"], seed=seed)
        assert report.passed
        assert [(finding.cause, finding.known) for finding in report.findings] == [("digit-cap", True)]


def test_accepting_one_fault_does_not_excuse_another(gate):
    gate(port(DIGITS_IN_TWOS), update_known=True)
    report = gate(port(DIGITS_IN_TWOS, NO_LONG_S))
    assert report.exit_status == 1
    assert {(f.cause, f.known) for f in report.findings} == {
        ("digit-cap", True),
        ("long-s-not-folded", False),
    }


def test_an_unnamed_fault_is_accepted_exactly(gate):
    narrow, wide = swapping((b"\x00", b"a")), swapping((b"\x00", b"a"), (b"\x00", b"b"))
    phases = ["fixtures", "properties"]
    accepted = gate(narrow, phases, update_known=True)
    assert accepted.passed
    assert [finding.cause for finding in accepted.findings] == [None]
    assert gate(narrow, phases, seed=7).passed
    assert gate(wide, phases).exit_status == 1


def test_an_entry_that_is_gone_fails_until_the_file_is_updated(gate, known):
    gate(port(DIGITS_IN_TWOS), update_known=True)
    report = gate(port(), ["specials"], command=["equivalence", "check"])
    assert (report.exit_status, [stale.what for stale in report.stale]) == (1, ["is gone"])
    assert report.update_command == "equivalence check --update-known"
    assert gate(port(), ["specials"], update_known=True).passed
    assert read_known(known) == []


def test_an_entry_whose_output_has_changed_fails(gate):
    gate(port(DIGITS_IN_TWOS), update_known=True)
    report = gate(port(("{1,3}+", "")))
    assert report.exit_status == 1
    assert "changed" in report.stale[0].what


def test_updating_keeps_comments_and_reasons(gate, known):
    gate(port(DIGITS_IN_TWOS, NO_LONG_S), update_known=True)
    first, second, third = known.read_text("utf-8").split("[[difference]]")
    second = second.replace('reason = ""', 'reason = "one"')
    third = third.replace('reason = ""', 'reason = "two"  # ask first')
    known.write_text(f"{first}[[difference]]{second}# About the next.\n[[difference]]{third}", "utf-8")
    reasons = {entry.cause: entry.reason for entry in read_known(known)}
    assert gate(port(("{1,3}+", ""), NO_LONG_S), update_known=True).passed
    assert {entry.cause: entry.reason for entry in read_known(known)} == reasons
    gone, kept = (entry.cause for entry in read_known(known))
    fixed = port(NO_LONG_S) if gone == "digit-cap" else port(("{1,3}+", ""))
    assert gate(fixed, update_known=True).passed
    assert [(entry.cause, entry.reason) for entry in read_known(known)] == [(kept, "two")]
    assert "# About the next.\n[[difference]]" in known.read_text("utf-8")
    assert "# ask first" in known.read_text("utf-8")


def test_a_file_saved_on_windows_reads_the_same(gate, known):
    gate(port(DIGITS_IN_TWOS), update_known=True)
    known.write_bytes(b"\xef\xbb\xbf" + known.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert gate(port(DIGITS_IN_TWOS)).passed


ENTRY = '[[difference]]\nsubject = "x"\ntext = "a"\n'


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (ENTRY + "actuel = [1]", "Did you mean 'actual'"),
        (ENTRY, "no wrong output"),
        (ENTRY + 'actual = [1]\ncause = "digit-caps"', "Did you mean 'digit-cap'"),
        (ENTRY + 'actual = "a"', "difference 1"),
        ("[[differences]]", "Did you mean 'difference'"),
        ("format = 2", "Upgrade"),
        ("[[difference", "known é.toml"),
    ],
)
def test_a_damaged_file_is_refused_with_the_cause(gate, known, content, message):
    known.write_text(content, "utf-8")
    with pytest.raises(EquivalenceError, match=message):
        gate(port())


def test_a_missing_file_is_not_an_empty_one(gate):
    with pytest.raises(EquivalenceError, match="--update-known"):
        gate(port())
