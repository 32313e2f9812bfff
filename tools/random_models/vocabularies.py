"""Strategies for BPE vocabularies."""

from dataclasses import replace

from hypothesis import strategies as st
from hypothesis.strategies import DrawFn

from equivalence.model import Bpe, ByList, ByRank
from equivalence.model.alphabet import STAND_INS
from tools.random_models.choices import chance, picks
from tools.random_models.texts import COMMON, RARE, WORD_LETTERS

BYTES = [bytes([byte]) for byte in range(256)]

Merge = tuple[bytes, bytes]


@st.composite
def vocabularies(draw: DrawFn, *, portable: bool = False) -> Bpe:
    """A vocabulary with any settings. Symbols may be missing, and merges repeated or out of order.

    A `portable` one fits in a tokenizer.json. Any other may also merge by rank, and have odd ids.
    """
    byte_level = draw(chance(40 if portable else 65))
    ranked = byte_level and not portable and draw(st.booleans())
    prefix, suffix = (affix if not ranked and draw(chance(15)) else b"" for affix in (b"##", b"</w>"))
    fallback = not ranked and draw(chance(25 if portable or byte_level else 50))
    unknown = b"<unk>" if not ranked and draw(chance(40)) else None
    common = _symbols(COMMON + "\u2581", byte_level)
    rare = _symbols(
        RARE + "xfi\u0307\u03c3\u4ee4\u6587" + ("" if byte_level else STAND_INS[0xC2:0xC4]), byte_level
    )
    every_byte = BYTES if byte_level and draw(chance(20 if portable else 80)) else []
    tokens = [
        before + symbol + after
        for symbol in dict.fromkeys(common + rare + every_byte)
        for before in dict.fromkeys((b"", prefix))
        for after in dict.fromkeys((b"", suffix))
    ]
    if percent_missing := draw(st.sampled_from((0, 0, 10, 50) if portable else (0, 0, 0, 0, 0, 0, 10, 50))):
        rolls = draw(picks(range(100), len(tokens), len(tokens)))
        tokens = [
            t for t, roll in zip(tokens, rolls, strict=True) if t == b"a" or roll < 100 - percent_missing
        ]
    tokens += [unknown] if unknown else []
    if fallback:
        tokens += [
            b"<0x%02X>" % byte for byte in range(draw(st.sampled_from((256, 256, 256, 0xC4, 0x80, 0))))
        ]
    stems = [*common, *draw(picks(rare, 6, 6)), *tokens[-1:], *filter(None, [unknown]), b"<0x41>"]
    merges = _merges_of_words(draw, tokens, byte_level, prefix, suffix)
    merges += _merges_of_stems(draw, tokens, stems, prefix, suffix)
    if draw(chance(40)):
        merges = list(draw(st.permutations(merges)))
    # Entries that only whole-piece lookup reaches.
    unreached = picks(common, 2, 3).map(b"".join) | picks(WORD_LETTERS, 2, 2).map("".join).map(str.encode)
    tokens += draw(st.lists(unreached, max_size=6))
    vocabulary = {token: token_id for token_id, token in enumerate(dict.fromkeys(tokens))}
    return Bpe(
        vocabulary if portable else _with_odd_ids(draw, vocabulary, shared=not ranked),
        ByRank() if ranked else ByList(tuple(merges)),
        byte_level,
        whole_piece_lookup=ranked or draw(st.booleans()),
        unknown_token=unknown,
        fuse_unknown=draw(st.booleans()),
        byte_fallback=fallback,
        continuing_prefix=prefix,
        end_of_word_suffix=suffix,
    )


def _symbols(text: str, byte_level: bool) -> list[bytes]:
    return (
        [BYTES[byte] for byte in text.encode()] if byte_level else [character.encode() for character in text]
    )


def _merges_of_words(
    draw: DrawFn, tokens: list[bytes], byte_level: bool, prefix: bytes, suffix: bytes
) -> list[Merge]:
    """Merges that build a few whole words, joining their symbols in any order. Adds the results to `tokens`."""
    merges = []
    for word in draw(st.lists(picks(WORD_LETTERS, 1, 4).map("".join), max_size=12)):
        first, *rest = _symbols(word, byte_level)
        parts = [first, *(prefix + symbol for symbol in rest)]
        parts[-1] += suffix if suffix and draw(st.booleans()) else b""
        if all(part in tokens for part in parts):
            for place in draw(picks(range(256), len(rest), len(rest))):
                at = place % (len(parts) - 1)
                merges.append((parts[at], parts[at + 1]))
                parts[at : at + 2] = [parts[at] + parts[at + 1].removeprefix(prefix)]
                tokens.append(parts[at])
    return merges


def _merges_of_stems(
    draw: DrawFn, tokens: list[bytes], stems: list[bytes], prefix: bytes, suffix: bytes
) -> list[Merge]:
    """Up to 60 merges of any two stems, whose result is then a stem too. Adds the results to `tokens`."""
    merges, count = [], draw(st.integers(0, 60))
    firsts, seconds, affixes = (draw(picks(range(256), count, count)) for _ in range(3))
    for one, other, affix in zip(firsts, seconds, affixes, strict=True):
        first, second = stems[one % len(stems)], stems[other % len(stems)]
        left, right = (prefix if affix & 1 else b"") + first, prefix + second + (suffix if affix & 2 else b"")
        if left in tokens and right in tokens:
            merges.append((left, right))
            tokens.append(left + right.removeprefix(prefix))
            stems.append(first + second)
    return merges


def _with_odd_ids(draw: DrawFn, vocabulary: dict[bytes, int], *, shared: bool) -> dict[bytes, int]:
    """Perhaps scatters the ids, makes the last one huge, and (if `shared`) gives two entries one id."""
    # 4999 is prime, so multiplying permutes the ids below it.
    factor = draw(st.just(1) | st.integers(2, 4998))
    scattered = {token: token_id * factor % 4999 for token, token_id in vocabulary.items()}
    if draw(chance(6)):
        scattered[next(reversed(scattered))] = 2**31
    if shared and draw(chance(10)):
        scattered[b"b"] = scattered[b"a"]
    return scattered


@st.composite
def dense_vocabularies(draw: DrawFn, alphabet: str = "abc", most: int = 12, longest: int = 4) -> Bpe:
    """All 256 bytes, and up to `most` entries of up to `longest` bytes over a tiny alphabet.

    An entry often has several merges or none, and a merge may come before those of its parts. A quarter of the
    vocabularies merge by rank.
    """
    tokens = list(dict.fromkeys(_symbols(alphabet, byte_level=True)))
    count = draw(st.integers(1, most))
    for one, other in zip(*(draw(picks(range(256), count, count)) for _ in range(2)), strict=True):
        token = tokens[one % len(tokens)] + tokens[other % len(tokens)]
        if len(token) <= longest and token not in tokens:
            tokens.append(token)
    entries = [token for token in tokens if len(token) > 1]
    if draw(chance(40)):
        entries = list(draw(st.permutations(entries)))
    vocabulary = {token: token_id for token_id, token in enumerate(BYTES + entries)}
    if draw(chance(25)):
        return Bpe(vocabulary, whole_piece_lookup=True)
    merges = _all_merges(vocabulary)
    if draw(st.booleans()):
        merges = [merge for merge in merges if not draw(chance(30))]
    return Bpe(vocabulary, ByList(tuple(merges)), whole_piece_lookup=draw(chance(30)))


@st.composite
def with_edited_merges(draw: DrawFn, bpe: Bpe) -> Bpe:
    """The vocabulary as a merge list, with a few merges moved, removed or repeated, and perhaps lookup switched."""
    merges = _all_merges(dict(bpe.vocabulary)) if isinstance(bpe.order, ByRank) else list(bpe.listed_merges)
    for _ in range(draw(st.sampled_from((0, 1, 1, 1, 2, 5)))):
        if merges:
            merge = merges.pop(draw(st.integers(0, len(merges) - 1)))
            for _ in range(draw(st.sampled_from((0, 1, 1, 1, 1, 1, 2)))):
                merges.insert(draw(st.integers(0, len(merges))), merge)
    return replace(
        bpe, order=ByList(tuple(merges)), whole_piece_lookup=bpe.whole_piece_lookup != draw(chance(15))
    )


def _all_merges(vocabulary: dict[bytes, int]) -> list[Merge]:
    """Every way to make an entry of two others, in the order of the entries' ids."""
    entries = sorted(vocabulary, key=vocabulary.__getitem__)
    cuts = ((entry[:cut], entry[cut:]) for entry in entries for cut in range(1, len(entry)))
    return [(left, right) for left, right in cuts if left in vocabulary and right in vocabulary]
