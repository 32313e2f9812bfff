"""Lists the differences between two models, whether or not they change ids, and finds those behind a
counterexample.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields, replace
from difflib import SequenceMatcher
from itertools import chain, pairwise
from typing import Any, NamedTuple

from equivalence.errors import EquivalenceError
from equivalence.formats.loader_settings import UNREAD
from equivalence.formats.source import quoted
from equivalence.model import AddedToken, Algorithm, Bpe, ByList, Model, UnicodeVersions
from equivalence.proof.wording import described, merge_name, some, step_name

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
_AROUND = {"prefix_ids": "Prefix ids", "suffix_ids": "Suffix ids"}
_VERSIONS = {field.name: f"Unicode version of {field.name}" for field in fields(UnicodeVersions)}


class Change(NamedTuple):
    """One difference, as a sentence. Giving the second model's `field` the value `undone` takes it back."""

    sentence: str
    field: str | None = None
    undone: Any = None


def changes(a: Model, b: Model) -> list[Change]:
    """Each thing that differs, from the first model to the second."""
    found = [*_steps("normalizers", a, b), *_steps("pre_tokenizers", a, b)]
    found += (Change(line, "unicode", a.unicode) for line in _fields(a.unicode, b.unicode, _VERSIONS))
    if a.quirks != b.quirks:
        found.append(Change("Only one model follows the rules of tokenizers 0.23", "quirks", a.quirks))
    if not (a.split_only or b.split_only):
        found += (Change(line, "algorithm", a.algorithm) for line in _algorithms(a.algorithm, b.algorithm))
        found += _added(a.added_tokens, b.added_tokens)
        for field, label in _AROUND.items():
            found += (Change(line, field, getattr(a, field)) for line in _fields(a, b, {field: label}))
        found += map(Change, _fields(a, b, {"decoders": "Decoders"}))
    return found + [Change(f"Setting {name}: {change}") for name, change in changed_settings(a, b).items()]


def causes(listed: Sequence[Change], a: Model, b: Model, agrees: Callable[[Model], bool]) -> list[str]:
    """The changes that, once taken back in `b`, make a model that `agrees`. Empty if no one stage's do.

    Single changes are tried first, and then all those of one stage.
    """
    undoings = [(change.field, change.undone) for change in listed if change.field]
    undoings += [(field, getattr(a, field)) for field, _ in undoings]
    for field, undone in dict.fromkeys(undoings):
        # A mixture of the two models may be no tokenizer at all.
        with suppress(EquivalenceError):
            if agrees(replace(b, **{field: undone})):
                in_stage = [change for change in listed if change.field == field]
                return [each.sentence for each in [c for c in in_stage if c.undone == undone] or in_stage]
    return []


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
        if (before := getattr(a, name)) != (after := getattr(b, name)):
            yield f"{label}: {described(before)} -> {described(after)}"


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
    for edit, start, end, b_start, b_end in _aligned(before, after):
        old, new = before[start:end], after[b_start:b_end]
        if old == new:
            continue
        if edit == "equal":
            sentence = f"{step_name(old[0], briefly=True)} changed ({_settings_of(old[0], new[0])})"
        elif old and new:
            sentence = f"{described(old)} became {described(new)}"
        else:
            sentence = f"{step_name((old or new)[0])} is {'gone' if old else 'new'}"
        yield sentence[0].upper() + sentence[1:], slice(start, end), slice(b_start, b_end)


def _aligned(before: Sequence[object], after: Sequence[object]) -> Iterator[tuple[str, int, int, int, int]]:
    """difflib's edits between two lists of steps. Only a replacement spans several steps, and "equal" means that
    two steps have one name.
    """
    for edit, start, end, b_start, b_end in SequenceMatcher(None, before, after).get_opcodes():
        names = [
            [step_name(step, briefly=True) for step in steps]
            for steps in (before[start:end], after[b_start:b_end])
        ]
        for inner, first, last, b_first, b_last in SequenceMatcher(None, names[0], names[1]).get_opcodes():
            at, b_at = start + first, b_start + b_first
            if inner == "replace":
                yield inner, at, start + last, b_at, b_start + b_last
            elif edit != "equal":
                step, b_step = int(last > first), int(b_last > b_first)
                for n in range(max(last - first, b_last - b_first)):
                    yield (
                        inner,
                        at + n * step,
                        at + (n + 1) * step,
                        b_at + n * b_step,
                        b_at + (n + 1) * b_step,
                    )


def _membership(
    what: str, before: Mapping[Any, Any], after: Mapping[Any, Any], show: Callable[[Any], str] = quoted
) -> Iterator[str]:
    yield from some(f"{what} removed", [item for item in before if item not in after], show)
    yield from some(f"{what} added", [item for item in after if item not in before], show)


def _algorithms(a: Algorithm, b: Algorithm) -> Iterator[str]:
    yield from _entries(a, b)
    if isinstance(a, Bpe) and isinstance(b, Bpe):
        yield from _merges(a, b)
        yield from _fields(a, b, _SETTINGS)


def _entries(a: Algorithm, b: Algorithm) -> Iterator[str]:
    before, after = (
        dict(chain(each.vocabulary.items(), each.foreign_entries.items() if isinstance(each, Bpe) else ()))
        for each in (a, b)
    )
    if before == after:
        return
    yield from _membership("Entries", before, after)
    shifts = {entry: after[entry] - token_id for entry, token_id in before.items() if entry in after}
    shift, count = next(iter(Counter(shifts.values()).most_common(1)), (0, 0))
    label = "Ids changed"
    if shift and count > max(1, len(shifts) * 0.9):
        others = f" but {len(shifts) - count:,}" * (count < len(shifts))
        yield f"Every id{others} is {abs(shift):,} {'higher' if shift > 0 else 'lower'}"
        label = "The other ids"
    else:
        shift = 0
    moved = [entry for entry, by in shifts.items() if by != shift]
    yield from some(label, moved, lambda entry: f"{quoted(entry)} {before[entry]} -> {after[entry]}")


def _merges(a: Bpe, b: Bpe) -> Iterator[str]:
    if not (isinstance(a.order, ByList) and isinstance(b.order, ByList)):
        modes = [_merge_mode(bpe) for bpe in (a, b)]
        yield from [f"Merging: {modes[0]} -> {modes[1]}"] * (modes[0] != modes[1])
        return
    if a.order == b.order:
        return
    before, after = (
        {pair: rank for rank, pair in enumerate(merges)} for merges in (a.listed_merges, b.listed_merges)
    )
    yield from _membership("Merges", before, after, merge_name)
    shared = sorted((pair for pair in before if pair in after), key=before.__getitem__)
    swapped = [(early, late) for early, late in pairwise(shared) if after[early] > after[late]]
    yield from some("Merges reordered", swapped, lambda two: " now after ".join(map(merge_name, two)))
    repeats = len(a.listed_merges) - len(before), len(b.listed_merges) - len(after)
    if repeats[0] != repeats[1]:
        yield f"Repeated merges: {repeats[0]:,} -> {repeats[1]:,}"


def _merge_mode(bpe: Bpe) -> str:
    return f"by a list of {len(bpe.listed_merges):,}" if isinstance(bpe.order, ByList) else "by rank"


def _added(a: Iterable[AddedToken], b: Iterable[AddedToken]) -> Iterator[Change]:
    before, after = ({token.content: token for token in tokens} for tokens in (a, b))
    gone = [content for content in before if content not in after]
    new = [content for content in after if content not in before]
    edited = [content for content, token in before.items() if after.get(content, token) != token]

    def with_flags(content: str) -> str:
        return f"{quoted(content)} ({_settings_of(before[content], after[content])})"

    for verb, contents, show in (
        ("removed", gone, quoted),
        ("added", new, quoted),
        ("changed", edited, with_flags),
    ):
        undone = after | {content: before.get(content) for content in contents}
        for line in some(f"Added tokens {verb}", contents, show):
            yield Change(line, "added_tokens", tuple(filter(None, undone.values())))
