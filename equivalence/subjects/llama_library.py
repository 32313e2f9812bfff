"""Finds llama.cpp's shared library, libllama, and says how it runs a model. Nothing is ever installed or built."""

import os
import shutil
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from equivalence.errors import InexpressibleError, SubjectError
from equivalence.formats.fingerprint import fingerprint
from equivalence.formats.forms import converted
from equivalence.formats.gguf.pre import pre_table
from equivalence.formats.offer import why_not
from equivalence.model import Model
from equivalence.subjects.paths import exists, is_file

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
    elif is_file(place):
        return Path(place).resolve()
    else:
        folders = iter([Path(place)] if exists(place) else [])
    for folder in folders:
        for pattern in (f"{subfolder}/{name}".lstrip("/") for subfolder in _SUBFOLDERS for name in _NAMES):
            for library in sorted(folder.glob(pattern)):
                if library.is_file():
                    return library.resolve()
    where = "on this machine" if place is None else f"at {place!r}"
    raise SubjectError(f"There is no libllama {where}. {_HOW_TO_GET_ONE}")


def llama_fields(model: Model) -> dict[str, object]:
    """The `load` field `runs_regexes`, and `gguf` if the model has to be converted.

    `runs_regexes` says whether llama.cpp may compile regexes for each text, which is slow. Raises InexpressibleError
    if no GGUF is proved to give the model's ids.
    """
    by_hand = {pre.pre_tokenizers for pre in pre_table().values() if pre.by_hand}
    fields: dict[str, object] = {"runs_regexes": model.byte_level and model.pre_tokenizers not in by_hand}
    if not model.split_only and why_not(model, "gguf"):
        fields["gguf"] = str(converted(fingerprint(model), ".gguf", lambda: _exact_gguf(model)))
    return fields


def _exact_gguf(model: Model) -> bytes:
    from equivalence.proof import ProofVerdict
    from equivalence.proof.conversion import nearest_gguf, what_is_lost

    nearest = nearest_gguf(model)
    if nearest.proof.ids is not ProofVerdict.EQUAL:
        advice = "`equivalence convert MODEL out.gguf --lossy` writes that file, which `--against out.gguf` then runs"
        raise InexpressibleError(f"{nearest.description} {what_is_lost(nearest.proof)} {advice}")
    return nearest.content


def _usual_folders() -> Iterator[Path]:
    """Yields the places to look in. The build whose programs are on PATH comes first, since the user runs that one."""
    for program in filter(None, map(shutil.which, _PROGRAMS)):
        yield from Path(program).resolve().parents[:2]
    for variable in ("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "CONDA_PREFIX"):
        yield from map(Path, filter(None, os.environ.get(variable, "").split(os.pathsep)))
    if (binding := find_spec("llama_cpp")) and binding.origin:
        yield Path(binding.origin).parent
    yield from map(Path, _SYSTEM_PREFIXES)
