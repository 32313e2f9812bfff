"""Every token that merging can form, and the one merge that forms it.

Merges on the two sides of a position do not affect each other until some merge joins across it. So if a run of
symbols becomes one token inside a piece, it does so by the same merges as when it stands alone. Those merges form
a binary *tree*. A merge that is the root of no tree never fires, and leaving it out changes nothing.

A tree is named by its *spelling*, the symbols that it starts from, and not by its id: `a</w>` may be a final
"a" or five characters. A spelling has a character for each byte of text, and markers for affixes, unknown
symbols and fallback tokens.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from operator import attrgetter

from equivalence.collector import collector_paused
from equivalence.errors import InexpressibleError
from equivalence.model import Bpe, ByRank
from equivalence.model.alphabet import BYTE_ENTRIES, UTF8_BYTES
from equivalence.reference.merge_heap import Merger, merger_of

# The markers in a spelling: for the continuing prefix, the end-of-word suffix and the unknown token.
CONTINUES, ENDS, UNKNOWN = "\u0100\u0101\u0102"
# The token <0xHH> is spelled as the character this far above HH.
FALLBACK = 0x200
_MOST_TREES_OF_AN_ID = 16
_UNCLAIMED = 1 << 62


@dataclass(slots=True, eq=False, repr=False)
class Tree:
    """How one token is formed: it is a symbol, or two trees joined.

    `latest` is the highest rank in the tree, which says when the token is complete.

    In "abc" the merges `a b` and `b c` compete for "b". `claims` holds this merge's priority for its left part
    and for its right part. The lower number wins.
    """

    spelling: str
    id: int
    parts: tuple["Tree", ...] = ()
    rank: int = -1
    latest: int = -1
    claims: tuple[int, int] = (_UNCLAIMED, _UNCLAIMED)
    # The claims of the merges that have this tree as their left part, by the spelling of their right part.
    joins: dict[str, tuple[int, int]] | None = None


def content_of(spelling: str) -> bytes | None:
    """The text that a spelling stands for. None if it has an unknown symbol or a fallback token."""
    try:
        return spelling.replace(CONTINUES, "").replace(ENDS, "").encode("latin-1")
    except UnicodeEncodeError:
        return None


def _claims(left: Tree, right: Tree, rank: int) -> tuple[int, int]:
    """A merge's priorities for its two parts.

    Each is the merge's rank, or the time at which the other part is complete if that is later. The left merge
    wins a tie.
    """
    if left.latest > right.latest:
        return 2 * rank + 1, 2 * max(rank, left.latest)
    return 2 * max(rank, right.latest) + 1, 2 * rank


def first_crossing(left: Tree, right: Tree) -> tuple[Tree, Tree] | None:
    """The first merge across the cut when two trees' symbols stand side by side, or None if they stay apart.

    This undoes the two trees' merges, the latest first, and looks at each pair of parts that meet at the cut. Such a
    pair joins if its merge has a better claim to both parts than the trees' own merges have.
    """
    crossing = None
    on_left = on_right = _UNCLAIMED
    while True:
        claims = left.joins and left.joins.get(right.spelling)
        if claims and claims[0] < on_left and claims[1] < on_right:
            crossing = left, right
        if left.latest > right.latest:
            on_left, left = left.claims[1], left.parts[1]
        elif right.parts:
            on_right, right = right.claims[0], right.parts[0]
        else:
            return crossing


class Forest:
    """All the trees of a vocabulary. `trees` holds each by its spelling.

    Raises InexpressibleError if more than 16 trees give one id.
    """

    def __init__(self, bpe: Bpe, twin: "Forest | None" = None) -> None:
        """If `bpe` lists exactly the merges that fire in `twin`, as a conversion does, `twin`'s trees are reused."""
        self.bpe = bpe
        self.has_affixes = bpe.has_affixes
        self.symbols = dict(self._symbols())
        self.trees = {spelling: Tree(spelling, token_id) for spelling, token_id in self.symbols.items()}
        # Trees grow shortest first, so that every merge that could cross between two parts is known by then.
        if isinstance(bpe.order, ByRank):
            self._grow_by_rank()
        elif twin and self._lists_merges_of(twin):
            self.trees = twin.trees
        else:
            self._grow_by_list()

    @cached_property
    def merger(self) -> Merger:
        """The reference's merger for this vocabulary."""
        return merger_of(self.bpe)

    @cached_property
    def joined(self) -> list[Tree]:
        """The trees that a merge forms, earliest first."""
        return sorted((tree for tree in self.trees.values() if tree.parts), key=attrgetter("rank"))

    @cached_property
    def uncovered(self) -> bytes:
        """The bytes of UTF-8 that, somewhere in a piece, neither an entry nor byte fallback stands for."""
        bpe, entries = self.bpe, self.bpe.vocabulary
        missing = bytes(byte for byte in UTF8_BYTES if not self._is_symbol(byte))
        if bpe.byte_level or not bpe.byte_fallback:
            return missing
        if any(BYTE_ENTRIES[byte] not in entries for byte in bpe.continuing_prefix + bpe.end_of_word_suffix):
            return missing
        return bytes(byte for byte in missing if BYTE_ENTRIES[byte] not in entries)

    @property
    def drops_symbols(self) -> bool:
        """Whether some text is dropped, so that symbols can become neighbours although there was text between them."""
        keeps_a_place = isinstance(self.bpe.order, ByRank) and self.bpe.byte_level
        return bool(self.uncovered) and UNKNOWN not in self.trees and not keeps_a_place

    def joins_whole(self, piece: bytes) -> int | None:
        """The id of the one token that a piece merges into without the lookup, if it merges into one."""
        tree = None if self.has_affixes else self.trees.get(piece.decode("latin-1"))
        ids = [tree.id] if tree and tree.id >= 0 else self.merger.merge(piece, lookup=False)
        return ids[0] if len(ids) == 1 else None

    def may_follow(self, left: str, right: str) -> bool:
        """Whether the affixes allow one spelling after another."""
        starts = self.bpe.continuing_prefix and right[0] < CONTINUES
        return not starts and left[-1] != ENDS

    def _is_symbol(self, byte: int) -> bool:
        """Whether a byte is an entry, with and without each affix."""
        prefix, suffix = self.bpe.continuing_prefix, self.bpe.end_of_word_suffix
        forms = (before + bytes([byte]) + after for before in (b"", prefix) for after in (b"", suffix))
        return (self.bpe.byte_level or byte < 0x80) and all(form in self.bpe.vocabulary for form in forms)

    def _symbols(self) -> Iterator[tuple[str, int]]:
        """The spelling and the id of each symbol that a piece can hold before any merge."""
        bpe, entries = self.bpe, self.bpe.vocabulary
        befores = {b"": "", bpe.continuing_prefix: CONTINUES * bool(bpe.continuing_prefix)}
        afters = {b"": "", bpe.end_of_word_suffix: ENDS * bool(bpe.end_of_word_suffix)}
        longest = len(bpe.continuing_prefix + bpe.end_of_word_suffix) + (1 if bpe.byte_level else 4)
        short = [token for token in entries if len(token) <= longest]
        for token, before, after in product(short, befores, afters):
            unit = token[len(before) : len(token) - len(after)]
            units = unit if bpe.byte_level else unit.decode(errors="surrogateescape")
            if len(units) == 1 and before + unit + after == token:
                yield befores[before] + unit.decode("latin-1") + afters[after], entries[token]
        if bpe.byte_fallback and (not bpe.byte_level or (bpe.merges_stand_ins and self.uncovered)):
            for byte in UTF8_BYTES:
                needed = self.has_affixes or bpe.byte_level or not self._is_symbol(byte)
                if needed and (token_id := bpe.vocabulary.get(BYTE_ENTRIES[byte])) is not None:
                    yield chr(FALLBACK + byte), token_id
        if bpe.unknown_token is not None and bpe.unknown_token in entries:
            if self.uncovered:
                yield UNKNOWN, entries[bpe.unknown_token]
        elif isinstance(bpe.order, ByRank) and bpe.byte_level:
            yield from ((chr(byte), ~byte) for byte in range(256) if bytes([byte]) not in entries)

    def _lists_merges_of(self, twin: "Forest") -> bool:
        listed = self.merger.listed
        if (
            self.symbols != twin.symbols
            or self.has_affixes
            or twin.has_affixes
            or len(listed) != len(twin.joined)
            or len(listed) != len({tree.rank for tree in twin.joined})
        ):
            return False
        return all(
            listed.get((tree.parts[0].id, tree.parts[1].id)) == (rank, tree.id)
            for rank, tree in enumerate(twin.joined)
        )

    def _join(self, left: Tree, right: Tree, rank: int, token_id: int) -> Tree:
        claims = _claims(left, right, rank)
        if left.joins is None:
            left.joins = {}
        left.joins[right.spelling] = claims
        spelling, latest = left.spelling + right.spelling, max(rank, left.latest, right.latest)
        tree = self.trees[spelling] = Tree(spelling, token_id, (left, right), rank, latest, claims)
        return tree

    def _grow_by_rank(self) -> None:
        vocabulary = self.bpe.vocabulary
        marked = self.has_affixes or max("".join(self.symbols), default="") >= CONTINUES
        if marked or len(set(vocabulary.values())) < len(vocabulary):
            raise InexpressibleError("Ranks with affixes, unknown symbols or shared ids have no merge list.")
        self._grow_by_concatenation(vocabulary)

    def _grow_by_concatenation(self, ranks: Mapping[bytes, int]) -> None:
        """Adds the trees of these entries, each of which any two neighbours that spell it may form."""
        vocabulary, tree_of = self.bpe.vocabulary, self.trees.get
        for token in sorted(ranks, key=len):
            spelling = token.decode("latin-1")
            for cut in range(len(token) - 1, 0, -1):
                right = tree_of(spelling[cut:])
                if right and (left := tree_of(spelling[:cut])) and not first_crossing(left, right):
                    self._join(left, right, ranks[token], vocabulary[token])
                    break

    def _grow_by_list(self) -> None:
        """Adds the trees of a merge list. Each pair of trees that a merge names is tried, the shortest first."""
        listed = self.merger.listed
        pairs_of: dict[int, list[tuple[int, int]]] = defaultdict(list)
        for pair in listed:
            pairs_of[pair[0]].append(pair)
            pairs_of[pair[1]].append(pair)
        of_id: dict[int, tuple[Tree, ...]] = {}
        waiting: dict[int, list[tuple[Tree, Tree]]] = defaultdict(list)

        def offer(tree: Tree) -> None:
            of_id[tree.id] = (*of_id.get(tree.id, ()), tree)
            if len(of_id[tree.id]) > _MOST_TREES_OF_AN_ID:
                raise InexpressibleError(f"Too many different runs of symbols merge into the id {tree.id}.")
            for left_id, right_id in pairs_of.get(tree.id, ()):
                if left_id == tree.id:
                    for right in of_id.get(right_id, ()):
                        waiting[len(tree.spelling) + len(right.spelling)].append((tree, right))
                if right_id == tree.id:
                    for left in of_id.get(left_id, ()):
                        waiting[len(left.spelling) + len(tree.spelling)].append((left, tree))

        for symbol in list(self.trees.values()):
            offer(symbol)
        while waiting:
            for left, right in waiting.pop(min(waiting)):
                possible = not self.has_affixes or self.may_follow(left.spelling, right.spelling)
                if possible and not first_crossing(left, right):
                    offer(self._join(left, right, *listed[left.id, right.id]))


def forming_merges(bpe: Bpe) -> list[tuple[bytes, bytes]]:
    """The merges that can fire, earliest first. As a merge list, they give the same ids as `bpe`'s own order."""
    with collector_paused():
        joined, token = Forest(bpe).joined, merger_of(bpe).token
        merges = dict.fromkeys((token(tree.parts[0].id), token(tree.parts[1].id)) for tree in joined)
        del joined
    return list(merges)
