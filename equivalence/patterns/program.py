"""Compiles a syntax tree to the graph of instructions that a backtracking engine would follow."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from equivalence.errors import InexpressibleError
from equivalence.patterns.groups import charsets, symbols_in
from equivalence.patterns.syntax import Alternation, Atomic, Chars, Concat, Look, Node, Repeat
from equivalence.unicode.charset import CharSet

MAX_INSTRUCTIONS = 3_000
MATCH = 0


class Opcode(Enum):
    """What an instruction does."""

    MATCH = auto()
    TAKE = auto()  # one of `symbols`, then `then`
    CHOOSE = auto()  # `then`, or failing that `other`
    ENTER = auto()  # an atomic group
    LEAVE = auto()
    AHEAD = auto()  # `then`, if the instructions from `other` match here
    BEHIND = auto()  # `then`, if look-behind number `other` holds here


class Instruction(NamedTuple):
    """One step of a program. `then` and `other` are the numbers of instructions, as `Opcode` describes."""

    op: Opcode
    then: int = MATCH
    other: int = MATCH
    negated: bool = False
    symbols: frozenset[int] = frozenset()


class Program:
    """The instructions of a tree. Matching begins at `start`.

    `behinds` holds the first and last instruction of each look-behind, inner ones first.

    `owners` gives, for an instruction of a look-behind, that look-behind's last instruction.
    """

    def __init__(self, node: Node, groups: Sequence[CharSet]) -> None:
        self._symbols = {members: frozenset(symbols_in(members, groups)) for members in charsets(node)}
        self.instructions = [Instruction(Opcode.MATCH)]
        self.behinds: list[tuple[int, int]] = []
        self.owners: dict[int, int] = {}
        self.start = self._compile(node, MATCH)

    def _add(self, instruction: Instruction) -> int:
        if len(self.instructions) == MAX_INSTRUCTIONS:
            raise InexpressibleError(
                f"it has more than {MAX_INSTRUCTIONS:,} steps once its repeats are written out"
            )
        self.instructions.append(instruction)
        return len(self.instructions) - 1

    def _compile(self, node: Node, then: int) -> int:
        match node:
            case Chars(members):
                return self._add(Instruction(Opcode.TAKE, then, symbols=self._symbols[members]))
            case Concat(items):
                for item in reversed(items):
                    then = self._compile(item, then)
                return then
            case Alternation(options):
                rest = self._compile(options[-1], then)
                for option in reversed(options[:-1]):
                    rest = self._add(Instruction(Opcode.CHOOSE, self._compile(option, then), rest))
                return rest
            case Repeat():
                return self._repeat(node, then)
            case Atomic(item):
                leave = self._add(Instruction(Opcode.LEAVE, then))
                return self._add(Instruction(Opcode.ENTER, self._compile(item, leave)))
            case Look(item, False, negated):
                return self._add(Instruction(Opcode.AHEAD, then, self._compile(item, MATCH), negated))
            case Look(item, _, negated):
                last = self._add(Instruction(Opcode.MATCH))
                first = self._compile(item, last)
                if any(instruction.op is Opcode.AHEAD for instruction in self.instructions[last:]):
                    raise InexpressibleError("it looks ahead inside a look-behind")
                self.owners = dict.fromkeys(range(last, len(self.instructions)), last) | self.owners
                self.behinds.append((first, last))
                return self._add(Instruction(Opcode.BEHIND, then, len(self.behinds) - 1, negated))

    def _repeat(self, node: Repeat, then: int) -> int:
        def choice(again: int) -> Instruction:
            return (
                Instruction(Opcode.CHOOSE, then, again)
                if node.lazy
                else Instruction(Opcode.CHOOSE, again, then)
            )

        start, required = then, node.least
        if node.most is None:
            loop = self._add(Instruction(Opcode.MATCH))
            body = self._compile(node.item, loop)
            self.instructions[loop] = choice(body)
            start, required = (body, required - 1) if required else (loop, 0)
        else:
            for _ in range(node.most - node.least):
                start = self._add(choice(self._compile(node.item, start)))
        for _ in range(required):
            start = self._compile(node.item, start)
        return start

    def evaluation_order(self) -> list[int]:
        """The instructions, ordered so that each comes after those that it can reach without taking a character."""
        order: dict[int, None] = {}
        stack = list(range(len(self.instructions)))
        while stack:
            op, then, other, _, _ = self.instructions[stack[-1]]
            needs: tuple[int, ...] = () if op in (Opcode.MATCH, Opcode.TAKE) else (then,)
            if op in (Opcode.CHOOSE, Opcode.AHEAD):
                needs += (other,)
            if missing := [need for need in needs if need not in order]:
                stack += missing
            else:
                order[stack.pop()] = None
        return list(order)
