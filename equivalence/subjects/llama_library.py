"""Finds llama.cpp's shared library, libllama, and says how it runs a model. Nothing is ever installed or built."""

import os
import shutil
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from equivalence.errors import SubjectError
from equivalence.formats.gguf.pre import pre_table
from equivalence.model import Model

_NAMES = ("libllama.so", "libllama.dylib", "llama.dll", "libllama.dll", "libllama.so.*", "libllama.*.so")
# Where the library lies under a prefix, a build folder or a checkout.
_SUBFOLDERS = (
    "",
    "lib",
    "lib64",
    "bin",
    "bin/Release",
    "Library/bin",
    "build/bin",
    "build/bin/Release",
    "lib/*",
)
_PROGRAMS = ("llama-tokenize", "llama-cli", "llama-server")
_SYSTEM_PREFIXES = ("/usr/local", "/opt/homebrew", "/home/linuxbrew/.linuxbrew", "/usr")
_HOW_TO_GET_ONE = (
    "Install it with `brew install llama.cpp` or `conda install -c conda-forge llama.cpp`, or build it with "
    "`cmake -B build -DBUILD_SHARED_LIBS=ON && cmake --build build --target llama` and write llama.cpp@PATH."
)


def find_libllama(place: str | None) -> Path:
    """Returns the library at `place`, which is the file, a build folder, a checkout or a prefix.

    With no place, returns the first one on this machine. Raises SubjectError, with advice, if there is none.
    """
    if place is None:
        folders = _usual_folders()
    elif Path(place).is_file():
        return Path(place).resolve()
    else:
        folders = iter([Path(place)] if place else [])
    for folder in folders:
        for pattern in (f"{subfolder}/{name}".lstrip("/") for subfolder in _SUBFOLDERS for name in _NAMES):
            for library in sorted(folder.glob(pattern)):
                if library.is_file():
                    return library.resolve()
    where = "on this machine" if place is None else f"at {place!r}"
    raise SubjectError(f"There is no libllama {where}. {_HOW_TO_GET_ONE}")


def regex_field(model: Model) -> dict[str, bool]:
    """The `load` field `runs_regexes`: whether llama.cpp may compile regexes for each text, which is slow."""
    by_hand = {pre.pre_tokenizers for pre in pre_table().values() if pre.by_hand}
    return {"runs_regexes": model.byte_level and model.pre_tokenizers not in by_hand}


def _usual_folders() -> Iterator[Path]:
    """Yields the places to look in. The build whose programs are on PATH comes first, since the user runs that one."""
    for program in filter(None, map(shutil.which, _PROGRAMS)):
        yield from Path(program).resolve().parents[:2]
    for variable in ("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "CONDA_PREFIX"):
        yield from map(Path, filter(None, os.environ.get(variable, "").split(os.pathsep)))
    if (binding := find_spec("llama_cpp")) and binding.origin:
        yield Path(binding.origin).parent
    yield from map(Path, _SYSTEM_PREFIXES)
