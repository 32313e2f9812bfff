"""Telling one build of a subject from another, so that a run is never resumed across them."""

import hashlib
import re
import shutil
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from equivalence.gate.corpus.tasks import file_sha256
from equivalence.subjects import Subject
from equivalence.subjects.process_session import OWN_ENGINES

_CODE = (".py", ".so", ".pyd", ".dylib")


@cache
def own_build() -> str:
    """Of this package, wherever it is installed."""
    return _package("equivalence")


def build_of(subject: Subject) -> str:
    """Exact for the built-in engines. An adapter may load anything: of it, only the files that it names."""
    if subject.requirement:
        # An environment is named by what it was built from.
        return str(subject.command)
    if subject.engine:
        return own_build() if subject.engine in OWN_ENGINES else _package(subject.engine)
    words = re.split(r"""[\s:='"]+""", subject.spec)
    named = [shutil.which(word) or word for word in words] + [
        f"{word.replace('.', '/')}.py" for word in words
    ]
    return " ".join(file_sha256(Path(name)) for name in named if _is_file(name))


def _is_file(name: str) -> bool:
    try:
        return Path(name).is_file()
    except (OSError, ValueError):
        return False


def _package(name: str) -> str:
    spec = find_spec(name)
    folders = map(Path, (spec.submodule_search_locations if spec else None) or ())
    files = sorted(path for folder in folders for path in folder.rglob("*") if path.suffix in _CODE)
    return hashlib.sha256(" ".join(map(file_sha256, files)).encode()).hexdigest()
