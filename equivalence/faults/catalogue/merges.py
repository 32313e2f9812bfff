"""Faults of BPE merging: wrong order, wrong ties, integers that overflow, and entries that are never formed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import cast

from equivalence.core.sequences import is_utf8
from equivalence.core.stage import Stage
from equivalence.faults.algorithms import (
    Merge,
    Rerank,
    longest_first,
    mirrored_by_score,
    reranked,
    reranked_by_score,
    without_entries,
)
from equivalence.faults.fault import (
    Evidence,
    Hook,
    Parameters,
    Witness,
    bpe_fault,
    fault,
    one_of,
    text_pieces,
)
from equivalence.model import AddedToken, Bpe, ByRank, Model, Scored, ScoredBpe
from equivalence.model.alphabet import BYTE_ENTRIES
from equivalence.reference import Reference, Segment, Stages
from equivalence.reference.merge import Joined
from equivalence.reference.merge_heap import Merger, merger_of
from equivalence.unicode import tables

# The piece lengths at which an implementation is likely to switch to another algorithm.
_ROUND_SIZES = sorted(
    {*(2**power for power in range(3, 21)), *(d * 10**power for d in (1, 2, 3, 5) for power in range(1, 6))}
)


_BOM = "\ufeff".encode()
_AFTER_BOM = 1 << 32


def _merging_from_size(stages: Stages, from_bytes: int, merge: Callable[[bytes], Sequence[int]]) -> Stages:
    """Returns stages that use `merge` on pieces of `from_bytes` or more, and merge shorter ones correctly."""
    faulty = lru_cache(maxsize=1 << 16)(merge)
    return replace(
        stages, merge=lambda piece: faulty(piece) if len(piece) >= from_bytes else stages.merge(piece)
    )


def _thresholds(evidence: Evidence) -> Iterator[Parameters]:
    """Guesses the piece length at which a fault starts: 0, a round size just below the failing piece, or its size."""
    size = evidence.longest_piece
    rounded = [limit for limit in _ROUND_SIZES if size - 8 <= limit <= size]
    return ({"from_bytes": limit} for limit in dict.fromkeys([0, *rounded, size]))


class _FaultyMerger(Merger):
    """A merger that shares the correct merger's tables. Each subclass reads them wrongly in one way."""

    def __init__(self, bpe: Bpe) -> None:
        super().__init__(bpe)
        self.correct = merger_of(bpe)

    def join(self, left: int, right: int) -> Joined | None:
        return self.correct.join(left, right)


class _Mirrored(_FaultyMerger):
    """Merges a reversed piece, so that ties go to the rightmost pair. The caller reverses the result."""

    def symbols(self, piece: bytes) -> list[int]:
        return self.correct.symbols(piece)[::-1]

    def join(self, left: int, right: int) -> Joined | None:
        return self.correct.join(right, left)


class _Reranked(_FaultyMerger):
    """Gives each merge the rank that `rerank` gives."""

    def __init__(self, bpe: Bpe, rerank: Rerank) -> None:
        super().__init__(bpe)
        self._rerank = rerank

    def join(self, left: int, right: int) -> Joined | None:
        return reranked(self.correct.join(left, right), self._rerank)


def _reranked(model: Model, rerank: Rerank) -> Merge:
    """Returns the merging of either kind of BPE, with each merge at the rank `rerank(rank, id)`."""
    if isinstance(model.algorithm, ScoredBpe):
        return reranked_by_score(model, rerank)
    return _Reranked(model.as_bpe(), rerank).merge


@fault(
    Stage.MERGE,
    Hook.STAGES,
    fix="Break ties to the left: order the heap by rank, then by position.",
    witness=Witness("cl100k", "a" + " " * 14, {"from_bytes": 0}),
    guess=_thresholds,
    only_for=Bpe | ScoredBpe,
)
def ties_break_rightmost(stages: Stages, model: Model, from_bytes: int) -> Stages:
    """Among pairs of equal rank the rightmost is merged first, in pieces of {from_bytes:,} bytes or more."""
    if isinstance(model.algorithm, ScoredBpe):
        return _merging_from_size(stages, from_bytes, mirrored_by_score(model))
    mirrored = _Mirrored(model.as_bpe())
    return _merging_from_size(stages, from_bytes, lambda piece: mirrored.merge(piece)[::-1])


@fault(
    Stage.MERGE,
    Hook.STAGES,
    fix="Merge the pair of lowest rank. Taking the longest match is a different algorithm, and gives other tokens.",
    witness=Witness("cl100k", "getUserName", {"from_bytes": 0}),
    guess=_thresholds,
    only_for=Bpe | ScoredBpe,
)
def longest_match(stages: Stages, model: Model, from_bytes: int) -> Stages:
    """Pieces of {from_bytes:,} bytes or more are encoded by repeatedly taking the longest entry from the left."""
    if isinstance(model.algorithm, ScoredBpe):
        return _merging_from_size(stages, from_bytes, longest_first(model))
    vocabulary = model.vocabulary

    def merge(piece: bytes) -> list[int]:
        ids, start = [], 0
        while start < len(piece):
            sizes = range(min(len(piece) - start, 128), 0, -1)
            size = next((size for size in sizes if piece[start : start + size] in vocabulary), 1)
            ids += [vocabulary[token]] if (token := piece[start : start + size]) in vocabulary else []
            start += size
        return ids

    return _merging_from_size(stages, from_bytes, merge)


@fault(
    Stage.MERGE,
    Hook.STAGES,
    fix="Merge the pair of lowest rank, wherever it is.",
    witness=Witness("cl100k", "getUserName"),
    only_for=Bpe | ScoredBpe,
)
def leftmost_pair_first(stages: Stages, model: Model) -> Stages:
    """The leftmost pair that can merge is merged first, whatever its rank."""
    return _merging_from_size(stages, 0, _reranked(model, lambda *_: 0))


@fault(
    Stage.MERGE,
    Hook.STAGES,
    fix="Store ranks in 32 bits.",
    witness=Witness("cl100k", "aaaaaaa", {"bits": 8}),
    guess=one_of("bits", (16, 15, 17)),
    only_for=Bpe | ScoredBpe,
)
def rank_overflow(stages: Stages, model: Model, bits: int) -> Stages:
    """Ranks are compared in {bits} bits, so large ranks wrap around and late merges are made early."""
    return _merging_from_size(stages, 0, _reranked(model, lambda rank, _: rank % 2 ** min(bits, 32)))


@fault(
    Stage.MERGE,
    Hook.IDS,
    fix="Store ids in 32 bits.",
    witness=Witness("cl100k", " the", {"bits": 8}),
    guess=one_of("bits", (16, 15, 17)),
)
def id_overflow(ids: list[int], _: Model, bits: int) -> list[int]:
    """Ids are stored in {bits} bits, so large ids wrap around."""
    return [token_id % 2 ** min(bits, 32) for token_id in ids]


def _guess_shift(evidence: Evidence) -> Iterator[Parameters]:
    expected, actual = evidence.expected, evidence.actual
    if isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        for shift in {given - right for right, given in zip(expected, actual, strict=True)} - {0}:
            too = "high" if shift > 0 else "low"
            yield from ({"by": abs(shift), "too": too, "added_tokens": each} for each in (False, True))


@fault(
    Stage.MERGE,
    Hook.STAGES,
    fix=lambda _, by, too, added_tokens: (
        f"{'Add' if too == 'low' else 'Subtract'} {by:,} where entries are given their ids. An entry's id need "
        "not be its rank: Tekken, for one, puts its special tokens first."
    ),
    detail=lambda _, by, too, added_tokens: "So are the ids of added tokens." * added_tokens,
    witness=Witness("cl100k", "a", {"by": 1000, "too": "high", "added_tokens": False}),
    guess=_guess_shift,
)
def ids_shifted(stages: Stages, model: Model, by: int, too: str, added_tokens: bool) -> Stages:
    """Every entry's id is {by:,} too {too}."""
    shift = by if too == "high" else -by
    kept = () if added_tokens else {token.id for token in model.added_tokens}

    def cut(text: str, special: bool) -> list[Segment | AddedToken]:
        parts = stages.cut(text, special)
        return [
            replace(p, id=p.id + shift) if isinstance(p, AddedToken) and added_tokens else p for p in parts
        ]

    return replace(
        stages,
        cut=cut,
        merge=lambda piece: [token_id + shift for token_id in stages.merge(piece)],
        decode=lambda ids: stages.decode([i if i in kept else i - shift for i in ids]),
    )


@fault(
    Stage.MERGE,
    Hook.STAGES,
    fix="Do not use 0 or a truth test to mean that a pair has no rank: 0 is a valid rank.",
    witness=Witness("tiny-merges", "aa"),
    only_for=Bpe | ScoredBpe,
)
def rank_zero_is_false(stages: Stages, model: Model) -> Stages:
    """The merge of rank 0, the first in the list, is never made."""
    return _merging_from_size(stages, 0, _reranked(model, lambda rank, _: rank or None))


def _token_sizes(evidence: Evidence) -> Iterator[Parameters]:
    size = evidence.longest_piece
    return ({"longest": limit} for limit in range(size - 1, max(size - 4, 6), -1) if size < 300)


@fault(
    Stage.MERGE,
    Hook.STAGES,
    fix=lambda model, longest: (
        f"Allow lookup keys as long as the longest entry, which has {max(map(len, model.vocabulary)):,} bytes."
    ),
    witness=Witness("cl100k", " " * 8, {"longest": 4}),
    guess=_token_sizes,
)
def long_entries_missed(stages: Stages, model: Model, longest: int) -> Stages:
    """Entries of more than {longest} bytes are never found."""
    tokens = model.tokens
    if not isinstance(model.algorithm, Bpe):
        return _merging_from_size(stages, 0, without_entries(model, lambda i: len(tokens[i]) > longest))
    merger = _Reranked(
        model.as_bpe(), lambda rank, token_id: rank if len(tokens[token_id]) <= longest else None
    )
    return _merging_from_size(stages, longest + 1, lambda piece: merger.merge(piece, lookup=False))


@bpe_fault(
    Stage.MERGE,
    Hook.STAGES,
    fix="Keep entries as bytes. Many are not whole characters, and converting them to strings damages them.",
    witness=Witness("cl100k", "\u4e00\u4e01\u4e03 \u0939"),
)
def partial_utf8_entries_missed(stages: Stages, model: Model) -> Stages:
    """Entries that are not valid UTF-8 are never formed."""

    def rank_if_whole(rank: int, token_id: int) -> int | None:
        return rank if is_utf8(model.tokens[token_id]) else None

    return _merging_from_size(stages, 0, _Reranked(model.as_bpe(), rank_if_whole).merge)


class _ThroughTextDecoder(_FaultyMerger):
    """Looks tokens up as JavaScript's TextDecoder decodes them, without a leading byte order mark.

    A token that has absorbed such a mark gets its id plus `_AFTER_BOM`, so that its bytes are still known.
    """

    def token(self, token_id: int) -> bytes:
        return _BOM * (token_id >= _AFTER_BOM) + self.correct.token(token_id % _AFTER_BOM)

    def join(self, left: int, right: int) -> Joined | None:
        joined, vocabulary = self.token(left) + self.token(right), self._bpe.vocabulary
        rest = joined.removeprefix(_BOM)
        is_text = is_utf8(rest) and not rest.startswith(_BOM)
        if rest != joined and is_text and rest in vocabulary:
            return vocabulary[rest], vocabulary[rest] + _AFTER_BOM
        return (vocabulary[joined],) * 2 if joined in vocabulary else None


@bpe_fault(
    Stage.LOST_TEXT,
    Hook.STAGES,
    fix="Look tokens up by their bytes, or create the TextDecoder with `ignoreBOM: true`.",
    witness=Witness("cl100k", "a\ufeffa"),
    guess=lambda evidence: (
        [{}] if "\ufeff" in evidence.text and isinstance(evidence.model.as_bpe().order, ByRank) else []
    ),
)
def bom_lost_in_lookup(stages: Stages, model: Model) -> Stages:
    """Bytes are decoded to text before they are looked up.

    The decoder drops a leading U+FEFF, so that character is merged into the next token and lost.
    """
    merger = _ThroughTextDecoder(model.as_bpe())

    def merge(piece: bytes) -> Sequence[int]:
        if _BOM not in piece:
            return stages.merge(piece)
        return [i % _AFTER_BOM for i in merger.merge(piece, lookup=not piece.startswith(_BOM))]

    return replace(stages, merge=merge)


@fault(
    Stage.MERGE,
    Hook.STAGES,
    fix="Start from code points, not from grapheme clusters.",
    witness=Witness("llama2", "\u0928\u092e\u0938\u094d\u0924\u0947"),
    link="https://github.com/huggingface/swift-transformers/pull/355",
    only_for=Bpe | Scored,
)
def grapheme_symbols(stages: Stages, model: Model) -> Stages:
    """A letter and its combining marks are treated as one symbol.

    It is not in the vocabulary, so it falls back to bytes.
    """
    marks, vocabulary = tables.category("M", model.unicode.regex), model.vocabulary

    def merge(piece: bytes) -> list[int]:
        text, start = piece.decode(errors="replace"), 0
        ids: list[int] = []
        for at, character in enumerate(text):
            if character in marks or (at + 1 < len(text) and text[at + 1] in marks):
                ids += stages.merge(text[start:at].encode()) if start < at else ()
                ids += (vocabulary.get(BYTE_ENTRIES[byte], 0) for byte in character.encode())
                start = at + 1
        return [*ids, *stages.merge(text[start:].encode())]

    return (
        _merging_from_size(stages, 0, merge) if cast(Bpe | Scored, model.algorithm).byte_fallback else stages
    )


def _guess_missing_entries(evidence: Evidence) -> Iterator[Parameters]:
    """Guesses each entry that the reference forms in the text and the subject's output lacks.

    The entries that were already found to be missing are part of every guess.
    """
    if (
        not (isinstance(evidence.expected, list) and isinstance(evidence.actual, list))
        or len(evidence.text) > 300
    ):
        return
    reference, bpe = Reference(evidence.model), evidence.model.algorithm
    pieces = text_pieces(evidence.model, evidence.case)
    vocabulary, skip = evidence.model.vocabulary, len(evidence.model.continuing_prefix)
    formed = [
        vocabulary.get(step.left + step.right[skip:]) for piece in pieces for step in reference.trace(piece)
    ]
    earlier = [
        i
        for applied in evidence.faults
        if applied.fault is entries_missing
        for i in applied.parameters["ids"]
    ]
    for token_id in dict.fromkeys([*evidence.expected, *reversed(formed)]):
        if isinstance(token_id, int) and token_id not in evidence.actual:
            for lookup in (False, True) if isinstance(bpe, Bpe) and bpe.whole_piece_lookup else (False,):
                yield {"ids": sorted({*earlier, token_id}), "found_whole": lookup}


def _entries_fix(model: Model, ids: list[int], found_whole: bool) -> str:
    entries = ", ".join(ascii(model.tokens.get(i, b"").decode(errors="backslashreplace")) for i in ids[:5])
    return f"Check how these entries and their merges are parsed and stored: {entries}{', ...' * (len(ids) > 5)}."


@fault(
    Stage.MERGE,
    Hook.STAGES,
    fix=_entries_fix,
    witness=Witness("tiny-merges", "aa", {"ids": [256], "found_whole": False}),
    link="https://github.com/huggingface/swift-transformers/issues/51",
    guess=_guess_missing_entries,
    generic=True,
)
def entries_missing(stages: Stages, model: Model, ids: list[int], found_whole: bool) -> Stages:
    """The entries with the ids {ids} are never formed or found."""
    missing = set(ids)
    if not isinstance(model.algorithm, Bpe):
        return _merging_from_size(stages, 0, without_entries(model, missing.__contains__))
    merger = _Reranked(model.as_bpe(), lambda rank, token_id: None if token_id in missing else rank)
    tokens = [model.tokens[token_id] for token_id in ids if token_id in model.tokens]
    plain = not (model.algorithm.has_affixes or model.algorithm.byte_fallback)

    def merge(piece: bytes) -> Sequence[int]:
        if plain and not any(token in piece for token in tokens):
            return stages.merge(piece)
        return merger.merge(piece, lookup=found_whole or merger.whole(piece) not in missing)

    return replace(stages, merge=merge)
