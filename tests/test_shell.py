import json
import subprocess
import sys

import pytest

from equivalence import shell
from equivalence.report.replay import replay_command
from equivalence.shell import command_line


@pytest.mark.skipif(shell.WINDOWS, reason="needs a POSIX shell")
def test_a_posix_shell_gives_the_words_back():
    words = ["", "a b", "I'll", "'$HOME'", '"x\\n" * 3', "`id`", "a\nb", "*", "~", "a;b|c&", "\\", "#", "!'"]
    script = "import json, sys; print(json.dumps(sys.argv[1:]))"
    line = command_line([sys.executable, "-c", script, *words])
    assert json.loads(subprocess.check_output(line, shell=True)) == words


@pytest.mark.parametrize(
    ("word", "quoted"),
    [
        ("--phase=sizes", "--phase=sizes"),
        (r"C:\models\m.json", r"C:\models\m.json"),
        ("", '""'),
        ("cmd:node 'a b.mjs'", "\"cmd:node 'a b.mjs'\""),
        ("a|b&c^", '"a|b&c^"'),
        (r'"x\n" + "&"', r'"""x\n"" + ""&"""'),
        ("my folder\\", r'"my folder\\"'),
        (r"a\"b", r'"a\\""b"'),
        ("%PATH%", '""^%"PATH"^%""'),
    ],
)
def test_words_are_quoted_for_cmd_on_windows(word, quoted, monkeypatch):
    monkeypatch.setattr(shell, "WINDOWS", True)
    assert command_line(["equivalence", word]) == f"equivalence {quoted}"


@pytest.mark.parametrize(("windows", "quoted"), [(False, "'a b'"), (True, '"a b"')])
def test_a_replay_command_is_for_the_platforms_shell(windows, quoted, monkeypatch):
    monkeypatch.setattr(shell, "WINDOWS", windows)
    assert replay_command(["m"], "fast", "a b") == f"equivalence diff m {quoted} --against fast"
