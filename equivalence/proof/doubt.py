"""What the comparison of one stage could not rule out."""

from collections.abc import Callable, Mapping, Sequence
from typing import AnyStr, NamedTuple


class Doubt(NamedTuple):
    """A reason why two models may differ, as a clause, and texts that may show it, alone or inside other text."""

    reason: str
    texts: Sequence[str] = ()
    # Gives more such texts, which are slow to find. It is called only if the others show nothing.
    slow_texts: Callable[[], Sequence[str]] = tuple

    @classmethod
    def of(cls, obstacle: Exception) -> "Doubt":
        """The doubt that an error leaves, when it stopped a comparison."""
        message = str(obstacle).rstrip(".")
        return cls(message[:1].lower() + message[1:])


def differing_keys(a: Mapping[AnyStr, object], b: Mapping[AnyStr, object]) -> list[AnyStr]:
    """The keys that only one mapping has, or that have different values. The shortest come first."""
    keys = {key for key, _ in a.items() ^ b.items()} if a != b else ()
    return sorted(keys, key=lambda key: (len(key), key))
