"""The changes that turn one model into another, as faults that a simulation can apply one at a time.

A fault of the catalogue is a guess. These come from a definition that the subject handed over, and say what
differs in the user's own terms: "The Digits step is gone."
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial, reduce
from typing import Any

from equivalence.analysis.numbering import numbered_like, renumbering
from equivalence.core.stage import Stage
from equivalence.faults.fault import Applied, Fault, Hook, Witness
from equivalence.formats.fingerprint import fingerprint
from equivalence.formats.source import quoted
from equivalence.model import AddedToken, Model, Origin, Quirk
from equivalence.model.normalizers import Precompiled, SentencePiece
from equivalence.model.pre_tokenizers import ByteLevel, Split
from equivalence.proof.algorithm_changes import id_changes
from equivalence.proof.changes import changes, step_edits

_FIX = (
    "The subject runs another definition than the model's. Make it load the model as written, or keep to a "
    "release that does. If the change is intended, accept it with `--known FILE --update-known`."
)
# The names that findings and known-difference files give as the cause.
NAMES = (
    *("step-removed", "step-added", "step-changed", "split-changed", "pipeline-changed"),
    *("added-tokens-changed", "ids-renumbered", "vocabulary-changed", "template-changed", "setting-changed"),
)
_STEP_LISTS = {"normalizers": Stage.NORMALIZE, "pre_tokenizers": Stage.SPLIT}
_TEMPLATE = ("prefix_ids", "suffix_ids")
_HANDLED_APART = {"name", "origin", "algorithm", "added_tokens", "decoders", *_STEP_LISTS, *_TEMPLATE}
_WAYS_TO_MAP = {
    Precompiled: "The character map is applied by grapheme cluster, as by tokenizers' Precompiled, which can lose a "
    "combining mark that sentencepiece keeps.",
    SentencePiece: "The character map is applied by longest rule, as by sentencepiece, which keeps the combining marks "
    "that tokenizers' Precompiled can lose.",
}

Edit = Callable[[Model], Model]


@dataclass(frozen=True, eq=False)
class Change:
    """One thing that differs between two models, with the edit that makes the first like the second in it."""

    name: str
    stage: Stage
    sentence: str
    edit: Edit


def changes_between(model: Model, other: Model) -> list[Change]:
    """The changes that together turn `model` into `other`, in the order of the pipeline."""
    found = [*_renumbering(model, other)]
    model = numbered_like(other, model)
    found += _added_token_changes(model, other)
    found += _normalizer_changes(model, other)
    found += _split_changes(model, other)
    edits = [*_algorithm_edits(model, other), ("template-changed", Stage.SPECIAL, _taking(other, *_TEMPLATE))]
    rest = (field.name for field in fields(Model) if field.name not in _HANDLED_APART)
    edits += (("setting-changed", Stage.SPLIT, _taking(other, name)) for name in rest)
    found += (change for each in edits for change in _if_it_changes(model, *each))
    # A byte-level model's declared decoders count only under this quirk. Without it, a change predicts nothing.
    decoding = _if_it_changes(model, "step-changed", Stage.DECODE, _taking(other, "decoders"))
    return found + [replace(change, edit=partial(_decoding_as, other)) for change in decoding]


def as_fault(model: Model, group: Sequence[Change]) -> Applied:
    """One fault that makes all these changes to `model`. Its parameters hold a hash of each, to tell it from others."""
    names = {change.name for change in group}
    explanation = " ".join(change.sentence for change in group).replace("{", "{{").replace("}", "}}")

    def apply(changed: Model, **_: object) -> Model:
        return reduce(lambda so_far, change: change.edit(so_far), group, changed)

    fault = _fault(names.pop() if len(names) == 1 else "pipeline-changed", group[0].stage, apply, explanation)
    return Applied(fault, {"hashes": [fingerprint(change.edit(model))[:16] for change in group]})


def _fault(name: str, stage: Stage, apply: Callable[..., Model], explanation: str) -> Fault:
    witness = Witness("", "", {"hashes": []})
    return Fault(
        name, stage, Hook.MODEL, apply, explanation, _FIX, witness, None, lambda _: [], generic=False
    )


# What a known-difference file's entry stands for until the subject's definition is read: a fault that changes
# nothing, and so accepts nothing by itself.
STORED = {name: _fault(name, Stage.SPLIT, lambda model, hashes: model, "") for name in NAMES}


def _taking(other: Model, *names: str) -> Edit:
    """The edit that takes these fields from `other`."""
    return partial(replace, **{name: getattr(other, name) for name in names})


def _decoding_as(other: Model, model: Model) -> Model:
    return replace(model, decoders=other.decoders, quirks=model.quirks | {Quirk.DECLARED_DECODERS})


def _if_it_changes(model: Model, name: str, stage: Stage, edit: Edit) -> Iterator[Change]:
    """Yields the change that an edit makes, described as `prove` lists it. Yields nothing if it makes none."""
    bare = replace(model, origin=Origin())
    if (edited := edit(bare)) != bare:
        sentence = " ".join(f"{change.sentence}." for change in changes(bare, edited))
        yield Change(name, stage, sentence or f"Its definition differs in the {stage} stage.", edit)


def _renumbering(model: Model, other: Model) -> Iterator[Change]:
    """Yields a change if `other` has the model's entries under other ids."""
    if renumbering(model.algorithm, other.algorithm):
        moves = "".join(f" {line}." for line in id_changes(model.algorithm, other.algorithm, lambda _: True))
        sentence = f"The same entries have other ids.{moves}"
        yield Change("ids-renumbered", Stage.MERGE, sentence, partial(numbered_like, other))


def _algorithm_edits(model: Model, other: Model) -> Iterator[tuple[str, Stage, Edit]]:
    """Yields an edit for each setting of the algorithm, and one for its vocabulary with the merges or scores."""
    own, new = model.algorithm, other.algorithm
    if type(own) is not type(new):
        yield "vocabulary-changed", Stage.MERGE, _taking(other, "algorithm")
        return
    values = {field.name: getattr(new, field.name) for field in fields(new) if field.init}
    values = {name: value for name, value in values.items() if value != getattr(own, name)}
    settings = {name: v for name, v in values.items() if isinstance(v, int | bytes | str | None)}
    for name, value in settings.items():
        yield "setting-changed", Stage.MERGE, _algorithm_edit({name: value})
    if tables := {name: value for name, value in values.items() if name not in settings}:
        yield "vocabulary-changed", Stage.MERGE, _algorithm_edit(tables)


def _algorithm_edit(values: dict[str, Any]) -> Edit:
    """The edit that sets fields of the algorithm. It reuses its results, since compiled tables go by identity."""
    made: dict[object, Any] = {}

    def edit(model: Model) -> Model:
        if model.algorithm not in made:
            made[model.algorithm] = replace(model.algorithm, **values)
        return replace(model, algorithm=made[model.algorithm])

    return edit


def _added_token_changes(model: Model, other: Model) -> Iterator[Change]:
    """Yields a change for the tokens that are gone, one for the new ones, and one for each field that differs."""
    old, new = ({token.content: token for token in each.added_tokens} for each in (model, other))
    edits: list[Callable[[Sequence[AddedToken]], list[AddedToken]]] = [
        lambda tokens: [token for token in tokens if token.content in new],
        lambda tokens: [*tokens, *(token for token in new.values() if token.content not in old)],
        *(partial(_with_field_of, new, field.name) for field in fields(AddedToken)),
    ]
    for edit in edits:
        yield from _if_it_changes(model, "added-tokens-changed", Stage.SPECIAL, partial(_edit_tokens, edit))


def _edit_tokens(edit: Callable[[Sequence[AddedToken]], list[AddedToken]], model: Model) -> Model:
    return replace(model, added_tokens=tuple(edit(model.added_tokens)))


def _with_field_of(new: dict[str, AddedToken], name: str, tokens: Sequence[AddedToken]) -> list[AddedToken]:
    return [replace(token, **{name: getattr(new.get(token.content, token), name)}) for token in tokens]


def _map_apart(model: Model) -> tuple[Precompiled | SentencePiece | None, Model]:
    """A step that applies only the character map of the model's first normalizer, and the model without that map."""
    first, *rest = model.normalizers or (None,)
    if not (isinstance(first, Precompiled | SentencePiece) and first.character_map):
        return None, model
    if isinstance(first, SentencePiece):
        alone = SentencePiece(first.character_map, False, False, False, user_defined=first.user_defined)
        first, rest = alone, [replace(first, character_map=b"")] * (first != alone) + rest
    return first, replace(model, normalizers=tuple(filter(None, rest)))


def _normalizer_changes(model: Model, other: Model) -> Iterator[Change]:
    """Yields the changes of the normalizers.

    If one model applies a character map as tokenizers does and the other as sentencepiece does, that is a change
    of its own. Otherwise a difference in the rules for spaces would hide it, since sentencepiece has one step for both.
    """
    (own, own_rest), (new, new_rest) = _map_apart(model), _map_apart(other)
    if not (own and new and type(own) is not type(new) and own.character_map == new.character_map):
        yield from _step_changes(model, other, "normalizers")
        return

    def swap_map(changed: Model) -> Model:
        return replace(changed, normalizers=(new, *_map_apart(changed)[1].normalizers))

    def after_map(edit: Edit, changed: Model) -> Model:
        first, rest = _map_apart(changed)
        return replace(changed, normalizers=(*filter(None, [first]), *edit(rest).normalizers))

    yield Change("step-changed", Stage.NORMALIZE, _WAYS_TO_MAP[type(new)], swap_map)
    for change in _step_changes(own_rest, new_rest, "normalizers"):
        yield replace(change, edit=partial(after_map, change.edit))


def _split_changes(model: Model, other: Model) -> Iterator[Change]:
    """Yields the changes to the pre-tokenizers. A GGUF selects all of them by one name, so that is one change."""
    settings = dict(other.origin.loader_settings) if other.origin.format == "gguf" else {}
    if settings.get("model") != "gpt2":
        yield from _step_changes(model, other, "pre_tokenizers")
    elif model.pre_tokenizers != other.pre_tokenizers:
        pre = f"is {quoted(settings['pre'])}" if settings.get("pre") else "is missing, and so is 'default'"
        sentence = f"The GGUF's pre {pre}, which selects another split than the model's."
        yield Change("split-changed", Stage.SPLIT, sentence, _taking(other, "pre_tokenizers"))


def _step_changes(model: Model, other: Model, field: str) -> Iterator[Change]:
    """Yields a change for each step of one list that is gone or new, and for each run of steps that is replaced."""
    stage = _STEP_LISTS[field]
    before, after = getattr(model, field), getattr(other, field)
    edits = _with_moved_patterns_joined(before, after)
    # Every step of either list, in an order that suits both.
    order = list(before)
    for _, old, new in reversed(edits):
        order[old.stop : old.stop] = after[new]
    if len(set(order)) < len(order):
        # A step has moved or is repeated, so an edit could not tell where it belongs.
        yield from _if_it_changes(model, "step-changed", stage, _taking(other, field))
        return
    for sentence, old, new in edits:
        name = "step-added" if not before[old] else "step-changed" if after[new] else "step-removed"
        yield Change(name, stage, f"{sentence}.", partial(_swap_steps, field, before[old], after[new], order))


def _with_moved_patterns_joined(
    before: tuple[Any, ...], after: tuple[Any, ...]
) -> list[tuple[str, slice, slice]]:
    """The edits between two lists of steps. A pattern that moves between a Split and ByteLevel is one edit, not two."""
    edits: list[tuple[str, slice, slice]] = []
    for sentence, old, new in step_edits(before, after):
        switches = {step.use_regex for step in (*before[old], *after[new]) if isinstance(step, ByteLevel)}
        if len(switches) == 2 and edits and edits[-1][1].stop == old.start:
            first, first_old, first_new = edits[-1]
            if all(isinstance(step, Split) for step in (*before[first_old], *after[first_new])):
                edits.pop()
                sentence = f"{first}. {sentence}"
                old, new = slice(first_old.start, old.stop), slice(first_new.start, new.stop)
        edits.append((sentence, old, new))
    return edits


def _swap_steps(
    field: str, gone: Sequence[Any], came: Sequence[Any], order: list[Any], model: Model
) -> Model:
    steps = [*(step for step in getattr(model, field) if step not in gone), *came]
    steps.sort(key=lambda step: order.index(step) if step in order else len(order))
    values: dict[str, Any] = {field: tuple(steps)}
    return replace(model, **values)
