"""The last step of the algorithms with scores, which deals with unknown text. `reference/unknown.py` gives the rules.

The step before leaves *symbols* in the place of a part's ids. A symbol is an entry's id, or any larger number for one
unknown character.
"""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from equivalence.errors import InexpressibleError
from equivalence.fast.jit import Array, Step, helper, kernel
from equivalence.fast.memory import SPARE, copy, lesser, reserved, width_at
from equivalence.fast.merger import NO_ID
from equivalence.fast.pairs import ABSENT
from equivalence.fast.parts import Parts, row_of
from equivalence.fast.pieces import starts_of
from equivalence.fast.symbols import fallback_ids_of
from equivalence.fast.trie import longest_key
from equivalence.model import Scored

# Among the tokens that a symbol stands for: one unknown character.
UNKNOWN = -1


class Unknowns(NamedTuple):
    """What each symbol stands for, and what a run of unknown text becomes."""

    # Symbol `s` stands for `tokens[starts[s] : starts[s + 1]]`. The last symbol is the unknown character.
    starts: Array
    tokens: Array
    # The bytes of each entry, negated unless it stands for itself; and 0 for the unknown character.
    sizes: Array
    # A run that is a key of this trie is that entry.
    whole_runs: Array
    fallback_ids: Array
    unknown_id: int


def unknown_tables(scored: Scored, replaced: Mapping[int, Sequence[int]]) -> list[Array]:
    """The arrays for `unknowns_in`. Entries stand for themselves, except those that are `replaced`."""
    if scored.unknown_id is not None and not 0 <= scored.unknown_id < ABSENT:
        raise InexpressibleError(f"ids must be below {ABSENT:,}")
    rows = [*(replaced.get(token_id, (token_id,)) for token_id in range(len(scored.entries))), (UNKNOWN,)]
    sizes = np.array([*map(len, scored.entries), 0], np.int32)
    sizes[[*replaced]] *= -1
    return [
        starts_of(np.fromiter(map(len, rows), np.int64)).astype(np.int32),
        np.fromiter(chain.from_iterable(rows), np.int32),
        sizes,
        fallback_ids_of(scored.vocabulary if scored.byte_fallback else {}),
        np.array(NO_ID if scored.unknown_id is None else scored.unknown_id),
    ]


def unknowns_in(arrays: Sequence[Array], whole_runs: Array) -> Unknowns:
    """Rebuilds the tables from their stored arrays."""
    starts, tokens, sizes, fallback_ids, unknown_id = arrays
    return Unknowns(starts, tokens, sizes, whole_runs, fallback_ids, int(unknown_id))


def resolving_step(unknowns: Unknowns, parts: Parts, longest: int) -> Step:
    """The step that turns the symbols of each part into ids."""
    return _resolve.bind(unknowns, parts, reserved(longest + SPARE, np.int32))


@kernel
def _resolve(count: int, unknowns: Unknowns, parts: Parts, symbols: Array) -> int:
    """Replaces each symbol with the tokens that it stands for, and each run of unknown text with its ids."""
    pool, last = parts.pool, len(unknowns.sizes) - 1
    for part in range(count):
        at, _, place = row_of(parts.rows, part)
        # The unknown text from `run` to `at` has no ids yet.
        run, written = at, place
        for index in range(copy(symbols, 0, pool, place + 1, place + 1 + pool[place])):
            symbol = lesser(symbols[index], last)
            if unknowns.sizes[symbol] > 0 and run == at:
                pool[written + 1], written = symbol, written + 1
                run = at = at + unknowns.sizes[symbol]
                continue
            for each in range(unknowns.starts[symbol], unknowns.starts[symbol + 1]):
                token_id = unknowns.tokens[each]
                if token_id == UNKNOWN:
                    at += width_at(parts.data, at)
                    continue
                if run < at:
                    written = _put_run(unknowns, parts, run, at, written)
                pool[written + 1], written = token_id, written + 1
                run = at = at + abs(unknowns.sizes[token_id])
        pool[place] = (_put_run(unknowns, parts, run, at, written) if run < at else written) - place
    return count


@helper
def _put_run(unknowns: Unknowns, parts: Parts, start: int, stop: int, last: int) -> int:
    """Writes the ids of a run of unknown text after `pool[last]`, and returns the place of the last."""
    end, token_id = longest_key(unknowns.whole_runs, parts.data, start, stop)
    if end < stop:
        at = start
        while at < stop and unknowns.fallback_ids[parts.data[at]] != ABSENT:
            parts.pool[last + 1 + at - start], at = unknowns.fallback_ids[parts.data[at]], at + 1
        if at == stop:
            return last + stop - start
        token_id = unknowns.unknown_id
    parts.pool[last + 1] = token_id
    return last + (token_id != NO_ID)
