"""Writes any text as a TOML value and reads it back, including surrogates and very long runs.

A text is a string, or a list of parts that are joined:

    ["x", { repeat = "a", times = 1000 }, { code_points = [0xD800] }]
"""

import re
import unicodedata
from collections.abc import Iterator

from equivalence.errors import EquivalenceError, suggestion
from equivalence.inputs.spelling.escapes import is_hidden
from equivalence.unicode.charset import CODE_POINTS

MAX_TEXT_CHARACTERS = 20_000_000

_PART_KEYS = ("repeat", "times", "code_points")
_SHORT_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t", "\f": "\\f"}
_SURROGATES = re.compile("([\ud800-\udfff]+)")
# A unit of up to 16 characters, 32 times or more.
_RUN = re.compile(r"(.{1,16}?)\1{31,}+", re.DOTALL)


def from_toml(value: object) -> str:
    """The text that a parsed TOML value stands for. The caller adds the file and the place to an error."""
    runs = [_read_part(part) for part in (value if isinstance(value, list) else [value])]
    length = sum(len(unit) * times for unit, times in runs)
    if length > MAX_TEXT_CHARACTERS:
        raise EquivalenceError(
            f"The text has {length:,} characters and the limit is {MAX_TEXT_CHARACTERS:,}. Shorten it."
        )
    return "".join(unit * times for unit, times in runs if unit)


def toml_source(text: str) -> str:
    """The TOML source of the value that stands for a text. Hidden characters are written as escapes."""
    parts = list(_write_parts(text)) or ['""']
    return parts[0] if len(parts) == 1 and parts[0].startswith('"') else f"[{', '.join(parts)}]"


def _read_part(part: object) -> tuple[str, int]:
    """The text of one part, and how many times it is repeated."""
    match part:
        case str():
            return str(part), 1
        case {"repeat": str(unit), "times": times, **others} if not others and _is_count(times):
            return str(unit), int(times)
        case {"code_points": list(points), **others} if not others:
            if not all(_is_count(point) and point < CODE_POINTS for point in points):
                raise EquivalenceError("`code_points` holds whole numbers from 0 to 0x10FFFF.")
            return "".join(map(chr, points)), 1
        case dict() if unknown := [key for key in part if key not in _PART_KEYS]:
            raise EquivalenceError(f"A part has no key {unknown[0]!r}.{suggestion(unknown[0], _PART_KEYS)}")
    raise EquivalenceError(
        f"{part!r:.60} is not a text. Write a quoted string, or a list of strings and parts such as "
        '{ repeat = "a", times = 1000 } and { code_points = [0xD800] }.'
    )


def _is_count(value: object) -> bool:
    return isinstance(value, int) and not isinstance(value, bool) and value >= 0


def _write_parts(text: str) -> Iterator[str]:
    for stretch in _SURROGATES.split(text):
        if _SURROGATES.match(stretch):
            yield f"{{ code_points = [{', '.join(f'0x{ord(half):X}' for half in stretch)}] }}"
            continue
        written = 0
        for run in _RUN.finditer(stretch):
            if written < run.start():
                yield quoted(stretch[written : run.start()])
            yield f"{{ repeat = {quoted(run[1])}, times = {len(run[0]) // len(run[1])} }}"
            written = run.end()
        if written < len(stretch):
            yield quoted(stretch[written:])


def quoted(text: str) -> str:
    """A text as a TOML string in double quotes. It must hold no surrogates."""
    # Text that is not in NFC is written in ASCII, because an editor may normalize the file when it saves it.
    stable = unicodedata.is_normalized("NFC", text)
    spellings = {ord(character): _spelled(character, stable) for character in set(text)}
    return f'"{text.translate(spellings)}"'


def _spelled(character: str, stable: bool) -> str:
    if character in _SHORT_ESCAPES:
        return _SHORT_ESCAPES[character]
    if not is_hidden(character) and (stable or character.isascii()):
        return character
    return f"\\u{ord(character):04X}" if character <= "\uffff" else f"\\U{ord(character):08X}"
