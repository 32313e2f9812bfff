"""The arguments behind "equal", against brute force. EQUIVALENCE_PROOF_SCALE=100 tries 100 times as many."""

import os
from collections import Counter
from random import Random

import pytest

from equivalence.analysis.forming import Forest
from equivalence.proof import normalizers, prove, search
from equivalence.proof.pairs import differing_pairs
from tests.proof.small_models import (
    added_pair,
    edited_bpe,
    merge_pair,
    pipeline_pair,
    random_bpe,
    refutation,
    symbol_pair,
    texts,
)

SCALE = int(os.environ.get("EQUIVALENCE_PROOF_SCALE", "1"))
# Seeds whose pair of vocabularies needs one of the rarer cases of `differing_pairs`.
RARE_SEEDS = (375, 525, 633, 1279, 1556)


def vocabulary_pair(seed):
    random = Random(seed)
    alphabet = random.choice(("a", "ab", "ab", "abc"))
    bpe = random_bpe(random, alphabet, most=random.choice((12, 40)), longest=random.choice((4, 5, 9)))
    first, second = Forest(bpe), Forest(edited_bpe(bpe, random))
    tokens = [name for name in first.trees if name[0] in alphabet]
    return first, second, {*texts(alphabet, 5), *(left + right for left in tokens for right in tokens)}


def test_every_piece_that_merges_differently_holds_a_differing_tree_or_pair():
    for seed in (*range(60 * SCALE), *RARE_SEEDS):
        first, second, pieces = vocabulary_pair(seed)
        witnesses = {*differing_pairs(first, second), *(first.trees.keys() ^ second.trees.keys())}
        for piece in (*witnesses, *(p for p in pieces if not any(witness in p for witness in witnesses))):
            ids = [forest.merger.merge(piece.encode(), lookup=False) for forest in (first, second)]
            assert (ids[0] != ids[1]) == (piece in witnesses), (seed, piece)


@pytest.mark.parametrize(
    ("draw", "count"), [(merge_pair, 15), (added_pair, 30), (symbol_pair, 30), (pipeline_pair, 20)]
)
def test_no_text_refutes_a_verdict_of_equal(draw, count, monkeypatch):
    """The search only tells "differ" from "undecided", so it is left out."""
    monkeypatch.setattr(search, "counterexample", lambda *_: None)
    monkeypatch.setattr(normalizers, "_rewritten_differently", lambda *_: ())
    verdicts = Counter()
    for seed in range(count * SCALE):
        a, b, samples = draw(Random(seed))
        proof = prove(a, b)
        verdicts[proof.ids] += 1
        assert refutation(proof, a, b, samples, "equal") is None, seed
    assert count * SCALE / 10 < verdicts["equal"] < count * SCALE
