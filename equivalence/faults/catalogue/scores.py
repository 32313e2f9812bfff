"""Faults of the algorithms whose entries have scores and types: Unigram, and SentencePiece's BPE."""

import operator
import re
from dataclasses import fields, replace
from functools import lru_cache, partial

import numpy as np

from equivalence.core.stage import Stage
from equivalence.faults.algorithms import (
    longest_first,
    patched,
    scored_merger,
    unigram_encoder,
    with_algorithm,
    with_merge,
)
from equivalence.faults.fault import Evidence, Hook, Parameters, Witness, fault, one_of
from equivalence.inputs.derived.entries import space_marker
from equivalence.model import Dialect, EntryType, Model, Pattern, Scored, ScoredBpe, Unigram, UnigramRules
from equivalence.model.pre_tokenizers import Behavior, Split
from equivalence.reference import Stages
from equivalence.reference.unigram import Edge, UnigramEncoder
from equivalence.reference.unknown import unknown_ids

_unigram_fault = partial(fault, Stage.MERGE, Hook.STAGES, only_for=Unigram)
_scored_fault = partial(fault, Stage.MERGE, only_for=Scored)

# The ways to add scores up, and an engine that has each.
_SUMS = {
    "32 bits": UnigramRules.SENTENCEPIECE,
    "64 bits, then rounded to 32": UnigramRules.SENTENCEPIECE_0_2_1,
    "64 bits": UnigramRules.LLAMA_CPP,
}


def _scored(model: Model) -> Scored:
    assert isinstance(model.algorithm, Scored)
    return model.algorithm


@_unigram_fault(
    fix="Add the scores with the precision, and in the order, of the model's own engine. Both paths are as good "
    "as each other, so you may accept this difference instead.",
    witness=Witness("tiny-unigram", "xlllc", {"sums": "64 bits", "each_word": False}),
    guess=lambda _: [{"sums": sums, "each_word": each} for each in (False, True) for sums in _SUMS],
)
def sums_rounded_differently(stages: Stages, model: Model, sums: str, each_word: bool) -> Stages:
    """Scores are added in {sums} (from zero in each word: {each_word}).

    That chooses another path where two score the same, or differ by less than the error of the sums.
    """
    # Only the arithmetic is the other engine's. The paths and their scores stay the model's own.
    correct = unigram_encoder(model)
    search = patched(
        UnigramEncoder(Unigram((), (), (), rules=_SUMS.get(sums, UnigramRules.LLAMA_CPP))),
        edges=correct.edges,
    )

    def best_path(text: str) -> list[Edge]:
        starts = _word_starts(correct, text) if each_word else [0]
        return [
            edge._replace(start=start + edge.start, end=start + edge.end)
            for start, end in zip(starts, [*starts[1:], len(text)], strict=True)
            for edge in search.best_path(text[start:end])
        ]

    return with_merge(stages, patched(correct, best_path=best_path).merge)


def _word_starts(encoder: UnigramEncoder, text: str) -> list[int]:
    """The start of the text, and each marker of a space that no entry spans. Every path has a cut at each."""
    starts, reach = [0], 0
    markers = {match.start() for match in re.finditer("[ \u2581]", text)}
    for at in range(len(text)):
        if at in markers and 0 < reach <= at:
            starts.append(at)
        reach = max(reach, next(encoder.edges(text, at)).end)
    return starts


@_unigram_fault(
    fix="Replace the best path to a position only by one that scores strictly more, visiting starts from the left.",
    witness=Witness("tiny-unigram", "aaac"),
)
def path_ties_flipped(stages: Stages, model: Model) -> Stages:
    """Of two paths with equal sums, the one with the shorter last token is taken."""
    return with_merge(stages, patched(unigram_encoder(model), beats=operator.ge).merge)


@_unigram_fault(
    fix="Find the path with the highest sum of scores, by the Viterbi search.",
    witness=Witness("tiny-unigram", "abc"),
)
def greedy_in_place_of_viterbi(stages: Stages, model: Model) -> Stages:
    """The longest entry is taken at each position, whatever the scores."""
    return with_merge(stages, longest_first(model))


@_scored_fault(
    Hook.MODEL,
    fix="Read each entry's score from the file.",
    witness=Witness("tiny-scores", "bcd", {"score": "-1"}),
    guess=one_of("score", ("0", "-1", "minus its id")),
)
def scores_not_loaded(model: Model, score: str) -> Model:
    """Every entry gets the score {score}, in place of its own."""
    ids = range(len(_scored(model).entries))
    return with_algorithm(model, scores=tuple({"0": 0.0, "-1": -1.0}.get(score, -float(i)) for i in ids))


@_scored_fault(
    Hook.MODEL,
    fix="Keep each score as a 32-bit float.",
    witness=Witness("t5-style", "Aa", {"kept_as": "integers"}),
    guess=one_of("kept_as", ("16-bit floats", "integers")),
)
def scores_lose_precision(model: Model, kept_as: str) -> Model:
    """Scores are kept as {kept_as}, so entries with close scores tie or change places."""
    scores = np.array(_scored(model).scores)
    with np.errstate(over="ignore"):
        kept = np.trunc(scores) if kept_as == "integers" else scores.astype(np.float16)
    return with_algorithm(model, scores=tuple(np.nan_to_num(kept).tolist()))


@_scored_fault(
    Hook.MODEL,
    fix="Take the algorithm from the file's `model_type`. The name of the file does not tell it.",
    witness=Witness("tiny-unigram", "abc"),
)
def unigram_and_bpe_confused(model: Model) -> Model:
    """A Unigram model is run as BPE by score, or the other way round."""
    return replace(model, algorithm=_as_the_other(_scored(model)))


@lru_cache(maxsize=2)
def _as_the_other(scored: Scored) -> ScoredBpe | Unigram:
    other = ScoredBpe if isinstance(scored, Unigram) else Unigram
    return other(**{field.name: getattr(scored, field.name) for field in fields(Scored)})


def _types_in_text(evidence: Evidence) -> list[Parameters]:
    """Guesses each type that has an entry in the text."""
    scored = _scored(evidence.model)
    pieces = [
        piece for piece in evidence.facts.reference.pieces(evidence.text[:1000]) if isinstance(piece, bytes)
    ]
    rows = zip(scored.entries, scored.types, strict=True)
    kinds = (kind for entry, kind in rows if kind is not EntryType.NORMAL and any(entry in p for p in pieces))
    return [{"entry_type": _type_name(kind)} for kind in dict.fromkeys(kinds)]


def _type_name(kind: EntryType) -> str:
    return kind.name.lower().replace("_", "-")


@_scored_fault(
    Hook.MODEL,
    fix="Keep each entry's type. Only normal and user-defined entries match text, and the latter take precedence.",
    witness=Witness("tiny-scores", "pq", {"entry_type": "unused"}),
    guess=_types_in_text,
)
def entry_type_ignored(model: Model, entry_type: str) -> Model:
    """Entries of the {entry_type} type are treated as normal ones."""
    types = (EntryType.NORMAL if _type_name(kind) == entry_type else kind for kind in _scored(model).types)
    return with_algorithm(model, types=tuple(types))


@_scored_fault(
    Hook.STAGES,
    fix="Give one unknown token for a whole run of unknown characters.",
    witness=Witness("tiny-scores", "\u2603\u2603"),
)
def unknown_run_not_fused(stages: Stages, model: Model) -> Stages:
    """Each character of a run that no entry covers gets an unknown token of its own."""
    scored = _scored(model)
    correct = unigram_encoder(model) if isinstance(scored, Unigram) else scored_merger(model)

    def merge(piece: bytes) -> list[int]:
        ids: list[int] = []
        for text, token_id in correct.tokens(piece):
            ids += [i for c in text for i in unknown_ids(scored, c)] if token_id is None else [token_id]
        return ids

    return with_merge(stages, merge)


@fault(
    Stage.SPLIT,
    Hook.MODEL,
    fix="Encode the whole text as one piece. The model has no pre-tokenizer, and entries such as runs of spaces lie "
    "across the cuts.",
    witness=Witness("mistral-style", "a    b"),
)
def cut_before_each_space(model: Model) -> Model:
    """The text is cut before each space, although the model does not split it."""
    if model.pre_tokenizers or not (marker := space_marker(model)):
        return model
    return replace(
        model, pre_tokenizers=(Split(Pattern(marker, Dialect.LITERAL), Behavior.MERGED_WITH_NEXT),)
    )
