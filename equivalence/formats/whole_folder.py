"""The form `folder`: the folder that a model came from, for loaders that read several files together."""

from functools import lru_cache
from pathlib import Path

from equivalence.errors import InexpressibleError, ModelError
from equivalence.formats import hub
from equivalence.formats.folders import Folder
from equivalence.formats.forms import Form
from equivalence.formats.sentencepiece.folder import FILE_NAMES as SENTENCEPIECE_NAMES
from equivalence.model import Model

# The files that hold a vocabulary, under the names that transformers' tokenizer classes look for.
VOCABULARY_FILES = (
    *("tokenizer.json", "vocab.json", "merges.txt", "vocab.txt", "tekken.json"),
    *SENTENCEPIECE_NAMES,
)
# Each of these says which class loads a folder.
_CONFIGS = ("tokenizer_config.json", "config.json")
_SIDE_FILES = (*_CONFIGS, "special_tokens_map.json", "added_tokens.json", "normalizer.json")


def folder_of(model: Model) -> Path:
    """The local folder with the model's files. Of a repository, only the tokenizer's files are downloaded.

    A single file stands for its folder if a loader would read it there together with a config. Raises
    InexpressibleError if there is no folder, and ModelError if a download fails.
    """
    origin = model.origin
    if origin.path is None or origin.embedded or not (origin.folder or origin.path.name in VOCABULARY_FILES):
        raise InexpressibleError("the model is not a folder, a repository, or a file of one")
    if repository := _repository_folder(model):
        _download(repository)
    folder = origin.path.parent.absolute()
    if not (origin.folder or any((folder / name).is_file() for name in _CONFIGS)):
        raise InexpressibleError(f"there is no tokenizer_config.json beside {origin.path.name}")
    return folder


def repository_field(model: Model) -> dict[str, str | None]:
    """The `load` field `repository`: ORG/NAME, for a model from the Hub. transformers 5 has rules for some names."""
    folder = _repository_folder(model)
    return {"repository": folder and hub.parse_name(folder).repository}


def _repository_folder(model: Model) -> str | None:
    """The `hf:` name of the folder that holds the model's main file. None for a model that is not from the Hub."""
    name = model.origin.folder or model.name
    if not name.startswith("hf:"):
        return None
    location = hub.parse_name(name)
    return name if model.origin.folder else location.name_of(location.path.parent)


@lru_cache(maxsize=8)
def _download(repository: str) -> None:
    folder = hub.locate(repository)
    assert isinstance(folder, Folder)
    for name in (*_SIDE_FILES, *VOCABULARY_FILES):
        folder.find(name)


def _value(model: Model) -> str:
    try:
        return str(folder_of(model))
    except ModelError as error:  # An adapter that reads another form must still run.
        raise InexpressibleError(str(error)) from error


FOLDER = Form("folder", _value)
