import pytest
from click.testing import CliRunner

from equivalence.cli import main
from equivalence.report.store import read_report, write_report
from tests.render.reports import cell, finding, report, tie_break


@pytest.fixture
def run(tmp_path):
    def invoke(reports, *options):
        for number, stored in enumerate(reports):
            write_report(stored, tmp_path / str(number))
        return CliRunner().invoke(
            main, ["report", *(str(tmp_path / str(n)) for n in range(len(reports))), *options]
        )

    return invoke


def test_one_report_is_shown_again_with_its_status(run, tmp_path):
    result = run([report(finding())], "--report", str(tmp_path / "again"))
    assert result.exit_code == 1 and "NEW  digit-cap" in result.stdout
    assert {file.name for file in (tmp_path / "again").iterdir()} == {
        "report.json",
        "report.md",
        "report.html",
        "junit.xml",
    }
    assert run([report()], "--markdown").stdout.startswith("## Tokenizer equivalence: passed")


@pytest.mark.parametrize("options", [(), ("--markdown",)])
def test_two_reports_give_the_regression_report(run, options):
    old = report(finding(), cells=[cell(inputs="same"), cell("dropped")])
    result = run([old, report(tie_break(), cells=[cell(inputs="same")], version="0.2.0")], *options)
    assert result.exit_code == 1
    for part in (
        "ties-rightmost",
        "Fixed",
        "digit-cap",
        "Coverage lost",
        "no longer run",
        "0.2.0",
        "1 new, 1 fixed",
    ):
        assert part in result.stdout


def test_a_failure_that_was_there_before_is_no_regression_but_is_mentioned(run):
    result = run([report(finding())] * 2)
    assert result.exit_code == 0 and result.stdout.endswith("The new run still fails.\n")


def test_shards_merge_and_a_missing_one_is_named(run, tmp_path):
    assert (
        run(
            [report(shard="1/2"), report(shard="2/2")], "--merge", "--report", str(tmp_path / "all")
        ).exit_code
        == 0
    )
    assert read_report(tmp_path / "all").cases == 200
    result = run([report(shard="1/3"), report(shard="3/3")], "--merge")
    assert result.exit_code == 2 and "1 of 3 shards did not report: 2." in result.stdout


def test_what_cannot_be_done_is_status_2(run, tmp_path):
    assert run([report()] * 3).exit_code == 2
    result = run([], str(tmp_path / "absent.json"))
    assert result.exit_code == 2 and "Cannot read" in result.stderr
