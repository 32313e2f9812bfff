"""The parts of an outline. An outline describes a text by position in a model's lists, so it suits any model."""

from enum import StrEnum

from msgspec import Struct


class Alteration(StrEnum):
    """How a token is changed into a near miss. All but the first two need a place at which to cut it."""

    NONE = "none"
    SWAP_CASE = "swap case"
    KEEP_HEAD = "keep head"
    KEEP_TAIL = "keep tail"
    SWAP_CASE_OF_TAIL = "swap case of tail"


class Token(Struct, frozen=True, tag=True):
    """The text of a vocabulary entry, or of an added token."""

    index: int
    added: bool = False
    alteration: Alteration = Alteration.NONE
    cut: int = 0


class ClassRun(Struct, frozen=True, tag=True):
    """Characters from one of the classes that the model's split tells apart."""

    index: int
    # A number for each character. `Filler` says which member of the class a number stands for.
    members: list[int]


class Replacement(Struct, frozen=True, tag=True):
    """Text that one of the model's normalizers inserts, such as its marker for a space."""

    index: int


# A string stands for itself.
Part = Token | ClassRun | Replacement | str
# Each part comes with the number of times that it is repeated.
Outline = list[tuple[Part, int]]


class Sizes(Struct, frozen=True):
    """How many of each thing an outline can choose from. An index past the end of a model's list wraps around."""

    tokens: int
    classes: int
    added_tokens: int
    replacements: int
