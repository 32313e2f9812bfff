"""Decides whether ids, pieces or a decoded text are wrong only in the way that the accepted triggers in the text are.

The way is measured on a trigger's fixed instances, whose outputs the entry pins with a hash. Each place at which a
text holds the trigger is also put to the subject alone. The wrong answer must then follow from the right one:

1. Its text is the right text with, at some of those places, the edit that the subject makes there alone. That edit
   has the shape of the instances' edits.
2. It is cut where the model cuts, except at the spots of a trigger where the instances gain or lose a cut. After
   such a spot, the model's split starts again.
3. Between its cuts, it has the model's tokens.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

from equivalence.diagnose.edits import Edit, EditShape, edit_between, edits_giving
from equivalence.diagnose.side_by_side import Placed, SideBySide
from equivalence.reference import Segment
from equivalence.triggers.trigger import LONG_RUN, Trigger

# A split that starts again must meet one of the model's cuts. It is followed for the first number of bytes, and if it
# has not met one by then, for the second.
_FOLLOWED = (256, 8192)
# The split starts again from at most this many of the cuts that a trigger changes.
_MOST_RESTARTS = 4

# A spot in a trigger: a part, and the offset in it in bytes. The offset is None inside a part that can vary.
Spot = tuple[int, int | None]
# Any spot of a trigger whose text was edited.
_EDITED: Spot = (-1, None)


@dataclass(frozen=True)
class Way:
    """How the subject goes wrong on one trigger."""

    trigger: Trigger
    # None if the text is never changed.
    shape: EditShape | None = None
    # The text after the trigger is lost too.
    cuts_off: bool = False
    gained_cuts: frozenset[Spot] = frozenset()
    lost_cuts: frozenset[Spot] = frozenset()
    # The subject gives tokens that no cuts account for, as when it takes some text for an added token.
    odd_tokens: bool = False

    @classmethod
    def of(cls, trigger: Trigger, instances: Sequence[SideBySide]) -> "Way":
        """The way that these instances have in common. One with neighbours counts if it is also given without them."""
        found = [(each, next(trigger.places(each.case.text))) for each in instances]
        bare = {(e.case.text, e.case.op): e for e, edges in found if edges[-1] - edges[0] == len(e.case.text)}
        texts = [(each.right.data, each.given.data) for each in bare.values()]
        way = cls(trigger, EditShape.of(texts, trigger.unit))
        for each, edges in found:
            text = each.case.text
            if alone := bare.get((text[edges[0] : edges[-1]], each.case.op)):
                if (
                    way.shape
                    and not edges[0]
                    and each is not alone
                    and each.given == alone.given != alone.right
                ):
                    way = replace(way, cuts_off=way.cuts_off or each.right.data.startswith(alone.right.data))
                way = way._widened(each, edges, alone)
        return way

    def _widened(self, instance: SideBySide, edges: list[int], alone: SideBySide) -> "Way":
        """The way with the cuts and tokens that one more instance needs."""
        tokens = _Tokens.of(instance, [Site(self, edges, alone)])
        if tokens is None or not (faults := tokens.unexplained()):
            return self
        (zone,) = tokens.zones
        spots = {(zone.spot(at), gained) for at, gained in faults if zone.edges[0] <= at <= zone.edges[-1]}
        way = replace(
            self,
            gained_cuts=self.gained_cuts | {spot for spot, gained in spots if gained},
            lost_cuts=self.lost_cuts | {spot for spot, gained in spots if not gained},
        )
        needs_more = instance is alone and not follows(instance, [Site(way, edges, alone)])
        return replace(way, odd_tokens=way.odd_tokens or needs_more)


class Site(NamedTuple):
    """One place at which a text holds a trigger: the edges of its parts, and the answers to that place alone."""

    way: Way
    edges: list[int]
    alone: SideBySide


def follows(answers: SideBySide, sites: Sequence[Site]) -> bool:
    """Whether the subject's answer is the right one, changed only at these sites and in their ways."""
    if not answers.added_tokens_differing() <= {t for s in sites for t in s.alone.added_tokens_differing()}:
        return False
    tokens = _Tokens.of(answers, sites)
    return tokens is not None and not tokens.unexplained()


def _shifts(whole: bytes, start: int, stop: int, alone: bytes) -> list[int]:
    """What to add to an offset in `alone` to get the same place in `whole`, where it lies between `start` and `stop`.

    Either may have a marker that the other lacks, such as a prefix space. There are several answers if the model
    has rewritten a longer stretch, in which the place is only roughly known.
    """
    if (at := alone.rfind(whole[start:stop])) >= 0:
        return [start - at]
    return [start + found.start() for found in re.finditer(re.escape(alone), whole[start:stop])]


def _possible_edits(right: bytes, site: Site, start: int, stop: int) -> Iterator[Edit]:
    way, own, given = site.way, site.alone.right.data, site.alone.given.data
    if own == given or not (way.shape and way.shape.fits(own, given)):
        return
    edit = edit_between(own, given)
    old = own[edit.start : edit.stop]
    shifts = _shifts(right, start, stop, own) or _shifts(
        right, max(start - len(own), 0), stop + len(own), own
    )
    starts = [edit.start + shift for shift in shifts] or [right.find(old, start, stop)]
    for at in (at for at in starts if at >= 0 and right.startswith(old, at)):
        yield Edit(at, at + len(old), edit.new)
        if way.cuts_off:
            yield Edit(at, len(right), edit.new + own[edit.stop :])


class _Zone(NamedTuple):
    """A site in the bytes of the subject's answer."""

    site: Site
    edges: list[int]
    edited: bool
    # The subject's tokens for the site alone, at their offsets here.
    alone: list[Placed]

    def spot(self, at: int) -> Spot:
        if self.edited:
            return _EDITED
        index, parts = bisect_right(self.edges, at) - 1, self.site.way.trigger.parts
        offset = at - self.edges[index]
        return index, offset if not offset or (parts[index].choice.only and not parts[index].step) else None


class _Tokens:
    """Checks the subject's tokens, once its text is accounted for. Offsets count the bytes of its answer."""

    def __init__(
        self, answers: SideBySide, located: Sequence[tuple[Site, list[int]]], edits: list[Edit]
    ) -> None:
        self._answers = answers
        self._data, self._given = answers.given
        self._edits = edits
        self._starts, self._stops = [edit.start for edit in edits], [edit.stop for edit in edits]
        self._shifts = list(accumulate((len(new) - stop + start for start, stop, new in edits), initial=0))
        self._ends = {0, *(token.stop for token in self._given)}
        self.zones = [self._zone(site, edges) for site, edges in located] if self._given else []

    @classmethod
    def of(cls, answers: SideBySide, sites: Sequence[Site]) -> "_Tokens | None":
        """None if the edits of the sites do not give the text of the subject's answer."""
        right, given = answers.right.data, answers.given.data
        located = [(site, answers.located(site.edges)) for site in sites]
        possible = (e for site, edges in located for e in _possible_edits(right, site, edges[0], edges[-1]))
        edits = [] if right == given else edits_giving(right, given, possible)
        return None if edits is None or len(edits) > len(sites) else cls(answers, located, edits)

    def _moved(self, at: int, *, after_insertion: bool = True) -> int:
        """The offset here of an offset in the right answer. One inside an edit moves to its end."""
        passed = (bisect_right if after_insertion else bisect_left)(self._starts, at)
        if passed and at == self._starts[passed - 1] < self._stops[passed - 1]:
            passed -= 1
        return max(at, self._stops[passed - 1] if passed else 0) + self._shifts[passed]

    def _zone(self, site: Site, edges: list[int]) -> _Zone:
        moved = [self._moved(edges[0], after_insertion=False), *map(self._moved, edges[1:])]
        edited = self._data[moved[0] : moved[-1]] != self._answers.right.data[edges[0] : edges[-1]]
        own = site.alone.given
        shifts = _shifts(self._data, moved[0], moved[-1], own.data)
        return _Zone(
            site, moved, edited, [Placed(a + by, b + by, t) for by in shifts for a, b, t in own.tokens]
        )

    def unexplained(self) -> set[tuple[int, bool]]:
        """Each offset at which the subject would need a further cut (True), or lacks one (False)."""
        right = self._answers.right.tokens
        usual = {Placed(self._moved(a), self._moved(a) + b - a, token) for a, b, token in right}
        if not self._given or (not self._edits and usual.issuperset(self._given)):
            return set()
        model_cuts = {self._moved(cut) for cut in self._answers.cuts}
        allowed, required = set(model_cuts), set(model_cuts)
        restarts: list[tuple[_Zone, list[int]]] = []
        for zone in self.zones:
            way, start, stop = zone.site.way, zone.edges[0], zone.edges[-1]
            alone = {start, stop, *(token.stop for token in zone.alone if start < token.stop < stop)}
            gained = {at for at in alone & self._ends if zone.spot(at) in way.gained_cuts}
            inside = model_cuts.intersection(range(start, stop + 1))
            lost = {at for at in inside if zone.spot(at) in way.lost_cuts}
            gained = set() if self._is_cut_too_often(zone, gained - model_cuts) else gained
            allowed |= gained
            required -= lost
            restarts.append((zone, sorted(gained | lost)[-_MOST_RESTARTS:]))
        if not self._faults(usual, allowed, required):
            return set()
        ordered = sorted({0, *model_cuts})
        for zone, changed in restarts:
            for cuts, start, stop in self._other_splits(zone, changed, ordered):
                allowed |= cuts
                required -= set(ordered[bisect_right(ordered, start) : bisect_left(ordered, stop)]) - cuts
        return self._faults(usual, allowed, required)

    def _is_cut_too_often(self, zone: _Zone, cuts: set[int]) -> bool:
        """Whether a long run needs more new cuts than a fault that shows only from the run's length on would make."""
        least = max((part.least for part in zone.site.way.trigger.parts), default=0)
        most = 2 + 2 * (zone.edges[-1] - zone.edges[0]) // max(least, 1)
        if least < LONG_RUN or len(cuts) <= most:
            return False
        return (
            sum(one.stop in cuts and not self._is_merged([one, other]) for one, other in pairwise(zone.alone))
            > most
        )

    def _other_splits(
        self, zone: _Zone, changed: list[int], cuts: list[int]
    ) -> Iterator[tuple[set[int], int, int]]:
        """The cuts that the model makes around a zone once it has changed, each with the stretch that they are for."""
        before = cuts[max(bisect_left(cuts, zone.edges[0]) - 2, 0)]
        for at in changed:
            yield self._split(before, at), before, at
        anew = zone.edited or zone.site.alone.added_tokens_differing()
        for start in [*changed, *[before] * bool(anew)]:
            for size in _FOLLOWED:
                found = self._split(start, zone.edges[-1] + size)
                later = cuts[bisect_right(cuts, zone.edges[-1]) : bisect_right(cuts, max(found, default=0))]
                stop = min(found.intersection(later), default=max(found, default=start))
                if stop in later or zone.edges[-1] + size >= len(self._data):
                    yield {at for at in found if at <= stop}, start, stop
                    break

    def _split(self, start: int, stop: int) -> set[int]:
        """The ends of the pieces that the model cuts a stretch into. Empty if those are not simply its bytes."""
        text = self._data[start:stop].decode(errors="ignore")
        pieces = self._answers.reference.stages.split(Segment(text, not start))
        whole = self._data.startswith(b"".join(pieces), start)
        return set(accumulate(map(len, pieces), initial=start)) if whole else set()

    def _faults(self, usual: set[Placed], allowed: set[int], required: set[int]) -> set[tuple[int, bool]]:
        faults = {(at, False) for at in required - self._ends}
        odd = {token for zone in self.zones if zone.site.way.odd_tokens for token in zone.alone}
        stops = sorted(allowed & self._ends)
        # A token beside an edit may be as it was, and yet have missed a merge with its new neighbour.
        seams = {self._moved(edit.stop) for edit in self._edits}
        for _, group in groupby(self._given, lambda token: bisect_right(stops, token.start)):
            piece = list(group)
            changed = [n for n, token in enumerate(piece) if token not in usual or token.start in seams]
            if not changed or (len(piece) == 1 and piece[0] in odd) or self._is_merged(piece):
                continue
            # An unknown token or an affix elsewhere in the piece is not what its bytes merge to.
            part = piece[max(changed[0] - 1, 0) : changed[-1] + 2]
            if len(part) == len(piece) or not self._is_merged(part):
                faults |= {(after.start, True) for _, after in pairwise(part)} or {(part[0].start, True)}
        return faults

    def _is_merged(self, tokens: Sequence[Placed]) -> bool:
        """Whether these are the tokens that the model gives their bytes as one piece."""
        if self._answers.are_pieces:
            return len(tokens) == 1
        merged = self._answers.reference.stages.merge(self._data[tokens[0].start : tokens[-1].stop])
        return list(merged) == [each.token for each in tokens]
