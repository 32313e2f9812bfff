"""Recognises two models that have the same entries under other ids, and gives one the other's ids.

XLM-RoBERTa's sentencepiece.bpe.model is an example: each entry's id there is 1 lower than in its tokenizer.json.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from itertools import count

from more_itertools import is_sorted

from equivalence.model import Algorithm, Bpe, ByRank, EntryType, Model, Origin, Scored

_NEARLY_ALL = 0.95


class Renumbering:
    """The ids of one vocabulary as another has them. No two ids get the same new id.

    An entry that the other lacks keeps its id if that is free, and otherwise gets the next one that is.
    """

    def __init__(self, algorithm: Algorithm, other: Algorithm) -> None:
        wanted = other.vocabulary
        self._ids = {i: wanted[entry] for entry, i in algorithm.vocabulary.items() if entry in wanted}
        free = count(max(*algorithm.tokens, *other.tokens) + 1)
        self._ids |= {i: next(free) for i in algorithm.tokens if i not in self._ids and i in other.tokens}
        self.algorithm = _with_ids(algorithm, self._ids)

    def new_ids(self, ids: list[int]) -> list[int]:
        """The ids of the same tokens in the other vocabulary."""
        return list(map(self._ids.get, ids, ids))

    def applied_to(self, model: Model) -> Model:
        """The model, whose algorithm this was made from, with the new ids everywhere."""
        new = self._ids.get
        return replace(
            model,
            algorithm=self.algorithm,
            added_tokens=tuple(replace(t, id=new(t.id, t.id)) for t in model.added_tokens),
            prefix_ids=tuple(self.new_ids(list(model.prefix_ids))),
            suffix_ids=tuple(self.new_ids(list(model.suffix_ids))),
            control_tokens=tuple((new(i, i), name) for i, name in model.control_tokens),
            origin=Origin(),
        )


@lru_cache(maxsize=4)
def renumbering(algorithm: Algorithm, other: Algorithm) -> Renumbering | None:
    """How to give `algorithm` the ids of `other`. None unless they have nearly the same entries and most ids differ."""
    own, wanted = algorithm.vocabulary, other.vocabulary
    moved = [wanted[entry] != i for entry, i in own.items() if entry in wanted]
    if len(moved) < _NEARLY_ALL * max(len(own), len(wanted)) or 2 * sum(moved) <= len(moved):
        return None
    if isinstance(algorithm, Bpe) and isinstance(algorithm.order, ByRank):
        # These ids are ranks too, so putting them in another order changes the tokens.
        merged = sorted((entry for entry in own if len(entry) > 1 and entry in wanted), key=own.__getitem__)
        if not is_sorted(merged, key=wanted.__getitem__):
            return None
    return Renumbering(algorithm, other)


def numbered_like(other: Model, model: Model) -> Model:
    """The model with the ids of `other`, if that has the same entries under other ids. Otherwise the model itself."""
    found = renumbering(model.algorithm, other.algorithm)
    return found.applied_to(model) if found else model


def _with_ids(algorithm: Algorithm, ids: Mapping[int, int]) -> Algorithm:
    if isinstance(algorithm, Scored):
        old = {ids.get(i, i): i for i in algorithm.tokens}
        # The tables of scored entries have no gaps, so an empty, unused entry stands in each.
        rows = [
            (algorithm.entries[old[i]], algorithm.scores[old[i]], algorithm.types[old[i]])
            if i in old
            else (b"", 0.0, EntryType.UNUSED)
            for i in range(max(old) + 1)
        ]
        entries, scores, types = zip(*rows, strict=True)
        unknown = (
            None if algorithm.unknown_id is None else ids.get(algorithm.unknown_id, algorithm.unknown_id)
        )
        return replace(algorithm, entries=entries, scores=scores, types=types, unknown_id=unknown)
    vocabulary = {entry: ids.get(i, i) for entry, i in algorithm.vocabulary.items()}
    return replace(algorithm, vocabulary=vocabulary)
