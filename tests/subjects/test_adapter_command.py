"""`equivalence adapter`, and the example adapters."""

import json
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner

from equivalence.cli import main
from equivalence.commands import adapter as trial
from equivalence.model import Origin
from equivalence.subjects import Unsupported
from tests.fakes import BYTES, fake
from tools.ports import npm_folder

EXAMPLES = Path(__file__).parents[2] / "examples"
BYTE_MODEL = [str(EXAMPLES / "bytes.tiktoken"), "--pattern", "gpt2"]


def run(*arguments):
    result = CliRunner().invoke(main, ["adapter", *arguments], catch_exceptions=False)
    return result.exit_code, result.output


@pytest.mark.parametrize(
    ("subject", "trial_name", "advice"),
    [
        (fake("buffer"), "flushing", "flush after each reply"),
        (fake("banner"), "load", "Welcome to the tokenizer!"),
        (fake("linger"), "end of input", "must exit"),
        (fake("stray"), "encode", "logs belong on standard error"),
        (fake("lie"), "encode", "name the right MODEL"),
        (fake("cesu"), "encoding", "surrogate pair"),
        (fake("crash", "\x00"), "escapes", "NUL"),
    ],
    ids=lambda value: "" if value.startswith("cmd:") else value,
)
def test_the_author_is_told_what_is_wrong(subject, trial_name, advice, monkeypatch):
    if trial_name in ("flushing", "end of input"):
        monkeypatch.setattr(trial, "_EXIT_SECONDS", 0.5)
    monkeypatch.setattr(trial, "_TEXT_TRIALS", trial._TEXT_TRIALS[:-1])
    status, output = run(subject, *BYTE_MODEL)
    assert status == 1
    assert advice in output.partition(f"FAIL  {trial_name}\n")[2]


def test_each_feature_that_is_declared_and_missing_is_named(monkeypatch):
    monkeypatch.setattr(trial, "_TEXT_TRIALS", ())
    missing = ["special", "surrogates", "digest", "timing", "split", "decode", "pickle", "bach"]
    status, output = run(fake(features=missing), *BYTE_MODEL, "--special-token", "<|end|>=256")
    assert status == 1
    assert [feature for feature in missing if f"FAIL  feature {feature}\n" in output] == missing
    assert "Did you mean 'batch'?" in output


def test_a_feature_that_the_model_gives_no_input_for_is_said_to_be_untried(monkeypatch):
    monkeypatch.setattr(trial, "_TEXT_TRIALS", ())
    _, output = run(fake(features=["control_tokens"]), *BYTE_MODEL)
    assert "feature control_tokens: not tried" in output


def test_a_subject_that_refuses_the_model_is_shown_a_command():
    status, output = run(fake("refuse models"), *BYTE_MODEL)
    assert status == 2
    assert "cl100k_base" in output


def test_the_python_examples_work(monkeypatch):
    monkeypatch.chdir(EXAMPLES.parent)
    for subject in (f"cmd:{shlex.quote(sys.executable)} examples/adapter.py", "py:examples.function:load"):
        status, output = run(subject)
        assert status == 0, output


@pytest.mark.skipif(not shutil.which("c++"), reason="needs a C++ compiler")
def test_the_compiled_example_works(tmp_path):
    subprocess.run(["c++", "-o", tmp_path / "adapter", EXAMPLES / "adapter.cpp"], check=True)
    status, output = run(f"cmd:{shlex.quote(str(tmp_path / 'adapter'))}", *BYTE_MODEL)
    assert status == 0, output


@pytest.mark.skipif(not shutil.which("npm"), reason="needs Node.js")
def test_the_node_example_works(loaded, tmp_path):
    version = json.loads((EXAMPLES / "node/package.json").read_text())["dependencies"]["gpt-tokenizer"]
    (tmp_path / "node_modules").symlink_to(npm_folder("gpt-tokenizer", version) / "node_modules")
    script = shutil.copy(EXAMPLES / "node/adapter.mjs", tmp_path)
    # The adapter goes by the name alone, so the real vocabulary is not needed on our side.
    named = replace(BYTES, name="r50k_base", origin=Origin(encoding="r50k_base"))
    session = loaded(f"cmd:node {shlex.quote(script)}", named)
    assert session.encode(["hello world", "a\u2028b"]) == [[31373, 995], [64, 447, 101, 65]]
    assert isinstance(session.load(BYTES), Unsupported)
