"""Whether two Unigram vocabularies give the same ids for every piece that can occur.

They do if their searches are the same computation: the same entries with the same scores, added up by the same
rules. Nothing weaker is a proof, because rounding decides between paths that tie, and a sum's rounding depends on
every score before it.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from equivalence.formats.source import quoted
from equivalence.model import EntryType, Unigram
from equivalence.proof.doubt import Doubt, differing_keys
from equivalence.proof.pieces import PossiblePieces
from equivalence.proof.search import UNKNOWN_TEXTS
from equivalence.proof.unknown import unknown_doubts
from equivalence.reference.unigram import UnigramEncoder

_LONGEST_RUN = 24
_RUNS_TRIED = 60
_ENTRIES_WITH_RIVALS = 20
_ENTRIES_BEFORE_TIES = 3
_MOST_RIVALS = 200


def unigram_doubts(a: Unigram, b: Unigram, pieces: PossiblePieces) -> Iterator[Doubt]:
    """The doubts about two Unigram vocabularies."""
    yield from unknown_doubts(a, b)
    first, second = _scored_texts(a), _scored_texts(b)
    if a.rules is not b.rules:
        yield Doubt(f"{a.rules} and {b.rules} round sums differently", tying_texts(a))
    elif UnigramEncoder(a).unknown_score != UnigramEncoder(b).unknown_score:
        texts = [unknown + text for unknown in UNKNOWN_TEXTS[:1] for text in tying_texts(a)]
        texts += islice((text for text in first if text[0] not in first), _MOST_RIVALS)
        yield Doubt("an unknown character has another score", texts)
    changed = differing_keys(first, second)
    # A missing entry or another id shows on the entry's own text. Another score shows only where paths nearly tie.
    rescored = {text for text in changed if first.get(text, (-1,))[0] == second.get(text, (-1,))[0]}
    if rescored:
        yield from _score_doubts([text for text in changed if text in rescored], first, second, a, pieces)
    for text in changed:
        if text not in rescored and pieces.can_hold(text.encode()):
            yield Doubt(f"the entry {quoted(text)} differs", pieces.examples(text.encode()))


def tying_texts(unigram: Unigram, befores: Sequence[str] = ("", "x ")) -> list[str]:
    """Runs of one character, after each of `befores`.

    Such a run has several paths with the same tokens in another order, so only rounding decides between them.
    """
    texts = unigram.texts_of(EntryType.NORMAL)
    repeated = dict.fromkeys(text[0] for text in texts if len(text) > 1 and text == text[0] * len(text))
    units = islice(repeated, _RUNS_TRIED)
    return [before + unit * n for unit in units for n in range(3, _LONGEST_RUN) for before in befores]


_ScoredTexts = Mapping[str, tuple[int, float]]


def _scored_texts(unigram: Unigram) -> _ScoredTexts:
    """The id and the score in the search of each entry that can match text."""
    scores = UnigramEncoder(unigram).scores
    ids = unigram.texts_of(EntryType.NORMAL, EntryType.USER_DEFINED)
    return {text: (token_id, scores[token_id]) for text, token_id in ids.items() if text}


def _score_doubts(
    texts: list[str], first: _ScoredTexts, second: _ScoredTexts, unigram: Unigram, pieces: PossiblePieces
) -> Iterator[Doubt]:
    """One doubt for the entries whose scores differ, with texts in which those that differ most compete with others."""
    by_change = sorted(texts, key=lambda text: -abs(first[text][1] - second[text][1]))
    held = list(islice((text for text in by_change if pieces.can_hold(text.encode())), _ENTRIES_WITH_RIVALS))
    if held:
        # Another score changes the sum before a tie, and with it how the tie is rounded.
        runs = tying_texts(unigram, ("",))
        ties = [text + run for text in held[:_ENTRIES_BEFORE_TIES] for run in runs]
        reason = f"the score of {quoted(held[0])} differs"
        yield Doubt(reason, [*held, *_contests(held, first)], lambda: [*runs, *ties])


def _contests(texts: list[str], entries: _ScoredTexts) -> Iterator[str]:
    """Texts in which one of `texts` overlaps another entry or lies inside it, so that a path can take only one."""
    endings, beginnings = defaultdict(list), defaultdict(list)
    for text in texts:
        for cut in range(len(text)):
            endings[text[cut:]].append(text)
            beginnings[text[: cut + 1]].append(text)
    found: dict[str, list[str]] = defaultdict(list)
    for rival in entries:
        for cut in range(1, len(rival)):
            for text in endings.get(rival[:cut], ()):
                found[text].append(text + rival[cut:])
            for text in beginnings.get(rival[cut:], ()):
                found[text].append(rival[:cut] + text)
    return (contest for contests in found.values() for contest in contests[:_MOST_RIVALS])
