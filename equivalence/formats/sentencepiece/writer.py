"""Writes a model as a SentencePiece model."""

from typing import Any

from equivalence.errors import InexpressibleError, ModelError
from equivalence.formats.sentencepiece import schema
from equivalence.formats.sentencepiece.reader import read
from equivalence.formats.source import Source
from equivalence.model import Model, ScoredBpe, Unigram, UnigramRules, decoders, normalizers
from equivalence.model.algorithm import same_algorithm


def write(model: Model) -> bytes:
    """The model as a file. Raises InexpressibleError unless sentencepiece would encode and decode as it does."""
    algorithm = model.algorithm
    if not isinstance(algorithm, ScoredBpe | Unigram):
        raise InexpressibleError("SentencePiece has only Unigram and BPE by score, and the model is neither")
    if isinstance(algorithm, Unigram) and algorithm.rules is not UnigramRules.SENTENCEPIECE:
        raise InexpressibleError(
            f"the model adds up scores as {algorithm.rules} does, and sentencepiece does not"
        )
    if model.pre_tokenizers or model.added_tokens or model.prefix_ids or model.suffix_ids:
        raise InexpressibleError("SentencePiece has no split, no added tokens and no post-processor")
    match model.normalizers, model.decoders:
        case (normalizers.SentencePiece() as normalizer,), (decoders.SentencePiece() as decoder,):
            content = serialize(algorithm, normalizer, decoder)
        case _:
            raise InexpressibleError("the model has another normalizer or decoder than SentencePiece's")
    try:
        written = read(Source("the file", content))
    except ModelError as error:
        raise InexpressibleError(f"sentencepiece would refuse {error}") from None
    same_steps = (written.normalizers, written.decoders) == (model.normalizers, model.decoders)
    if not same_steps or not same_algorithm(written.algorithm, algorithm):
        raise InexpressibleError("the file cannot hold the model's scores or settings exactly")
    return content


def serialize(
    algorithm: ScoredBpe | Unigram, normalizer: normalizers.SentencePiece, decoder: decoders.SentencePiece
) -> bytes:
    """The file that holds these parts. Nothing is checked."""
    message = schema.new_message()
    for entry, score, kind in zip(algorithm.entries, algorithm.scores, algorithm.types, strict=True):
        message.pieces.add(piece=entry, score=score, type=kind.value)
    trainer = message.trainer_spec
    trainer.model_type = schema.UNIGRAM if isinstance(algorithm, Unigram) else schema.BPE
    trainer.byte_fallback = algorithm.byte_fallback
    trainer.treat_whitespace_as_suffix = normalizer.whitespace_as_suffix
    trainer.unk_surface = decoder.unknown_surface.encode()
    if algorithm.unknown_id is not None:
        trainer.unk_id, trainer.unk_piece = algorithm.unknown_id, algorithm.entries[algorithm.unknown_id]
    _fill(message.normalizer_spec, normalizer)
    if decoder.denormalizer:
        _fill(message.denormalizer_spec, decoder.denormalizer)
    return bytes(message.SerializeToString())


def _fill(spec: Any, normalizer: normalizers.SentencePiece) -> None:
    spec.precompiled_charsmap = normalizer.character_map
    spec.add_dummy_prefix = normalizer.add_dummy_prefix
    spec.remove_extra_whitespaces = normalizer.remove_extra_whitespaces
    spec.escape_whitespaces = normalizer.escape_whitespaces
