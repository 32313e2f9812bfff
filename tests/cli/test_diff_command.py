import shlex
import sys

import pytest
from click.testing import CliRunner

from equivalence.cli import main
from equivalence.report.replay import replay_command, to_file

# An adapter with the required operations only. It gives each byte as a token.
BYTES = """
import json, sys
for line in sys.stdin:
    request = json.loads(line)
    reply = {"name": "bytes", "version": "1", "features": []}
    if request["op"] == "encode":
        reply = {"results": [{"error": "boom"} if text == "!" else list(text.encode()) for text in request["texts"]]}
    print(json.dumps(reply), flush=True)
"""


@pytest.fixture
def bytewise(tmp_path):
    (tmp_path / "adapter.py").write_text(BYTES, encoding="utf-8")
    return "cmd:" + shlex.join([sys.executable, str(tmp_path / "adapter.py")])


def diff(*arguments):
    return CliRunner().invoke(main, ["diff", *arguments])


def test_both_engines_are_asked_by_default_and_the_text_is_taken_verbatim():
    result = diff("cl100k", r"12345\n")
    assert result.exit_code == 0 and r'"12345\\n"' in result.stdout and '"123"  "45"' in result.stdout
    assert result.stdout.count("same ids, pieces") == result.output.count("decoded text") == 2


def test_a_difference_shows_its_tokens_and_merge(bytewise):
    result = diff("cl100k", " thethe", "--against", bytewise)
    assert result.exit_code == 1
    assert all(part in result.stdout for part in ("^^^", "inferred", "does not make this merge", "DIFFERS"))


def test_a_split_alone_shows_pieces_and_no_tokens():
    result = diff(r"regex:\d{1,2}|\D", "12345", "--against", "tiktoken")
    assert result.exit_code == 0 and '"12"  "34"  "5"' in result.stdout and "Tokens" not in result.stdout


def test_a_subject_that_cannot_run_matters_only_if_it_was_named(bytewise):
    assert diff("llama2", "a").exit_code == 0
    for arguments in (
        ["llama2", "a", "--against", "tiktoken"],
        ["cl100k", "a", "--special", "--against", bytewise],
    ):
        result = diff(*arguments)
        assert result.exit_code == 2 and "NOT RUN" in result.stdout


def test_a_failing_subject_differs_and_a_failing_oracle_is_never_a_match(bytewise):
    result = diff("cl100k", "!", "--against", bytewise)
    assert result.exit_code == 1 and "boom" in result.stdout
    result = diff("cl100k", "!", "--against", bytewise, "--oracle", bytewise)
    assert result.exit_code == 2 and "oracle" in result.stderr


def test_a_replay_command_brings_any_text_back(tmp_path):
    for text in ("\0\ud800" + "a" * 300, "\ufeff\r\n\ud800" + "".join(map(str, range(300)))):
        (tmp_path / "input.txt").write_bytes(to_file(text))
        command = replay_command(["cl100k"], "tiktoken", text, file=tmp_path / "input.txt")
        result = diff(*shlex.split(command)[2:])
        assert result.exit_code == 0
        assert r'"\x00\ud800" + "a" × 300' in result.stdout or r'"\ufeff\r\n\ud8000123' in result.stdout


def test_bad_input_is_status_2_with_the_cause(tmp_path):
    (tmp_path / "latin.txt").write_bytes(b"caf\xe9")
    for arguments, message in (
        ([], "either TEXT, --file"),
        (["--escaped", r"\q"], "bad escape"),
        (["--file", str(tmp_path / "absent")], "Cannot read"),
        (["--file", str(tmp_path / "latin.txt")], "not UTF-8"),
    ):
        result = diff("cl100k", *arguments)
        assert result.exit_code == 2 and message in result.stderr


def test_text_is_read_as_utf_8_in_any_locale():
    as_an_ascii_locale_gives_it = "\u00e9".encode().decode("ascii", "surrogateescape")
    arguments = ["diff", "cl100k", as_an_ascii_locale_gives_it, "--against", "reference"]
    assert "U+00E9" in CliRunner().invoke(main, arguments).output
