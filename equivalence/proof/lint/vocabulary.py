"""Rules about entries: those that are missing, and those that share an id."""

from collections.abc import Iterator
from functools import partial

from equivalence.analysis.forming import UNKNOWN
from equivalence.formats.source import quoted
from equivalence.model import Bpe
from equivalence.model.alphabet import BYTE_ENTRIES, UTF8_BYTES, from_mixed_spelling
from equivalence.proof.lint.rules import Defect, Inspected, Level, rule
from equivalence.proof.merges import missing_character


@rule("missing-byte", Bpe)
def _missing_byte(inspected: Inspected) -> Iterator[Defect]:
    """A byte has no entry. tokenizers silently drops it or makes it unknown, and tiktoken panics."""
    bpe = inspected.bpe
    if not bpe.byte_level or inspected.model.split_only:
        return
    prefix, suffix = bpe.continuing_prefix, bpe.end_of_word_suffix
    for byte in range(256):
        unit = bytes([byte])
        for symbol in dict.fromkeys((unit, prefix + unit, unit + suffix, prefix + unit + suffix)):
            if symbol in bpe.vocabulary:
                continue
            name = f"0x{byte:02X}" + f" as {quoted(symbol)}" * (symbol != unit)
            texts = inspected.pieces.examples(unit)
            texts += [before + text + after for text in texts for before in ("", "a") for after in ("", "a")]
            example = inspected.example(texts, partial(_has_symbol, inspected, symbol))
            if example is None and not inspected.pieces.can_hold(unit):
                yield Defect(Level.WARNING, f"{name} is missing, but no piece can hold it", symbol)
            elif UNKNOWN in inspected.forest.trees:
                yield Defect(Level.WARNING, f"{name} becomes the unknown token", symbol, example=example)
            elif example is None:
                yield Defect(Level.WARNING, f"{name} is missing, but no text was found to need it", symbol)
            else:
                yield Defect(Level.ERROR, f"{name} is lost", symbol, example=example)


def _has_symbol(inspected: Inspected, symbol: bytes, text: str) -> bool:
    prefix, suffix = inspected.bpe.continuing_prefix, inspected.bpe.end_of_word_suffix
    return any(
        prefix * (at > 0) + piece[at : at + 1] + suffix * (at == len(piece) - 1) == symbol
        for piece in inspected.reference.pieces(text)
        if isinstance(piece, bytes)
        for at in range(len(piece))
    )


@rule("incomplete-fallback", Bpe)
def _incomplete_fallback(inspected: Inspected) -> Iterator[Defect]:
    """Byte fallback is on, but a `<0xHH>` entry is missing. A character with that byte is unknown or lost."""
    bpe = inspected.bpe
    for byte in range(256) if bpe.byte_fallback and not bpe.byte_level else ():
        if (entry := BYTE_ENTRIES[byte]) in bpe.vocabulary:
            continue
        example = _uncovered_text(inspected, byte) if byte in inspected.forest.uncovered else None
        if example is None:
            needed = "was found to need" if byte in UTF8_BYTES else "can need"
            yield Defect(Level.WARNING, f"{quoted(entry)} is missing, but no text {needed} it", entry)
        else:
            yield Defect(Level.ERROR, f"{quoted(entry)} is missing", entry, example=example)


@rule("no-unknown", Bpe)
def _no_unknown(inspected: Inspected) -> Iterator[Defect]:
    """The model has no unknown token and no byte fallback, so it drops characters that it lacks. Give it one of
    the two.
    """
    bpe = inspected.bpe
    if not (bpe.byte_level or bpe.byte_fallback or bpe.unknown_token in bpe.vocabulary):
        examples = (
            _uncovered_text(inspected, byte)
            for byte in sorted(inspected.forest.uncovered, key=lambda byte: byte <= 0x20)
        )
        if example := next(filter(None, examples), None):
            yield Defect(Level.ERROR, "a character that has no entry is lost", example=example)


def _uncovered_text(inspected: Inspected, byte: int) -> str | None:
    """A character with that byte that reaches the merges, and that neither an entry nor fallback spells."""
    character = missing_character(inspected.forest, byte)
    pieces = inspected.reference.split(character)
    symbols = inspected.forest.merger.symbols(character.encode())
    lost = symbols in ([], [inspected.bpe.vocabulary.get(inspected.bpe.unknown_token or b"")])
    return character if lost and byte in character.encode() and character in "".join(pieces) else None


@rule("duplicate-id")
def _duplicate_id(inspected: Inspected) -> Iterator[Defect]:
    """Two entries have one id, so different texts get the same ids and only one of them decodes."""
    owners: dict[int, bytes] = {}
    for entry, token_id in entries(inspected):
        if (owner := owners.setdefault(token_id, entry)) != entry:
            texts = inspected.pieces.examples(inspected.model.without_affixes(entry))
            example = inspected.example(texts, partial(inspected.gives, token_id))
            message = f"{quoted(entry)} and {quoted(owner)} are both id {token_id}"
            yield Defect(Level.ERROR, message, entry, token_id, example)


def entries(inspected: Inspected) -> Iterator[tuple[bytes, int]]:
    """Each entry with its id, those spelled outside the byte alphabet included."""
    yield from inspected.model.vocabulary.items()
    for spelling, token_id in inspected.model.foreign_entries.items():
        yield from_mixed_spelling(spelling), token_id
