"""Whether two WordPiece vocabularies, or two WordLevel ones, give the same ids for every piece that can occur.

Both only look text up. So they agree if they find the same id for all text that a piece can hold, and treat the
other pieces alike.
"""

from collections.abc import Iterator, Mapping
from itertools import islice

from equivalence.formats.source import quoted
from equivalence.model import WordLevel, WordPiece
from equivalence.proof.doubt import Doubt, differing_keys
from equivalence.proof.pieces import PossiblePieces
from equivalence.proof.splits import Containment
from equivalence.proof.unknown import unknown_doubts

_STARTS_TRIED = 3
# A word that is longer than this is not tried as a counterexample.
_LONGEST_WORD = 100_000


def word_level_doubts(a: WordLevel, b: WordLevel, pieces: PossiblePieces) -> Iterator[Doubt]:
    """The doubts about two WordLevel vocabularies."""
    yield from unknown_doubts(a, b)
    for entry in differing_keys(a.vocabulary, b.vocabulary):
        ids = {each.vocabulary.get(entry, each.unknown_id) for each in (a, b)}
        if len(ids) > 1 and pieces.can_hold(entry, Containment.WHOLE):
            yield Doubt(f"the entry {quoted(entry)} differs", pieces.examples(entry, Containment.WHOLE))


def word_piece_doubts(a: WordPiece, b: WordPiece, pieces: PossiblePieces) -> Iterator[Doubt]:
    """The doubts about two WordPiece vocabularies. Their continuing prefixes need not be the same."""
    yield from unknown_doubts(a, b)
    continuing = continuations(a), continuations(b)
    letters = [text for entry in a.vocabulary if len(text := entry.decode()) == 1 and text.isalnum()]
    limit = min((each.max_characters for each in (a, b) if each.max_characters is not None), default=None)
    if limit is not None and a.max_characters != b.max_characters:
        repeatable = (text for text in letters if text.encode() in continuing[0] and limit < _LONGEST_WORD)
        words = [text * (limit + 1) for text in islice(repeatable, _STARTS_TRIED)]
        yield Doubt("the limits on a word's length differ", words)
    for entry in differing_keys(a.vocabulary, b.vocabulary):
        if entry and pieces.can_hold(entry):
            yield Doubt(f"the entry {quoted(entry)} differs", pieces.examples(entry))
    for ending in differing_keys(*continuing):
        if pieces.can_hold(ending, Containment.PROPER):
            words = [
                start + ending.decode() for start in (*letters[:_STARTS_TRIED], *letters[-_STARTS_TRIED:])
            ]
            yield Doubt(f"the entry that continues a word with {quoted(ending)} differs", words)


def continuations(algorithm: WordPiece) -> Mapping[bytes, int]:
    """The id of each entry that can continue a word, by its text without the prefix."""
    prefix = algorithm.continuing_prefix
    entries = algorithm.vocabulary.items()
    return {entry[len(prefix) :]: i for entry, i in entries if entry.startswith(prefix) and entry != prefix}
