"""Whether two algorithms give the same ids for every piece that can occur. Chooses the comparison by their kinds."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from equivalence.errors import InexpressibleError
from equivalence.model import Bpe, Model, ScoredBpe, Unigram, WordLevel, WordPiece
from equivalence.model.algorithm import same_algorithm
from equivalence.proof.doubt import Doubt
from equivalence.proof.merges import Vocabularies
from equivalence.proof.pieces import PossiblePieces
from equivalence.proof.unigram import tying_texts, unigram_doubts
from equivalence.proof.words import word_level_doubts, word_piece_doubts

_ENTRIES_TRIED = 2_000


class Algorithms:
    """Compares the algorithms of two models, on the pieces that can occur."""

    def __init__(self, a: Model, b: Model, pieces: PossiblePieces) -> None:
        self._models = a, b
        self._pieces = pieces
        self._identical = same_algorithm(a.algorithm, b.algorithm)

    def piece_doubts(self) -> Iterator[Doubt]:
        """The doubts about single pieces. If there are none, the two give the same ids for every piece."""
        a, b = self._models
        if self._identical:
            return
        try:
            match a.algorithm, b.algorithm:
                case Bpe() | ScoredBpe(), Bpe() | ScoredBpe():
                    yield from self._vocabularies.merge_doubts()
                case Unigram() as first, Unigram() as second:
                    yield from unigram_doubts(first, second, self._pieces)
                case WordPiece() as first, WordPiece() as second:
                    yield from word_piece_doubts(first, second, self._pieces)
                case WordLevel() as first, WordLevel() as second:
                    yield from word_level_doubts(first, second, self._pieces)
                case _:
                    yield Doubt("the models have different algorithms", self._some_entries())
        except InexpressibleError as error:
            yield Doubt.of(error)

    def boundary_doubts(self) -> Iterator[Doubt]:
        """The doubts about boundaries that only one split has. If there are none, those change no id."""
        algorithms = [model.algorithm for model in self._models]
        if all(isinstance(algorithm, Bpe | ScoredBpe) for algorithm in algorithms):
            try:
                yield from self._vocabularies.boundary_doubts()
            except InexpressibleError as error:
                yield Doubt.of(error)
            return
        yield Doubt("the splits differ, and the algorithm depends on where a piece starts")
        if isinstance(algorithms[0], Unigram):
            yield Doubt("the splits differ, and with them the rounding of sums", tying_texts(algorithms[0]))
        yield Doubt("the splits differ, and an entry may span a boundary", self._some_entries())

    @cached_property
    def _vocabularies(self) -> Vocabularies:
        return Vocabularies(*self._models, self._pieces, identical=self._identical)

    def _some_entries(self) -> list[str]:
        entries = (entry for model in self._models for entry in islice(model.vocabulary, _ENTRIES_TRIED))
        return [entry.decode(errors="ignore") for entry in entries]
