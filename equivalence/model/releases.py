"""Gives a model the rules of tokenizers 0.23. A tokenizer.json is normally loaded with those of 1.0."""

from dataclasses import replace
from typing import TypeVar

from equivalence.model import decoders, normalizers, pre_tokenizers
from equivalence.model.bpe import Bpe
from equivalence.model.pattern import Dialect, Pattern
from equivalence.model.tokenizer import Model, Quirk, UnicodeVersions

UNICODE_0_23 = UnicodeVersions(
    digits=17, punctuation=8, normal_forms=9, lowercase=17, single_word_letters=16, single_word_marks=16
)

_Step = TypeVar("_Step")


def as_tokenizers_0_23(model: Model) -> Model:
    """The model with 0.23's Unicode tables, regex dialect and rules. It keeps its `origin`."""
    model = merging_stand_ins(read_by_oniguruma(model))
    return replace(model, unicode=UNICODE_0_23, quirks=frozenset(Quirk))


def read_by_oniguruma(model: Model) -> Model:
    """The model with its tokenizer.json patterns in the dialect of Oniguruma, which 0.23 uses."""
    return replace(
        model,
        normalizers=tuple(map(_oniguruma, model.normalizers)),
        pre_tokenizers=tuple(map(_oniguruma, model.pre_tokenizers)),
        decoders=model.decoders and tuple(map(_oniguruma, model.decoders)),
    )


def merging_stand_ins(model: Model) -> Model:
    """The model with `Bpe.merges_stand_ins` on.

    If that setting can change nothing, the same model is returned, so that its cached tables are kept.
    """
    bpe = model.algorithm
    if not isinstance(bpe, Bpe):
        return model
    if bpe.byte_level and not bpe.merges_stand_ins and (bpe.byte_fallback or bpe.foreign_entries):
        return replace(model, algorithm=replace(bpe, merges_stand_ins=True))
    return model


def _oniguruma(step: _Step) -> _Step:
    if not isinstance(step, normalizers.Replace | pre_tokenizers.Split | decoders.Replace):
        return step
    if step.pattern.dialect is not Dialect.TOKENIZERS:
        return step
    return replace(step, pattern=Pattern(step.pattern.source, Dialect.ONIGURUMA))
