"""What the phases derive from one model. Each part is worked out once, when a phase first needs it."""

from collections.abc import Callable, Sequence
from functools import wraps
from threading import RLock
from typing import TypeVar, cast

from equivalence.inputs.classes import Alphabet
from equivalence.inputs.contexts import Contexts
from equivalence.inputs.entries import entry_texts
from equivalence.inputs.fixtures import Fixture
from equivalence.inputs.fragments import Fragment, fragments
from equivalence.inputs.seams import Seams
from equivalence.inputs.walks import Walker, walkers
from equivalence.model import Model
from equivalence.reference import Reference
from equivalence.reference.split import character_classes

ASCII = "".join(map(chr, range(0x80)))

Part = TypeVar("Part")


def _once(build: Callable[["Material"], Part]) -> Callable[["Material"], Part]:
    """Phases run side by side: one builds the part while the others wait."""

    @wraps(build)
    def part(material: "Material") -> Part:
        with material.lock:
            if build not in material.parts:
                material.parts[build] = build(material)
            return cast(Part, material.parts[build])

    return part


class Material:
    """The embedded matrix asks less of models that share their stages with another.

    `thorough` gives every phase its full depth. `exhaustive` sweeps every character and goes to a million.
    """

    def __init__(
        self, model: Model, *, seed: int = 0, thorough: bool = True, fixtures: Sequence[Fixture] = ()
    ) -> None:
        self.model = model
        self.reference = Reference(model)
        self.seed = seed
        self.thorough = self.exhaustive = thorough
        self.user_fixtures = fixtures
        self.lock = RLock()
        self.parts: dict[object, object] = {}

    @_once
    def entries(self) -> dict[int, str]:
        return entry_texts(self.reference)

    @_once
    def alphabet(self) -> Alphabet:
        return Alphabet(
            character_classes(self.model), list(self.entries().values()), self.model.unicode.regex
        )

    @_once
    def seams(self) -> Seams:
        exact = [*ASCII, *self.alphabet().refined]
        seams = Seams(self.alphabet(), self.entries().values(), exact, depth=2 if self.thorough else 1)
        seams.add_fragments(self.fragments() if self.thorough else (), self.reference.stages.merge)
        return seams

    @_once
    def fragments(self) -> list[Fragment]:
        return list(fragments(self.reference))

    @_once
    def walkers(self) -> tuple[list[Walker], list[str]]:
        return walkers(self.model, self.alphabet())

    @_once
    def contexts(self) -> Contexts:
        alphabet = self.alphabet()
        lower = alphabet.representatives[alphabet.group_of("a")]
        paths = [path for walker in self.walkers()[0] for path in walker.paths.values()]
        tokens = self.seams().across_groups(alphabet.main)[: 200 if self.thorough else 30]
        candidates = [
            *alphabet.main,
            *paths,
            *(filled for path in paths for filled in self.seams().fillings(lower + path)),
            *(member * count for member in alphabet.main for count in (2, 3)),
            *(glue for token in tokens for glue in (token, f"\n{token}", f"{token}{lower}\n")),
        ]
        if self.exhaustive:
            # Some classes differ only after one context and before another, as a mark and a letter in "!!X.s".
            candidates += (
                token + path for token in tokens if token.isascii() for path in paths if len(path) == 2
            )
        return Contexts(self.model, alphabet.distinct, filter(None, candidates))

    @_once
    def glues(self) -> list[str]:
        """Contexts that between them tell any two of the main classes apart, where any can."""
        glues: list[str] = []
        for member in self.alphabet().main:
            glues += self.contexts().cover(member, self.alphabet().main, glues)[0]
        return glues or [" "]
