"""The ids that tokenizers gives to added tokens, which are not the ones that a file declares."""

from collections.abc import Iterable, Mapping
from itertools import count

FLAGS = ("single_word", "lstrip", "rstrip", "normalized", "special")


def assigned_ids(contents: Iterable[str], vocabulary: Mapping[str, int]) -> dict[str, int]:
    """The id of each added token. One that is an entry has its id; the rest count up from the number of entries."""
    fresh = count(len(vocabulary))
    return {content: vocabulary[content] if content in vocabulary else next(fresh) for content in contents}
