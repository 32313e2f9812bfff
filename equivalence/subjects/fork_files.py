"""Finds, hashes and copies every file that can go into the build of a local fork."""

import hashlib
import os
import shutil
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from equivalence.cache import cache_dir
from equivalence.errors import SubjectError

_NEVER_SOURCE = {".git", ".hg", ".jj", ".hypothesis", ".nox", ".tox", "__pycache__", "node_modules"}
# Beside a manifest, these folders hold build output. Elsewhere they may hold source.
_OUTPUTS = {"build", "dist", "target"}
_MANIFESTS = {"pyproject.toml", "setup.py", "Cargo.toml"}
_CACHE_MARKERS = {"CACHEDIR.TAG", "pyvenv.cfg"}
# These mark a report folder. If it counted as source, each shard run inside the fork would see another build.
_REPORTS = {"report.json", "report.md", "report.html"}


@dataclass(frozen=True)
class ForkFiles:
    """The source files of the fork in `project`. All of them lie under `base`."""

    project: Path
    base: Path
    files: tuple[Path, ...]

    @classmethod
    def of(cls, project: Path) -> "ForkFiles":
        """Collects the project's own files, and those of the Rust crates that it refers to by path."""
        if project.is_file():
            return cls(project, project.parent, (project,))
        roots, files = [project], set[Path]()
        for root in roots:
            found = set(_walk(root)) - files
            files |= found
            for manifest in (file for file in found if file.name == "Cargo.toml"):
                roots += [other for other in _crates(manifest) if not any(map(other.is_relative_to, roots))]
        return cls(project, Path(os.path.commonpath(roots)), tuple(sorted(files)))

    def fingerprint(self) -> str:
        """Returns a hash of the files' names and content, and of where the project lies among them.

        Times and sizes are not enough: a checkout or a copy can change a file and leave both as they were.
        """
        # Two projects of one Cargo workspace have the same files.
        total = hashlib.sha256(os.fsencode(self.project.relative_to(self.base).as_posix()) + b"\0")
        for file in self.files:
            try:
                with file.open("rb") as stream:
                    content = hashlib.file_digest(stream, "sha256").digest()
            except OSError as error:
                raise SubjectError(f"Cannot read {file}: {error.strerror}.") from error
            total.update(os.fsencode(file.relative_to(self.base).as_posix()) + b"\0" + content)
        return total.hexdigest()

    def copy_to(self, folder: Path) -> Path:
        """Copies the files into `folder`, and returns the project's path there.

        The copies get new modification times, so cargo rebuilds from them.
        """
        shutil.rmtree(folder, ignore_errors=True)
        for file in self.files:
            copy = folder / file.relative_to(self.base)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, copy)
        return folder / self.project.relative_to(self.base)


def _walk(root: Path) -> Iterator[Path]:
    our_cache = cache_dir("builds").parent.resolve()
    for name, folders, files in os.walk(root, followlinks=True):
        folder = Path(name)
        real = folder.resolve()
        loops = folder != root and folder.parent.resolve().is_relative_to(real)
        generated = _CACHE_MARKERS.intersection(files) or _REPORTS.issubset(files)
        if loops or real == our_cache or (folder != root and generated):
            folders.clear()
            continue
        skipped = _NEVER_SOURCE | _OUTPUTS if _MANIFESTS.intersection(files) else _NEVER_SOURCE
        folders[:] = [child for child in folders if child not in skipped and not child.endswith(".egg-info")]
        yield from (
            folder / file for file in files if file not in _NEVER_SOURCE and (folder / file).is_file()
        )


def _crates(manifest: Path) -> Iterator[Path]:
    """Yields the folders that a Cargo manifest names, and the workspace that it may inherit from."""
    for path in _paths(_read_manifest(manifest)):
        folder = Path(os.path.normpath(manifest.parent / path))
        if folder.exists():
            yield folder if folder.is_dir() else folder.parent
    for folder in manifest.parents:
        if "workspace" in _read_manifest(folder / "Cargo.toml"):
            yield folder
            return


def _read_manifest(path: Path) -> dict[str, object]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError):
        return {}  # if it matters to the build, cargo will say what is wrong with it


def _paths(table: dict[str, object]) -> Iterator[str]:
    for key, value in table.items():
        if key == "path" and isinstance(value, str):
            yield value
        elif isinstance(value, dict):
            yield from _paths(value)
