"""A cached environment for each release or fork of an engine, built with uv."""

import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

from equivalence.cache import cache_dir
from equivalence.errors import SubjectError
from equivalence.subjects import lifetime
from equivalence.subjects.sources import Sources

_ARCHIVES = (".whl", ".zip", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")


@dataclass(frozen=True)
class Requirement:
    """A package, and exactly one of the places that it can come from."""

    name: str
    version: str | None = None
    url: str | None = None
    path: Path | None = None

    def interpreter(self) -> Path:
        """The Python of an environment that holds the package."""
        if self.path:
            return self._from_path(self.path)
        return environment([self._pinned_url(self.url) if self.url else f"{self.name}=={self.version}"])

    @cached_property
    def source_hash(self) -> str | None:
        """Identifies the source of a fork. None for a release."""
        if self.path:
            return Sources.of(self.path).fingerprint()
        return _key(self._pinned_url(self.url)) if self.url else None

    def _pinned_url(self, url: str) -> str:
        """A branch moves and an archive can be replaced, so the URL is resolved again on every run."""
        if not (url.startswith("git+") or urlsplit(url).path.lower().endswith(_ARCHIVES)):
            url = f"git+{url}"
        arguments = ["--no-deps", "--no-header", "--no-annotate", "--generate-hashes", "--quiet"]
        arguments += ["--refresh-package", self.name, "--python", sys.executable]
        pinned = _uv(url, ["pip", "compile", "-", *arguments], given=f"{self.name} @ {url}")
        return " ".join(pinned.replace("\\\n", " ").split())

    def _from_path(self, path: Path) -> Path:
        sources = Sources.of(path)

        def install(python: Path) -> None:
            # A clean copy is built: leftovers in the fork's own build folders could stand in for its sources.
            workshop = cache_dir("builds") / _key(str(path))
            with _lock(workshop):
                copy = sources.copy_to(workshop / "source")
                arguments = ["pip", "install", "--python", str(python), "--reinstall-package", self.name]
                cargo = {"CARGO_TARGET_DIR": str(workshop / "target")}
                _uv(str(path), [*arguments, f"{self.name} @ {copy.as_uri()}"], variables=cargo)

        return _cached(f"{self.name} {sources.fingerprint()}", install)


def local_source(spec: str, source: str) -> Path:
    """The project folder, wheel or source archive that a path or a file: URL names."""
    if source.startswith("file:"):
        from urllib.request import url2pathname

        source = url2pathname(urlsplit(source).path)
    path = Path(source).expanduser().resolve()
    if not (source and path.exists()):
        raise SubjectError(f"{spec!r}: there is no such file or folder. For a release, write NAME==VERSION.")
    if path.is_file():
        return path
    # The tokenizers repository keeps its Python package in bindings/python.
    for folder in (path / "bindings" / "python", path):
        if (folder / "pyproject.toml").is_file() or (folder / "setup.py").is_file():
            return folder
    raise SubjectError(f"{spec!r}: {path} has no pyproject.toml or setup.py, so it cannot be built.")


def environment(requirements: Sequence[str]) -> Path:
    """The Python of an environment with these pinned requirements, each a line of a requirements file."""

    def install(python: Path) -> None:
        arguments = ["pip", "install", "--python", str(python), "--requirements", "-"]
        for line in requirements:
            if " @ " in line:
                arguments += ["--refresh-package", line.split()[0]]
        _uv(", ".join(requirements), arguments, given="\n".join(requirements))

    return _cached("\n".join(requirements), install)


def _cached(contents: str, install: Callable[[Path], None]) -> Path:
    """An environment never changes once it is ready, so runs that use it need no lock."""
    folder = cache_dir("environments") / _key(f"{contents} {sys.version} {sys.base_prefix}")
    python = folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    ready = folder / "ready"
    if not (ready.exists() and python.exists()):
        with _lock(folder):
            if not (ready.exists() and python.exists()):
                shutil.rmtree(folder, ignore_errors=True)
                _uv("an environment", ["venv", "--no-project", "--python", sys.executable, str(folder)])
                install(python)
                ready.write_text(contents, encoding="utf-8")
    return python


def _lock(folder: Path) -> AbstractContextManager[object]:
    from filelock import FileLock

    return FileLock(folder.with_suffix(".lock"))


def _key(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:20]


def _uv(what: str, arguments: list[str], given: str = "", variables: dict[str, str] | None = None) -> str:
    from uv import find_uv_bin

    pipe = subprocess.PIPE
    environ = {**os.environ, "NO_COLOR": "1", **(variables or {})}
    # Run elsewhere, so that the overrides of the user's own project cannot swap the package.
    process = lifetime.spawn(
        [find_uv_bin(), *arguments],
        stdin=pipe,
        stdout=pipe,
        stderr=pipe,
        env=environ,
        cwd=cache_dir("builds"),
    )
    try:
        output, errors = process.communicate(given.encode())
    finally:
        lifetime.end(process)
    if process.returncode:
        tail = "\n".join(errors.decode(errors="replace").strip().splitlines()[-30:])
        raise SubjectError(f"Cannot install {what}. uv says:\n{tail}")
    return output.decode()
