from itertools import pairwise

import pytest
from more_itertools import take

from equivalence.analysis.forming import Forest, first_crossing, forming_merges
from equivalence.errors import InexpressibleError
from equivalence.model import Bpe, ByList
from equivalence.reference.merge_heap import merger_of
from equivalence.strategies.sampling import examples
from tests.proof.small_models import listed, ranked, texts
from tools.random_models.vocabularies import dense_vocabularies


def test_a_merge_that_another_always_forestalls_is_left_out():
    assert forming_merges(listed("b c", "a b", "ab c", "a bc")) == [(b"b", b"c"), (b"a", b"b"), (b"a", b"bc")]


def test_ranks_give_each_entry_the_parts_that_merging_leaves():
    assert forming_merges(ranked("bc", "ab", "abc", "xyz")) == [(b"b", b"c"), (b"a", b"b"), (b"a", b"bc")]


def test_an_id_that_endless_runs_merge_into_is_refused():
    with pytest.raises(InexpressibleError, match="id 0"):
        Forest(Bpe({b"a": 0, b"aa": 0}, ByList(((b"a", b"a"),))))


def test_trees_and_crossings_are_those_of_the_reference():
    for bpe in take(60, examples(dense_vocabularies(), seed=0)):
        trees, merger = Forest(bpe).trees, merger_of(bpe)
        reduced = merger_of(Bpe(bpe.vocabulary, ByList(tuple(forming_merges(bpe)))))
        for text in texts("abc", 5)[1:]:
            ids = merger.merge(text.encode(), lookup=False)
            assert reduced.merge(text.encode()) == ids
            assert (text in trees) == (len(ids) == 1)
            row = [trees[merger.token(token_id).decode()] for token_id in ids]
            assert not any(first_crossing(left, right) for left, right in pairwise(row))
            for left, right in ((text[:cut], text[cut:]) for cut in range(1, len(text))):
                if left in trees and right in trees and row != [trees[left], trees[right]]:
                    assert first_crossing(trees[left], trees[right])
