"""`tokenizer.json`. Formats "1.0" and "2.0" are read; "1.0" is written, since both releases load it."""

import msgspec

from equivalence.formats.source import Source
from equivalence.formats.tokenizer_json.reader import read_source
from equivalence.formats.tokenizer_json.writer import check_meaning, document_of
from equivalence.model import Model


def read(content: bytes, name: str) -> Model:
    return read_source(Source(name, content))


def write(model: Model) -> bytes:
    """The model's steps and vocabulary. Which release's rules they get follows from which one loads them."""
    return msgspec.json.encode(document_of(model)) + b"\n"


def write_exactly(model: Model) -> bytes:
    """`write`, unless the file would get other rules than the model has."""
    document = document_of(model)
    check_meaning(model, document)
    return msgspec.json.encode(document) + b"\n"
