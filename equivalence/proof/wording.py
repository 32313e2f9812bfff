"""How the messages of `prove` and `lint` name steps, settings and merges."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import fields
from enum import Enum
from typing import Any
from zlib import crc32

from equivalence.formats.source import quoted
from equivalence.model import Pattern
from equivalence.model.normalizers import Normalize

_EXAMPLES = 3


def described(value: Any) -> str:
    """A setting's value, or a step with those of its settings that are not the default."""
    match value:
        case bool():
            return "on" if value else "off"
        case None | () | b"":
            return "none"
        case Enum():
            return str(value.value)
        case Normalize(form):
            return str(form)
        case Pattern(source, dialect):
            return f"/{source}/ as {dialect}"
        case tuple():
            return ", ".join(map(described, value))
        case str() | bytes() | int() | float():
            return quoted(value)
    settings = [
        f"{field.name}={setting(value, field.name)}".removeprefix("pattern=")
        for field in fields(value)
        if getattr(value, field.name) != field.default
    ]
    return type(value).__name__ + f"({', '.join(settings)})" * bool(settings)


def setting(record: Any, name: str) -> str:
    """The value of one field of a record. A character map or a list of entries is only summed up."""
    value = getattr(record, name)
    if value and name == "character_map":
        return f"{len(value):,} bytes (CRC {crc32(value):08x})"
    if value and name == "user_defined":
        return f"{len(value):,} entries"
    return described(value)


def step_name(step: Any, *, briefly: bool = False) -> str:
    """A step as the subject of a sentence: "NFC", "the Digits step". Its pattern follows, unless `briefly`."""
    if isinstance(step, Normalize):
        return described(step)
    pattern = None if briefly else getattr(step, "pattern", None)
    return f"the {type(step).__name__} step" + (f" /{pattern.source}/" if pattern else "")


def merge_name(pair: Iterable[bytes]) -> str:
    """A merge as messages show it: `'a' + 'b'`."""
    return " + ".join(map(quoted, pair))


def some(label: str, items: Sequence[Any], show: Callable[[Any], str] = quoted) -> Iterator[str]:
    """One line with the first few items and the number of the others. No line if there are no items."""
    if items:
        shown = ", ".join(map(show, items[:_EXAMPLES]))
        more = f" and {len(items) - _EXAMPLES:,} more" * (len(items) > _EXAMPLES)
        yield f"{label}: {shown}{more}"


def membership(
    what: str,
    before: Mapping[Any, Any],
    after: Mapping[Any, Any],
    show: Callable[[Any], str] = quoted,
    concerns: Callable[[Any], bool] = lambda _: True,
) -> Iterator[str]:
    """A line for the keys that were removed and one for those that were added, of those that `concerns` accepts."""
    yield from some(f"{what} removed", [key for key in before if key not in after and concerns(key)], show)
    yield from some(f"{what} added", [key for key in after if key not in before and concerns(key)], show)
