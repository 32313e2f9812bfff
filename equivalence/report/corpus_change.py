"""Shortens and joins the records of how a subject changes a corpus's tokens."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from equivalence.report.records import CorpusChange, TokenCount

# How many of the tokens gained, and of those lost, a report lists. A shard lists all, so that shards add up.
LISTED = 20


def shortened(change: CorpusChange) -> CorpusChange:
    """The record with only the tokens most gained and most lost."""
    return replace(change, gained=change.gained[:LISTED], lost=change.lost[:LISTED])


def joined(changes: Sequence[CorpusChange]) -> CorpusChange | None:
    """The record of a whole run, from those of its shards. None if they have none."""
    if not changes:
        return None
    gained = [each for change in changes for each in change.gained]
    lost = [each for change in changes for each in change.lost]
    return CorpusChange(
        documents=sum(change.documents for change in changes),
        documents_changed=sum(change.documents_changed for change in changes),
        tokens_before=sum(change.tokens_before for change in changes),
        tokens_after=sum(change.tokens_after for change in changes),
        gained=_net(gained, lost),
        lost=_net(lost, gained),
    )


def _net(plus: Sequence[TokenCount], minus: Sequence[TokenCount]) -> list[TokenCount]:
    """The tokens whose counts in `plus` most exceed those in `minus`."""
    net: Counter[int] = Counter()
    for sign, counts in ((1, plus), (-1, minus)):
        for each in counts:
            net[each.token.id] += sign * each.count
    tokens = {each.token.id: each.token for each in plus}
    ranked = sorted((+net).items(), key=lambda item: (-item[1], item[0]))
    return [TokenCount(tokens[token_id], count) for token_id, count in ranked[:LISTED]]
