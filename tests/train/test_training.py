import random
from collections import Counter
from dataclasses import replace
from itertools import pairwise

import pytest

from equivalence.errors import EquivalenceError
from equivalence.model import AddedToken, Bpe, Model
from equivalence.model.pattern import GPT2
from equivalence.model.pre_tokenizers import WhitespaceSplit, matches_of
from equivalence.reference import Reference
from equivalence.train import train

BYTES = Model("bytes", Bpe({}), matches_of(GPT2))


def characters(**mode):
    return Model("characters", Bpe({}, byte_level=False, **mode), (WhitespaceSplit(),))


def plain_merges(texts, model):
    """Recounts every pair before every merge."""
    bpe, reference = model.as_bpe(), Reference(model)
    words = []
    for piece in (piece for text in texts for piece in reference.pieces(text)):
        units = [bytes([byte]) for byte in piece] if bpe.byte_level else [c.encode() for c in piece.decode()]
        word = [units[0], *(bpe.continuing_prefix + unit for unit in units[1:])]
        words.append([*word[:-1], word[-1] + bpe.end_of_word_suffix])
    merges = []
    while counts := Counter(pair for word in words for pair in pairwise(word)):
        best = min(counts, key=lambda pair: (-counts[pair], bpe.vocabulary[pair[0]], bpe.vocabulary[pair[1]]))
        merges.append(best)
        for word in words:
            for index in range(len(word)):
                if tuple(word[index : index + 2]) == best:
                    word[index : index + 2] = [best[0] + best[1].removeprefix(bpe.continuing_prefix)]
    return tuple(merges)


@pytest.mark.parametrize(
    "template",
    [
        BYTES,
        replace(BYTES, algorithm=Bpe({}, end_of_word_suffix=b"</w>")),
        characters(),
        characters(continuing_prefix=b"##", end_of_word_suffix=b"</w>"),
        characters(unknown_token=b"<unk>", byte_fallback=True),
    ],
)
def test_merges_are_those_of_recounting_every_pair(template):
    for seed in range(20):
        rng = random.Random(seed)
        texts = ["".join(rng.choices("aaab\xe9\u4e2d ", k=rng.randrange(60))) for _ in range(4)]
        model = train(texts, template, 5000)
        assert model.as_bpe().listed_merges == plain_merges(texts, model)
        assert list(model.vocabulary.values()) == list(range(len(model.vocabulary)))


def test_ties_go_to_the_lowest_ids_whatever_the_order_of_the_texts():
    for texts in (["cd", "ab", "ac"], ["ac", "ab", "cd"]):
        assert train(texts, BYTES, 258).as_bpe().listed_merges == ((b"a", b"b"), (b"a", b"c"))


def test_text_that_spells_the_unknown_token_does_not_remake_it():
    model = train(["<u> <u> <u>x"], characters(unknown_token=b"<u>"), 100)
    assert model.vocabulary[b"<u>"] == 0
    assert b"<u>" not in [left + right for left, right in model.as_bpe().listed_merges]
    assert b"<u>x" in model.vocabulary


def test_a_limited_alphabet_keeps_the_commonest_symbols_and_joins_nothing_across_the_rest():
    model = train(["axb bb aa"], characters(), 100, alphabet=2)
    assert list(model.vocabulary) == [b"a", b"b", b"aa", b"bb"]


def test_added_tokens_are_not_learned_and_follow_the_entries():
    template = replace(BYTES, added_tokens=(AddedToken("<s>", 7),), prefix_ids=(7,))
    model = train(["<s>ab<s><s>"], template, 300)
    assert model.as_bpe().listed_merges == ((b"a", b"b"),)
    assert Reference(model).encode("ab<s>", special=True, wrap=True) == [257, 256, 257]


def test_an_added_token_shares_the_id_of_a_byte_only_if_tokenizers_spells_them_alike():
    template = replace(BYTES, added_tokens=(AddedToken("a", 0), AddedToken("\n", 1)))
    assert [token.id for token in train([], template, 256).added_tokens] == [97, 256]


def test_no_text_gives_the_starting_entries():
    assert len(train([], BYTES, 300).vocabulary) == 256


def test_a_size_below_the_starting_entries_is_refused():
    with pytest.raises(EquivalenceError, match="starts with 256 entries"):
        train(["ab"], BYTES, 100)
