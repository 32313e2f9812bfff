"""Finds the trigger of one smallest wrong text by experiment, with no catalogue.

1. Cut the text into parts: added tokens, and runs of one character.
2. If ordinary words can stand in for its start, only the length of that start matters.
3. Put other characters and added tokens in each part, and keep those that go wrong in the same way.
4. Put things before it, after it and between its parts. Lengthen its runs. Switch its options.
5. Try random instances. While too many are right, fix one more part to what the example has.

The method is that of DDSET (Gopinath and others, ISSTA 2020), with kinds of character in place of a grammar.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain, compress, groupby
from random import Random

from equivalence.compare.difference import Difference
from equivalence.core.case import Case, Encode, has_surrogates
from equivalence.diagnose.choices import character_choice, choice_from, token_choice
from equivalence.diagnose.effect import Damage
from equivalence.diagnose.experiment import Experiment, Outcome
from equivalence.diagnose.found_trigger import Found, wrong_cuts
from equivalence.triggers.instances import random_instance, run_of, words
from equivalence.triggers.kinds import ANY, BROAD
from equivalence.triggers.trigger import LONG_RUN, Choice, Part, Trigger, Unit, length

# A text with more parts than this is described by its length, or else quoted.
_MOST_PARTS = 10
# The share of random instances that must be wrong.
_PRECISION = 0.96
_ANYTHING = Choice((ANY,))
_MOST_SUSPECTS = 5000
_VERY_SHORT = 4


def find_trigger(experiment: Experiment, suspects: str = "") -> Found:
    """The trigger of the experiment's example. `suspects` are characters that other differences were about."""
    return _Search(experiment, suspects).run()


def suspects_in(differences: Sequence[Difference]) -> str:
    """The characters that the differences are about: a sweep's own, or else all those of a very short text."""
    texts = (d.character or d.case.text * (len(d.case.text) <= _VERY_SHORT) for d in differences)
    return "".join(dict.fromkeys(chain.from_iterable(t for t in texts if not has_surrogates(t))))[
        :_MOST_SUSPECTS
    ]


class _Search:
    """The trigger so far. Each step widens it, or leaves it as it is if the experiment gives no outcome."""

    def __init__(self, experiment: Experiment, suspects: str) -> None:
        self._experiment = experiment
        self._suspects = suspects
        self._model = experiment.baseline.correct.model
        self._case = experiment.example.case
        self._tokens = {token.content for token in self._model.added_tokens if token.content}
        self._trigger = Trigger((), model=self._model)
        self._set(self._cut_up(self._case.text))

    def run(self) -> Found:
        if not self._counts_tokens():
            self._pad()
            if len(self._parts) > _MOST_PARTS:
                self._set([(Part(Choice.exactly(self._case.text)), self._case.text)])
            for index, part in enumerate(self._parts):
                self._parts[index] = part if part.choice == _ANYTHING else self._widened(index)
            self._join_equal_neighbours()
            self._surround()
            for index in range(len(self._parts)):
                self._parts[index] = self._lengthened(index)
            self._narrow()
            self._fill_gaps()
        self._switch_options()
        return self._found()

    def _found(self) -> Found:
        return Found(replace(self._trigger, parts=tuple(self._parts)), list(self._texts), self._cuts)

    def _set(self, parts: Sequence[tuple[Part, str]]) -> None:
        """Takes these parts with their texts, and works out the wrong cuts in the text that they make."""
        self._parts, self._texts = [part for part, _ in parts], [text for _, text in parts]
        self._cuts = wrong_cuts(self._experiment, self._texts)

    def _cut_up(self, text: str) -> list[tuple[Part, str]]:
        """The added tokens of a text, and its runs of one character."""
        present = sorted((token for token in self._tokens if token in text), key=len, reverse=True)
        units = re.findall("|".join([*map(re.escape, present), "."]), text, re.DOTALL)
        runs = ((unit, len(list(run))) for unit, run in groupby(units))
        return [(Part(Choice.exactly(unit), count), unit * count) for unit, count in runs]

    def _with(self, index: int, texts: Sequence[str]) -> list[Outcome]:
        """The outcome of each text in the place of one part."""
        instances = [[*self._texts[:index], text, *self._texts[index + 1 :]] for text in texts]
        return self._found().outcomes(self._experiment, instances)

    def _counts_tokens(self) -> bool:
        """Finds out whether every text goes wrong from some number of tokens on."""
        experiment, actual = self._experiment, self._experiment.example.actual
        if not (
            experiment.effect is Damage.TEXT_LOST and isinstance(actual, list) and len(actual) >= LONG_RUN
        ):
            return False
        texts = [run_of(pattern, len(actual) * 8) for pattern in (words(40) + " ", "1 2 ")]
        answers = (experiment.failing[self._case.with_text(text)] for text in texts)
        if not (all(experiment.outcomes(texts)) and all(len(each) == len(actual) for each in answers)):  # type: ignore[arg-type]
            return False
        self._trigger = replace(self._trigger, tokens=len(actual) + 1, at_start=True)
        self._set([(Part(_ANYTHING, step=1), self._case.text)])
        return True

    def _pad(self) -> None:
        """Finds the longest start of the text that can be replaced by any other text of its length."""
        text, outcomes = self._case.text, self._experiment.outcomes
        for kept in (kept for kept in (0, 1, 2, 3, 4, 6, 8, 12) if len(text) - kept >= LONG_RUN):
            head, tail = text[: len(text) - kept], text[len(text) - kept :]
            for size in dict.fromkeys(length(head, unit) for unit in Unit):
                fillers = (words(size), run_of("12, 3.\n", size))
                if all(outcomes([filler + tail])[0] for filler in fillers):
                    # As many bytes in fewer characters, or as many characters in more bytes.
                    wide = run_of("\u00e9 ", size - size % 3, Unit.BYTES) + "a" * (size % 3)
                    unit = Unit.BYTES if outcomes([wide + tail])[0] else Unit.CHARACTERS
                    self._trigger = replace(self._trigger, at_start=True)
                    self._set([(Part(_ANYTHING, size, unit=unit), fillers[0]), *self._cut_up(tail)])
                    return

    def _widened(self, index: int) -> Part:
        """The part with every member that does what its own does."""
        part, breadth = self._parts[index], self._experiment.breadth
        own = part.choice.only or ""
        needs_other_parts = (
            len(self._parts) > 1
            and part.least == 1
            and not self._experiment.example.fatal
            and not self._experiment.outcomes([own])[0]
        )

        def test(members: Sequence[str]) -> list[Outcome]:
            outcomes = self._with(index, [member * part.least for member in members])
            if not needs_other_parts:
                return outcomes
            # A member that goes wrong on its own would seem to fit every part, so it says nothing about this one.
            wrong = list(compress(members, outcomes))
            alone = set(compress(wrong, self._experiment.outcomes(wrong)))
            return [None if m in alone else outcome for m, outcome in zip(members, outcomes, strict=True)]

        if own in self._tokens and (len(own) > 1 or not test(BROAD[:1])[0]):
            return replace(part, choice=token_choice(own, test, self._model))
        if len(own) > 1:
            return part
        choice = character_choice(own, test, breadth, self._suspects if part.least == 1 else "")
        part = replace(part, choice=choice)
        if part.least > 1 and not choice.only:
            alone = Trigger((part,), model=self._model)
            runs = [random_instance(alone, [own], Random(seed))[0] for seed in range(min(breadth, 12))]
            mixed = [outcome for outcome in self._with(index, runs) if outcome is not None]
            part = replace(part, same=2 * sum(mixed) < len(mixed))
        if part.least >= LONG_RUN and not part.same:
            wide = next((c for c in BROAD if c in choice.all_characters and not c.isascii()), None)
            size = length(self._texts[index], Unit.BYTES)
            if wide and all(self._with(index, [run_of(wide, size, Unit.BYTES)])):
                part = replace(part, least=size, unit=Unit.BYTES)
        return part

    def _join_equal_neighbours(self) -> None:
        joined: list[tuple[Part, str]] = []
        for part, text in zip(self._parts, self._texts, strict=True):
            last = joined[-1][0] if joined else None
            if last and replace(last, least=1) == replace(part, least=1) and not part.same:
                joined[-1] = replace(last, least=last.least + part.least), joined[-1][1] + text
            else:
                joined.append((part, text))
        self._set(joined)

    def _surround(self) -> None:
        """Finds which neighbours before and after the trigger keep the fault from showing."""
        experiment, whole = self._experiment, "".join(self._texts)
        neighbours = list(dict.fromkeys([*BROAD[: experiment.breadth], *sorted(self._tokens)[:2]]))
        if not self._trigger.at_start:
            anchored, cancelling = self._cancelling({n: (n, "") for n in neighbours}, self._parts[:1])
            self._trigger = replace(self._trigger, at_start=anchored, not_after=cancelling)
        anchored, cancelling = self._cancelling({n: ("", n) for n in neighbours}, self._parts[-1:])
        if not (anchored or cancelling or self._trigger.at_start or self._trigger.not_after):
            # A fault at either end of the text shows with a neighbour on one side, and not with one on each.
            anchored = set(
                experiment.outcomes([n + whole + n for n in "a1."[: experiment.breadth // 4]])
            ) == {False}
        self._trigger = replace(self._trigger, at_end=anchored, not_before=cancelling)

    def _cancelling(self, sides: Mapping[str, tuple[str, str]], edge: Sequence[Part]) -> tuple[bool, Choice]:
        """Whether every neighbour keeps the fault from showing and, if not, which do, where that is simple to say."""
        found, whole = self._found(), "".join(self._texts)
        texts = [before + whole + after for before, after in sides.values()]
        outcomes = dict(zip(sides, self._experiment.outcomes(texts), strict=True))
        # A neighbour that could be a member of the part at that edge only makes the part longer.
        foreign = [
            wrong for n, wrong in outcomes.items() if not any(n[0] in p.choice.all_characters for p in edge)
        ]
        foreign = foreign or list(outcomes.values())
        if False in foreign and not any(foreign):
            return True, Choice()
        cancels = {
            neighbour: not outcome
            for neighbour, (before, after) in sides.items()
            if len(neighbour) == 1 and (outcome := outcomes[neighbour]) is not None
            if outcome or not found.hides(self._experiment, [*self._texts, after], before)
        }
        choice = choice_from(cancels)
        if choice == _ANYTHING:
            return True, Choice()
        simple = len(choice.kinds) + len(choice.characters) + len(choice.but) <= 3
        return False, choice if simple else Choice()

    def _lengthened(self, index: int) -> Part:
        """The part with the other lengths at which it goes wrong."""
        part, text = self._parts[index], self._texts[index]
        at_an_open_end = (not index and not self._trigger.at_start) or (
            index == len(self._parts) - 1 and not self._trigger.at_end
        )
        if at_an_open_end and part.least == 1:
            return part

        def longer(extras: Sequence[int]) -> list[Outcome]:
            if part.is_padding:
                return self._with(index, [words(part.least + extra) for extra in extras])
            member = part.choice.only or (text if part.least == 1 else text[0])
            return self._with(index, [member * extra + text for extra in extras])

        outcomes = longer([1, 2, 3, part.least + 1][: max(self._experiment.breadth, 2)])
        if any(outcomes) and False not in outcomes:
            return replace(part, step=1)
        if part.least < LONG_RUN:
            return part
        # A block's size is near the length that first goes wrong, and is often a power of two.
        size = part.least
        steps = [1 << (size - 1).bit_length(), *range(size, size + 13)][: self._experiment.breadth]
        for step in (step for step, wrong in zip(steps, longer(steps), strict=True) if wrong):
            if all(longer([2 * step, 3 * step])) and not any(longer([step + 5, 2 * step - 3])):
                return replace(part, step=step)
        return replace(part, step=int(any(longer([1, 2, 3, 5, 8, *steps]))))

    def _narrow(self) -> None:
        """Fixes parts to the example's text, until nearly all random instances go wrong."""

        def precision() -> float:
            outcomes = self._found().random_outcomes(self._experiment, seed=0)
            return sum(outcomes) / len(outcomes) if outcomes else 1

        while (best := precision()) < _PRECISION:
            before, better = list(self._parts), None
            for index, part in enumerate(before):
                for narrower in _narrower(part, self._texts[index]):
                    self._parts = [*before[:index], narrower, *before[index + 1 :]]
                    if (share := precision()) > best:
                        best, better = share, self._parts
            self._parts = better or before
            if not better:
                return

    def _fill_gaps(self) -> None:
        """Finds what may stand between two parts, any number of times."""
        for index in reversed(range(1, len(self._parts))) if self._experiment.breadth > len(BROAD) else ():
            trigger, head, tail = (
                self._found().trigger,
                "".join(self._texts[:index]),
                "".join(self._texts[index:]),
            )

            def test(members: Sequence[str]) -> list[Outcome]:
                texts = [head + member * 2 + tail for member in members]  # noqa: B023 (called at once)
                rows = zip(texts, self._experiment.outcomes(texts), strict=True)
                return [None if trigger.is_in(text) else outcome for text, outcome in rows]  # noqa: B023

            fitting = [member for member, wrong in zip(BROAD, test(BROAD), strict=True) if wrong]
            if len(fitting) < 2 or self._cuts:
                continue
            choice = character_choice(fitting[0], test, self._experiment.breadth)
            if choice.kinds:
                self._parts.insert(index, Part(choice, least=0, step=1))
                self._texts.insert(index, "")

    def _switch_options(self) -> None:
        """Finds out whether it matters that special tokens are recognised, or that the text is wrapped."""
        op, features = self._case.op, self._experiment.features
        if not isinstance(op, Encode):
            return

        def needed(option: str, other: Encode) -> bool:
            offered = features is None or (option in features and f"always_{option}" not in features)
            return offered and self._experiment.outcomes_of_cases([Case("".join(self._texts), other)]) == [
                False
            ]

        self._trigger = replace(
            self._trigger,
            special=op.special if needed("special", replace(op, special=not op.special)) else None,
            wrap=op.wrap if needed("wrap", replace(op, wrap=not op.wrap)) else None,
        )


def _narrower(part: Part, text: str) -> list[Part]:
    """The ways to make a part narrower: without its other lengths, with one member for its run, or with its own."""
    ways = [replace(part, step=0)] if part.step and part.least < LONG_RUN else []
    if part.choice.only or part.is_padding:
        return ways
    if part.choice.kinds and (part.choice.characters or part.choice.kinds[1:]):
        singles = (Choice((name,), but=part.choice.but) for name in part.choice.kinds)
        ways += (
            replace(part, choice=c) for c in singles if all(each in c.all_characters for each in set(text))
        )
    if len(set(text)) == 1:
        ways += [replace(part, same=True)] * (
            part.least > 1 and not part.same and part.unit is Unit.CHARACTERS
        )
        return [*ways, Part(Choice.exactly(text[0]), len(text), part.step)]
    return [*ways, Part(Choice.exactly(text))]
