"""`vocabulary`: every entry, alone and inside a longer piece, and the texts in which entries compete."""

from collections.abc import Container, Iterable, Iterator, Sequence
from random import Random
from typing import assert_never

from more_itertools import chunked

from equivalence.core.verdict import Gap, GapKind, Topic
from equivalence.inputs.depth import Depth
from equivalence.inputs.derived.competing_merges import CompetingMerges
from equivalence.inputs.derived.competing_paths import runs_that_tie
from equivalence.inputs.derived.entries import space_marker
from equivalence.inputs.derived.facts import ModelFacts
from equivalence.inputs.derived.longest_matches import at_the_limit, near_misses, overlaps
from equivalence.inputs.derived.word_parts import with_unknowns
from equivalence.inputs.plan import Batch, Plan, batches
from equivalence.model import Bpe, ScoredBpe, Unigram, WordLevel, WordPiece

_PAIRS = 10_000
# Below the greatest depth, a large vocabulary gets a sample of the texts that test its algorithm.
_MOST_COMPETING = {Depth.QUICK: 20_000, Depth.THOROUGH: 100_000}
# How many entries get unknown characters put into them: in a quick check, and in a thorough one.
_WORDS_WITH_UNKNOWNS = (3, 100)
# Competing merges that are this close in rank are tested again: the first limit is for long pieces, and the second
# for pieces of several lengths.
_CLOSE_RANKS = (500, 16)


def _inside_longer_pieces(facts: ModelFacts, built: Container[int]) -> Iterator[str]:
    """Each entry with a rare character beside it, so that merges must build it and lookup cannot find it whole.

    The entries in `built` need less of this, because a text of competing merges already builds them.
    """
    alphabet, model = facts.alphabet(), facts.model
    characters = set("".join(facts.entries().values()))
    rarest = {character: alphabet.rarest[alphabet.group_of(character)] for character in characters}
    positional = model.continuing_prefix or model.end_of_word_suffix or space_marker(model)
    for token_id, entry in facts.entries().items():
        if token_id not in built:
            yield entry + rarest[entry[-1]]
        if positional or not entry[-1].isalpha():
            yield rarest[entry[0]] + entry
        if positional:
            yield entry.removeprefix(" ")


def _ties(competing: CompetingMerges) -> Iterator[str]:
    """Runs of a token that merges with itself, where only the rule that the leftmost pair wins decides the ids."""
    for left, right in competing.merges:
        if left == right:
            yield from (competing.spell([left] * count) for count in (3, 5, 6, 7, 9))


def _in_long_pieces(facts: ModelFacts, merge_texts: Iterable[str], counts: Iterable[int]) -> Iterator[str]:
    """Words that each join `count` texts of competing merges, with a rare letter between them.

    An implementation may use another algorithm for a long piece.
    """
    alphabet = facts.alphabet()
    rare = alphabet.rarest[alphabet.group_of("a")]
    words = [word for word in merge_texts if word.isalpha() and word == word.lower()]
    for count in counts:
        yield from map(rare.join, chunked(words, count))


def _pairs(entries: Sequence[str]) -> Iterator[str]:
    """Random entries joined in threes, so that merges across the joints compete with those inside the entries."""
    random = Random(0)
    for _ in range(min(_PAIRS, len(entries))):
        yield random.choice(entries) + random.choice(entries).lstrip(" ") + random.choice(entries).lstrip(" ")


def _merging(facts: ModelFacts, coverage: dict[str, int]) -> Iterator[Batch]:
    """For BPE: merges that compete and ties, in short pieces and in long ones."""
    scored = isinstance(facts.model.algorithm, ScoredBpe)
    competing = CompetingMerges(facts.reference, facts.word_parts().isolated if scored else None)
    won = competing.texts(later=True) | competing.texts(later=False)
    merge_texts = [*won, *filter(None, _ties(competing))]
    coverage["competing merges and ties"] = len(merge_texts)
    inside = _isolated(facts) if scored else _inside_longer_pieces(facts, set(won.values()))
    yield from batches([*inside, *merge_texts, *_pairs(list(facts.entries().values()))])
    if facts.depth >= Depth.THOROUGH:
        close, closest = (competing.texts(later=True, within=ranks) for ranks in _CLOSE_RANKS)
        yield from batches(
            [*_in_long_pieces(facts, close, [100]), *_in_long_pieces(facts, closest, [4, 10, 30])]
        )


def _isolated(facts: ModelFacts) -> Iterator[str]:
    """Each entry, kept apart from any marker that the model adds."""
    return map(facts.word_parts().isolated, facts.entries().values())


def _paths(facts: ModelFacts, unigram: Unigram, coverage: dict[str, int]) -> Iterator[Batch]:
    """For Unigram: each entry's closest contests, and runs in which paths tie, after text of several scores."""
    contests, parts = facts.contests(), facts.word_parts()
    coverage["contests between two paths"] = len(contests)
    coverage["contests that tie"] = sum(not contest.margin for contest in contests)
    coverage["contests that the longest entry loses"] = sum(contest.greedy_loses for contest in contests)
    thorough = facts.depth >= Depth.THOROUGH
    runs = [
        before + parts.isolated(unit * count)
        for unit in runs_that_tie(unigram)[: 400 if thorough else 12]
        for count in range(3, 40 if len(unit) == 1 and thorough else 12)
        for before in ("", "x", "It is ")
    ]
    texts = [*_isolated(facts), *(contest.text for contest in contests), *runs]
    yield from batches([*texts, *_pairs(list(facts.entries().values()))])


def _matches(facts: ModelFacts, algorithm: WordPiece | WordLevel) -> Iterator[Batch]:
    """For WordPiece and WordLevel: near misses of each entry, entries that overlap, and words at the limit."""
    parts = facts.word_parts()
    texts = [*near_misses(algorithm, parts), *_pairs(list(facts.entries().values()))]
    if isinstance(algorithm, WordPiece):
        texts += (*overlaps(algorithm), *at_the_limit(algorithm, parts))
    return batches(texts)


def plan(facts: ModelFacts) -> Plan:
    """Every entry alone, a sample of them with pieces compared, and then the texts that test the algorithm."""
    entries = list(facts.entries().values())
    coverage = {"entries": len(facts.model.tokens), "entries that a text can hold": len(entries)}
    stride = 1 + len(entries) // 4000
    items = [
        *batches(entries[::stride], observe=True),
        *batches(entry for index, entry in enumerate(entries) if index % stride),
    ]
    match algorithm := facts.model.algorithm:
        case Bpe() | ScoredBpe():
            competing = list(_merging(facts, coverage))
        case Unigram():
            competing = list(_paths(facts, algorithm, coverage))
        case WordPiece() | WordLevel():
            competing = list(_matches(facts, algorithm))
        case _:
            assert_never(algorithm)
    texts, gaps = [text for batch in competing for text in batch.texts], []
    if len(texts) > (most := _MOST_COMPETING.get(facts.depth, len(texts))):
        competing = list(batches(Random(0).sample(texts, most)))
        detail = f"Every entry was sent alone, but only {most:,} of the {len(texts):,} texts in which entries compete."
        gaps.append(Gap(GapKind.CHOSEN, Topic.OTHER, detail, "some competing entries"))
    items += competing
    if not facts.model.byte_level:
        count = _WORDS_WITH_UNKNOWNS[facts.depth >= Depth.THOROUGH]
        words = ["", *Random(0).sample(entries, min(count, len(entries)))]
        items += batches(with_unknowns(words, facts.word_parts()), observe=True)
    return Plan(items, coverage, gaps)
