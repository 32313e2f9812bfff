"""An environment holds the build that was asked for. The index here is a folder of small wheels."""

import base64
import hashlib
import subprocess
import sys
import zipfile

import pytest

from equivalence.errors import SubjectError
from equivalence.subjects import builds, installer, resolve
from equivalence.subjects.engines import ENGINES
from equivalence.subjects.environments import Requirement

OVERRIDE = 'override-dependencies = ["tiktoken==2.0"]\n'


def wheel(folder, version, tag="py3-none-any"):
    folder.mkdir(exist_ok=True)
    path, info = folder / f"tiktoken-{version}-{tag}.whl", f"tiktoken-{version}.dist-info"
    code = f"BUILD = '{version} from {folder.name}'"
    sha256 = base64.urlsafe_b64encode(hashlib.sha256(code.encode()).digest()).decode().rstrip("=")
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("tiktoken/__init__.py", code)
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: tiktoken\nVersion: {version}\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(f"{info}/RECORD", f"tiktoken/__init__.py,sha256={sha256},{len(code)}\n")
    return path


def running(spec):
    """What the subject's own interpreter imports."""
    python = resolve(spec).command[:-3]
    return subprocess.check_output(
        [*python, "-c", "import tiktoken; print(tiktoken.BUILD)"], text=True
    ).strip()


@pytest.fixture(autouse=True)
def settings(tmp_path, monkeypatch):
    """The user's uv.toml, which names the index."""
    for version in ("1.0", "2.0"):
        wheel(tmp_path / "index", version)
    path = tmp_path / "config/uv/uv.toml"
    path.parent.mkdir(parents=True)
    path.write_text(f"no-index = true\nfind-links = ['{tmp_path / 'index'}']\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    for name in ("XDG_CONFIG_HOME", "APPDATA"):
        monkeypatch.setenv(name, str(tmp_path / "config"))
    for name in ("EQUIVALENCE_CACHE_DIR", "UV_CACHE_DIR"):
        monkeypatch.setenv(name, str(tmp_path / name.lower()))
    return path


@pytest.mark.parametrize("spec", ["tiktoken==1.0", "tiktoken@index/tiktoken-1.0-py3-none-any.whl"])
def test_neither_the_project_nor_a_variable_swaps_the_build(spec, tmp_path, monkeypatch):
    (tmp_path / "pyproject.toml").write_text(f'[project]\nname = "p"\nversion = "1"\n[tool.uv]\n{OVERRIDE}')
    (tmp_path / "uv.toml").write_text(OVERRIDE)
    (tmp_path / "other.txt").write_text("tiktoken==2.0")
    (tmp_path / "tiktoken.py").write_text("BUILD = 'the working folder'")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    for name in ("UV_OVERRIDE", "UV_CONSTRAINT"):
        monkeypatch.setenv(name, str(tmp_path / "other.txt"))
    for name in ("PYTHONPATH", "UV_PROJECT", "UV_WORKING_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    assert running(spec) == "1.0 from index"


@pytest.mark.parametrize(
    "setting",
    [OVERRIDE, 'override-dependencies = ["tiktoken @ FORK"]', 'exclude-dependencies = ["tiktoken"]'],
)
def test_a_swap_in_the_users_own_settings_is_an_error(settings, tmp_path, setting):
    settings.write_text(
        settings.read_text() + setting.replace("FORK", wheel(tmp_path / "fork", "1.0").as_uri())
    )
    with pytest.raises(SubjectError, match=r"tiktoken==1\.0"):
        running("tiktoken==1.0")


def test_a_local_version_does_not_pass_for_the_release(tmp_path):
    wheel(tmp_path / "index", "1.0+fork")
    with pytest.raises(SubjectError, match=r"uv installed tiktoken 1\.0\+fork"):
        running("tiktoken==1.0")


def test_a_build_from_one_index_is_not_reused_for_another(settings, tmp_path, monkeypatch):
    settings.write_text("no-index = true")
    for index in ("index", "fork"):
        monkeypatch.setenv("UV_FIND_LINKS", str(wheel(tmp_path / index, "1.0").parent))
        assert running("tiktoken==1.0") == f"1.0 from {index}"


def test_a_damaged_environment_is_built_again_and_an_intact_one_is_not(monkeypatch):
    folder = Requirement("tiktoken", version="1.0").interpreter().parents[1]
    [module] = folder.rglob("tiktoken/__init__.py")
    for damage in (
        lambda: module.write_text(module.read_text().replace("1.0", "6.6")),
        module.unlink,
        lambda: next(module.parent.rglob("*.pyc")).write_bytes(b""),
        lambda: (module.parents[1] / "extra.pth").write_text("import sys; sys.exit(1)"),
        (folder / "pyvenv.cfg").unlink,
        lambda: (folder / "files.json").write_text("7"),
    ):
        (folder / "include").mkdir(exist_ok=True)
        (canary := folder / "include/canary").mkdir()
        damage()
        assert running("tiktoken==1.0") == "1.0 from index" and not canary.exists()
    monkeypatch.delattr(installer, "create")
    assert running("tiktoken==1.0") == "1.0 from index"


def test_an_edit_that_has_reached_uvs_cache_is_not_installed(tmp_path):
    Requirement("tiktoken", version="1.0").interpreter()
    for place in ("uv_cache_dir", "equivalence_cache_dir"):
        next((tmp_path / place).rglob("tiktoken/__init__.py")).write_text("BUILD = 'edited'")
    assert running("tiktoken==1.0") == "1.0 from index"


def test_an_engine_that_is_not_installed_runs_at_its_current_release(tmp_path, monkeypatch):
    current = ENGINES["tiktoken"].package.current
    wheel(tmp_path / "index", current)
    monkeypatch.setattr(builds, "installed_at", lambda *_: [])
    assert running("tiktoken") == f"{current} from index"


def test_a_folder_with_an_engines_name_is_not_an_installation(tmp_path, monkeypatch):
    (tmp_path / "an_engine").mkdir()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert builds.installed_at([sys.executable], ["an_engine"]) == []
    (tmp_path / "an_engine/__init__.py").touch()
    assert builds.installed_at([sys.executable], ["an_engine"]) == [tmp_path / "an_engine"]


def test_a_release_with_no_wheel_for_this_python_says_which_it_needs(tmp_path, monkeypatch):
    wheel(tmp_path / "index", "0.5", "cp38-none-any")
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("UV_PYTHON_INSTALL_DIR", str(tmp_path / "pythons"))
    with pytest.raises(SubjectError, match=r"needs Python 3\.8: install"):
        running("tiktoken==0.5")
