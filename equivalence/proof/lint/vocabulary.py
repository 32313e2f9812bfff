"""Rules about entries: those that are missing, those that share an id, and those that nothing reaches."""

from collections.abc import Iterator
from functools import partial

from equivalence.analysis.forming import UNKNOWN, UTF8_BYTES
from equivalence.formats.source import quoted
from equivalence.model.alphabet import from_mixed_spelling
from equivalence.proof.changes import merge_name
from equivalence.proof.lint.rules import Defect, Inspected, Level, rule
from equivalence.proof.merges import missing_character
from equivalence.proof.splits import Containment


@rule("missing-byte")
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


@rule("incomplete-fallback")
def _incomplete_fallback(inspected: Inspected) -> Iterator[Defect]:
    """Byte fallback is on, but a `<0xHH>` entry is missing. A character with that byte is unknown or lost."""
    bpe = inspected.bpe
    for byte in range(256) if bpe.byte_fallback and not bpe.byte_level else ():
        if (entry := b"<0x%02X>" % byte) in bpe.vocabulary:
            continue
        example = _uncovered_text(inspected, byte) if byte in inspected.forest.uncovered else None
        if example is None:
            needed = "was found to need" if byte in UTF8_BYTES else "can need"
            yield Defect(Level.WARNING, f"{quoted(entry)} is missing, but no text {needed} it", entry)
        else:
            yield Defect(Level.ERROR, f"{quoted(entry)} is missing", entry, example=example)


@rule("no-unknown")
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
    for entry, token_id in _entries(inspected):
        if (owner := owners.setdefault(token_id, entry)) != entry:
            texts = inspected.pieces.examples(_text_of(inspected, entry))
            example = inspected.example(texts, partial(_gives, inspected, token_id))
            message = f"{quoted(entry)} and {quoted(owner)} are both id {token_id}"
            yield Defect(Level.ERROR, message, entry, token_id, example)


@rule("unreachable")
def _unreachable(inspected: Inspected) -> Iterator[Defect]:
    """No sequence of merges makes this entry. If text should be able to produce it, add the missing merge."""
    bpe = inspected.bpe
    reached = {tree.id for tree in inspected.forest.trees.values()}
    reached |= {token.id for token in inspected.model.added_tokens}
    reached |= {*inspected.model.prefix_ids, *inspected.model.suffix_ids}
    reserved = {bpe.unknown_token, *(b"<0x%02X>" % byte for byte in range(256) if bpe.byte_fallback)}
    for entry, token_id in _entries(inspected):
        if token_id not in reached and entry not in reserved:
            yield _unreached(inspected, entry, token_id)


def _unreached(inspected: Inspected, entry: bytes, token_id: int) -> Defect:
    """The defect for an entry that no merge forms.

    It is an error if a piece can hold the entry, merging stops one step short of it, and no listed merge makes
    it.
    """
    pieces, merger, content = inspected.pieces, inspected.forest.merger, _text_of(inspected, entry)
    name, gives = f"{quoted(entry)} (id {token_id})", partial(_gives, inspected, token_id)
    if not pieces.can_hold(content):
        return Defect(Level.WARNING, f"{name} is never formed, and no piece can hold it", entry, token_id)
    whole = pieces.examples(content, Containment.WHOLE)
    if merger.whole(entry) == token_id and any(map(gives, whole)):
        longer = pieces.examples(content, Containment.PROPER)
        example = inspected.example(longer, lambda text: _holds(inspected, content, text) and not gives(text))
        message = f"{name} is found by whole-piece lookup, but never inside a longer piece"
        return Defect(Level.WARNING, message, entry, token_id, example)
    texts = whole or pieces.examples(content)
    example = inspected.example(texts, lambda text: _holds(inspected, content, text) and not gives(text))
    parts = [merger.token(part) for part in merger.merge(content, lookup=False)] if example else []
    if len(parts) == 2 and inspected.result_of(parts) == entry and entry not in inspected.merge_results:
        return Defect(Level.ERROR, f"{name} needs the merge {merge_name(parts)}", entry, token_id, example)
    return Defect(Level.WARNING, f"{name} is never produced", entry, token_id, example)


def _entries(inspected: Inspected) -> Iterator[tuple[bytes, int]]:
    yield from inspected.bpe.vocabulary.items()
    for spelling, token_id in inspected.bpe.foreign_entries.items():
        yield from_mixed_spelling(spelling), token_id


def _text_of(inspected: Inspected, entry: bytes) -> bytes:
    bpe = inspected.bpe
    return entry.removeprefix(bpe.continuing_prefix).removesuffix(bpe.end_of_word_suffix) or entry


def _gives(inspected: Inspected, token_id: int, text: str) -> bool:
    return token_id in inspected.reference.encode(text)


def _holds(inspected: Inspected, content: bytes, text: str) -> bool:
    return any(isinstance(piece, bytes) and content in piece for piece in inspected.reference.pieces(text))
