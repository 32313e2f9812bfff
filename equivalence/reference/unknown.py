"""What a model with scores gives for text that no entry covers.

With byte fallback, that text becomes the `<0xHH>` entries of its UTF-8. Otherwise, or if one of those entries is
missing, a whole run of such text is one unknown token.
"""

from collections.abc import Iterable, Iterator
from itertools import groupby

from equivalence.model import Scored
from equivalence.model.alphabet import BYTE_ENTRIES

# A token's text, and its id. The id is None if no entry covers the text.
Found = tuple[str, int | None]


def join_unknown(tokens: Iterable[Found]) -> Iterator[Found]:
    """The tokens, with each run of unknown text joined into one."""
    for unknown, run in groupby(tokens, lambda token: token[1] is None):
        if unknown:
            yield "".join(text for text, _ in run), None
        else:
            yield from run


def ids_of(algorithm: Scored, tokens: Iterable[Found]) -> list[int]:
    """The ids of these tokens, with the rule above applied to the unknown ones."""
    ids: list[int] = []
    for text, token_id in join_unknown(tokens):
        ids += unknown_ids(algorithm, text) if token_id is None else (token_id,)
    return ids


def unknown_ids(algorithm: Scored, text: str) -> list[int]:
    """The ids of one run of unknown text."""
    if algorithm.byte_fallback:
        names = [BYTE_ENTRIES[byte] for byte in text.encode(errors="surrogateescape")]
        if all(name in algorithm.vocabulary for name in names):
            return [algorithm.vocabulary[name] for name in names]
    return [] if algorithm.unknown_id is None else [algorithm.unknown_id]
