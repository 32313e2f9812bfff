"""The indexed searches among added tokens agree with trying every token, and do no more work than they need."""

import random
import re

from equivalence.model import AddedToken, Bpe, Model
from equivalence.proof.added import _starting_inside, overlaps
from equivalence.reference.added import Pass


def words(generator, alphabet, most):
    count = generator.randint(1, most)
    return {"".join(generator.choices(alphabet, k=generator.randint(1, 4))) for _ in range(count)}


def can_overlap(a, b):
    return (a != b and (a in b or b in a)) or any(
        right.startswith(left[start:]) for left, right in ((a, b), (b, a)) for start in range(1, len(left))
    )


def test_every_text_that_can_overlap_another_is_found():
    generator = random.Random(0)
    for _ in range(500):
        texts, others = (words(generator, "abcdef", 12) for _ in range(2))
        assert set(overlaps(texts, others)) == {a for a in texts if any(can_overlap(a, b) for b in others)}
        assert set(overlaps(texts, texts, with_itself=False)) == {
            a for a in texts if any(can_overlap(a, b) for b in texts - {a})
        }


def test_pairs_grow_with_the_tokens_even_if_all_of_them_overlap():
    texts = [f"|{i}|" for i in range(1000)]
    assert len(texts) <= len(list(_starting_inside(texts, texts))) < 10 * len(texts)


def test_the_search_takes_the_leftmost_and_longest_token():
    generator = random.Random(0)
    for _ in range(500):
        tokens = {text: AddedToken(text, 0) for text in words(generator, "a^]-\\", 10)}
        text = "".join(generator.choices("a^]-\\x", k=30))
        plain = re.compile("|".join(map(re.escape, sorted(tokens, key=len, reverse=True))))
        matches = Pass(tokens, Model("m", Bpe({}))).matches(text, special=True)
        assert [match[:2] for match in matches] == [match.span() for match in plain.finditer(text)]
