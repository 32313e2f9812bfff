"""Faults of merging: the order, the ties, the lookup, the entries, and the options of the BPE model."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from equivalence.faults.fault import Evidence, Hook, Parameters, Witness, each, fault
from equivalence.faults.stage import Stage
from equivalence.model import Bpe, Model
from equivalence.reference import Reference, Stages
from equivalence.reference.merge import Joined, Merger, merger_of
from equivalence.unicode import tables

# A short-piece shortcut gives way to another algorithm at a round number of bytes.
_ROUND = sorted(
    {*(2**power for power in range(3, 21)), *(d * 10**power for d in (1, 2, 3, 5) for power in range(1, 6))}
)


def _with_bpe(model: Model, **changes: object) -> Model:
    same = all(getattr(model.bpe, name) == value for name, value in changes.items())
    return model if same else replace(model, bpe=_changed(model.bpe, tuple(changes.items())))


@lru_cache(maxsize=16)
def _changed(bpe: Bpe, changes: tuple[tuple[str, object], ...]) -> Bpe:
    """Cached, since tables are built once for each record."""
    return replace(bpe, **dict(changes))  # type: ignore[arg-type]


def _from_size(stages: Stages, from_bytes: int, merge: Callable[[bytes], Sequence[int]]) -> Stages:
    faulty = lru_cache(maxsize=1 << 16)(merge)
    return replace(
        stages, merge=lambda piece: faulty(piece) if len(piece) >= from_bytes else stages.merge(piece)
    )


def longest_piece(evidence: Evidence) -> int:
    pieces = Reference(evidence.model).pieces(evidence.text, evidence.case.special)
    return max((len(piece) for piece in pieces if isinstance(piece, bytes)), default=0)


def _thresholds(evidence: Evidence) -> Iterator[Parameters]:
    """From the start; else from the round size just below the smallest failing piece, or from that piece."""
    size = longest_piece(evidence)
    rounded = [limit for limit in _ROUND if size - 8 <= limit <= size]
    return ({"from_bytes": limit} for limit in dict.fromkeys([0, *rounded, size]))


class _Variant(Merger):
    """Merges by the model's own tables, which a subclass then reads wrongly."""

    def __init__(self, bpe: Bpe) -> None:
        super().__init__(bpe)
        self.sound = merger_of(bpe)

    def join(self, left: int, right: int) -> Joined | None:
        return self.sound.join(left, right)


class _Mirrored(_Variant):
    """Merging the mirror image leftmost first is merging the piece rightmost first."""

    def symbols(self, piece: bytes) -> list[int]:
        return self.sound.symbols(piece)[::-1]

    def join(self, left: int, right: int) -> Joined | None:
        return self.sound.join(right, left)


class _Reranked(_Variant):
    def __init__(self, bpe: Bpe, rerank: Callable[[int, int], int | None]) -> None:
        super().__init__(bpe)
        self._rerank = rerank

    def join(self, left: int, right: int) -> Joined | None:
        joined = self.sound.join(left, right)
        rank = self._rerank(*joined) if joined else None
        return (rank, joined[1]) if joined and rank is not None else None


@fault(
    Stage.MERGE,
    Hook.STAGES,
    fix="Break ties to the left: order the heap by rank, then by position.",
    witness=Witness("cl100k", "a" + " " * 14, {"from_bytes": 0}),
    guess=_thresholds,
)
def ties_break_rightmost(stages: Stages, model: Model, from_bytes: int) -> Stages:
    """Of equal pairs the rightmost merges first, in pieces of {from_bytes:,} bytes or more."""
    mirrored = _Mirrored(model.bpe)
    return _from_size(stages, from_bytes, lambda piece: mirrored.merge(piece)[::-1])


@fault(
    Stage.MERGE,
    Hook.STAGES,
    fix="Merge the pair of lowest rank. The longest match is another algorithm, with other tokens.",
    witness=Witness("cl100k", "getUserName", {"from_bytes": 0}),
    guess=_thresholds,
)
def longest_match(stages: Stages, model: Model, from_bytes: int) -> Stages:
    """The longest entry is taken from the left, in pieces of {from_bytes:,} bytes or more."""
    vocabulary = model.bpe.vocabulary

    def merge(piece: bytes) -> list[int]:
        ids, start = [], 0
        while start < len(piece):
            sizes = range(min(len(piece) - start, 128), 0, -1)
            size = next((size for size in sizes if piece[start : start + size] in vocabulary), 1)
            ids += [vocabulary[token]] if (token := piece[start : start + size]) in vocabulary else []
            start += size
        return ids

    return _from_size(stages, from_bytes, merge)


@fault(
    Stage.MERGE,
    Hook.STAGES,
    fix="Merge the pair of lowest rank, wherever it is.",
    witness=Witness("cl100k", "getUserName"),
)
def leftmost_pair_first(stages: Stages, model: Model) -> Stages:
    """The first pair that can merge is merged, whatever its rank."""
    return _from_size(stages, 0, _Reranked(model.bpe, lambda *_: 0).merge)


@fault(
    Stage.MERGE,
    Hook.STAGES,
    fix="Store ranks in 32 bits.",
    witness=Witness("cl100k", "aaaaaaa", {"bits": 8}),
    guess=each("bits", (16, 15, 17)),
)
def rank_overflow(stages: Stages, model: Model, bits: int) -> Stages:
    """Ranks are compared in {bits} bits, so late merges come round as early ones."""
    return _from_size(stages, 0, _Reranked(model.bpe, lambda rank, _: rank % 2**bits).merge)


@fault(
    Stage.MERGE,
    Hook.IDS,
    fix="Store ids in 32 bits.",
    witness=Witness("cl100k", " the", {"bits": 8}),
    guess=each("bits", (16, 15, 17)),
)
def id_overflow(ids: list[int], _: Model, bits: int) -> list[int]:
    """Ids are kept in {bits} bits."""
    return [token_id % 2**bits for token_id in ids]


@fault(
    Stage.MERGE,
    Hook.STAGES,
    fix="Mark a missing pair with a value of its own: rank 0 is a rank.",
    witness=Witness("tiny-merges", "aa"),
)
def rank_zero_is_false(stages: Stages, model: Model) -> Stages:
    """The first merge of the list never fires."""
    return _from_size(stages, 0, _Reranked(model.bpe, lambda rank, _: rank or None).merge)


def _token_sizes(evidence: Evidence) -> Iterator[Parameters]:
    size = longest_piece(evidence)
    return ({"longest": limit} for limit in range(size - 1, max(size - 4, 6), -1) if size < 300)


@fault(
    Stage.MERGE,
    Hook.STAGES,
    fix="Size keys by the vocabulary's longest entry.",
    witness=Witness("cl100k", " " * 8, {"longest": 4}),
    guess=_token_sizes,
)
def long_entries_missed(stages: Stages, model: Model, longest: int) -> Stages:
    """Entries of more than {longest} bytes are never found."""
    tokens = model.bpe.tokens
    merger = _Reranked(model.bpe, lambda rank, token_id: rank if len(tokens[token_id]) <= longest else None)
    return _from_size(stages, longest + 1, lambda piece: merger.merge(piece, lookup=False))


@fault(
    Stage.MERGE,
    Hook.STAGES,
    fix="Keep entries as bytes. Many are not whole characters, and do not survive being made strings.",
    witness=Witness("cl100k", "\u4e00\u4e01\u4e03 \u0939"),
)
def partial_utf8_entries_missed(stages: Stages, model: Model) -> Stages:
    """Entries that are not valid UTF-8 are never formed."""

    def rank_if_whole(rank: int, token_id: int) -> int | None:
        token = model.bpe.tokens[token_id]
        return rank if token.decode(errors="ignore").encode() == token else None

    return _from_size(stages, 0, _Reranked(model.bpe, rank_if_whole).merge)


@fault(
    Stage.MERGE,
    Hook.MODEL,
    fix="Look the whole piece up before merging it (`ignore_merges`): some entries are reached no other way.",
    witness=Witness("tiny-ranks", "xyz"),
    link="https://github.com/ggml-org/llama.cpp/pull/7193",
)
def whole_piece_lookup_missing(model: Model) -> Model:
    """A piece that is an entry is merged from its bytes all the same."""
    return _with_bpe(model, whole_piece_lookup=False)


@fault(
    Stage.MERGE,
    Hook.MODEL,
    fix="Look a whole piece up only if the model sets `ignore_merges`.",
    witness=Witness("tiny-merges", "token"),
)
def whole_piece_lookup_added(model: Model) -> Model:
    """A piece that is an entry is returned whole, though the merges do not reach it."""
    return _with_bpe(model, whole_piece_lookup=True)


@fault(
    Stage.MERGE,
    Hook.MODEL,
    fix="Join the listed pairs only, in the list's order.",
    witness=Witness("tiny-merges", "abcx"),
)
def merge_list_read_as_ranks(model: Model) -> Model:
    """Any neighbours whose concatenation is an entry are joined, in the order of the ids."""
    return _with_bpe(model, merges=None)


@fault(
    Stage.MERGE,
    Hook.MODEL,
    fix="A merge that is listed twice takes its last place.",
    witness=Witness("tiny-merges", "xyz"),
    link="https://github.com/CyrilB1531/lodestar/commit/708982f94178d4876c40f60a7d74f564876ad06c",
)
def duplicate_merge_keeps_first(model: Model) -> Model:
    """A merge that is listed twice keeps its first rank."""
    return _with_bpe(model, merges=model.bpe.merges and tuple(dict.fromkeys(model.bpe.merges)))


@fault(
    Stage.MERGE,
    Hook.MODEL,
    fix="Read merges both as strings and as pairs.",
    witness=Witness("gpt2", " the"),
    link="https://github.com/ggml-org/llama.cpp/issues/9692",
)
def merges_not_loaded(model: Model) -> Model:
    """Nothing is merged, as when the list of merges was read as empty."""
    return _with_bpe(model, merges=(), whole_piece_lookup=False)


@fault(
    Stage.MERGE,
    Hook.MODEL,
    fix="Skip only a first line that starts with `#version`. Other lines that start with `#` are merges.",
    witness=Witness("gpt2", "####"),
)
def hash_merges_skipped(model: Model) -> Model:
    """Merges that start with `#` are dropped as comments."""
    merges = model.bpe.merges
    return _with_bpe(
        model, merges=merges and tuple(merge for merge in merges if not merge[0].startswith(b"#"))
    )


@fault(
    Stage.MERGE,
    Hook.STAGES,
    fix="Start from code points, not from grapheme clusters.",
    witness=Witness("llama2", "\u0928\u092e\u0938\u094d\u0924\u0947"),
    link="https://github.com/huggingface/swift-transformers/pull/355",
)
def grapheme_symbols(stages: Stages, model: Model) -> Stages:
    """A letter and its marks are one symbol, which falls back to bytes since it is no entry."""
    marks, vocabulary = tables.category("M", model.unicode.regex), model.bpe.vocabulary

    def merge(piece: bytes) -> list[int]:
        text, start = piece.decode(errors="replace"), 0
        ids: list[int] = []
        for at, character in enumerate(text):
            if character in marks or (at + 1 < len(text) and text[at + 1] in marks):
                ids += stages.merge(text[start:at].encode()) if start < at else ()
                ids += (vocabulary.get(b"<0x%02X>" % byte, 0) for byte in character.encode())
                start = at + 1
        return [*ids, *stages.merge(text[start:].encode())]

    return _from_size(stages, 0, merge) if model.bpe.byte_fallback else stages


@fault(
    Stage.MERGE,
    Hook.MODEL,
    fix="Put `end_of_word_suffix` on each piece's last symbol, and `continuing_subword_prefix` on all but the first.",
    witness=Witness("clip", "a small boat"),
    link="https://github.com/huggingface/transformers.js/issues/74",
)
def affixes_ignored(model: Model) -> Model:
    """The end-of-word suffix or the continuing prefix is not applied."""
    return _with_bpe(model, end_of_word_suffix=b"", continuing_prefix=b"")


@fault(
    Stage.MERGE,
    Hook.MODEL,
    fix="Spell a character that is no entry as `<0xHH>` tokens.",
    witness=Witness("llama2", "\U0001f9ed"),
)
def byte_fallback_ignored(model: Model) -> Model:
    """A character that is no entry becomes the unknown token, not its bytes."""
    return _with_bpe(model, byte_fallback=False)


@fault(
    Stage.MERGE,
    Hook.MODEL,
    fix="Follow the model's `fuse_unk`.",
    witness=Witness("tiny-unknown", "\u2603\u2603"),
)
def fuse_unknown_flipped(model: Model) -> Model:
    """Neighbouring unknown tokens are fused where they should not be, or the other way round."""
    return _with_bpe(model, fuse_unknown=not model.bpe.fuse_unknown) if model.bpe.unknown_token else model


def _absent(evidence: Evidence) -> Iterator[Parameters]:
    """Entries that the merges would form in the smallest input, alone or with those missed elsewhere."""
    if (
        not (isinstance(evidence.expected, list) and isinstance(evidence.actual, list))
        or len(evidence.text) > 300
    ):
        return
    reference = Reference(evidence.model)
    pieces = [
        piece for piece in reference.pieces(evidence.text, evidence.case.special) if isinstance(piece, bytes)
    ]
    vocabulary, skip = evidence.model.bpe.vocabulary, len(evidence.model.bpe.continuing_prefix)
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
            for lookup in (False, True)[: 1 + evidence.model.bpe.whole_piece_lookup]:
                yield {"ids": sorted({*earlier, token_id}), "found_whole": lookup}


@fault(
    Stage.MERGE,
    Hook.STAGES,
    fix="Check how the vocabulary and the merges are parsed and stored, at these entries.",
    witness=Witness("tiny-merges", "aa", {"ids": [256], "found_whole": False}),
    link="https://github.com/huggingface/swift-transformers/issues/51",
    guess=_absent,
    generic=True,
)
def entries_missing(stages: Stages, model: Model, ids: list[int], found_whole: bool) -> Stages:
    """The merges never form the entries with the ids {ids}."""
    missing = set(ids)
    merger = _Reranked(model.bpe, lambda rank, token_id: None if token_id in missing else rank)
    tokens = [model.bpe.tokens[token_id] for token_id in ids if token_id in model.bpe.tokens]
    plain = not (model.bpe.continuing_prefix or model.bpe.end_of_word_suffix or model.bpe.byte_fallback)

    def merge(piece: bytes) -> Sequence[int]:
        if plain and not any(token in piece for token in tokens):
            return stages.merge(piece)
        return merger.merge(piece, lookup=found_whole or merger.whole(piece) not in missing)

    return replace(stages, merge=merge)
