"""Installs packages with uv. The user's index settings apply, but no setting that would select another build."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from equivalence.errors import SubjectError
from equivalence.subjects import lifetime

# These choose the package index. They are passed to uv, and are part of an environment's cache key.
_INDEX_VARIABLES = ("UV_INDEX", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS")
# These choose other packages, another project or another Python. They are not passed to uv.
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
    """The index was reached, but has no release that satisfies the requirement."""


def index_settings() -> str:
    """Returns the environment variables that choose the package index, as one string for a cache key."""
    return " ".join(os.environ.get(name, "") for name in _INDEX_VARIABLES)


def create(folder: Path, python: str) -> None:
    """Creates an empty environment. `python` is an interpreter's path, or a version for uv to find or download."""
    _uv("an environment", ["venv", "--no-project", "--python", python, str(folder)])


def install(
    python: Path, requirements: Sequence[str], *options: str, variables: Mapping[str, str] | None = None
) -> None:
    """Installs requirements into the environment of `python`. `options` and `variables` are passed to uv."""
    # Copied, because an edit to a linked file would also change uv's cache and every environment built from it.
    arguments = ["pip", "install", "--python", str(python), "--link-mode=copy", "--deps", *options]
    for line in requirements:
        if " @ " in line:
            arguments += ["--reinstall-package", line.split()[0]]
    _uv(", ".join(requirements), arguments, requirements, variables)


def pin(name: str, url: str) -> str:
    """Returns a requirement for what is at the URL now, pinned by its commit or its hash."""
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
    """Returns the versions of Python for which a release has a wheel on this platform, newest first."""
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
    """Runs uv and returns its output. If it fails, raises SubjectError with "Cannot install `what`"."""
    from uv import find_uv_bin

    environ = {name: value for name, value in os.environ.items() if name not in _DROPPED_VARIABLES}
    with tempfile.TemporaryDirectory(prefix="equivalence-uv-") as folder:
        # Declaring a workspace here stops uv from reading the settings of a project in a parent folder.
        Path(folder, "pyproject.toml").write_text("[tool.uv.workspace]\n", encoding="utf-8")
        if requirements:
            Path(folder, "requirements.txt").write_text("\n".join(requirements), encoding="utf-8")
            # Pass them as overrides too, so that an override in the user's uv.toml cannot silently replace them.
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
