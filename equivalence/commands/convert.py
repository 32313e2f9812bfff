"""What `convert` does: writes a model as it is, or else its counterpart in the format, if that is proved equal."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from equivalence.collector import collector_paused
from equivalence.errors import InexpressibleError
from equivalence.formats.counterparts import COUNTERPARTS
from equivalence.formats.gguf.metadata import MAGIC, TOKENIZER, read_metadata
from equivalence.formats.registry import format_named
from equivalence.formats.saving import serialize
from equivalence.formats.source import Source, quoted
from equivalence.model import Model
from equivalence.proof import Proof, ProofVerdict, prove

_IDS_SHOWN = 12


class Converted(NamedTuple):
    """The content of each file, the options that they need when loaded, and what the user should know."""

    files: Mapping[Path, bytes]
    options: list[str]
    notes: list[str]


@collector_paused()
def convert(model: Model, path: Path) -> Converted:
    """The model in the format that `path` names. Nothing is written.

    Raises InexpressibleError unless the result gives the same ids for every text. If the format's nearest model
    does not, the error has a text that would change.
    """
    try:
        files, options = serialize(model, path)
        return Converted(files, options, _gguf_notes(files.get(path, b"")))
    except InexpressibleError as error:
        obstacle = error
    target = format_named(path)
    if model.split_only or target is None or target.name not in COUNTERPARTS:
        raise obstacle
    try:
        counterpart = COUNTERPARTS[target.name](model)
        files, options = serialize(counterpart, path)
    except InexpressibleError:
        raise obstacle from None
    proof = prove(model, counterpart)
    if proof.ids is not ProofVerdict.EQUAL:
        raise InexpressibleError(f"Cannot write {model.name} as {path.name}: {_why_not(proof)}")
    return Converted(files, options, _decoding_notes(proof))


def _gguf_notes(content: bytes) -> list[str]:
    """Says which `pre` was found, if the file is a GGUF that has one."""
    pre = content.startswith(MAGIC) and read_metadata(Source("", content)).values.get(f"{TOKENIZER}pre")
    return [f"Its pre-tokenizer is named {quoted(pre.content)}."] if pre else []


def _why_not(proof: Proof) -> str:
    example = proof.counterexample
    if not (example and example.ids and proof.ids is ProofVerdict.DIFFER):
        return f"the nearest model that the format holds is not proved equal: {proof.ids_reason}."
    before, after = (str(ids[:_IDS_SHOWN]) + "..." * (len(ids) > _IDS_SHOWN) for ids in example.ids)
    causes = "".join(f" {cause}." for cause in proof.causes)
    return (
        f"the nearest model that the format holds would change the ids of {quoted(example.text)}"
        f"{example.mode and ' ' + example.mode} from {before} to {after}, because {proof.ids_reason}.{causes}"
    )


def _decoding_notes(proof: Proof) -> list[str]:
    if example := proof.decoding_counterexample:
        before, after = map(quoted, example.texts)
        mode = ", with special tokens skipped," * example.skip_special
        return [f"Encoding is the same, but the ids {example.ids}{mode} now decode to {after}, not {before}."]
    return ["Encoding is the same, but decoding may differ."] * (proof.decoding is not ProofVerdict.EQUAL)
