"""A pattern's text as the parser goes through it, and the places that it notes on the way.

Translation and single edits work on these places, so that the rest of a pattern stays as it was written.
"""

import re
from dataclasses import dataclass, field
from enum import Enum, auto

from equivalence.errors import PatternError
from equivalence.model.pattern import Dialect, Pattern
from equivalence.patterns.syntax import EMPTY, Chars, Node

MAX_DEPTH = 40
MAX_SETS = 1_000


class RefusedConstructError(PatternError):
    """The pattern's engine may well load it: it is only here that the construct has no exact meaning."""


class Kind(Enum):
    LITERAL = auto()
    NAMED_CLASS = auto()  # `\s`, `\p{L}`, `.`
    CLASS = auto()  # in brackets; its parts are its members
    ANCHOR = auto()
    GROUP = auto()  # its one part is its body
    REPEAT = auto()  # its parts are the item and the quantifier
    ALTERNATION = auto()  # its parts are the options


@dataclass(frozen=True)
class Site:
    kind: Kind
    start: int
    end: int
    node: Node
    flags: frozenset[str]
    parts: tuple[tuple[int, int], ...] = ()


def quoted(source: str) -> str:
    """A pattern for a message: in backquotes, cut short, with invisible characters as escapes."""
    shown = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in source[:200])
    return f"`{shown}...`" if len(source) > 200 else f"`{shown}`"


@dataclass
class Cursor:
    pattern: Pattern
    version: int
    at: int = 0
    depth: int = 0
    flags: frozenset[str] = frozenset()
    sites: list[Site] = field(default_factory=list)
    _sets: set[Chars] = field(default_factory=set)

    @property
    def dialect(self) -> Dialect:
        return self.pattern.dialect

    def peek(self, count: int = 1) -> str:
        return self.pattern.source[self.at : self.at + count]

    def since(self, start: int) -> str:
        return self.pattern.source[start : self.at]

    def take(self, text: str) -> bool:
        found = self.pattern.source.startswith(text, self.at)
        self.at += len(text) * found
        return found

    def match(self, expression: str) -> re.Match[str] | None:
        found = re.compile(expression).match(self.pattern.source, self.at)
        if found:
            self.at = found.end()
        return found

    def next(self, expected: str) -> str:
        if not (character := self.peek()):
            raise self.error(f"it ends where {expected} should come")
        self.at += 1
        return character

    def descend(self) -> None:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise self.error(f"it nests more than {MAX_DEPTH} deep")

    def note(self, kind: Kind, start: int, node: Node = EMPTY, *parts: tuple[int, int]) -> Node:
        self.sites.append(Site(kind, start, self.at, node, self.flags, parts))
        if isinstance(node, Chars):
            self._sets.add(node)
            if len(self._sets) > MAX_SETS:
                raise self.error(f"it has more than {MAX_SETS:,} different characters and classes")
        return node

    def error(self, problem: str) -> PatternError:
        return PatternError(
            f"Cannot read the pattern {quoted(self.pattern.source)} ({self.dialect} dialect) "
            f"at character {self.at}: {problem.rstrip('.')}{'' if problem.endswith('?') else '.'}"
        )

    def refusal(self, construct: str) -> PatternError:
        error = self.error(f"{construct} has no exact meaning here. Write the pattern without it")
        return RefusedConstructError(*error.args)
