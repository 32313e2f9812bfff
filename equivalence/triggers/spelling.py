"""Writes a trigger as a list of plain values, as known-difference files and report.json hold it, and reads it back.

["start", { kinds = ["digit"], least = 256, step = 1 }, { text = "x" }, "special"]
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any

import msgspec

from equivalence.errors import EquivalenceError, refuse_unknown_keys, suggestion
from equivalence.inputs.spelling.toml_text import MAX_TEXT_CHARACTERS, from_toml
from equivalence.triggers.kinds import TOKEN_KINDS, kinds
from equivalence.triggers.trigger import Choice, Part, Trigger, Unit
from equivalence.unicode.charset import CharSet

_Count = Annotated[int, msgspec.Meta(ge=0, le=MAX_TEXT_CHARACTERS)]
_Label = Annotated[
    str, msgspec.Meta(pattern=r"\AU\+(10|[0-9A-F])?[0-9A-F]{4}(-(10|[0-9A-F])?[0-9A-F]{4})?\Z")
]

# Each word stands for one field of a trigger, with this value.
_CONDITIONS: Mapping[str, tuple[str, bool]] = {
    "start": ("at_start", True),
    "end": ("at_end", True),
    "special": ("special", True),
    "not special": ("special", False),
    "wrap": ("wrap", True),
    "not wrap": ("wrap", False),
}
_NEIGHBOURS = ("not_after", "not_before")


class _Part(msgspec.Struct, kw_only=True):
    text: object = None
    texts: list[object] = []
    kinds: list[str] = []
    code_points: list[_Label] = []
    but: list[_Label] = []
    least: _Count = 1
    step: _Count = 0
    unit: Unit = Unit.CHARACTERS
    same: bool = False
    tokens: _Count = 0


def to_values(trigger: Trigger) -> list[str | dict[str, Any]]:
    """The trigger's parts, with a word for each condition."""
    words = [word for word, (name, value) in _CONDITIONS.items() if getattr(trigger, name) is value]
    parts = [
        dict(_keys(part)) | ({"tokens": trigger.tokens} if trigger.tokens else {}) for part in trigger.parts
    ]
    before, after = (
        [{side: dict(_keys(Part(getattr(trigger, side))))}] * bool(getattr(trigger, side))
        for side in _NEIGHBOURS
    )
    return [*words[: trigger.at_start], *before, *parts, *after, *words[trigger.at_start :]]


def _keys(part: Part) -> Iterator[tuple[str, object]]:
    choice, plain = part.choice, Part(part.choice)
    if choice.only:
        yield "text", choice.only
    else:
        members = {"kinds": choice.kinds, "code_points": choice.characters.labels(), "texts": choice.texts}
        yield from (
            (key, list(value)) for key, value in (members | {"but": choice.but.labels()}).items() if value
        )
    for key in ("least", "step", "unit", "same"):
        if (value := getattr(part, key)) != getattr(plain, key):
            yield key, value.value if isinstance(value, Unit) else value


def from_values(values: Sequence[str | dict[str, Any]]) -> Trigger:
    """The inverse of `to_values`. The caller adds the file and the place to an error."""
    fields: dict[str, Any] = {}
    parts = []
    for value in values:
        if isinstance(value, dict) and len(value) == 1 and (side := next(iter(value))) in _NEIGHBOURS:
            fields[side] = _part(_read(value[side])).choice
        elif isinstance(value, dict):
            parts.append(_part(written := _read(value)))
            fields |= {"tokens": written.tokens} if written.tokens else {}
        elif value in _CONDITIONS:
            fields.update([_CONDITIONS[value]])
        else:
            raise EquivalenceError(f"A trigger has no condition {value!r}.{suggestion(value, _CONDITIONS)}")
    return Trigger(tuple(parts), **fields)


def _read(table: object) -> _Part:
    refuse_unknown_keys(msgspec.convert(table, dict[str, Any]), _Part.__struct_fields__)
    return msgspec.convert(table, _Part)


def _characters(labels: Sequence[str]) -> CharSet:
    for label in labels:
        ends = [int(end, 16) for end in label.removeprefix("U+").split("-")]
        if ends[0] > ends[-1]:
            raise EquivalenceError(
                f"The range {label} ends before it starts. Put the lower code point first."
            )
    return CharSet.of_labels(labels)


def _part(written: _Part) -> Part:
    names = [*kinds(), *TOKEN_KINDS]
    for name in (name for name in written.kinds if name not in names):
        raise EquivalenceError(f"No kind of character or token is named {name!r}.{suggestion(name, names)}")
    texts = [from_toml(text) for text in (*written.texts, written.text) if text is not None]
    characters = _characters(written.code_points) | CharSet.of(text for text in texts if len(text) == 1)
    longer = tuple(text for text in texts if len(text) > 1)
    choice = Choice(tuple(written.kinds), characters, longer, _characters(written.but))
    if not choice or (written.same and not written.least):
        raise EquivalenceError(
            "A part of its trigger matches nothing. Give it `text`, `kinds` or `code_points`."
        )
    return Part(choice, written.least, written.step, written.unit, written.same)
