"""The fields of SentencePiece's protobuf that affect encoding or decoding. The parser skips all others."""

from functools import cache
from typing import Any

UNIGRAM, BPE, WORD, CHARACTER = 1, 2, 3, 4

# Each message's fields: name, number, type and default. Text is declared as bytes, and the reader checks it.
_MESSAGES: dict[str, list[tuple[str, int, str, str | None]]] = {
    "Piece": [("piece", 1, "bytes", None), ("score", 2, "float", None), ("type", 3, "int32", "1")],
    "Trainer": [
        ("model_type", 3, "int32", str(UNIGRAM)),
        ("treat_whitespace_as_suffix", 24, "bool", None),
        ("byte_fallback", 35, "bool", None),
        ("unk_id", 40, "int32", None),
        ("unk_surface", 44, "bytes", r" \342\201\207 "),
        ("unk_piece", 45, "bytes", "<unk>"),
    ],
    "Normalizer": [
        ("precompiled_charsmap", 2, "bytes", None),
        ("add_dummy_prefix", 3, "bool", "true"),
        ("remove_extra_whitespaces", 4, "bool", "true"),
        ("escape_whitespaces", 5, "bool", "true"),
    ],
    "Model": [
        ("pieces", 1, "Piece", None),
        ("trainer_spec", 2, "Trainer", None),
        ("normalizer_spec", 3, "Normalizer", None),
        ("denormalizer_spec", 5, "Normalizer", None),
    ],
}


def new_message() -> Any:
    """An empty model message."""
    return _model_class()()


@cache
def _model_class() -> Any:
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    kinds = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="sentencepiece.proto", syntax="proto2")
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for name, number, kind, default in fields:
            nested = kind in _MESSAGES
            message.field.add(
                name=name,
                number=number,
                label=kinds.LABEL_REPEATED if name == "pieces" else kinds.LABEL_OPTIONAL,
                type=kinds.TYPE_MESSAGE if nested else kinds.Type.Value(f"TYPE_{kind.upper()}"),
                type_name=f".{kind}" if nested else None,
                default_value=default,
            )
    # A pool of its own, so that it cannot clash with the schema that sentencepiece or transformers registers.
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Model"))
