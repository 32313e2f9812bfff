"""Makes every single edit of a pattern.

These mutants measure the suite's power, and serve as guesses at a port's mistake. Edits are made in the source text, so
a mutant reads like the pattern that it came from.
"""

import re
from collections.abc import Iterator

from equivalence.errors import PatternError
from equivalence.model.pattern import Dialect, Pattern
from equivalence.patterns.cursor import Kind, Site, quoted_pattern
from equivalence.patterns.parser import parse, sites
from equivalence.patterns.syntax import Chars
from equivalence.patterns.writing import character_text, quantifier

_CONFUSED = {
    r"\s": (r"[ \t\n\r\f\v]", r"\p{Z}", " "),
    r"\S": (r"[^ \t\n\r\f\v]", r"\P{Z}", "[^ ]"),
    r"\d": ("[0-9]", r"\p{N}"),
    r"\w": ("[0-9A-Z_a-z]", r"\p{L}"),
    r"\p{L}": ("[A-Za-z]", r"\p{Alphabetic}", r"[\p{Lu}\p{Ll}\p{Lo}]"),
    r"\p{Lu}": ("[A-Z]", r"\p{Uppercase}"),
    r"\p{Ll}": ("[a-z]", r"\p{Lowercase}"),
    r"\p{M}": (r"\p{Mn}",),
    r"\p{N}": ("[0-9]", r"\p{Nd}"),
    r"\p{P}": (r"[\p{P}\p{S}]",),
    ".": (r"[\s\S]",),
}
_ADDED = (r"\p{L}", r"\p{N}", r"\p{M}", r"\s", r"\r", r"\n", " ", "_", "/", "'")
_OTHER_ANCHORS = {"$": ("(?m:$)", r"\z"), "^": ("(?m:^)", r"\A"), r"\b": (r"\B",), r"\B": (r"\b",)}
_OPPOSITE_LOOKS = {"(?=": "(?!", "(?!": "(?=", "(?<=": "(?<!", "(?<!": "(?<="}


def single_edits(pattern: Pattern, version: int = 16) -> Iterator[tuple[str, Pattern]]:
    """Yields each edit in words, with the edited pattern. All have different trees, but some match the same text."""
    source = pattern.source
    seen = {parse(pattern, version)}
    noted = sites(pattern, version)
    for site in noted:
        where = _place(source, site, noted)
        for what, text in _edits(pattern, site, noted):
            mutant = Pattern(source[: site.start] + text + source[site.end :], pattern.dialect)
            try:
                node = parse(mutant, version)
            except PatternError:
                continue
            if node not in seen:
                seen.add(node)
                yield what + where, mutant


def _place(source: str, site: Site, noted: tuple[Site, ...]) -> str:
    """Words that give the position of a construct, if the pattern has the same text more than once."""
    text = source[site.start : site.end]
    twins = [other for other in noted if other.kind is site.kind and source[other.start : other.end] == text]
    return f" at character {site.start + 1}" if len(twins) > 1 else ""


def _edits(pattern: Pattern, site: Site, noted: tuple[Site, ...]) -> Iterator[tuple[str, str]]:
    text = pattern.source[site.start : site.end]
    parts = [pattern.source[start:end] for start, end in site.parts]
    if site.kind is Kind.ALTERNATION:
        yield from _alternation_edits(parts)
        return
    repeated = any(other.kind is Kind.REPEAT and other.parts[0] == (site.start, site.end) for other in noted)
    respelt = list(_respellings(pattern, site, text, parts))
    if not repeated:
        yield f"{quoted_pattern(text)} left out", ""
        if isinstance(site.node, Chars):
            respelt += [text + "?", text + "+"]
    for other in respelt:
        yield f"{quoted_pattern(text)} written as {quoted_pattern(other)}", other


def _alternation_edits(options: list[str]) -> Iterator[tuple[str, str]]:
    for index, option in enumerate(options):
        before, after = options[:index], options[index + 1 :]
        yield f"the alternative {quoted_pattern(option)} left out", "|".join(before + after)
        if after:
            swapped = [*before, after[0], option, *after[1:]]
            yield (
                f"the alternatives {quoted_pattern(option)} and {quoted_pattern(after[0])} swapped",
                "|".join(swapped),
            )


def _respellings(pattern: Pattern, site: Site, text: str, parts: list[str]) -> Iterator[str]:
    match site.kind:
        case Kind.LITERAL:
            yield from _literal_edits(text, pattern.dialect)
        case Kind.NAMED_CLASS:
            yield from _class_swaps(text)
        case Kind.CLASS:
            yield from _bracket_edits(site, text)
        case Kind.ANCHOR:
            yield from _OTHER_ANCHORS.get(text, ())
        case Kind.REPEAT:
            yield from (parts[0] + other for other in _quantifier_edits(parts[1]))
        case Kind.GROUP:
            opening = text[: site.parts[0][0] - site.start]
            if opening in _OPPOSITE_LOOKS:
                yield f"{_OPPOSITE_LOOKS[opening]}{parts[0]})"
            elif opening != "(":
                yield f"(?{'i' * (opening == '(?:')}:{parts[0]})"
    if "i" in site.flags and isinstance(site.node, Chars):
        yield f"(?-i:{text})"


def _literal_edits(text: str, dialect: Dialect) -> Iterator[str]:
    yield from {" ": (r"\s",), "'": (r"['\u2019]",)}.get(text, ())
    if len(text) == 1:
        yield character_text(chr(ord(text) ^ 1), dialect)
        if text.isascii() and text.isalpha():
            yield f"[{text}{text.swapcase()}]"


def _class_swaps(text: str) -> Iterator[str]:
    yield from _CONFUSED.get(text, ())
    if re.match(r"\\[sdwhpSDWHP]", text):
        yield text[:2].swapcase() + text[2:]


def _bracket_edits(site: Site, text: str) -> Iterator[str]:
    yield "[" + text[2:] if text.startswith("[^") else "[^" + text[1:]
    for start, end in site.parts:
        before, member, after = (
            text[: start - site.start],
            text[start - site.start : end - site.start],
            text[end - site.start :],
        )
        if len(site.parts) > 1:
            yield before + after
        for other in _class_swaps(member) if member != "." else ():
            if not other.startswith("[^"):
                yield before + other.removeprefix("[").removesuffix("]") + after
    yield from (f"{text[:-1]}{member}]" for member in _ADDED)


def _quantifier_edits(text: str) -> Iterator[str]:
    found = re.fullmatch(r"([?*+]|\{(\d*),?(\d*)\})(.?)", text)
    assert found
    bounds, kind = found[1], found[4]
    yield from (bounds + other for other in ("", "?", "+"))
    yield ""
    if not bounds.startswith("{"):
        yield from (other + kind for other in "?*+")
        yield from {"?": ("{0,2}",), "+": ("{2,}",), "*": ()}[bounds]
        return
    least = int(found[2] or 0)
    most = int(found[3]) if found[3] else None if "," in bounds else least
    nearby = [(least - 1, most), (least + 1, most), (least, None)]
    nearby += [(least, least + 1)] if most is None else [(least, most - 1), (least, most + 1)]
    yield from (quantifier(*other) + kind for other in nearby if other[0] >= 0 and other[1] != -1)
