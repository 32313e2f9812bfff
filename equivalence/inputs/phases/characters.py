"""`characters`: every scalar value, in contexts where a wrong class would change the ids."""

from collections.abc import Hashable, Iterator
from functools import cache
from itertools import pairwise

from more_itertools import sliced

from equivalence.analysis.character_classes import character_classes
from equivalence.core.verdict import Gap, GapKind, Topic
from equivalence.inputs.depth import Depth
from equivalence.inputs.derived.classes import members
from equivalence.inputs.derived.facts import ModelFacts
from equivalence.inputs.derived.fragments import scalars_in, spellings
from equivalence.inputs.plan import Item, Plan, Sweep, batches
from equivalence.model import Model, pre_tokenizers
from equivalence.unicode import tables
from equivalence.unicode.charset import SCALARS, CharSet

_ROW = 128
_ROWS_IN_A_SWEEP = 512
_BASIC_PLANE = CharSet((0, 0x10000))
_WIDEST_FRAGMENT = 4096
# In a group up to this size, a wrong class that cannot show in a row is tested on each character alone.
_MOST_ALONE = 5000
_SURROGATES = ("\ud800", "\udbff", "\udc00", "\udfff", "\ude00\ud83d")


@cache
def _sample() -> CharSet:
    """All scalar values, except most of the inside of long ranges on which every Unicode version agrees.

    The ideographs are such a range.
    """
    edges = sorted(
        {
            edge
            for version in tables.VERSIONS
            for name in tables.CATEGORIES
            for edge in tables.category(name, version).edges
        }
    )
    insides = [(start + 16, stop - 17) for start, stop in pairwise(edges) if stop - start > 600]
    scattered = ((point, point) for point in range(0, edges[-1], 509))
    # These code points become ASCII if they are truncated to 16 bits.
    aliases = ((plane, plane + 0x7F) for plane in range(0, edges[-1], 0x10000))
    return (~CharSet.of_ranges(insides) | CharSet.of_ranges([*scattered, *aliases])) & SCALARS


def _sweeps(characters: CharSet, separator: str) -> Iterator[Sweep]:
    """Sweeps of bounded size that hold these characters, in order."""
    rows = list(sliced(members(characters), _ROW))
    return (Sweep(some, separator) for some in sliced(rows, _ROWS_IN_A_SWEEP))


def _beside_fragments(facts: ModelFacts, characters: CharSet) -> Iterator[Sweep]:
    """Sweeps for characters whose class no separator reveals.

    Each character is put beside text that forms one token with its first or last bytes.
    """
    alphabet, merge = facts.alphabet(), facts.reference.stages.merge
    done: set[Hashable] = set()
    for fragment in facts.fragments():
        texts = (text for text in spellings(fragment, alphabet) if fragment.id in merge(text.encode()))
        if fragment.whole == " " or not (text := next(texts, "")):
            continue
        for points, separator, neighbour in (
            (fragment.before, text[1:], text[1]),
            (fragment.after, text[:-1], text[-2]),
        ):
            if (
                0 < len(points) <= _WIDEST_FRAGMENT
                and (key := (points, alphabet.group_of(neighbour))) not in done
            ):
                done.add(key)
                yield from _sweeps(CharSet.of(scalars_in(points)) & characters, separator)


def plan(facts: ModelFacts) -> Plan:
    """Sweeps each group of characters with the separators that tell it from the other groups."""
    alphabet = facts.alphabet()
    swept = SCALARS if facts.depth is Depth.EXHAUSTIVE else _sample()
    items: list[Item] = []
    confusions = hidden_confusions = 0
    ambiguous = minor_groups = CharSet()
    # The broad classes leave out single characters that a pattern spells out, such as `'` and `/`. A wrong Unicode
    # table does not put a character in one of those.
    broad = [c for c in alphabet.main if c.isspace() or len(alphabet.groups[alphabet.group_of(c)]) > 1]
    for group, member in zip(alphabet.groups, alphabet.representatives, strict=True):
        if member not in alphabet.distinct:
            minor_groups |= group
            continue
        separators, alike = facts.contexts().cover(member, broad)
        ambiguous |= group if alike else CharSet()
        # Wrong case folding or a narrow integer can make a character pass for one letter of a contraction. Such
        # classes are tested on the sample only.
        wrongs = alphabet.distinct if facts.depth >= Depth.THOROUGH else alphabet.main
        extra, hidden = facts.contexts().cover(member, wrongs, separators)
        confusions += len(set(wrongs) - {member})
        hidden_confusions += len(hidden)
        for separator in separators or [" "]:
            items += _sweeps(group & swept, separator)
        for separator in extra:
            items += _sweeps(group & _sample(), separator)
        if facts.depth >= Depth.THOROUGH and len(group) <= _MOST_ALONE:
            alone = facts.contexts().for_single_characters(member, alike)
            items += (Sweep(list(members(group)), separator) for separator in alone)
    for separator in facts.separators() if minor_groups else ():
        items += _sweeps(minor_groups & swept, separator)
    # A character's own bytes may merge with a space or with its neighbour, and it may start or end a text.
    if facts.depth >= Depth.THOROUGH:
        items += _sweeps(swept & (_sample() | _BASIC_PLANE), " ")
    items += batches(
        members(_sample() & CharSet((0, 0x110000 if facts.depth is Depth.EXHAUSTIVE else 0x800)))
    )
    items += batches(
        separator + lone + separator for lone in _SURROGATES for separator in ("", "a", " ", "'s")
    )
    if facts.depth is Depth.EXHAUSTIVE:
        items += _beside_fragments(facts, ambiguous)
    coverage = {
        "scalar values": len(swept),
        "wrong classes": confusions,
        "wrong classes that show in any character's context": confusions - hidden_confusions,
    }
    thinned = (
        "The insides of long uniform ranges were sampled. `check MODEL` gives a compiled engine all of them."
    )
    return Plan(
        items,
        coverage,
        [] if facts.depth is Depth.EXHAUSTIVE else [Gap(GapKind.CHOSEN, Topic.CHARACTERS, thinned)],
    )


def tested_parts(model: Model) -> set[Hashable]:
    """This phase tests each kind of normalizer, each character class, and each kind of step that reads one."""
    steps = (step for step in model.pre_tokenizers if not isinstance(step, pre_tokenizers.ByteLevel))
    tested: set[Hashable] = {*(type(step).__name__ for step in steps), *character_classes(model)}
    return tested | {getattr(step, "form", type(step).__qualname__) for step in model.normalizers}
