"""Makes the vocabularies of the embedded models whose algorithm is not BPE by ranks or by a merge list.

A trained one takes its entries from a trained merge list, so that building it needs no other trainer.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, Literal

import msgspec

from equivalence.formats.sentencepiece.writer import serialize
from equivalence.formats.tokenizer_json.algorithms import spelled
from equivalence.model import Bpe, EntryType, ScoredBpe, Unigram, decoders, normalizers
from equivalence.reference.algorithms import quick_merge
from equivalence.reference.unigram import float32
from tools.character_maps import stored_map

# An entry's text, its score, and the name of its type in lower case.
Row = tuple[str, float, str]


class Vocabulary(msgspec.Struct, forbid_unknown_fields=True):
    """The algorithm and the entries of such a model."""

    algorithm: Literal["ScoredBpe", "Unigram", "WordPiece", "WordLevel"]
    # The first entries, in the order of their ids. A text alone is a normal entry of score 0.
    entries: list[str | Row] = []
    byte_fallback: bool = False
    # The other fields of tokenizer.json's `model`.
    fields: dict[str, Any] = {}
    # For a SentencePiece file: the fields of `normalizers.SentencePiece`, with a character map by its name.
    sentencepiece: dict[str, Any] | None = None


def rows_of(recipe: Vocabulary, trained: Bpe | None, pieces: Sequence[bytes]) -> list[Row]:
    """All entries: the listed ones, any byte entries, and then those of `trained`, which learned `pieces`."""
    rows = [(entry, 0.0, "normal") if isinstance(entry, str) else entry for entry in recipe.entries]
    rows += [(f"<0x{byte:02X}>", 0.0, "byte") for byte in range(256) if recipe.byte_fallback]
    if trained:
        listed = {text for text, _, _ in rows}
        scores = _frequencies(trained, pieces) if recipe.algorithm == "Unigram" else _merge_order(trained)
        rows += [(text, score, "normal") for text, score in scores.items() if text not in listed]
    return rows


def _frequencies(trained: Bpe, pieces: Sequence[bytes]) -> dict[str, float]:
    """Each entry's log probability in the merged pieces. The thousandths that are added keep scores apart."""
    counts = Counter(chain.from_iterable(map(quick_merge(trained), pieces)))
    total = counts.total() + len(trained.vocabulary)
    return {
        text: float32(round(math.log((counts[token_id] + 1 + token_id / 1000) / total), 6))
        for text, token_id in spelled(trained.vocabulary).items()
    }


def _merge_order(trained: Bpe) -> dict[str, float]:
    """Scores that fall with each merge, and then the characters. As in Llama 2, runs of markers tie, lowest of all."""
    texts = sorted(spelled(trained.vocabulary), key=lambda text: len(text) == 1)
    return {
        text: -1e9 if len(text) > 1 and not text.strip("\u2581") else -float(n)
        for n, text in enumerate(texts)
    }


def normalizer_of(recipe: Vocabulary, maps: Mapping[str, Mapping[str, str]]) -> normalizers.SentencePiece:
    """The normalizer of a SentencePiece recipe."""
    settings = dict(recipe.sentencepiece or {})
    name = settings.pop("character_map", None)
    return normalizers.SentencePiece(stored_map(maps[name]) if name else b"", **settings)


def sentencepiece_file(
    recipe: Vocabulary, rows: Sequence[Row], normalizer: normalizers.SentencePiece
) -> bytes:
    """The model as a SentencePiece file."""
    types = tuple(EntryType[kind.upper()] for _, _, kind in rows)
    algorithm = (Unigram if recipe.algorithm == "Unigram" else ScoredBpe)(
        tuple(text.encode() for text, _, _ in rows),
        tuple(score for _, score, _ in rows),
        types,
        types.index(EntryType.UNKNOWN),
        recipe.byte_fallback,
    )
    return serialize(algorithm, normalizer, decoders.SentencePiece())


def model_object(recipe: Vocabulary, rows: Sequence[Row]) -> dict[str, Any]:
    """The `model` of a tokenizer.json."""
    written = {"type": recipe.algorithm, **recipe.fields}
    if recipe.algorithm == "Unigram":
        return written | {"byte_fallback": recipe.byte_fallback, "vocab": [row[:2] for row in rows]}
    return written | {"vocab": {text: token_id for token_id, (text, _, _) in enumerate(rows)}}
