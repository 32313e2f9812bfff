"""Added tokens: text that is cut out before anything else, and has an id of its own.

1. Cut the tokens that are not `normalized` out of the text as it was given.
2. Normalize each segment between them on its own.
3. Cut the `normalized` tokens, whose own text is normalized too, out of each segment.

Both passes take the leftmost match, and the longest one there.
With `ab`, `abc` and `bcx`, "abcx" is `abc`, "x".

    special         is ordinary text unless special tokens are asked for. Even as ordinary text, its match hides
                    any other added token that starts inside it
    single_word     counts only with no word character on either side: `ab` in "ab-", but not in "ab_"
    lstrip, rstrip  take the whitespace before or after the match along with it
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from equivalence.model import AddedToken, Model, Quirk
from equivalence.model.pre_tokenizers import Metaspace, PrependScheme
from equivalence.reference.located import locate
from equivalence.reference.normalize import SPACES, normalize
from equivalence.unicode import tables

# A part of the text, and the added token that it is, if any.
TextPart = tuple[str, AddedToken | None]


class Segment(NamedTuple):
    """Normalized text between added tokens. It is `leading` if no added token comes before it."""

    text: str
    leading: bool


class Cutter:
    """Cuts a model's added tokens out of a text, and normalizes the rest."""

    def __init__(self, model: Model) -> None:
        self._model = model

    def cut(self, text: str, special: bool) -> list[Segment | AddedToken]:
        """The added tokens and the segments between them, in order."""
        if self._needs_origins:
            text = locate(text)
        return [
            token or Segment(part, not index) for index, (part, token) in enumerate(self.parts(text, special))
        ]

    def parts(self, text: str, special: bool) -> Iterator[TextPart]:
        """The tokens and the normalized text between them. No part is empty."""
        for part, token in self.raw.parts(text, special):
            if token:
                yield part, token
            else:
                yield from self.normalized.parts(normalize(self._model, part), special)

    @cached_property
    def raw(self) -> "Pass":
        """The search of rule 1. Of tokens with the same text, the first is taken."""
        tokens = reversed(self._model.added_tokens)
        return Pass({t.content: t for t in tokens if t.content and not t.normalized}, self._model)

    @cached_property
    def normalized(self) -> "Pass":
        """The search of rule 3. Of tokens with the same normalized text, the one with the lowest id is taken."""
        model = self._model
        by_id = sorted(model.added_tokens, key=lambda token: -token.id)
        tokens = {searched_text(model, t): t for t in by_id if t.content and t.normalized}
        if Quirk.EMPTY_ADDED_TOKEN_CUTS not in model.quirks:
            tokens.pop("", None)
        return Pass(tokens, model)

    @cached_property
    def _needs_origins(self) -> bool:
        return prepends_at_offset_zero(self._model)


def searched_text(model: Model, token: AddedToken) -> str:
    """The text that is searched for to find a token: its content, normalized if the token is `normalized`."""
    return normalize(model, token.content) if token.normalized else token.content


def prepends_at_offset_zero(model: Model) -> bool:
    """Whether a Metaspace step of the model needs to know where in the original text a piece began."""
    return Quirk.FIRST_MEANS_OFFSET_ZERO in model.quirks and any(
        isinstance(step, Metaspace) and step.prepend is PrependScheme.FIRST for step in model.pre_tokenizers
    )


class Pass:
    """One search for added tokens. `tokens` maps the text to look for to its token."""

    def __init__(self, tokens: Mapping[str, AddedToken], model: Model) -> None:
        self.tokens = tokens
        self._all_special = all(token.special for token in tokens.values())
        self._resume_at_match_end = Quirk.RESUME_AT_MATCH_END in model.quirks
        self._unicode = model.unicode

    @cached_property
    def _texts(self) -> list[str]:
        return sorted(self.tokens)

    @cached_property
    def _most_characters(self) -> int:
        return max(map(len, self.tokens))

    @cached_property
    def _starts(self) -> re.Pattern[str]:
        """Matches wherever the next two characters could begin a token."""
        alone = {text for text in self.tokens if len(text) == 1}
        firsts, seconds = ({text[at] for text in self.tokens if len(text) > 1} for at in (0, 1))
        choices = [_one_of(alone)] * bool(alone) + [_one_of(firsts) + _one_of(seconds)] * bool(firsts)
        return re.compile("" if "" in self.tokens else "|".join(choices))

    def _search(self, text: str, position: int) -> tuple[int, str] | None:
        """The start and text of the leftmost, longest token from `position` on."""
        while position <= len(text) and (match := self._starts.search(text, position)):
            start = match.start()
            found = longest_prefix(self._texts, text[start : start + self._most_characters])
            if found is not None:
                return start, found
            position = start + 1
        return None

    def parts(self, text: str, special: bool) -> Iterator[TextPart]:
        """The tokens that are found, and the text between them."""
        position = 0
        for start, end, token in self.matches(text, special):
            if position < start:
                yield text[position:start], None
            if start < end:
                yield text[start:end], token
            position = end
        if position < len(text):
            yield text[position:], None

    def can_match(self, special: bool) -> bool:
        """Whether any token is recognised with this setting of `special`."""
        return bool(self.tokens) and (special or not self._all_special)

    def matches(self, text: str, special: bool) -> Iterator[tuple[int, int, AddedToken]]:
        """The start and end of each token, with the whitespace that it takes."""
        if not self.can_match(special):
            return
        # The search goes on from `position`. The tokens found so far end at `taken`.
        position = taken = 0
        previous_end = None
        while match := self._search(text, position):
            start, found = match
            end, token = start + len(found), self.tokens[found]
            position = max(end, start + 1)
            # As with any regex, an empty match that touches the match before it does not count.
            touching, previous_end = start == end == previous_end, end
            if touching or (token.special and not special):
                continue
            if token.single_word and self._touches_a_word(text, start, end):
                if not self._resume_at_match_end:
                    position = start + 1
                continue
            if token.lstrip:
                while start > taken and text[start - 1] in SPACES:
                    start -= 1
                start = max(start, taken)
            while token.rstrip and end < len(text) and text[end] in SPACES:
                end += 1
            if not self._resume_at_match_end:
                position = end
            taken = end
            yield start, end, token

    def _touches_a_word(self, text: str, start: int, end: int) -> bool:
        word = tables.word(self._unicode.single_word_marks, self._unicode.single_word_letters)
        return (start > 0 and text[start - 1] in word) or (end < len(text) and text[end] in word)


def longest_prefix(ordered: Sequence[str], text: str) -> str | None:
    """The longest of these sorted strings that `text` starts with: of `ab`, `abc` and `b`, "abd" gives `ab`."""
    while at := bisect_right(ordered, text):
        nearest = ordered[at - 1]
        if text.startswith(nearest):
            return nearest
        # Any answer sorts before `nearest`, and so is a prefix of both. Go on with what the two have in common.
        text = text[: next(i for i, character in enumerate(nearest) if character != text[i])]
    return None


def _one_of(characters: set[str]) -> str:
    return f"[{re.escape(''.join(sorted(characters)))}]"
