"""A trigger, and how to find it in a text.

A trigger is a row of parts. "An added token with rstrip, then any whitespace, then U+FEFF" is three:

    Part(Choice(("added token with rstrip",)))
    Part(Choice(("whitespace character",)), least=0, step=1)
    Part(Choice(characters=CharSet.of("\\ufeff")))
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property, lru_cache, reduce
from itertools import pairwise

from equivalence.model import Model
from equivalence.reference import Reference
from equivalence.triggers.kinds import ANY, TOKEN_KINDS, kinds
from equivalence.unicode.charset import CharSet

# For a run of this length or more, the length is assumed to be what sets the fault off.
LONG_RUN = 8

# To count bytes with a regex, each character is followed by one of these for each byte after its first.
_PAD = "\udfff"
_BY_SIZE = [re.compile(f"[{span}]") for span in ("\x80-\u07ff", "\u0800-\uffff", "\U00010000-\U0010ffff")]
# How far the first and the second run that could overlap a later part may grow. Further ones do not grow at all,
# because the time to match is the product of these.
_GROWTH = {1: "{0,64}", 2: "{0,3}"}
# A longer run that starts a trigger is matched as a whole.
_SLACK = 64
_LONGEST_IN_A_REGEX = 1000


class Unit(StrEnum):
    CHARACTERS = "characters"
    BYTES = "bytes"


@dataclass(frozen=True)
class Choice:
    """What may stand in one place: a member of one of the `kinds`, one of the `characters`, or one of the `texts`."""

    kinds: tuple[str, ...] = ()
    characters: CharSet = field(default_factory=CharSet)
    texts: tuple[str, ...] = ()
    # Members of the kinds that are left out.
    but: CharSet = field(default_factory=CharSet)

    @classmethod
    def exactly(cls, text: str) -> "Choice":
        """The choice of this one character or text."""
        return cls(characters=CharSet.of(text)) if len(text) == 1 else cls(texts=(text,))

    def __bool__(self) -> bool:
        return bool(self.kinds or self.characters or self.texts)

    @cached_property
    def all_characters(self) -> CharSet:
        """Its single characters."""
        named = (kinds()[name].members for name in self.kinds if name not in TOKEN_KINDS)
        return reduce(CharSet.__or__, named, self.characters) - self.but

    def all_texts(self, model: Model) -> list[str]:
        """Its other members: the texts, and the model's added tokens of its kinds."""
        tests = [TOKEN_KINDS[name] for name in self.kinds if name in TOKEN_KINDS]
        tokens = model.added_tokens if tests else ()
        return [*self.texts, *(t.content for t in tokens if t.content and any(test(t) for test in tests))]

    @property
    def only(self) -> str | None:
        """Its one member, if it has no other."""
        if self.kinds or len(self.characters) + len(self.texts) != 1:
            return None
        return "".join([*self.characters, *self.texts])


@dataclass(frozen=True)
class Part:
    """`least` members of a choice in a row. With a `step`, also that many more, any number of times."""

    choice: Choice
    least: int = 1
    step: int = 0
    unit: Unit = Unit.CHARACTERS
    # The run repeats one character.
    same: bool = False

    @property
    def is_padding(self) -> bool:
        """Whether the part is a long stretch of any text, of which only the length matters."""
        return self.choice == Choice((ANY,)) and self.least >= LONG_RUN and not self.same


@dataclass(frozen=True)
class Trigger:
    """What must be in a text. `model` supplies the added tokens, and counts the tokens."""

    parts: tuple[Part, ...]
    at_start: bool = False
    at_end: bool = False
    # The text must have at least this many tokens.
    tokens: int = 0
    # Whether special tokens must be recognised, or must not. None if that makes no difference.
    special: bool | None = None
    wrap: bool | None = None
    # Neighbours beside which the fault does not show.
    not_after: Choice = field(default_factory=Choice)
    not_before: Choice = field(default_factory=Choice)
    model: Model | None = field(default=None, compare=False, repr=False)

    def under(self, model: Model) -> "Trigger":
        """The same trigger for this model."""
        return replace(self, model=model)

    @property
    def is_fixed(self) -> bool:
        """Whether each part has one member only."""
        return all(part.choice.only for part in self.parts)

    def members(self, part: Part) -> list[str]:
        """The members of a part that are not single characters."""
        assert self.model
        return part.choice.all_texts(self.model)

    def is_in(self, text: str) -> bool:
        """Whether the text holds the trigger."""
        return next(self.places(text), None) is not None

    def matches(self, text: str) -> Iterator[list[str]]:
        """For each place at which the text holds the trigger, the text of each part."""
        return ([text[start:stop] for start, stop in pairwise(edges)] for edges in self.places(text))

    def excerpts(self, text: str) -> Iterator[str]:
        """Each place at which the text holds the trigger, with the character on either side of it."""
        return (text[max(edges[0] - 1, 0) : edges[-1] + 1] for edges in self.places(text))

    def places(self, text: str) -> Iterator[list[int]]:
        """For each place at which the text holds the trigger, where each part starts and where the last one ends.

        Places may overlap: "1234" holds three digits twice.
        """
        if self.tokens and (len(text) * 4 < self.tokens or len(self._reference.encode(text)) < self.tokens):
            return
        once = len(self.parts) == 1 and self.parts[0].least == 1
        if once and len(quoted := self.parts[0].choice.only or "") > _LONGEST_IN_A_REGEX:
            yield from self._place_of_long_text(quoted, text)
            return
        pads = []
        if self._counts_bytes and not text.isascii():
            text = _padded(text)
            pads = [pad.start() for pad in re.finditer(_PAD, text)]
        at = 0
        while at <= len(text) and (match := self._regex.search(text, at)):
            edges = [*(match.start(f"part{index}") for index in range(len(self.parts))), match.end()]
            yield [edge - bisect_left(pads, edge) for edge in edges]
            at = len(text) + 1 if self.at_start else max(match.start() + 1, match.end() - _SLACK)

    def _place_of_long_text(self, quoted: str, text: str) -> Iterator[list[int]]:
        """Yields the place of a part that is too long to compile as a regex. Only one occurrence is tried."""
        start = text.rfind(quoted) if self.at_end else text.find(quoted)
        stop = start + len(quoted)
        if start < 0 or (self.at_start and start) or (self.at_end and stop < len(text)):
            return
        neighbours = ((text[start - 1 : start], self.not_after), (text[stop : stop + 1], self.not_before))
        if not any(character and character in choice.all_characters for character, choice in neighbours):
            yield [start, stop]

    @cached_property
    def _reference(self) -> Reference:
        assert self.model
        return Reference(self.model)

    @cached_property
    def _counts_bytes(self) -> bool:
        return any(part.unit is Unit.BYTES for part in self.parts)

    @cached_property
    def _regex(self) -> re.Pattern[str]:
        not_after = f"(?<!{_class_source(self.not_after.all_characters)})" * bool(self.not_after)
        source = r"\A" if self.at_start else not_after
        overlaps = 0
        for index, part in enumerate(self.parts):
            if not (index or self.at_start or self.members(part)) and (part.step or part.least > _SLACK):
                # A run that starts the trigger is tried from its start only, and not again from each character.
                part = replace(part, step=1)
                source += r"(?=(?P<run>.))(?<!(?P=run))" if part.same else f"(?<!{self._class(part)})"
            overlapping = bool(part.step) and any(
                self._overlap(part, other) for other in self.parts[index + 1 :]
            )
            overlaps += overlapping
            more = _GROWTH.get(overlaps, "{0}") if overlapping and index else "*"
            source += f"(?P<part{index}>{self._run(part, index, more)})"
        end = r"\Z" if self.at_end else f"(?!{_class_source(self.not_before.all_characters)})"
        return re.compile(source + end, re.DOTALL)

    def _overlap(self, part: Part, other: Part) -> bool:
        starts = other.choice.all_characters | CharSet.of(text[0] for text in self.members(other))
        return bool(part.choice.all_characters & starts)

    def _class(self, part: Part) -> str:
        characters = part.choice.all_characters
        return _class_source(characters | CharSet.of(_PAD) if part.unit is Unit.BYTES else characters)

    def _run(self, part: Part, index: int, more: str) -> str:
        """The regex of one part. `more` says how often it may grow by its step."""
        one = self._class(part)
        if texts := sorted(self.members(part), key=len, reverse=True):
            spelled = map(re.escape, map(_padded, texts) if self._counts_bytes else texts)
            one = f"(?:{'|'.join(spelled)}|{one})"
        if self._counts_bytes and part.unit is Unit.CHARACTERS:
            one = f"(?:{one}{_PAD}*+)"
        first, least = "", part.least
        if part.same:
            first, one, least = f"(?P<first{index}>{one})", f"(?P=first{index})", least - 1
        growth = "" if not part.step else one + more if part.step == 1 else f"(?:{one}{{{part.step}}}){more}"
        return f"{first}{one}{{{least}}}{growth}"


@lru_cache(maxsize=256)
def _class_source(characters: CharSet) -> str:
    spans = "".join(f"{re.escape(chr(first))}-{re.escape(chr(last))}" for first, last in characters.ranges())
    return f"[{spans}]" if spans else r"[^\s\S]"


def _padded(text: str) -> str:
    # The padding is itself a character of three bytes, so those go first.
    for size in (1, 0, 2):
        text = _BY_SIZE[size].sub(r"\g<0>" + _PAD * (size + 1), text)
    return text


def length(text: str, unit: Unit) -> int:
    """The text's length in characters or in bytes of UTF-8."""
    return len(text) if unit is Unit.CHARACTERS else len(text.encode(errors="surrogatepass"))
