"""`boundaries`: texts that take every transition of the split's automaton, with real tokens across each possible
cut.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from itertools import product

from equivalence.core.verdict import Gap, GapKind, Topic
from equivalence.inputs.depth import Depth
from equivalence.inputs.derived.automata import SplitAutomaton
from equivalence.inputs.derived.classes import LOOK_ALIKES
from equivalence.inputs.derived.facts import ASCII, ModelFacts
from equivalence.inputs.derived.fragments import across_kinds
from equivalence.inputs.phases.packing import packed
from equivalence.inputs.plan import Plan, batches
from equivalence.model import Model


def _transitions(facts: ModelFacts, automaton: SplitAutomaton) -> Iterator[str]:
    """Texts made of a path to each state, a character of each group, and a suffix that shows the state reached."""
    suffixes = list(
        dict.fromkeys(
            [*automaton.suffixes(), *(facts.alphabet().main if facts.depth >= Depth.THOROUGH else ())]
        )
    )
    for path, letter, suffix in product(automaton.paths.values(), automaton.letters, suffixes):
        yield path + letter + suffix
        yield from facts.spanning_tokens().fillings(path + letter + suffix)


def _inside_tokens(facts: ModelFacts, automaton: SplitAutomaton, coverage: dict[str, int]) -> Iterator[str]:
    """Texts that take each transition inside a token, for each way into its state. Counts them in `coverage`.

    A transition can change the ids directly if some token holds a character that leads to its state, followed by
    the character that it reads. Any other transition can only move a cut elsewhere in the text.
    """
    suffixes = ["", *(facts.alphabet().main[:8] if facts.depth >= Depth.THOROUGH else ())]
    group_of, machine = facts.alphabet().group_of, automaton.machine
    visible: set[tuple[int, int]] = set()
    exercised: set[tuple[int, int]] = set()
    for (source, path), before, letter in product(
        automaton.paths.items(), automaton.letters, automaton.letters
    ):
        # Where `before` ends a match, `letter` starts the next one.
        states = {machine.next[source][automaton.symbol(before)], 0} - {-1}
        for token in facts.spanning_tokens().tokens.get((group_of(before), group_of(letter)), ()):
            yield from (path + token + suffix for suffix in suffixes)
            for transition in {(state, automaton.symbol(letter)) for state in states} - exercised:
                visible.add(transition)
                if any(position > len(path) for position in automaton.takes(path + token, *transition)):
                    exercised.add(transition)
    coverage["transitions"] += len(automaton.paths) * len(machine.groups)
    coverage["transitions that a token can span"] += len(visible)
    coverage["transitions taken inside a token"] += len(exercised)


def _look_alikes(facts: ModelFacts, automaton: SplitAutomaton) -> Iterator[str]:
    """Texts that read, in each state, each character that a faulty implementation may put in another group."""
    alphabet, spanning = facts.alphabet(), facts.spanning_tokens()
    characters = dict.fromkeys([*ASCII, *alphabet.refined])
    suffixes = ["", *(alphabet.representatives[alphabet.group_of(member)] for member in "aA1 \n!")]
    for path, character in product(automaton.paths.values(), characters):
        for suffix in suffixes if facts.depth >= Depth.THOROUGH else suffixes[:2]:
            walk = path + character + suffix
            yield walk
            yield from spanning.fillings(walk, pinned=len(path))


def _inside_fragments(facts: ModelFacts, automata: Iterable[SplitAutomaton]) -> Iterator[str]:
    """Texts that read, in each state, each kind of character that a token with part of a character can span."""
    paths = dict.fromkeys(path for automaton in automata for path in automaton.paths.values())
    crossings = across_kinds(facts.fragments(), facts.alphabet(), facts.reference.stages.merge)
    return (path + text for text in crossings for path in paths)


def _revealing_suffixes(facts: ModelFacts, automaton: SplitAutomaton) -> list[str]:
    """Suffixes that tell the states apart by their ids, and not only by where the match ends."""
    spanning, reference = facts.spanning_tokens(), facts.reference
    lower = facts.alphabet().representatives[facts.alphabet().group_of("a")]
    endings = dict.fromkeys(path[-size:] for path in automaton.spellings() for size in (1, 2, 3))
    tokens = [*(text for ending in endings for text in spanning.fillings(ending + lower, start=len(ending)))]
    candidates = [*facts.separators(), *tokens, *endings, *spanning.across_groups(facts.alphabet().main)]

    def ids(suffix: str, end: int) -> Hashable:
        end = max(end, 0)
        return (*reference.stages.merge(suffix[:end].encode()), *reference.encode(suffix[end:]))

    return list(dict.fromkeys([*facts.separators(), *automaton.distinguishing(candidates, ids)]))


def _moved_cuts(facts: ModelFacts, automaton: SplitAutomaton) -> Iterator[str]:
    """Texts in which a transition that no token spans moves a later cut.

    In `"!1's"`, the ids of `'s` show whether the `1` ended the run of punctuation.
    """
    alphabet, spanning = facts.alphabet(), facts.spanning_tokens()
    suffixes, spellings = _revealing_suffixes(facts, automaton), automaton.spellings()
    for path, letter in product(dict.fromkeys([*automaton.paths.values(), *spellings]), automaton.letters):
        yield from (path + letter + suffix for suffix in suffixes)
        yield from spanning.fillings(path + letter + "a", start=len(path))
    others = [character for character in alphabet.refined if character not in automaton.letters]
    for path, character in product(automaton.paths.values(), others):
        yield from (
            path + character + separator
            for separator in (suffixes if character.isspace() else facts.separators())
        )


def _misspellings(facts: ModelFacts, automaton: SplitAutomaton) -> Iterator[str]:
    """The pattern's literals, such as `'ve`, with a character doubled or replaced, and a token across the end."""
    # The earliest tokens come first, because the token must win against merges inside the literal.
    followers = defaultdict(list)
    for entry in facts.entries().values():
        if len(entry) == 2:
            followers[entry[0]].append(entry[1])
    for spelling in automaton.spellings():
        others = ASCII + LOOK_ALIKES if spelling[-2:] == spelling[-2:].casefold() else ""
        for at in range(max(len(spelling) - 3, 0), len(spelling)):
            for other in (spelling[at], spelling[at] * 2, *others):
                walk = spelling[:at] + other + spelling[at + 1 :]
                tries = 2 if other.isascii() and other != spelling[at] else 4
                yield from (walk + following for following in followers[walk[-1]][:tries] or "a")


def _after_runs(facts: ModelFacts) -> Iterator[str]:
    """Texts with each ASCII character, and a few others, after a long run of one class.

    A scanner that skips such runs many bytes at a time has separate code to find where they end.
    """
    separators = facts.separators()
    for member in "aA \n.1":
        for index, character in enumerate(ASCII + "\x85\xa0\xe9\u2028\u3000\u4e2d\U0001f600"):
            run = member * (33 + index % 32)
            walks = [*facts.spanning_tokens().fillings(member + character + "a", pinned=1)][:3]
            walks += (member + character + separator for separator in separators)
            yield "".join(run + walk for walk in walks) + member * 32


def _short_texts(facts: ModelFacts) -> Iterator[str]:
    """Every short sequence of groups, because a hand-written splitter may have states that the automaton lacks."""
    alphabet, spanning = facts.alphabet(), facts.spanning_tokens()
    for size in (1, 2, 3):
        for letters in product(alphabet.main[:20], repeat=size):
            yield "".join(letters)
            yield from spanning.fillings("".join(letters))
    longer = ((4, " \n\r\taA1!'"), (5, " \n\ta!"), (6, " \na"), (5, "aA's"), (5, "1a. "))
    for size, members in longer if facts.depth >= Depth.THOROUGH else ((4, " \na1!"),):
        yield from map("".join, product(members, repeat=size))
    for token, character in product(spanning.across_groups(alphabet.main), alphabet.refined):
        if facts.depth >= Depth.THOROUGH:
            yield from (token + character, character + token)


def plan(facts: ModelFacts) -> Plan:
    """Batches of short texts, a sample of them with their pieces compared, and then many packed into long lines."""
    automata, reasons = facts.automata()
    coverage: dict[str, int] = Counter()
    short = list(_short_texts(facts))
    walks = [text for automaton in automata for text in _transitions(facts, automaton)]
    walks += [text for automaton in automata for text in _inside_tokens(facts, automaton, coverage)]
    refined = [text for automaton in automata for text in _look_alikes(facts, automaton)]
    refined += _inside_fragments(facts, automata) if facts.depth >= Depth.THOROUGH else ()
    observed = dict.fromkeys((short + walks)[:: 13 if facts.depth >= Depth.THOROUGH else 23])
    rest = (text for text in short + walks + refined if text not in observed)
    lines = []
    if facts.depth >= Depth.THOROUGH:
        moved = [text for automaton in automata for text in _moved_cuts(facts, automaton)]
        moved += (text for automaton in automata for text in _misspellings(facts, automaton))
        plain = [text for text in short + refined if text.isascii()]
        lines = [*packed([*moved, *plain, *observed]), *_after_runs(facts)]
    gaps = [
        Gap(
            GapKind.INEXPRESSIBLE,
            Topic.OTHER,
            f"One split pattern was tested on short texts only, not on each transition of its automaton. {reason}",
            "transitions",
        )
        for reason in reasons
    ]
    return Plan([*batches(observed, observe=True), *batches(rest), *batches(lines)], coverage, gaps)


def tested_parts(model: Model) -> set[Hashable]:
    """This phase tests the pre-tokenizers, as one sequence."""
    return {model.pre_tokenizers}
