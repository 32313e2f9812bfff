"""`state`: texts that a cache may confuse, run again in other orders and on several threads."""

from collections.abc import Hashable, Iterator
from random import Random

import numpy as np

from equivalence.inputs.depth import Depth
from equivalence.inputs.derived.facts import ModelFacts
from equivalence.inputs.plan import Batch, Plan, Rerun
from equivalence.model import Bpe, ByRank, Model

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
# Lines, and words in a line. Among so many words, about six pairs collide under any 32-bit hash.
_DISTINCT_WORDS = (480, 480)


def _near_duplicates(word: str) -> Iterator[str]:
    """Variants of a word that share its cache key if the key ignores a part, the length, order, case or high bits."""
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
    """Lines of random words, all of one length, because a cache that trusts a hash may still compare lengths."""
    lines, words = _DISTINCT_WORDS
    letters = np.frombuffer(Random(0).randbytes(lines * words * 8), np.uint8) % 26 + ord("a")
    letters[::8] = ord(" ")
    return [line.tobytes().decode() for line in letters.reshape(lines, -1)]


def plan(facts: ModelFacts) -> Plan:
    """A rerun of similar texts. The exhaustive depth then floods the subject's cache, and asks for them once more."""
    random = Random(0)
    entries = list(facts.entries().values()) or ["a"]
    texts = ["", *_COLLISIONS]
    for length in _KEY_LENGTHS:
        for _ in range(3):
            texts += _near_duplicates("".join(random.choices("etaoinshrdlu", k=length)))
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
    # The distinct words evict the first texts from a cache, so those are asked for again afterwards.
    return Plan(
        [rerun, Batch(_distinct_words()), Batch(rerun.texts)] if facts.depth is Depth.EXHAUSTIVE else [rerun]
    )


def tested_parts(model: Model) -> set[Hashable]:
    """This phase tests each combination of the settings that affect how an engine caches pieces."""
    bpe = model.algorithm
    if not isinstance(bpe, Bpe):
        return {type(bpe).__name__}
    return {(isinstance(bpe.order, ByRank), bpe.byte_level, bpe.whole_piece_lookup, bool(model.normalizers))}
