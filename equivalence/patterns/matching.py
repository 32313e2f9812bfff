"""Finds a pattern's matches, with this project's Unicode tables and the engines' rule for empty matches.

The text is rewritten as one symbol per group of characters, and `regex` runs the pattern over the symbols.
So no class, flag or anchor is left for `regex` to interpret.
"""

import time
from contextlib import suppress
from functools import cache, cached_property, lru_cache

import regex

from equivalence.errors import InexpressibleError, PatternError
from equivalence.model.pattern import Dialect, Pattern
from equivalence.patterns.bimachine import Bimachine
from equivalence.patterns.cursor import quoted_pattern
from equivalence.patterns.groups import charsets, partition, symbol_table, symbols_in
from equivalence.patterns.parser import parse
from equivalence.patterns.syntax import can_be_empty
from equivalence.patterns.writing import Writer
from equivalence.unicode.charset import CharSet

BUDGET_SECONDS = 2.0
BUDGET_SECONDS_PER_CHARACTER = 5e-5
# Backtracking can be quadratic even for a real pattern, such as DeepSeek's `\s+$` on a run of spaces. So if it is
# slow on a long text, the bimachine takes over, which gives the same matches in linear time.
LONG_TEXT = 2_000
PATIENCE_SECONDS_PER_CHARACTER = 2e-6


class Matcher:
    """Finds the matches of one pattern, with the classes of one Unicode version."""

    def __init__(self, pattern: Pattern, version: int) -> None:
        self.pattern = pattern
        self._node = node = parse(pattern, version)
        self._groups = tuple(partition(charsets(node)))
        self._table = symbol_table(self._groups)
        self._can_be_empty = can_be_empty(node)
        self._compiled = regex.compile(Writer(cache(self._spell), Dialect.PYTHON).text(node), regex.V0)

    def _spell(self, members: CharSet) -> str:
        symbols = CharSet.of(map(chr, symbols_in(members, self._groups) or [len(self._groups)]))
        return "[" + "".join(f"\\U{first:08x}-\\U{last:08x}" for first, last in symbols.ranges()) + "]"

    def spans(self, text: str) -> list[tuple[int, int]]:
        """The start and end of each match, in characters. Raises PatternError if backtracking takes too long."""
        symbols = text.translate(self._table)
        if len(text) >= LONG_TEXT:
            with suppress(TimeoutError, MemoryError):
                return self._backtrack(symbols, len(text) * PATIENCE_SECONDS_PER_CHARACTER)
            if self._linear:
                return self._linear.spans(list(map(ord, symbols)))
        budget = BUDGET_SECONDS + BUDGET_SECONDS_PER_CHARACTER * len(text)
        # Nearly every text matches at once. This first try spares reading the clock, which takes as long.
        with suppress(TimeoutError, MemoryError):
            return self._backtrack(symbols, budget / 20)
        # The timeout of `regex` runs on while other threads work. So give up only when this thread has used the time.
        started, timeout = time.thread_time(), budget
        with suppress(MemoryError):
            while time.thread_time() - started <= budget / 2:
                with suppress(TimeoutError):
                    return self._backtrack(symbols, timeout)
                timeout *= 2
        raise PatternError(
            f"The pattern {quoted_pattern(self.pattern.source)} was still backtracking after {budget:.0f} s on a "
            f"text of {len(text):,} characters. Make its repeats possessive or its alternatives distinct."
        )

    @cached_property
    def _linear(self) -> Bimachine | None:
        with suppress(InexpressibleError):
            return Bimachine(self._node, self._groups)
        return None

    def _backtrack(self, symbols: str, budget: float) -> list[tuple[int, int]]:
        if not self._can_be_empty:
            return [
                found.span() for found in self._compiled.finditer(symbols, concurrent=False, timeout=budget)
            ]
        deadline = time.monotonic() + budget
        spans: list[tuple[int, int]] = []
        at = 0
        while at <= len(symbols):
            left = max(deadline - time.monotonic(), 0)
            if not (found := self._compiled.search(symbols, at, concurrent=False, timeout=left)):
                break
            start, end = found.span()
            # An empty match that touches the match before it is skipped.
            if start < end or not spans or spans[-1][1] < end:
                spans.append((start, end))
            at = end + (start == end)
        return spans


# A diagnosis tries every single edit of a pattern, more than once.
@lru_cache(maxsize=1024)
def matcher(pattern: Pattern, version: int = 16) -> Matcher:
    """The matcher of a pattern, cached."""
    return Matcher(pattern, version)
