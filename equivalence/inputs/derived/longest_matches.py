"""Texts at the boundaries of WordPiece and WordLevel: near misses of entries, overlaps, and the word-length limit."""

from collections.abc import Iterable, Iterator

from equivalence.inputs.derived.word_parts import WordParts
from equivalence.model import WordLevel, WordPiece

# Limits that an implementation may have built in, whatever the model says.
_USUAL_LIMITS = (100, 200, 512)


def near_misses(algorithm: WordPiece | WordLevel, parts: WordParts) -> Iterator[str]:
    """Each entry in its own place in a word and in the wrong one, one character short, and one character longer."""
    prefix = algorithm.continuing_prefix.decode() if isinstance(algorithm, WordPiece) else ""
    for entry in map(bytes.decode, algorithm.vocabulary):
        bare = entry.removeprefix(prefix)
        word = entry if bare == entry else parts.barrier + bare
        yield from (entry, parts.barrier + bare, word[:-1], word + parts.barrier)
        yield from (bare.swapcase(),) if bare == entry else (parts.barrier + entry, word + bare)


def overlaps(wordpiece: WordPiece) -> Iterator[str]:
    """Words `cxb` where `c`, `cx` and the continuing `xb` are entries.

    The longest entry takes the `x`, even if that leaves more tokens or none that fits. A search that looks ahead,
    goes back, or starts from the right takes `c xb`.
    """
    prefix = wordpiece.continuing_prefix.decode()
    entries = dict.fromkeys(map(bytes.decode, wordpiece.vocabulary))
    stems: dict[str, list[str]] = {}
    for entry in (entry for entry in entries if not (prefix and entry.startswith(prefix))):
        for at in (at for at in range(1, len(entry)) if entry[:at] in entries):
            stems.setdefault(entry[at:], []).append(entry[:at])
    for rest in (entry.removeprefix(prefix) for entry in entries if entry.startswith(prefix)):
        yield from (stem + rest for at in range(1, len(rest)) for stem in stems.get(rest[:at], ())[:2])


def at_the_limit(wordpiece: WordPiece, parts: WordParts) -> Iterator[str]:
    """Words whose length is next to the limit: in characters, bytes or UTF-16 units, before or after normalizing."""
    limits = [*_USUAL_LIMITS, *filter(None, [wordpiece.max_characters])]
    for limit in dict.fromkeys(limit for limit in limits if limit <= 100_000):
        for letter in parts.known:
            for size in _next_to(limit // width for width in (1, 2, len(letter.encode()))):
                word = letter * size
                yield from (word, f"a {word} a", f"{word}.{word}", parts.known[0] * (size - 1) + letter)
                # Normalizers remove or decompose these, which changes the length.
                yield from (word[1:] + other for other in ("\x01", "\u0301", "\xe9", "\uac01", "\u0130"))


def _next_to(sizes: Iterable[int]) -> list[int]:
    return sorted({size + step for size in sizes for step in (-1, 0, 1, 2) if size + step > 0})
