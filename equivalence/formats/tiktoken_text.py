"""`.tiktoken`: a line per token, with its bytes in base64, a space and its rank."""

import binascii
import re
from collections.abc import Mapping
from functools import partial

from equivalence.formats.source import MAX_ENTRIES, MAX_ID, MAX_TOKEN_BYTES, Source, quoted

_EMPTY_TOKEN = b"="  # As in Whisper's multilingual file.
_BASE64 = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/="
_NOT_A_RANK = re.compile(rb" (?![0-9]++$)", re.MULTILINE)
_decode = partial(binascii.a2b_base64, strict_mode=True)


def parse(source: Source) -> dict[bytes, int]:
    """The rank of each token in the file."""
    return _parse_in_bulk(source.body) or _parse_by_line(source)


def parse_unchecked(content: bytes) -> dict[bytes, int]:
    """The rank of each token in a file that is well formed, such as one that is known by its hash."""
    fields = content.split()
    return dict(zip(map(_decode, fields[::2]), map(int, fields[1::2]), strict=True))


def serialize(ranks: Mapping[bytes, int]) -> bytes:
    """The ranks as a `.tiktoken` file, in the order given."""
    return b"".join(
        b"%s %d\n" % (binascii.b2a_base64(token, newline=False) or _EMPTY_TOKEN, rank)
        for token, rank in ranks.items()
    )


def is_plain(content: bytes) -> bool:
    """Whether single spaces and line feeds are all that stands between the fields, as any port expects."""
    gaps = content.removesuffix(b"\n").translate(None, _BASE64) + b"\n"
    return gaps == b" \n" * (len(gaps) // 2)


def _parse_in_bulk(content: bytes) -> dict[bytes, int] | None:
    """Parses a well-formed file, three times as fast as `_parse_by_line`. None if anything is unusual."""
    count = content.count(b" ")
    if count > MAX_ENTRIES or not is_plain(content):
        return None
    if _NOT_A_RANK.search(content):
        return None
    try:
        ranks = parse_unchecked(content)
    except ValueError:
        return None
    valid = ranks and len(set(ranks.values())) == count and max(ranks.values()) <= MAX_ID
    return ranks if valid and max(map(len, ranks)) <= MAX_TOKEN_BYTES else None


def _parse_by_line(source: Source) -> dict[bytes, int]:
    """Parses any file, and names the line of each error."""
    ranks: dict[bytes, int] = {}
    line_of_rank: dict[int, int] = {}
    for number, line in enumerate(source.lines(), 1):
        if not line.strip():
            continue
        place = f"line {number}"
        try:
            token, rank = _entry(line)
        except ValueError as error:
            raise source.error(f"{error}, in {quoted(line)}", place) from None
        if token in ranks:
            cause = f"the token {quoted(token)} is on line {line_of_rank[ranks[token]]} too"
            source.defect("duplicate-entry", place, cause, token)
        elif rank in line_of_rank:
            source.defect("duplicate-id", place, f"rank {rank} is on line {line_of_rank[rank]} too", token)
        else:
            ranks[token] = rank
            line_of_rank[rank] = number
    if not ranks:
        raise source.error("it holds no tokens")
    return ranks


def _entry(line: bytes) -> tuple[bytes, int]:
    fields = line.split(maxsplit=2)
    if len(fields) != 2 or not fields[1].isdigit():
        raise ValueError("expected a token in base64, a space and a rank")
    if len(fields[1]) > 10 or int(fields[1]) > MAX_ID:
        raise ValueError(f"the rank is over the limit of {MAX_ID:,}")
    try:
        token = b"" if fields[0] == _EMPTY_TOKEN else _decode(fields[0])
    except binascii.Error:
        raise ValueError("the token is not base64") from None
    if len(token) > MAX_TOKEN_BYTES:
        raise ValueError(f"the token is over the limit of {MAX_TOKEN_BYTES:,} bytes")
    return token, int(fields[1])
