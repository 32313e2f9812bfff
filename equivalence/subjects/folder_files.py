"""Gives an engine that reads one file its own file from a folder, which may hold the model in several formats."""

from typing import Any

from equivalence.formats.offer import why_not
from equivalence.formats.sentencepiece.folder import FILE_NAMES as SENTENCEPIECE_NAMES
from equivalence.formats.sentencepiece.reader import is_sentencepiece
from equivalence.formats.source import Source
from equivalence.formats.tekken import is_tekken
from equivalence.model import Model

# Such a file does not hold the folder's special tokens, template and decoder, so these features are not checked.
NOT_IN_THE_FILE = frozenset(("special", "wrap", "decode"))
_FILES = {"sentencepiece": (SENTENCEPIECE_NAMES, is_sentencepiece), "tekken": (("tekken.json",), is_tekken)}


def file_of_folder(model: Model, forms: tuple[str, ...]) -> dict[str, Any]:
    """The fields of the `load` request that name the folder's file in the first of `forms` that it has.

    Empty if the model is no folder, or if it has one of these forms exactly.
    """
    origin = model.origin
    if not (origin.folder and origin.path) or any(why_not(model, form) is None for form in forms):
        return {}
    for form in forms:
        names, has_the_format = _FILES[form]
        for path in (origin.path, *(origin.path.with_name(name) for name in names)):
            if path.is_file() and has_the_format(Source.open(path, str(path))):
                return {form: str(path), "file_of_folder": str(path)}
    return {}
