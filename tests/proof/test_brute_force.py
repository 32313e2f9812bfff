"""The arguments behind "equal", against brute force. EQUIVALENCE_PROOF_SCALE=100 tries 100 times as many."""

import os
from collections import Counter
from random import Random

import pytest

from equivalence.proof import prove, search
from equivalence.proof.pairs import differing_pairs
from equivalence.reference.forming import Forest
from tests.proof.small_models import edited_bpe, merge_pair, pipeline_pair, random_bpe, refutation, texts

SCALE = int(os.environ.get("EQUIVALENCE_PROOF_SCALE", "1"))
# Seeds whose pair of vocabularies needs one of the rarer cases of `differing_pairs`.
RARE_SEEDS = []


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


@pytest.mark.parametrize(("draw", "count"), [(merge_pair, 30), (pipeline_pair, 25)])
def test_no_text_refutes_a_verdict_of_equal(draw, count, monkeypatch):
    monkeypatch.setattr(search, "RANDOM_TEXTS", 100)
    verdicts = Counter()
    for seed in range(count * SCALE):
        a, b, samples = draw(Random(seed))
        proof = prove(a, b)
        verdicts[proof.ids] += 1
        assert refutation(proof, a, b, samples, "equal") is None, seed
    assert min(verdicts["equal"], verdicts["differ"]) > verdicts["undecided"]
