"""What `convert` does: writes a model as it is, or else the nearest model that the format holds.

The nearest model is written only if it is proved to give the same ids, or if the user allows a loss.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from equivalence.collector import collector_paused
from equivalence.errors import InexpressibleError
from equivalence.formats.counterparts import COUNTERPARTS
from equivalence.formats.registry import format_named, refuse_to_replace_weights
from equivalence.formats.saving import cannot_write, serialize
from equivalence.formats.source import quoted
from equivalence.inputs.ordinary_lines import sample_lines
from equivalence.model import Model
from equivalence.proof import Proof, ProofVerdict, prove
from equivalence.proof.conversion import nearest_gguf, what_is_lost
from equivalence.reference import Reference


class Converted(NamedTuple):
    """The content of each file, the options that they need when loaded, and what the user should know."""

    files: Mapping[Path, bytes]
    options: list[str]
    notes: list[str]


class _Nearest(NamedTuple):
    """The nearest model that a format holds: its files, what to call it, and its proof against the source."""

    converted: Converted
    model: Model
    description: str
    proof: Proof


@collector_paused()
def convert(model: Model, path: Path, *, lossy: bool = False) -> Converted:
    """The model in the format that `path` names. Nothing is written.

    Raises InexpressibleError, with a text that would change, unless the result gives the same ids for every text.
    With `lossy`, the notes say what changes instead.
    """
    target = format_named(path)
    if target and target.name == "gguf" and not model.split_only:
        nearest = _as_gguf(model, path)
    else:
        try:
            return Converted(*serialize(model, path), [])
        except InexpressibleError:
            if not (counterpart := target and _as_counterpart(model, path, target.name)):
                raise
            nearest = counterpart
    if nearest.proof.ids is ProofVerdict.EQUAL:
        notes = _decoding_notes(nearest.proof)
    elif lossy:
        notes = list(_losses(model, nearest))
    else:
        raise InexpressibleError(
            f"Cannot write {model.name} as {path.name}: {nearest.description} {what_is_lost(nearest.proof)} "
            f"{_lines_changed(model, nearest.model)} To write it anyway, add --lossy."
        )
    return nearest.converted._replace(notes=[*nearest.converted.notes, *notes])


def _as_gguf(model: Model, path: Path) -> _Nearest:
    refuse_to_replace_weights(path)
    try:
        nearest = nearest_gguf(model)
    except InexpressibleError as error:
        raise cannot_write(model, path, error) from None
    notes = [f"Its pre-tokenizer is named {quoted(nearest.pre)}."] if nearest.pre else []
    return _Nearest(
        Converted({path: nearest.content}, [], notes), nearest.model, nearest.description, nearest.proof
    )


def _as_counterpart(model: Model, path: Path, format_name: str) -> _Nearest | None:
    """None if the format holds nothing like the model."""
    if model.split_only or format_name not in COUNTERPARTS:
        return None
    try:
        counterpart = COUNTERPARTS[format_name](model)
        converted = Converted(*serialize(counterpart, path), [])
    except InexpressibleError:
        return None
    return _Nearest(
        converted, counterpart, "the nearest model that the format holds", prove(model, counterpart)
    )


def _losses(model: Model, nearest: _Nearest) -> Iterator[str]:
    yield f"The file is not the same tokenizer. It {what_is_lost(nearest.proof)}"
    yield _lines_changed(model, nearest.model)
    if nearest.proof.changes:
        yield "Its definition differs from the model's in these ways, of which some may change no ids:"
        yield from (f"  {change}" for change in nearest.proof.changes)
    yield "`equivalence check MODEL --against 'reference on OUT'` gives a text for each way that does."


def _lines_changed(model: Model, other: Model) -> str:
    lines, before, after = sample_lines(), Reference(model).encode, Reference(other).encode
    changed = sum(before(line, True, True) != after(line, True, True) for line in lines)
    return f"Of {len(lines):,} ordinary lines of sample text, {changed or 'none'} would get other ids."


def _decoding_notes(proof: Proof) -> list[str]:
    if example := proof.decoding_counterexample:
        before, after = map(quoted, example.texts)
        mode = ", with special tokens skipped," * example.skip_special
        return [f"Encoding is the same, but the ids {example.ids}{mode} now decode to {after}, not {before}."]
    return ["Encoding is the same, but decoding may differ."] * (proof.decoding is not ProofVerdict.EQUAL)
