"""Whether two BPE vocabularies give the same ids for every piece that can occur."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import chain, pairwise
from typing import cast

from equivalence.analysis.forming import FALLBACK, UNKNOWN, Forest, content_of
from equivalence.analysis.scored_forming import ScoredForest, forest_of, latest_forest
from equivalence.formats.source import quoted
from equivalence.model import Bpe, ByList, EntryType, Model, ScoredBpe
from equivalence.proof.doubt import Doubt, differing_keys
from equivalence.proof.pairs import differing_pairs
from equivalence.proof.pieces import PossiblePieces, spanning_texts
from equivalence.proof.search import characters_holding
from equivalence.proof.splits import Containment
from equivalence.proof.unknown import unknown_doubts


class Vocabularies:
    """Compares the vocabularies of two BPE models, on the pieces that can occur.

    Its methods raise InexpressibleError where a comparison passes a limit.
    """

    def __init__(self, a: Model, b: Model, pieces: PossiblePieces, *, identical: bool) -> None:
        self._models = a, b
        self._pieces = pieces
        self._identical = identical

    def merge_doubts(self) -> Iterator[Doubt]:
        """The doubts about merging. If there are none, the two give the same ids for every piece."""
        yield from _entry_type_doubts(*self._forests, self._pieces)
        yield from _Merges(*self._forests, self._pieces).doubts()

    def boundary_doubts(self) -> Iterator[Doubt]:
        """The doubts about boundaries that only one split has. If there are none, those change no id.

        A cut that no token spans changes nothing, unless something else depends on where a piece ends.
        """
        first, second = self._forests
        contents = map(content_of, sorted(first.trees | second.trees, key=len))
        user_defined = map(str.encode, {**_user_defined(first), **_user_defined(second)})
        for token, text in spanning_texts(*self._models, filter(None, chain(contents, user_defined))):
            yield Doubt(f"the token {quoted(token)} may span a boundary that only one split has", [text])
        for forest in dict.fromkeys(self._forests):
            yield from _piece_end_doubts(forest, self._pieces)

    @cached_property
    def _forests(self) -> tuple[Forest, Forest]:
        """The two forests, in either order. A merge list is built second, since it may reuse the other's trees."""
        source, other = sorted(
            (cast(Bpe | ScoredBpe, model.algorithm) for model in self._models),
            key=lambda bpe: isinstance(bpe, Bpe) and isinstance(bpe.order, ByList),
        )
        first = latest_forest(source)
        return first, first if self._identical else forest_of(other, first)


def _entry_type_doubts(first: Forest, second: Forest, pieces: PossiblePieces) -> Iterator[Doubt]:
    """The doubts about user-defined and unused entries, which the trees of a vocabulary with scores leave out."""
    for text in differing_keys(_user_defined(first), _user_defined(second)):
        if pieces.can_hold(text.encode()):
            yield Doubt(f"the user-defined entry {quoted(text)} differs", pieces.examples(text.encode()))
    unused = _unused(first), _unused(second)
    for token in differing_keys(*unused):
        yield Doubt(f"the unused entry {quoted(token)} differs", pieces.examples(token))
    # A character that is unused, or is only part of longer entries, is a symbol of the forest. But it becomes the
    # unknown token if nothing merges with it.
    if (
        isinstance(first, ScoredForest)
        and isinstance(second, ScoredForest)
        and (first.loose_characters or () in unused[0].values())
    ):
        yield from unknown_doubts(first.scored, second.scored)


def _user_defined(forest: Forest) -> Mapping[str, int]:
    return _entries_of(forest, EntryType.USER_DEFINED)


def _entries_of(forest: Forest, kind: EntryType) -> Mapping[str, int]:
    has_some = isinstance(forest, ScoredForest) and kind in forest.scored.types
    return cast(ScoredForest, forest).scored.texts_of(kind) if has_some else {}


def _unused(forest: Forest) -> dict[bytes, tuple[str, ...]]:
    """The parts into which each unused entry that can be formed is split again."""
    texts = _entries_of(forest, EntryType.UNUSED)
    trees = {token: forest.trees.get(token.decode("latin-1")) for token in map(str.encode, texts)}
    return {token: tuple(part.spelling for part in tree.parts) for token, tree in trees.items() if tree}


def _piece_end_doubts(forest: Forest, pieces: PossiblePieces) -> Iterator[Doubt]:
    """The doubts about the rules, other than merging, that depend on where a piece starts or ends."""
    if forest.has_affixes:
        yield Doubt("the splits differ, and a prefix or suffix marks where pieces start and end")
    unknown_stands_alone = UNKNOWN in forest.trees and not (
        forest.bpe.fuse_unknown or forest.bpe.byte_fallback
    )
    if forest.uncovered and not unknown_stands_alone:
        yield Doubt("the splits differ, and some text is unknown or dropped", [missing_character(forest)])
    if any(tree.parts and content_of(name) is None for name, tree in forest.trees.items()):
        yield Doubt("the splits differ, and fallback or unknown tokens take part in merges")
    for entry, token_id in forest.merger.entries.items() if forest.bpe.whole_piece_lookup else ():
        if forest.joins_whole(entry) != token_id and pieces.can_hold(entry, Containment.WHOLE):
            reason = f"the splits differ, and only whole-piece lookup reaches {quoted(entry)}"
            yield Doubt(reason, pieces.examples(entry, Containment.WHOLE))


def missing_character(forest: Forest, byte: int | None = None) -> str:
    """A character that is not an entry, and whose UTF-8 holds `byte`.

    Without `byte`, it is a character that byte fallback does not cover either.
    """
    characters = characters_holding(forest.uncovered if byte is None else [byte])
    return next((each for each in characters if each.encode() not in forest.bpe.vocabulary), "\u0378")


class _Merges:
    """Compares two forests: their symbols, their trees, whole-piece lookup, and the pairs that they keep apart."""

    def __init__(self, first: Forest, second: Forest, pieces: PossiblePieces) -> None:
        self._forests = first, second
        self._pieces = pieces
        self._bridges: dict[bytes, bool] = {}

    def doubts(self) -> Iterator[Doubt]:
        first, second = self._forests
        if _symbol_rules(first) != _symbol_rules(second):
            missing = [missing_character(forest) * 2 for forest in self._forests]
            yield Doubt("the vocabularies turn a piece into symbols by different rules", missing)
        changed = {
            name
            for own, other in ((first.trees, second.trees), (second.trees, first.trees))
            for name, tree in (own.items() if own is not other else ())
            if name not in other or other[name].id != tree.id
        }
        for spelling in sorted(changed, key=lambda name: (len(name), name)):
            yield from self._spelling_doubts(spelling)
        yield from self._lookup_doubts()
        for spelling in differing_pairs(first, second):
            yield from self._spelling_doubts(spelling)

    def _spelling_doubts(self, spelling: str) -> Iterator[Doubt]:
        """A doubt about a run of symbols that merge differently, unless no piece can show it."""
        pieces, content = self._pieces, content_of(spelling)
        if content is None:
            text = "".join(map(self._as_character, spelling))
            content = content_of(text) or b""
            yield Doubt("the vocabularies treat text that has no entry differently", pieces.examples(content))
        elif pieces.can_hold(content, Containment.PROPER) or self._meets_across_gaps(content):
            texts = [*pieces.examples(content), *pieces.examples(content, Containment.PROPER)]
            text = content.decode(errors="ignore")
            texts += (
                text[:cut] + gap + text[cut:]
                for gap in self._dropped_characters
                for cut in range(1, len(text))
            )
            yield Doubt(f"the merges differ on {quoted(content)}", texts)
        else:
            yield from self._piece_doubts(content)

    def _meets_across_gaps(self, content: bytes) -> bool:
        """Whether a piece may hold `content` with dropped characters in it, judging by each two bytes."""
        if not self._dropped_bytes:
            return False
        pairs = [bytes(pair) for pair in pairwise(content)]
        return any(map(self._bridged, pairs)) and all(
            self._bridged(pair) or self._pieces.can_hold(pair) for pair in pairs
        )

    def _bridged(self, pair: bytes) -> bool:
        """Whether a piece may hold two bytes with dropped text between them."""
        if pair not in self._bridges:
            holds, gaps = self._pieces.can_hold, self._dropped_bytes
            self._bridges[pair] = any(holds(pair[:1] + gap) for gap in gaps) and any(
                holds(gap + pair[1:]) for gap in gaps
            )
        return self._bridges[pair]

    @cached_property
    def _dropped_bytes(self) -> list[bytes]:
        """What a dropped byte or character can start or end with."""
        dropping = [forest for forest in self._forests if forest.drops_symbols]
        found = {byte for forest in dropping for byte in forest.uncovered}
        if any(not forest.bpe.byte_level for forest in dropping):
            found.update(range(0x80, 0x100))
        return [bytes([byte]) for byte in sorted(found)]

    @cached_property
    def _dropped_characters(self) -> list[str]:
        dropping = [forest for forest in self._forests if forest.drops_symbols]
        return [missing_character(forest, byte) for forest in dropping[:1] for byte in forest.uncovered[::8]]

    def _lookup_doubts(self) -> Iterator[Doubt]:
        """The doubts about entries that one vocabulary finds by whole-piece lookup."""
        for own, other in (self._forests, self._forests[::-1]):
            for entry, token_id in own.merger.entries.items() if own.bpe.whole_piece_lookup else ():
                found = other.merger.whole(entry)
                if token_id != (other.joins_whole(entry) if found is None else found):
                    yield from self._piece_doubts(entry)

    def _piece_doubts(self, piece: bytes) -> Iterator[Doubt]:
        """A doubt if these bytes can be a whole piece, and then get different ids."""
        first, second = (forest.merger.merge(piece) for forest in self._forests)
        if first != second and self._pieces.can_hold(piece, Containment.WHOLE):
            yield Doubt(
                f"the piece {quoted(piece)} gets different ids",
                self._pieces.examples(piece, Containment.WHOLE),
            )

    def _as_character(self, symbol: str) -> str:
        """The spelling of a character that may give an unknown or fallback token. Others stay as they are."""
        if symbol != UNKNOWN and ord(symbol) < FALLBACK:
            return symbol
        forest = next((forest for forest in self._forests if symbol in forest.trees), self._forests[0])
        byte = None if symbol == UNKNOWN else ord(symbol) - FALLBACK
        return missing_character(forest, byte).encode().decode("latin-1")


def _symbol_rules(forest: Forest) -> tuple[object, ...]:
    """What decides a piece's symbols, besides which symbols there are."""
    bpe = forest.bpe
    affixes = bpe.continuing_prefix, bpe.end_of_word_suffix
    falls_back = any(chr(FALLBACK + byte) in forest.trees for byte in range(256))
    return (
        bpe.byte_level,
        affixes if falls_back else tuple(map(bool, affixes)),
        UNKNOWN in forest.trees and bpe.fuse_unknown,
    )
