"""The arguments behind "equal", against brute force. EQUIVALENCE_PROOF_SCALE=100 tries 100 times as many."""

import os
import random
from collections import Counter
from dataclasses import replace
from itertools import product

import pytest
from hypothesis import strategies as st
from more_itertools import take

from equivalence.analysis.scored_forming import forest_of
from equivalence.formats.counterparts import scores_as_merges
from equivalence.model import Bpe
from equivalence.proof import decoding, normalizers, prove, search
from equivalence.proof.pairs import differing_pairs
from equivalence.reference import Reference
from equivalence.reference.algorithms import encoder_of
from equivalence.strategies.sampling import examples
from tests.proof import other_pairs
from tests.proof.model_pairs import added_pairs, merge_pairs, pipeline_pairs, symbol_pairs
from tests.proof.small_models import listed, ranked, scored, texts
from tools.random_models.vocabularies import dense_vocabularies, with_edited_merges

SCALE = int(os.environ.get("EQUIVALENCE_PROOF_SCALE", "1"))


def two_lists(alphabet, first, second):
    """Two vocabularies with the same entries, from their merges."""
    bpe = listed(*first.split(","))
    return alphabet, bpe, replace(bpe, order=listed(*second.split(",")).order)


# Pairs of vocabularies that need one of the rarer cases of `differing_pairs`.
RARE_PAIRS = [
    two_lists(
        "ab",
        "a b,a ab,aa b,a bb,ab b,b b,aa ba,aab a,a a,aa aa,b ba,bb a,bb aa,bba a,a abb,aa bb,aab b,b a",
        "a ab,aa b,a bb,ab b,b b,aa aa,aa ba,aab a,a a,b ba,a b,bb a,bb aa,bba a,a abb,aa bb,aab b,a b,b a",
    ),
    two_lists("a", "a a,a aa,aa a,a aaa,aa aa,aaa a", "a aa,aa a,a aaa,aa aa,a a,aaa a"),
    ("a", ranked("aa", "aaa", "aaaa"), listed("a aa", "aa a", "a aaa", "aa aa", "a a", "aaa a")),
    two_lists(
        "abc",
        "b ac,ba c,a ab,a ac,a b,bac c,c bacc,c a,b aac,ba ac,a bac,ab ac,b a,a c,aac ba,bac ca,bacc a",
        "b ac,a c,ba c,a ab,a ac,a b,bac c,c bacc,c a,b aac,ba ac,a bac,ab ac,b a,aac ba,bac ca,bacc a",
    ),
    two_lists(
        "ab",
        "a b,b b,b bb,bb b,bbb a,b bbb,bb bb,a bbb,ab bb,abb b,b bbbb,bb bbb,bbbb b,a bb,ab b,bbb ab,bbba b,"
        "a bbba,abbb a,a bbbb,ab bbb,abb bb",
        "a b,ab b,b b,b bb,bb b,bbb a,b bbb,bb bb,ab bb,abb b,b bbbb,bb bbb,bbbb b,a bb,bbb ab,bbba b,a bbba,"
        "abbb a,a bbbb,a bbb,ab bbb,abb bb",
    ),
]


@st.composite
def vocabulary_pairs(draw):
    alphabet, most, longest = (
        draw(st.sampled_from(of)) for of in (("a", "ab", "ab", "abc"), (12, 40), (4, 5, 9))
    )
    bpe = draw(dense_vocabularies(alphabet, most, longest))
    return alphabet, bpe, draw(with_edited_merges(bpe))


def refutation(proof, a, b, samples, claimed):
    """A sample on which the models differ, in a respect in which the verdict is `claimed`."""
    first, second = Reference(a), Reference(b)
    claims = [(proof.ordinary_ids, Reference.encode, False), (proof.ids, Reference.encode, True)]
    if replace(a, algorithm=b.algorithm) != b:
        claims += [(proof.pieces, Reference.split, special) for special in (False, True)]
    for verdict, run, special in claims:
        if verdict == claimed and (a.added_tokens or b.added_tokens or not special):
            for text in samples:
                if run(first, text, special) != run(second, text, special):
                    return verdict, run.__name__, special, text
    return None


def assert_witnesses_are_exact(alphabet, one, other):
    """Each differing tree or pair merges differently, and no piece does that holds none of them."""
    first, second = forest_of(one), forest_of(other)
    encoders = [
        encoder_of(replace(each, whole_piece_lookup=False) if isinstance(each, Bpe) else each)
        for each in (one, other)
    ]
    tokens = [name for name in first.trees if name[0] in alphabet]
    pieces = {*texts(alphabet, 5), *(left + right for left in tokens for right in tokens)}
    witnesses = {*differing_pairs(first, second), *(first.trees.keys() ^ second.trees.keys())}
    for piece in (*witnesses, *(p for p in pieces if not any(witness in p for witness in witnesses))):
        ids = [encoder.merge(piece.encode()) for encoder in encoders]
        assert (ids[0] != ids[1]) == (piece in witnesses), (piece, vars(one), vars(other))


def test_every_piece_that_merges_differently_holds_a_differing_tree_or_pair():
    for alphabet, one, other in (*take(60 * SCALE, examples(vocabulary_pairs(), seed=0)), *RARE_PAIRS):
        assert_witnesses_are_exact(alphabet, one, other)


def test_so_does_every_piece_when_scores_tie():
    for seed in range(100 * SCALE):
        rng = random.Random(seed)
        alphabet, levels = rng.choice(["a", "ab"]), rng.choice([0, 1, 2, 4])
        tied = scored({word: -float(rng.randint(0, levels)) for word in other_pairs.words(rng, alphabet, 25)})
        rescored = replace(tied, scores=other_pairs.with_one(tied.scores, rng, [0.0, -0.5, -1.0]))
        assert_witnesses_are_exact(alphabet, tied, rng.choice([scores_as_merges(tied), rescored]))


@pytest.mark.parametrize(
    ("pairs", "count"), [(merge_pairs, 15), (added_pairs, 30), (symbol_pairs, 30), (pipeline_pairs, 20)]
)
def test_no_text_refutes_a_verdict_of_equal(pairs, count, monkeypatch):
    """The search only tells "differ" from "undecided", so it is left out."""
    monkeypatch.setattr(search, "counterexample", lambda *_: None)
    monkeypatch.setattr(normalizers, "_rewritten_differently", lambda *_: ())
    verdicts = Counter()
    for a, b, samples in take(count * SCALE, examples(pairs(), seed=0)):
        proof = prove(a, b)
        verdicts[proof.ids] += 1
        assert refutation(proof, a, b, samples, "equal") is None, (a, b)
    assert count * SCALE / 10 < verdicts["equal"] < count * SCALE


@pytest.mark.parametrize(
    "pair",
    [
        other_pairs.scored_pair,
        other_pairs.unigram_pair,
        other_pairs.words_pair,
        other_pairs.spacing_pair,
        other_pairs.shadowing_pair,
        other_pairs.stripping_pair,
    ],
)
def test_no_text_refutes_a_verdict_of_equal_on_the_other_algorithms(pair, monkeypatch):
    monkeypatch.setattr(search, "first_differing", lambda *_: None)
    monkeypatch.setattr(search, "counterexample", lambda *_: None)
    monkeypatch.setattr(normalizers, "_rewritten_differently", lambda *_: ())
    monkeypatch.setattr(decoding, "_sequences", lambda *_: ())
    verdicts = Counter()
    for seed in range(30 * SCALE):
        a, b, samples = pair(random.Random(seed))
        proof = prove(a, b)
        verdicts[proof.ids] += 1
        assert refutation(proof, a, b, samples, "equal") is None, seed
    assert verdicts.total() / 10 < verdicts["equal"] < verdicts.total()


def test_no_ids_refute_a_verdict_of_equal_on_decoding(monkeypatch):
    monkeypatch.setattr(decoding, "_sequences", lambda *_: ())
    verdicts = Counter()
    for seed in range(100 * SCALE):
        a, b, sequences = other_pairs.decoding_pair(random.Random(seed))
        is_equal = decoding.compare_decoding(a, b)[0] is None
        verdicts[is_equal] += 1
        first, second = Reference(a), Reference(b)
        for ids, skip_special in product(sequences if is_equal else (), (False, True)):
            assert first.decode(ids, skip_special) == second.decode(ids, skip_special), (seed, ids)
    assert verdicts.total() / 10 < verdicts[True] < verdicts.total()
