"""Reads a rank file, in text or binary form, as a model. The file holds neither a pattern nor special tokens."""

from collections.abc import Mapping
from dataclasses import replace

from equivalence.errors import ModelError
from equivalence.formats import tiktoken_text, ttkb
from equivalence.formats.encodings import ENCODINGS, encodings_with, rank_model
from equivalence.formats.source import Source, Supplement
from equivalence.model import Model, Origin
from equivalence.model.pattern import NAMED_PATTERNS


def read_text(source: Source, given: Supplement) -> Model:
    """Reads a `.tiktoken` file."""
    return _model(source, tiktoken_text.parse(source), source.origin("tiktoken"), given)


def read_binary(source: Source, given: Supplement) -> Model:
    """Reads a `.ttkb` file."""
    origin = source.origin("ttkb")
    trusted = any(origin.sha256 == known.file.ttkb_sha256 for known in ENCODINGS.values())
    return _model(source, ttkb.parse(source, trusted=trusted), origin, given)


def pattern_needed(source: Source) -> ModelError:
    """The error for a file that needs `--pattern` and was given none."""
    return source.error(
        "this format holds no split pattern, and the file is not a known encoding's. Give the pattern it "
        f"was trained with: --pattern REGEX, or --pattern NAME for one of {', '.join(NAMED_PATTERNS)}"
    )


def _model(source: Source, ranks: Mapping[bytes, int], origin: Origin, given: Supplement) -> Model:
    encodings = encodings_with(ranks, origin.sha256)
    usual = next(iter(encodings.values()), None)
    pattern = given.pattern or (usual.pattern if usual else None)
    if pattern is None:
        raise pattern_needed(source)
    special_tokens = given.special_tokens or (usual.special_tokens if usual else {})
    for name, known in encodings.items():
        if (known.pattern, known.special_tokens) == (pattern, special_tokens):
            origin = replace(origin, encoding=name)
            break
    return rank_model(source.name, ranks, pattern, special_tokens, origin)
