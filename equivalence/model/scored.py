"""The algorithms whose entries have scores: SentencePiece's BPE, and Unigram."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum
from functools import cached_property, lru_cache
from itertools import compress, count


class EntryType(IntEnum):
    """What an entry is for. SentencePiece calls this a piece's type, and GGUF numbers them alike."""

    NORMAL = 1
    # Stands for text that no entry covers.
    UNKNOWN = 2
    # Such as `<s>`. It never matches text, and decodes to nothing.
    CONTROL = 3
    # The normalizer leaves it alone. BPE always takes it whole; Unigram gives it a high score.
    USER_DEFINED = 4
    # No text encodes to it. BPE may still form it on the way to a longer entry.
    UNUSED = 5
    # `<0xHH>`, for byte fallback.
    BYTE = 6


@dataclass(frozen=True, eq=False)
class Scored:
    """A vocabulary with a score and a type for each entry. The three tuples are indexed by id; entries are UTF-8."""

    entries: tuple[bytes, ...] = field(repr=False)
    scores: tuple[float, ...] = field(repr=False)
    types: tuple[EntryType, ...] = field(repr=False)
    # With None, text that nothing covers is dropped.
    unknown_id: int | None = None
    # Whether such text becomes `<0xHH>` entries.
    byte_fallback: bool = False

    @cached_property
    def vocabulary(self) -> Mapping[bytes, int]:
        """The id of each entry. Of two equal entries, the later one counts."""
        return _vocabulary_of(self.entries)

    @cached_property
    def tokens(self) -> Mapping[int, bytes]:
        """The entry of each id."""
        return _tokens_of(self.entries)

    def texts_of(self, *types: EntryType) -> Mapping[str, int]:
        """The id of each entry of these types, by its text."""
        return _texts_of(self.entries, self.types, frozenset(types))


# These tables are cached by value, since a diagnosis tries many copies of one vocabulary that differ only in their
# scores or settings.


@lru_cache(maxsize=4)
def _vocabulary_of(entries: tuple[bytes, ...]) -> Mapping[bytes, int]:
    return dict(zip(entries, count()))


@lru_cache(maxsize=4)
def _tokens_of(entries: tuple[bytes, ...]) -> Mapping[int, bytes]:
    return dict(enumerate(entries))


@lru_cache(maxsize=16)
def _texts_of(
    entries: tuple[bytes, ...], types: tuple[EntryType, ...], wanted: frozenset[EntryType]
) -> Mapping[str, int]:
    chosen = list(map(wanted.__contains__, types))
    texts = map(bytes.decode, compress(entries, chosen))
    return dict(zip(texts, compress(count(), chosen), strict=True))


@dataclass(frozen=True, eq=False)
class ScoredBpe(Scored):
    """SentencePiece's BPE, which merges by score. `reference/scored_merge.py` gives the rules."""


class UnigramRules(StrEnum):
    """The engine whose sums decide between paths that tie or nearly tie. `reference/unigram.py` lists them."""

    SENTENCEPIECE = "sentencepiece"
    # Every release up to this one.
    SENTENCEPIECE_0_2_1 = "sentencepiece 0.2.1"
    TOKENIZERS = "tokenizers"
    LLAMA_CPP = "llama.cpp"


@dataclass(frozen=True, eq=False)
class Unigram(Scored):
    """Takes the entries whose scores have the highest sum. In a tokenizer.json every entry is of the normal type."""

    rules: UnigramRules = UnigramRules.SENTENCEPIECE
