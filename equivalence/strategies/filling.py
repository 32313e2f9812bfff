"""Turns an outline into a text, with the tokens, character classes and added tokens of one model."""

from typing import NamedTuple, assert_never

from equivalence.analysis.character_classes import character_classes
from equivalence.analysis.reserved_entries import reserved_entries
from equivalence.model import EntryType, Model, normalizers
from equivalence.model.alphabet import MARKER
from equivalence.patterns import partition
from equivalence.reference import Reference
from equivalence.strategies.parts import Alteration, ClassRun, Outline, Part, Replacement, Sizes, Token
from equivalence.unicode.charset import SCALARS

# How many entries are read to learn which characters the vocabulary uses.
_TOKENS_SURVEYED = 1500


class _CharacterClass(NamedTuple):
    # The members that occur in the vocabulary, and all the members as inclusive ranges of code points.
    known: list[str]
    ranges: list[tuple[int, int]]

    def member(self, number: int) -> str:
        """The member that a number stands for.

        Three numbers in four give a member that the vocabulary uses, because a wrong cut changes the ids only
        between characters that it can join. The rest give the start, the end or the inside of a range.
        """
        number, source = divmod(number, 4)
        if self.known and source < 3:
            return self.known[number % len(self.known)]
        number, place = divmod(number, 3)
        first, last = self.ranges[number % len(self.ranges)]
        return chr((first, last, first + number % (last - first + 1))[place])


class Filler:
    """One model's lists of tokens, classes and replacements, to which the indexes of an outline refer."""

    def __init__(self, model: Model) -> None:
        self._reference = Reference(model)
        self._ids = sorted(model.tokens)
        # Of the many byte entries, one is enough.
        reserved = {kind is EntryType.BYTE or entry: entry for entry, kind in reserved_entries(model).items()}
        self._added = list(
            dict.fromkeys([*(token.content for token in model.added_tokens), *reserved.values()])
        )
        self._replacements = [
            step.content
            for step in model.normalizers
            if isinstance(step, normalizers.Replace) and step.content
        ]
        self._replacements += filter(None, [model.continuing_prefix.decode()])
        surveyed = self._ids[:: len(self._ids) // _TOKENS_SURVEYED + 1]
        known = sorted({character for token_id in surveyed for character in self._spell(token_id)})
        groups = [group & SCALARS for group in partition(character_classes(model))] or [SCALARS]
        self._classes = [
            _CharacterClass([character for character in known if character in group], list(group.ranges()))
            for group in groups
            if group.edges
        ]
        self.sizes = Sizes(len(self._ids), len(self._classes), len(self._added), len(self._replacements))

    def text(self, outline: Outline, shift: int = 0) -> str:
        """The text that an outline describes, after adding `shift` to each of its indexes.

        A part is left out if the model has nothing of its kind.
        """
        return "".join(self._part(part, shift) * times for part, times in outline)

    def _part(self, part: Part, shift: int) -> str:
        match part:
            case str():
                return part
            case ClassRun(index, members):
                chosen = self._classes[(index + shift) % len(self._classes)]
                return "".join(chosen.member(number + shift) for number in members)
            case Token(index, added=True):
                return _altered(_wrapping(self._added, index + shift), part)
            case Token(index):
                token = self._spell(self._ids[(index + shift) % len(self._ids)]) if self._ids else ""
                return _altered(token, part)
            case Replacement(index):
                return _wrapping(self._replacements, index + shift)
            case _:
                assert_never(part)

    def _spell(self, token_id: int) -> str:
        """The whole characters of a token, with a space in place of the usual marker."""
        content = self._reference.token_bytes(token_id) or b""
        return content.decode(errors="ignore").replace(MARKER, " ")


def _wrapping(texts: list[str], index: int) -> str:
    return texts[index % len(texts)] if texts else ""


def _altered(text: str, token: Token) -> str:
    """The text with the token's alteration made, or unchanged if nothing would be left of it."""
    cut = token.cut % (len(text) + 1)
    swapped = text.encode().swapcase().decode()
    return {
        Alteration.NONE: text,
        Alteration.SWAP_CASE: swapped,
        Alteration.KEEP_HEAD: text[:cut],
        Alteration.KEEP_TAIL: text[cut:],
        Alteration.SWAP_CASE_OF_TAIL: text[:cut] + swapped[cut:],
    }[token.alteration] or text
