"""What the comparison of one stage could not rule out."""

from collections.abc import Sequence
from typing import NamedTuple


class Doubt(NamedTuple):
    """`reason` is a clause. `texts` may show the difference, as they are or with something around them."""

    reason: str
    texts: Sequence[str] = ()

    @classmethod
    def of(cls, obstacle: Exception) -> "Doubt":
        message = str(obstacle).rstrip(".")
        return cls(message[:1].lower() + message[1:])
