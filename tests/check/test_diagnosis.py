import shlex
from random import Random

import pytest
from click.testing import CliRunner

from equivalence import check
from equivalence.cli import main
from equivalence.diagnose.fault_matcher import FaultMatcher
from equivalence.faults.catalogue import applied
from equivalence.inputs.phases import PHASES, Phase
from equivalence.inputs.plan import Batch, Plan, Sweep
from equivalence.render.terminal import finding_text
from tests.fakes import BYTES, fake
from tests.fakes.ports import DIGITS_IN_TWOS, MODEL, NO_LONG_S, port, ranks, reversing, rightmost


def found(subject, phases=("fixtures",)):
    report = check(MODEL, subject, phases=phases)
    assert report.exit_status == 1
    return {finding.cause: finding for finding in report.findings}


def test_a_correct_port_passes():
    report = check(MODEL, port(), phases=["fixtures", "properties", "vocabulary", "specials", "state"])
    assert report.passed
    assert report.findings == []


def test_a_wrong_digit_cap_is_named_and_shown():
    (finding,) = found(port(DIGITS_IN_TWOS)).values()
    assert (finding.cause, finding.parameters, finding.stage) == ("digit-cap", {"most": 2}, "split")
    assert len(finding.text) == 3
    assert finding.expected == port()(finding.text) != finding.actual == port(DIGITS_IN_TWOS)(finding.text)
    assert "cut after every 2 digits" in finding_text(finding)


def test_the_replay_command_shows_the_difference_again():
    (finding,) = found("py:tests.fakes.ports:make").values()
    result = CliRunner().invoke(main, shlex.split(finding.replay)[1:], catch_exceptions=False)
    assert result.exit_code == 1
    assert f'Input     "{finding.text}"' in result.stdout
    assert "DIFFERS  py:tests.fakes.ports:make: different ids" in result.stdout


def test_another_vocabulary_ends_the_run_early_and_says_so():
    report = check(MODEL, fake())
    assert report.exit_status == 1
    assert report.cases < 100_000
    assert "name that one as the MODEL" in report.problems[0]


def test_a_wrong_tie_break_is_named_with_the_merge_that_went_differently():
    finding = found(rightmost)["ties-break-rightmost"]
    assert (finding.stage, len(finding.text)) == ("merge", 3)
    assert any(step.diverges for step in finding.diff.trace)


def test_a_subject_that_answers_nothing_fails():
    (finding,) = found(lambda text: []).values()
    assert (finding.cause, finding.stage, finding.text, finding.actual) == ("no-tokens", "lost-text", "a", [])


def test_a_loud_fault_does_not_hide_the_quiet_ones():
    encode = port(DIGITS_IN_TWOS, NO_LONG_S)
    findings = found(lambda text: encode(text.removeprefix("\ufeff")))
    assert set(findings) == {"digit-cap", "long-s-not-folded", "leading-bom-dropped"}


def test_a_guess_gives_way_to_a_later_fault_that_does_all_it_did(monkeypatch):
    guesses = [applied("digit-cap", {"most": 8}), applied("digits-uncapped", {})]
    monkeypatch.setattr(FaultMatcher, "name", lambda *_: guesses.pop(0))
    assert set(found(port(("{1,3}+", "+")))) == {"digits-uncapped"}
    assert guesses == []


def test_a_fault_outside_the_catalogue_is_described_as_an_edit_of_the_pattern():
    (finding,) = found(port((r"[\r\n]*+|", r"[\r\n]?+|"))).values()
    assert finding.cause == "pattern-edit"
    assert finding.text == "!\n\n"


def test_wrongly_classed_characters_are_one_finding_with_ranges(monkeypatch):
    def nearby_rows(facts):
        characters = "".join(map(chr, range(0x2780, 0x2980)))
        rows = [characters[start : start + 128] for start in range(0, len(characters), 128)]
        return Plan([Sweep(rows, separator) for separator in facts.separators()])

    monkeypatch.setitem(PHASES, "characters", Phase(nearby_rows))
    braille = port(
        (r"?+\p{L}++", r"?+[\p{L}\x{2800}-\x{28FF}]++"), (r"\p{L}\p{N}]", r"\p{L}\x{2800}-\x{28FF}\p{N}]")
    )
    (finding,) = found(braille, ["characters"]).values()
    assert (finding.cause, finding.code_points) == ("misclassified", ["U+2800-28FF"])


def test_an_unknown_fault_is_a_few_findings_with_no_cause_named():
    def every_third_swapped(text):
        ids = port()(text)
        return [ids[1], ids[0], *ids[2:]] if len(ids) % 3 == 2 else ids

    report = check(MODEL, every_third_swapped, phases=["fixtures"])
    assert 1 <= len(report.findings) <= 3
    assert {finding.cause for finding in report.findings} == {None}
    assert sum(finding.count for finding in report.findings) > 50


def test_a_fault_that_would_change_other_texts_too_is_not_named():
    def only_here(text):
        return port(DIGITS_IN_TWOS)(text) if text == "000" else port()(text)

    assert port(DIGITS_IN_TWOS)("000") != port()("000")
    assert set(found(only_here, ["vocabulary"])) == {None}


def test_a_crash_on_one_exact_text_is_not_named_as_a_wider_fault():
    report = check(BYTES, "py:tests.fakes.ports:dying_on_z", phases="vocabulary")
    assert [(f.stage, f.text, f.cause) for f in report.findings] == [("crash", "Z", None)]


def test_a_random_subject_is_a_state_finding():
    random = Random(0)
    findings = found(lambda text: port()(text)[:: -1 if random.random() < 0.05 else 1])
    assert findings[None].stage == "state"


def test_ids_outside_the_vocabulary_are_a_finding():
    (finding,) = found(lambda text: [10**6 if i == ranks()[b"~"] else i for i in port()(text)]).values()
    assert (finding.text, finding.actual) == ("~", [10**6])


@pytest.mark.parametrize(
    ("behaviour", "stage"), [("error", "error"), ("refuse", "error"), ("crash", "crash")]
)
def test_a_failure_is_narrowed_to_its_character_and_the_run_goes_on(behaviour, stage):
    report = check(MODEL, fake(behaviour, on="\u01c5", ranks=True), phases=["fixtures"])
    (finding,) = report.findings
    assert (finding.text, finding.actual, finding.cause) == ("\u01c5", None, "character-fails")
    assert finding.stage == stage
    assert report.problems == []


def test_a_careless_cache_is_a_state_finding_with_the_text_that_poisons_it():
    report = check(MODEL, "py:tests.fakes.ports:careless_cache", phases=["state"], seed=7)
    (finding,) = report.findings
    assert finding.stage == "state"
    assert len(finding.after) == 1
    assert finding.after[0][:16] == finding.text[:16]
    assert finding.replay.endswith("--phase state --seed 7")


def test_an_inexplicable_word_is_found_whole():
    assert found(reversing("they'll go"))[None].text == "they'll go"


def test_the_text_that_disturbs_a_later_one_is_cut_down(monkeypatch):
    seen = [""]

    def encode(text):
        seen.append(text)
        return port()(text)[:: -1 if text == "a b" and "!" in seen[-2] else 1]

    texts = ["one two three " * 20 + "!" + " four" * 20, "a b"]
    monkeypatch.setitem(PHASES, "vocabulary", Phase(lambda _: Plan([Batch(texts)])))
    (finding,) = check(MODEL, encode, phases="vocabulary").findings
    assert (finding.stage, finding.text, finding.after) == ("state", "a b", ["!"])


DIES_ON_LONG_TEXTS = """
import os

def load(request):
    def encode(text):
        with open("lengths", "a") as log:
            print(len(text), file=log)
        return os._exit(1) if len(text) >= 6000 else list(text.replace("zebra", "zebr").encode())

    return encode
"""


def test_short_differences_are_explained_before_a_crash_on_a_long_text(monkeypatch, tmp_path):
    """Shrinking that crash may take all the time that a diagnosis has."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "dying.py").write_text(DIES_ON_LONG_TEXTS)
    monkeypatch.setitem(PHASES, "fixtures", Phase(lambda _: Plan([Batch(["a zebra!", "ab " * 3000])])))
    report = check(BYTES, "py:dying.py:load", phases=["fixtures"])
    assert sorted(len(finding.text) for finding in report.findings) == [len("zebra"), 6000]
    lengths = list(map(int, (tmp_path / "lengths").read_text().split()))
    first_shrunk = next(place for place, length in enumerate(lengths) if 3000 < length < 9000)
    assert lengths.index(len("zebra")) < first_shrunk
