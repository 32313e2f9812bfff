import shlex

import pytest
from click.testing import CliRunner

from equivalence.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "text.txt").write_text("ab ab abc<s>")
    (tmp_path / "empty.txt").touch()
    return lambda line: CliRunner().invoke(main, shlex.split(line))


@pytest.mark.parametrize(
    ("out", "split"),
    [
        *((out, "--pattern gpt2") for out in ("m.tiktoken", "m.ttkb", "m.json", "vocab.json")),
        *((out, "--split-bytes ' '") for out in ("m.bpe", "m.json")),
    ],
)
def test_each_format_loads_with_the_options_that_are_printed(run, out, split):
    trained = run(f"train {out} text.txt --size 258 {split} --special '<s>'")
    assert trained.exit_code == 0, trained.output
    options = trained.stdout.partition("Load it with:")[2]
    assert run(f"encode {out} 'ab abc<s>' --special {options}").stdout.split() == ["256", "257", "99", "258"]


def test_a_model_can_be_trained_like_another(run):
    run("train first.json text.txt --size 256 --pattern gpt2 --special '<s>'")
    result = run("train second.json text.txt --size 999 --like first.json")
    assert "ran out of pairs at 259 entries" in result.stderr
    assert run("encode second.json ' abc<s>' --special").stdout.split() == ["258", "259"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("m.json text.txt --size 300", "exactly one of"),
        ("m.json text.txt --size 300 --pattern gpt2 --split-bytes x", "exactly one of"),
        ("m.json text.txt --size 100 --pattern gpt2", "too small"),
        ("m.json text.txt --size 300 --like tiny-scores", "the template is BPE by scores"),
        ("m.json empty.txt --size 300 --pattern gpt2", "no text to learn from"),
        ("m.json absent.txt --size 300 --pattern gpt2", "No file matches"),
        ("m.bpe text.txt --size 300 --pattern gpt2", "splits by a pattern"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(run, tmp_path, line, message):
    result = run(f"train {line}")
    assert result.exit_code == 2 and message in result.stderr
    assert not list(tmp_path.glob("m.*"))
