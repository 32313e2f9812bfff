"""The merges that the compiled merger knows, read back from its table."""

from typing import cast

from equivalence.analysis.forming import forming_merges
from equivalence.errors import InexpressibleError
from equivalence.fast.algorithms import compiled_merger
from equivalence.fast.pairs import Pairs, entries_of
from equivalence.model import Bpe, ByList


def merge_ids(bpe: Bpe) -> list[tuple[int, int]]:
    """The two ids of each merge, earliest first. For a large vocabulary this is far quicker than the reference."""
    try:
        left, right, ranks = entries_of(cast(Pairs, compiled_merger(bpe).ranks))
    except InexpressibleError:
        ids = bpe.vocabulary
        merges = bpe.listed_merges if isinstance(bpe.order, ByList) else forming_merges(bpe)
        return [(ids[left], ids[right]) for left, right in merges if left in ids and right in ids]
    order = ranks.argsort(kind="stable")
    return list(zip(left[order].tolist(), right[order].tolist(), strict=True))
