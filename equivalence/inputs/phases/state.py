"""`state`: the same texts again, in other orders and on several threads; pieces that a cache may confuse."""

from collections.abc import Hashable, Iterator
from random import Random

import numpy as np

from equivalence.inputs.depth import Depth
from equivalence.inputs.derived.facts import ModelFacts
from equivalence.inputs.plan import Batch, Plan, Rerun
from equivalence.model import ByRank, Model

# Words that collide under 32-bit FNV-1a, CRC-32 and djb2, and under Java's string hash.
_COLLISIONS = (
    "costarring",
    "liquid",
    "plumless",
    "buckeroo",
    "hetairas",
    "mentioner",
    "xAa",
    "xBB",
    "AaAa",
    "BBBB",
)
_KEY_LENGTHS = (3, 4, 7, 8, 9, 12, 15, 16, 17, 24, 31, 32, 33, 63, 64, 65, 127, 128, 129, 255, 256, 257)
# Among so many, about six pairs share any 32-bit hash.
_DISTINCT_WORDS = (480, 480)


def _near_twins(word: str) -> Iterator[str]:
    """Pieces that a key confuses if it drops a part, the length, the order, the case or the high bits."""
    yield word
    for position in {0, 1, len(word) // 3, len(word) // 2, len(word) - 2, len(word) - 1}:
        for other in ("z" if word[position] != "z" else "q", chr(ord(word[position]) + 0x100)):
            yield word[:position] + other + word[position + 1 :]
    yield from (word[size : 2 * size] + word[:size] + word[2 * size :] for size in (1, 4, 8, 16))
    yield from (
        word[::-1],
        word[1:] + word[0],
        word[:-1],
        word + word[-1],
        word.upper(),
        word.title(),
        f" {word}",
    )


def _distinct_words() -> list[str]:
    """Lines of distinct words, all of one length, since a cache that trusts a hash may still compare lengths."""
    lines, words = _DISTINCT_WORDS
    letters = np.frombuffer(Random(0).randbytes(lines * words * 8), np.uint8) % 26 + ord("a")
    letters[::8] = ord(" ")
    return [line.tobytes().decode() for line in letters.reshape(lines, -1)]


def plan(facts: ModelFacts) -> Plan:
    random = Random(0)
    entries = list(facts.entries().values()) or ["a"]
    texts = ["", *_COLLISIONS]
    for length in _KEY_LENGTHS:
        for _ in range(3):
            texts += _near_twins("".join(random.choices("etaoinshrdlu", k=length)))
    for length in (15, 32, 65):
        word = "".join(random.choices("etaoinshrdlu", k=length))
        texts += (word[:position] + "z" + word[position + 1 :] for position in range(length))
    # A key padded with zero bytes cannot tell these apart.
    texts += (text for count in range(18) for text in ("!?" + "\0" * count, "\0" * count + "!?"))
    texts += (token.content for token in facts.model.added_tokens[:20])
    texts += ("".join(random.choices(entries, k=random.randint(1, 12))) for _ in range(500))
    rerun = Rerun(
        list(dict.fromkeys(texts if facts.depth >= Depth.THOROUGH else texts[:150] + texts[-150:])), seed=0
    )
    # After the crowd, whatever the cache has evicted is asked for again.
    return Plan(
        [rerun, Batch(_distinct_words()), Batch(rerun.texts)] if facts.depth is Depth.EXHAUSTIVE else [rerun]
    )


def tested_parts(model: Model) -> set[Hashable]:
    bpe = model.as_bpe()
    return {(isinstance(bpe.order, ByRank), bpe.byte_level, bpe.whole_piece_lookup, bool(model.normalizers))}
