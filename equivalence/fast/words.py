"""WordPiece and WordLevel. `reference/words.py` gives the rules."""

from typing import NamedTuple

import numpy as np

from equivalence.errors import InexpressibleError
from equivalence.fast.jit import Array, helper, kernel
from equivalence.fast.merger import NO_ID, MergeTables, single_tokens
from equivalence.fast.pairs import ABSENT
from equivalence.fast.parts import CompiledAlgorithm, Parts, row_of
from equivalence.fast.pieces import MAX_BYTES, pack
from equivalence.fast.strings import strings_of
from equivalence.fast.symbols import as_text
from equivalence.fast.trie import NO_VALUE, longest_key, trie_of
from equivalence.model import WordLevel, WordPiece


class _Entries(NamedTuple):
    # The tries of the entries that start a piece, and of those that continue one.
    starting: Array
    continuing: Array
    most_characters: int
    unknown_id: int


def word_tables(words: WordPiece | WordLevel) -> MergeTables:
    """The tables of WordPiece or WordLevel."""
    vocabulary = {entry: token_id for entry, token_id in words.vocabulary.items() if as_text(entry)}
    if not all(0 <= token_id < ABSENT for token_id in words.vocabulary.values()):
        raise InexpressibleError(f"ids must be below {ABSENT:,}")
    unknown_id = NO_ID if words.unknown_id is None else words.unknown_id
    if isinstance(words, WordLevel):
        # Every piece that the lookup does not find is unknown, as if it were too long.
        algorithm = _algorithm(_Entries(trie_of({}), trie_of({}), 0, unknown_id))
        return MergeTables(
            algorithm, strings_of(pack([*vocabulary]), np.fromiter(vocabulary.values(), np.int64))
        )
    prefix = words.continuing_prefix
    continuing = {entry[len(prefix) :]: i for entry, i in vocabulary.items() if entry.startswith(prefix)}
    limit = MAX_BYTES * 2 if words.max_characters is None else min(words.max_characters, MAX_BYTES * 2)
    algorithm = _algorithm(_Entries(trie_of(vocabulary), trie_of(continuing), limit, unknown_id))
    return MergeTables(algorithm, single_tokens(algorithm, pack([*vocabulary])))


def _algorithm(entries: _Entries) -> CompiledAlgorithm:
    return CompiledAlgorithm(lambda parts, _: [_take_longest.bind(entries, parts)])


@kernel
def _take_longest(count: int, entries: _Entries, parts: Parts) -> int:
    """Gives each part the longest entry at each position, or else the unknown token alone."""
    for part in range(count):
        at, stop, place = row_of(parts.rows, part)
        trie, size = entries.starting, 0
        if (
            stop - at <= entries.most_characters
            or _characters(parts.data, at, stop) <= entries.most_characters
        ):
            while at < stop:
                at, token_id = longest_key(trie, parts.data, at, stop)
                if token_id == NO_VALUE:
                    break
                trie, size = entries.continuing, size + 1
                parts.pool[place + size] = token_id
        if at < stop:
            parts.pool[place + 1], size = entries.unknown_id, 0 if entries.unknown_id == NO_ID else 1
        parts.pool[place] = size
    return count


@helper
def _characters(data: Array, start: int, stop: int) -> int:
    characters = 0
    while start < stop:
        characters, start = characters + (data[start] & 0xC0 != 0x80), start + 1
    return characters
