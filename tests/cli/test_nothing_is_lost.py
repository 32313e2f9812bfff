import os
import shlex
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from equivalence.cli import main
from equivalence.formats import load, save
from equivalence.render import clear_reports, write_all
from equivalence.report.replay import input_file
from tests.render.reports import finding, report

TRAIN = "--size 258 --pattern gpt2"
CHECK = "check tiny-ranks --against reference --phase specials"
BENCH = "bench tiny-ranks --against reference --rounds 1 --threads 0"
LONG = "".join(map(str, range(1000)))


def run(line):
    return CliRunner().invoke(main, shlex.split(line))


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    texts = ["data/a.json", "data/b.json", "data/c.tiktoken", "notes/merges.txt", "notes/report.md"]
    for name in [*texts, "notes/bench.html", "theirs/junit.xml"]:
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text('{"text": "ab ab abc"}\n' if name.endswith(".json") else "ab ab abc")
    Path("comment.toml").write_text("# text\n")
    Path("cases.toml").write_text('[[case]]\nname = "a"\nreason = "r"\ntext = "a"\n')
    for name in ("m.json", "pair/vocab.json", "folder/tokenizer.json"):
        save(load("gpt2-style" if name != "pair/vocab.json" else "cl100k"), name)
    Path("folder/tokenizer_config.json").write_text("{}")
    Path("soft.json").symlink_to("m.json")
    os.link("m.json", "hard.json")
    Path("model.jsonl").symlink_to("m.json")
    Path("cases.jsonl").symlink_to("cases.toml")
    write_all(report(finding(LONG)), "run")


@pytest.mark.parametrize(
    "line",
    [
        f"train data/a.json data/b.json {TRAIN}",
        f"train data/a.json data/a.json {TRAIN}",
        f"train data/c.tiktoken data {TRAIN}",
        f"train data/c.tiktoken 'data/*.tiktoken' {TRAIN}",
        f"train m.json data hard.json {TRAIN}",
        f"train notes/vocab.json notes/merges.txt {TRAIN}",
        f"train notes/vocab.json data {TRAIN}",
        "train soft.json data --size 258 --like m.json",
        "convert m.json m.json",
        "convert m.json data/../m.json",
        "convert m.json soft.json",
        "convert soft.json hard.json",
        "convert pair/merges.txt pair/vocab.json --pattern cl100k",
        "convert cl100k notes/vocab.json",
        "convert folder folder/tokenizer_config.json",
        "export m.json model.jsonl --phase specials",
        "export m.json cases.jsonl --phase fixtures --fixtures cases.toml",
        "report --merge run --report run",
        "report run --report notes",
        f"{CHECK} --report notes",
        f"{CHECK} --report theirs",
        f"{CHECK} --report run --corpus run/report.md",
        f"{CHECK} --report run --corpus 'run/*.md'",
        f"{CHECK} --report run --corpus data --digests run",
        f"{CHECK} --report new --known new/report.json --update-known",
        f"{CHECK} --report new --keep new/junit.xml",
        f"{CHECK} --keep both.toml --known both.toml --update-known",
        f"{CHECK} --keep comment.toml --corpus ./comment.toml",
        f"{CHECK} --known comment.toml --update-known --corpus comment.toml",
        f"{BENCH} --corpus data --report notes",
    ],
)
def test_a_command_refuses_to_overwrite_an_input_or_a_file_that_was_not_named(line, monkeypatch):
    monkeypatch.setattr("equivalence.report.shards.merge_reports", lambda reports: reports[0])
    before = contents()
    result = run(line)
    assert result.exit_code == 2 and "overwrit" in result.stderr
    assert contents() == before


@pytest.mark.parametrize(
    "line",
    [
        *(f"train {out} data {TRAIN}" for out in ("new.json", "vocab.json", "data/new.ttkb")),
        "train new.bpe data --size 258 --split-bytes ' '",
        "convert cl100k new/vocab.json",
        "convert pair pair/tokenizer.json --pattern cl100k",
        "export m.json new.jsonl --phase specials",
    ],
)
def test_a_command_gives_the_same_files_when_run_onto_its_own_output(line):
    assert run(line).exit_code == 0
    before = contents()
    assert run(line).exit_code == 0
    assert contents() == before


@pytest.mark.parametrize(
    "line",
    [
        f"{CHECK} --report data/reports --corpus data/reports/.. --known k.toml --update-known",
        f"{CHECK} --report data --corpus data",
        f"{CHECK} --fixtures cases.toml --keep cases.toml",
        f"{BENCH} --corpus data --report data",
        "report run --report copy",
    ],
)
def test_reports_replace_earlier_ones(line):
    Path("data/reports").mkdir()
    assert [run(line).exit_code for _ in range(2)] == [1 if line.startswith("report") else 0] * 2


def test_rendering_a_run_in_its_own_folder_leaves_its_report_as_it_is():
    stored = Path("run/report.json")
    stored.write_text(text := stored.read_text().replace("{", '{"later": 1,', 1))
    Path("run/report.md").unlink()
    assert run("report run --report run").exit_code == 1
    assert stored.read_text() == text and Path("run/report.md").exists()


@pytest.mark.parametrize("corpus", ["run/inputs", "linked.txt"])
def test_a_saved_text_that_is_an_input_is_not_cleared(corpus):
    saved = Path("run", input_file(LONG))
    Path("linked.txt").symlink_to(saved)
    assert run(f"{CHECK} --report run --corpus {corpus}").exit_code == 0
    assert saved.read_text() == LONG


def test_writing_through_a_link_updates_its_target_and_keeps_its_permissions():
    Path("m.json").chmod(0o600)
    assert run("convert cl100k soft.json").exit_code == 0
    assert Path("soft.json").is_symlink() and Path("m.json").stat().st_mode & 0o777 == 0o600
    assert run("encode m.json 2024").stdout == run("encode cl100k 2024").stdout == "1332 52\n"


def test_reports_keep_their_links_and_permissions_and_never_an_old_verdict():
    shutil.move("run/junit.xml", "elsewhere.xml")
    Path("run/junit.xml").symlink_to("../elsewhere.xml")
    Path("run/report.json").chmod(0o600)
    clear_reports("run")
    assert Path("elsewhere.xml").read_bytes() == Path("run/report.json").read_bytes() == b""
    assert run(f"{CHECK} --report run").exit_code == 0
    assert "tiny-ranks" in Path("elsewhere.xml").read_text()
    assert Path("run/report.json").stat().st_mode & 0o777 == 0o600
