"""Finds the vocabulary's tokens that span a boundary between two kinds of character.

A wrong cut changes the ids only where the vocabulary has a token across it, so a text that tests a boundary must
hold such a token. In o200k_base, `"A'ſ"` has the same ids whether or not the long s counts as an s, but `" I'ſ"`
does not.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from equivalence.inputs.derived.classes import Alphabet, code_points
from equivalence.inputs.derived.fragments import Fragment, spellings
from equivalence.unicode.charset import CODE_POINTS

_LONGEST_TOKEN = 12

# One side of a boundary: a character, or the number of a group, which stands for any of its members.
Neighbour = str | int


class SpanningTokens:
    """An index from two neighbouring characters, or groups, to the tokens that hold them side by side.

    It keeps `per_pair` tokens for each pair: the shortest, and among those the ones merged earliest. The characters
    in `exact` are indexed by themselves as well as by their group.
    """

    def __init__(
        self, alphabet: Alphabet, entries: Iterable[str], exact: Iterable[str], per_pair: int
    ) -> None:
        self._alphabet = alphabet
        self.tokens: dict[tuple[Neighbour, Neighbour], list[str]] = {}
        tokens = sorted((entry for entry in entries if 1 < len(entry) <= _LONGEST_TOKEN), key=len)
        points = code_points("".join(tokens)).astype(np.int64)
        owners = np.repeat(np.arange(len(tokens)), [len(token) for token in tokens])
        inside = owners[:-1] == owners[1:]
        wanted = np.zeros(CODE_POINTS, dtype=bool)
        wanted[code_points("".join(exact))] = True
        groups = alphabet.group_of_code_point[points].astype(np.int64) + CODE_POINTS
        for left, right, chosen in (
            (groups, groups, inside),
            (points, groups, inside & wanted[points[:-1]]),
            (groups, points, inside & wanted[points[1:]]),
        ):
            keys = (left[:-1] << 32 | right[1:])[chosen]
            order = np.argsort(keys, kind="stable")
            keys, holders = keys[order], owners[:-1][chosen][order]
            early = np.ones(len(keys), dtype=bool)
            early[per_pair:] = keys[per_pair:] != keys[:-per_pair]
            for key, holder in zip(keys[early].tolist(), holders[early].tolist(), strict=True):
                self.tokens.setdefault((_neighbour(key >> 32), _neighbour(key & 0xFFFFFFFF)), []).append(
                    tokens[holder]
                )

    def add_fragments(self, fragments: Iterable[Fragment], merge: Callable[[bytes], Sequence[int]]) -> None:
        """Adds a text for each pair of groups that no whole token spans, but a token with part of a character does."""
        for fragment in fragments:
            for text in spellings(fragment, self._alphabet):
                new = [key for key in pairwise(map(self._alphabet.group_of, text)) if key not in self.tokens]
                if new and fragment.id in merge(text.encode()):
                    self.tokens.update((key, [text]) for key in new)

    def fillings(self, walk: str, pinned: int | None = None, start: int = 0) -> Iterator[str]:
        """Variants of the text `walk`, each with two neighbouring characters replaced by a token that spans them.

        Only the boundaries from position `start` on are used. The character at `pinned` is never replaced by
        another of its group.
        """
        groups = [self._alphabet.group_of(character) for character in walk]
        for right in range(max(start, 1), len(walk)):
            left = right - 1
            before, after = walk[:left], walk[right + 1 :]
            if pinned in (left, right):
                key: tuple[Neighbour, Neighbour] = (
                    (walk[left], groups[right]) if pinned == left else (groups[left], walk[right])
                )
                for token in self.tokens.get(key, ()):
                    yield before + token + after
                # Perhaps no token holds the pinned character. So keep it, and put a token of its group beside it.
                before, after = (walk[:right], after) if pinned == left else (before, walk[right:])
            for token in self.tokens.get((groups[left], groups[right]), ()):
                yield before + token + after

    def across_groups(self, characters: Iterable[str]) -> list[str]:
        """The first indexed token for each pair of these characters' groups that has one."""
        groups = [self._alphabet.group_of(character) for character in characters]
        found = (self.tokens.get((left, right)) for left in groups for right in groups)
        return list(dict.fromkeys(tokens[0] for tokens in found if tokens))


def _neighbour(number: int) -> Neighbour:
    """Decodes one half of a key: a code point, or a group's number plus `CODE_POINTS`."""
    return chr(number) if number < CODE_POINTS else number - CODE_POINTS
