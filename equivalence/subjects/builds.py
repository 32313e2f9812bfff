"""Hashes that identify a build of a subject. They depend on the content of its files, and not on their paths."""

import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from equivalence.code_digest import package_digest
from equivalence.errors import SubjectError
from equivalence.files import file_sha256
from equivalence.subjects.paths import expanded, is_file

_LOCATE = str(Path(__file__).parent / "adapters" / "locate.py")


def own_build() -> str:
    """Returns the hash of this package's code and data."""
    return package_digest()


def installed_at(python: Sequence[str], modules: Sequence[str]) -> list[Path]:
    """Returns the folders from which the interpreter `python` imports these modules. Empty if it lacks the first.

    That interpreter is asked, because this one may have other folders on its path, such as the working folder.
    """
    found = subprocess.run([*python, _LOCATE, *modules], stdin=subprocess.DEVNULL, capture_output=True)
    if found.returncode:
        raise SubjectError(f"Cannot look for {modules[0]}: {found.stderr.decode(errors='replace')[-2000:]}")
    return [Path(place) for place in json.loads(found.stdout.splitlines()[-1])]


def package_build(places: Sequence[Path]) -> str:
    """Returns the hash of an installed package's files, given its folders."""
    files = (file for place in places for file in (place, *place.rglob("*")))
    return _hash_of(file for file in files if file.is_file() and file.parent.name != "__pycache__")


def adapter_build(spec: str) -> str:
    """Returns the hash of the programs and files that a `cmd:` or `py:` subject names.

    Other files that the subject loads are not covered.
    """
    names: set[str] = set()
    for word in _words(spec):
        path, module = expanded(os.path.expandvars(word)), word.replace(".", "/")
        names |= {path, shutil.which(path) or path, f"{module}.py", f"{module}/__init__.py"}
    return _hash_of({Path(name).resolve() for name in names if is_file(name)})


def _words(spec: str) -> list[str]:
    """Returns each part of a SUBJECT string that may name a program, a file or a module."""
    form, _, rest = spec.partition(":")
    if form == "py":
        return [rest.rpartition(":")[0]]
    words = re.findall(r"""[^\s:='";&|()]+""", rest)
    with suppress(ValueError):  # a quotation that is not closed
        # A path with a space in it is whole only among the shell's own words.
        words += [part for word in shlex.split(rest) for part in word.split("=")]
    return words


def _hash_of(files: Iterable[Path]) -> str:
    return hashlib.sha256(" ".join(sorted(map(file_sha256, files))).encode()).hexdigest()
