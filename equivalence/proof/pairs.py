"""The pairs of tokens that stay apart under one set of merges and not under another.

A row of tokens is a piece's encoding exactly when each two neighbours stay apart on their own. So two sets
of merges that differ on a piece differ on one or two tokens inside it. There are far too many pairs to try,
but the pairs that one merge crosses are a product: some tokens on the left times some on the right. Take a
pair that only the first forest joins, and the first merge that crosses it there. Then

1. that merge's token is missing from the second forest, which the caller has seen already; or
2. it has other parts there; or
3. the edge of one of the two tokens has a tree with other parts there, above the merge; or else
4. the merge wins a part from a competing merge in the first forest, and loses it in the second.
"""

from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, product

from equivalence.analysis.forming import Forest, Tree, first_crossing
from equivalence.errors import InexpressibleError

MOST_PAIRS = 3_000_000
LEFT, RIGHT = 0, 1


def differing_pairs(first: Forest, second: Forest) -> Iterator[str]:
    """Spellings that the two forests merge differently. Raises InexpressibleError after trying MOST_PAIRS pairs.

    Any other such spelling contains one of these, or a tree that only one forest has.
    """
    if first.trees is second.trees or _outline(first) == _outline(second):
        return
    edges = _Edges(first), _Edges(second)
    comparison = _Comparison(*edges)
    yield from chain(comparison.reordered(), comparison.regrouped(), _Comparison(*edges[::-1]).regrouped())


def _outline(forest: Forest) -> list[tuple[str, str, bool]]:
    """The merges in order, each with whether it shares its rank with the one before."""
    joined = forest.joined
    return [
        (tree.spelling, tree.parts[LEFT].spelling, at > 0 and joined[at - 1].rank == tree.rank)
        for at, tree in enumerate(joined)
    ]


class _Edges:
    """A forest with links from parts to wholes: `parents[side][tree]` are the trees with `tree` as that part."""

    def __init__(self, forest: Forest) -> None:
        self.forest = forest
        self.parents: list[dict[Tree, list[Tree]]] = [defaultdict(list), defaultdict(list)]
        for tree in forest.trees.values():
            for side, part in enumerate(tree.parts):
                self.parents[side][part].append(tree)

    def above(self, trees: Iterable[Tree], side: int) -> list[str]:
        """The spellings of these trees, and of all trees that have one of them on the edge that `side` names."""
        found = list(trees)
        for tree in found:
            found += self.parents[side].get(tree, ())
        return [tree.spelling for tree in found]

    def crossed(self, merge: Tree, side: int) -> list[str]:
        """The tokens that, on that side of a cut, would lose a part to `merge`."""
        part, edge = merge.parts[side], 1 - side
        losers = (
            competitor
            for competitor in self.parents[edge].get(part, ())
            if competitor.claims[edge] > merge.claims[side]
        )
        return [part.spelling, *self.above(losers, edge)]

    def breaking(self, tree: Tree, edge: int) -> set[str]:
        """The tokens beside that edge of `tree` that would take a part of it before it is complete."""
        found: set[str] = set()
        while tree.parts:
            for merge in self.parents[1 - edge].get(tree.parts[edge], ()):
                if merge.claims[1 - edge] < tree.claims[edge]:
                    found.update(self.crossed(merge, edge))
            tree = tree.parts[edge]
        return found


class _Comparison:
    """Finds the pairs that stay apart in one forest and not in the other, by the cases at the top of this file."""

    def __init__(self, own: _Edges, other: _Edges) -> None:
        self._own, self._other = own, other
        self._work = 0
        others = other.forest.trees
        twins = {
            tree: others[name] for name, tree in own.forest.trees.items() if tree.parts and name in others
        }
        self._alike = {
            tree: twin
            for tree, twin in twins.items()
            if twin.parts and twin.parts[LEFT].spelling == tree.parts[LEFT].spelling
        }
        self._regrouped = {tree: twin for tree, twin in twins.items() if tree not in self._alike}

    def regrouped(self) -> Iterator[str]:
        """The differing spellings of cases 2 and 3 above."""
        own = self._own
        for tree, twin in self._regrouped.items():
            for edge in (LEFT, RIGHT):
                breaking = own.breaking(tree, edge)
                self._spend(len(breaking) // 8)
                beside = sorted(breaking - self._other.breaking(twin, edge))
                holders = own.above([tree], edge)
                yield from self._differing(*((holders, beside) if edge == RIGHT else (beside, holders)))
            yield from self._differing(own.crossed(tree, LEFT), own.crossed(tree, RIGHT))

    def reordered(self) -> Iterator[str]:
        """The differing spellings of case 4, in both directions.

        That case needs three trees in a row, on which either of the two competing merges can fire.
        """
        for left, right in self._changed_winners():
            self._spend(1)
            row = left.spelling + right.parts[RIGHT].spelling
            sides = [(self._own, left, right), (self._other, self._alike[left], self._alike[right])]
            sides.sort(key=lambda side: side[1].claims[RIGHT] > side[2].claims[LEFT])
            (left_wins, winning_left, losing_right), (right_wins, losing_left, winning_right) = sides
            if not (
                _completes(winning_left, losing_right.parts[RIGHT], LEFT)
                and _completes(losing_left.parts[LEFT], winning_right, RIGHT)
            ):
                continue
            if row not in left_wins.forest.trees or row not in right_wins.forest.trees:
                yield row
                continue
            # The row is one token either way, so only a longer text can tell.
            yield from self._differing(
                left_wins.crossed(winning_left, LEFT), left_wins.above([losing_right], LEFT)
            )
            yield from self._differing(
                right_wins.above([losing_left], RIGHT), right_wins.crossed(winning_right, RIGHT)
            )

    def _changed_winners(self) -> Iterator[tuple[Tree, Tree]]:
        """The pairs of merges that compete for one tree, and whose winner is not the same in the two forests."""
        parents = self._own.parents
        for middle in [tree for tree in parents[RIGHT] if tree in parents[LEFT]]:
            claims = [
                (merge.claims[side], self._alike[merge].claims[side], side, merge)
                for side in (LEFT, RIGHT)
                for merge in parents[side][middle]
                if merge in self._alike
            ]
            stronger: list[list[tuple[int, Tree]]] = [[], []]
            for _, other_claim, side, merge in sorted(claims, key=lambda claim: claim[0]):
                competitors = stronger[1 - side]
                for _, competitor in competitors[bisect_right(competitors, other_claim, key=_claim) :]:
                    yield (merge, competitor) if side == RIGHT else (competitor, merge)
                insort(stronger[side], (other_claim, merge), key=_claim)

    def _differing(self, lefts: list[str], rights: list[str]) -> Iterator[str]:
        """The pairs of a left and a right token that stay apart in only one forest."""
        own, other = self._own.forest.trees, self._other.forest.trees
        shared = ([name for name in names if name in other and name in own] for names in (lefts, rights))
        for left, right in product(*(sorted(names, key=len) for names in shared)):
            self._spend(1)
            apart = not first_crossing(own[left], own[right]), not first_crossing(other[left], other[right])
            if apart[0] != apart[1] and self._own.forest.may_follow(left, right):
                yield left + right

    def _spend(self, work: int) -> None:
        self._work += work
        if self._work > MOST_PAIRS:
            raise InexpressibleError(f"The merges differ in more than {MOST_PAIRS:,} pairs of tokens.")


def _claim(competitor: tuple[int, Tree]) -> int:
    return competitor[0]


def _completes(left: Tree, right: Tree, side: int) -> bool:
    """Whether the tree on that side is formed before any merge crosses to the other."""
    crossing = first_crossing(left, right)
    return crossing is None or crossing[side] is (left, right)[side]
