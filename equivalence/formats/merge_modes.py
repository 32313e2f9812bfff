"""Converts ranks to a merge list and back, and refuses if any piece would get other ids.

Inside any piece, a token is formed by the same merge as when its bytes are merged alone. So every vocabulary
reduces to an ordered list of those merges, and two vocabularies with the same list merge every piece alike. Two
things remain to be compared: whole-piece lookup, which finds the entries that no merge forms, and bytes that have
no entry.
"""

from dataclasses import replace
from itertools import zip_longest

from equivalence.analysis.forming import forming_merges
from equivalence.errors import InexpressibleError
from equivalence.formats.source import quoted
from equivalence.formats.splits import can_be_piece
from equivalence.model import Bpe, ByList, ByRank, Model
from equivalence.model.alphabet import UTF8_BYTES, from_mixed_spelling


def as_merge_list(model: Model) -> Bpe:
    """The model's vocabulary with a merge list.

    If it had ranks, whole-piece lookup stays on only if some entry needs it.
    """
    bpe = model.as_bpe()
    if isinstance(bpe.order, ByList):
        return bpe
    require_plain_bytes(bpe)
    merges = tuple(forming_merges(bpe))
    longer_than_a_byte = sum(len(token) > 1 for token in bpe.vocabulary)
    needs_lookup = bpe.whole_piece_lookup and len(merges) < longer_than_a_byte
    return replace(bpe, order=ByList(merges), whole_piece_lookup=needs_lookup)


def without_lookup(model: Model) -> Bpe:
    """A merge list for a format that has no whole-piece lookup."""
    bpe = as_merge_list(model)
    if bpe.whole_piece_lookup:
        formed = {left + right for left, right in forming_merges(model.as_bpe())}
        for token in (*bpe.vocabulary, *map(from_mixed_spelling, bpe.foreign_entries)):
            if len(token) > 1 and token not in formed and can_be_piece(model, token):
                raise InexpressibleError(f"only whole-piece lookup finds the entry {quoted(token)}")
    return replace(bpe, whole_piece_lookup=False)


def as_ranks(model: Model) -> dict[bytes, int]:
    """The model's vocabulary as ranks, lowest first. Entries that only reserve a special token's id are left out."""
    bpe = model.as_bpe()
    if (
        isinstance(bpe.order, ByRank)
        and bpe.whole_piece_lookup
        and _is_plain(bpe)
        and bpe.unknown_token is None
    ):
        return dict(bpe.vocabulary.items())
    require_plain_bytes(bpe)
    if len(bpe.tokens) < len(bpe.vocabulary):
        token = next(token for token, token_id in bpe.vocabulary.items() if bpe.tokens[token_id] != token)
        raise InexpressibleError(f"{quoted(token)} shares its id with another entry")
    merges = forming_merges(bpe)
    left_out = _left_out(model, {left + right for left, right in merges})
    ranks = {token: rank for rank, token in sorted(bpe.tokens.items()) if token not in left_out}
    by_rank = forming_merges(Bpe(ranks))
    if by_rank != merges:
        left, right = next(one or other for one, other in zip_longest(by_rank, merges) if one != other)
        raise InexpressibleError(
            "merging by rank joins any neighbours that make an entry, lowest id first, and that differs from "
            f"the merge list at {quoted(left)} + {quoted(right)}"
        )
    return ranks


def require_plain_bytes(bpe: Bpe) -> None:
    """Raises InexpressibleError unless every piece starts as single bytes without affixes, each of them an entry."""
    if not bpe.byte_level:
        raise InexpressibleError("the model merges characters, not bytes")
    if not _is_plain(bpe):
        raise InexpressibleError("the model marks its tokens with a prefix or a suffix")
    if missing := [byte for byte in UTF8_BYTES if bytes([byte]) not in bpe.vocabulary]:
        raise InexpressibleError(
            f"{len(missing)} bytes have no entry, starting with 0x{missing[0]:02X}; tiktoken panics on "
            "such a byte, and tokenizers drops or replaces it"
        )


def _is_plain(bpe: Bpe) -> bool:
    return bpe.byte_level and not bpe.has_affixes


def _left_out(model: Model, formed: set[bytes]) -> set[bytes]:
    """The entries that a rank file must leave out, because tiktoken's lookup would find them and the model does not."""
    bpe = model.as_bpe()
    special_ids = {token.id for token in model.added_tokens}
    for text, token_id in bpe.foreign_entries.items():
        if token_id not in special_ids or (
            bpe.whole_piece_lookup and can_be_piece(model, from_mixed_spelling(text))
        ):
            raise InexpressibleError(f"the entry {quoted(text)} is spelled outside the byte alphabet")
    if bpe.whole_piece_lookup:
        return set()
    unformed = [token for token in bpe.vocabulary if len(token) > 1 and token not in formed]
    for token in unformed:
        if bpe.vocabulary[token] not in special_ids and can_be_piece(model, token):
            raise InexpressibleError(
                f"no merge forms the entry {quoted(token)}, and tiktoken would find it by whole-piece lookup"
            )
    return {token for token in unformed if bpe.vocabulary[token] in special_ids}
