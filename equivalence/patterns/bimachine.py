"""Finds a backtracking engine's matches in linear time, with two automata.

One reads the text from the left, and gives each position its *past*: which look-behinds hold there. The other reads
it from the right, and gives each position its *future*: for every instruction, whether matching from it would
succeed. Knowing both, a match takes the correct branch of each choice at once. That gives look-around of any length
and atomic groups an exact, finite meaning.

A *thread* is the instruction at which a match in progress goes on. An attempt's *outcome* is SUCCESS, or else the
number of enclosing atomic groups that it leaves before it fails. A choice tries its second branch only after
outcome 0, since leaving an atomic group discards the choices made inside it.
"""

from collections.abc import Sequence

from equivalence.patterns.program import Opcode, Program
from equivalence.patterns.states import Numbering
from equivalence.patterns.syntax import Node
from equivalence.unicode.charset import CharSet

# Building stops after this many instructions have been evaluated, or at this many states.
MAX_WORK = 4_000_000
MAX_STATES = 2_000

SUCCESS = 1_000
FAILED, ENDED = -1, -2

Outcomes = tuple[int, ...]


class Bimachine:
    """The two automata of a pattern. Past 0 is the start of the text, and future 0 is its end.

    `after[past][symbol]` is the past once `symbol` is read; `before[future][symbol]` is the future with
    `symbol` put in front. `moves[past][future][symbol][thread]` is what a match in progress does at a
    `symbol` that is followed by `future`: the thread that it becomes by taking the symbol, or ENDED before
    it, or FAILED. Thread 0 starts a match. `moves_at_end[past][thread]` is the same at the end of the text.
    """

    def __init__(self, node: Node, groups: Sequence[CharSet]) -> None:
        self._program = program = Program(node, groups)
        self._order = [(at, *program.instructions[at][:4]) for at in program.evaluation_order()]
        takes = [(at, step) for at, step in enumerate(program.instructions) if step.op is Opcode.TAKE]
        self._resumes = [program.start, *dict.fromkeys(step.then for _, step in takes)]
        self._threads = {at: thread for thread, at in enumerate(self._resumes)}
        self.symbols = range(len(groups))
        self._takers = [
            [(at, self._threads[step.then]) for at, step in takes if symbol in step.symbols]
            for symbol in self.symbols
        ]
        self._evaluated: dict[object, tuple[Outcomes, tuple[int, ...]]] = {}
        self.after: list[list[int]] = []
        self._holds: list[frozenset[int]] = []
        self._read_forwards()
        self.before: list[list[int]] = []
        self.moves: list[list[list[tuple[int, ...]]]] = [[] for _ in self.after]
        self.moves_at_end = [self._evaluate(holds, ())[1] for holds in self._holds]
        self._read_backwards()

    def spans(self, symbols: Sequence[int]) -> list[tuple[int, int]]:
        """Every match, in two passes over the text."""
        futures = [0] * (len(symbols) + 1)
        for at in reversed(range(len(symbols))):
            futures[at] = self.before[futures[at + 1]][symbols[at]]
        spans = []
        past = thread = start = 0
        for at in range(len(symbols) + 1):
            if at < len(symbols):
                moves, past = self.moves[past][futures[at + 1]][symbols[at]], self.after[past][symbols[at]]
            else:
                moves = self.moves_at_end[past]
            if thread and moves[thread] > 0:
                thread = moves[thread]
            else:
                if thread or moves[0] == ENDED:
                    spans.append((start if thread else at, at))
                thread, start = max(moves[0], 0), at
        return spans

    def _limit(self, work_per_symbol: int) -> int:
        return min(MAX_STATES, MAX_WORK // (len(self.symbols) * work_per_symbol))

    def _read_forwards(self) -> None:
        instructions = self._program.instructions
        pasts = Numbering(self._settle(()), self._limit(len(instructions) * 4))
        for waiting, holds in pasts:
            self._holds.append(holds)
            taken = (
                [instructions[at].then for at in waiting if symbol in instructions[at].symbols]
                for symbol in self.symbols
            )
            self.after.append([pasts.number(self._settle(reached)) for reached in taken])

    def _settle(self, reached: Sequence[int]) -> tuple[frozenset[int], frozenset[int]]:
        """The instructions of look-behinds that wait for a character, and the look-behinds that hold."""
        instructions = self._program.instructions
        seen: set[int] = set()
        holds: set[int] = set()
        for number, (first, last) in enumerate(self._program.behinds):
            stack = [first, *(at for at in reached if self._program.owners[at] == last)]
            while stack:
                if (at := stack.pop()) not in seen:
                    seen.add(at)
                    op, then, other, negated, _ = instructions[at]
                    if op is Opcode.CHOOSE:
                        stack += [then, other]
                    elif op is Opcode.BEHIND and (other in holds) != negated:
                        stack.append(then)
            if last in seen:
                holds.add(number)
        return frozenset(at for at in seen if instructions[at].op is Opcode.TAKE), frozenset(holds)

    def _read_backwards(self) -> None:
        at_end = tuple(self._evaluate(holds, ())[0] for holds in self._holds)
        futures = Numbering(at_end, self._limit(len(self._order) * len(self.after)))
        for future in futures:
            columns = []
            for past, holds in enumerate(self._holds):
                results = []
                for takers, after in zip(self._takers, self.after[past], strict=True):
                    later = future[after]
                    taken = tuple((at, later[thread]) for at, thread in takers if later[thread])
                    results.append(self._evaluate(holds, taken))
                columns.append([outcomes for outcomes, _ in results])
                self.moves[past].append([moves for _, moves in results])
            self.before.append([futures.number(earlier) for earlier in zip(*columns, strict=True)])

    def _evaluate(
        self, holds: frozenset[int], taken: tuple[tuple[int, int], ...]
    ) -> tuple[Outcomes, tuple[int, ...]]:
        """Each thread's outcome and move at one position, given the outcomes of taking its character."""
        if known := self._evaluated.get((holds, taken)):
            return known
        outcomes, moves = [0] * len(self._order), [FAILED] * len(self._order)
        for at, outcome in taken:
            outcomes[at] = outcome
        for at, op, then, other, negated in self._order:
            if op is Opcode.TAKE:
                moves[at] = self._threads[then]
            elif op is Opcode.CHOOSE:
                branch = then if outcomes[then] else other
                outcomes[at], moves[at] = outcomes[branch], moves[branch]
            elif op is Opcode.MATCH:
                outcomes[at], moves[at] = SUCCESS, ENDED
            elif op in (Opcode.ENTER, Opcode.LEAVE):
                shift = 0 if outcomes[then] == SUCCESS else 1 if op is Opcode.LEAVE else -1
                outcomes[at], moves[at] = max(outcomes[then] + shift, 0), moves[then]
            elif (outcomes[other] == SUCCESS if op is Opcode.AHEAD else other in holds) != negated:
                outcomes[at], moves[at] = outcomes[then], moves[then]
        result = self._evaluated[holds, taken] = (
            tuple(outcomes[at] for at in self._resumes),
            tuple(moves[at] if outcomes[at] == SUCCESS else FAILED for at in self._resumes),
        )
        return result
