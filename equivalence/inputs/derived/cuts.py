"""Finds the places where a text can be cut without changing its tokens.

A cut is safe if the ids of the two sides, joined, are those of the whole, whatever else the text holds and
whether or not special tokens are recognised. That is decided from the characters around it, stage by stage:

1. Every normalizer must work on single characters or be a normal form, and the right side must start with a
   character that none of them changes or combines. Then normalizing the sides apart gives the same text. A model whose
   only normalizer is BERT's or Precompiled is cut between a plain character and one that becomes a space.
2. No added token may lie across the cut, look across it, or take whitespace from across it.
3. Some pre-tokenizer must end a piece there, and no step up to that one may see across it.

A cut that cannot be shown to be safe is not made. A model that does not split has no safe cuts. That includes
every SentencePiece model: each side would get a dummy prefix, and Unigram's rounding depends on all the text before.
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
from equivalence.reference.added import searched_text
from equivalence.reference.character_map import character_map
from equivalence.reference.normalize import normalize
from equivalence.reference.split import PREFIX_SPACE, SPELL_BYTES, Splitter
from equivalence.unicode.charset import SCALARS
from equivalence.unicode.graphemes import grapheme_spans
from equivalence.unicode.tables import WHITE_SPACE

_LOCAL_NORMALIZERS = (normalizers.Normalize, normalizers.Lowercase, normalizers.StripAccents)
# Characters that normalizing never changes: the space, the line feed and the ideographs of Unicode 1.1. None has
# a case or a decomposition, or composes with a neighbour.
_UNCHANGED = re.compile("[ \n\u4e00-\u9fa5]")
# Common characters that are normalized alike whatever comes before them, unless that joins their grapheme cluster.
_PLAIN = re.compile("[!-~\u0410-\u044f\u3001\u3002\u4e00-\u9fa5]")
_ANY = re.compile(".", re.DOTALL)
_LOOK_BACK = 64


class _Effect(Enum):
    """What one pre-tokenizer does at the place of a cut."""

    ENDS_A_PIECE = auto()
    LEAVES_IT_ALONE = auto()
    MAY_SEE_ACROSS = auto()


class Cuts:
    """Finds the safe cuts of texts under one model. They are also safe under each of `others` that has any."""

    def __init__(self, model: Model, others: Iterable[Model] = ()) -> None:
        self._others = [cuts for cuts in map(Cuts, others) if cuts._possible]
        self._model = model
        self._steps = Splitter(model).plan
        spellings = [(searched_text(model, token), token) for token in model.added_tokens if token.content]
        self._inside_tokens = {pair for content, _ in spellings for pair in pairwise(content)}
        self._tokens_that_look_around = [
            text for text, token in spellings if token.single_word or token.lstrip or token.rstrip
        ]
        self._only_before_spaces = _is_cut_before_spaces(model)
        self._possible: bool = (
            (
                self._only_before_spaces
                or all(isinstance(step, _LOCAL_NORMALIZERS) for step in model.normalizers)
            )
            and all(content for content, _ in spellings)
            and any(step not in (PREFIX_SPACE, SPELL_BYTES) for step in self._steps)
        )
        self._is_safe = lru_cache(maxsize=1 << 14)(self._is_safe_between)

    def first(self, text: str, start: int) -> int | None:
        """The position of the first safe cut at or after `start` that has text on both sides, or None."""
        if not self._possible:
            return None
        every = [self, *self._others]
        normalized = any(cuts._model.normalizers for cuts in every)
        for match in (_UNCHANGED if normalized else _ANY).finditer(text, max(start, 1)):
            if all(cuts._allows(text, match.start()) for cuts in every):
                return match.start()
        return None

    def chunks(self, blocks: Iterable[str], size: int) -> Iterator[tuple[str, bool]]:
        """Divides a text that arrives in blocks into chunks. Yields each stretch of text, and whether it ends a
        chunk.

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

    def _allows(self, text: str, at: int) -> bool:
        safe = self._is_safe(text[at - 1], text[at])
        if self._only_before_spaces:
            return safe and self._is_safe_before_space(text, at)
        return safe and (not self._model.normalizers or self._stays_safe(text, at))

    def _is_safe_before_space(self, text: str, at: int) -> bool:
        """Whether the cut is safe after normalizing, and lies between a plain character and what becomes a space."""
        model = self._model
        if at < 2 or text[at] not in " \n" or not _PLAIN.match(text, at - 1):
            return False
        if len([*grapheme_spans(text[at - 2 : at + 1], model.unicode.graphemes)]) < 3:
            return False
        left = normalize(model, text[at - 1])[-1:]
        return bool(left) and normalize(model, text[at]) == " " and self._is_safe(left, " ")

    def _stays_safe(self, text: str, at: int) -> bool:
        """Whether the cut is still safe after normalizing, which may change the character on its left.

        Normalizing starts afresh at an `_UNCHANGED` character, and wherever an added token ends. So every start is
        tried, back to the nearest such character.
        """
        for start in range(at - 1, max(at - _LOOK_BACK, 0) - 1, -1):
            left = normalize(self._model, text[start:at])[-1:]
            if not left or text[start] not in SCALARS or not self._is_safe(left, text[at]):
                return False
            if _UNCHANGED.match(text, start):
                return True
        return False

    def _is_safe_between(self, left: str, right: str) -> bool:
        """Whether the added tokens and the pre-tokenizers allow a cut between these two characters."""
        if left not in SCALARS or right not in SCALARS or (left, right) in self._inside_tokens:
            return False
        if any(
            left in WHITE_SPACE or left == text[-1] or right == text[0]
            for text in self._tokens_that_look_around
        ):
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
                # Later steps see one piece at a time. Only Metaspace may also ask whether its piece is the first.
                return effect is _Effect.ENDS_A_PIECE and not any(
                    isinstance(later, Metaspace) and later.prepend is PrependScheme.FIRST
                    for later in self._steps[index + 1 :]
                )
        return False


def _is_cut_before_spaces(model: Model) -> bool:
    """Whether the model's only normalizer is BERT's, or Precompiled with no rule that starts with a space."""
    match model.normalizers:
        case (normalizers.Bert(),):
            return True
        case (normalizers.Precompiled(stored),):
            rules = character_map(stored)
            return all(byte != ord(" ") for byte, _, _ in rules.children.get(rules.root, ()))
    return False


def _effect_of(step: Split, version: int, left: str, right: str) -> _Effect:
    """What a Split does between these two characters, in every text."""
    machine = _automaton(step.pattern, version)
    if machine is None:
        return _Effect.MAY_SEE_ACROSS
    before, after = (
        next(i for i, group in enumerate(machine.groups) if side in group) for side in (left, right)
    )
    # Every search that has read the left character must stop at the right one, and must match there exactly if it
    # would at the end of the text.
    reached = {row[before] for row in machine.next} - {-1}
    if any(
        machine.next[s][after] >= 0 or machine.accepts[s][after] != machine.accepts[s][-1] for s in reached
    ):
        return _Effect.MAY_SEE_ACROSS
    # Now the two sides have the same matches apart as together. It remains to see whether the step joins them.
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
    """The pattern's automaton, or None if it looks back or far ahead, or can match the empty string."""
    try:
        machine = automaton(pattern, version)
    except InexpressibleError:
        return None
    return None if any(machine.accepts[0]) else machine
