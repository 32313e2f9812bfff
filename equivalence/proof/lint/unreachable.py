"""Entries that no text gives: in BPE, those that no sequence of merges forms, and the merges that would."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import pairwise

from equivalence.formats.source import quoted
from equivalence.model import Bpe, ByList, EntryType, ScoredBpe
from equivalence.model.alphabet import BYTE_ENTRIES, to_stand_ins
from equivalence.model.bpe import TokenPair
from equivalence.proof.lint.rules import Defect, Inspected, Level, rule
from equivalence.proof.lint.vocabulary import entries
from equivalence.proof.splits import Containment

# How publishers spell an entry that only reserves an id: `<pad>`, `[PAD7]`, `__en__`, `madeupword0000`.
_PLACEHOLDER = re.compile(r"[ \u2581]?(<.+>|\[.+\]|__.+__|\D*(unused|reserved|madeupword|dummy)\D*\d+)", re.I)
# Finding the merges takes time quadratic in the entry's length, and a longer list would not be read.
_MOST_MERGES_NAMED = 12


@rule("unreachable", Bpe, ScoredBpe)
def _unreachable(inspected: Inspected) -> Iterator[Defect]:
    """No sequence of merges makes this entry, so no text gives its id. Add what is missing, merges at the end of the
    list, or make the entry an added token.
    """
    bpe, algorithm = inspected.bpe, inspected.model.algorithm
    reached = {tree.id for tree in inspected.forest.trees.values()} | inspected.reserved_ids
    if isinstance(algorithm, ScoredBpe):
        reached.update(i for i, kind in enumerate(algorithm.types) if kind is not EntryType.NORMAL)
    reserved = {bpe.unknown_token, *BYTE_ENTRIES * bpe.byte_fallback}
    for entry, token_id in entries(inspected):
        if token_id not in reached and entry not in reserved:
            yield _unreached(inspected, entry, token_id)


def _unreached(inspected: Inspected, entry: bytes, token_id: int) -> Defect:
    """The defect for an entry that no merge forms.

    It is an error if a piece can hold the entry, whole-piece lookup does not find it, and it is no placeholder.
    """
    pieces, merger, content = (
        inspected.pieces,
        inspected.forest.merger,
        inspected.model.without_affixes(entry),
    )
    name, gives = f"{quoted(entry)} (id {token_id})", partial(inspected.gives, token_id)
    if not pieces.can_hold(content):
        return Defect(Level.WARNING, f"{name} is never formed, and no piece can hold it", entry, token_id)

    def is_missed_in(text: str) -> bool:
        return inspected.holds(content, text) and not gives(text)

    whole = pieces.examples(content, Containment.WHOLE)
    if merger.whole(entry) == token_id and any(map(gives, whole)):
        longer = pieces.examples(content, Containment.PROPER)
        example = inspected.example(longer, is_missed_in)
        message = f"{name} is found by whole-piece lookup, but never inside a longer piece"
        return Defect(Level.WARNING, message, entry, token_id, example)
    texts = whole or pieces.examples(content)
    example = inspected.example(texts, is_missed_in)
    parts = _parts(inspected, entry) if example else []
    # bpe.cpp's trainer leaves such entries, and its format has no place for a second merge that makes one.
    if len(parts) < 2 or inspected.model.origin.format == "bpe":
        return Defect(Level.WARNING, f"{name} is never produced", entry, token_id, example)
    if is_placeholder(content) and len(parts) > 2 and entry not in inspected.merge_results:
        message = f"{name} is never produced, and looks like a placeholder"
        return Defect(Level.WARNING, message, entry, token_id, example)
    return Defect(
        Level.ERROR, f"No merge makes {name}. {_advice(inspected, parts)}", entry, token_id, example
    )


def is_placeholder(content: bytes) -> bool:
    """Whether an entry is spelled as if it only reserved its id."""
    return bool(_PLACEHOLDER.fullmatch(content.decode(errors="replace")))


def hidden_entry(
    inspected: Inspected, entry: bytes, token_id: int, content: bytes, how: Containment = Containment.ANYWHERE
) -> Defect | None:
    """The defect for an entry whose text, `content`, never reaches the algorithm. None if it may.

    That is an error for an entry with capitals in a model that lowercases, unless it is a placeholder.
    """
    if not inspected.pieces.can_hold(content, how):
        level, reason, example = Level.WARNING, "no piece can hold it", None
    elif inspected.capitals and not inspected.capitals.isdisjoint(content.decode()):
        level = Level.WARNING if is_placeholder(content) else Level.ERROR
        reason, example = "the model lowercases its text", content.decode()
    else:
        return None
    return Defect(
        level, f"{quoted(entry)} (id {token_id}) is never produced, since {reason}", entry, token_id, example
    )


def _parts(inspected: Inspected, entry: bytes) -> list[bytes]:
    """The tokens at which merging an entry's text stops. Empty if one of its symbols is not an entry."""
    bpe, merger, content = inspected.bpe, inspected.forest.merger, inspected.model.without_affixes(entry)
    units = [bytes([b]) for b in content] if bpe.byte_level else [*map(str.encode, content.decode())]
    symbols = [bpe.continuing_prefix + unit for unit in units]
    if not entry.startswith(symbols[0]):
        symbols[0] = units[0]
    symbols[-1] += bpe.end_of_word_suffix * entry.endswith(bpe.end_of_word_suffix)
    if not all(symbol in bpe.vocabulary for symbol in symbols):
        return []
    return [merger.token(part) for part in merger.join_all([bpe.vocabulary[symbol] for symbol in symbols])]


def _advice(inspected: Inspected, parts: list[bytes]) -> str:
    """Says what to add so that these tokens merge into one, spelled as a tokenizer.json spells it."""
    if len(parts) > _MOST_MERGES_NAMED + 1:
        return f"Merging stops at {len(parts):,} tokens."
    bpe = inspected.bpe
    is_listed = isinstance(bpe.order, ByList)

    def spelled(*tokens: bytes) -> str:
        token_text = to_stand_ins if bpe.byte_level and is_listed else partial(bytes.decode, errors="replace")
        return f"`{' '.join(map(token_text, tokens))}`"

    merges = _missing_merges(inspected, parts)
    new_entries = [spelled(made) for made in map(inspected.result_of, merges) if made not in bpe.vocabulary]
    additions = {
        ("merge", "merges"): [spelled(*merge) for merge in merges if is_listed],
        ("entry", "entries"): new_entries,
    }
    named = [f"the {nouns[len(of) > 1]} {', '.join(of)}" for nouns, of in additions.items() if of]
    return f"Add {' and '.join(named)}." if named else ""


def _missing_merges(inspected: Inspected, parts: list[bytes]) -> list[TokenPair]:
    """The merges to add, after the model's own, so that `parts` join into one token.

    A merge that makes an existing entry is preferred.
    """
    entry, merger = inspected.bpe.vocabulary.get, inspected.forest.merger
    missing: list[TokenPair] = []

    def priority(at_pair: tuple[int, TokenPair]) -> tuple[int, int]:
        pair = at_pair[1]
        left, right = map(entry, pair)
        if left is not None and right is not None and (joined := merger.join(left, right)):
            return 0, joined[0]
        if pair in missing:
            return 1, missing.index(pair)
        return 2, entry(inspected.result_of(pair)) is None

    while len(parts) > 1:
        at, pair = min(enumerate(pairwise(parts)), key=priority)
        if priority((at, pair))[0] == 2:
            missing.append(pair)
        parts = [*parts[:at], inspected.result_of(pair), *parts[at + 2 :]]
    return missing
