import subprocess
import sys
from xml.etree import ElementTree

import pytest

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
