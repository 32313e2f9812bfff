"""What the phases derive from one model. Each part is worked out once, when a phase first needs it."""

from collections.abc import Callable, Sequence
from functools import wraps
from threading import RLock
from typing import TypeVar, cast

from equivalence.analysis.character_classes import character_classes
from equivalence.inputs.depth import Depth
from equivalence.inputs.derived.automata import SplitAutomaton, split_automata
from equivalence.inputs.derived.classes import Alphabet
from equivalence.inputs.derived.contexts import Contexts
from equivalence.inputs.derived.entries import entry_texts
from equivalence.inputs.derived.fragments import Fragment, fragments
from equivalence.inputs.derived.spanning_tokens import SpanningTokens
from equivalence.inputs.fixtures import Fixture
from equivalence.model import Model
from equivalence.reference import Reference

ASCII = "".join(map(chr, range(0x80)))

Part = TypeVar("Part")


def _once(build: Callable[["ModelFacts"], Part]) -> Callable[["ModelFacts"], Part]:
    """Phases run side by side: one builds the part while the others wait."""

    @wraps(build)
    def part(facts: "ModelFacts") -> Part:
        with facts.lock:
            if build not in facts.parts:
                facts.parts[build] = build(facts)
            return cast(Part, facts.parts[build])

    return part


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

    @property
    def depth(self) -> Depth:
        """Read-only, because the parts that are already built depend on it."""
        return self._depth

    def at_depth(self, depth: Depth) -> "ModelFacts":
        """New facts for the same model, seed and fixtures."""
        return ModelFacts(self.model, seed=self.seed, depth=depth, fixtures=self.user_fixtures)

    @_once
    def entries(self) -> dict[int, str]:
        return entry_texts(self.reference)

    @_once
    def alphabet(self) -> Alphabet:
        return Alphabet(
            character_classes(self.model), list(self.entries().values()), self.model.unicode.regex
        )

    @_once
    def spanning_tokens(self) -> SpanningTokens:
        exact = [*ASCII, *self.alphabet().refined]
        spanning = SpanningTokens(
            self.alphabet(), self.entries().values(), exact, depth=2 if self.depth >= Depth.THOROUGH else 1
        )
        spanning.add_fragments(
            self.fragments() if self.depth >= Depth.THOROUGH else (), self.reference.stages.merge
        )
        return spanning

    @_once
    def fragments(self) -> list[Fragment]:
        return list(fragments(self.reference))

    @_once
    def automata(self) -> tuple[list[SplitAutomaton], list[str]]:
        return split_automata(self.model, self.alphabet())

    @_once
    def contexts(self) -> Contexts:
        alphabet = self.alphabet()
        lower = alphabet.representatives[alphabet.group_of("a")]
        paths = [path for automaton in self.automata()[0] for path in automaton.paths.values()]
        tokens = self.spanning_tokens().across_groups(alphabet.main)[
            : 200 if self.depth >= Depth.THOROUGH else 30
        ]
        candidates = [
            *alphabet.main,
            *paths,
            *(filled for path in paths for filled in self.spanning_tokens().fillings(lower + path)),
            *(member * count for member in alphabet.main for count in (2, 3)),
            *(separator for token in tokens for separator in (token, f"\n{token}", f"{token}{lower}\n")),
        ]
        if self.depth is Depth.EXHAUSTIVE:
            # Some classes differ only after one context and before another, as a mark and a letter in "!!X.s".
            candidates += (
                token + path for token in tokens if token.isascii() for path in paths if len(path) == 2
            )
        return Contexts(self.model, alphabet.distinct, filter(None, candidates))

    @_once
    def separators(self) -> list[str]:
        """Contexts that between them tell any two of the main classes apart, where any can."""
        separators: list[str] = []
        for member in self.alphabet().main:
            separators += self.contexts().cover(member, self.alphabet().main, separators)[0]
        return separators or [" "]
