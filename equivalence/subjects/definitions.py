"""Asks a subject that has the feature `definition` for the tokenizer that it really built."""

import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from equivalence.analysis.numbering import numbered_like
from equivalence.errors import ModelError
from equivalence.formats import load
from equivalence.model import Model, Unigram
from equivalence.subjects.supervisor import Supervisor


def fetch_definition(supervisor: Supervisor, loaded: Model) -> Model | None:
    """The tokenizer that a subject made of the model `loaded`. None if it fails to write one that we can read."""
    with tempfile.TemporaryDirectory(prefix="equivalence-") as folder, suppress(ModelError):
        # With no extension, the format is known by the content.
        path = Path(folder, "definition")
        if not supervisor.perform({"op": "definition", "path": str(path)}):
            built = load(path)
            if built.origin.format == "sentencepiece":
                return _inside(loaded, built)
            return _with_exact_scores(built, path)
    return None


def _inside(loaded: Model, built: Model) -> Model:
    """A SentencePiece model with what a tokenizer class adds to it: the ids, added tokens and template of `loaded`."""
    return replace(
        numbered_like(loaded, built),
        added_tokens=loaded.added_tokens,
        prefix_ids=loaded.prefix_ids,
        suffix_ids=loaded.suffix_ids,
    )


def _with_exact_scores(built: Model, path: Path) -> Model:
    """The model with its scores exactly as they are written.

    Loading a tokenizer.json copies tokenizers' own parser, which can be one bit off. transformers 5 gets its scores
    from Python's, and that bit decides between paths that tie.
    """
    if not (isinstance(built.algorithm, Unigram) and built.origin.format == "tokenizer.json"):
        return built
    rows = msgspec.json.decode(path.read_bytes())["model"]["vocab"]
    return replace(built, algorithm=replace(built.algorithm, scores=tuple(float(score) for _, score in rows)))
