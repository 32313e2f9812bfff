"""Whether two vocabularies give the same ids for text that no entry covers."""

from collections.abc import Iterator

from equivalence.model import Scored, WordLevel, WordPiece
from equivalence.model.alphabet import BYTE_ENTRIES, UTF8_BYTES
from equivalence.proof.doubt import Doubt
from equivalence.proof.search import UNKNOWN_TEXTS, characters_holding


def unknown_doubts(a: Scored | WordPiece | WordLevel, b: Scored | WordPiece | WordLevel) -> Iterator[Doubt]:
    """The doubts about the unknown token and about byte fallback."""
    if a.unknown_id != b.unknown_id:
        yield Doubt("the unknown tokens have different ids", UNKNOWN_TEXTS)
    if not (isinstance(a, Scored) and isinstance(b, Scored)):
        return
    changed = [byte for byte in UTF8_BYTES if _fallback_id(a, byte) != _fallback_id(b, byte)]
    if changed:
        lacking = (text for text in characters_holding(changed) if text.encode() not in a.vocabulary)
        yield Doubt("byte fallback differs", [*UNKNOWN_TEXTS, next(lacking, "")])


def _fallback_id(algorithm: Scored, byte: int) -> int | None:
    return algorithm.vocabulary.get(BYTE_ENTRIES[byte]) if algorithm.byte_fallback else None
