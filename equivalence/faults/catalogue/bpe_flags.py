"""Faults of loading a BPE model: a flag is ignored or flipped, or the merge list is misread."""

from collections.abc import Iterable

from equivalence.core.stage import Stage
from equivalence.faults.algorithms import with_algorithm
from equivalence.faults.fault import Hook, Witness, bpe_fault, fault
from equivalence.model import Bpe, ByList, ByRank, Model, Scored, WordPiece


def _with_list(model: Model, merges: Iterable[tuple[bytes, bytes]]) -> Model:
    """The model with another merge list. A model that has no list is returned as it is."""
    return with_algorithm(model, order=ByList(tuple(merges))) if model.as_bpe().listed_merges else model


@bpe_fault(
    Stage.MERGE,
    Hook.MODEL,
    fix="Look up the whole piece before merging it (`ignore_merges`): no merge forms some entries.",
    witness=Witness("tiny-ranks", "xyz"),
    link="https://github.com/ggml-org/llama.cpp/pull/7193",
)
def whole_piece_lookup_missing(model: Model) -> Model:
    """A piece that is itself an entry is merged from its bytes instead of being looked up whole."""
    return with_algorithm(model, whole_piece_lookup=False)


@bpe_fault(
    Stage.MERGE,
    Hook.MODEL,
    fix="Look a whole piece up only if the model sets `ignore_merges`.",
    witness=Witness("tiny-merges", "token"),
)
def whole_piece_lookup_added(model: Model) -> Model:
    """A piece that is itself an entry is returned as one token, although the merges do not form it."""
    return with_algorithm(model, whole_piece_lookup=True)


@bpe_fault(
    Stage.MERGE,
    Hook.MODEL,
    fix="Join the listed pairs only, in the list's order.",
    witness=Witness("tiny-merges", "abcx"),
)
def merge_list_read_as_ranks(model: Model) -> Model:
    """The merge list is ignored: any two neighbours that together are an entry are joined, lowest id first."""
    return with_algorithm(model, order=ByRank())


@bpe_fault(
    Stage.MERGE,
    Hook.MODEL,
    fix="When a merge is listed twice, use the rank of its last occurrence.",
    witness=Witness("tiny-merges", "xyz"),
    link="https://github.com/CyrilB1531/lodestar/commit/708982f94178d4876c40f60a7d74f564876ad06c",
)
def duplicate_merge_keeps_first(model: Model) -> Model:
    """A merge that is listed twice keeps its first rank."""
    return _with_list(model, dict.fromkeys(model.as_bpe().listed_merges))


@bpe_fault(
    Stage.MERGE,
    Hook.MODEL,
    fix="Read merges both as strings and as pairs.",
    witness=Witness("gpt2-style", " the"),
    link="https://github.com/ggml-org/llama.cpp/issues/9692",
)
def merges_not_loaded(model: Model) -> Model:
    """Nothing is merged, as when the list of merges was read as empty."""
    return with_algorithm(model, order=ByList(()), whole_piece_lookup=False)


@bpe_fault(
    Stage.MERGE,
    Hook.MODEL,
    fix="Skip only a first line that starts with `#version`. Other lines that start with `#` are merges.",
    witness=Witness("gpt2-style", "####"),
)
def hash_merges_skipped(model: Model) -> Model:
    """Merges that start with `#` are dropped as comments."""
    merges = model.as_bpe().listed_merges
    return _with_list(model, (merge for merge in merges if not merge[0].startswith(b"#")))


@fault(
    Stage.MERGE,
    Hook.MODEL,
    fix="Put `end_of_word_suffix` on each piece's last symbol, and `continuing_subword_prefix` on all but the first.",
    witness=Witness("clip", "a small boat"),
    link="https://github.com/huggingface/transformers.js/issues/74",
    only_for=Bpe | WordPiece,
)
def affixes_ignored(model: Model) -> Model:
    """The end-of-word suffix or the continuing prefix is not applied."""
    model = with_algorithm(model, continuing_prefix=b"")
    return with_algorithm(model, end_of_word_suffix=b"") if model.end_of_word_suffix else model


@fault(
    Stage.MERGE,
    Hook.MODEL,
    fix="Encode a character that is not in the vocabulary as `<0xHH>` tokens, one for each byte.",
    witness=Witness("llama2", "\U0001f9ed"),
    only_for=Bpe | Scored,
)
def byte_fallback_ignored(model: Model) -> Model:
    """A character that is not in the vocabulary becomes the unknown token instead of its bytes."""
    return with_algorithm(model, byte_fallback=False)


@bpe_fault(
    Stage.MERGE,
    Hook.MODEL,
    fix="Follow the model's `fuse_unk`.",
    witness=Witness("tiny-unknown", "\u2603\u2603"),
)
def fuse_unknown_flipped(model: Model) -> Model:
    """Neighbouring unknown tokens are fused where they should not be, or the other way round."""
    return (
        with_algorithm(model, fuse_unknown=not model.as_bpe().fuse_unknown)
        if model.as_bpe().unknown_token
        else model
    )
