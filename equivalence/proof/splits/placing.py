"""Finds the shortest texts in which given bytes carry a given sequence of marks."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import cast

from equivalence.patterns.groups import symbol_table
from equivalence.proof.splits.marked import START, Marked, per_byte, simplest_first
from equivalence.proof.splits.utf8 import CharacterSlice, cut_edges, parts_holding

# The final stage for bytes that end inside a character. The mark after them has been checked already.
_ANSWERED = -1

_Position = tuple[int, int]  # a state of the language, and a stage of the condition
_Slot = tuple[CharacterSlice, ...]  # what may stand at one character of the text


@dataclass(frozen=True)
class MarkCondition:
    """A condition on the marks of some bytes, as a small automaton that starts at stage 0.

    `endings` gives the marks that may follow the bytes at each stage. The end of the text counts as a start.
    """

    stages: Mapping[int, Mapping[str, int]]
    endings: Mapping[int, str]

    def after(self, stage: int, label: str, part: CharacterSlice) -> int | None:
        """The stage after these bytes of a character with this label. None if their marks break the condition."""
        marks = per_byte(label, part.length)
        for mark in marks[part.first : part.stop]:
            if mark not in self.stages[stage]:
                return None
            stage = self.stages[stage][mark]
        if part.stop == part.length:
            return stage
        return _ANSWERED if marks[part.stop] in self.endings.get(stage, "") else None


class Placer:
    """Finds texts of a marked language in which given bytes meet a condition."""

    def __init__(self, language: Marked, condition: MarkCondition) -> None:
        self._language, self._condition = language, condition
        self._table = symbol_table(language.groups)
        self._anywhere = frozenset((state, 0) for state in range(len(language.moves)))
        # Most tokens have the same sequence of character groups as others, so nearly every step is cached.
        self._whole, self._partial = cache(self._whole_slot), cache(self._partial_slot)
        self._reach, self._any_ends = cache(self._reach_from), cache(self._any_ends_from)
        self._fitting = cache(self._fitting_slots)
        self._lead_out = cache(self._lead_out_from)
        self._surroundings = cache(self._surroundings_of)

    def texts(self, content: bytes) -> Iterator[str]:
        """Texts in which `content` meets the condition, the shortest first. There are none if no text does."""
        if (slots := self.slots(content)) is not None:
            head, middle, _ = cast(tuple[bytes, str, bytes], cut_edges(content))
            for start, text in self._surroundings(slots):
                start += bool(head)
                yield text[:start] + middle + text[start + len(middle) :]

    def slots(self, content: bytes) -> tuple[_Slot, ...] | None:
        """What may stand at each character that `content` touches. None if it meets the condition in no text."""
        if not content or (edges := cut_edges(content)) is None:
            return None
        head, middle, tail = edges
        return self._fitting(head, middle.translate(self._table), tail)

    def _fitting_slots(self, head: bytes, symbols: str, tail: bytes) -> tuple[_Slot, ...] | None:
        slots = (
            *([self._partial(head, bool(symbols or tail))] if head else ()),
            *map(self._whole, symbols),
            *([self._partial(tail, False)] if tail else ()),
        )
        positions = self._anywhere
        for slot in slots:
            positions = self._reach(positions, slot)
        return slots if self._any_ends(positions) else None

    def _whole_slot(self, symbol: str) -> _Slot:
        # Where a label has a mark for each byte, all of the group's members are equally long.
        character = self._language.examples[ord(symbol)]
        return (CharacterSlice(character, 0, len(character.encode()), len(character.encode())),)

    def _partial_slot(self, fragment: bytes, to_the_end: bool) -> _Slot:
        return parts_holding(fragment, self._table, to_the_end=to_the_end)

    def _steps(self, position: _Position, slot: _Slot) -> Iterator[tuple[str, _Position]]:
        state, stage = position
        for part in slot:
            for label, after in self._language.by_symbol[state].get(
                ord(self._table[ord(part.character)]), ()
            ):
                if (new_stage := self._condition.after(stage, label, part)) is not None:
                    yield part.character, (after, new_stage)

    def _reach_from(self, positions: frozenset[_Position], slot: _Slot) -> frozenset[_Position]:
        return frozenset(after for position in positions for _, after in self._steps(position, slot))

    def _any_ends_from(self, positions: frozenset[_Position]) -> bool:
        return any(self._lead_out(position) is not None for position in positions)

    def _lead_out_from(self, position: _Position) -> str | None:
        language, (state, stage) = self._language, position
        if stage == _ANSWERED:
            return language.lead_outs[state]
        marks = self._condition.endings.get(stage, "")
        if language.final[state] and START in marks:
            return ""
        texts = (
            language.examples[symbol] + language.lead_outs[after]
            for symbol, label, after in language.moves[state]
            if label[0] in marks
        )
        return min(texts, key=simplest_first, default=None)

    def _surroundings_of(self, slots: tuple[_Slot, ...]) -> list[tuple[int, str]]:
        """Texts with an example of each slot, and where in them the slots start."""
        # Lead-ins come shortest first, so the first way to reach a position is a shortest one.
        texts = {(state, 0): text for state, text in self._language.lead_ins.items()}
        for slot in slots:
            earlier, texts = texts, {}
            for position, text in earlier.items():
                for character, after in self._steps(position, slot):
                    texts.setdefault(after, text + character)
        found = {
            (len(text) - len(slots), text + lead_out)
            for position, text in texts.items()
            if (lead_out := self._lead_out(position)) is not None
        }
        return sorted(found, key=lambda each: (simplest_first(each[1]), each[0]))
