"""A lexer whose matches are extended grapheme clusters."""

from functools import cache

import numpy as np
import regex

from equivalence.fast.jit import Array
from equivalence.fast.lexer import Lexer, lexer_of
from equivalence.fast.store import stored
from equivalence.model import Pattern
from equivalence.model.pre_tokenizers import Split
from equivalence.reference.split import class_source
from equivalence.unicode.charset import CODE_POINTS, SCALARS, CharSet
from equivalence.unicode.graphemes import cluster_source, stand_ins
from equivalence.unicode.tables import VERSIONS


@cache
def grapheme_lexer(version: int) -> Lexer:
    """The lexer for the clusters of `unicode/graphemes.py` at a version. It matches at every character."""

    def build() -> list[Array]:
        return [np.frombuffer(_source(version).encode(), np.uint8)]

    (source,) = stored(b"graphemes %d" % version, build)
    return lexer_of(Split(Pattern(source.tobytes().decode())), VERSIONS[-1])


def _source(version: int) -> str:
    characters = np.arange(CODE_POINTS, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
    characters = characters.translate(stand_ins(version))

    def one_of(members: str) -> str:
        runs = regex.finditer(f"[{members}]+", characters)
        return class_source(CharSet.of_ranges((run.start(), run.end() - 1) for run in runs) & SCALARS)

    return cluster_source(one_of)
