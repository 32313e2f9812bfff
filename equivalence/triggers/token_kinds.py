"""Sorts a model's tokens into the kinds that the trigger of a sequence can name.

Known-difference files store these names, so a name never changes its meaning.
"""

from functools import cached_property, lru_cache

from more_itertools import map_reduce

from equivalence.core.sequences import even_sample, is_utf8
from equivalence.model.alphabet import MARKER
from equivalence.reference import Reference

_SPECIAL, _ADDED, _ASCII_BYTE = "special token", "added token that is not special", "ASCII byte token"
_STARTS_INSIDE, _ENDS_INSIDE = "token that starts inside a character", "token that ends inside a character"
_BLANK, _SPACED = "token of whitespace", "token that starts with a space"
_WORD, _OTHER = "token of letters or digits", "token with punctuation"
KINDS = (_WORD, _OTHER, _SPACED, _BLANK, _STARTS_INSIDE, _ENDS_INSIDE, _ASCII_BYTE, _SPECIAL, _ADDED)
PARTIAL_KINDS = {_STARTS_INSIDE, _ENDS_INSIDE}

_OF_A_KIND = 16
# About this many entries are looked at.
_ENTRIES = 3000


class Vocabulary:
    """One model's tokens, by kind and by their bytes."""

    def __init__(self, reference: Reference) -> None:
        self.reference = reference
        self._added = {token.id: token.special for token in reference.model.added_tokens}

    def kind(self, token_id: int) -> str | None:
        """The one kind of a token. None if the id names nothing."""
        if token_id in self._added:
            return _SPECIAL if self._added[token_id] else _ADDED
        if not (token := self.reference.token_bytes(token_id)):
            return None
        if not is_utf8(token):
            return _STARTS_INSIDE if token[0] & 0xC0 == 0x80 else _ENDS_INSIDE
        if self.reference.is_byte_token(token_id):
            return _ASCII_BYTE
        text = token.decode()
        if not text.strip().strip(MARKER):
            return _BLANK
        return _SPACED if text[0] in (" ", MARKER) else _WORD if text.isalnum() else _OTHER

    def is_added(self, token_id: int) -> bool:
        return token_id in self._added

    @cached_property
    def sample(self) -> dict[int, bytes]:
        """The bytes of the first entries, of every entry of one byte, and of an even sample of the rest."""
        tokens = self.reference.model.tokens
        stride = 1 + len(tokens) // _ENTRIES
        chosen = (i for n, i in enumerate(sorted(tokens)) if n < 400 or not n % stride or len(tokens[i]) == 1)
        return {i: token for i in chosen if i not in self._added and (token := self.reference.token_bytes(i))}

    @cached_property
    def by_kind(self) -> dict[str, list[int]]:
        """A few ids of each kind that the model has."""
        groups = map_reduce([*self.sample, *self._added], self.kind)
        return {kind: list(even_sample(groups[kind], _OF_A_KIND)) for kind in KINDS if kind in groups}

    @cached_property
    def by_byte(self) -> dict[int, int]:
        """The token of each single byte. An ordinary token is preferred to one written `<0xHH>`."""
        singles = [token_id for token_id, token in self.sample.items() if len(token) == 1]
        return {self.sample[i][0]: i for i in sorted(singles, key=self.reference.is_byte_token, reverse=True)}

    @cached_property
    def plain(self) -> int:
        """The id of "a" or, if the model has no such token, of another word."""
        return self.by_byte.get(ord("a"), next(iter(self.by_kind.values()), [0])[0])


@lru_cache(maxsize=4)
def vocabulary_of(reference: Reference) -> Vocabulary:
    """The vocabulary of a reference's model, which is sorted only once."""
    return Vocabulary(reference)
