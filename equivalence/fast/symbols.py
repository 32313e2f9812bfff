"""Turns a piece into the symbols that merging starts from: bytes or characters, with affixes, fallbacks and
unknowns.
"""

from collections.abc import Mapping
from itertools import repeat
from typing import NamedTuple

import numpy as np

from equivalence.fast.jit import Array, helper, kernel
from equivalence.fast.memory import character_at
from equivalence.fast.pairs import ABSENT, Pairs, pairs_of, value_of
from equivalence.fast.parts import Parts, row_of
from equivalence.model import Bpe
from equivalence.model.alphabet import BYTE_ENTRIES, BYTES

PREFIXED, SUFFIXED = 1, 2


class SymbolTable(NamedTuple):
    """The ids of a vocabulary's starting symbols."""

    # Each byte is a symbol and has no affix, so `byte_ids` is all that is needed.
    plain: bool
    byte_ids: Array
    # Otherwise, the id of each byte or code point with each combination of PREFIXED and SUFFIXED.
    symbols: Pairs
    byte_level: bool
    prefix: Array
    prefix_length: int
    suffix: Array
    suffix_length: int
    # These are ABSENT where the model has none.
    fallback_ids: Array
    unknown: int
    fuse_unknown: bool
    # The most symbols that one byte can become. Byte fallback spells out the affixes too.
    symbols_per_byte: int


def alphabet_of(bpe: Bpe, entries: dict[bytes, int]) -> SymbolTable:
    """The table of a vocabulary's starting symbols."""
    prefix, suffix = bpe.continuing_prefix, bpe.end_of_word_suffix
    byte_ids = ids_of(entries, BYTES)
    plain = bpe.byte_level and not prefix and not suffix and ABSENT not in byte_ids
    symbols = [] if plain else _symbols(bpe, entries)
    return SymbolTable(
        plain=plain,
        byte_ids=byte_ids,
        symbols=pairs_of(*np.array(symbols, np.int64).reshape(-1, 3).T),
        byte_level=bpe.byte_level,
        prefix=np.frombuffer(prefix, np.uint8),
        prefix_length=len(prefix),
        suffix=np.frombuffer(suffix, np.uint8),
        suffix_length=len(suffix),
        fallback_ids=fallback_ids_of(entries if bpe.byte_fallback else {}),
        unknown=ABSENT if bpe.unknown_token is None else entries.get(bpe.unknown_token, ABSENT),
        fuse_unknown=bpe.fuse_unknown,
        symbols_per_byte=1 + len(prefix + suffix) * bpe.byte_fallback,
    )


def ids_of(entries: Mapping[bytes, int], tokens: list[bytes]) -> Array:
    """The id of each token, or ABSENT."""
    return np.fromiter(map(entries.get, tokens, repeat(ABSENT)), np.int32, len(tokens))


def fallback_ids_of(entries: Mapping[bytes, int]) -> Array:
    """The id of each byte's `<0xHH>` token, or ABSENT."""
    return ids_of(entries, BYTE_ENTRIES)


def _symbols(bpe: Bpe, entries: dict[bytes, int]) -> list[tuple[int, int, int]]:
    """Each entry that is one byte or character between affixes: that unit, which affixes, and the id."""
    found = []
    longest = len(bpe.continuing_prefix + bpe.end_of_word_suffix) + (1 if bpe.byte_level else 4)
    short = [(entry, token_id) for entry, token_id in entries.items() if len(entry) <= longest]
    for affixes in range(4):
        prefix = bpe.continuing_prefix if affixes & PREFIXED else b""
        suffix = bpe.end_of_word_suffix if affixes & SUFFIXED else b""
        for entry, token_id in short:
            if entry.startswith(prefix) and entry.endswith(suffix, len(prefix)):
                middle = entry[len(prefix) : len(entry) - len(suffix)]
                unit = middle.decode("latin-1") if bpe.byte_level else as_text(middle)
                if len(unit) == 1:
                    found.append((ord(unit), affixes, token_id))
    return found


def as_text(token: bytes) -> str:
    """The token as text. Empty if it is not UTF-8, since no piece of a character-level model can then equal it."""
    try:
        return token.decode()
    except UnicodeDecodeError:
        return ""


@kernel
def spell_each(count: int, alphabet: SymbolTable, parts: Parts) -> int:
    """Writes each part's starting symbols in the place of its ids."""
    for part in range(count):
        start, stop, place = row_of(parts.rows, part)
        parts.pool[place] = _spell(alphabet, parts.data, start, stop, parts.pool, place) - place
    return count


@helper
def _spell(alphabet: SymbolTable, data: Array, start: int, stop: int, ids: Array, last: int) -> int:
    """Writes the starting symbols after `ids[last]`, and returns the place of the last.

    As in tokenizers, an unknown token is held back until the next symbol that is an entry, or the next
    unknown.
    """
    at, held = start, False
    while at < stop:
        unit, width = (data[at], 1) if alphabet.byte_level else character_at(data, at)
        affixes = PREFIXED * (at > start) + SUFFIXED * (at + width == stop)
        symbol = value_of(alphabet.symbols, unit, affixes)
        if symbol != ABSENT:
            ids[last + 1] = alphabet.unknown
            last += held + 1
            ids[last], held = symbol, False
        else:
            end = _fall_back(alphabet, alphabet.prefix, 0, alphabet.prefix_length * (at > start), ids, last)
            end = _fall_back(alphabet, data, at, at + width, ids, end)
            end = _fall_back(
                alphabet, alphabet.suffix, 0, alphabet.suffix_length * (at + width == stop), ids, end
            )
            if end >= 0:
                last = end
            elif alphabet.unknown != ABSENT:
                ids[last + 1] = alphabet.unknown
                last, held = last + (held and not alphabet.fuse_unknown), True
        at += width
    ids[last + 1] = alphabet.unknown
    return last + held


@helper
def _fall_back(alphabet: SymbolTable, data: Array, start: int, stop: int, ids: Array, last: int) -> int:
    """Appends the fallback token of each byte. Returns the place of the last, or -1 if a byte has none or `last`
    is -1.
    """
    for at in range(start, stop):
        if last < 0 or alphabet.fallback_ids[data[at]] == ABSENT:
            return -1
        last += 1
        ids[last] = alphabet.fallback_ids[data[at]]
    return last
