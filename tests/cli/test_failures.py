"""Status 1 means a difference. An error of our own is status 2 and one line."""

import errno
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

import equivalence
from equivalence.cli import COMMANDS, main
from equivalence.shell import command_line


class Panic(BaseException):
    pass


def run_raising(error, name, monkeypatch):
    def invoke(_):
        raise error

    command = main.get_command(None, name)
    monkeypatch.setattr(command, "params", [])
    monkeypatch.setattr(command, "invoke", invoke)
    result = CliRunner().invoke(main, [name])
    assert (result.exit_code, len(result.stderr.splitlines())) == (2, 1)
    return result.stderr


@pytest.mark.parametrize("name", COMMANDS)
@pytest.mark.parametrize(
    ("error", "message"),
    [
        (KeyError("a\nb"), "KeyError"),
        (RecursionError(), "RecursionError"),
        (EOFError(), "EOFError"),
        (Panic("one\ntwo"), "Panic: one two"),
        (SystemExit("gone"), "gone"),
        (MemoryError(), "Out of memory"),
        (click.Abort(), "Interrupted"),
        (KeyboardInterrupt(), "Interrupted"),
        (OSError(errno.ENOSPC, "No space left", "/a/file"), "Cannot write /a/file: No space left"),
    ],
)
def test_any_error_in_any_command_is_status_2(name, error, message, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert message in run_raising(error, name, monkeypatch)


def test_the_traceback_of_a_bug_is_saved_if_it_can_be(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    saved = Path(run_raising(KeyError("k"), "list", monkeypatch).split()[-1])
    assert "in invoke" in saved.read_text()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    assert "traceback" not in run_raising(KeyError("k"), "list", monkeypatch)


def in_shell(line, **options):
    # -B, because under ulimit Python writes truncated .pyc files, which break later imports.
    line = line.replace("EQ", command_line([sys.executable, "-B", "-m", "equivalence"]), 1)
    return subprocess.run(line, shell=True, stderr=subprocess.PIPE, text=True, **options)


linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and ulimit")


@linux
@pytest.mark.parametrize("arguments", ["--help", "encode cl100k text", "lint cl100k"])
@pytest.mark.parametrize("redirection", ["", ">&-", ">/dev/full", ">/dev/full 2>/dev/full", "2>&1", "2>&-"])
def test_output_that_cannot_be_written_is_status_2(arguments, redirection):
    reader, broken_pipe = os.pipe()
    os.close(reader)
    done = in_shell(f"EQ {arguments} {redirection}", stdout=broken_pipe)
    os.close(broken_pipe)
    assert done.returncode == 2
    if "2>" not in redirection:
        assert done.stderr.startswith("Error: Cannot write") and done.stderr.count("\n") == 1


@linux
@pytest.mark.parametrize("line", ["EQ nonsense 2>/dev/full", "EQ encode cl100k <&-"])
def test_other_unusable_streams_are_status_2(line):
    done = in_shell(line)
    assert done.returncode == 2 and "unexpectedly" not in done.stderr


@linux
def test_a_full_disk_leaves_the_old_file_and_no_draft(tmp_path):
    (tmp_path / "m.json").write_text("old")
    done = in_shell("ulimit -f 1; EQ convert cl100k m.json", cwd=tmp_path)
    assert (done.returncode, done.stderr) == (2, "Error: Cannot write m.json: File too large.\n")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_full_temporary_folder_is_an_equivalence_error_in_the_library(monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "mkdtemp", full)
    with pytest.raises(equivalence.EquivalenceError, match="No space left"):
        equivalence.check("cl100k", "tiktoken", phases=["fixtures"])
