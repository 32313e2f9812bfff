"""Text whose characters keep their origins through the normalizers, by the engines' rules for offsets.

Unlike those of `Located`, these origins count code points. In tokenizers 0.23, each character comes from exactly
one character of the original text. A normalizer gives each character of its output a number, its *change*:

     0   takes the place of the next old character, and has its origin
     1   is inserted, and has the origin of the old character before it
    -n   is like 0, and then n more old characters are dropped

So "\\ufb01" gives "f" and "i" the same origin, and a mark that NFC composes with its letter belongs to no token.
A prefix has the origin of the first character.
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import ClassVar, Self

from equivalence.model.normalizers import NormalForm
from equivalence.reference.located import ByteSpan, Located, edit
from equivalence.unicode import normal_forms
from equivalence.unicode.edits import Edit

_DECOMPOSED = {NormalForm.NFC: NormalForm.NFD, NormalForm.NFKC: NormalForm.NFKD}


class Aligned(Located):
    """A string whose origins follow the rules above."""

    # Whether `Precompiled` passes over the characters that it deletes at the start. tokenizers 0.23 does not.
    counts_leading_deletions: ClassVar[bool] = True

    @classmethod
    def original(cls, text: str) -> Self:
        """Makes `text` the original text."""
        return cls(text, list(pairwise(range(len(text) + 1))))

    def origins_of(self, start: int, end: int, count: int) -> list[ByteSpan]:
        return self._following(start, _changes_by_place(end - start, count))

    def with_prefix(self, prefix: str) -> str:
        return edit(self, [(0, 1, prefix + self[0])]) if self else super().with_prefix(prefix)

    def in_normal_form(self, form: NormalForm, version: int) -> Self:
        """The text in a normal form. Marks that are reordered carry their changes along, and not their origins."""
        plain = str(self)
        edits = list(normal_forms.changes(form, plain, version))
        changes = (_normal_changes(plain[start:end], normal, form, version) for start, end, normal in edits)
        origins, position = [], 0
        for (start, end, _), own in zip(edits, changes, strict=True):
            origins += self.origins[position:start] + self._following(start, own)
            position = end
        return type(self)(edit(plain, edits), origins + self.origins[position:], self.byte_end)

    def mapped(self, edits: Iterable[Edit]) -> Self:
        """The text after the edits of `Precompiled`.

        A deletion counts as part of the change of the last character that was written before it.
        """
        plain, edits = str(self), list(edits)
        changes: list[int] = []
        position = deleted_first = 0
        for start, end, replacement in edits:
            changes += [0] * (start - position) + _changes_by_place(end - start, len(replacement))
            if not replacement and changes:
                changes[-1] -= end - start
            elif not replacement:
                deleted_first += end - start
            position = end
        changes += [0] * (len(plain) - position)
        origins = self._following(deleted_first * self.counts_leading_deletions, changes)
        return type(self)(edit(plain, edits), origins, self.byte_end)

    def _following(self, position: int, changes: Iterable[int]) -> list[ByteSpan]:
        """The origins of new characters with these changes, where the next old character is at `position`."""
        start = self.origins[0][0] if self else self.byte_end
        origins = []
        for change in changes:
            if change > 0:
                origins.append(self.origins[position - 1] if position else (start, start))
            else:
                origins.append(self.origins[position])
                position += 1 - change
        return origins


def _changes_by_place(old: int, new: int) -> list[int]:
    """The changes of `new` characters that replace `old` ones, each in its place: 2 for 3 gives [0, -1]."""
    return [0] * old + [1] * (new - old) if new >= old else [0] * (new - 1) + [new - old] * (new > 0)


def _normal_changes(cluster: str, normal: str, form: NormalForm, version: int) -> Iterator[int]:
    """The change of each character of `normal`, which is the normal form of `cluster`.

    When a character is decomposed, each part after the first is inserted. When parts are composed, their changes are
    added up, less one for each join.
    """
    waiting: dict[str, deque[int]] = defaultdict(deque)
    for character in cluster:
        for number, part in enumerate(
            normal_forms.normalize(_DECOMPOSED.get(form, form), character, version)
        ):
            waiting[part].append(min(number, 1))
    for character in normal:
        parts = normal_forms.normalize(NormalForm.NFD, character, version)
        yield sum(waiting[part].popleft() - 1 for part in parts) + 1
