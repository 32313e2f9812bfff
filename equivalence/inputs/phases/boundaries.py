"""`boundaries`: every transition of the split, with real tokens across each boundary that it decides."""

from collections import Counter
from collections.abc import Hashable, Iterator
from itertools import product

from equivalence.inputs.material import ASCII, Material
from equivalence.inputs.plan import Plan, batches
from equivalence.inputs.walks import Walker
from equivalence.model import Model


def _transitions(material: Material, walker: Walker) -> Iterator[str]:
    """Each state's path, then each group, then each suffix that could tell where that led."""
    suffixes = list(dict.fromkeys([*walker.suffixes(), *material.alphabet().main]))
    for path, letter, suffix in product(walker.paths.values(), walker.letters, suffixes):
        yield path + letter + suffix
        yield from material.seams().fillings(path + letter + suffix)


def _inside_tokens(material: Material, walker: Walker, coverage: dict[str, int]) -> Iterator[str]:
    """Each transition taken inside a token, for each way into its state.

    A transition can show in the ids directly if some token holds a character that leads to its state and then
    the character that it reads. Any other shows at most by moving a cut elsewhere in the text.
    """
    group_of, machine = material.alphabet().group_of, walker.machine
    visible, exercised = set(), set()
    for (source, path), before, letter in product(walker.paths.items(), walker.letters, walker.letters):
        # Where `before` ends a match, `letter` starts the next one.
        states = {machine.next[source][walker.symbol(before)], 0} - {-1}
        for token in material.seams().tokens.get((group_of(before), group_of(letter)), ()):
            yield from (path + token + suffix for suffix in ("", *material.alphabet().main[:8]))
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


def _short_texts(material: Material) -> Iterator[str]:
    """Every short sequence of groups: a hand-written splitter has states that the automaton has not."""
    alphabet, seams = material.alphabet(), material.seams()
    for size in (1, 2, 3):
        for letters in product(alphabet.main[:20], repeat=size):
            yield "".join(letters)
            yield from seams.fillings("".join(letters))
    for size, members in ((4, " \n\r\taA1!'"), (5, " \n\ta!"), (6, " \na"), (5, "aA's"), (5, "1a. ")):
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
    observed = dict.fromkeys((short + walks)[:: 7 if material.thorough else 23])
    rest = (text for text in short + walks + refined if text not in observed)
    left_out = [f"A step's transitions were not walked; short texts stood in. {reason}" for reason in reasons]
    return Plan([*batches(observed, observe=True), *batches(rest)], coverage, left_out)


def stages(model: Model) -> set[Hashable]:
    return {model.pre_tokenizers}
