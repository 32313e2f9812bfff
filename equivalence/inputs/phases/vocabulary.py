"""`vocabulary`: every entry, alone and inside a longer piece; merges that compete; and ties."""

from collections.abc import Container, Iterable, Iterator, Sequence
from random import Random

from more_itertools import chunked

from equivalence.inputs.depth import Depth
from equivalence.inputs.derived.competing_merges import CompetingMerges
from equivalence.inputs.derived.entries import space_marker
from equivalence.inputs.derived.facts import ModelFacts
from equivalence.inputs.plan import Plan, batches
from equivalence.model import Bpe

_PAIRS = 10_000
# Competing merges that are this close in rank are tested again: the first limit is for long pieces, and the second
# for pieces of several lengths.
_CLOSE_RANKS = (500, 16)


def _inside_longer_pieces(facts: ModelFacts, built: Container[int]) -> Iterator[str]:
    """Each entry with a rare character beside it, so that merges must build it and lookup cannot find it whole.

    The entries in `built` need less of this, because a text of competing merges already builds them.
    """
    alphabet, model = facts.alphabet(), facts.model
    rarest = {
        character: alphabet.rarest[alphabet.group_of(character)]
        for entry in facts.entries().values()
        for character in (entry[0], entry[-1])
    }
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


def plan(facts: ModelFacts) -> Plan:
    """Every entry alone, a sample of them with pieces compared, and then the texts that test the merges."""
    entries = list(facts.entries().values())
    competing = CompetingMerges(facts.reference) if isinstance(facts.model.algorithm, Bpe) else None
    won = competing.texts(later=True) | competing.texts(later=False) if competing else {}
    merge_texts = [*won, *filter(None, _ties(competing))] if competing else []
    built = set(won.values())
    stride = 1 + len(entries) // 4000
    items = [
        *batches(entries[::stride], observe=True),
        *batches(entry for index, entry in enumerate(entries) if index % stride),
        *batches([*_inside_longer_pieces(facts, built), *merge_texts, *_pairs(entries)]),
    ]
    if competing and facts.depth >= Depth.THOROUGH:
        close, closest = (competing.texts(later=True, within=ranks) for ranks in _CLOSE_RANKS)
        items += batches(
            [*_in_long_pieces(facts, close, [100]), *_in_long_pieces(facts, closest, [4, 10, 30])]
        )
    coverage = {
        "entries": len(facts.model.tokens),
        "entries that a text can hold": len(entries),
        "competing merges and ties": len(merge_texts),
    }
    return Plan(items, coverage)
