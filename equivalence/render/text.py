"""Makes any text safe to show. Everything that a user or a subject wrote passes through here."""

import re
import unicodedata
from collections.abc import Sequence

from equivalence.inputs.spelling.escapes import escape, escape_character, is_hidden, spell

_STRAY_BYTE = re.compile(r"([\udc80-\udcff])")
_LINK = re.compile(r"https://[\w.-]+(/[\w./#?=&%~+-]*)?", re.ASCII)
# Unicode gives control characters aliases, but no names.
_CONTROLS = {"\0": "NULL", "\t": "TAB", "\n": "LINE FEED", "\v": "VERTICAL TAB", "\f": "FORM FEED"}
_CONTROLS |= {"\r": "CARRIAGE RETURN", "\x1b": "ESCAPE", "\x7f": "DELETE", "\x85": "NEXT LINE"}
_NAMELESS = {"Cc": "(control character)", "Cs": "(surrogate)", "Co": "(private use)"}


def visible(text: str, *, limit: int = 200, ascii_only: bool = False) -> str:
    r"""Returns a text under test, quoted and with invisible characters escaped: `"x\u00a0" + "a" × 500`.

    `equivalence diff --escaped` reads this form, unless the text was longer than `limit` and ends in "...".
    """
    spelling, whole = spell(text, limit, ascii_only=ascii_only)
    return spelling if whole else f"{spelling}... ({len(text):,} characters)"


def visible_bytes(content: bytes, *, size: int = 0, limit: int = 40, ascii_only: bool = False) -> str:
    r"""Returns a token or a piece, quoted, with `\xe4` for a byte of an incomplete character.

    `size` is its full length, if `content` is only its start.
    """
    text = content.decode("utf-8", "surrogateescape")
    if size <= len(content) and not _STRAY_BYTE.search(text):
        spelling, whole = spell(text, limit, ascii_only=ascii_only)
        if whole:
            return spelling
    shown = text if len(text) <= limit // 2 and size <= len(content) else text[:12]
    body = "".join(
        f"\\x{ord(part) - 0xDC00:02x}" if index % 2 else escape(part, ascii_only=ascii_only)
        for index, part in enumerate(_STRAY_BYTE.split(shown))
    )
    whole = shown == text and size <= len(content)
    return f'"{body}"' if whole else f'"{body}"... ({max(size, len(content)):,} bytes)'


def token_text(content: bytes, *, size: int = 0, ascii_only: bool = False) -> str:
    """Like `visible_bytes`, for a row of tokens. Right-to-left text is escaped, since it would reorder the row."""
    reorders = is_right_to_left(content.decode(errors="replace"))
    return visible_bytes(content, size=size, ascii_only=ascii_only or reorders)


def last_part(name: str, most: int) -> str:
    """Shortens a path or a command to its end, which is the part that tells it from others."""
    return name if len(name) <= most else f"...{name[3 - most :]}"


def printable(text: str, *, limit: int = 2000, ascii_only: bool = False) -> str:
    """Returns a name or a message as one line that cannot control a terminal or reorder the text around it."""
    if len(text) > limit:
        text = f"{text[:limit]}... ({len(text):,} characters)"
    return "".join(
        escape_character(c) if is_hidden(c) or (ascii_only and not c.isascii()) else c for c in text
    )


def message_lines(message: str, most: int = 12, longest: int = 1000) -> list[str]:
    """Returns a message as at most `most` printable lines: its first two and its last ones.

    The message may quote a subject's standard error, whose end matters most.
    """
    lines = [line.rstrip("\r") for line in message.strip().split("\n")]
    if len(lines) > most:
        lines[2 : 3 - most] = [f"... ({len(lines) - most + 1:,} more lines)"]
    return [printable(line, limit=longest) for line in lines]


def is_right_to_left(text: str) -> bool:
    """Whether the text has a character that is displayed from right to left."""
    return any(unicodedata.bidirectional(character) in ("R", "AL", "AN") for character in text)


def named_characters(text: str, most: int = 8) -> list[str]:
    """Names the text's first few characters that are not printable ASCII: `["U+00A0 NO-BREAK SPACE"]`."""
    unusual = [character for character in dict.fromkeys(text) if not " " <= character <= "~"]
    names = [f"U+{ord(character):04X} {_name(character)}".rstrip() for character in unusual[:most]]
    return [*names, f"and {len(unusual) - most:,} more"] if len(unusual) > most else names


def _name(character: str) -> str:
    nameless = _NAMELESS.get(unicodedata.category(character), "")
    return unicodedata.name(character, "") or _CONTROLS.get(character, nameless)


def safe_link(link: str | None) -> str | None:
    """Returns the link if it is a plain https address that is safe to make clickable, else None."""
    return link if link and _LINK.fullmatch(link) else None


def id_list(ids: list[int] | None) -> str:
    """Returns the first 20 ids, separated by spaces. None means that the subject gave no ids."""
    if ids is None:
        return "no ids"
    return " ".join(map(str, ids[:20])) + (f" ... ({len(ids):,} ids)" if len(ids) > 20 else "") or "(none)"


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """Returns a number with its noun: "1 case", "2,000 cases"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def share(part: int, whole: int) -> str:
    """Returns a percentage that is 0% or 100% only if it is exactly that: "4.3%", "<0.1%"."""
    if part in (0, whole) or not whole:
        return "100%" if part else "0%"
    percent = f"{100 * part / whole:.1f}%"
    return {"0.0%": "<0.1%", "100.0%": ">99.9%"}.get(percent, percent)


def listed(names: Sequence[str], most: int = 4) -> str:
    """Joins names, and shortens a long list: "a, b and 3 more"."""
    shown = [*names[:most], f"{len(names) - most:,} more"] if len(names) > most + 1 else list(names)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
