"""Rules about the models whose entries have scores: Unigram, and SentencePiece's BPE."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from math import inf
from typing import cast

from equivalence.formats.source import quoted
from equivalence.model import EntryType, Scored, Unigram
from equivalence.model.alphabet import BYTE_ENTRIES, UTF8_BYTES
from equivalence.proof.lint.rules import Defect, Inspected, Level, rule
from equivalence.proof.lint.unreachable import hidden_entry
from equivalence.proof.search import UNKNOWN_TEXTS, characters_holding
from equivalence.reference.unigram import UnigramEncoder

# Fewer entries may share a score by design.
_FEWEST_FLAT = 10


def _scored(inspected: Inspected) -> Scored:
    return cast(Scored, inspected.model.algorithm)


def _without_entry(inspected: Inspected, characters: Iterable[str]) -> str | None:
    """The first of these characters that is not an entry, and reaches the algorithm unchanged."""
    lacking = (text for text in characters if text.encode() not in inspected.model.vocabulary)
    return inspected.example(lacking, lambda text: text in "".join(inspected.reference.split(text)))


@rule("no-unknown", Scored)
def _no_unknown(inspected: Inspected) -> Iterator[Defect]:
    """The model has no unknown token and no byte fallback, so a character that it lacks is lost or is an error. Give
    it one of the two.
    """
    scored = _scored(inspected)
    if scored.unknown_id is None and not scored.byte_fallback:
        example = _without_entry(inspected, UNKNOWN_TEXTS)
        yield Defect(Level.ERROR, "a character that has no entry is lost", example=example)


@rule("incomplete-fallback", Scored)
def _incomplete_fallback(inspected: Inspected) -> Iterator[Defect]:
    """Byte fallback is on, but a `<0xHH>` entry is missing. A character with that byte is unknown or lost."""
    scored = _scored(inspected)
    for byte in UTF8_BYTES if scored.byte_fallback else ():
        if (entry := BYTE_ENTRIES[byte]) not in scored.vocabulary:
            example = _without_entry(inspected, characters_holding([byte]))
            unneeded = ", but no text was found to need it" * (example is None)
            level = Level.WARNING if unneeded else Level.ERROR
            yield Defect(level, f"{quoted(entry)} is missing{unneeded}", entry, example=example)


@rule("repeated-entry", Scored)
def _repeated_entry(inspected: Inspected) -> Iterator[Defect]:
    """This entry is listed again. Text gives only the last of its ids."""
    scored = _scored(inspected)
    for token_id, entry in enumerate(scored.entries):
        last = scored.vocabulary[entry]
        if last != token_id and scored.types[last] is scored.types[token_id] is EntryType.NORMAL:
            yield Defect(Level.ERROR, f"{quoted(entry)} is both id {token_id} and id {last}", entry, token_id)


@rule("flat-scores", Scored)
def _flat_scores(inspected: Inspected) -> Iterator[Defect]:
    """All entries have one score, as when a converter had none to copy. The tokens are then not those that the model
    was trained on. Convert again from the file that has the scores or the merges.
    """
    scored = _scored(inspected)
    longer = [i for text, i in scored.texts_of(EntryType.NORMAL).items() if len(text) > 1]
    if (
        len(longer) >= _FEWEST_FLAT
        and len(counts := Counter(scored.scores[token_id] for token_id in longer)) == 1
    ):
        message = f"all {len(longer):,} entries of several characters have the score {next(iter(counts))}"
        yield Defect(Level.ERROR, message)


@rule("unreachable", Unigram)
def _unreachable(inspected: Inspected) -> Iterator[Defect]:
    """No text gives this entry's id: no piece holds its text, or other entries spell it with a higher sum. If some
    text should, raise its score or make it an added token.
    """
    unigram = cast(Unigram, inspected.model.algorithm)
    scores = UnigramEncoder(unigram).scores
    ids = unigram.texts_of(EntryType.NORMAL, EntryType.USER_DEFINED)
    splitting = _BestSplits({text: scores[token_id] for text, token_id in ids.items()})
    byte_entries = set(BYTE_ENTRIES)
    for text, token_id in ids.items():
        entry = text.encode()
        if token_id in inspected.reserved_ids or token_id == unigram.unknown_id or entry in byte_entries:
            continue
        if defect := hidden_entry(inspected, entry, token_id, entry):
            yield defect
        elif (rival := splitting.of(text)) > scores[token_id]:
            yield _outscored(inspected, text, token_id, rival)


def _outscored(inspected: Inspected, text: str, token_id: int, rival: float) -> Defect:
    """The defect for an entry that always loses to its parts. Training leaves such entries, so it is a warning."""
    unigram, entry = cast(Unigram, inspected.model.algorithm), text.encode()
    message = (
        f"{quoted(entry)} (id {token_id}) scores {unigram.scores[token_id]:.6g}, and its parts {rival:.6g}"
    )
    example = inspected.example(inspected.pieces.examples(entry), partial(inspected.holds, entry))
    return Defect(Level.WARNING, message, entry, token_id, example)


class _BestSplits:
    """The highest sum with which entries spell a text. Entries share their beginnings, so those sums are kept."""

    def __init__(self, scores: Mapping[str, float]) -> None:
        self._scores = scores
        self._best: dict[str, float] = {}

    def of(self, text: str) -> float:
        """The highest sum of two or more entries that spell the text, or minus infinity."""
        known = len(text) - 1
        while known > 0 and text[:known] not in self._best:
            known -= 1
        for end in range(max(known, 0) + 1, len(text)):
            self._best[text[:end]] = max(self._scores.get(text[:end], -inf), self._of_parts(text[:end]))
        return self._of_parts(text)

    def _of_parts(self, text: str) -> float:
        best, score, highest = self._best, self._scores.get, -inf
        for cut in range(1, len(text)):
            if (last := score(text[cut:])) is not None and (total := best[text[:cut]] + last) > highest:
                highest = total
        return highest
