"""Explains a counterexample: the first stage at which the models differ, and the changes that it depends on."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from equivalence.errors import EquivalenceError
from equivalence.formats.source import quoted
from equivalence.model import AddedToken, Model
from equivalence.model.pre_tokenizers import Metaspace
from equivalence.proof.algorithm_changes import Concerns, id_changes
from equivalence.proof.changes import Change, changes
from equivalence.reference import Reference
from equivalence.reference.normalize import normalize

_OTHER_ID = "the same token has another id"
_OTHER_TEXT = "the pieces hold different text"
# One format does in its normalizer what another does in its pre-tokenizer.
_REWRITING = ("normalizers", "pre_tokenizers")


@dataclass(frozen=True)
class Counterexample:
    """A text, how to encode it, and its pieces and ids under each of the two models."""

    text: str
    special: bool
    wrap: bool
    pieces: tuple[list[str], list[str]]
    ids: tuple[list[int], list[int]] | None

    @property
    def mode(self) -> str:
        """How the text is encoded, as a phrase. Empty for ordinary text."""
        return "with special tokens recognised" * self.special + "with prefix and suffix ids" * self.wrap


def first_difference(first: Reference, second: Reference, example: Counterexample, *, of_ids: bool) -> str:
    """Describes the first stage at which the two models differ on the example, in its ids or else in its pieces."""
    if example.wrap:
        return "the post-processors add different ids"
    both = first, second
    parts = [each.pieces(example.text, example.special) for each in both]
    added = [[(part.content, part.id) for part in own if isinstance(part, AddedToken)] for own in parts]
    if added[0] != added[1]:
        return f"the added token {quoted(min({*added[0]} ^ {*added[1]} or {*added[0]})[0])} differs"
    pieces = [[part for part in own if isinstance(part, bytes)] for own in parts]
    if b"".join(pieces[0]) == b"".join(pieces[1]):
        ids = [[i for piece in pieces[0] for i in each.stages.merge(piece)] for each in both]
        if ids[0] == ids[1] or not of_ids:
            return "the text is cut in different places"
        tokens = [list(map(each.token_bytes, own)) for each, own in zip(both, ids, strict=True)]
        return _OTHER_ID if tokens[0] == tokens[1] else "the same piece gives other tokens"
    marking = [[step for step in each.model.pre_tokenizers if isinstance(step, Metaspace)] for each in both]
    if marking[0] != marking[1]:
        return _OTHER_TEXT
    if normalize(first.model, example.text) != normalize(second.model, example.text):
        return "the normalizers differ"
    return "the text is cut in different places"


def causes(first: Reference, second: Reference, example: Counterexample, difference: str) -> list[str]:
    """The changes that, once undone in the second model, make it agree with the first on the example.

    Single changes are tried first, and then all those of one stage. The list is empty if none of that is enough.
    `difference` is what `first_difference` said.
    """
    a, b = first.model, second.model
    concerns = _concerns(first, second, example)
    for group, undone in _undoings(changes(a, b, concerns), a, marked_differently=difference == _OTHER_TEXT):
        # A mixture of the two models may be no tokenizer at all.
        with suppress(EquivalenceError):
            if _agrees(Reference(replace(b, **undone)), example):
                renumbered = difference == _OTHER_ID and undone.get("algorithm") is a.algorithm
                lines = list(id_changes(a.algorithm, b.algorithm, concerns)) if renumbered else []
                return lines or [change.sentence for change in group]
    return []


def _undoings(
    listed: list[Change], a: Model, *, marked_differently: bool
) -> Iterator[tuple[list[Change], dict[str, Any]]]:
    """Groups of changes, the smallest first, each with the new values of the second model's fields that undo it."""
    by_field: dict[str, list[Change]] = {}
    by_undoing: dict[tuple[str, Any], list[Change]] = {}
    for change in listed:
        if change.field:
            by_field.setdefault(change.field, []).append(change)
            by_undoing.setdefault((change.field, change.undone), []).append(change)
    together = []
    if all(field in by_field for field in _REWRITING):
        group = [change for field in _REWRITING for change in by_field[field]]
        together.append((group, {field: getattr(a, field) for field in _REWRITING}))
    # Where Metaspace took over a normalizer's work, naming only the lost normalizer would mislead.
    yield from together * marked_differently
    # Taking the first model's whole algorithm also takes back each of its settings, so those come before it.
    for (field, undone), group in sorted(by_undoing.items(), key=lambda item: item[0][1] is a.algorithm):
        yield group, {field: undone}
    for field, group in by_field.items():
        yield group, {field: getattr(a, field)}
    yield from together


def _agrees(reference: Reference, example: Counterexample) -> bool:
    if example.ids and example.ids[0] != example.ids[1]:
        return reference.encode(example.text, example.special, example.wrap) == example.ids[0]
    return reference.split(example.text, example.special) == example.pieces[0]


def _concerns(first: Reference, second: Reference, example: Counterexample) -> Concerns:
    """A test of whether a token can affect the example: its text is in the example, or one of the models gives it."""
    texts = [example.text, *map("".join, example.pieces)]
    content = "\0".join(texts).encode(errors="surrogateescape")
    models = first.model, second.model
    given = {model.tokens.get(i) for model, ids in zip(models, example.ids or (), strict=False) for i in ids}
    affixes = {(model.continuing_prefix, model.end_of_word_suffix) for model in models} - {(b"", b"")}
    if not affixes:
        return lambda token: token in content or token in given
    return lambda token: (
        token in given
        or any(token.removeprefix(prefix).removesuffix(suffix) in content for prefix, suffix in affixes)
    )
