"""Strategies for models whose algorithm is Unigram, WordPiece, WordLevel or BPE by score."""

from dataclasses import replace
from functools import cache

from hypothesis import strategies as st
from hypothesis.strategies import DrawFn, SearchStrategy

from equivalence.model import (
    Algorithm,
    EntryType,
    Model,
    ScoredBpe,
    Unigram,
    UnigramRules,
    WordLevel,
    WordPiece,
    decoders,
    normalizers,
)
from equivalence.model.pre_tokenizers import ByteLevel
from equivalence.reference.unigram import float32
from tools.character_maps import stored_map
from tools.random_models.choices import chance, picks, some, weighted
from tools.random_models.models import model_around
from tools.random_models.steps import PORTABLE_PATTERNS, pre_tokenizer_steps

_FLAG = st.booleans()
_CHARACTERS = "abc \u2581-1e\xe9\u0301\u4e2d\U0001f600"
_WORDS = (
    *(
        "aa",
        "ab",
        "ba",
        "bb",
        "bc",
        "ca",
        "aaa",
        "aab",
        "aba",
        "abc",
        "bca",
        "aaaa",
        "abab",
        "--",
        "a-",
        "11",
        "a1",
    ),
    *(
        "\u2581a",
        "\u2581b",
        "\u2581\u2581",
        "a\u2581",
        "\u2581aa",
        "\u2581ab",
        "\u2581\u2581\u2581",
        "a\u2581a",
    ),
    *(" a", "  ", "a ", "\xe9a", "e\u0301", "\ufb01", "\u4e2da", "<s>", "\n"),
)
# Few scores, so that they tie; and tenths, whose sums round differently in 32 and in 64 bits.
_SCORES = (
    0.0,
    -0.0,
    -1.0,
    -1.0,
    -2.0,
    -3.0,
    0.5,
    *(-tenths / 10 for tenths in range(1, 100, 7)),
    -40_000.1,
    -70_000.3,
)
_TYPES = (
    *[EntryType.NORMAL] * 12,
    EntryType.UNUSED,
    EntryType.UNUSED,
    EntryType.USER_DEFINED,
    EntryType.CONTROL,
)
_BYTE_ENTRIES = tuple(b"<0x%02X>" % byte for byte in range(256))
_RULES = (
    *(
        ("\n", " "),
        ("\t", "  "),
        ("\r", ""),
        ("\x01", ""),
        ("\xa0", " "),
        ("\u200b", ""),
        ("\u2581", " "),
        (" ", "-"),
    ),
    *(
        ("A", "a"),
        ("ab", "c"),
        ("abc", " a"),
        ("aa", "a "),
        ("1", "\u2581"),
        ("-", " b "),
        ("\ufb01", "ab"),
        ("\r\n", "a"),
    ),
    *(
        ("e\u0301", "\xe9"),
        ("e\u0301\u0334", "b"),
        ("\u0301", ""),
        ("\u1100\u1161", "c"),
        ("\U0001f600", "aa"),
    ),
)


@cache
def _stored(rules: frozenset[tuple[str, str]]) -> bytes:
    return stored_map(dict(sorted(rules)))


CHARACTER_MAPS = picks(_RULES, 1, 10).map(frozenset).map(_stored)


@st.composite
def _texts(draw: DrawFn) -> list[str]:
    """Most of the characters, and some words."""
    missing = draw(picks(_CHARACTERS, 0, 3))
    characters = [character for character in _CHARACTERS if character not in missing]
    return list(dict.fromkeys([*characters, *draw(picks(_WORDS, 4, 40))]))


@st.composite
def scored_vocabularies(draw: DrawFn, record: type[ScoredBpe] | type[Unigram]) -> ScoredBpe | Unigram:
    """A vocabulary that a SentencePiece file can hold, with every type of entry."""
    texts, fallback = draw(_texts()), draw(chance(35))
    scores = map(float32, draw(picks(_SCORES, len(texts), len(texts))))
    types = draw(picks(_TYPES, len(texts), len(texts)))
    return record(
        (b"<unk>", *map(str.encode, texts), *_BYTE_ENTRIES * fallback),
        (0.0, *scores, *[0.0] * 256 * fallback),
        (EntryType.UNKNOWN, *types, *[EntryType.BYTE] * 256 * fallback),
        0,
        fallback,
    )


def _normalizers(maps: SearchStrategy[bytes]) -> SearchStrategy[normalizers.SentencePiece]:
    return st.builds(normalizers.SentencePiece, maps, _FLAG, _FLAG, chance(80))


@st.composite
def sentencepiece_models(draw: DrawFn) -> Model:
    """A model with any entries and settings that a SentencePiece file can hold."""
    algorithm = draw(scored_vocabularies(Unigram if draw(_FLAG) else ScoredBpe))
    normalizer = replace(
        draw(_normalizers(weighted((1, st.just(b"")), (2, CHARACTER_MAPS)))),
        whitespace_as_suffix=draw(chance(20)),
        user_defined=tuple(algorithm.texts_of(EntryType.USER_DEFINED)),
    )
    decoder = decoders.SentencePiece(
        draw(st.sampled_from((" \u2047 ", "", "\u2581?"))),
        normalizer.add_dummy_prefix,
        normalizer.remove_extra_whitespaces,
        draw(_normalizers(CHARACTER_MAPS)) if draw(chance(10)) else None,
    )
    return Model("random", algorithm, normalizers=(normalizer,), decoders=(decoder,))


@st.composite
def _unigrams(draw: DrawFn) -> Unigram:
    """tokenizers' Unigram. It may repeat an entry, lack some byte entries, or have no unknown token."""
    texts = [draw(st.sampled_from(("<unk>", "<unk>", "-", "ab"))), *draw(_texts())]
    entries = (*map(str.encode, texts), *_BYTE_ENTRIES[: draw(st.sampled_from((0, 0, 128, 256)))])
    scores = [*draw(picks(_SCORES, len(texts), len(texts))), *[0.0] * (len(entries) - len(texts))]
    return Unigram(
        entries,
        tuple(map(float32, scores) if draw(_FLAG) else scores),
        (EntryType.NORMAL,) * len(entries),
        None if draw(chance(8)) else 0,
        draw(_FLAG),
        UnigramRules.TOKENIZERS,
    )


@st.composite
def _word_vocabularies(draw: DrawFn) -> WordPiece | WordLevel:
    prefix = draw(st.sampled_from(("##", "##", "", "a", "\u2581")))
    texts = [*["[UNK]"] * draw(chance(92)), *draw(_texts()), *(prefix + text for text in draw(_texts()))]
    vocabulary = {text.encode(): token_id for token_id, text in enumerate(dict.fromkeys(texts))}
    if draw(chance(25)):
        return WordLevel(vocabulary)
    return WordPiece(
        vocabulary, b"[UNK]", prefix.encode(), draw(st.sampled_from((100, 100, 5, 3, 1, 0, None)))
    )


_STEPS = some(pre_tokenizer_steps(PORTABLE_PATTERNS), (0, 1, 1, 1, 2))


@st.composite
def other_portable_models(draw: DrawFn) -> Model:
    """A Unigram, WordPiece or WordLevel model with any steps that a tokenizer.json can hold."""
    algorithm: Algorithm = draw(_unigrams() if draw(_FLAG) else _word_vocabularies())
    steps = draw(_STEPS) + (ByteLevel(),) * draw(chance(4))
    model = model_around(draw, algorithm, steps, frozenset())
    if draw(chance(40)):
        at = draw(st.integers(0, len(model.normalizers)))
        step = normalizers.Precompiled(draw(CHARACTER_MAPS))
        return replace(model, normalizers=(*model.normalizers[:at], step, *model.normalizers[at:]))
    return model
