"""Builds wrong versions of the algorithms other than `Bpe`, for the faults of the catalogue."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import lru_cache
from typing import Any, TypeVar, cast

from equivalence.model import Algorithm, EntryType, Model, Scored, ScoredBpe, Unigram, WordLevel, WordPiece
from equivalence.reference import Stages
from equivalence.reference.algorithms import encoder_of, quick_merge
from equivalence.reference.merge import Join, Joined
from equivalence.reference.merge_heap import join_by_heap, remembering
from equivalence.reference.prefixes import Prefixes
from equivalence.reference.scored_merge import ScoredMerger
from equivalence.reference.unigram import UnigramEncoder
from equivalence.reference.unknown import Found, ids_of

# The id of an entry that a fault adds to a model, to see whether a text needs it. No real id is this high.
MISSING_ID = 2**32

Merge = Callable[[bytes], Sequence[int]]
# Gives a merge a new rank, from its rank and the id that it forms. None means that the merge is not made.
Rerank = Callable[[int, int], int | None]
Encoder = TypeVar("Encoder")


def with_algorithm(model: Model, **changes: object) -> Model:
    """The model with these fields of its algorithm changed. It is the same object if they already have the values."""
    same = all(getattr(model.algorithm, name) == value for name, value in changes.items())
    return model if same else replace(model, algorithm=_changed(model.algorithm, tuple(changes.items())))


@lru_cache(maxsize=16)
def _changed(algorithm: Algorithm, changes: tuple[tuple[str, Any], ...]) -> Algorithm:
    """Returns a copy with these fields changed. Cached, because each new record has its tables built again."""
    return replace(algorithm, **dict(changes))


def with_merge(stages: Stages, merge: Callable[[bytes], list[int]]) -> Stages:
    """Returns stages that turn each piece into ids with `merge`."""
    return replace(stages, merge=remembering(merge))


def patched(encoder: Encoder, **attributes: object) -> Encoder:
    """A copy of an encoder with some attributes or methods replaced. It shares the tables that are already built."""
    faulty = copy(encoder)
    vars(faulty).update(attributes)
    return faulty


def unigram_encoder(model: Model) -> UnigramEncoder:
    """The correct encoder of a Unigram model, with its tables built."""
    encoder = cast(UnigramEncoder, encoder_of(model.algorithm))
    encoder.merge(b"a")
    return encoder


def scored_merger(model: Model) -> ScoredMerger:
    """The correct merger of a model that merges by score, with its tables built."""
    merger = cast(ScoredMerger, encoder_of(model.algorithm))
    merger.merge(b"aa")
    merger.ranks  # noqa: B018 (builds the table)
    return merger


def reranked(joined: Joined | None, rerank: Rerank) -> Joined | None:
    """A merge with its new rank. None if there was no merge, or if it is no longer made."""
    rank = rerank(*joined) if joined else None
    return (rank, joined[1]) if joined and rank is not None else None


def reranked_by_score(model: Model, rerank: Rerank) -> Merge:
    """BPE by score in which each merge has the rank that `rerank` gives."""
    correct = scored_merger(model)
    return patched(correct, join=lambda left, right: reranked(correct.join(left, right), rerank)).merge


def mirrored_by_score(model: Model) -> Merge:
    """BPE by score in which ties go to the rightmost pair."""

    def join_all(symbols: list[int], join: Join) -> list[int]:
        return join_by_heap(symbols[::-1], lambda right, left: join(left, right))[::-1]

    return patched(scored_merger(model), _join_all=join_all).merge


def longest_first(model: Model) -> Callable[[bytes], list[int]]:
    """For a model with scores, takes the longest entry at each position and ignores the scores."""
    scored = cast(Scored, model.algorithm)
    entries = _matchable(scored)

    def tokens(text: str) -> Iterator[Found]:
        start = 0
        while start < len(text):
            end, token_id = entries.longest(text, start) or (start + 1, None)
            yield text[start:end], token_id
            start = end

    return lambda piece: ids_of(scored, tokens(piece.decode(errors="surrogateescape")))


@lru_cache(maxsize=2)
def _matchable(scored: Scored) -> Prefixes:
    return Prefixes(scored.texts_of(EntryType.NORMAL, EntryType.USER_DEFINED))


def without_entries(model: Model, is_missing: Callable[[int], bool]) -> Merge:
    """The model's algorithm, except that it never finds the entries with these ids."""
    match model.algorithm:
        case ScoredBpe():
            return reranked_by_score(model, lambda rank, token_id: None if is_missing(token_id) else rank)
        case Unigram():
            correct = unigram_encoder(model)
            return patched(correct, _prefixes=_Filtered(correct._prefixes, is_missing)).merge
        case WordPiece() | WordLevel() as words:
            kept = {e: i for e, i in words.vocabulary.items() if not is_missing(i) or i == words.unknown_id}
            return quick_merge(replace(words, vocabulary=kept))
        case _:
            raise AssertionError("`Bpe` has faulty mergers of its own.")


class _Filtered:
    """Finds the entries at a position as `Prefixes` does, without the missing ones."""

    def __init__(self, prefixes: Prefixes, is_missing: Callable[[int], bool]) -> None:
        self._prefixes, self._is_missing = prefixes, is_missing

    def at(self, text: str, start: int) -> Iterator[tuple[int, int]]:
        return (found for found in self._prefixes.at(text, start) if not self._is_missing(found[1]))
