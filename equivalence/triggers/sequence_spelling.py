"""Writes the trigger of a sequence as plain values and in words, and reads the values back.

[{ bytes = ["F0-F4"] }, "step", { kinds = ["special token"], ids = [13] }, "end"]
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby, pairwise
from typing import Annotated, Any

import msgspec
from more_itertools import consecutive_groups

from equivalence.core.sequences import is_utf8
from equivalence.errors import EquivalenceError, refuse_unknown_keys, suggestion
from equivalence.triggers.sequence import SequenceTrigger, Slot
from equivalence.triggers.token_kinds import KINDS, PARTIAL_KINDS, Vocabulary
from equivalence.triggers.wording import either, quote, with_article

_STEP = "step"
# Each word stands for one field of a trigger, with this value.
_CONDITIONS: Mapping[str, tuple[str, bool]] = {
    "start": ("at_start", True),
    "end": ("at_end", True),
    "skip_special": ("skip_special", True),
    "not skip_special": ("skip_special", False),
}
_NAMED_BYTES = {
    "any byte": range(0x100),
    "an ASCII byte": range(0x80),
    "a byte outside ASCII": range(0x80, 0x100),
    "a continuation byte": range(0x80, 0xC0),
}
_MOST_QUOTED = 4
_MOST_RANGES = 6


class _Slot(msgspec.Struct, kw_only=True):
    bytes: list[Annotated[str, msgspec.Meta(pattern=r"\A[0-9A-F]{2}(-[0-9A-F]{2})?\Z")]] = []
    kinds: list[str] = []
    ids: list[int] = []


def _ranges(values: Iterable[int]) -> list[str]:
    runs = map(list, consecutive_groups(sorted(values)))
    return [f"{run[0]:02X}" + f"-{run[-1]:02X}" * (len(run) > 1) for run in runs]


def sequence_to_values(trigger: SequenceTrigger) -> list[str | dict[str, Any]]:
    """The trigger's slots, with a word for each end of a step and each condition."""
    words = [word for word, (name, value) in _CONDITIONS.items() if getattr(trigger, name) is value]
    values: list[str | dict[str, Any]] = [_STEP] * (0 in trigger.breaks)
    for index, slot in enumerate(trigger.slots, 1):
        keys = {"bytes": _ranges(slot.bytes), "kinds": list(slot.kinds), "ids": list(slot.ids)}
        values += [{key: each for key, each in keys.items() if each}, *[_STEP] * (index in trigger.breaks)]
    return [*words[: trigger.at_start], *values, *words[trigger.at_start :]]


def sequence_from_values(values: Sequence[str | dict[str, Any]]) -> SequenceTrigger:
    """The inverse of `sequence_to_values`. The caller adds the file and the place to an error."""
    fields: dict[str, Any] = {}
    slots, breaks = list[Slot](), set()
    for value in values:
        if isinstance(value, dict):
            slots.append(_slot(value))
        elif value == _STEP:
            breaks.add(len(slots))
        elif value in _CONDITIONS:
            fields.update([_CONDITIONS[value]])
        else:
            hint = suggestion(value, [_STEP, *_CONDITIONS])
            raise EquivalenceError(f"A trigger of ids has no condition {value!r}.{hint}")
    return SequenceTrigger(tuple(slots), frozenset(breaks), **fields)


def _slot(table: dict[str, Any]) -> Slot:
    refuse_unknown_keys(table, _Slot.__struct_fields__)
    written = msgspec.convert(table, _Slot)
    for name in (name for name in written.kinds if name not in KINDS):
        raise EquivalenceError(f"No kind of token is named {name!r}.{suggestion(name, KINDS)}")
    values = frozenset(v for span in written.bytes for v in range(int(span[:2], 16), int(span[-2:], 16) + 1))
    if bool(values) == bool(written.kinds or written.ids):
        raise EquivalenceError("Each part of a trigger of ids has either `bytes`, or `kinds` and `ids`.")
    return Slot(values, tuple(written.kinds), tuple(written.ids))


def sequence_phrase(trigger: SequenceTrigger, vocabulary: Vocabulary) -> str:
    """The trigger as a phrase: "a special token, then a token that starts with a space"."""
    if not trigger.slots:
        return "no ids at all"
    edges = sorted({0, len(trigger.slots), *trigger.breaks})
    steps = (", then ".join(_slots(trigger.slots[a:b], vocabulary)) for a, b in pairwise(edges))
    words = "; in the next step, ".join(steps)
    start = "the ids" if trigger.at_start else "a step" if 0 in trigger.breaks else ""
    end = "the ids" if trigger.at_end else "a step" if len(trigger.slots) in trigger.breaks else ""
    if start and start == end:
        words += f", as all of {start}"
    elif start or end:
        sides = [f"the {side} of {what}" for side, what in (("start", start), ("end", end)) if what]
        words += f", at {' and '.join(sides)}"
    options = {True: ", with special tokens skipped", False: ", with special tokens kept", None: ""}
    return words + options[trigger.skip_special]


def _slots(slots: Sequence[Slot], vocabulary: Vocabulary) -> Iterator[str]:
    """The words for each slot. Neighbours that are one byte each are given together."""
    for fixed, group in groupby(slots, lambda slot: len(slot.bytes) == 1):
        if not fixed:
            yield from (_bytes(s.bytes) if s.bytes else _tokens(s, vocabulary) for s in group)
            continue
        data = bytes(byte for slot in group for byte in slot.bytes)
        yield words if (words := _quoted(data))[0] in '"U' else f"the byte{'s' * (len(data) > 1)} {words}"


def _bytes(values: frozenset[int]) -> str:
    if name := next((name for name, members in _NAMED_BYTES.items() if values == set(members)), None):
        return name
    if len(values) <= _MOST_QUOTED and max(values) < 0x80:
        return either([quote(chr(byte)) for byte in sorted(values)])
    if len(others := set(range(0x100)) - values) <= _MOST_QUOTED:
        return f"any byte but {either(_ranges(others))}"
    spans = _ranges(values)
    return f"a byte in [{' '.join(spans[:_MOST_RANGES])}{' ...' * (len(spans) > _MOST_RANGES)}]"


def _tokens(slot: Slot, vocabulary: Vocabulary) -> str:
    def named(token_id: int) -> str:
        if (token := vocabulary.reference.token_bytes(token_id)) is None:
            return f"the id {token_id}, which names no token"
        return f"the token {_quoted(token)} (id {token_id})"

    others = _kinds([kind for kind in vocabulary.by_kind if kind not in slot.kinds])
    if len(others) < len(own := _kinds(slot.kinds)) and not (others and slot.ids):
        return "any token" + f" (except {either(others)})" * bool(others)
    return either([*map(named, slot.ids), *own])


def _kinds(names: Sequence[str]) -> list[str]:
    """The names after an article. The two kinds that have a part of a character are said as one."""
    if set(names) >= PARTIAL_KINDS:
        names = ["token with a part of a character", *(name for name in names if name not in PARTIAL_KINDS)]
    return list(map(with_article, names))


def _quoted(data: bytes) -> str:
    """The bytes as a text in quotes or, if they are not whole characters, in hexadecimal."""
    return quote(data.decode()) if is_utf8(data) else data.hex(" ").upper()
