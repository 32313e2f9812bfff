"""Writes a syntax tree as the text of a pattern."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from equivalence.errors import InexpressibleError, PatternError
from equivalence.model.pattern import Dialect, Pattern
from equivalence.patterns.dialects import ATOMIC, ENGINES
from equivalence.patterns.parser import parse
from equivalence.patterns.syntax import (
    SHORT_QUANTIFIERS,
    TEXT_END,
    TEXT_START,
    Alternation,
    Atomic,
    Chars,
    Concat,
    Look,
    Node,
    Repeat,
    literal,
)
from equivalence.unicode import tables
from equivalence.unicode.charset import SCALARS, CharSet

_CONTROLS = {"\t": r"\t", "\n": r"\n", "\r": r"\r"}


def quantifier(least: int, most: int | None) -> str:
    """The shortest quantifier for these bounds, such as `+` or `{1,3}`."""
    counted = f"{{{least}}}" if least == most else f"{{{least},{'' if most is None else most}}}"
    return next((sign for sign, bounds in SHORT_QUANTIFIERS.items() if bounds == (least, most)), counted)


@dataclass(frozen=True)
class Writer:
    """Writes a tree with the constructs that all dialects read alike. `spell` writes a set of characters."""

    spell: Callable[[CharSet], str]
    dialect: Dialect

    def text(self, node: Node) -> str:
        """The pattern text of a tree."""
        match node:
            case Chars(members):
                return self.spell(members)
            case Concat(items):
                return "".join(self._grouped(item, isinstance(item, Alternation)) for item in items)
            case Alternation(options):
                return "|".join(map(self.text, options))
            case Repeat(item, least, most, lazy):
                return self._grouped(item, not isinstance(item, Chars)) + quantifier(least, most) + "?" * lazy
            case Atomic(item):
                return f"(?>{self.text(item)})"
            case Look() if node in (TEXT_START, TEXT_END):
                start, end = {Dialect.JAVASCRIPT: "^$", Dialect.PYTHON: (r"\A", r"\Z")}.get(
                    self.dialect, (r"\A", r"\z")
                )
                return start if node.behind else end
            case Look(item, behind, negated):
                return f"(?{'<' * behind}{'!' if negated else '='}{self.text(item)})"

    def _grouped(self, node: Node, needed: bool) -> str:
        return f"(?:{self.text(node)})" if needed else self.text(node)


def character_text(character: str, dialect: Dialect, *, bracketed: bool = False) -> str:
    """One character as it is written in that dialect, inside brackets or outside."""
    code = ord(character)
    if character in (r"\[]^-" if bracketed else r"\[]^$.|?*+(){}"):
        return "\\" + character
    if " " <= character <= "~" and not (bracketed and character in "&~:"):
        return character
    if character in _CONTROLS:
        return _CONTROLS[character]
    if dialect in ENGINES | {Dialect.RE2}:
        return f"\\x{{{code:X}}}"
    if code <= 0xFFFF:
        return f"\\u{code:04X}"
    return f"\\u{{{code:X}}}" if dialect is Dialect.JAVASCRIPT else f"\\U{code:08X}"


@cache
def _named_sets(dialect: Dialect, version: int) -> list[tuple[str, CharSet]]:
    """The classes that have a name, larger ones first, so that `\\p{L}` is chosen before its five parts."""
    names = [r"\s", *(rf"\p{{{name}}}" for name in (*"LMNPS", *tables.CATEGORIES) if name[0] not in "CZ")]
    nodes = [(name, parse(Pattern(name, dialect), version)) for name in names]
    return [(name, node.members) for name, node in nodes if isinstance(node, Chars) and len(node.members) > 4]


def _members_text(members: CharSet, dialect: Dialect, version: int) -> list[str]:
    parts, rest = [], members
    for name, named in _named_sets(dialect, version) if len(members) > 4 else ():
        if chr(named.edges[0]) in rest and not named - members:
            parts.append(name)
            rest -= named
    for first, last in rest.ranges():
        ends = [character_text(chr(code), dialect, bracketed=True) for code in sorted({first, last})]
        parts.append(("-" if last > first + 1 else "").join(ends))
    return parts


def set_text(members: CharSet, dialect: Dialect, version: int) -> str:
    """A class, or a single character, that matches exactly `members`."""
    if len(members) == 1:
        return character_text(chr(members.edges[0]), dialect)
    if not members or members == SCALARS:
        return r"[\s\S]" if members else r"[^\s\S]"
    negated = "\U0010ffff" in members
    parts = _members_text(SCALARS - members if negated else members, dialect, version)
    if len(parts) == 1 and re.fullmatch(r"\\s|\\p\{\w+\}", parts[0]):
        return parts[0][:2].upper() + parts[0][2:] if negated else parts[0]
    return f"[{'^' * negated}{''.join(parts)}]"


def write(node: Node, dialect: Dialect, version: int = 16) -> Pattern:
    """A pattern that means `node` in `dialect`. One for either release of tokenizers means the same in both."""
    if dialect is Dialect.LITERAL:
        items = node.items if isinstance(node, Concat) else (node,)
        text = "".join(
            chr(item.members.edges[0]) for item in items if isinstance(item, Chars) and item.members
        )
        if literal(text) != node:
            raise InexpressibleError(
                "A plain string cannot express a pattern with classes, choices or repeats."
            )
        return Pattern(text, dialect)
    try:
        pattern = Pattern(
            Writer(lambda members: set_text(members, dialect, version), dialect).text(node), dialect
        )
        if parse(pattern, version) != node and dialect not in ATOMIC - {Dialect.DOTNET}:
            raise InexpressibleError(f"The {dialect} dialect would read this pattern in another way.")
    except PatternError as error:
        raise InexpressibleError(f"The {dialect} dialect cannot express this pattern. {error}") from error
    return pattern
