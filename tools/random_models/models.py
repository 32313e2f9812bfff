"""Strategies for whole models."""

from collections.abc import Sequence
from functools import cache

from hypothesis import strategies as st
from hypothesis.strategies import DrawFn, SearchStrategy

from equivalence.model import AddedToken, Algorithm, Bpe, ByList, Model, Pattern, Quirk, decoders
from equivalence.model.pattern import NAMED_PATTERNS
from equivalence.model.pre_tokenizers import ByteLevel, Digits, PreTokenizer, SplitBytes, matches_of
from tools.random_models.choices import chance, some, weighted
from tools.random_models.steps import DECODERS, NORMALIZERS, PORTABLE_PATTERNS, pre_tokenizer_steps, splits
from tools.random_models.vocabularies import dense_vocabularies, vocabularies, with_edited_merges

_ADDED = (
    *("<s>", "</s>", "s>", "ab", "abc", "bc", "a", "A", "AB", "Ab"),
    *(" ", "  ", " a", "\n", "-", "\xe9!", "\u2581a", "\ufffd"),
)
_SMALL_ALPHABETS = ("ab", "abc", "a ", "aA's", "12 ", " \n", "a\xe9", "a1.\n ")
_FLAG = st.booleans()

# The five flags of an added token, in the order of its fields.
ADDED_TOKEN_FLAGS = st.tuples(*[chance(35)] * 5)


@st.composite
def portable_models(draw: DrawFn) -> Model:
    """A model with any steps and flags that a tokenizer.json can hold. A release of tokenizers may refuse it."""
    bpe = draw(vocabularies(portable=True))
    steps = draw(some(_steps(PORTABLE_PATTERNS), (0, 1, 1, 1, 2, 3)))
    if bpe.byte_level:
        steps += (ByteLevel(draw(chance(25)), draw(_FLAG)),)
        if draw(chance(15)):
            steps += (draw(weighted((2, st.builds(Digits, _FLAG)), (1, splits(PORTABLE_PATTERNS)))),)
    return model_around(draw, bpe, steps, frozenset())


def any_models(patterns: Sequence[Pattern]) -> SearchStrategy[Model]:
    """A model that may also have what no tokenizer.json holds: ranks, odd ids, `SplitBytes`, and these patterns.

    The patterns are given, not drawn, because each new one takes long to compile.
    """
    return _any_models(st.sampled_from([*patterns, *NAMED_PATTERNS.values()]))


@st.composite
def _any_models(draw: DrawFn, patterns: SearchStrategy[Pattern]) -> Model:
    bpe = draw(vocabularies())
    steps = draw(some(splits(patterns) | _steps(patterns), (0, 1, 2)))
    if bpe.byte_level:
        to_bytes = SplitBytes(b" \xb8") if draw(chance(16)) else ByteLevel(draw(chance(20)), draw(chance(30)))
        steps = (to_bytes, *steps) if draw(chance(33)) else (*steps, to_bytes)
    return model_around(draw, bpe, steps, frozenset(Quirk) if draw(chance(20)) else frozenset())


@st.composite
def lossless_models(draw: DrawFn) -> Model:
    """A byte-level model with a published pattern and a dense vocabulary, so that merges overlap and tie.

    tokenizers runs them all. tiktoken runs those that merge by rank.
    """
    bpe = draw(dense_vocabularies(draw(st.sampled_from(_SMALL_ALPHABETS)), longest=8))
    if isinstance(bpe.order, ByList):
        bpe = draw(with_edited_merges(bpe))
    specials = draw(st.lists(st.sampled_from(("<s>", "<|end|>", "[ab]")), unique=True))
    return Model(
        "small",
        bpe,
        pre_tokenizers=matches_of(draw(st.sampled_from(list(NAMED_PATTERNS.values())))),
        added_tokens=tuple(AddedToken(text, len(bpe.vocabulary) + at) for at, text in enumerate(specials)),
        decoders=(decoders.ByteLevel(),),
    )


_steps = cache(pre_tokenizer_steps)


def model_around(
    draw: DrawFn, algorithm: Algorithm, steps: tuple[PreTokenizer, ...], quirks: frozenset[Quirk]
) -> Model:
    """A model with this algorithm and these pre-tokenizers, and with everything else drawn."""
    ids = st.sampled_from(sorted(algorithm.vocabulary.values()))
    return Model(
        "random",
        algorithm,
        steps,
        draw(some(NORMALIZERS, (0, 0, 1, 1, 2, 3))),
        _added_tokens(draw, algorithm),
        prefix_ids=draw(some(ids, (0, 0, 1, 2))),
        suffix_ids=draw(some(ids, (0, 0, 1))),
        decoders=draw(some(DECODERS, (0, 1, 1, 2, 3))) or None,
        quirks=quirks,
    )


def _added_tokens(draw: DrawFn, algorithm: Algorithm) -> tuple[AddedToken, ...]:
    """Added tokens with the ids that tokenizers gives them: the entry's if there is one, else the next free one."""
    tokens, fresh = [], max(algorithm.vocabulary.values()) + 1
    for content in dict.fromkeys(draw(some(st.sampled_from(_ADDED), (0, 0, 1, 2, 3, 4)))):
        spelled_alike = not (isinstance(algorithm, Bpe) and algorithm.byte_level) or all(
            "!" <= character <= "~" for character in content
        )
        token_id = algorithm.vocabulary.get(content.encode(), fresh) if spelled_alike else fresh
        fresh += token_id == fresh
        tokens.append(AddedToken(content, token_id, *draw(ADDED_TOKEN_FLAGS)))
    return tuple(tokens)
