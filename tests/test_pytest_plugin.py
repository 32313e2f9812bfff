import subprocess
import sys
from xml.etree import ElementTree

import pytest

from equivalence import Reference, load
from equivalence.errors import EquivalenceError
from equivalence.pytest_plugin import parity_tests

THEIR_TESTS = """
import equivalence
from equivalence.pytest_plugin import parity_tests

right = equivalence.Reference(equivalence.load("tiny-ranks")).encode

def lossy(text):
    return right(text)[:-1] if len(text) > 1 else right(text)

test_parity = parity_tests("tiny-ranks", [right, lossy], phases=["vocabulary"])
test_refused = parity_tests("llama2", "tiktoken", phases=["vocabulary"])
test_misspelt = parity_tests("tiny-rank", right, phases=["vocabulary"])
"""


def test_a_users_project_gets_a_test_per_pair_and_phase_under_xdist(tmp_path):
    (tmp_path / "test_theirs.py").write_text(THEIR_TESTS, encoding="utf-8")
    options = [
        "-n1",
        "--strict-markers",
        "--junitxml=out.xml",
        "--equivalence-seed=7",
        "-p",
        "no:hypothesispytest",
    ]
    subprocess.run([sys.executable, "-m", "pytest", *options], cwd=tmp_path, capture_output=True, timeout=200)
    cases = ElementTree.parse(tmp_path / "out.xml").iter("testcase")
    failures = {case.get("name"): "".join(child.text for child in case) for case in cases}
    assert failures.pop("test_parity[tiny-ranks-encode-vocabulary]") == ""
    assert all(
        part in failures["test_parity[tiny-ranks-lossy-vocabulary]"] for part in ("Tokens", "^^^", "seed 7")
    )
    assert "did not run llama2" in failures["test_refused[llama2-tiktoken-vocabulary]"]
    assert "tiny-ranks" in failures["test_misspelt[tiny-rank-encode-vocabulary]"]


def outcome(pytestconfig, model, subject, phase, **keywords):
    try:
        parity_tests(model, subject, **keywords)(pytestconfig, model, subject, phase)
    except (pytest.skip.Exception, pytest.fail.Exception) as ended:
        return type(ended).__name__, ended.msg
    return "Passed", ""


@pytest.mark.parametrize(("phase", "reason"), [("normalizers", "no case"), ("decoding", "`decode` feature")])
def test_a_phase_with_no_case_is_skipped_unless_it_was_named(pytestconfig, phase, reason):
    right = Reference(load("tiny-ranks")).encode
    ending, message = outcome(pytestconfig, "tiny-ranks", right, phase)
    assert ending == "Skipped" and reason in message
    ending, message = outcome(pytestconfig, "tiny-ranks", right, phase, phases=[phase])
    assert ending == "Failed" and "have no case" in message and "did not finish" not in message


def test_a_subject_that_does_not_run_the_model_is_never_skipped(pytestconfig):
    assert outcome(pytestconfig, "llama2", "tiktoken", "decoding")[0] == "Failed"


def test_loading_the_plugin_imports_nothing_else():
    program = (
        "import sys, pytest; before = set(sys.modules); import equivalence.pytest_plugin; "
        "print(*sorted(set(sys.modules) - before))"
    )
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert result.stdout.split() == ["equivalence", "equivalence.pytest_plugin"]


@pytest.mark.parametrize(
    "keywords",
    [{"models": []}, {"phases": []}, {"phases": ["fixture"]}, {"update_known": True, "known": "k.toml"}],
)
def test_tests_that_would_check_nothing_are_refused_at_collection(keywords):
    with pytest.raises(EquivalenceError):
        parity_tests(**{"models": "cl100k", "subjects": "tiktoken"} | keywords)
