"""Short ways to write a small model, and every short text."""

from dataclasses import replace
from itertools import product

from equivalence.model import (
    Bpe,
    ByList,
    Dialect,
    EntryType,
    Model,
    Pattern,
    ScoredBpe,
    Unigram,
    WordLevel,
    WordPiece,
)
from equivalence.model.normalizers import Prepend, Replace
from equivalence.model.pre_tokenizers import Behavior, ByteLevel, Split
from tools.random_models.vocabularies import BYTES

MARKER = "\u2581"
MARK_SPACES = Replace(Pattern(" ", Dialect.LITERAL), MARKER)


def listed(*merges, entries=(), **settings):
    """`listed("a b", "ab c")`: the bytes, then an entry for each merge and each of `entries`."""
    pairs = tuple(tuple(part.encode() for part in merge.split(" ")) for merge in merges)
    tokens = BYTES + sorted({b"".join(pair) for pair in pairs} | {entry.encode() for entry in entries})
    return Bpe({token: token_id for token_id, token in enumerate(tokens)}, ByList(pairs), **settings)


def ranked(*entries):
    tokens = BYTES + [entry.encode() for entry in entries]
    return Bpe({token: rank for rank, token in enumerate(tokens)}, whole_piece_lookup=True)


def model(bpe, pattern=r"[\s\S]+", behavior=Behavior.ISOLATED, **stages):
    split = Split(Pattern(pattern), behavior, invert=behavior is Behavior.REMOVED)
    return Model("small", bpe, (split, ByteLevel()), **stages)


def without(bpe, entry):
    return replace(bpe, vocabulary={token: i for token, i in bpe.vocabulary.items() if token != entry})


def with_fallback(*merges, **settings):
    pairs = tuple(tuple(part.encode() for part in merge.split()) for merge in merges)
    tokens = [b"<unk>", *(b"<0x%02X>" % byte for byte in range(256)), *(t.encode() for t in "\u2581abc")]
    vocabulary = {token: i for i, token in enumerate([*tokens, b"ab", b"bc", b"abc"])}
    bpe = Bpe(
        vocabulary, ByList(pairs), byte_level=False, unknown_token=b"<unk>", byte_fallback=True, **settings
    )
    return Model("fallback", bpe, normalizers=(Prepend("\u2581"), MARK_SPACES))


def scored(scores, *, byte_fallback=False, record=ScoredBpe):
    """`<unk>`, the byte entries if they are asked for, and then these entries with their scores."""
    rows = [("<unk>", 0.0, EntryType.UNKNOWN)]
    rows += [(f"<0x{byte:02X}>", 0.0, EntryType.BYTE) for byte in range(256 * byte_fallback)]
    entries, values, types = zip(*rows, *((*row, EntryType.NORMAL) for row in scores.items()), strict=True)
    return record(tuple(map(str.encode, entries)), values, types, 0, byte_fallback)


def unigram(scores, **settings):
    return scored(scores, record=Unigram, **settings)


def retyped(algorithm, entry, kind):
    at = algorithm.vocabulary[entry.encode()]
    return replace(algorithm, types=(*algorithm.types[:at], kind, *algorithm.types[at + 1 :]))


def word_piece(*entries, record=WordPiece, **settings):
    return record({entry.encode(): i for i, entry in enumerate(("[UNK]", *entries))}, **settings)


def word_level(*entries):
    return word_piece(*entries, record=WordLevel)


def texts(alphabet, longest):
    return ["".join(text) for size in range(longest + 1) for text in product(alphabet, repeat=size)]
