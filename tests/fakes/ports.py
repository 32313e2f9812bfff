"""Faulty ports of the embedded cl100k model, built on tiktoken so that they owe nothing to the catalogue."""

import os
from functools import cache
from itertools import pairwise

import regex
import tiktoken

from equivalence import Reference, load
from equivalence.model.pattern import CL100K

MODEL = "cl100k"


@cache
def reference():
    return Reference(load(MODEL))


def ranks():
    return reference().model.vocabulary


@cache
def port(*edits):
    """`text -> ids` under the pattern with each `(old, new)` replaced."""
    pattern = CL100K.source
    for old, new in edits:
        assert old in pattern
        pattern = pattern.replace(old, new)
    return tiktoken.Encoding(
        "port", pat_str=pattern, mergeable_ranks=ranks(), special_tokens={}
    ).encode_ordinary


DIGITS_IN_TWOS = ("{1,3}+", "{1,2}+")
NO_LONG_S = ("(?i:[sdmt]|ll|ve|re)", "(?:[sdmtSDMT]|[lL][lL]|[vV][eE]|[rR][eE])")


def merge_rightmost(piece):
    parts = [bytes([byte]) for byte in piece]
    while pairs := [(ranks()[a + b], -at) for at, (a, b) in enumerate(pairwise(parts)) if a + b in ranks()]:
        at = -min(pairs)[1]
        parts[at : at + 2] = [parts[at] + parts[at + 1]]
    return [ranks()[part] for part in parts]


def rightmost(text):
    """Ties break to the right, in pieces short enough for the naive merge."""
    pieces = reference().pieces(text)
    return [
        i
        for piece in pieces
        for i in (
            merge_rightmost(piece) if len(piece) < 300 and piece not in ranks() else port()(piece.decode())
        )
    ]


def reversing(*words):
    """A fault that no catalogue will ever hold: the ids of a text that is one of these words come backwards."""
    return lambda text: port()(text)[:: -1 if text in words else 1]


def make(request):
    """For `py:tests.fakes.ports:make`."""
    return port(DIGITS_IN_TWOS)


def dying_on_z(request):
    """For a vocabulary of bytes."""
    return lambda text: os._exit(3) if text == "Z" else list(text.encode())


def careless_cache(request):
    """Knows a word by its length and its first 16 letters."""
    memory = {}
    return lambda text: memory.setdefault((text[:16], len(text)) if text.isalpha() else text, port()(text))


def cached_by(key):
    """A port that keeps each piece's ids under `key(piece)`."""
    memory, encode, pieces = {}, port(), regex.compile(CL100K.source).findall
    return lambda text: [i for piece in pieces(text) for i in memory.setdefault(key(piece), encode(piece))]


def cached_by_five_bytes(request):
    return cached_by(lambda piece: piece.encode()[:5])
