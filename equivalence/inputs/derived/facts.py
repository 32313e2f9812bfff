"""`ModelFacts`: everything that the phases derive from one model, each part built when it is first needed."""

from collections.abc import Callable, Sequence
from functools import wraps
from threading import RLock
from typing import TypeVar, cast

from equivalence.analysis.character_classes import character_classes
from equivalence.inputs.depth import Depth
from equivalence.inputs.derived.automata import SplitAutomaton, split_automata
from equivalence.inputs.derived.classes import Alphabet
from equivalence.inputs.derived.competing_paths import CompetingPaths, Contest
from equivalence.inputs.derived.contexts import Contexts
from equivalence.inputs.derived.entries import entry_texts
from equivalence.inputs.derived.fragments import Fragment, fragments
from equivalence.inputs.derived.spanning_tokens import SpanningTokens
from equivalence.inputs.derived.word_parts import WordParts
from equivalence.inputs.fixtures import Fixture
from equivalence.model import Model, Unigram
from equivalence.reference import Reference

ASCII = "".join(map(chr, range(0x80)))

Part = TypeVar("Part")


def _once(build: Callable[["ModelFacts"], Part]) -> Callable[["ModelFacts"], Part]:
    """Caches a method's result. Phases run on several threads, so one builds it while the others wait."""

    @wraps(build)
    def part(facts: "ModelFacts") -> Part:
        if build not in facts.parts:
            with facts.lock:
                if build not in facts.parts:
                    facts.parts[build] = build(facts)
        return cast(Part, facts.parts[build])

    return part


def _once_for_all_depths(build: Callable[["ModelFacts"], Part]) -> Callable[["ModelFacts"], Part]:
    """Like `_once`, for a part that does not depend on the depth. The facts that `at_depth` makes share it."""
    once = _once(build)
    return wraps(build)(lambda facts: once(facts.original or facts))


class ModelFacts:
    """Data derived from one model for the input generators, built on first use."""

    def __init__(
        self,
        model: Model,
        *,
        seed: int = 0,
        depth: Depth = Depth.EXHAUSTIVE,
        fixtures: Sequence[Fixture] = (),
    ) -> None:
        self.model = model
        self.reference = Reference(model)
        self.seed = seed
        self._depth = depth
        self.user_fixtures = fixtures
        self.lock = RLock()
        self.parts: dict[object, object] = {}
        # The facts from which `at_depth` made these.
        self.original: ModelFacts | None = None

    @property
    def depth(self) -> Depth:
        """Read-only, because the parts that are already built depend on it."""
        return self._depth

    def at_depth(self, depth: Depth) -> "ModelFacts":
        """New facts for the same model, seed and fixtures."""
        facts = ModelFacts(self.model, seed=self.seed, depth=depth, fixtures=self.user_fixtures)
        facts.original = self.original or self
        return facts

    @_once_for_all_depths
    def entries(self) -> dict[int, str]:
        """A text for each id that some text can hold."""
        return entry_texts(self.reference)

    @_once_for_all_depths
    def word_parts(self) -> WordParts:
        """Rare and unknown characters that can stand inside a word."""
        return WordParts(self.reference, self.entries().values())

    @_once_for_all_depths
    def contests(self) -> list[Contest]:
        """The texts in which two paths compete most closely, the closest first. Only Unigram has any."""
        if not isinstance(unigram := self.model.algorithm, Unigram):
            return []
        return CompetingPaths(self.model, unigram, self.word_parts()).closest()

    @_once_for_all_depths
    def alphabet(self) -> Alphabet:
        """The groups of characters that the model tells apart."""
        return Alphabet(
            character_classes(self.model), list(self.entries().values()), self.model.unicode.regex
        )

    @_once
    def spanning_tokens(self) -> SpanningTokens:
        """The tokens that span each boundary between two groups of characters."""
        exact, thorough = [*ASCII, *self.alphabet().refined], self.depth >= Depth.THOROUGH
        spanning = SpanningTokens(
            self.alphabet(), self.entries().values(), exact, per_pair=2 if thorough else 1
        )
        spanning.add_fragments(self.fragments() if thorough else (), self.reference.stages.merge)
        return spanning

    @_once_for_all_depths
    def fragments(self) -> list[Fragment]:
        """The entries that span two characters and hold only a part of one of them."""
        return list(fragments(self.reference))

    @_once_for_all_depths
    def automata(self) -> tuple[list[SplitAutomaton], list[str]]:
        """The automaton of each split pattern that has one, and the reason for each that has none."""
        return split_automata(self.model, self.alphabet())

    @_once
    def contexts(self) -> Contexts:
        """The candidate separators, with which classes each one tells apart."""
        alphabet = self.alphabet()
        lower = alphabet.representatives[alphabet.group_of("a")]
        paths = [path for automaton in self.automata()[0] for path in automaton.paths.values()]
        most_tokens = 200 if self.depth >= Depth.THOROUGH else 30
        tokens = self.spanning_tokens().across_groups(alphabet.main)[:most_tokens]
        candidates = [
            *alphabet.main,
            *paths,
            *(filled for path in paths for filled in self.spanning_tokens().fillings(lower + path)),
            *(member * count for member in alphabet.main for count in (2, 3)),
            *(separator for token in tokens for separator in (token, f"\n{token}", f"{token}{lower}\n")),
        ]
        if self.depth is Depth.EXHAUSTIVE:
            # Some classes differ only with the right text on both sides, as a mark and a letter do in "!!X.s".
            candidates += (
                token + path for token in tokens if token.isascii() for path in paths if len(path) == 2
            )
        return Contexts(self.model, alphabet.distinct, filter(None, candidates))

    @_once
    def separators(self) -> list[str]:
        """A few separators that together tell any two of the main classes apart, where that is possible."""
        separators: list[str] = []
        for member in self.alphabet().main:
            separators += self.contexts().cover(member, self.alphabet().main, separators)[0]
        return separators or [" "]
