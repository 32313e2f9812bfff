"""How many texts the phases generate for a model."""

from enum import IntEnum


class Depth(IntEnum):
    """Each depth asks more than the one before it. A model that the user names is always `EXHAUSTIVE`."""

    # A sample of each phase, for an embedded model that shares most of its steps with another.
    QUICK = 1
    # Every phase in full, except that long uniform ranges of characters are sampled and texts stay short.
    THOROUGH = 2
    # Also every scalar value, and texts of up to a million characters.
    EXHAUSTIVE = 3
