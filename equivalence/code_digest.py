"""Hashes code for cache keys, so that one version never uses a result that another version computed.

What a module depends on is read from its source, so there is no list to keep up to date:

- the modules of this package that it imports, directly or not, also inside functions;
- the data files in the folders of those modules, such as the Unicode tables;
- the shipped data that they name, in the form SHIPPED / "folder";
- the versions of Python and of the libraries that they import.
"""

import hashlib
import re
import sys
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib import metadata
from importlib.util import resolve_name
from pathlib import Path

from equivalence.files import SHIPPED, file_sha256

_PACKAGE = Path(__file__).parent
_STARTED = time.time()
# The libraries whose distribution has another name. Looking that up would take a tenth of a second.
_DISTRIBUTIONS = {"google": "protobuf", "backports": "backports.zstd"}
# Imports are found with a regex, because parsing every module would take longer than most cache reads.
_IMPORT = re.compile(r"^[ \t]*(?:from +([\w.]+) +)?import +(\([^)]*|.*)", re.MULTILINE)
_SHIPPED_PATH = re.compile(r'SHIPPED((?:\s*/\s*"[^"]+")+)')


@cache
def code_digest(module: str) -> str:
    """Returns the hash of an imported module and of everything that it depends on."""
    sources, libraries = dependencies(module)
    data = {file for source in sources for file in _data_of(source)}
    versions = [sys.version, *(f"{name} {_version(name)}" for name in sorted(libraries))]
    if any(_STARTED < source.stat().st_mtime < time.time() for source in sources):
        # A file has changed since this process started, so its hash may not describe the running code.
        # A random value keeps other processes from using these results.
        versions.append(uuid.uuid4().hex)
    return _digest([*versions, *sorted(map(_file_digest, sources | data))])


@cache
def package_digest() -> str:
    """Returns the hash of this package's code and data, which is the same wherever it is installed.

    The shipped data is left out, because it lies inside the package only in a wheel.
    """
    return _digest(sorted(map(_file_digest, _files_in(_PACKAGE, without=SHIPPED))))


def dependencies(module: str) -> tuple[set[Path], set[str]]:
    """Returns the source files that an imported module depends on, its own included, and the libraries' names."""
    waiting, sources, libraries = [Path(str(sys.modules[module].__file__))], set(), set()
    while waiting:
        if (source := waiting.pop()) not in sources:
            sources.add(source)
            imported, outside = _imports_of(source)
            waiting += imported
            libraries |= outside
    return sources, libraries


@cache
def _imports_of(source: Path) -> tuple[list[Path], set[str]]:
    """Returns the files of this package, and the libraries, that one file imports."""
    names = set()
    for origin, listed in _IMPORT.findall(_text(source)):
        members = re.findall(r"(?:^|[(,])\s*([\w.]+)", re.sub("#.*", "", listed))
        if origin.startswith("."):
            origin = resolve_name(origin, ".".join(source.parent.relative_to(_PACKAGE.parent).parts))
        imported = {f"{origin}.{member}" if origin else member for member in members}
        # The top package refers to the whole API, which importing only a subpackage from it does not use.
        if origin and not (origin == _PACKAGE.name and all(map(_source_of, imported))):
            imported.add(origin)
        names |= imported
    libraries = {name.partition(".")[0] for name in names} - {_PACKAGE.name, *sys.stdlib_module_names}
    return [*filter(None, map(_source_of, names))], libraries


@cache
def _source_of(name: str) -> Path | None:
    """Returns the file of a module of this package. None for a library, or for a name that a module defines."""
    top, *parts = name.split(".")
    if top != _PACKAGE.name:
        return None
    path = _PACKAGE.joinpath(*parts)
    return next((file for file in (path / "__init__.py", path.with_suffix(".py")) if file.is_file()), None)


def _data_of(source: Path) -> Iterator[Path]:
    if _PACKAGE in source.parent.parents:
        yield from _data_in(source.parent)
    for parts in _SHIPPED_PATH.findall(_text(source)):
        yield from _files_in(SHIPPED.joinpath(*re.findall('"([^"]+)"', parts)))


@cache
def _data_in(folder: Path) -> list[Path]:
    return [file for file in _files_in(folder) if file.suffix != ".py"]


def _files_in(path: Path, without: Path | None = None) -> Iterator[Path]:
    if path.is_file():
        yield path
    elif path.is_dir():
        for child in path.iterdir():
            if not child.name.startswith(".") and child.name != "__pycache__" and child != without:
                yield from _files_in(child, without)


@cache
def _version(library: str) -> str:
    """Returns a library's version, or an empty string if it is not installed."""
    with suppress(metadata.PackageNotFoundError):
        return metadata.version(_DISTRIBUTIONS.get(library, library))
    return ""


@cache
def _text(source: Path) -> str:
    return source.read_text(encoding="utf-8")


@cache
def _file_digest(file: Path) -> str:
    return f"{file.parent.name}/{file.name} {file_sha256(file)}"


def _digest(lines: Iterable[str]) -> str:
    return hashlib.sha256(ascii([*lines]).encode()).hexdigest()
