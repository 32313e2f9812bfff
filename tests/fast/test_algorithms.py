"""The compiled algorithms with scores and words, against the reference on random vocabularies."""

import random
from dataclasses import replace

import numpy as np
import pytest

from equivalence.fast import FastEncoder
from equivalence.model import EntryType, Model, ScoredBpe, Unigram, UnigramRules, WordLevel, WordPiece
from equivalence.model.pre_tokenizers import WhitespaceSplit
from equivalence.reference import Reference

# The space and the characters of three or four bytes are where a text may be cut into parts.
LETTERS = "ab \xe9\u2581\u4e2d\U0001f600"
# Few values make ties, and tenths make sums that round. The large ones pass the limit at which sums are reset.
SCORES = (
    [-1.0, -2.0, 0.0, -0.0],
    [-0.1, -0.2, -0.3, -0.7, -1.1],
    [-30000.1, -20000.2, -50000.3, 40000.7, -0.001],
)


def assert_agrees(model, texts):
    fast, reference = FastEncoder(model), Reference(model)
    assert "reference" not in fast.plan
    for text, ids in zip(texts, fast.encode_batch(texts), strict=True):
        assert ids.tolist() == reference.encode(text), (text, vars(model.algorithm))


def random_words(rng, longest=4):
    letters = rng.sample(LETTERS, rng.randint(1, 4))
    words = ("".join(rng.choices(letters, k=rng.randint(1, longest))) for _ in range(rng.randint(1, 40)))
    return list(dict.fromkeys(words))


def random_texts(rng, words):
    parts = [*words, *words, *LETTERS, "<unk>"]
    return ["".join(rng.choices(parts, k=count)) for count in (0, 1, 1, 2, 2, 3, 5, 8, 12, 40)]


def random_scored(rng, kind):
    words = random_words(rng)
    others = [EntryType.UNUSED, EntryType.USER_DEFINED, EntryType.CONTROL] * rng.randint(0, 1)
    rows = [
        ("<unk>", EntryType.UNKNOWN),
        *((word, rng.choice([EntryType.NORMAL] * 8 + others)) for word in words),
    ]
    with_bytes = rng.choice([0, 0, 256, 256, 0xE3])
    rows += ((f"<0x{byte:02X}>", EntryType.BYTE) for byte in range(with_bytes))
    texts, types = zip(*rows, strict=True)
    scores = tuple(rng.choices(rng.choice(SCORES), k=len(rows)))
    unknown_id = rng.choice([0, 0, 0, 0, 1, None])
    return kind(tuple(map(str.encode, texts)), scores, types, unknown_id, bool(with_bytes)), words


def test_bpe_by_score_gives_the_ids_of_the_reference(seed=0, models=250):
    rng = random.Random(seed)
    for _ in range(models):
        bpe, words = random_scored(rng, ScoredBpe)
        assert_agrees(Model("bpe", bpe), random_texts(rng, words))


@pytest.mark.parametrize("rules", UnigramRules)
def test_unigram_sums_and_ties_as_the_reference_does(rules, seed=0, models=100):
    rng = random.Random(seed)
    for _ in range(models):
        unigram, words = random_scored(rng, Unigram)
        types = (
            (EntryType.NORMAL,) * len(unigram.types) if rules is UnigramRules.TOKENIZERS else unigram.types
        )
        runs = [words[0] * rng.randint(3, 30) for _ in range(3)]
        assert_agrees(
            Model("unigram", replace(unigram, rules=rules, types=types)), random_texts(rng, words) + runs
        )


def test_each_engine_rounds_in_its_own_way():
    """Without this, the test above could pass on models for which rounding never decides."""
    entries, scores = (b"a", b"aa", b"aaa"), (-3000.1, -4000.7, -5100.3)
    unigram = Unigram(entries, scores, (EntryType.NORMAL,) * 3)
    texts = ["a" * length for length in range(1, 130)]
    results = set()
    for rules in (UnigramRules.SENTENCEPIECE, UnigramRules.SENTENCEPIECE_0_2_1, UnigramRules.TOKENIZERS):
        model = Model("unigram", replace(unigram, rules=rules))
        assert_agrees(model, texts)
        results.add(FastEncoder(model).encode_flat(texts)[0].tobytes())
    assert len(results) == 3


@pytest.mark.parametrize("rules", UnigramRules)
def test_a_remembered_word_is_searched_again_where_rounding_could_change_its_path(rules, seed=0, models=25):
    """The paths of a word differ by less than the rounding of a large sum, and by more than that of a small one."""
    rng, marker, varied = random.Random(seed), "\u2581", 0
    for _ in range(models):
        scale, noise = rng.choice([1, 30, 900]), rng.choice([1e-7, 1e-5, 1e-3])
        texts = [marker, "a", "b", marker + "a", "aa", "ab", "ba", "aab", rng.choice(["bb", "b" + marker])]
        scores = [np.float32(-scale * (len(text) + rng.uniform(0, noise))).item() for text in texts]
        unigram = Unigram(
            tuple(map(str.encode, texts)), tuple(scores), (EntryType.NORMAL,) * len(texts), rules=rules
        )
        words = [marker + "".join(rng.choices("aab", k=rng.choice([1, 3, 4, 12]))) for _ in range(4)]
        model = Model("words", unigram)
        assert_agrees(
            model, ["".join(rng.choices([*words, marker + "?"], k=count)) for count in (3, 300, 3, 30)]
        )
        first, *later = FastEncoder(model).encode_batch([words[0] * count for count in (1, 300)])
        varied += later[0].tolist() != first.tolist() * 300
    assert varied or rules not in (UnigramRules.SENTENCEPIECE, UnigramRules.SENTENCEPIECE_0_2_1)


def test_wordpiece_and_wordlevel_give_the_ids_of_the_reference(seed=0, models=150):
    rng = random.Random(seed)
    for _ in range(models):
        words, prefix = random_words(rng, 3), rng.choice(["##", "", "a"])
        entries = [
            *words,
            *(prefix + word for word in words if rng.random() < 0.7),
            *["[UNK]"] * rng.randint(0, 1),
        ]
        vocabulary = {entry.encode(): token_id for token_id, entry in enumerate(entries)}
        pieces = WordPiece(
            vocabulary, continuing_prefix=prefix.encode(), max_characters=rng.choice([0, 2, 5, None])
        )
        steps = (WhitespaceSplit(),) * rng.randint(0, 1)
        algorithm = rng.choice([pieces, pieces, WordLevel(vocabulary)])
        assert_agrees(Model("words", algorithm, steps), random_texts(rng, entries))
