"""What each dialect means by an anchor, by `.`, and by `\\s`, `\\d`, `\\w` and `\\h`."""

from functools import cache

from equivalence.model.pattern import Dialect
from equivalence.patterns.cursor import Cursor
from equivalence.patterns.groups import complement
from equivalence.patterns.syntax import (
    ANY,
    TEXT_END,
    TEXT_START,
    Alternation,
    Chars,
    Concat,
    Look,
    Node,
    Repeat,
)
from equivalence.unicode import tables
from equivalence.unicode.charset import CharSet

FANCY = frozenset({Dialect.TIKTOKEN, Dialect.TOKENIZERS})
TOKENIZER_JSON = frozenset({Dialect.TOKENIZERS, Dialect.ONIGURUMA})
ENGINES = FANCY | TOKENIZER_JSON
ASCII_CLASSES = frozenset({Dialect.JAVASCRIPT, Dialect.RE2})
POSSESSIVE = ENGINES | {Dialect.PYTHON}
ATOMIC = POSSESSIVE | {Dialect.DOTNET}

FLAGS = {
    Dialect.TIKTOKEN: "imsx",
    Dialect.TOKENIZERS: "imsx",
    Dialect.ONIGURUMA: "imx",
    Dialect.PYTHON: "imsx",
    Dialect.JAVASCRIPT: "ims",
    Dialect.RE2: "ims",
    Dialect.DOTNET: "imsx",
}


def ascii_set(ranges: str) -> CharSet:
    """The set of these ranges, each given as two characters: `"09af"` is `[0-9a-f]`."""
    return CharSet.of_ranges(zip(map(ord, ranges[::2]), map(ord, ranges[1::2]), strict=True))


ASCII_WORD = ascii_set("09AZ__az")
HEX_DIGITS = ascii_set("09AFaf")
_NEWLINE = CharSet.of("\n")
_JAVASCRIPT_NEWLINES = CharSet.of("\n\r\u2028\u2029")
_JOINERS = CharSet.of("\u200c\u200d")
# Outside brackets Oniguruma takes Latin-1 from a table of its own, in which these are word characters.
_LATIN_1_NUMBERS = CharSet.of("²³¹¼½¾")


def named_class(cursor: Cursor, letter: str, *, bracketed: bool) -> CharSet:
    """The set of `\\s`, `\\d`, `\\w` or `\\h`, before any case folding."""
    dialect = cursor.dialect
    match letter:
        case "s" if dialect is Dialect.RE2:
            return CharSet.of("\t\n\f\r ")
        case "s" if dialect is Dialect.JAVASCRIPT:
            return tables.WHITE_SPACE ^ CharSet.of("\x85\ufeff")
        case "s":
            return tables.WHITE_SPACE
        case "d":
            return ascii_set("09") if dialect in ASCII_CLASSES else tables.category("Nd", cursor.version)
        case "w" if dialect in ASCII_CLASSES:
            return ASCII_WORD
        case "w" if dialect in TOKENIZER_JSON:
            return _oniguruma_word(cursor.version, bracketed=bracketed)
        case "w" if dialect is not Dialect.DOTNET:
            return tables.word(cursor.version)
        case "h" if dialect in ENGINES:
            return HEX_DIGITS
        case "h" if dialect is Dialect.PYTHON:
            return tables.category("Zs", cursor.version) | CharSet.of("\t")
    raise cursor.refusal(f"the class `\\{letter}`")


@cache
def _oniguruma_word(version: int, *, bracketed: bool) -> CharSet:
    word = tables.word(version) - _JOINERS
    return word if bracketed else word | _LATIN_1_NUMBERS


def _within_line(cursor: Cursor) -> Chars:
    return Chars(complement(_JAVASCRIPT_NEWLINES if cursor.dialect is Dialect.JAVASCRIPT else _NEWLINE))


def dot(cursor: Cursor) -> Chars:
    """What `.` matches under the flags in force."""
    flag = "m" if cursor.dialect is Dialect.ONIGURUMA else "s"
    return ANY if flag in cursor.flags else _within_line(cursor)


def anchor(cursor: Cursor, text: str) -> Node:
    """The look-around that an anchor such as `^` or `\\b` stands for, in this dialect and under these flags."""
    dialect = cursor.dialect
    by_line = "m" in cursor.flags or dialect in TOKENIZER_JSON
    line_start = Look(_within_line(cursor), behind=True, negated=True)
    before_last_newline = Look(Concat((Repeat(Chars(_NEWLINE), 0, 1), TEXT_END)))
    match text:
        case "^" if by_line and dialect in TOKENIZER_JSON:
            # No line starts after a newline that ends the text.
            return Alternation((TEXT_START, Concat((line_start, Look(ANY)))))
        case "^":
            return line_start if by_line else TEXT_START
        case "$" if by_line:
            return Look(_within_line(cursor), negated=True)
        case "$":
            return before_last_newline if dialect in (Dialect.PYTHON, Dialect.DOTNET) else TEXT_END
        case r"\b" | r"\B":
            return _word_boundary(cursor, negated=text == r"\B")
        case r"\A" | r"\z" if dialect is not Dialect.JAVASCRIPT:
            return TEXT_START if text == r"\A" else TEXT_END
        case r"\Z" if dialect is Dialect.PYTHON:
            return TEXT_END
        case r"\Z" if dialect in FANCY:
            return Look(Concat((Repeat(Chars(_NEWLINE), 0, None), TEXT_END)))
        case r"\Z" if dialect not in ASCII_CLASSES:
            return before_last_newline
    raise cursor.refusal(f"the anchor `{text}`")


def _word_boundary(cursor: Cursor, *, negated: bool) -> Node:
    members = named_class(cursor, "w", bracketed=False)
    if cursor.dialect is Dialect.JAVASCRIPT and "i" in cursor.flags:
        members |= CharSet.of("\u017f\u212a")
    word = Chars(members)
    after_word = Concat((Look(word, behind=True), Look(word, negated=not negated)))
    elsewhere = Concat((Look(word, behind=True, negated=True), Look(word, negated=negated)))
    return Alternation((after_word, elsewhere))
