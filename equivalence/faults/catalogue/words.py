"""Faults of WordPiece, and of the unknown token and the ids in any algorithm that has them."""

from bisect import bisect_left
from collections.abc import Iterator
from functools import partial
from math import inf
from typing import cast

from equivalence.core.case import Case
from equivalence.core.sequences import common_prefix_length
from equivalence.core.stage import Stage
from equivalence.faults.algorithms import with_algorithm, with_merge
from equivalence.faults.fault import Evidence, Hook, Parameters, Witness, fault, one_of
from equivalence.model import Bpe, Model, Scored, WordLevel, WordPiece
from equivalence.reference import Stages
from equivalence.reference.algorithms import encoder_of
from equivalence.reference.words import WordPieceEncoder

_wordpiece_fault = partial(fault, Stage.MERGE, only_for=WordPiece)

# A subject that encodes a word of this many characters is taken to have no limit.
_LONGEST_TRIED = 1100


def _wordpiece(model: Model) -> WordPiece:
    return cast(WordPiece, model.algorithm)


def _unknown_id(model: Model) -> int | None:
    algorithm = model.algorithm
    if isinstance(algorithm, Bpe):
        return algorithm.vocabulary.get(algorithm.unknown_token or b"")
    return algorithm.unknown_id


def _unknown_ids(model: Model) -> list[int]:
    return [] if (token_id := _unknown_id(model)) is None else [token_id]


def _subjects_limit(evidence: Evidence) -> float | None:
    """The length of the longest run of one letter that the subject does not call unknown, found by bisection.

    Infinite if it accepts a run far over the model's limit. None if neither side has an unknown word.
    """
    wordpiece, letter = _wordpiece(evidence.model), evidence.facts.word_parts().barrier
    unknown = _unknown_ids(evidence.model)
    answers = (ids for ids in (evidence.expected, evidence.actual) if isinstance(ids, list))
    if not any(token_id in ids for ids in answers for token_id in unknown):
        return None

    def is_unknown(size: int) -> bool:
        return evidence.ask([Case(letter * size)]) == [unknown]

    most = min(max(_LONGEST_TRIED, 4 * (wordpiece.max_characters or 0), len(evidence.text)), 20_000)
    if not is_unknown(most):
        return inf
    return bisect_left(range(most), True, lo=1, key=is_unknown) - 1


@_wordpiece_fault(
    Hook.MODEL,
    fix="Give the unknown token for a word of more than `max_input_chars_per_word` characters.",
    witness=Witness("tiny-wordpiece", "aaaaaaa"),
    guess=lambda evidence: [{}] if _subjects_limit(evidence) == inf else [],
)
def word_limit_ignored(model: Model) -> Model:
    """A word is cut into entries however long it is."""
    return with_algorithm(model, max_characters=None)


def _guess_limit(evidence: Evidence) -> Iterator[Parameters]:
    if (limit := _subjects_limit(evidence)) and limit < inf:
        yield {"characters": limit}


@_wordpiece_fault(
    Hook.MODEL,
    fix="Take the limit from `max_input_chars_per_word`. A word of exactly that many characters is still encoded.",
    witness=Witness("tiny-wordpiece", "aaaaaa", {"characters": 5}),
    guess=_guess_limit,
)
def word_limit_wrong(model: Model, characters: int) -> Model:
    """A word is unknown if it has more than {characters:,} characters, which is not the model's limit."""
    return with_algorithm(model, max_characters=characters)


@_wordpiece_fault(
    Hook.STAGES,
    fix="Count a word's length in code points.",
    witness=Witness("tiny-wordpiece", "\xe9" * 4, {"unit": "UTF-8 bytes"}),
    guess=one_of("unit", ("UTF-8 bytes", "UTF-16 units")),
)
def word_limit_in_wrong_unit(stages: Stages, model: Model, unit: str) -> Stages:
    """A word's length is counted in {unit} when it is compared with the limit."""
    limit = _wordpiece(model).max_characters

    def merge(piece: bytes) -> list[int]:
        text = piece.decode(errors="replace")
        size = len(piece) if unit == "UTF-8 bytes" else len(text.encode("utf-16-le")) // 2
        return _unknown_ids(model) if limit is not None and size > limit else list(stages.merge(piece))

    return with_merge(stages, merge)


def _within_limit(model: Model, piece: bytes) -> str | None:
    """The piece as text, or None if it is too long to be cut into entries."""
    text, limit = piece.decode(errors="surrogateescape"), _wordpiece(model).max_characters
    return text if limit is None or len(text) <= limit else None


def _encoder(model: Model) -> WordPieceEncoder:
    return cast(WordPieceEncoder, encoder_of(model.algorithm))


@_wordpiece_fault(
    Hook.STAGES,
    fix="If no entry fits at some position, drop the word's earlier tokens and give one unknown token for all of it.",
    witness=Witness("tiny-wordpiece", "a\u2603b", {"unknown": "the rest"}),
    guess=one_of("unknown", ("the rest", "one character")),
)
def word_partly_unknown(stages: Stages, model: Model, unknown: str) -> Stages:
    """Where no entry fits, the word's earlier tokens are kept, and the unknown token stands for {unknown}."""
    correct = _encoder(model)

    def merge(piece: bytes) -> list[int]:
        if (text := _within_limit(model, piece)) is None:
            return _unknown_ids(model)
        ids, at = correct.longest_entries(text)
        while at < len(text):
            found = correct._continuing.longest(text, at) if at else None
            ids += [found[1]] if found else _unknown_ids(model)
            at = found[0] if found else len(text) if unknown == "the rest" else at + 1
        return ids

    return with_merge(stages, merge)


@_wordpiece_fault(
    Hook.STAGES,
    fix="Do not go back: if the longest entry leads to a position where none fits, the word is unknown.",
    witness=Witness("tiny-wordpiece", "abc"),
)
def wordpiece_backtracks(stages: Stages, model: Model) -> Stages:
    """Where the longest entry leads to a dead end, a shorter one is tried."""
    correct = _encoder(model)

    def merge(piece: bytes) -> list[int]:
        if (text := _within_limit(model, piece)) is None:
            return _unknown_ids(model)
        # For each position from which the word can be finished, the longest entry that does not prevent that.
        steps: dict[int, tuple[int, int]] = {}
        for at in reversed(range(len(text))):
            entries = (correct._continuing if at else correct._starting).at(text, at)
            if found := next(
                (found for found in entries if found[0] in steps or found[0] == len(text)), None
            ):
                steps[at] = found
        ids, at = [], 0
        while at in steps:
            at, token_id = steps[at]
            ids.append(token_id)
        return ids if at == len(text) else _unknown_ids(model)

    return with_merge(stages, merge)


@fault(
    Stage.MERGE,
    Hook.IDS,
    fix="Give an unknown token for each unknown word.",
    witness=Witness("tiny-wordlevel", "x y"),
    only_for=WordPiece | WordLevel | Scored,
)
def unknown_words_fused(ids: list[int], model: Model) -> list[int]:
    """Unknown tokens that follow each other become one, even if they come from different pieces."""
    unknown = _unknown_id(model)
    return [i for i, before in zip(ids, [None, *ids], strict=False) if not i == before == unknown]


@fault(
    Stage.LOST_TEXT,
    Hook.IDS,
    fix="Give the unknown token for text that no entry covers.",
    witness=Witness("tiny-wordlevel", "a x"),
)
def unknown_token_dropped(ids: list[int], model: Model) -> list[int]:
    """Text that no entry covers gives no token."""
    unknown = _unknown_id(model)
    return [token_id for token_id in ids if token_id != unknown]


def _first_differing_ids(evidence: Evidence) -> list[tuple[int, int]]:
    """The first expected id that differs, with the subject's, if the two gave equally many."""
    expected, actual = evidence.expected, evidence.actual
    if not (isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual)):
        return []
    at = common_prefix_length(expected, actual)
    return list(zip(expected[at : at + 1], actual[at : at + 1], strict=True))


@fault(
    Stage.MERGE,
    Hook.IDS,
    fix="Take the id of the unknown token from the file.",
    witness=Witness("tiny-wordlevel", "x", {"token_id": 2}),
    guess=lambda evidence: [
        {"token_id": wrong}
        for right, wrong in _first_differing_ids(evidence)
        if right == _unknown_id(evidence.model) and wrong >= 0
    ],
)
def unknown_id_wrong(ids: list[int], model: Model, token_id: int) -> list[int]:
    """Text that no entry covers gets the id {token_id}, which is not that of the unknown token."""
    unknown = _unknown_id(model)
    return [token_id if each == unknown else each for each in ids]
