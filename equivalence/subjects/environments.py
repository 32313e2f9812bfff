"""Builds and caches a Python environment for each release or fork of an engine.

A new environment is checked to contain the build that was asked for, and the hash of each of its files is
recorded. Before each use the files are compared with that record. If they differ, the environment is built
again.
"""

import base64
import hashlib
import json
import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import Distribution, distributions
from pathlib import Path
from urllib.parse import urlsplit

from equivalence.cache import cache_dir, remove
from equivalence.errors import EquivalenceError, SubjectError
from equivalence.files import file_sha256, write_atomically
from equivalence.subjects import installer
from equivalence.subjects.fork_files import ForkFiles
from equivalence.subjects.paths import exists, expanded

_ARCHIVES = (".whl", ".zip", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
_LISTING = "files.json"


@dataclass(frozen=True)
class Requirement:
    """A package to install. Exactly one of `version`, `url` and `path` says where it comes from."""

    name: str
    version: str | None = None
    url: str | None = None
    path: Path | None = None
    # Further packages for the same environment, in whichever release fits.
    extras: tuple[str, ...] = ()
    # Python code that runs once in a new environment, after the package is imported.
    warm_up: str = ""

    def interpreter(self) -> Path:
        """Returns the Python of an environment that has the package, building the environment if need be.

        A fork's source is hashed once, so every call on this object gives the same build.
        """
        return _cached(
            " ".join([self.name, str(self.source_hash or self.version), *self.extras]), self._build
        )

    @cached_property
    def source_hash(self) -> str | None:
        """The hash of a fork's source. None for a release."""
        if self.path:
            return ForkFiles.of(self.path).fingerprint()
        return _key(self._pinned_url) if self.url else None

    @cached_property
    def _pinned_url(self) -> str:
        """The requirement for what the URL holds now.

        A branch can move and an archive can be replaced, so the URL is resolved again on every run.
        """
        url = str(self.url)
        is_explicit = url.startswith("git+") or urlsplit(url).path.lower().endswith(_ARCHIVES)
        return installer.pin(self.name, url if is_explicit else f"git+{url}")

    def _build(self, folder: Path) -> None:
        installer.create(folder, sys.executable)
        if self.path:
            self._install_copy_of(self.path, folder)
        elif self.url:
            installer.install(_python(folder), [self._pinned_url])
        else:
            self._install_release(folder)
        if self.extras:
            installer.install(_python(folder), self.extras)
        self._check(folder)

    def _install_copy_of(self, path: Path, folder: Path) -> None:
        """Installs a local fork from a clean copy, so that old output in its build folders cannot be picked up."""
        build_folder = cache_dir("builds") / _key(str(path))
        with _lock(build_folder):
            sources = ForkFiles.of(path)
            copy = sources.copy_to(build_folder / "source")
            if sources.fingerprint() != self.source_hash:
                raise SubjectError(f"{path} changed while it was being read. Run the command again.")
            cargo = {"CARGO_TARGET_DIR": str(build_folder / "target")}
            installer.install(_python(folder), [f"{self.name} @ {copy.as_uri()}"], variables=cargo)

    def _install_release(self, folder: Path) -> None:
        """Installs a wheel for this Python, or else a wheel for another Python, or else builds from source."""
        line, python = f"{self.name}=={self.version}", _python(folder)
        with suppress(installer.Unresolvable):
            return self._install_wheel(folder, line)
        versions = installer.pythons_with_a_wheel(line)
        for version in versions:
            with suppress(SubjectError):
                remove(folder)
                installer.create(folder, version)
                return self._install_wheel(folder, line)
        remove(folder)
        installer.create(folder, sys.executable)
        try:
            return installer.install(python, [line])
        except SubjectError as error:
            ours = f"{sys.version_info.major}.{sys.version_info.minor}"
            if not versions or ours in versions:
                raise
            raise SubjectError(
                f"{line} has no wheel for Python {ours}, and did not build from source. It needs Python "
                f"{' or '.join(versions)}: install one of them and put it on PATH.\n{error}"
            ) from None

    def _install_wheel(self, folder: Path, line: str) -> None:
        only_wheels = f"--only-binary={self.name}"
        installer.install(_python(folder), [line], only_wheels)
        # uv's cached copy may be damaged: editing a package in an environment that is linked to the cache edits it.
        if not all(map(_matches_its_record, self._installed(folder))):
            installer.install(_python(folder), [line], only_wheels, "--reinstall", "--no-cache")

    def _installed(self, folder: Path) -> list[Distribution]:
        places = [*folder.glob("lib/*/site-packages"), *folder.glob("Lib/site-packages")]
        return list(distributions(name=self.name, path=list(map(str, places))))

    def _check(self, folder: Path) -> None:
        """Raises SubjectError unless the environment has the build that was asked for. Then imports it once."""
        from packaging.version import Version

        wanted = f"{self.name}=={self.version}" if self.version else f"{self.name}@{self.path or self.url}"
        advice = "Look for an override, an exclusion or an index with such a build in uv's settings."
        installed = self._installed(folder)
        if not installed:
            raise SubjectError(f"Asked for {wanted}, uv did not install {self.name}. {advice}")
        version = installed[0].version
        address = json.loads(installed[0].read_text("direct_url.json") or "{}").get("url")
        if (address or Version(version) != Version(self.version)) if self.version else not address:
            found = f"{self.name} {version} from {address or 'an index'}"
            raise SubjectError(f"Asked for {wanted}, uv installed {found}. {advice}")
        # This writes the bytecode, which subjects do not. A failure here is reported when the subject loads.
        code = f"import {self.name.replace('-', '_')}\n{self.warm_up}"
        importing = [str(_python(folder)), "-I", "-c", code]
        with suppress(subprocess.TimeoutExpired):
            subprocess.run(importing, stdin=subprocess.DEVNULL, capture_output=True, timeout=60)


def local_source(spec: str, source: str) -> Path:
    """Returns the project folder, wheel or source archive that a path or a file: URL names."""
    if source.startswith("file:"):
        from urllib.request import url2pathname

        source = url2pathname(urlsplit(source).path)
    if not exists(source):
        raise SubjectError(f"{spec!r}: there is no such file or folder. For a release, write NAME==VERSION.")
    path = Path(expanded(source)).resolve()
    if path.is_file():
        return path
    # The tokenizers repository keeps its Python package in bindings/python.
    for folder in (path / "bindings" / "python", path):
        if (folder / "pyproject.toml").is_file() or (folder / "setup.py").is_file():
            return folder
    raise SubjectError(f"{spec!r}: {path} has no pyproject.toml or setup.py, so it cannot be built.")


def environment(requirements: Sequence[str]) -> Path:
    """Returns the Python of an environment with these pinned requirements, each a line of a requirements file."""

    def build(folder: Path) -> None:
        installer.create(folder, sys.executable)
        installer.install(_python(folder), requirements)

    return _cached("\n".join(requirements), build)


def _cached(contents: str, build: Callable[[Path], None]) -> Path:
    """Returns the Python of the environment that `contents` describes, calling `build` if it is missing or changed.

    An intact environment is never modified, so runs that only use it need no lock.
    """
    key = _key(f"{contents} {sys.version} {sys.base_prefix} {installer.index_settings()}")
    folder = cache_dir("environments") / key
    if not _is_intact(folder):
        with _lock(folder):
            if not _is_intact(folder):
                remove(folder)
                build(folder)
                write_atomically(folder / _LISTING, json.dumps([key, _listing(folder)]).encode())
    return _python(folder)


def _is_intact(folder: Path) -> bool:
    """Whether the environment's files are the recorded ones. Bytecode that Python has added since is allowed."""
    try:
        key, listed = json.loads((folder / _LISTING).read_bytes())
        found = {
            name: content
            for name, content in _listing(folder).items()
            if name in listed or "__pycache__/" not in name
        }
    except (OSError, ValueError, TypeError, EquivalenceError):
        return False
    return bool(key == folder.name and found == listed and os.access(_python(folder), os.X_OK))


def _listing(folder: Path) -> dict[str, str]:
    """Returns the hash of each file, and the target of each link, by its path in the environment."""
    return {
        path.relative_to(folder).as_posix(): str(path.readlink()) if path.is_symlink() else file_sha256(path)
        for path in folder.rglob("*")
        if (path.is_symlink() or path.is_file()) and path != folder / _LISTING
    }


def _matches_its_record(package: Distribution) -> bool:
    """Whether an installed package's files have the hashes that its wheel gave."""
    try:
        return all(
            base64.urlsafe_b64encode(hashlib.new(file.hash.mode, file.read_binary()).digest()).rstrip(b"=")
            == file.hash.value.encode()
            for file in package.files or ()
            if file.hash
        )
    except OSError:
        return False


def _python(folder: Path) -> Path:
    return folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")


def _lock(folder: Path) -> AbstractContextManager[object]:
    from filelock import FileLock

    return FileLock(folder.with_suffix(".lock"))


def _key(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:20]
