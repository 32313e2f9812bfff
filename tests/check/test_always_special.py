"""A subject that cannot switch special tokens off is compared with them recognised, by every command."""

import pytest
from click.testing import CliRunner

from equivalence import check, load
from equivalence.cli import main
from equivalence.commands.bench import bench
from equivalence.core.verdict import GapKind
from equivalence.subjects import resolve
from tests.fakes import faulty

MODEL, END = "cl100k", "<|endoftext|>"
RIGHT = faulty(MODEL, ["always_special"])
WRONG = faulty(MODEL, ["always_special"], {"added-token-missing": {"token": END}})


@pytest.fixture
def corpus(tmp_path):
    (tmp_path / "a.txt").write_text(f"one {END} two\n" * 3)
    return [tmp_path / "a.txt"]


def test_it_passes_with_a_gap_that_says_so(corpus):
    report = check(MODEL, RIGHT, phases=["specials", "state"], corpus=corpus)
    assert report.passed
    assert [gap.kind for gap in report.gaps if gap.name == "special tokens off"] == [GapKind.CHOSEN]


def test_a_fault_is_found_in_a_corpus_and_can_be_accepted(corpus, tmp_path):
    options = {"phases": ["corpus"], "corpus": corpus}
    (finding,) = check(MODEL, WRONG, **options).findings
    assert (finding.text, finding.special) == (END, True)
    assert check(MODEL, WRONG, **options, known=tmp_path / "known.toml", update_known=True).passed
    assert check(MODEL, WRONG, phases=["specials"], known=tmp_path / "known.toml").passed


def test_it_can_be_the_oracle(corpus):
    assert check(MODEL, "reference", oracle=RIGHT, phases=["specials"], corpus=corpus).passed


@pytest.mark.parametrize(("text", "subject", "status"), [("a b", RIGHT, 0), (END, RIGHT, 0), (END, WRONG, 1)])
def test_diff(text, subject, status):
    assert CliRunner().invoke(main, ["diff", MODEL, text, "--against", subject]).exit_code == status


def test_adapter():
    result = CliRunner().invoke(main, ["adapter", RIGHT, MODEL])
    assert result.exit_code == 0, result.output


def test_bench(corpus):
    right, wrong = bench(load(MODEL), [resolve(RIGHT), resolve(WRONG)], corpus, rounds=1, threads=[]).subjects
    assert right.seconds and wrong.wrong_ids
