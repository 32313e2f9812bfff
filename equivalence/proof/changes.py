"""Lists the differences between two models, whether or not they change ids."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from equivalence.formats.loader_settings import UNREAD
from equivalence.formats.source import quoted
from equivalence.model import (
    AddedToken,
    Algorithm,
    Model,
    Pattern,
    UnicodeVersions,
)
from equivalence.proof.algorithm_changes import Concerns, table_changes
from equivalence.proof.wording import described, membership, setting, some, step_name

_LONGEST_VALUE = 60
_SETTINGS = {
    "byte_level": "Byte-level",
    "whole_piece_lookup": "Whole-piece lookup",
    "unknown_token": "Unknown token",
    "fuse_unknown": "Fusing of unknowns",
    "byte_fallback": "Byte fallback",
    "continuing_prefix": "Continuing prefix",
    "end_of_word_suffix": "End-of-word suffix",
    "unknown_id": "Unknown id",
    "rules": "Rounding of sums",
    "max_characters": "Longest word",
}
_AROUND = {"prefix_ids": "Prefix ids", "suffix_ids": "Suffix ids"}
_VERSIONS = {field.name: f"Unicode version of {field.name}" for field in fields(UnicodeVersions)}


class Change(NamedTuple):
    """One difference, as a sentence. Giving the second model's `field` the value `undone` undoes it."""

    sentence: str
    field: str | None = None
    undone: Any = None


def changes(a: Model, b: Model, concerns: Concerns = lambda _: True) -> list[Change]:
    """Each thing that differs, from the first model to the second. Only the tokens that `concerns` accepts count."""
    found = [*_steps("normalizers", a, b), *_steps("pre_tokenizers", a, b)]
    found += (Change(line, "unicode", a.unicode) for line in _fields(a.unicode, b.unicode, _VERSIONS))
    if a.quirks != b.quirks:
        found.append(Change("Only one model follows the rules of tokenizers 0.23", "quirks", a.quirks))
    if not (a.split_only or b.split_only):
        found += _algorithms(a.algorithm, b.algorithm, concerns)
        found += _added(a.added_tokens, b.added_tokens, concerns)
        for field, label in _AROUND.items():
            found += (Change(line, field, getattr(a, field)) for line in _fields(a, b, {field: label}))
        found += map(
            Change,
            _fields(a, b, {"decoders": "Decoders", "trim_offsets": "Trimming of offsets (not compared)"}),
        )
        before, after = ({name: i for i, name in model.control_tokens} for model in (a, b))
        found += map(Change, membership("Tokens that only decode", before, after))
    return found + [Change(f"Setting {name}: {change}") for name, change in changed_settings(a, b).items()]


def changed_settings(a: Model, b: Model) -> dict[str, str]:
    """How each setting that a loader reads differs, by name. Empty unless both models are folders."""
    if not (a.origin.folder and b.origin.folder):
        return {}
    before, after = dict(a.origin.loader_settings), dict(b.origin.loader_settings)
    return {
        name: " -> ".join(_shortened(side.get(name, "not set")) for side in (before, after))
        for name in before | after
        if before.get(name) != after.get(name) or before[name] == UNREAD
    }


def _shortened(value: str) -> str:
    return value[:_LONGEST_VALUE] + "..." * (len(value) > _LONGEST_VALUE)


def _fields(a: object, b: object, labels: Mapping[str, str]) -> Iterator[str]:
    for name, label in labels.items():
        before, after = getattr(a, name), getattr(b, name)
        if isinstance(before, Pattern) and before.source == after.source:
            yield from _fields(before, after, {"dialect": "dialect of the pattern"})
        elif before != after:
            yield f"{label}: {setting(a, name)} -> {setting(b, name)}"


def _settings_of(a: Any, b: Any) -> str:
    """How the fields of two records of one type differ."""
    return ", ".join(_fields(a, b, {field.name: field.name for field in fields(a)}))


def _steps(field: str, a: Model, b: Model) -> Iterator[Change]:
    """The steps that are gone, new or changed, among the normalizers or the pre-tokenizers."""
    before, after = getattr(a, field), getattr(b, field)
    for sentence, old, new in step_edits(before, after):
        yield Change(sentence, field, (*after[: new.start], *before[old], *after[new.stop :]))


def step_edits(before: tuple[Any, ...], after: tuple[Any, ...]) -> Iterator[tuple[str, slice, slice]]:
    """Each edit between two lists of steps: a sentence, and the steps of either list that it is about."""
    for edit, place, b_place in _aligned(before, after):
        old, new = before[place], after[b_place]
        if old == new:
            continue
        if edit == "equal":
            sentence = f"{step_name(old[0], briefly=True)} changed ({_settings_of(old[0], new[0])})"
        elif old and new:
            sentence = f"{described(old)} became {described(new)}"
        else:
            sentence = f"{step_name((old or new)[0])} is {'gone' if old else 'new'}"
        yield sentence[0].upper() + sentence[1:], place, b_place


def _aligned(before: Sequence[object], after: Sequence[object]) -> Iterator[tuple[str, slice, slice]]:
    """The edits between two lists of steps, each with difflib's name for it and its place in both lists.

    Only a replacement spans several steps. "equal" means that two steps have the same name; their settings may differ.
    """
    for edit, start, end, b_start, b_end in SequenceMatcher(None, before, after).get_opcodes():
        if edit == "equal":
            continue
        names = [step_name(step, briefly=True) for step in before[start:end]]
        b_names = [step_name(step, briefly=True) for step in after[b_start:b_end]]
        for inner, first, last, b_first, b_last in SequenceMatcher(None, names, b_names).get_opcodes():
            old, new = slice(start + first, start + last), slice(b_start + b_first, b_start + b_last)
            if inner == "replace":
                yield inner, old, new
            else:
                count = max(last - first, b_last - b_first)
                yield from ((inner, _one_step(old, n), _one_step(new, n)) for n in range(count))


def _one_step(steps: slice, number: int) -> slice:
    """The slice for one of these steps. An empty slice is returned as it is."""
    return slice(steps.start + number, steps.start + number + 1) if steps.start < steps.stop else steps


def _algorithms(a: Algorithm, b: Algorithm, concerns: Concerns) -> Iterator[Change]:
    if a is b:
        return
    yield from (Change(line, "algorithm", a) for line in table_changes(a, b, concerns))
    shared = {field.name for field in fields(a)} & {field.name for field in fields(b)}
    for name, label in _SETTINGS.items():
        for line in _fields(a, b, {name: label}) if name in shared else ():
            # `byte_level` cannot be undone alone, because the tokens are spelled differently with it.
            yield Change(
                line, "algorithm", a if name == "byte_level" else replace(b, **{name: getattr(a, name)})
            )


def _added(a: Iterable[AddedToken], b: Iterable[AddedToken], concerns: Concerns) -> Iterator[Change]:
    before, after = ({token.content: token for token in tokens} for tokens in (a, b))
    gone = [content for content in before if content not in after]
    new = [content for content in after if content not in before]
    edited = [content for content, token in before.items() if after.get(content, token) != token]

    def with_flags(content: str) -> str:
        return f"{quoted(content)} ({_settings_of(before[content], after[content])})"

    for heading, contents, show in (
        ("Added tokens removed", gone, quoted),
        ("New added tokens", new, quoted),
        ("Added tokens changed", edited, with_flags),
    ):
        named = [content for content in contents if concerns(content.encode())] or contents
        undone = after | {content: before.get(content) for content in named}
        for line in some(heading, named, show):
            yield Change(line, "added_tokens", tuple(filter(None, undone.values())))
