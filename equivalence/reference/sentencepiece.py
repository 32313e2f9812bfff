"""SentencePiece's normalizer and decoder.

The normalizer:

1. Cut the text into chunks, from the left: the longest user-defined entry, as it is; or else the replacement of the
   character map's longest rule; or else one character. A replacement is not mapped again.
2. With `remove_extra_whitespaces`, a chunk loses its leading spaces at the start and after a chunk that ends in a
   space. If every chunk was a single space, the result is empty and nothing below applies.
3. Write each space as the marker. Only U+0020 is a space.
4. With `add_dummy_prefix`, put a marker in front, even if one is there.
5. With `remove_extra_whitespaces`, remove all markers from the end, also those that the text itself held.
6. With `whitespace_as_suffix`, the marker of rule 4 goes at the end, now, and not in front.

    "  a  b "  ->  "\u2581a\u2581b"

The decoder gives nothing for a control entry, and `unknown_surface` for the unknown one. It reads a run of byte
entries as UTF-8, with a U+FFFD for each bad byte. In other entries, the marker becomes a space.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import groupby, pairwise, takewhile

from equivalence.model import EntryType, decoders, normalizers
from equivalence.model.alphabet import MARKER
from equivalence.reference.aligned import Aligned
from equivalence.reference.character_map import character_map
from equivalence.reference.located import Located, edit, prepend
from equivalence.reference.prefixes import Prefixes
from equivalence.unicode.edits import Edit

_BAD_BYTE = re.compile("[\udc80-\udcff]")


def normalize(step: normalizers.SentencePiece, text: str) -> str:
    """The text after the rules above."""
    if not text:
        return text
    if isinstance(text, Aligned):
        return _aligned(step, text)
    return _with_end(step, *_with_markers(step, text, _chunks(step, str(text))))


def _chunks(step: normalizers.SentencePiece, text: str) -> Iterator[Edit]:
    """Rule 1: the start and end of each chunk in the text, and what it becomes."""
    user_defined, rules = _prefixes(step.user_defined), character_map(step.character_map)
    start = 0
    while start < len(text):
        if found := user_defined.longest(text, start):
            end, chunk = found[0], text[start : found[0]]
        else:
            end, chunk = max(rules.matches(text, start), default=(start + 1, text[start]))
        yield start, end, chunk
        start = end


@lru_cache(maxsize=16)
def _prefixes(texts: tuple[str, ...]) -> Prefixes:
    return Prefixes(dict.fromkeys(texts, 0))


def _with_markers(step: normalizers.SentencePiece, text: str, chunks: Iterable[Edit]) -> tuple[str, bool]:
    """Rules 2 to 4: the text, and whether all its chunks were spaces that are removed."""
    plain, marker = str(text), step.marker
    edits: list[Edit] = []
    blank = after_space = step.remove_extra_whitespaces
    for start, end, chunk in chunks:
        blank = blank and chunk == " "
        if after_space:
            chunk = chunk.lstrip(" ")
        if chunk:
            after_space = step.remove_extra_whitespaces and chunk.endswith(" ")
        if (chunk := chunk.replace(" ", marker)) != plain[start:end]:
            edits.append((start, end, chunk))
    text = edit(text, edits)
    if step.add_dummy_prefix and not step.whitespace_as_suffix and not blank:
        text = prepend(text, marker)
    return text, blank


def _with_end(step: normalizers.SentencePiece, text: str, blank: bool) -> str:
    """Rules 5 and 6."""
    if blank:
        return text
    if step.remove_extra_whitespaces:
        text = text[: len(text.rstrip(step.marker))]
    if step.add_dummy_prefix and step.whitespace_as_suffix:
        text = edit(text, [(len(text), len(text), step.marker)])
    return text


def _aligned(step: normalizers.SentencePiece, text: Aligned) -> Aligned:
    """The normalized text, with origins as sentencepiece gives them.

    Each character's origin runs from the start of its chunk to the start of the next character's chunk. The dummy
    marker starts after the leading spaces. The text ends where the markers that rule 5 removed began.
    """
    chunks = list(_chunks(step, str(text)))
    by_chunk = [
        (text.origins[start][0], text.origins[end - 1][1])
        for start, end, _ in chunks
        for _ in range(start, end)
    ]
    marked, blank = _with_markers(step, Located(text, by_chunk), chunks)
    assert isinstance(marked, Located)
    normal = _with_end(step, str(marked), blank)
    starts = [*(start for start, _ in marked.origins), text.byte_end]
    if step.add_dummy_prefix and not step.whitespace_as_suffix and normal:
        spaces = takewhile(lambda chunk: step.remove_extra_whitespaces and chunk[2] == " ", chunks)
        starts[0] = text.origins[max((end for _, end, _ in spaces), default=0)][0]
    if step.add_dummy_prefix and step.whitespace_as_suffix and normal:
        starts[len(normal) :] = [starts[len(normal) - 1]]
    return type(text)(normal, list(pairwise(starts[: len(normal) + 1])), text.byte_end)


def decode(step: decoders.SentencePiece, tokens: Iterable[tuple[str, EntryType]]) -> list[str]:
    """The parts of the text of these tokens, each given as its spelling and its type."""
    parts: list[str] = []
    # Whether the next token loses a leading marker.
    leading = step.add_dummy_prefix or step.remove_extra_whitespaces
    for kind, run in groupby(tokens, lambda token: token[1]):
        spellings = [spelling for spelling, _ in run]
        if kind is EntryType.BYTE:
            content = bytes.fromhex("".join(spelling[3:5] for spelling in spellings))
            parts.append(_BAD_BYTE.sub("\ufffd", content.decode(errors="surrogateescape")))
            leading = False
        elif kind is not EntryType.CONTROL:
            for spelling in spellings:
                bare = spelling.removeprefix(MARKER) if leading else spelling
                parts.append(step.unknown_surface if kind is EntryType.UNKNOWN else bare.replace(MARKER, " "))
                leading = leading and not parts[-1] and (step.remove_extra_whitespaces or bare == spelling)
    return [normalize(step.denormalizer, "".join(parts))] if step.denormalizer else parts
