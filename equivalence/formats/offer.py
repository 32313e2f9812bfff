"""The fields that describe a model in the protocol's `load` request: its name, and each of its forms."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

from equivalence.errors import InexpressibleError
from equivalence.formats import encodings
from equivalence.formats.registry import FORMATS
from equivalence.formats.whole_folder import FOLDER
from equivalence.model import Model

FORMS = {known.form.field: known.form for known in FORMATS if known.form} | {FOLDER.field: FOLDER}


def offer(model: Model, forms: Collection[str] | None = None) -> dict[str, Any]:
    """`model`, and a field for each form. It is None if `forms` leave it out, or if it cannot be the same tokenizer."""
    request: dict[str, Any] = {"model": _name(model), **dict.fromkeys(FORMS)}
    for form in FORMS if forms is None else forms:
        with suppress(InexpressibleError):
            request[form] = _form(model, form)
    return request


def why_not(model: Model, form: str) -> str | None:
    """Why `offer` gives None for this form, as a clause; None if it does not."""
    try:
        _form(model, form)
    except InexpressibleError as error:
        return str(error)
    return None


def _name(model: Model) -> str:
    """The name to send. Only a real encoding gets an encoding's name: subjects may pick a vocabulary by it."""
    if model.origin.encoding:
        return model.origin.encoding
    return f"variant of {model.name}" if model.name in encodings.names() else model.name


def _form(model: Model, form: str) -> object:
    if model.split_only:
        raise InexpressibleError("the model is only a pattern, with no vocabulary")
    return FORMS[form].value(model)
