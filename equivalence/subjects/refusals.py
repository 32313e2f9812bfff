"""Tells a refusal from an error when a model fails to load.

It is a refusal only if that release is known to refuse it.
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from equivalence.errors import ModelError, SubjectError
from equivalence.formats.source import Source
from equivalence.formats.tokenizer_json.json_object import JsonObject
from equivalence.formats.tokenizer_json.reader import read_document
from equivalence.formats.tokenizer_json.refusals import refused_by_0_23, refused_by_1_0
from equivalence.formats.tokenizer_json.steps import STAGES
from equivalence.subjects.results import Identity, Unsupported
from equivalence.subjects.supervisor import Request, Supervisor


class KnownRefusal(NamedTuple):
    """The releases from `first` up to, but not including, `end` refuse a model."""

    first: tuple[int, ...]
    end: tuple[int, ...]
    # Completes "tokenizers 0.23.3 refuses ...".
    reason: str


Refusals = Callable[[Request], list[KnownRefusal]]

# The first release of tokenizers that reads each of the newer steps.
_FIRST_RELEASE = {
    ("normalizer", "Prepend"): (0, 13, 3),
    ("normalizer", "ByteLevel"): (0, 20),
    ("pre_tokenizer", "FixedLength"): (0, 21, 2),
    ("post_processor", "Sequence"): (0, 13),
    ("decoder", "Sequence"): (0, 13),
    ("decoder", "ByteFallback"): (0, 13, 3),
    ("decoder", "Fuse"): (0, 13, 3),
    ("decoder", "Replace"): (0, 13, 3),
    ("decoder", "Strip"): (0, 13, 3),
}


def load_or_refuse(
    supervisor: Supervisor, request: Request, refusals: Refusals | None
) -> Identity | Unsupported:
    """Loads a model. Raises SubjectError if that fails, unless the subject's release is known to refuse it.

    Finding the known refusals means parsing the whole file, so it is done only after a failure. The request is
    then sent again with them, because only the adapter knows its version. A crash or a hang is never a refusal.
    """
    try:
        return supervisor.load(request)
    except SubjectError:
        known = refusals(request) if refusals else []
        if not known:
            raise
    return supervisor.load({**request, "refusals": known})


def of_tokenizers(request: Request) -> list[KnownRefusal]:
    """Returns the releases of tokenizers that are known to refuse the request's tokenizer.json, with the reasons."""
    source = Source.open(Path(request["tokenizer_json"]), request["model"])
    try:
        document, spelling = read_document(source)
    except ModelError:
        return []  # the engine's own error is the one to report
    return [
        *(KnownRefusal((1,), (2,), reason) for reason in refused_by_1_0(document, spelling)),
        *(KnownRefusal((0,), (1,), reason) for reason in refused_by_0_23(document, spelling)),
        *(KnownRefusal((0,), first, reason) for first, reason in _newer_spellings(document)),
    ]


def _newer_spellings(document: JsonObject) -> Iterator[tuple[tuple[int, ...], str]]:
    """Yields each thing in the file that old releases cannot read, after the first release that can."""
    if any(isinstance(merge, list) for merge in document.child("model").get("merges", list, [])):
        yield (0, 20), "merges written as pairs"
    stages = {stage.key: stage.members for stage in STAGES} | {"post_processor": "processors"}
    for key, members in stages.items():
        whole = [document.child(key)] if document.fields.get(key) else []
        for step in whole + document.steps(key, members):
            if first := _FIRST_RELEASE.get((key, step.type)):
                yield first, f"{step.type}, at {step.place}"
            if step.type == "Metaspace" and "add_prefix_space" not in step.fields:
                yield (0, 19), f"Metaspace without 'add_prefix_space', at {step.place}"
