"""Lists the differences between two models, whether or not they change ids, and what a verdict on them assumes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import fields
from enum import Enum
from itertools import chain, pairwise
from typing import Any

from equivalence.formats.loader_settings import UNREAD
from equivalence.formats.source import quoted
from equivalence.model import AddedToken, Bpe, ByRank, Model, Pattern, UnicodeVersions

_EXAMPLES = 3
_LONGEST_VALUE = 60
_SETTINGS = {
    "byte_level": "Byte-level",
    "whole_piece_lookup": "Whole-piece lookup",
    "unknown_token": "Unknown token",
    "fuse_unknown": "Fusing of unknowns",
    "byte_fallback": "Byte fallback",
    "continuing_prefix": "Continuing prefix",
    "end_of_word_suffix": "End-of-word suffix",
}
_STEPS = {"normalizers": "Normalizers", "pre_tokenizers": "Pre-tokenizers"}
_AROUND = {"prefix_ids": "Prefix ids", "suffix_ids": "Suffix ids", "decoders": "Decoders (not compared)"}


def changes(a: Model, b: Model) -> list[str]:
    """A line for each thing that differs, from the first model to the second."""
    lines = [*_changed_fields(a, b, _STEPS)]
    versions = {field.name: f"Unicode version of {field.name}" for field in fields(UnicodeVersions)}
    lines += _changed_fields(a.unicode, b.unicode, versions)
    if a.quirks != b.quirks:
        lines.append("Only one model follows the rules of tokenizers 0.23")
    if not (a.split_only or b.split_only):
        first, second = a.as_bpe(), b.as_bpe()
        lines += (*_entries(first, second), *_merges(first, second))
        lines += _changed_fields(first, second, _SETTINGS)
        lines += (*_added(a.added_tokens, b.added_tokens), *_changed_fields(a, b, _AROUND))
    return lines + [f"Setting {name}: {change}" for name, change in changed_settings(a, b).items()]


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


def assumptions(a: Model, b: Model) -> list[str]:
    """A sentence for each thing that a verdict on these models assumes, and for each note about them."""
    lines = ["The models are run by the reference. `equivalence check` compares a real engine with it."]
    if a.split_only or b.split_only:
        lines.append(
            "A pattern alone has no ids or special tokens, and drops the text that it does not match."
        )
    else:
        lines.append("Only encoding is compared, not decoding, offsets or pairs of texts.")
    if a.origin.folder or b.origin.folder:
        lines.append(
            "A folder means what its files declare. A loader may build another pipeline from its "
            "tokenizer_class."
        )
    versions = " and ".join(dict.fromkeys(str(model.unicode.regex) for model in (a, b)))
    lines.append(f"The classes in patterns are those of Unicode {versions}.")
    return lines + list(
        dict.fromkeys(f"{model.name}: {note}" for model in (a, b) for note in model.origin.notes)
    )


def _shortened(value: str) -> str:
    return value[:_LONGEST_VALUE] + "..." * (len(value) > _LONGEST_VALUE)


def _changed_fields(a: object, b: object, labels: dict[str, str]) -> Iterator[str]:
    for name, label in labels.items():
        if (before := getattr(a, name)) != (after := getattr(b, name)):
            yield f"{label}: {_described(before)} -> {_described(after)}"


def _described(value: Any) -> str:
    match value:
        case bool():
            return "on" if value else "off"
        case None | () | b"":
            return "none"
        case Enum():
            return str(value.value)
        case Pattern(source, dialect):
            return f"/{source}/ as {dialect}"
        case tuple():
            return ", ".join(map(_described, value))
        case str() | bytes() | int():
            return quoted(value)
    settings = [
        f"{field.name}={_described(getattr(value, field.name))}".removeprefix("pattern=")
        for field in fields(value)
        if getattr(value, field.name) != field.default
    ]
    return type(value).__name__ + f"({', '.join(settings)})" * bool(settings)


def _some(label: str, items: Sequence[Any], show: Callable[[Any], str] = quoted) -> Iterator[str]:
    if items:
        shown = ", ".join(map(show, items[:_EXAMPLES]))
        more = f" and {len(items) - _EXAMPLES:,} more" * (len(items) > _EXAMPLES)
        yield f"{label}: {shown}{more}"


def _membership(
    what: str, before: dict[Any, Any], after: dict[Any, Any], show: Callable[[Any], str] = quoted
) -> Iterator[str]:
    yield from _some(f"{what} removed", [item for item in before if item not in after], show)
    yield from _some(f"{what} added", [item for item in after if item not in before], show)


def _entries(a: Bpe, b: Bpe) -> Iterator[str]:
    before, after = (dict(chain(bpe.vocabulary.items(), bpe.foreign_entries.items())) for bpe in (a, b))
    yield from _membership("Entries", before, after)
    moved = [entry for entry, token_id in before.items() if after.get(entry, token_id) != token_id]
    yield from _some("Ids changed", moved, lambda entry: f"{quoted(entry)} {before[entry]} -> {after[entry]}")


def _merges(a: Bpe, b: Bpe) -> Iterator[str]:
    if isinstance(a.order, ByRank) or isinstance(b.order, ByRank):
        modes = [
            "by rank" if isinstance(bpe.order, ByRank) else f"by a list of {len(bpe.listed_merges):,}"
            for bpe in (a, b)
        ]
        yield from [f"Merging: {modes[0]} -> {modes[1]}"] * (modes[0] != modes[1])
        return
    before, after = (
        {pair: rank for rank, pair in enumerate(merges)} for merges in (a.listed_merges, b.listed_merges)
    )
    yield from _membership("Merges", before, after, merge_name)
    shared = sorted((pair for pair in before if pair in after), key=before.__getitem__)
    swapped = [(early, late) for early, late in pairwise(shared) if after[early] > after[late]]
    yield from _some("Merges reordered", swapped, lambda two: " now after ".join(map(merge_name, two)))
    repeats = len(a.listed_merges) - len(before), len(b.listed_merges) - len(after)
    if repeats[0] != repeats[1]:
        yield f"Repeated merges: {repeats[0]:,} -> {repeats[1]:,}"


def merge_name(pair: Iterable[bytes]) -> str:
    """A merge as messages show it: `'a' + 'b'`."""
    return " + ".join(map(quoted, pair))


def _added(a: Iterable[AddedToken], b: Iterable[AddedToken]) -> Iterator[str]:
    before, after = ({token.content: token for token in tokens} for tokens in (a, b))
    yield from _membership("Added tokens", before, after)
    labels = {field.name: field.name for field in fields(AddedToken)}
    edited = [
        f"{quoted(content)} ({', '.join(_changed_fields(token, after[content], labels))})"
        for content, token in before.items()
        if after.get(content, token) != token
    ]
    yield from _some("Added tokens changed", edited, str)
