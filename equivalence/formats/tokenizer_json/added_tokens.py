"""The ids that tokenizers gives to added tokens, which are not the ones that a file declares."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import count

FLAGS = ("single_word", "lstrip", "rstrip", "normalized", "special")


# A model's `vocab` field: the id of each entry, or in a Unigram model the entries and their scores.
Vocab = Mapping[str, int] | Sequence[tuple[str, float]]


def entry_ids(vocab: Vocab) -> Mapping[str, int]:
    """The id of each entry."""
    return vocab if isinstance(vocab, Mapping) else {text: i for i, (text, _) in enumerate(vocab)}


def assigned_ids(contents: Iterable[str], vocab: Vocab) -> dict[str, int]:
    """The id of each added token. One that is an entry has its id; the rest count up from the number of entries."""
    ids, fresh = entry_ids(vocab), count(len(vocab))
    return {content: ids[content] if content in ids else next(fresh) for content in contents}
