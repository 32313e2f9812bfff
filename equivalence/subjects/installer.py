"""Runs uv so that the user's index settings apply, and nothing of theirs changes which build is installed."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from equivalence.errors import SubjectError
from equivalence.subjects import lifetime

# These say where packages come from. They reach uv, and an environment's key depends on them.
_INDEX_VARIABLES = ("UV_INDEX", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS")
# These choose other packages, another project or another Python. They are kept from uv.
_DROPPED_VARIABLES = {
    "PYTHONHOME",
    "PYTHONPATH",
    "UV_CONSTRAINT",
    "UV_EXCLUDE",
    "UV_MANAGED_PYTHON",
    "UV_OVERRIDE",
    "UV_PIP_SYSTEM_PYTHON",
    "UV_PROJECT",
    "UV_PYTHON",
    "UV_REQUIRE_HASHES",
    "UV_RESOLUTION",
    "UV_SYSTEM_PYTHON",
    "UV_WORKING_DIR",
    "UV_WORKING_DIRECTORY",
}
_PYTHONS = [f"3.{minor}" for minor in range(14, 7, -1)]


class Unresolvable(SubjectError):
    """The index was reached, and has nothing that fits."""


def index_settings() -> str:
    return " ".join(os.environ.get(name, "") for name in _INDEX_VARIABLES)


def create(folder: Path, python: str) -> None:
    """Makes an empty environment. `python` is an interpreter's path, or a version for uv to find or download."""
    _uv("an environment", ["venv", "--no-project", "--python", python, str(folder)])


def install(
    python: Path, requirements: Sequence[str], *options: str, variables: Mapping[str, str] | None = None
) -> None:
    # Copied, because an edit to a linked file would also change uv's cache and every environment built from it.
    arguments = ["pip", "install", "--python", str(python), "--link-mode=copy", "--deps", *options]
    for line in requirements:
        if " @ " in line:
            arguments += ["--reinstall-package", line.split()[0]]
    _uv(", ".join(requirements), arguments, requirements, variables)


def pin(name: str, url: str) -> str:
    """A requirement for what is at the URL now, with its commit or its hash."""
    arguments = [
        "pip",
        "compile",
        "--no-deps",
        "--no-header",
        "--no-annotate",
        "--generate-hashes",
        "--quiet",
    ]
    arguments += ["--refresh-package", name, "--python", sys.executable]
    return " ".join(_uv(url, arguments, [f"{name} @ {url}"]).replace("\\\n", " ").split())


def pythons_with_a_wheel(requirement: str) -> list[str]:
    """The versions of Python for which a release has a wheel on this platform, newest first."""
    arguments = ["pip", "compile", "--no-deps", "--only-binary=:all:", "--no-python-downloads", "--quiet"]
    found = []
    for version in _PYTHONS:
        try:
            _uv(
                requirement,
                [*arguments, "--python", sys.executable, "--python-version", version],
                [requirement],
            )
        except Unresolvable:
            continue
        found.append(version)
    return found


def _uv(
    what: str,
    arguments: list[str],
    requirements: Sequence[str] = (),
    variables: Mapping[str, str] | None = None,
) -> str:
    """Returns what uv prints. `what` completes "Cannot install ..."."""
    from uv import find_uv_bin

    environ = {name: value for name, value in os.environ.items() if name not in _DROPPED_VARIABLES}
    with tempfile.TemporaryDirectory(prefix="equivalence-uv-") as folder:
        # A workspace of its own ends uv's search for the settings of a project around this folder.
        Path(folder, "pyproject.toml").write_text("[tool.uv.workspace]\n", encoding="utf-8")
        if requirements:
            Path(folder, "requirements.txt").write_text("\n".join(requirements), encoding="utf-8")
            # As overrides too: an override in the user's uv.toml then conflicts with them instead of replacing them.
            source = ["--requirements"] if "install" in arguments else []
            arguments = [*arguments, "--override", "requirements.txt", *source, "requirements.txt"]
        process = lifetime.spawn(
            [find_uv_bin(), *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**environ, "NO_COLOR": "1", **(variables or {})},
            cwd=folder,
        )
        try:
            output, errors = process.communicate()
        finally:
            lifetime.end(process)
    if process.returncode:
        tail = "\n".join(errors.decode(errors="replace").strip().splitlines()[-30:])
        kind = Unresolvable if b"No solution found" in errors else SubjectError
        raise kind(f"Cannot install {what}. uv says:\n{tail}")
    return output.decode()
