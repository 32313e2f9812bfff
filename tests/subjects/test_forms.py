import ast
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from equivalence.core.answer import FailureKind
from equivalence.errors import SubjectError
from equivalence.subjects import Unsupported, adapters, resolve
from equivalence.subjects.fork_files import ForkFiles
from tests.fakes import BYTES

MODULE = """
import os
print("noise on import")

def load(request):
    assert request["op"] == "load" and request["model"] == "bytes"
    def encode(text):
        print("noise from Python")
        os.write(1, b"noise from native code")
        return tuple(text.encode()) if text else 1 // 0
    return encode

def refuse(request):
    return None

def fail(request):
    raise NotImplementedError("not today")
"""

# A build backend with no requirements, so that the fork builds without a registry.
BACKEND = """
import pathlib, zipfile

def build_wheel(folder, config_settings=None, metadata_directory=None):
    name = "tiktoken-9.0-py3-none-any.whl"
    answer = pathlib.Path("../core/src/lib.rs").read_text()
    with zipfile.ZipFile(pathlib.Path(folder, name), "w") as wheel:
        wheel.writestr("tiktoken/__init__.py", pathlib.Path("engine.py").read_text().replace("ANSWER", answer))
        wheel.writestr("tiktoken-9.0.dist-info/METADATA", "Metadata-Version: 2.1\\nName: tiktoken\\nVersion: 9.0\\n")
        wheel.writestr("tiktoken-9.0.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr("tiktoken-9.0.dist-info/RECORD", "")
    return name
"""
ENGINE = """
class Encoding:
    def __init__(self, name, **definition): pass
    def encode_ordinary(self, text): return [ANSWER]
"""


@pytest.fixture
def fork(tmp_path, monkeypatch):
    monkeypatch.setenv("EQUIVALENCE_CACHE_DIR", str(tmp_path / "cache"))
    files = {
        "python/pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]',
        "python/backend.py": BACKEND,
        "python/engine.py": ENGINE,
        "python/Cargo.toml": '[dependencies]\ncore = { path = "../core" }',
        "core/src/lib.rs": "1",
    }
    root = tmp_path / "my f\u00f6rk"
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)
    return root


@pytest.mark.parametrize(
    ("spec", "advice"),
    [
        ("tiktokn", "Did you mean 'tiktoken'"),
        ("Tokenizers==0.23.3", "Did you mean 'tokenizers'"),
        ("tiktoken==", "no exact version"),
        ("tiktoken==0.*", "no exact version"),
        ("reference==1", "comes in no other version"),
        ("tiktoken@./no-such-folder", "no such file or folder"),
        ("tiktoken@", "no such file or folder"),
        ("tiktoken@~no-such-user/fork", "no such file or folder"),
        pytest.param("tiktoken@" + "a" * 300, "no such file or folder", id="long fork"),
        pytest.param("llama.cpp@" + "a" * 300, "no libllama", id="long library"),
        ("tiktoken@file://[fork", "not a URL"),
        ("tiktoken@https://[fork", "not a URL"),
        ("py:module", "not py:MODULE:FUNCTION"),
        ("cmd: ", "no command"),
        (7, "a string or a function"),
    ],
)
def test_a_malformed_subject_is_explained(spec, advice):
    with pytest.raises(SubjectError, match=advice):
        resolve(spec)


def test_a_function_may_return_arrays_raise_or_panic(loaded):
    def encode(text):
        if text == "panic":
            raise BaseException("panicked")
        return {"array": np.array([1, 2], np.uint32), "scalars": [np.int64(3)], "flag": [True]}[text]

    array, scalars, *failures = loaded(encode).encode(["array", "scalars", "flag", "panic", "other"])
    assert (array, scalars, type(scalars[0])) == ([1, 2], [3], int)
    assert [failure.kind for failure in failures] == ["malformed", "error", "error"]
    assert not resolve(encode).concurrent


def test_a_module_in_the_working_directory_may_print(loaded, tmp_path, monkeypatch):
    (tmp_path / "serve.py").write_text(MODULE)  # also the name of a module of our own adapters
    monkeypatch.chdir(tmp_path)
    ids, failure = loaded("py:serve:load").encode(["ab", ""])
    assert ids == [97, 98]
    assert failure.kind is FailureKind.ERROR
    assert "ZeroDivisionError" in failure.message
    with resolve("py:serve.py:refuse").open() as session:
        assert session.load(BYTES) == Unsupported("serve.py:refuse returned None")
    with resolve("py:serve:fail").open() as session, pytest.raises(SubjectError, match="not today"):
        session.load(BYTES)


def test_a_fork_is_built_once_and_again_when_a_crate_beside_it_changes(loaded, fork):
    spec = f"tiktoken@{fork / 'python'}"
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: resolve(spec).command, range(2))
    assert first == second
    session = loaded(spec)
    assert (session.identity.version, session.encode(["a"])) == ("9.0", [[1]])

    source = fork / "core/src/lib.rs"
    before = source.stat()
    source.write_text("2")
    os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert loaded(spec).encode(["a"]) == [[2]]


def test_build_outputs_are_not_sources_but_a_package_named_build_is(fork):
    def fingerprint_with(name):
        (fork / name).parent.mkdir(parents=True)
        (fork / name).touch()
        return ForkFiles.of(fork / "python").fingerprint()

    before = ForkFiles.of(fork / "python").fingerprint()
    assert fingerprint_with("python/target/release/lib.so") == before
    (fork / "python/shard-1").mkdir()
    for name in ("report.json", "report.md", "report.html"):
        (fork / "python/shard-1" / name).touch()
    assert ForkFiles.of(fork / "python").fingerprint() == before
    assert fingerprint_with("python/package/build/__init__.py") != before


def test_two_projects_of_one_workspace_are_different_builds(fork):
    (fork / "Cargo.toml").write_text("[workspace]")
    shutil.copytree(fork / "python", fork / "other")
    assert resolve(f"tiktoken@{fork / 'python'}").build != resolve(f"tiktoken@{fork / 'other'}").build


def test_a_fork_that_does_not_build_is_an_error_with_the_cause(fork):
    (fork / "python/backend.py").write_text("raise SystemExit('the compiler is unhappy')")
    with pytest.raises(SubjectError, match="the compiler is unhappy"):
        resolve(f"tiktoken@{fork / 'python'}").open()


def test_the_standalone_adapters_parse_on_python_3_7_and_import_nothing_of_ours():
    for path in Path(adapters.__file__).parent.glob("*.py"):
        if path.name != "own_adapter.py":
            tree = ast.parse(path.read_text(encoding="utf-8"), feature_version=(3, 7))
            imports = [
                ast.unparse(node) for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)
            ]
            assert not [line for line in imports if "equivalence" in line]
