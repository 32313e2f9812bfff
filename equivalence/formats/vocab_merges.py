"""`vocab.json` with `merges.txt`, in the byte alphabet. Like a rank file, the pair holds no pattern."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from equivalence.errors import InexpressibleError
from equivalence.formats.encodings import added_tokens, encodings_with
from equivalence.formats.merge_modes import without_lookup
from equivalence.formats.rank_files import pattern_needed
from equivalence.formats.source import Source, Supplement, quoted
from equivalence.formats.stand_ins import checked_vocabulary, read_bpe, spell_bpe
from equivalence.model import Model, decoders
from equivalence.model.pre_tokenizers import ByteLevel, PreTokenizer, matches_of

# The ends of the two files' names: as tokenizers saves them, and as OpenAI published GPT-2's.
PAIRS = (("vocab.json", "merges.txt"), ("encoder.json", "vocab.bpe"))
_END_OF_TEXT = "<|endoftext|>"


def read(source: Source, given: Supplement) -> Model:
    """Reads the pair of files. `source` is either of them."""
    vocab, merges = _both(source)
    entries = checked_vocabulary(vocab, vocab.json())
    bpe = read_bpe(merges, entries, merges_in(merges), "line {}".format, byte_level=True)
    suffixed = sum(token.endswith(b"</w>") for token in bpe.vocabulary)
    if 10 * (suffixed + len(bpe.foreign_entries)) > len(entries):
        raise vocab.error(
            "its entries have a suffix such as '</w>' or are outside the byte alphabet, and the pair does "
            "not say how to turn text into such entries. Give the model's tokenizer.json"
        )
    ranks = {token: token_id for token, token_id in bpe.vocabulary.items() if token != _END_OF_TEXT.encode()}
    gpt2 = encodings_with(ranks).get("gpt2") if len(ranks) + 1 == len(entries) else None
    steps: tuple[PreTokenizer, ...] = (
        matches_of(given.pattern) if given.pattern else (ByteLevel(use_regex=True),)
    )
    if not given.pattern and not gpt2:
        raise pattern_needed(vocab)
    special_tokens = given.special_tokens or ({_END_OF_TEXT: entries[_END_OF_TEXT]} if gpt2 else {})
    return Model(
        source.name,
        bpe,
        steps,
        added_tokens=added_tokens(special_tokens),
        decoders=(decoders.ByteLevel(),),
        origin=vocab.origin("vocab.json", part=vocab.content + merges.content),
    )


def serialize(model: Model) -> tuple[bytes, bytes]:
    """The content of vocab.json and of merges.txt. Raises InexpressibleError if they would be another tokenizer."""
    bpe = without_lookup(model)
    if bpe.has_affixes:
        raise InexpressibleError("the model marks its tokens with a prefix or a suffix")
    if bpe.unknown_token is not None and sum(len(token) == 1 for token in bpe.vocabulary) < 256:
        raise InexpressibleError("the model has an unknown token")
    vocabulary, merges = spell_bpe(bpe)
    if any(left.startswith("#version") for left, _ in merges):
        raise InexpressibleError("tokenizers skips any merge that starts with '#version'")
    lines = ["#version: 0.2", *map(" ".join, merges)]
    return msgspec.json.encode(vocabulary) + b"\n", "\n".join(lines).encode() + b"\n"


def paths_of(path: Path) -> tuple[Path, Path] | None:
    """The paths of the vocabulary and the merges, given either: `gpt2_vocab.json` goes with `gpt2_merges.txt`."""
    for ends in PAIRS:
        for end in ends:
            if path.name.lower().endswith(end):
                stem = path.name[: -len(end)]
                vocab, merges = (path if other == end else _sibling(path, stem + other) for other in ends)
                return vocab, merges
    return None


def _sibling(path: Path, name: str) -> Path:
    alike = [other for other in path.parent.glob("*") if other.name.lower() == name.lower()]
    return alike[0] if len(alike) == 1 else path.with_name(name)


def _both(source: Source) -> tuple[Source, Source]:
    paths = paths_of(source.path or Path(source.name))
    if paths is None:
        raise source.error("expected a name that ends in vocab.json or merges.txt")
    vocab, merges = (
        source if path == source.path else Source.open(path, str(path), source.defects) for path in paths
    )
    return vocab, merges


def merges_in(source: Source) -> Iterator[tuple[int, str, str]]:
    """The line number and the two tokens of each merge in a merges.txt."""
    for number, line in enumerate(source.lines(), 1):
        if not line.strip() or line.startswith(b"#version"):
            continue
        try:
            left, right = map(bytes.decode, line.split(maxsplit=2))
        except ValueError:
            raise source.error(
                f"expected two tokens in UTF-8, and found {quoted(line)}", f"line {number}"
            ) from None
        yield number, left, right
