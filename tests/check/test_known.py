import pytest

from equivalence import EquivalenceError, check
from equivalence.inputs.phases import PHASES, Phase
from equivalence.inputs.plan import Plan, Sweep
from equivalence.known.entries import read_known
from tests.fakes import BYTES
from tests.fakes.ports import DIGITS_IN_TWOS, MODEL, NO_LONG_S, port, ranks

NONSENSE = 'code_points = ["zz"], how = "error"'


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


def test_an_input_accepted_in_one_context_is_not_accepted_in_another(gate, tmp_path):
    cases = tmp_path / "cases.toml"
    cases.write_text('[[case]]\nname = "n"\nreason = "r"\ntext = "\\u0000a"\n')
    anywhere = swapping((b"\x00", b"a"))

    def whole_text_only(text):
        return anywhere(text) if text == "\x00a" else port()(text)

    def after_a_digit_too(text):
        return anywhere(text) if text in ("\x00a", "1\x00a") else port()(text)

    (finding,) = gate(whole_text_only, "fixtures", fixtures=cases, update_known=True).findings
    assert (finding.text, finding.stage) == ("\x00a", "unknown")
    assert gate(whole_text_only, "specials").passed
    report = gate(after_a_digit_too, "specials")
    assert [finding.text for finding in report.findings if not finding.known] == ["1\x00a"]


def test_a_fault_with_no_narrow_trigger_is_accepted_by_fingerprint(gate, known):
    def reversing_from(least):
        return lambda text: (ids := port()(text))[:: -1 if len(ids) >= least else 1]

    assert gate(reversing_from(12), update_known=True).passed
    assert read_known(known)[0].fingerprints
    assert gate(reversing_from(12)).passed
    assert gate(reversing_from(11)).exit_status == 1


def failing_on(characters):
    def encode(text):
        if set(characters) & set(text):
            raise ValueError("not this one")
        return list(text.encode())

    return encode


def test_an_accepted_failure_does_not_hide_its_neighbours_in_a_sweep(known, monkeypatch):
    monkeypatch.setitem(PHASES, "characters", Phase(lambda _: Plan([Sweep(["\u4e8c\u4e8d\u4e8e"], " ")])))
    options = {"phases": "characters", "known": known}
    assert check(BYTES, failing_on("\u4e8c"), update_known=True, **options).passed
    report = check(BYTES, failing_on("\u4e8c\u4e8e"), **options)
    assert [finding.text for finding in report.findings if not finding.known] == ["\u4e8e"]


def raising(blank=False, nul=False, wordy=False, lossy=False):
    def encode(text):
        if (blank and text.isspace()) or (nul and "\0" in text) or (wordy and len(text.split()) > 20):
            raise ValueError("the same message every time")
        return port()(text.replace("zebra", "zebr") if lossy else text)

    return encode


def test_an_accepted_error_does_not_excuse_another_error_on_a_text_that_holds_it(gate):
    assert gate(raising(blank=True), update_known=True).passed
    assert gate(raising(blank=True)).passed
    (new,) = (finding for finding in gate(raising(blank=True, wordy=True)).findings if not finding.known)
    assert (new.stage, len(new.text.split())) == ("error", 21)


@pytest.mark.parametrize("source", ["fixtures", "corpus"])
@pytest.mark.parametrize("accepted", ["named", "listed"])
def test_an_accepted_error_does_not_excuse_the_rest_of_the_text(gate, known, tmp_path, source, accepted):
    cause = 'cause = "character-fails"\nparameters = { code_points = ["U+0000"], how = "error" }\n'
    subject = gate(raising(), "specials", update_known=True).subjects[0].spec
    entry = f'[[difference]]\nsubject = "{subject}"\ntext = "\\u0000"\nfailure = "error"\n'
    known.write_text(entry + cause * (accepted == "named"), "utf-8")
    path = tmp_path / "input"
    path.write_text(
        "a \0zebra" if source == "corpus" else '[[case]]\nname = "n"\nreason = "r"\ntext = "zeb\\u0000ra"'
    )
    assert gate(raising(nul=True), "specials", **{source: path}).passed
    report = gate(raising(nul=True, lossy=True), "specials", **{source: path})
    assert [finding.text for finding in report.findings if not finding.known] == ["zebra"]


def test_a_subject_that_is_wrong_everywhere_is_stopped_early_whatever_the_file_holds(gate):
    gate(port(DIGITS_IN_TWOS), update_known=True)
    report = gate(lambda text: [token + 1 for token in port()(text)], ["fixtures", "vocabulary"])
    assert report.exit_status == 1
    assert [run.cases > 0 for run in report.cells[0].phases] == [True, False]


def test_a_broken_subject_does_not_rewrite_the_file(gate, known):
    gate(port(DIGITS_IN_TWOS), update_known=True)
    before = known.read_text("utf-8")
    report = gate(lambda text: 1 / 0, "specials", update_known=True)
    assert report.exit_status == 1
    assert "were left as they were" in report.problems[0]
    assert known.read_text("utf-8") == before


def test_a_reason_does_not_pass_to_an_unrelated_fault(gate, known):
    gate(port(DIGITS_IN_TWOS), update_known=True)
    known.write_text(known.read_text("utf-8").replace('reason = ""', 'reason = "digits"'), "utf-8")
    assert gate(port(NO_LONG_S), update_known=True).passed
    assert [(entry.cause, entry.reason) for entry in read_known(known)] == [("long-s-not-folded", "")]


def test_an_entry_whose_parameters_were_edited_is_stale_or_refused(gate, known):
    gate(port(DIGITS_IN_TWOS), update_known=True)
    written = known.read_text("utf-8")
    known.write_text(written.replace("most = 2", "most = 1"), "utf-8")
    assert "does not give its output" in gate(port(DIGITS_IN_TWOS), "specials").stale[0].what
    known.write_text(written.replace("digit-cap", "character-fails").replace("most = 2", NONSENSE), "utf-8")
    with pytest.raises(EquivalenceError, match="cannot run with the parameters"):
        gate(port(DIGITS_IN_TWOS), "specials")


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
        (ENTRY + 'actual = [1]\ncause = "digit-cap"\nparameters = { most = -1 }', "look like"),
        (ENTRY + "actual = [1]\nparameters = { most = 2 }", "no `cause`"),
        (ENTRY + 'actual = [1]\ncause = "cache-key-checksum"', "depends on earlier texts"),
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
