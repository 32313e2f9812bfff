import errno
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import equivalence
from equivalence import cache, code_digest
from equivalence.cache import Entry, cache_dir
from equivalence.errors import EquivalenceError
from equivalence.files import SHIPPED


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("EQUIVALENCE_CACHE_DIR", str(tmp_path / "cache"))


def entry(key=b"key"):
    return Entry("things", ".txt", key, "equivalence.errors")


def folder_in_place(path):
    path.unlink()
    (path / "inner").mkdir(parents=True)


def link_to_itself(path):
    path.unlink()
    path.symlink_to(path)


DAMAGE = {
    "empty": lambda path: path.write_bytes(b""),
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:-2]),
    "flipped": lambda path: path.write_bytes(bytes([path.read_bytes()[0] ^ 1]) + path.read_bytes()[1:]),
    "missing": Path.unlink,
    "folder": folder_in_place,
    "loop": link_to_itself,
}


@pytest.mark.parametrize("suffix", [".txt", ".sha256"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_entry_is_built_again_once(damage, suffix):
    builds = []

    def build():
        builds.append(1)
        return b"content"

    path = entry().file(build)
    assert (entry().content(build), len(builds)) == (b"content", 1)
    DAMAGE[damage](path.with_suffix(suffix))
    assert entry().file(build).read_bytes() == entry().content(build) == b"content"
    assert len(builds) == 2


def test_another_entry_cannot_stand_in():
    one, other = entry(b"one").file(lambda: b"1"), entry(b"other").file(lambda: b"2")
    for suffix in (".txt", ".sha256"):
        shutil.copy(other.with_suffix(suffix), one.with_suffix(suffix))
    assert entry(b"one").read() is None


def test_a_damaged_lock_does_not_stop_a_build():
    path = entry().file(lambda: b"1")
    path.unlink()
    (cache_dir("locks") / f"{path.name[:2]}.txt").unlink(missing_ok=True)
    (cache_dir("locks") / f"{path.name[:2]}.txt").mkdir()
    assert entry().content(lambda: b"1") == b"1"


def test_a_full_disk_is_an_error_only_where_a_file_is_needed(monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "replace", full)
    assert entry().content(lambda: b"1") == b"1"
    with pytest.raises(EquivalenceError, match=r"No space left.*EQUIVALENCE_CACHE_DIR"):
        entry().file(lambda: b"1")
    assert not list(cache_dir("things").iterdir())


def test_a_full_cache_loses_only_its_own_entries_that_are_long_unused(monkeypatch):
    monkeypatch.setattr(cache, "FOLDER_BYTES", 1)
    stale, fresh, users = files = [
        cache_dir("things") / f"{name}.txt" for name in ("a" * 40, "b" * 40, "mine")
    ]
    for file in files:
        file.write_bytes(b"content")
    for file in (stale, users):
        os.utime(file, (0, 0))
    entry().file(lambda: b"1")
    assert (stale.exists(), fresh.exists(), users.exists()) == (False, True, True)


@pytest.mark.parametrize(("setting", "place"), [("here", "work/here"), ("~/there", "home/there")])
def test_the_cache_folder_may_be_relative_or_under_home(setting, place, tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("EQUIVALENCE_CACHE_DIR", setting)
    assert cache_dir("things") == tmp_path / place / "things"


PRODUCERS = {
    "kernel": "fast.pairs",
    "lexer": "fast.lexer",
    "tables": "fast.vocabulary",
    "conversion": "formats.offer",
    "plan": "inputs.phases.vocabulary",
}
# Only a module's place is needed, and importing them all would take a second each time.
_DIGESTS = """
import sys, types
from equivalence.code_digest import code_digest
for name in sys.argv[1:]:
    sys.modules[name] = types.SimpleNamespace(__file__=f"{sys.path[0]}/equivalence/{name.replace('.', '/')}.py")
    print(code_digest(name))
"""


def digests(root):
    (root / "digests.py").write_text(_DIGESTS)
    command = [sys.executable, "-B", root / "digests.py", *PRODUCERS.values()]
    return dict(zip(PRODUCERS, subprocess.check_output(command).split(), strict=True))


def copy_of_package(root):
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(equivalence.__file__).parent, root / "equivalence", ignore=ignored)
    for name in ("corpora", "fixtures"):
        shutil.copytree(SHIPPED / name, root / name)
    return root


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return digests(copy_of_package(tmp_path_factory.mktemp("original")))


@pytest.mark.parametrize(
    ("file", "changes", "keeps"),
    [
        ("equivalence/render/html.py", "", " ".join(PRODUCERS)),
        ("equivalence/render/page/report.css", "", " ".join(PRODUCERS)),
        ("equivalence/fast/memory.py", "kernel lexer tables plan", "conversion"),
        ("equivalence/reference/merge.py", "tables conversion plan", "kernel lexer"),
        ("equivalence/unicode/data/16.json.gz", "lexer conversion plan", "kernel"),
        ("fixtures/models/cl100k.toml", "conversion", "kernel lexer tables"),
        ("regex-0.dist-info/METADATA", "lexer conversion plan", "kernel"),
    ],
)
def test_a_key_follows_what_its_producer_uses_and_nothing_else(file, changes, keeps, original, tmp_path):
    path = copy_of_package(tmp_path) / file
    path.parent.mkdir(exist_ok=True)
    with path.open("a") as stream:
        stream.write("Version: 0\n" if path.name == "METADATA" else "# changed\n")
    changed = {name for name, digest in digests(tmp_path).items() if digest != original[name]}
    assert changed >= set(changes.split()) and changed.isdisjoint(keeps.split())


@pytest.mark.parametrize(
    "statement",
    [
        "import os, equivalence.moved as other",
        "def f():\n    from equivalence.moved import x",
        "from equivalence import (\n    errors,  # a comment\n    moved,\n)",
        "from ..moved import x",
    ],
)
def test_a_key_follows_every_form_of_import(statement, tmp_path):
    package = copy_of_package(tmp_path) / "equivalence"
    (package / "fast/pairs.py").write_text(statement)
    (package / "moved.py").write_text("x = 1")
    before = digests(tmp_path)["kernel"]
    (package / "moved.py").write_text("x = 2")
    assert digests(tmp_path)["kernel"] != before


def test_results_are_not_shared_if_the_code_changed_on_disk_while_it_ran(monkeypatch):
    digest = code_digest.code_digest.__wrapped__
    assert digest(__name__) == digest(__name__)
    monkeypatch.setattr(code_digest, "_STARTED", 0)
    assert digest(__name__) != digest(__name__)


def test_every_library_that_the_package_imports_has_a_version():
    import equivalence.commands.check  # noqa: F401

    _, libraries = code_digest.dependencies("equivalence.commands.check")
    assert "google" in libraries
    assert [name for name in libraries if find_spec(name) and not code_digest._version(name)] == []
