"""Moves a pattern to another dialect, changing as little of its text as possible.

Each construct that the target reads differently is rewritten. Then every change that makes no difference to
the matches is undone: `\\s++$` can stay, since no newline follows all the whitespace.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from equivalence.errors import InexpressibleError, PatternError
from equivalence.model.pattern import Dialect, Pattern
from equivalence.patterns.automata import automaton_over
from equivalence.patterns.cursor import Kind, Site, quoted_pattern
from equivalence.patterns.dialects import POSSESSIVE, TOKENIZER_JSON
from equivalence.patterns.groups import charsets, partition
from equivalence.patterns.parser import parse, sites
from equivalence.patterns.syntax import Alternation, Atomic, Chars, Node, Repeat
from equivalence.patterns.writing import quantifier, write
from equivalence.unicode.edits import Edit, with_edits

# How many changes are tried for undoing. Each attempt builds an automaton.
_MAX_ATTEMPTS = 24

# The edits that rewrite one construct.
Change = tuple[Edit, ...]


@dataclass(frozen=True)
class _Goal:
    """The matches that the translation must have in each of the dialects in `readers`."""

    node: Node
    readers: tuple[Dialect, ...]
    version: int

    def is_met_by(self, source: str) -> bool:
        try:
            trees = {parse(Pattern(source, reader), self.version) for reader in self.readers}
            for tree in trees - {self.node}:
                groups = partition(charsets(tree) + charsets(self.node))
                if automaton_over(tree, groups) != automaton_over(self.node, groups):
                    return False
        except (PatternError, InexpressibleError):
            return False
        return True


@lru_cache(maxsize=256)
def translate(pattern: Pattern, dialect: Dialect, version: int = 16) -> Pattern:
    """A pattern with the same matches in `dialect`. One for either release of tokenizers is made to suit both.

    Raises InexpressibleError if there is none.
    """
    node = parse(pattern, version)
    if dialect is pattern.dialect:
        return pattern
    if Dialect.LITERAL not in (dialect, pattern.dialect):
        goal = _Goal(
            node, tuple(sorted(TOKENIZER_JSON)) if dialect in TOKENIZER_JSON else (dialect,), version
        )
        if goal.is_met_by(pattern.source):
            return Pattern(pattern.source, dialect)
        if (source := _respell(pattern, goal)) is not None:
            return Pattern(source, dialect)
    try:
        return write(node, dialect, version)
    except InexpressibleError as error:
        raise InexpressibleError(
            f"Cannot translate the pattern {quoted_pattern(pattern.source)}. {error}"
        ) from None


def _respell(pattern: Pattern, goal: _Goal) -> str | None:
    try:
        choices = [
            choice
            for site in _outermost(sites(pattern, goal.version))
            if (choice := _changes(pattern, site, goal))
        ]
    except InexpressibleError:
        return None
    chosen = [choice[-1] for choice in choices]
    met = goal.is_met_by(_apply(pattern.source, chosen))
    for index, choice in enumerate(choices[:_MAX_ATTEMPTS]):
        for smaller in ((), *choice[:-1]):
            attempt = [*chosen[:index], smaller, *chosen[index + 1 :]]
            if goal.is_met_by(_apply(pattern.source, attempt)):
                chosen, met = attempt, True
                break
    return _apply(pattern.source, chosen) if met else None


def _outermost(noted: Sequence[Site]) -> Iterator[Site]:
    """The sites, without the classes that are nested in another class."""
    class_start = None
    for site in reversed(noted):
        if class_start is None or site.start < class_start:
            yield site
            class_start = site.start if site.kind is Kind.CLASS else None


def _changes(pattern: Pattern, site: Site, goal: _Goal) -> list[Change]:
    """The ways to rewrite one construct, with the one most likely to be exact last. Empty if it can stay."""
    if site.kind is Kind.REPEAT:
        return _repeat_changes(pattern, site, goal)
    if site.kind in (Kind.GROUP, Kind.ALTERNATION):
        return []
    flags = "".join(sorted(site.flags))
    text = pattern.source[site.start : site.end]
    try:
        readings = {parse(Pattern(f"(?{flags}:{text})", reader), goal.version) for reader in goal.readers}
    except PatternError:
        readings = set()
    if readings == {site.node}:
        return []
    text = write(site.node, goal.readers[0], goal.version).source
    if "i" in flags and isinstance(site.node, Chars):
        text = f"(?-i:{text})"
    elif isinstance(site.node, Alternation):
        text = f"(?:{text})"
    return [((site.start, site.end, text),)]


def _repeat_changes(pattern: Pattern, site: Site, goal: _Goal) -> list[Change]:
    start, end = site.parts[1]
    text = pattern.source[start:end]
    counted = text.startswith("{")
    if len(text) > 1 and text.endswith("+") and (counted or goal.readers[0] not in POSSESSIVE):
        opening, closing = ("(?>", ")") if isinstance(site.node, Atomic) else ("(?:", ")+")
        plain, grouped = ((end - 1, end, ""),), ((site.start, site.start, opening), (end - 1, end, closing))
        return (
            [plain, grouped] if goal.readers[0] not in (Dialect.JAVASCRIPT, Dialect.RE2) else [grouped, plain]
        )
    if counted and text.endswith("?") and isinstance(site.node, Repeat) and not site.node.lazy:
        if pattern.dialect is Dialect.ONIGURUMA and "," not in text:
            return [((site.start, site.start, "(?:"), (end - 1, end, ")?"))]
        return [((start, end, quantifier(site.node.least, site.node.most)),)]
    return []


def _apply(source: str, changes: Sequence[Change]) -> str:
    return with_edits(source, sorted(edit for change in changes for edit in change))
