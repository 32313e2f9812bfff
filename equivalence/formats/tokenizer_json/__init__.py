"""`tokenizer.json`. Formats "1.0" and "2.0" are read; "1.0" is written, since both releases load it."""

import msgspec

from equivalence.formats.source import Source
from equivalence.formats.tokenizer_json.reader import read_source
from equivalence.formats.tokenizer_json.writer import check_meaning, document_of
from equivalence.model import Model


def read(content: bytes, name: str) -> Model:
    """The model in a tokenizer.json. `name` is what errors call it."""
    return read_source(Source(name, content))


def write(model: Model) -> bytes:
    """The model as a tokenizer.json.

    The file does not say which release's rules apply. That depends on which release loads it.
    """
    return msgspec.json.encode(document_of(model)) + b"\n"


def write_exactly(model: Model) -> bytes:
    """Like `write`, but raises InexpressibleError if the file would get other rules than the model has."""
    document = document_of(model)
    check_meaning(model, document)
    return msgspec.json.encode(document) + b"\n"
