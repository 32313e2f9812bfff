"""Chooses the subjects that run when the user names none."""

from collections.abc import Sequence

from equivalence.formats.offer import why_not
from equivalence.model import Bpe, Model

_BPE_ENGINES = ("tiktoken", "tokenizers")
_FOR_EMBEDDED_MODELS = (*_BPE_ENGINES, "sentencepiece")


def default_subjects(models: Sequence[Model]) -> list[str]:
    """The engines that read any of these models. With no model, those that read the embedded ones."""
    chosen = [engine for model in models for engine in _engines_for(model)]
    return list(dict.fromkeys(chosen or _FOR_EMBEDDED_MODELS))


def _engines_for(model: Model) -> Sequence[str]:
    origin = model.origin
    if origin.format == "gguf":
        return ["llama.cpp"]
    if origin.format == "tekken":
        return ["mistral-common", *_BPE_ENGINES]
    if isinstance(model.algorithm, Bpe):
        return _BPE_ENGINES
    if origin.format == "sentencepiece" or why_not(model, "sentencepiece") is None:
        return ["sentencepiece"]
    return ["tokenizers"]
