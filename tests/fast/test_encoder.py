import pickle
import random
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import strategies as st
from more_itertools import take

from equivalence.fast import FastEncoder, encoder, pipeline
from equivalence.fast.pieces import unpack
from equivalence.formats import load
from equivalence.model import Bpe, ByList, Model, Pattern
from equivalence.model.pattern import GPT2, O200K
from equivalence.model.pre_tokenizers import Behavior, ByteLevel, Split, matches_of
from equivalence.reference import Reference
from equivalence.strategies.sampling import examples
from tools.random_models.algorithms import other_portable_models, sentencepiece_models
from tools.random_models.choices import picks
from tools.random_models.models import any_models
from tools.random_models.steps import generated_patterns
from tools.random_models.texts import WORD_LETTERS, short_texts, texts_of_runs
from tools.random_models.vocabularies import BYTES, vocabularies

COMPILED = "split: compiled; merge: compiled"


def ranked(*tokens, pattern=O200K):
    vocabulary = {token: rank for rank, token in enumerate([*BYTES, *tokens])}
    return Model("ranked", Bpe(vocabulary, whole_piece_lookup=True), matches_of(pattern))


def assert_agrees(model, texts, **options):
    fast, reference = FastEncoder(model), Reference(model)
    for text, ids in zip(texts, fast.encode_batch(texts, **options), strict=True):
        assert ids.tolist() == reference.encode(text, **options), (text, model, options)
    return fast.plan


def test_random_pipelines_give_the_ids_of_the_reference(seed=0, models=200):
    patterns = take(12, examples(generated_patterns(), seed))
    batches = st.sampled_from(["", "", "\ud83d\ude00"]).flatmap(
        lambda also: st.tuples(*[texts_of_runs(also)] * 10)
    )
    cases = examples(st.tuples(any_models(patterns), batches, st.booleans(), st.booleans()), seed)
    plans = [
        assert_agrees(model, texts, special=special, wrap=wrap)
        for model, texts, special, wrap in take(models, cases)
    ]
    assert sum(COMPILED in plan for plan in plans) > models // 2
    assert any("split: reference" in plan for plan in plans)
    assert any("merge: reference" in plan for plan in plans)


def test_random_pipelines_of_the_other_algorithms_give_the_ids_of_the_reference(seed=0, models=60):
    kinds = sentencepiece_models() | other_portable_models()
    cases = kinds.flatmap(
        lambda model: st.tuples(st.just(model), st.tuples(*[short_texts(model)] * 8), st.booleans())
    )
    plans = [
        assert_agrees(model, texts, special=flag, wrap=flag)
        for model, texts, flag in take(models, examples(cases, seed))
    ]
    assert all(plan.endswith("merge: compiled") for plan in plans)


@st.composite
def vocabularies_with_texts(draw):
    bpe = draw(vocabularies())
    merged = [
        token.decode(errors="ignore")
        for token in bpe.vocabulary
        if len(token) > 1 and b"<0x" not in token[:3]
    ]
    words = [*merged[-100:], *WORD_LETTERS, "A", "\u044f"]
    return bpe, ["".join(draw(picks(words, count, count))) for count in (1, 2, 5, 40) * 5]


def test_random_vocabularies_merge_unsplit_text_as_the_reference_does(seed=0, models=200):
    for bpe, texts in take(models, examples(vocabularies_with_texts(), seed)):
        assert_agrees(Model("unsplit", bpe, (ByteLevel(),) * bpe.byte_level), texts)


def test_pieces_that_differ_only_far_from_their_start_are_told_apart():
    model = ranked(b"a" * 40, b"a" * 16, b"a" * 13, b"a" * 12, b"aa")
    texts = [
        "a" * at + "b" + "a" * (length - at) for length in (7, 11, 12, 15, 23, 39) for at in range(length + 1)
    ]
    runs = [letter * length for letter in "a\0" for length in (1, 2, 12, 13, 16, 40)]
    assert assert_agrees(model, [*texts, *runs, *texts]) == COMPILED


def test_an_entry_that_only_lookup_reaches_is_not_given_for_a_part_of_a_piece():
    assert_agrees(ranked("\u4e2d".encode()), ["\u4e2d", "\u4e2d\u4e2d", "\u4e2d"])


@pytest.mark.parametrize("source", ["a*b|a", "(?:aa)*b|a", "a+b", r"\p{L}+"])
def test_a_run_of_a_million_letters_is_not_rescanned(source):
    """Any of these takes most of an hour in quadratic time."""
    model = ranked(b"aa", b"aaaa", pattern=Pattern(source))
    assert_agrees(model, ["a" * 301 + tail for tail in ("", "b", "ab", "c" + "a" * 200 + "b")])
    expected = {"a+b": [], r"\p{L}+": [257] * 250_000}.get(source, [97] * 1_000_000)
    assert np.array_equal(FastEncoder(model).encode("a" * 1_000_000), expected)


def test_a_batch_is_the_same_however_it_is_grouped(monkeypatch):
    monkeypatch.setattr(encoder, "GROUP_CHARACTERS", 5)
    fast = FastEncoder(replace(ranked(b"ab"), prefix_ids=(9,)))
    ids, offsets = fast.encode_flat(iter(["ab", "", "abababab", "a"]), wrap=True)
    assert ids.dtype == np.uint32
    assert ids.tolist() == [9, 256, 9, 9, 256, 256, 256, 256, 9, 97]
    assert offsets.tolist() == [0, 2, 3, 8, 10]
    assert fast.encode_batch([]) == []


def test_one_text_is_not_taken_for_a_batch_of_characters():
    with pytest.raises(TypeError, match="Put it in a list"):
        FastEncoder(ranked()).encode_batch("abc")


def test_the_plan_says_why_a_stage_is_not_compiled():
    plan = FastEncoder(ranked(pattern=Pattern("(?<=a)b|."))).plan
    assert "split: reference" in plan and "looks behind" in plan and "merge: compiled" in plan


def test_threads_share_an_encoder():
    rng = random.Random(0)
    fast = FastEncoder(ranked(b"ab", b"aa", b" a"))
    texts = ["".join(rng.choices("ab ", k=20_000)) for _ in range(16)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(fast.encode, texts))
    assert all(np.array_equal(ids, fast.encode(text)) for text, ids in zip(texts, results, strict=True))


def test_a_replace_fills_text_that_an_earlier_normalizer_emptied():
    model = load("fixtures/engines/witnesses/insertion.json")
    ids = [row.tolist() for row in FastEncoder(model).encode_batch([" ", ""])]
    assert ids == [Reference(model).encode(" "), []]
    assert ids[0]


def test_one_text_at_a_time_gives_the_ids_of_a_batch_as_the_cache_fills_and_empties(monkeypatch):
    monkeypatch.setattr(pipeline, "_LEAST_CAPACITY", 64)
    rng = random.Random(0)
    model = replace(ranked(b"ab", b"aa", b" a"), prefix_ids=(7,), suffix_ids=(8, 9))
    # Together these are several times as much new text as the cache keeps.
    texts = ["".join(rng.choices("aab", k=rng.choice([0, 3, 30, 40_000]))) + " ab aab" for _ in range(300)]
    fast = FastEncoder(model)
    for text, ids in zip(texts, FastEncoder(model).encode_batch(texts, wrap=True), strict=True):
        assert np.array_equal(fast.encode(text, wrap=True), ids)
    assert fast.encode("ab\ud800").tolist() == Reference(model).encode("ab\ud800")
    assert fast.encode("ab\ud800").tolist() == Reference(model).encode("ab\ud800")


def test_the_ids_of_one_call_outlast_the_next():
    fast = FastEncoder(ranked(b"ab"))
    results = [fast.encode(text) for text in ("ab", "a", "b", "")]
    assert [ids.tolist() for ids in results] == [[256], [97], [98], []]


def test_the_array_of_one_text_is_an_ordinary_one():
    fast = FastEncoder(ranked(b"ab"))
    fast.encode("ab")
    references = sys.getrefcount(np.dtype(np.uint32))
    for text in ("", "ab" * 200) * 20:
        ids, ordinary = fast.encode(text), np.zeros(1)
        assert (ids.dtype, ids.flags.owndata, ids.flags.writeable) == (np.uint32, True, True)
        assert sys.getrefcount(ids) == sys.getrefcount(ordinary)
    del ids
    left = sys.getrefcount(np.dtype(np.uint32))
    assert left == references


def test_an_encoder_that_has_run_can_be_pickled():
    fast = FastEncoder(ranked(b"ab"))
    assert fast.encode("ab").tolist() == pickle.loads(pickle.dumps(fast)).encode("ab").tolist() == [256]


@pytest.mark.parametrize("left", ["a", "\xe9", "\u4e2d"])
@pytest.mark.parametrize("right", [" ", " a", "\u4e2d"])
def test_no_shape_of_seam_is_cut(left, right):
    tokens = [
        *BYTES,
        *(text.encode()[:size] for text in (left, right) for size in (2, 3)),
        (left + right).encode(),
    ]
    vocabulary = {token: rank for rank, token in enumerate(dict.fromkeys(tokens))}
    model = Model("seam", Bpe(vocabulary), (ByteLevel(),))
    ids = FastEncoder(model).encode("x" * 20 + left + right).tolist()
    assert ids == [ord("x")] * 20 + [len(vocabulary) - 1]


@pytest.mark.parametrize("behavior", Behavior)
@pytest.mark.parametrize("invert", [False, True])
def test_long_ascii_text_is_split_as_the_reference_splits_it(behavior, invert):
    """Streaming takes eight bytes at a time, which the short texts of the other tests seldom reach."""
    rng = random.Random(0)
    parts = ["a", "bb", "the", "A", " ", "  ", "\n", "\r\n", "1", "123", "'s", "'l", "-", "." * 9]
    texts = ["".join(rng.choices(parts * 4 + ["\xa0", "\u4e2d"], k=rng.randint(0, 60))) for _ in range(40)]
    for pattern in (
        O200K,
        GPT2,
        *map(Pattern, (r"\d{1,3}", r"\d\d\d", r"\s+(?!\S)|a+b|a", r"-[^-]*", "bba?|b")),
    ):
        model = Model("split", Bpe({}, byte_level=False), (Split(pattern, behavior, invert),))
        pieces, reference = FastEncoder(model).pieces(texts), Reference(model)
        assert unpack(pieces.data, pieces.spans) == [
            piece for text in texts for piece in reference.pieces(text)
        ]


@pytest.mark.parametrize("on_bytes", [False, True])
@pytest.mark.parametrize("source", [r"\p{N}{1,3}", r"[\x{4e00}-\x{9fa5}\x{1F600}]+", r"[^a ]"])
def test_no_match_is_missed_in_skipping_a_long_gap(source, on_bytes):
    rng = random.Random(0)
    rare = "1\xb2\xe9\u0967\u0915\u3007\u3002\u4e00\u9fa5\u9fa6\U0001d7ce\U0001f600\U0001f601"
    texts = ["".join(rng.choice(rare) + "a" * rng.randint(0, 70) for _ in range(5)) for _ in range(100)]
    steps = (Split(Pattern(source)), ByteLevel())
    model = Model("gaps", Bpe({}), steps[::-1] if on_bytes else steps)
    pieces, reference = FastEncoder(model).pieces(texts), Reference(model)
    assert unpack(pieces.data, pieces.spans) == [piece for text in texts for piece in reference.pieces(text)]


def test_an_affix_of_any_length_is_spelled_out():
    entries = {b"<0x%02X>" % byte: byte for byte in range(256)}
    for length in (4, 5000):
        bpe = Bpe(entries, ByList(()), byte_level=False, byte_fallback=True, end_of_word_suffix=b"x" * length)
        assert FastEncoder(Model("affix", bpe)).encode("a").tolist() == [97] + [120] * length
