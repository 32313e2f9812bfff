"""Which release of tokenizers would refuse a model's tokenizer.json."""

from dataclasses import dataclass

from equivalence.formats.source import Source
from equivalence.formats.tokenizer_json.reader import read_document
from equivalence.formats.tokenizer_json.refusals import refused_by_0_23, refused_by_1_0
from equivalence.model import Model


@dataclass(frozen=True)
class ReleaseRefusal:
    """Why one release of tokenizers does not load a file."""

    release: str
    reason: str

    def __str__(self) -> str:
        return f"{self.release} refuses {self.reason}."


def refusals(model: Model) -> list[ReleaseRefusal]:
    """Why each release of tokenizers would refuse the file that the model was read from.

    Empty unless that is a tokenizer.json: most refusals depend on how the file is written, which a model does not
    keep.
    """
    if model.origin.format != "tokenizer.json" or model.origin.path is None:
        return []
    combined = model.origin.combined
    source = Source(model.name, combined) if combined else Source.open(model.origin.path, model.name)
    document, spelling = read_document(source)
    return [
        *(ReleaseRefusal("tokenizers 0.23", reason) for reason in refused_by_0_23(document, spelling)),
        *(ReleaseRefusal("tokenizers 1.0", reason) for reason in refused_by_1_0(document, spelling)),
    ]
