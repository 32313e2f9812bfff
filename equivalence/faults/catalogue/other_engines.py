"""Faults of earlier releases of sentencepiece, and of tokenizers on models that are not BPE.

reports/known.toml accepts only those of tokenizers. A release of sentencepiece that gives other ids fails a check.
"""

from dataclasses import replace
from functools import lru_cache

from equivalence.core.case import Case, Encode
from equivalence.core.stage import Stage
from equivalence.faults.algorithms import MISSING_ID, with_algorithm
from equivalence.faults.fault import Hook, Witness, fault, one_of, text_pieces
from equivalence.model import (
    Algorithm,
    EntryType,
    Model,
    ScoredBpe,
    Unigram,
    UnigramRules,
    WordLevel,
    WordPiece,
)
from equivalence.reference import Reference, Stages
from equivalence.reference.algorithms import encoder_of, quick_merge
from equivalence.reference.unigram import UnigramEncoder

_UPGRADE = "Use sentencepiece 0.2.3, or pass `--oracle sentencepiece==VERSION` if an earlier rule is wanted."


@fault(
    Stage.MERGE,
    Hook.MODEL,
    fix=_UPGRADE,
    witness=Witness("tiny-unigram", "lllll"),
    only_for=Unigram,
    special_case_of="sums-rounded-differently",
)
def sums_of_old_sentencepiece(model: Model) -> Model:
    """Scores are added up as in sentencepiece 0.2.1 and earlier, which decides between paths that tie or nearly tie.

    A float64 sum is compared with a float32 one, and a user-defined entry scores about -0.1.
    """
    if isinstance(model.algorithm, Unigram) and model.algorithm.rules is UnigramRules.SENTENCEPIECE:
        return with_algorithm(model, rules=UnigramRules.SENTENCEPIECE_0_2_1)
    return model


@lru_cache(maxsize=4)
def _without_negative_zero(algorithm: Algorithm) -> Algorithm:
    assert isinstance(algorithm, ScoredBpe)
    return replace(algorithm, scores=tuple(score or 0.0 for score in algorithm.scores))


@fault(Stage.MERGE, Hook.MODEL, fix=_UPGRADE, witness=Witness("tiny-scores", "xyz"), only_for=ScoredBpe)
def signed_zeros_tie(model: Model) -> Model:
    """The scores +0.0 and -0.0 tie, as in sentencepiece 0.2.1 and earlier. From 0.2.2, +0.0 is the higher."""
    return replace(model, algorithm=_without_negative_zero(model.algorithm))


@lru_cache(maxsize=4)
def _with_normal_characters(algorithm: Algorithm, kinds: tuple[EntryType, ...]) -> Algorithm:
    """The algorithm with each one-character entry of these types made normal."""
    assert isinstance(algorithm, ScoredBpe)
    rows = zip(algorithm.entries, algorithm.types, strict=True)
    types = (EntryType.NORMAL if kind in kinds and len(entry.decode()) == 1 else kind for entry, kind in rows)
    return replace(algorithm, types=tuple(types))


@fault(
    Stage.MERGE,
    Hook.STAGES,
    fix=_UPGRADE,
    witness=Witness("tiny-scores", "ae", {"empties": False}),
    guess=one_of("empties", (False, True)),
    only_for=ScoredBpe,
)
def reserved_character_matches(stages: Stages, model: Model, empties: bool) -> Stages:
    """An unused entry of one character is given out, as in sentencepiece before 0.2.3.

    {empties:A text that would give out such a control entry gets no ids at all.|So is such a control entry.}
    """
    algorithm = model.algorithm
    assert isinstance(algorithm, ScoredBpe)
    merge = quick_merge(_with_normal_characters(algorithm, (EntryType.UNUSED, EntryType.CONTROL)))

    def faulty(piece: bytes) -> list[int]:
        ids = list(merge(piece))
        return [] if empties and any(algorithm.types[i] is EntryType.CONTROL for i in ids) else ids

    return replace(stages, merge=faulty)


@lru_cache(maxsize=4)
def _with_unknown_token(algorithm: WordPiece | WordLevel) -> Algorithm:
    """The algorithm with an unknown token that is too long for any piece to match."""
    token = b"\0" * (1 << 17)
    return replace(algorithm, vocabulary={**algorithm.vocabulary, token: MISSING_ID}, unknown_token=token)


def _meets_unknown(encoder: UnigramEncoder, piece: bytes) -> bool:
    """Whether an unknown character is ever the best way to some position, even if a later path passes it by."""
    last = encoder.last_tokens(piece.decode())
    return any(edge.id is None for edge in last.values())


@fault(
    Stage.ERROR,
    Hook.FAILS,
    fix="Give the model an unknown token that is one of its entries.",
    witness=Witness("fixtures/engines/witnesses/no-unknown-word.json", "x"),
)
def unknown_text_fails(case: Case, model: Model) -> Stage | None:
    """A Unigram, WordPiece or WordLevel model has no unknown token, and a text that needs one fails, as in
    tokenizers."""
    algorithm = model.algorithm
    if not (isinstance(algorithm, Unigram | WordPiece | WordLevel) and algorithm.unknown_id is None):
        return None
    if not isinstance(case.op, Encode):
        return None
    if isinstance(algorithm, Unigram):
        encoder = encoder_of(algorithm)
        assert isinstance(encoder, UnigramEncoder)
        fails = any(_meets_unknown(encoder, piece) for piece in text_pieces(model, case))
    else:
        filled = Reference(replace(model, algorithm=_with_unknown_token(algorithm)))
        fails = MISSING_ID in filled.encode(case.text, case.special)
    return Stage.ERROR if fails else None
