"""Machine-made mutants of Unigram, BPE by score, WordPiece and WordLevel: one entry or one score is wrong."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from itertools import islice
from random import Random
from typing import cast

from equivalence.faults.algorithms import (
    Merge,
    patched,
    reranked_by_score,
    unigram_encoder,
    without_entries,
)
from equivalence.model import EntryType, Model, Scored, Unigram, WordLevel, WordPiece
from equivalence.reference import Reference
from equivalence.reference.algorithms import quick_merge
from equivalence.reference.unigram import float32
from tools.power.subject import FaultySubject, Group
from tools.power.witnessed import Mutant, shown

# For each model: how many entries are dropped, how many scores are moved, and how many words are changed.
DROPPED, MOVED, WORDS = 40, 100, 100


def _typed(entry: str) -> str:
    """The entry as it is written in a text."""
    return entry.replace("\u2581", " ")


def _holding(entry: str) -> str:
    """A regex for texts that hold an entry. It misses those in which only a normalizer makes it, except by case."""
    return "(?i)" + re.escape(_typed(entry).strip() or " ")


def _dropped(model: Model, entries: Mapping[str, int], random: Random) -> Iterator[Mutant]:
    texts = list(entries)
    while True:
        entry = random.choice(texts)
        merge = without_entries(model, entries[entry].__eq__)
        yield Mutant(f"{entry!a} is dropped", _holding(entry), f"7{_typed(entry)}7", merge=merge)


def _with_score_moved(model: Model, token_id: int, amount: float) -> Merge:
    """For Unigram, adds `amount` to a score. For BPE, makes a merge that many places earlier."""
    if not isinstance(model.algorithm, Unigram):
        return reranked_by_score(model, lambda rank, i: rank - int(amount) * (i == token_id))
    correct = unigram_encoder(model)
    scores = list(correct.scores)
    scores[token_id] = float32(scores[token_id] + amount)
    return patched(correct, scores=scores).merge


def _moved(model: Model, entries: Mapping[str, int], random: Random) -> Iterator[Mutant]:
    """Draws a text of one to three entries, and an entry that it holds. That entry's score is moved by the least
    power of two that changes the text's ids.
    """
    correct, texts = Reference(model), list(entries)
    amounts = [2.0**power for power in (range(-6, 5) if isinstance(model.algorithm, Unigram) else range(16))]
    while True:
        first, *rest = random.choices(texts, k=random.randint(1, 3))
        witness = _typed(first + "".join(entry.lstrip("\u2581") for entry in rest))
        joined = "".join(correct.split(witness))
        held = [joined[i:j] for j in range(len(joined) + 1) for i in range(j) if joined[i:j] in entries]
        if not held:
            continue
        # Drawn evenly, most would be single letters, which any text shows.
        (entry,) = random.choices(held, [len(entry) ** 3 for entry in held])
        sign = -1 if entries[entry] in correct.encode(witness) else 1
        for amount in (sign * amount for amount in amounts):
            merge = _with_score_moved(model, entries[entry], amount)
            mutant = Mutant(f"{entry!a} is moved by {amount:+g}", _holding(entry), witness, merge=merge)
            if mutant.shows(correct):
                yield mutant
                break


def scored_mutants(name: str, model: Model) -> Iterator[FaultySubject]:
    """Yields mutants of a model with scores, each with one entry dropped or one score moved."""
    group = Group.UNIGRAM if isinstance(model.algorithm, Unigram) else Group.SCORED
    entries, random = cast(Scored, model.algorithm).texts_of(EntryType.NORMAL), Random(name)
    yield from islice(shown(group, name, model, _dropped(model, entries, random)), DROPPED)
    yield from islice(shown(group, name, model, _moved(model, entries, random)), MOVED)


def _changed(words: WordPiece | WordLevel, name: str, removed: str, added: str, token_id: int) -> Mutant:
    """A vocabulary without the entry `removed` and with the entry `added`. Either may be empty."""

    @cache
    def encoder() -> Merge:
        kept = {entry: i for entry, i in words.vocabulary.items() if entry != removed.encode()}
        return quick_merge(replace(words, vocabulary=kept | ({added.encode(): token_id} if added else {})))

    entry = added or removed
    bare = entry.removeprefix("##")
    return Mutant(
        name,
        _holding(bare),
        entry if bare == entry else f"\u0436{bare}",
        merge=lambda piece: encoder()(piece),
    )


def _word_mutants(words: WordPiece | WordLevel, random: Random) -> Iterator[Mutant]:
    if isinstance(words, WordPiece) and (limit := words.max_characters):
        for wrong in (limit - 1, limit + 1, limit * 2, None):
            witness = "a" * min(limit + 1, (wrong or limit) + 1)
            yield Mutant(
                f"the limit is {wrong}",
                r"\S{50}",
                witness,
                merge=quick_merge(replace(words, max_characters=wrong)),
            )
    entries = [(entry.decode(), token_id) for entry, token_id in words.vocabulary.items()]
    while True:
        entry, token_id = random.choice(entries)
        other_place = entry.removeprefix("##") if entry.startswith("##") else f"##{entry}"
        name, removed, added = random.choice(
            [
                (f"{entry!a} is dropped", entry, ""),
                (f"{entry!a} is also found as {other_place!a}", "", other_place),
                (f"{entry!a} is also found as {entry[:-1]!a}", "", entry[:-1]),
            ]
        )
        yield _changed(words, name, removed, added, token_id)


def word_mutants(name: str, model: Model) -> Iterator[FaultySubject]:
    """Yields mutants of a model with BERT's vocabulary: an entry is dropped or misread, or the limit is wrong."""
    mutants = _word_mutants(cast(WordPiece | WordLevel, model.algorithm), Random(name))
    return islice(shown(Group.WORDS, name, model, mutants), WORDS)
