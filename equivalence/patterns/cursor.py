"""The parser's position in a pattern, and the place of each construct that it has read.

Translation and single edits change only such places, so the rest of a pattern stays as it was written.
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
    """A construct that this project cannot model exactly. The pattern's own engine may accept it."""


class Kind(Enum):
    """The kind of a construct in a pattern."""

    LITERAL = auto()
    NAMED_CLASS = auto()  # `\s`, `\p{L}`, `.`
    CLASS = auto()  # in brackets; its parts are its members
    ANCHOR = auto()
    GROUP = auto()  # its one part is its body
    REPEAT = auto()  # its parts are the item and the quantifier
    ALTERNATION = auto()  # its parts are the options


@dataclass(frozen=True)
class Site:
    """One construct of a pattern: its place in the text, its tree, the flags in force, and its parts' places."""

    kind: Kind
    start: int
    end: int
    node: Node
    flags: frozenset[str]
    parts: tuple[tuple[int, int], ...] = ()


def quoted_pattern(source: str) -> str:
    """A pattern for a message: in backquotes, cut short, with invisible characters as escapes."""
    shown = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in source[:200])
    return f"`{shown}...`" if len(source) > 200 else f"`{shown}`"


@dataclass
class Cursor:
    """The state of the parser: its position in the pattern, the flags in force, and the sites found so far."""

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
        """The next characters, without moving past them."""
        return self.pattern.source[self.at : self.at + count]

    def since(self, start: int) -> str:
        """The text from `start` to the current position."""
        return self.pattern.source[start : self.at]

    def take(self, text: str) -> bool:
        """Moves past `text` if it comes next, and returns whether it did."""
        found = self.pattern.source.startswith(text, self.at)
        self.at += len(text) * found
        return found

    def match(self, expression: str) -> re.Match[str] | None:
        """Moves past a match of the regex if one comes next, and returns it."""
        found = re.compile(expression).match(self.pattern.source, self.at)
        if found:
            self.at = found.end()
        return found

    def next(self, expected: str) -> str:
        """Reads one character. If the pattern has ended, the error says that `expected` should come."""
        if not (character := self.peek()):
            raise self.error(f"it ends where {expected} should come")
        self.at += 1
        return character

    def descend(self) -> None:
        """Enters a group or a class. Raises PatternError past the limit on nesting."""
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise self.error(f"it nests more than {MAX_DEPTH} deep")

    def note(self, kind: Kind, start: int, node: Node = EMPTY, *parts: tuple[int, int]) -> Node:
        """Records the construct from `start` to the current position, and returns its tree."""
        self.sites.append(Site(kind, start, self.at, node, self.flags, parts))
        if isinstance(node, Chars):
            self._sets.add(node)
            if len(self._sets) > MAX_SETS:
                raise self.error(f"it has more than {MAX_SETS:,} different characters and classes")
        return node

    def error(self, problem: str) -> PatternError:
        """The error for a malformed pattern, at the current position."""
        return PatternError(
            f"Cannot read the pattern {quoted_pattern(self.pattern.source)} ({self.dialect} dialect) "
            f"at character {self.at}: {problem.rstrip('.')}{'' if problem.endswith('?') else '.'}"
        )

    def refusal(self, construct: str) -> PatternError:
        """The error for a construct that this project cannot model exactly."""
        error = self.error(f"{construct} has no exact meaning here. Write the pattern without it")
        return RefusedConstructError(*error.args)
