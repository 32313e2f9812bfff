"""`boundaries`: every transition of the split, with real tokens across each boundary that it decides."""

from collections.abc import Hashable, Iterator
from itertools import product

from equivalence.inputs.material import ASCII, Material
from equivalence.inputs.plan import Plan, batches
from equivalence.inputs.walks import Walker
from equivalence.model import Model


def _transitions(material: Material, walker: Walker, coverage: dict[str, int]) -> Iterator[str]:
    """Each state's path, then each group, then each suffix that could tell where that led."""
    seams = material.seams()
    suffixes = list(dict.fromkeys([*walker.suffixes(), *material.alphabet().main]))
    visible, exercised = set(), set()
    for (state, path), letter in product(walker.paths.items(), walker.letters):
        transition = (state, walker.symbol(letter))
        for suffix in suffixes:
            walk = path + letter + suffix
            yield walk
            for filled in seams.fillings(walk):
                yield filled
                visible.add(transition)
                if transition not in exercised and transition in walker.transitions(filled):
                    exercised.add(transition)
    coverage["transitions"] += len(walker.paths) * len(walker.machine.groups)
    coverage["transitions that can show in the ids"] += len(visible)
    coverage["transitions exercised"] += len(exercised)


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
    coverage = dict.fromkeys(
        ("transitions", "transitions that can show in the ids", "transitions exercised"), 0
    )
    short = list(_short_texts(material))
    walks = [text for walker in walkers for text in _transitions(material, walker, coverage)]
    refined = [text for walker in walkers for text in _look_alikes(material, walker)]
    observed = dict.fromkeys((short + walks)[:: 7 if material.thorough else 23])
    rest = (text for text in short + walks + refined if text not in observed)
    left_out = [f"A step's transitions were not walked; short texts stood in. {reason}" for reason in reasons]
    return Plan([*batches(observed, observe=True), *batches(rest)], coverage, left_out)


def stages(model: Model) -> set[Hashable]:
    return {model.pre_tokenizers}
