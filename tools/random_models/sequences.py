"""Random sequences of a model's ids, to decode and to stream."""

from collections.abc import Iterator
from random import Random

from more_itertools import split_after

from equivalence.core.case import Case, Decode, Stream
from equivalence.reference import Reference

_CHARACTERS = "\n a\xe9\u4e2d\ufffd\U0001f9ed"


def random_sequences(reference: Reference, random: Random, count: int) -> Iterator[Case]:
    """Yields `count` sequences three times each: to decode, to decode without special tokens, and to stream."""
    model = reference.model
    added = [token.id for token in model.added_tokens]
    ids = sorted({*model.tokens, *added})
    by_bytes = {reference.token_bytes(token_id): token_id for token_id in reversed(ids)}
    high = [
        token_id
        for content, token_id in by_bytes.items()
        if content and len(content) == 1 and content >= b"\x80"
    ]

    def part() -> list[int]:
        if random.random() < 0.25:
            content = random.choice(_CHARACTERS).encode()[: random.randint(1, 6)]
            return [by_bytes[bytes([byte])] for byte in content if bytes([byte]) in by_bytes]
        return [random.choice(random.choice([ids, ids, added or ids, high or ids]))]

    for _ in range(count if ids else 0):
        sequence = tuple(token_id for _ in range(random.randint(1, 5)) for token_id in part())
        yield from (Case(sequence, Decode(skip)) for skip in (False, True))
        yield Case(tuple(map(tuple, split_after(sequence, lambda _: random.random() < 0.8))), Stream())
