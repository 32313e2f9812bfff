"""`boundaries`: every transition of the split, with real tokens across each boundary that it decides."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from itertools import product

from equivalence.core.verdict import Gap, GapKind, Topic
from equivalence.inputs.classes import LOOK_ALIKES
from equivalence.inputs.material import ASCII, Material
from equivalence.inputs.packing import packed
from equivalence.inputs.plan import Plan, batches
from equivalence.inputs.walks import Walker
from equivalence.model import Model


def _transitions(material: Material, walker: Walker) -> Iterator[str]:
    """Each state's path, then each group, then each suffix that could tell where that led."""
    suffixes = list(
        dict.fromkeys([*walker.suffixes(), *(material.alphabet().main if material.thorough else ())])
    )
    for path, letter, suffix in product(walker.paths.values(), walker.letters, suffixes):
        yield path + letter + suffix
        yield from material.seams().fillings(path + letter + suffix)


def _inside_tokens(material: Material, walker: Walker, coverage: dict[str, int]) -> Iterator[str]:
    """Each transition taken inside a token, for each way into its state.

    A transition can show in the ids directly if some token holds a character that leads to its state and then
    the character that it reads. Any other shows at most by moving a cut elsewhere in the text.
    """
    group_of, machine = material.alphabet().group_of, walker.machine
    visible: set[tuple[int, int]] = set()
    exercised: set[tuple[int, int]] = set()
    for (source, path), before, letter in product(walker.paths.items(), walker.letters, walker.letters):
        # Where `before` ends a match, `letter` starts the next one.
        states = {machine.next[source][walker.symbol(before)], 0} - {-1}
        for token in material.seams().tokens.get((group_of(before), group_of(letter)), ()):
            yield from (
                path + token + suffix for suffix in ("", *material.alphabet().main[: 8 * material.thorough])
            )
            for transition in {(state, walker.symbol(letter)) for state in states} - exercised:
                visible.add(transition)
                if any(position > len(path) for position in walker.takes(path + token, *transition)):
                    exercised.add(transition)
    coverage["transitions"] += len(walker.paths) * len(machine.groups)
    coverage["transitions that a token can span"] += len(visible)
    coverage["transitions taken inside a token"] += len(exercised)


def _look_alikes(material: Material, walker: Walker) -> Iterator[str]:
    """In each state, each character that a faulty implementation may class apart from its group."""
    alphabet, seams = material.alphabet(), material.seams()
    characters = dict.fromkeys([*ASCII, *alphabet.refined])
    suffixes = ["", *(alphabet.representatives[alphabet.group_of(member)] for member in "aA1 \n!")]
    for path, character in product(walker.paths.values(), characters):
        for suffix in suffixes if material.thorough else suffixes[:2]:
            walk = path + character + suffix
            yield walk
            yield from seams.fillings(walk, pinned=len(path))


def _revealing(material: Material, walker: Walker) -> list[str]:
    """Suffixes that tell the states apart by their ids, and not only by where the match ends."""
    seams, reference = material.seams(), material.reference
    lower = material.alphabet().representatives[material.alphabet().group_of("a")]
    endings = dict.fromkeys(path[-size:] for path in walker.spellings() for size in (1, 2, 3))
    tokens = [*(text for ending in endings for text in seams.fillings(ending + lower, start=len(ending)))]
    candidates = [*material.glues(), *tokens, *endings, *seams.across_groups(material.alphabet().main)]

    def ids(suffix: str, end: int) -> Hashable:
        end = max(end, 0)
        return (*reference.stages.merge(suffix[:end].encode()), *reference.encode(suffix[end:]))

    return list(dict.fromkeys([*material.glues(), *walker.telling(candidates, ids)]))


def _moved_cuts(material: Material, walker: Walker) -> Iterator[str]:
    """Transitions that no token spans show further on: in `"!1's"`, whether the `1` ends the punctuation."""
    alphabet, seams = material.alphabet(), material.seams()
    suffixes, spellings = _revealing(material, walker), walker.spellings()
    for path, letter in product(dict.fromkeys([*walker.paths.values(), *spellings]), walker.letters):
        yield from (path + letter + suffix for suffix in suffixes)
        yield from seams.fillings(path + letter + "a", start=len(path))
    others = [character for character in alphabet.refined if character not in walker.letters]
    for path, character in product(walker.paths.values(), others):
        yield from (
            path + character + glue for glue in (suffixes if character.isspace() else material.glues())
        )


def _misspellings(material: Material, walker: Walker) -> Iterator[str]:
    """What the pattern spells out, such as `'ve`, with a character doubled or replaced, and a token across its end."""
    # Earliest first, since the token must also win against those that the spelling itself is part of.
    followers = defaultdict(list)
    for entry in material.entries().values():
        if len(entry) == 2:
            followers[entry[0]].append(entry[1])
    for spelling in walker.spellings():
        others = ASCII + LOOK_ALIKES if spelling[-2:] == spelling[-2:].casefold() else ""
        for at in range(max(len(spelling) - 3, 0), len(spelling)):
            for other in (spelling[at], spelling[at] * 2, *others):
                walk = spelling[:at] + other + spelling[at + 1 :]
                tries = 2 if other.isascii() and other != spelling[at] else 4
                yield from (walk + following for following in followers[walk[-1]][:tries] or "a")


def _after_runs(material: Material) -> Iterator[str]:
    """A scanner that skips a run of one class many bytes at a time has its own idea of where the run ends."""
    glues = material.glues()
    for member in "aA \n.1":
        for index, character in enumerate(ASCII + "\x85\xa0\xe9\u2028\u3000\u4e2d\U0001f600"):
            run = member * (33 + index % 32)
            walks = [*material.seams().fillings(member + character + "a", pinned=1)][:3]
            walks += (member + character + glue for glue in glues)
            yield "".join(run + walk for walk in walks) + member * 32


def _short_texts(material: Material) -> Iterator[str]:
    """Every short sequence of groups: a hand-written splitter has states that the automaton has not."""
    alphabet, seams = material.alphabet(), material.seams()
    for size in (1, 2, 3):
        for letters in product(alphabet.main[:20], repeat=size):
            yield "".join(letters)
            yield from seams.fillings("".join(letters))
    longer = ((4, " \n\r\taA1!'"), (5, " \n\ta!"), (6, " \na"), (5, "aA's"), (5, "1a. "))
    for size, members in longer if material.thorough else ((4, " \na1!"),):
        yield from map("".join, product(members, repeat=size))
    for token, character in product(seams.across_groups(alphabet.main), alphabet.refined):
        if material.thorough:
            yield from (token + character, character + token)


def plan(material: Material) -> Plan:
    walkers, reasons = material.walkers()
    coverage: dict[str, int] = Counter()
    short = list(_short_texts(material))
    walks = [text for walker in walkers for text in _transitions(material, walker)]
    walks += [text for walker in walkers for text in _inside_tokens(material, walker, coverage)]
    refined = [text for walker in walkers for text in _look_alikes(material, walker)]
    observed = dict.fromkeys((short + walks)[:: 13 if material.thorough else 23])
    rest = (text for text in short + walks + refined if text not in observed)
    lines = []
    if material.thorough:
        moved = [text for walker in walkers for text in _moved_cuts(material, walker)]
        moved += (text for walker in walkers for text in _misspellings(material, walker))
        plain = [text for text in short + refined if text.isascii()]
        lines = [*packed([*moved, *plain, *observed]), *_after_runs(material)]
    gaps = [
        Gap(
            GapKind.INEXPRESSIBLE,
            Topic.OTHER,
            f"A step's transitions were not walked; short texts stood in. {reason}",
            "transitions",
        )
        for reason in reasons
    ]
    return Plan([*batches(observed, observe=True), *batches(rest), *batches(lines)], coverage, gaps)


def stages(model: Model) -> set[Hashable]:
    return {model.pre_tokenizers}
