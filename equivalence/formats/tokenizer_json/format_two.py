"""Reads format "2.0" of tokenizers 1.0, which stores ByteLevel and Metaspace as several parts, into whole steps."""

from equivalence.formats.source import quoted
from equivalence.formats.tokenizer_json.json_object import JsonObject
from equivalence.formats.tokenizer_json.steps import Character
from equivalence.model.pattern import GPT2
from equivalence.model.pre_tokenizers import (
    ByteLevel,
    Metaspace,
    PrependScheme,
    PreTokenizer,
    Split,
    WhitespaceSplit,
)

Steps = tuple[PreTokenizer, ...]


def whole_steps(document: JsonObject, steps: Steps) -> Steps:
    """`steps`, with the document's `piece_normalizer` before them and its `model.byte_level` after."""
    if any(isinstance(step, ByteLevel | Metaspace) for step in steps):
        raise document.child("pre_tokenizer").error("format 2.0 has no ByteLevel or Metaspace step")
    if document.child("model").get("byte_level", bool, False):
        use_regex = steps[-1:] == (Split(GPT2),)
        steps = (*(steps[:-1] if use_regex else steps), ByteLevel(use_regex=use_regex))
    if document.fields.get("piece_normalizer") is None:
        return steps
    part = document.child("piece_normalizer")
    if part.type == "Metaspace":
        return _after_metaspace(part, steps)
    if part.type != "PrefixSpace":
        raise part.error(f"the type {quoted(part.type)} is not implemented")
    match steps:
        case (ByteLevel(use_regex=use_regex),):
            return (ByteLevel(add_prefix_space=True, use_regex=use_regex),)
    return (Metaspace(" ", split=False), *steps)


def _after_metaspace(part: JsonObject, steps: Steps) -> Steps:
    marker = part.get("replacement", Character)
    split = steps[:1] == Metaspace(marker).cuts
    metaspace = Metaspace(marker, part.get("prepend", PrependScheme), split)
    steps = (metaspace, *(steps[1:] if split else steps))
    whitespace = part.get("whitespace_match", str, "only_space")
    if whitespace == "only_space":
        return steps
    if whitespace == "any_unicode" and metaspace == Metaspace(marker):
        return (WhitespaceSplit(), *steps)
    raise part.error(
        f"'whitespace_match' is {quoted(whitespace)}. Only 'only_space' is implemented, and 'any_unicode' "
        "with prepend 'always' and a split before each replacement"
    )
