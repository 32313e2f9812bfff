"""Reads and writes a post-processor: the ids that it puts before and after one text, and whether it trims offsets.

Pairs of texts are ignored.
"""

from typing import Any

from equivalence.formats.source import quoted
from equivalence.formats.stand_ins import TokenId
from equivalence.formats.tokenizer_json.json_object import MAX_STEPS, JsonObject
from equivalence.model import Model, TrimOffsets

Ids = tuple[int, ...]


def read_wrapping(document: JsonObject) -> tuple[Ids, Ids]:
    """The ids that the file's post-processors put before a text, and those after it."""
    prefix: Ids = ()
    suffix: Ids = ()
    for part in document.steps("post_processor", "processors"):
        before, after = _read_step(part)
        prefix, suffix = before + prefix, suffix + after
    return prefix, suffix


def read_trimming(document: JsonObject) -> tuple[TrimOffsets, ...]:
    """The file's post-processors that trim offsets."""
    return tuple(
        TrimOffsets(part.get("add_prefix_space", bool, True))
        for part in document.steps("post_processor", "processors")
        if part.type in ("ByteLevel", "RobertaProcessing") and part.get("trim_offsets", bool, True)
    )


def write_post_processor(model: Model) -> dict[str, Any] | None:
    """The steps that trim the model's offsets and add its prefix and suffix ids. None if it does neither."""
    steps = [
        {
            "type": "ByteLevel",
            "add_prefix_space": trim.add_prefix_space,
            "trim_offsets": True,
            "use_regex": True,
        }
        for trim in model.trim_offsets
    ]
    steps += filter(None, [_template(model)])
    return {"type": "Sequence", "processors": steps} if len(steps) > 1 else next(iter(steps), None)


def _template(model: Model) -> dict[str, Any] | None:
    """A template that adds the model's prefix and suffix ids. None if it has neither."""
    if not (model.prefix_ids or model.suffix_ids):
        return None
    contents = {token.id: token.content for token in model.added_tokens}
    names = {i: contents.get(i, f"<id {i}>") for i in model.prefix_ids + model.suffix_ids}

    def around(sequence: str) -> list[dict[str, Any]]:
        before, after = (
            [{"SpecialToken": {"id": names[i], "type_id": 0}} for i in ids]
            for ids in (model.prefix_ids, model.suffix_ids)
        )
        return [*before, {"Sequence": {"id": sequence, "type_id": 0}}, *after]

    return {
        "type": "TemplateProcessing",
        "single": around("A"),
        "pair": around("A") + around("B"),
        "special_tokens": {name: {"id": name, "ids": [i], "tokens": [name]} for i, name in names.items()},
    }


def _read_step(part: JsonObject) -> tuple[Ids, Ids]:
    match part.type:
        case "ByteLevel":
            return (), ()
        case "BertProcessing" | "RobertaProcessing":
            return part.get("cls", tuple[str, TokenId])[1:], part.get("sep", tuple[str, TokenId])[1:]
        case "TemplateProcessing":
            part.children("pair")
            if any("Sequence" in item.fields for item in part.children("single")):
                part.child("special_tokens")
            items = [_template_item(part, item) for item in part.children("single")]
            if (count := items.count(None)) != 1:
                raise part.error(f"the template holds the text ($A) {count} times; only once is implemented")
            at = items.index(None)
            before, after = (tuple(i for ids in side for i in ids or ()) for side in (items[:at], items[at:]))
            return before, after
    raise part.error(f"the type {quoted(part.type)} is not implemented")


def _template_item(template: JsonObject, item: JsonObject) -> Ids | None:
    """The ids of one item, or None for the text. Format 1.0 names its tokens; 2.0 lists their ids."""
    ids: Ids
    if "ids" in item.fields:
        ids = item.get("ids", tuple[TokenId, ...])
    elif "SpecialToken" in item.fields:
        name = item.child("SpecialToken").get("id", str)
        defined = template.child("special_tokens")
        if name not in defined.fields:
            raise item.error(f"the token {quoted(name)} is not among the template's special_tokens")
        ids = defined.child(name).get("ids", tuple[TokenId, ...])
    else:
        sequence = item.get("seq", str) if "seq" in item.fields else item.child("Sequence").get("id", str)
        if sequence != "A":
            raise item.error(f"a template for one text cannot hold the sequence {quoted(sequence)}")
        return None
    if len(ids) > MAX_STEPS:
        raise item.error(f"{len(ids):,} ids are over the limit of {MAX_STEPS:,}")
    return tuple(ids)
