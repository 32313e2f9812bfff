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
from functools import cached_property, reduce
from itertools import pairwise

from equivalence.model import Model
from equivalence.reference import Reference
from equivalence.triggers.kinds import ANY, TOKEN_KINDS, kinds
from equivalence.unicode.charset import CharSet
from equivalence.unicode.search import bracketed

# For a run of this length or more, the length is assumed to be what causes the fault.
LONG_RUN = 8

# The characters of two, three and four bytes.
_BY_SIZE = [re.compile(f"[{span}]") for span in ("\x80-\u07ff", "\u0800-\uffff", "\U00010000-\U0010ffff")]
# How far the first and the second run that could overlap a later part may grow. Further ones do not grow at all,
# because the time to match is the product of these limits.
_GROWTH = {1: "{0,64}", 2: "{0,3}"}
# A longer run that starts a trigger is matched as a whole, and two places overlap by at most this much.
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

    @cached_property
    def unit(self) -> Unit:
        """Bytes if any part counts those, and otherwise characters."""
        return Unit.BYTES if any(part.unit is Unit.BYTES for part in self.parts) else Unit.CHARACTERS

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

        Places may overlap: "1234" holds three digits twice. A last part that counts bytes may reach its length inside
        a character, and then includes all of that character.
        """
        if self.tokens and (len(text) * 4 < self.tokens or len(self._reference.encode(text)) < self.tokens):
            return
        once = len(self.parts) == 1 and self.parts[0].least == 1
        if once and len(quoted := self.parts[0].choice.only or "") > _LONGEST_IN_A_REGEX:
            yield from self._place_of_long_text(quoted, text)
            return
        pad, pads = _pad_for(text) if self.unit is Unit.BYTES else "", []
        if pad and not text.isascii():
            text = _padded(text, pad)
            pads = [found.start() for found in re.finditer(pad, text)]
        if pad not in self._regexes:
            self._regexes[pad] = _RegexWriter(self, pad).compile()
        at = 0
        while at <= len(text) and (match := self._regexes[pad].search(text, at)):
            edges = [*(match.start(f"part{index}") for index in range(len(self.parts))), match.end()]
            yield [edge - bisect_left(pads, edge) for edge in edges]
            at = len(text) + 1 if self.at_start else max(match.start() + 1, match.end() - _SLACK)

    def _place_of_long_text(self, quoted: str, text: str) -> Iterator[list[int]]:
        """Yields the place of a part that is too long to compile as a regex. Only one occurrence is tried."""
        start = text.rfind(quoted) if self.at_end else text.find(quoted)
        stop = start + len(quoted)
        if start < 0 or (self.at_start and start) or (self.at_end and stop < len(text)):
            return
        writer = _RegexWriter(self, "")
        sides = ((writer.not_after(self.not_after), start), (writer.not_before(self.not_before), stop))
        if all(re.compile(source).match(text, at) for source, at in sides):
            yield [start, stop]

    @cached_property
    def _reference(self) -> Reference:
        assert self.model
        return Reference(self.model)

    @cached_property
    def _regexes(self) -> dict[str, re.Pattern[str]]:
        """The trigger's regex for each pad that has been used."""
        return {}


class _RegexWriter:
    """Writes a trigger as a regex.

    To count bytes, the regex runs on a padded text, in which each character is followed by one `pad` for each of its
    bytes after the first. `pad` is empty if the trigger counts only characters.
    """

    def __init__(self, trigger: Trigger, pad: str) -> None:
        self._trigger = trigger
        self._pad = pad
        # What may follow a character in the text, before the next one.
        self._paddings = [pad * count for count in range(4 if pad else 1)]
        self._rest_of_character = f"{pad}*+" if pad else ""

    def compile(self) -> re.Pattern[str]:
        """The regex, with a group `partN` for each part."""
        trigger, overlaps = self._trigger, 0
        source = r"\A" if trigger.at_start else self.not_after(trigger.not_after)
        for index, part in enumerate(trigger.parts):
            # No part starts inside a character.
            source += f"(?!{self._pad})" if self._pad else ""
            if not (index or trigger.at_start or trigger.members(part)) and (
                part.step or part.least > _SLACK
            ):
                # A run that starts the trigger is tried from its start only, and not again from each character.
                part = replace(part, step=1)
                source += (
                    f"(?=(?P<run>.)){self._not_after('(?P=run)')}"
                    if part.same
                    else self.not_after(part.choice)
                )
            overlapping = bool(part.step) and any(
                self._overlap(part, other) for other in trigger.parts[index + 1 :]
            )
            overlaps += overlapping
            more = _GROWTH.get(overlaps, "{0}") if overlapping and index else "*"
            source += f"(?P<part{index}>{self._run(part, index, more)})"
        end = r"\Z" if trigger.at_end else self._rest_of_character + self.not_before(trigger.not_before)
        return re.compile(source + end, re.DOTALL)

    def not_after(self, choice: Choice) -> str:
        """The regex that matches where no member of the choice has just ended."""
        texts = "".join(f"(?<!{text})" for text in self._texts(choice))
        return self._not_after(self._class(choice)) + texts if choice else ""

    def not_before(self, choice: Choice) -> str:
        """The regex that matches where no member of the choice starts."""
        return f"(?!{'|'.join([*self._texts(choice), self._class(choice)])})"

    def _not_after(self, character: str) -> str:
        return "".join(f"(?<!{character}{padding})" for padding in self._paddings)

    def _overlap(self, part: Part, other: Part) -> bool:
        starts = other.choice.all_characters | CharSet.of(text[0] for text in self._trigger.members(other))
        return bool(part.choice.all_characters & starts)

    def _class(self, choice: Choice, *, with_pad: bool = False) -> str:
        characters, pad = choice.all_characters, CharSet.of(self._pad)
        return bracketed(characters | pad if with_pad else characters - pad)

    def _texts(self, choice: Choice) -> list[str]:
        """The regex of each member that is not a single character, the longest first."""
        texts = sorted(self._trigger.members(Part(choice)), key=len, reverse=True)
        return [re.escape(_padded(text, self._pad) if self._pad else text) for text in texts]

    def _run(self, part: Part, index: int, more: str) -> str:
        """The regex of one part. `more` says how often it may grow by its step."""
        in_bytes = part.unit is Unit.BYTES
        one = self._class(part.choice, with_pad=in_bytes)
        if texts := self._texts(part.choice):
            one = f"(?:{'|'.join(texts)}|{one})"
        if self._pad and not in_bytes:
            one = f"(?:{one}{self._rest_of_character})"
        first, least = "", part.least
        if part.same:
            first, one, least = f"(?P<first{index}>{one})", f"(?P=first{index})", least - 1
            one = f"(?:{one}|{self._pad})" if in_bytes else one
        growth = "" if not part.step else one + more if part.step == 1 else f"(?:{one}{{{part.step}}}){more}"
        if index == 1 and self._first_run_can_take_from_second():
            # Growing from each character that the first run gives back would take quadratic time, and match no more.
            first = f"(?P<shared>(?={self._class(self._trigger.parts[0].choice)}))?+{first}"
            growth = f"(?(shared)|{growth})"
        return f"{first}{one}{{{least}}}{growth}"

    def _first_run_can_take_from_second(self) -> bool:
        """Whether a match stays one if the second part hands a character that both allow to the first."""
        first, second = self._trigger.parts[:2]
        by_characters = second.unit is Unit.CHARACTERS and not self._trigger.members(second)
        return first.step == second.step == 1 and by_characters and not first.same


def _pad_for(text: str) -> str:
    """A surrogate that the text does not hold, unless it holds them all."""
    return next((pad for pad in map(chr, range(0xDFFF, 0xD7FF, -1)) if pad not in text), "\udfff")


def _padded(text: str, pad: str) -> str:
    # The pad is itself a character of three bytes, so those go first.
    for size in (1, 0, 2):
        text = _BY_SIZE[size].sub(r"\g<0>" + pad * (size + 1), text)
    return text


def length(text: str, unit: Unit) -> int:
    """The text's length in characters or in bytes of UTF-8."""
    return len(text) if unit is Unit.CHARACTERS else len(text.encode(errors="surrogatepass"))
