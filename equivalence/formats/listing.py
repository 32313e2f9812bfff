"""Lists the tokenizer files of a folder or a repository, for an audit."""

import os
import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from equivalence.errors import ModelError
from equivalence.formats.hub import Location, parse_name
from equivalence.formats.registry import format_named
from equivalence.formats.whole_folder import VOCABULARY_FILES

# Where publishers keep other exports of the same tokenizer. Any other subfolder may hold another model's.
_EXPORTS = (".", "original", "onnx")
# GGUF files with no tokenizer: the later parts of a split file, and the vision part of a model.
_NO_TOKENIZER = re.compile(r"-(?!00001)\d{5}-of-\d{5}\.gguf$|mmproj.*\.gguf$")


def tokenizer_files(folder: str) -> dict[str, str]:
    """Each tokenizer file's path within a folder or an `hf:` repository, with the MODEL argument that names it.

    merges.txt is not listed apart from its vocab.json. Raises ModelError if the folder cannot be listed.
    """
    if not folder.startswith("hf:"):
        return {name: os.path.join(folder, name) for name in _chosen(_on_disk(Path(folder)))}  # noqa: PTH118 (keeps ./)
    location = parse_name(folder)
    return {name: location.name_of(location.path / name) for name in _chosen(_on_the_hub(location))}


def _on_disk(folder: Path) -> list[str]:
    found = (*folder.glob("*"), *folder.glob("*/*"))
    return [path.relative_to(folder).as_posix() for path in found if not path.is_dir()]


def _on_the_hub(location: Location) -> list[str]:
    from huggingface_hub import HfApi

    name = location.name_of(location.path)
    if "/" not in location.repository:  # In `hf:gpt2/vocab.json`, `gpt2` would be read as the organisation.
        raise ModelError(f"Cannot list the files of {name}: write it as hf:ORG/{location.repository}")
    prefix = "".join(f"{part}/" for part in location.path.parts)
    try:
        files = HfApi().list_repo_files(location.repository, revision=location.revision)
    except Exception as error:  # The errors of its HTTP client, which differs by release, come through.
        raise ModelError(f"Cannot list the files of {name}: {str(error)[:200]}") from error
    return [file.removeprefix(prefix) for file in files if file.startswith(prefix)]


def _chosen(names: Iterable[str]) -> list[str]:
    paths = {PurePosixPath(name.lower()): name for name in sorted(names)}

    def holds_a_tokenizer(path: PurePosixPath) -> bool:
        if path.name == "merges.txt" or any(part.startswith(".") for part in path.parts):
            return False
        if path.suffix == ".gguf":
            return not _NO_TOKENIZER.search(path.name)
        if path.name == "vocab.json" and path.with_name("merges.txt") not in paths:
            return False
        # Most JSON and text files in a model's folder are something else.
        by_extension = path.suffix not in (".json", ".txt") and format_named(Path(path))
        by_name = path.name in VOCABULARY_FILES or path.name.startswith("tokenizer.model.v")
        return str(path.parent) in _EXPORTS and bool(by_name or by_extension)

    return [name for path, name in paths.items() if holds_a_tokenizer(path)]
