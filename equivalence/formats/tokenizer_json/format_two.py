"""Reads format "2.0" of tokenizers 1.0, which stores ByteLevel and Metaspace as several parts, into whole steps."""

from equivalence.formats.source import quoted
from equivalence.formats.tokenizer_json.node import Node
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


def whole_steps(document: Node, steps: Steps) -> Steps:
    """`steps`, with the document's `piece_normalizer` before them and its `model.byte_level` after."""
    if any(isinstance(step, ByteLevel | Metaspace) for step in steps):
        raise document.child("pre_tokenizer").error("format 2.0 has no ByteLevel or Metaspace step")
    if document.child("model").get("byte_level", bool, False):
        use_regex = steps[-1:] == (Split(GPT2),)
        steps = (*(steps[:-1] if use_regex else steps), ByteLevel(use_regex=use_regex))
    if document.fields.get("piece_normalizer") is None:
        return steps
    node = document.child("piece_normalizer")
    if node.type == "Metaspace":
        return _after_metaspace(node, steps)
    if node.type != "PrefixSpace":
        raise node.error(f"the type {quoted(node.type)} is not implemented")
    match steps:
        case (ByteLevel(use_regex=use_regex),):
            return (ByteLevel(add_prefix_space=True, use_regex=use_regex),)
    return (Metaspace(" ", split=False), *steps)


def _after_metaspace(node: Node, steps: Steps) -> Steps:
    marker = node.get("replacement", Character)
    split = steps[:1] == Metaspace(marker).cuts
    metaspace = Metaspace(marker, node.get("prepend", PrependScheme), split)
    steps = (metaspace, *(steps[1:] if split else steps))
    whitespace = node.get("whitespace_match", str, "only_space")
    if whitespace == "only_space":
        return steps
    if whitespace == "any_unicode" and metaspace == Metaspace(marker):
        return (WhitespaceSplit(), *steps)
    raise node.error(
        f"'whitespace_match' is {quoted(whitespace)}. Only 'only_space' is implemented, and 'any_unicode' "
        "with prepend 'always' and a split before each replacement"
    )
