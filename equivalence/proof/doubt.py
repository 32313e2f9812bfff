"""What the comparison of one stage could not rule out."""

from collections.abc import Sequence
from typing import NamedTuple


class Doubt(NamedTuple):
    """A reason why two models may differ, as a clause, and texts that may show it, alone or inside other text."""

    reason: str
    texts: Sequence[str] = ()

    @classmethod
    def of(cls, obstacle: Exception) -> "Doubt":
        """The doubt that an error leaves, when it stopped a comparison."""
        message = str(obstacle).rstrip(".")
        return cls(message[:1].lower() + message[1:])
