"""`py:PATH.py:FUNCTION` runs the file at that path, and no other module of the same name."""

from pathlib import Path

import pytest

from equivalence.errors import SubjectError


@pytest.fixture(autouse=True)
def working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_adapter(name, token_id):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(f"def load(request): return lambda text: [{token_id}]")


def test_a_missing_file_is_not_replaced_by_a_module_of_its_name(loaded):
    write_adapter("port.py", 1)
    with pytest.raises(SubjectError, match=r"There is no file new/port\.py"):
        loaded("py:new/port.py:load")


@pytest.mark.parametrize("name", ["port.py", "json.py", "port-1.2.py"])
def test_the_file_runs_whatever_its_name(loaded, name):
    write_adapter("port/__init__.py", 1)
    write_adapter(name, 2)
    assert loaded(f"py:{name}:load").encode(["a"]) == [[2]]


def test_the_file_can_import_its_neighbours(loaded):
    write_adapter("new/engine.py", 3)
    Path("new/port.py").write_text("from engine import load")
    assert loaded("py:new/port.py:load").encode(["a"]) == [[3]]
