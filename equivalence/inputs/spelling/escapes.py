r"""A spelling for any text that is safe to print and can be read back: `"x\n" + "a" × 500`."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate

from equivalence.errors import EquivalenceError

MAX_CHARACTERS = 100_000_000

_SHORT = {"\n": r"\n", "\r": r"\r", "\t": r"\t", "\\": "\\\\", '"': r"\""}
_LONG = {escape: character for character, escape in _SHORT.items()}
# Printable to Python, but blank, or easily taken for something else: accents that also come precomposed,
# marks for symbols, fillers, variation selectors, the empty Braille cell and the replacement character.
_MISLEADING = re.compile(
    r"[\u0300-\u036f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u20d0-\u20ff\u2800\u3164\ufe00-\ufe0f\uffa0\ufffc\ufffd"
    r"\U000e0100-\U000e01ef]"
)
_RUN = re.compile(r"(.{1,32}?)\1{7,}", re.DOTALL)
_SHORTEST_RUN = 16
_STRIDE = 512
_TERM = re.compile(
    r'\s*"([^"\\]*(?:\\.[^"\\]*)*)"(?:\s*[×*]\s*([0-9]{1,12}))?\s*(?:\+(?=\s*")|\Z)', re.DOTALL
)
_ESCAPE = re.compile(
    r"\\(?:x[0-7][0-9a-fA-F]|u[0-9a-fA-F]{4}|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|.?)", re.DOTALL
)


def is_hidden(character: str) -> bool:
    """Whether printing the character would show nothing, or something misleading, or act on the terminal."""
    return not character.isprintable() or bool(_MISLEADING.match(character))


def escape_character(character: str) -> str:
    r"""`\n`, `\x1b`, `\u00a0` or `\U0001f600`. `\x80` and above are left to mean stray bytes."""
    code = ord(character)
    if code < 0x80:
        return _SHORT.get(character, f"\\x{code:02x}")
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"


def escape(text: str, *, ascii_only: bool = False) -> str:
    """The text with quotes, backslashes and hidden characters escaped, ready to stand between double quotes."""
    spelled = []
    on_letter = False
    for character in text:
        mark = unicodedata.category(character).startswith("M")
        hidden = is_hidden(character) or (mark and not on_letter) or (ascii_only and not character.isascii())
        spelled.append(escape_character(character) if hidden or character in _SHORT else character)
        on_letter = not hidden and (mark or character.isalpha())
    return "".join(spelled)


def spell(text: str, limit: int, *, ascii_only: bool = False) -> tuple[str, bool]:
    """The spelling of as much of the text as fits in about `limit` characters, and whether that is all of it."""
    terms: list[tuple[str, int]] = []
    room, done = limit, 0
    for unit, count in _runs(text):
        if room <= 0:
            break
        costs = list(accumulate(len(escape(character, ascii_only=ascii_only)) for character in unit))
        room, fitting = room - costs[-1], bisect_right(costs, room)
        if count == 1:
            unit = unit[:fitting]
        else:
            room -= len(f'" + "" * {count} + "')
        done += len(unit) * count
        if count == 1 and terms and terms[-1][1] == 1:
            unit = terms.pop()[0] + unit
        if unit:
            terms.append((unit, count))
    times = "*" if ascii_only else "×"
    spelled = (
        f'"{escape(unit, ascii_only=ascii_only)}"' + (f" {times} {count}" if count > 1 else "")
        for unit, count in terms
    )
    return " + ".join(spelled) or '""', done == len(text)


def read_spelling(spelling: str) -> str:
    """The text that a spelling stands for. One that does not start with a quote is read as one quoted part."""
    if not spelling.startswith('"'):
        return _unescape(spelling)
    terms = []
    position = 0
    while position < len(spelling):
        term = _TERM.match(spelling, position)
        if not term:
            raise EquivalenceError(
                f"Cannot read the escaped text from character {position + 1} on. "
                r'Write quoted parts joined by +, as in "x\n" + "a" * 500.'
            )
        terms.append((_unescape(term[1]), int(term[2] or 1)))
        position = term.end()
    if sum(len(unit) * count for unit, count in terms) > MAX_CHARACTERS:
        raise EquivalenceError(f"The escaped text is longer than the limit of {MAX_CHARACTERS:,} characters.")
    return "".join(unit * count for unit, count in terms)


def _unescape(body: str) -> str:
    def character(match: re.Match[str]) -> str:
        if len(match[0]) > 2:
            return chr(int(match[0][2:], 16))
        if match[0] not in _LONG:
            raise EquivalenceError(
                f"The escaped text has a bad escape at {body[match.start() : match.start() + 10]}. "
                r"Use \n, \r, \t, \\, \", \x00 to \x7f, \uXXXX or \UXXXXXXXX."
            )
        return _LONG[match[0]]

    return _ESCAPE.sub(character, body)


def _runs(text: str) -> Iterator[tuple[str, int]]:
    """Divides a text into `(unit, count)` pairs. It is lazy, so a spelling that is cut short costs little."""
    position = 0
    while position < len(text):
        nearby = _RUN.finditer(text, position, position + 2 * _STRIDE)
        run = next((run for run in nearby if len(run[0]) >= _SHORTEST_RUN), None)
        start = run.start() if run else position + _STRIDE
        if start > position:
            yield text[position:start], 1
        position = start
        if run:
            unit = run[1]
            for stride in (unit * _STRIDE, unit):
                while text.startswith(stride, position):
                    position += len(stride)
            yield unit, (position - start) // len(unit)
