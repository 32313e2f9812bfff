"""Strategies for two models that differ a little, each with texts on which to compare them by brute force."""

from dataclasses import replace

from hypothesis import strategies as st

from equivalence.model import AddedToken, Bpe, ByList, Model, Pattern, Quirk
from equivalence.model.pre_tokenizers import Split
from equivalence.model.releases import as_tokenizers_0_23
from tests.proof.small_models import listed, model, texts
from tools.random_models.choices import chance
from tools.random_models.models import ADDED_TOKEN_FLAGS, portable_models
from tools.random_models.texts import short_texts
from tools.random_models.vocabularies import dense_vocabularies, with_edited_merges

PATTERNS = [
    r"[\s\S]+",
    r"[ab]+|c+",
    r"a+|[bc]+",
    r"\w{1,3}",
    r"\w{1,2}",
    r"c?[ab]+|c",
    r"a*b|\w",
    r"\w+?c|\w+",
]


def pick(draw, choices):
    return draw(st.sampled_from(choices))


@st.composite
def merge_pairs(draw):
    """Two models over "abc" whose merges or patterns differ a little, and every short text."""
    bpe, pattern = draw(dense_vocabularies()), pick(draw, PATTERNS)
    other_pattern = pick(draw, PATTERNS) if draw(chance(30)) else pattern
    other_bpe = _merges_edited(bpe, draw) if other_pattern == pattern or draw(st.booleans()) else bpe
    return model(bpe, pattern), model(other_bpe, other_pattern), texts("abc", 6)


@st.composite
def pipeline_pairs(draw):
    """A model with any steps and flags, the same with one thing changed, and random texts."""
    a, donor = draw(portable_models()), draw(portable_models())
    b = pick(draw, _EDITS)(a, donor, draw)
    return a, b, draw(st.lists(short_texts(a, b), min_size=250, max_size=250)) + texts("ab -", 3)


@st.composite
def added_pairs(draw):
    """Two models whose added tokens differ in one flag, one token or the rules, and every short text."""
    contents = draw(st.lists(st.sampled_from(texts("a- ", 2)[1:]), min_size=1, max_size=3, unique=True))
    tokens = [AddedToken(text, 900 + i, *draw(ADDED_TOKEN_FLAGS)) for i, text in enumerate(contents)]
    a = model(listed(), added_tokens=tuple(tokens))
    edits = [
        {"added_tokens": (_flipped(tokens[0], draw), *tokens[1:])},
        {"added_tokens": (*tokens[1:], replace(tokens[0], normalized=not tokens[0].normalized))},
        {"added_tokens": tuple(tokens[1:])},
        {"quirks": frozenset(Quirk)},
    ]
    return a, replace(a, **pick(draw, edits)), texts("a- ", 5)


@st.composite
def symbol_pairs(draw):
    """Two models of characters, with affixes and unknown or dropped ones, and every short text.

    The affixes are characters that the texts hold too, so that a token can be read in two ways.
    """
    prefix, suffix = pick(draw, (b"", b"", b"-")), pick(draw, (b"", b"", b"b"))
    symbols = [
        before + unit + after
        for unit in (b"a", b"b", b"-")
        for before in (b"", prefix)
        for after in (b"", suffix)
    ]
    tokens = [token for token in (*symbols, b"?", b"<0x78>", b"<0x2D>", b"<0x62>") if not draw(chance(10))]
    merges = []
    for _ in range(draw(st.integers(1, 8))):
        merges.append((pick(draw, tuple(tokens)), pick(draw, tuple(tokens))))
        tokens.append(merges[-1][0] + merges[-1][1][len(prefix) :])
    vocabulary = {token: token_id for token_id, token in enumerate(dict.fromkeys(tokens))}
    lookup, unknown, fuse, fallback = (draw(chance(40)) for _ in range(4))
    bpe = Bpe(
        vocabulary,
        ByList(tuple(merges)),
        False,
        lookup,
        b"?" if unknown else None,
        fuse,
        fallback,
        prefix,
        suffix,
    )
    patterns = [pick(draw, (r"[\s\S]+", r"[abx]+", r"[ax]+|[bx]+", r"..?", r"-")) for _ in range(2)]
    a, other = (Model("symbols", bpe, (Split(Pattern(pattern)),)) for pattern in patterns)
    edit = pick(draw, (_merges_edited, _merges_edited, _entry_edited, _setting_edited, None))
    return a, replace(a, algorithm=edit(bpe, draw)) if edit else other, texts("abx-", 4)


def _merges_edited(bpe, draw):
    return draw(with_edited_merges(bpe))


def _without_one(items, draw):
    gone = draw(st.integers(0, max(len(items) - 1, 0)))
    return (*items[:gone], *items[gone + 1 :])


def _flipped(token, draw):
    flag = pick(draw, ("special", "normalized", "single_word", "lstrip", "rstrip"))
    return replace(token, **{flag: not getattr(token, flag)})


def _entry_edited(bpe, draw):
    vocabulary = dict(bpe.vocabulary)
    one, other = draw(st.lists(st.sampled_from(sorted(vocabulary)), min_size=2, max_size=2, unique=True))
    change = draw(st.integers(0, 2))
    if change == 0:
        del vocabulary[one]
    else:
        vocabulary[one], vocabulary[other] = vocabulary[other], vocabulary[one if change == 1 else other]
    return replace(bpe, vocabulary=vocabulary)


def _setting_edited(bpe, draw):
    name, values = pick(
        draw,
        [
            *((flag, (True, False)) for flag in ("fuse_unknown", "byte_fallback", "whole_piece_lookup")),
            ("unknown_token", (None, b"a")),
            ("end_of_word_suffix", (b"", b"</w>")),
        ],
    )
    return replace(bpe, **{name: next(value for value in values if value != getattr(bpe, name))})


_EDITS = [
    lambda a, donor, draw: replace(a, algorithm=_merges_edited(a.as_bpe(), draw)),
    lambda a, donor, draw: replace(a, algorithm=_entry_edited(a.as_bpe(), draw)),
    lambda a, donor, draw: replace(a, algorithm=_setting_edited(a.as_bpe(), draw)),
    lambda a, donor, draw: replace(a, normalizers=a.normalizers + donor.normalizers[:1]),
    lambda a, donor, draw: replace(a, normalizers=_without_one(a.normalizers, draw)),
    lambda a, donor, draw: replace(a, normalizers=a.normalizers[::-1]),
    lambda a, donor, draw: replace(a, pre_tokenizers=donor.pre_tokenizers[:1] + a.pre_tokenizers),
    lambda a, donor, draw: replace(a, pre_tokenizers=a.pre_tokenizers + donor.pre_tokenizers[:1]),
    lambda a, donor, draw: replace(a, pre_tokenizers=_without_one(a.pre_tokenizers, draw)),
    lambda a, donor, draw: replace(a, added_tokens=_without_one(a.added_tokens, draw)[::-1]),
    lambda a, donor, draw: replace(a, added_tokens=(*a.added_tokens, AddedToken("b-", 9_999))),
    lambda a, donor, draw: replace(
        a, added_tokens=(*(_flipped(token, draw) for token in a.added_tokens[:1]), *a.added_tokens[1:])
    ),
    lambda a, donor, draw: as_tokenizers_0_23(a),
    lambda a, donor, draw: replace(a, quirks=as_tokenizers_0_23(a).quirks),
]
