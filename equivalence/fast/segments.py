"""Chooses the stages that cut out added tokens and normalize the text between them."""

from dataclasses import replace
from functools import lru_cache, partial
from typing import assert_never

from equivalence.fast.added import cutting_stage, stripping_stage
from equivalence.fast.character_map import precompiled_stage, sentencepiece_stage
from equivalence.fast.jit import Array
from equivalence.fast.lexer import lexer_of
from equivalence.fast.normal_forms import normalizing_stage
from equivalence.fast.pipeline import Stage
from equivalence.fast.rewriting import (
    Translation,
    prefixing_stage,
    replacing_stage,
    translating_stage,
    translation_by,
    translation_of,
)
from equivalence.fast.store import stored
from equivalence.model import Bpe, Dialect, Model, Pattern, UnicodeVersions, normalizers
from equivalence.model.pre_tokenizers import Split
from equivalence.reference.added import Cutter
from equivalence.reference.normalize import normalize


def segmenting_stages(model: Model, cutter: Cutter, normalizing: list[Stage], special: bool) -> list[Stage]:
    """The normalizing stages, between the two searches for added tokens. A search that can find none is left out."""
    before, after = (
        [cutting_stage(search.tokens, model, special)] if search.can_match(special) else []
        for search in (cutter.raw, cutter.normalized)
    )
    return [*before, *normalizing, *after]


def normalizing_stages(model: Model) -> list[Stage]:
    """The stages of the model's normalizers. Raises InexpressibleError if one cannot be compiled."""
    return [stage for step in model.normalizers for stage in _stages(step, model.unicode)]


def _stages(step: normalizers.Normalizer, unicode: UnicodeVersions) -> list[Stage]:
    match step:
        case normalizers.Normalize(form):
            return [normalizing_stage(form, unicode.normal_forms)]
        case normalizers.Strip():
            return [stripping_stage(step)]
        case normalizers.Prepend(prefix):
            return [prefixing_stage(prefix)]
        case normalizers.Replace(Pattern(source, Dialect.LITERAL), content) if (
            len(source) == 1 and source.isascii()
        ):
            return [translating_stage(translation_of({source: content}))]
        case normalizers.Replace(pattern, content):
            return [replacing_stage(lexer_of(Split(pattern), unicode.regex), content)]
        case normalizers.Bert(strip_accents=True):
            # Only the decomposition looks at more than one character. It leaves nothing for the last step to decompose.
            before = replace(step, strip_accents=False, lowercase=False)
            after = replace(step, clean_text=False, pad_chinese=False)
            nfd = normalizers.Normalize(normalizers.NormalForm.NFD)
            return [*_stages(before, unicode), *_stages(nfd, unicode), _by_character(after, unicode)]
        case (
            normalizers.Bert()
            | normalizers.Lowercase()
            | normalizers.StripAccents()
            | normalizers.ByteAlphabet()
            | normalizers.Nmt()
        ):
            return [_by_character(step, unicode)]
        case normalizers.SentencePiece():
            return [sentencepiece_stage(step)]
        case normalizers.Precompiled():
            return [precompiled_stage(step, unicode.graphemes)]
        case _:
            assert_never(step)


@lru_cache(maxsize=16)
def _by_character(step: normalizers.Normalizer, unicode: UnicodeVersions) -> Stage:
    """The stage that does to each character what the reference's step does to it alone."""

    def build() -> list[Array]:
        return [*translation_by(partial(normalize, Model("", Bpe({}), normalizers=(step,), unicode=unicode)))]

    return translating_stage(Translation(*stored(ascii((step, unicode)).encode(), build)))
