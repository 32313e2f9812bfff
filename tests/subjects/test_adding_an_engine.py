"""A built-in subject is one adapter and one row of `ENGINES`."""

import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from equivalence.cli import main
from equivalence.formats import save
from equivalence.subjects import engines, spec
from tests.fakes import BYTES

# Right for a vocabulary of single bytes, except that it loses every "!".
ADAPTER = """
from .serve import LoadedTokenizer

class Toy(LoadedTokenizer):
    name, version = "toy", "1"

    def encoder(self, special, wrap):
        return lambda text: list(text.replace("!", "").encode())

def load(request):
    assert request["tokenizer_json"]
    return Toy()
"""


@pytest.fixture
def toy_engine(tmp_path, monkeypatch):
    adapters = shutil.copytree(Path(spec._LAUNCHER).parent, tmp_path / "adapters")
    (adapters / "toy_adapter.py").write_text(ADAPTER)
    monkeypatch.setattr(spec, "_LAUNCHER", str(adapters / "launch.py"))
    monkeypatch.setitem(engines.ENGINES, "toy", engines.Engine("toy", "toy", forms=("tokenizer_json",)))
    monkeypatch.chdir(tmp_path)
    save(BYTES, tmp_path / "bytes.json")
    (tmp_path / "text.txt").write_text("Some text.")


@pytest.mark.parametrize(
    ("command", "status", "shown"),
    [
        ("adapter toy bytes.json", 0, "by toy 1"),
        ("diff bytes.json a --against toy", 0, "SAME"),
        ("diff bytes.json a! --against toy", 1, "DIFFERS"),
        ("check bytes.json --against toy --phase fixtures", 1, "characters-dropped"),
        ("bench bytes.json --against toy --corpus text.txt --rounds 1", 0, "all files"),
    ],
)
def test_every_command_runs_a_new_engine(toy_engine, command, status, shown):
    result = CliRunner().invoke(main, command.split(), catch_exceptions=False)
    assert (result.exit_code, shown in result.stdout) == (status, True), result.output
