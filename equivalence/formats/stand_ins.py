"""Reads and writes a vocabulary and its merges as text, as JSON and merges.txt hold them. Bytes are in stand-ins."""

from collections.abc import Callable, Iterable
from operator import itemgetter
from typing import Annotated, cast

import msgspec

from equivalence.formats.source import MAX_ID, MAX_TOKEN_BYTES, Source, quoted
from equivalence.model import Bpe, ByList
from equivalence.model.alphabet import from_stand_ins, to_stand_ins

TokenId = Annotated[int, msgspec.Meta(ge=0, le=MAX_ID)]


def checked_vocabulary(source: Source, value: object, place: str = "") -> dict[str, int]:
    """Returns `value` if it maps tokens to ids within the limits. Raises ModelError otherwise."""
    if not isinstance(value, dict) or not value:
        raise source.error(f"expected an object of tokens and ids, and found {quoted(value)}", place)
    source.check_count(len(value), "entries", place)
    ids = value.values()
    if set(map(type, ids)) != {int} or min(ids) < 0 or max(ids) > MAX_ID:
        text, found = next((t, i) for t, i in value.items() if type(i) is not int or not 0 <= i <= MAX_ID)
        raise source.error(f"the id of {quoted(text)} is {quoted(found)}, not 0 to {MAX_ID:,}", place)
    if len(longest := max(value, key=len)) > MAX_TOKEN_BYTES:
        raise source.error(f"{quoted(longest)} is over the limit of {MAX_TOKEN_BYTES:,} bytes", place)
    return value


def read_bpe(
    source: Source,
    vocabulary: dict[str, int],
    merges: Iterable[tuple[int, str, str]],
    place_of: Callable[[int], str],
    *,
    byte_level: bool,
    prefix: str = "",
) -> Bpe:
    """The `Bpe` with these entries and merges. `place_of` turns the number of a merge into its place in `source`."""
    tokens = dict(zip(vocabulary, map(from_stand_ins if byte_level else str.encode, vocabulary), strict=True))
    prefix_bytes = len(prefix.encode())
    pairs = []
    for number, left, right in merges:
        # tokenizers 0.23 cuts the prefix's length off the right side, whether or not the prefix is there.
        result = left + (right.encode()[prefix_bytes:].decode(errors="replace") if prefix else right)
        try:
            left_token, right_token, _ = tokens[left], tokens[right], tokens[result]
        except KeyError as missing:
            entry = missing.args[0]
            cause = f"the merge {quoted(left)} + {quoted(right)} needs {quoted(entry)}, which is not an entry"
            token = (from_stand_ins(entry) if byte_level else None) or entry.encode()
            source.defect("missing-entry", place_of(number), cause, token)
            continue
        if left_token is not None and right_token is not None:
            pairs.append((left_token, right_token))
    entries = dict(zip(tokens.values(), vocabulary.values(), strict=True))
    has_foreign = entries.pop(None, None) is not None
    foreign = (
        {text: vocabulary[text] for text, token in tokens.items() if token is None} if has_foreign else {}
    )
    return Bpe(
        cast(dict[bytes, int], entries), ByList(tuple(pairs)), byte_level=byte_level, foreign_entries=foreign
    )


def speller(bpe: Bpe) -> Callable[[bytes], str]:
    """The function that writes this vocabulary's tokens as text."""
    return to_stand_ins if bpe.byte_level else bytes.decode


def spell_bpe(bpe: Bpe) -> tuple[dict[str, int], list[tuple[str, str]]]:
    """The vocabulary, in the order of its ids, and the merges, with every token written as text."""
    texts = dict(zip(bpe.vocabulary, map(speller(bpe), bpe.vocabulary), strict=True))
    entries = [*zip(texts.values(), bpe.vocabulary.values(), strict=True), *bpe.foreign_entries.items()]
    entries.sort(key=itemgetter(1))
    return dict(entries), [(texts[left], texts[right]) for left, right in bpe.listed_merges]
