"""Finds what may stand in one place of a trigger, by putting other characters or added tokens there."""

from collections.abc import Callable, Mapping, Sequence

from equivalence.diagnose.experiment import Outcome
from equivalence.model import Model
from equivalence.triggers.kinds import SURROGATE, TOKEN_KINDS, kinds, probes, probes_of_kinds, spread
from equivalence.triggers.trigger import Choice
from equivalence.unicode.charset import CODE_POINTS, SCALARS, CharSet

# Puts each of some characters or added tokens in the place, and gives the outcomes.
Test = Callable[[Sequence[str]], Sequence[Outcome]]

_ROUNDS = 3
# A kind that fits the probes is then tried on this many more of its members.
_FURTHER_MEMBERS = 16
_MOST_EXCEPTIONS = 4
# Around a character that belongs to no kind, this many code points on either side are tried.
_NEAR = 24
_MOST_TOKENS = 300


def character_choice(own: str, test: Test, breadth: int, suspects: str = "") -> Choice:
    """The characters that do what `own` does. About `breadth` are tried, and then the `suspects`."""
    if own not in SCALARS:
        others = "\ud800\udbff\udc00\udffe"
        return Choice((SURROGATE,)) if all(test(others)) else Choice.exactly(own)
    first = probes()[:breadth]
    outcomes: dict[str, Outcome] = {**dict(zip(first, test(first), strict=True)), own: True}
    choice = choice_from(outcomes)
    for turn in range(_ROUNDS):
        count = min(_FURTHER_MEMBERS, breadth // 4 + 1)
        further = "".join(spread(kinds()[name].members, count, 0.2 + turn / 4) for name in choice.kinds)
        rare = choice.characters - CharSet((0, 0x80))
        if rare and breadth >= len(probes()):
            near = (
                (max(low - _NEAR, 0), min(high + _NEAR, CODE_POINTS - 1)) for low, high in rare.ranges()[:6]
            )
            further += "".join(CharSet.of_ranges(near) & SCALARS) + suspects
        if not (new := [character for character in dict.fromkeys(further) if character not in outcomes]):
            break
        outcomes |= zip(new, test(new), strict=True)
        if choice == (choice := choice_from(outcomes)):
            break
    return choice


def choice_from(outcomes: Mapping[str, Outcome]) -> Choice:
    """The fewest kinds that hold only characters with a true outcome, and then the other such characters."""
    failing = {character for character, outcome in outcomes.items() if outcome}
    passing = {character for character, outcome in outcomes.items() if outcome is False}
    unusual = outcomes.keys() - set(probes())
    fitting: dict[str, tuple[set[str], set[str]]] = {}
    for name, known_members in probes_of_kinds().items():
        if len(known_members & passing) <= _MOST_EXCEPTIONS:
            members = known_members.union(filter(kinds()[name].members.__contains__, unusual))
            inside, exceptions = failing & members, passing & members
            few = len(exceptions) <= min(_MOST_EXCEPTIONS, len(inside) // 3) and not exceptions & unusual
            if few and len(inside) > 1 and 5 * len(inside) >= min(len(members & outcomes.keys()), 24):
                fitting[name] = inside, exceptions
    chosen: list[str] = []
    but: set[str] = set()

    def merit(name: str) -> tuple[int, int]:
        inside, exceptions = fitting[name]
        return len(inside & failing) - 3 * len(exceptions), -len(kinds()[name].members)

    while (best := max(fitting, key=merit, default=None)) and merit(best)[0] > 1:
        chosen.append(best)
        failing -= fitting[best][0]
        but |= fitting.pop(best)[1]
    return Choice(tuple(chosen), CharSet.of(failing), but=CharSet.of(but))


def token_choice(own: str, test: Test, model: Model) -> Choice:
    """The added tokens that do what `own` does: those of one kind, or else a list of them."""
    by_flags = {(t.special, t.lstrip, t.rstrip, t.single_word, t.normalized): t for t in model.added_tokens}
    tokens = [*by_flags.values(), *model.added_tokens[:_MOST_TOKENS]]
    texts = list(dict.fromkeys(token.content for token in tokens if token.content))
    outcomes = {**dict(zip(texts, test(texts), strict=True)), own: True}
    failing = [text for text, outcome in outcomes.items() if outcome]
    for name, belongs in TOKEN_KINDS.items():
        members = {token.content for token in tokens if belongs(token)}
        if members >= set(failing) and all(outcomes.get(text) is not False for text in members):
            return Choice((name,))
    return Choice(texts=tuple(failing))
