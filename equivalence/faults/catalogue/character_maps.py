"""Faults of SentencePiece's normalizer, of tokenizers' Precompiled, and of BERT's normalizer."""

from collections.abc import Callable, Iterable
from dataclasses import fields, replace
from functools import partial
from typing import TypeVar

from equivalence.core.stage import Stage
from equivalence.faults.fault import Hook, Witness, fault, one_of
from equivalence.model import Model, Pattern, normalizers
from equivalence.model.normalizers import Bert, NormalForm, Normalizer, Precompiled, SentencePiece

Step = TypeVar("Step", bound=Normalizer)

_normalizer_fault = partial(fault, Stage.NORMALIZE, Hook.MODEL)


def with_normalizers(
    model: Model, kind: type[Step], rewrite: Callable[[Step], Iterable[Normalizer]]
) -> Model:
    """The model with each normalizer of this kind replaced by the steps that `rewrite` gives."""
    steps = (rewrite(step) if isinstance(step, kind) else [step] for step in model.normalizers)
    return replace(model, normalizers=tuple(step for some in steps for step in some))


def _unmapped(step: SentencePiece) -> SentencePiece:
    return replace(step, character_map=b"")


@_normalizer_fault(
    fix="Put the dummy prefix before every text, even one that starts with a space.",
    witness=Witness("mistral-style", " a"),
)
def dummy_prefix_not_doubled(model: Model) -> Model:
    """The marker of a space is not put before a text that already starts with a space."""
    if_missing = partial(normalizers.Replace, Pattern("\\A(?=[^ \u2581])"))

    def rewrite(step: SentencePiece) -> list[Normalizer]:
        if not step.add_dummy_prefix or step.remove_extra_whitespaces or step.whitespace_as_suffix:
            return [step]
        return [replace(step, add_dummy_prefix=False), if_missing(step.marker)]

    model = with_normalizers(model, SentencePiece, rewrite)
    return with_normalizers(
        model, normalizers.Prepend, lambda step: [if_missing(step.text) if step.text == "\u2581" else step]
    )


@_normalizer_fault(
    fix="Follow the model's `remove_extra_whitespaces`.",
    witness=Witness("t5-style", " a  b "),
)
def extra_whitespace_flipped(model: Model) -> Model:
    """Spaces at the ends and repeated spaces are kept although the model removes them, or the other way round."""
    return with_normalizers(
        model,
        SentencePiece,
        lambda step: [replace(step, remove_extra_whitespaces=not step.remove_extra_whitespaces)],
    )


@_normalizer_fault(
    fix="Follow the model's `treat_whitespace_as_suffix`.",
    witness=Witness("tiny-unigram", "a"),
)
def whitespace_suffix_ignored(model: Model) -> Model:
    """The dummy space is put before the text, although the model puts it after."""
    return with_normalizers(model, SentencePiece, lambda step: [replace(step, whitespace_as_suffix=False)])


@_normalizer_fault(
    fix="Treat only U+0020 as a space. Other whitespace becomes one only if the character map has a rule for it.",
    witness=Witness("mistral-style", "a\nb"),
)
def all_whitespace_is_a_space(model: Model) -> Model:
    """Every whitespace character becomes a space, whatever the character map says."""
    return with_normalizers(
        model, SentencePiece, lambda step: [normalizers.Replace(Pattern(r"\s"), " "), step]
    )


@_normalizer_fault(
    fix="Apply the rules of the model's `precompiled_charsmap`.",
    witness=Witness("t5-style", "\ufb01"),
)
def character_map_ignored(model: Model) -> Model:
    """The model's character map is not applied."""
    return with_normalizers(model, SentencePiece, lambda step: [_unmapped(step)])


@_normalizer_fault(
    fix="Apply the rules of the model's `precompiled_charsmap`. They also remove controls and turn whitespace into "
    "spaces, and they do not reorder marks.",
    witness=Witness("t5-style", "a\tb"),
)
def character_map_replaced_by_nfkc(model: Model) -> Model:
    """The text is normalized to NFKC in place of the model's character map."""
    nfkc = normalizers.Normalize(NormalForm.NFKC)
    model = with_normalizers(
        model, SentencePiece, lambda step: [nfkc, _unmapped(step)] if step.character_map else [step]
    )
    return with_normalizers(model, Precompiled, lambda _: [nfkc])


@_normalizer_fault(
    fix="Apply the longest rule at each position, and go on after it.",
    witness=Witness("t5-style", "\xb2\u0301"),
)
def character_map_by_grapheme(model: Model) -> Model:
    """The character map is applied to one grapheme cluster at a time, as by tokenizers' `Precompiled`.

    A cluster of under six bytes is replaced whole by the shortest rule that it starts with, and so loses its marks.
    A longer one is not composed.
    """
    return with_normalizers(
        model,
        SentencePiece,
        lambda step: [Precompiled(step.character_map), _unmapped(step)] if step.character_map else [step],
    )


@_normalizer_fault(
    fix="Go by grapheme cluster, as tokenizers does, if it is the tokenizer.json that you must match.",
    witness=Witness("xlm-r-style", "\xb2\u0301"),
)
def character_map_by_longest_rule(model: Model) -> Model:
    """The character map's longest rule is applied at each position, as by sentencepiece.

    The model's `Precompiled` goes by grapheme cluster instead, and loses the marks of some short clusters.
    """
    map_only = SentencePiece(add_dummy_prefix=False, remove_extra_whitespaces=False, escape_whitespaces=False)
    return with_normalizers(
        model, Precompiled, lambda step: [replace(map_only, character_map=step.character_map)]
    )


@_normalizer_fault(
    fix="Follow each setting of the BertNormalizer. A `strip_accents` of null means the same as `lowercase`.",
    witness=Witness("bert-style", "\xe9", {"setting": "strip_accents"}),
    guess=one_of("setting", (field.name for field in fields(Bert))),
)
def bert_setting_flipped(model: Model, setting: str) -> Model:
    """BERT's normalizer runs with `{setting}` the other way round."""
    return with_normalizers(
        model, Bert, lambda step: [Bert(*(getattr(step, f.name) ^ (f.name == setting) for f in fields(Bert)))]
    )
