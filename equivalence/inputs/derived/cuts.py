"""Where a long document can be cut without changing its tokens.

A cut is safe if the ids of the two sides, end to end, are those of the whole, whatever else the text holds
and whether or not special tokens are recognised. It is judged from the characters around it, stage by stage:

1. Normalizers treat the sides alike together and apart if each works on single characters or is a normal
form, and the right side starts with a character that none of them changes or combines. 2. No added token may
lie across the cut, look across it, or take whitespace from across it. 3. Some pre-tokenizer must end a piece
there, and no step up to that one may see across it.

Where that cannot be shown, there is no cut. A model that does not split has none at all.
"""

import re
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from functools import lru_cache
from itertools import pairwise

from equivalence.errors import InexpressibleError
from equivalence.model import Model, Pattern, normalizers
from equivalence.model.alphabet import to_stand_ins
from equivalence.model.pre_tokenizers import Behavior, Metaspace, PrependScheme, Split, SplitBytes
from equivalence.patterns.automata import Automaton, automaton
from equivalence.reference.normalize import normalize
from equivalence.reference.split import PREFIX_SPACE, SPELL_BYTES, Splitter
from equivalence.unicode.charset import SCALARS
from equivalence.unicode.tables import WHITE_SPACE

_LOCAL_NORMALIZERS = (normalizers.Normalize, normalizers.Lowercase, normalizers.StripAccents)
# The space, the line feed and the ideographs of Unicode 1.1: none has a case or a decomposition, or is part
# of one that composes.
_UNCHANGED = re.compile("[ \n\u4e00-\u9fa5]")
_ANY = re.compile(".", re.DOTALL)
_LOOK_BACK = 64


class _Effect(Enum):
    """What one step does at a place."""

    ENDS_A_PIECE = auto()
    LEAVES_IT_ALONE = auto()
    MAY_SEE_ACROSS = auto()


class Cuts:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._steps = Splitter(model).plan
        spellings = [
            (normalize(model, token.content) if token.normalized else token.content, token)
            for token in model.added_tokens
            if token.content
        ]
        self._inside_tokens = {pair for content, _ in spellings for pair in pairwise(content)}
        self._peering = [
            text for text, token in spellings if token.single_word or token.lstrip or token.rstrip
        ]
        self._possible = (
            all(isinstance(step, _LOCAL_NORMALIZERS) for step in model.normalizers)
            and all(content for content, _ in spellings)
            and any(step not in (PREFIX_SPACE, SPELL_BYTES) for step in self._steps)
        )
        self._is_safe = lru_cache(maxsize=1 << 14)(self._is_safe_between)

    def first(self, text: str, start: int) -> int | None:
        """The first safe cut at `start` or after it, with text on both sides."""
        if not self._possible:
            return None
        normalized = bool(self._model.normalizers)
        for match in (_UNCHANGED if normalized else _ANY).finditer(text, max(start, 1)):
            at = match.start()
            if self._is_safe(text[at - 1], text[at]) and (not normalized or self._stays_safe(text, at)):
                return at
        return None

    def chunks(self, blocks: Iterable[str], size: int) -> Iterator[tuple[str, bool]]:
        """Passes on a text that comes in blocks. Each stretch comes with whether a chunk ends with it.

        A chunk ends at the first safe cut after `size` characters, wherever the blocks end.
        """
        context, length = "", 0
        for block in blocks:
            text, start = context + block, len(context)
            while (at := self.first(text, start + max(size - length, 0))) is not None:
                yield text[start:at], True
                start, length = at, 0
            yield text[start:], False
            context, length = text[-_LOOK_BACK:], length + len(text) - start

    def _stays_safe(self, text: str, at: int) -> bool:
        """Normalizing may change the character on the left. That starts afresh at any rarest character, and
        at any place after it where an added token ends."""
        for start in range(at - 1, max(at - _LOOK_BACK, 0) - 1, -1):
            left = normalize(self._model, text[start:at])[-1:]
            if not left or text[start] not in SCALARS or not self._is_safe(left, text[at]):
                return False
            if _UNCHANGED.match(text, start):
                return True
        return False

    def _is_safe_between(self, left: str, right: str) -> bool:
        if left not in SCALARS or right not in SCALARS or (left, right) in self._inside_tokens:
            return False
        if any(left in WHITE_SPACE or left == text[-1] or right == text[0] for text in self._peering):
            return False
        for index, step in enumerate(self._steps):
            effect = _Effect.MAY_SEE_ACROSS
            if step == SPELL_BYTES:
                left, right = to_stand_ins(left.encode())[-1], to_stand_ins(right.encode())[0]
                continue
            if step == PREFIX_SPACE and right == " ":
                continue
            if isinstance(step, Metaspace) and right == " ":
                left, right = left.replace(" ", step.marker), step.marker
                effect = _Effect.ENDS_A_PIECE if step.split else _Effect.LEAVES_IT_ALONE
            elif isinstance(step, SplitBytes):
                starts = right in to_stand_ins(step.split_bytes)
                effect = _Effect.ENDS_A_PIECE if starts else _Effect.LEAVES_IT_ALONE
            elif isinstance(step, Split):
                effect = _effect_of(step, self._model.unicode.regex, left, right)
            if effect is not _Effect.LEAVES_IT_ALONE:
                # Later steps see one piece at a time, but for one that asks which piece is the first.
                return effect is _Effect.ENDS_A_PIECE and not any(
                    isinstance(later, Metaspace) and later.prepend is PrependScheme.FIRST
                    for later in self._steps[index + 1 :]
                )
        return False


def _effect_of(step: Split, version: int, left: str, right: str) -> _Effect:
    machine = _automaton(step.pattern, version)
    if machine is None:
        return _Effect.MAY_SEE_ACROSS
    before, after = (
        next(i for i, group in enumerate(machine.groups) if side in group) for side in (left, right)
    )
    # Every search that has read the left character must die on the right one, and end as at the end of the
    # text.
    reached = {row[before] for row in machine.next} - {-1}
    if any(
        machine.next[s][after] >= 0 or machine.accepts[s][after] != machine.accepts[s][-1] for s in reached
    ):
        return _Effect.MAY_SEE_ACROSS
    # So both sides have the matches that they have together. What is left to ask is whether spans join.
    if step.behavior is Behavior.REMOVED and step.invert:
        return _Effect.ENDS_A_PIECE
    state = machine.next[0][after]
    if state < 0:
        return _Effect.MAY_SEE_ACROSS if reached else _Effect.LEAVES_IT_ALONE
    joins_a_match = Behavior.MERGED_WITH_NEXT if step.invert else Behavior.MERGED_WITH_PREVIOUS
    if step.behavior in (joins_a_match, Behavior.CONTIGUOUS) or _can_fail(machine, state):
        return _Effect.MAY_SEE_ACROSS
    return _Effect.ENDS_A_PIECE


def matches_everywhere(pattern: Pattern, version: int) -> bool:
    """Whether the pattern is sure to match at least one character at any place in any text."""
    machine = _automaton(pattern, version)
    return machine is not None and all(
        state >= 0 and not _can_fail(machine, state)
        for group, state in zip(machine.groups, machine.next[0], strict=False)
        if (group & SCALARS).edges
    )


def _can_fail(machine: Automaton, state: int) -> bool:
    """Whether some text takes a search from this state to its end with no match."""
    reached = [state]
    for current in reached:
        following = {
            to
            for to, accepts in zip(machine.next[current], machine.accepts[current], strict=True)
            if not accepts
        }
        if -1 in following:
            return True
        reached += following.difference(reached)
    return False


@lru_cache(maxsize=64)
def _automaton(pattern: Pattern, version: int) -> Automaton | None:
    """None if the pattern looks back or far ahead, or can match the empty string."""
    try:
        machine = automaton(pattern, version)
    except InexpressibleError:
        return None
    return None if any(machine.accepts[0]) else machine
