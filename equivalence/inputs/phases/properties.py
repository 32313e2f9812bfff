"""`properties`: texts that Hypothesis draws from the model's own classes and tokens, and four properties of them.

1. The subject's ids equal the oracle's.
2. The pieces tile the normalized text, if the model's pre-tokenizers only cut.
3. Decoding the ids gives the text back, if the model is lossless.
4. The ids of the two sides of a safe cut, joined, are the ids of the whole.

The last three are verified here, on the reference. The subject is then asked for each text's ids, pieces and
decoding, and for the ids of the two sides. So a subject that breaks a property differs from the reference.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from equivalence.core.verdict import Gap, problem
from equivalence.inputs.depth import Depth
from equivalence.inputs.derived.cuts import Cuts
from equivalence.inputs.derived.facts import ModelFacts
from equivalence.inputs.derived.lossless import is_lossless, split_keeps_text
from equivalence.inputs.plan import Plan, batches
from equivalence.inputs.spelling.escapes import spell
from equivalence.model import AddedToken
from equivalence.reference import Reference
from equivalence.strategies.drawing import draw_texts

# One text in this many is also encoded with special tokens recognised.
_SPECIAL_STRIDE = 4


class _Property(NamedTuple):
    """A property, and whether it holds for each of the texts on which it was tried."""

    name: str
    holds: dict[str, bool]


def plan(facts: ModelFacts) -> Plan:
    """Draws the texts of the run's seed, and verifies the properties on the reference."""
    model, reference = facts.model, facts.reference
    texts = list(dict.fromkeys(draw_texts(model, facts.seed, 2000 if facts.depth >= Depth.THOROUGH else 300)))
    halves = _halves(Cuts(model), texts)
    ids = {text: reference.encode(text) for text in texts}
    tiled, lossless = texts if split_keeps_text(model) else [], texts if is_lossless(model) else []
    properties = [
        _Property("pieces tile the text", {text: _pieces_tile(reference, text) for text in tiled}),
        _Property("ids decode to the text", {text: reference.decode(ids[text]) == text for text in lossless}),
        _Property(
            "ids concatenate at a safe cut",
            {
                text: reference.encode(left) + reference.encode(right) == ids[text]
                for text, (left, right) in halves.items()
            },
        ),
    ]
    items = [
        *batches(texts, observe=True),
        *batches(texts[::_SPECIAL_STRIDE], special=True),
        *batches(half for pair in halves.values() for half in pair if half not in ids),
    ]
    coverage = {f"texts on which {name}": sum(holds.values()) for name, holds in properties}
    return Plan(items, coverage, list(_violations(properties)))


def _halves(cuts: Cuts, texts: Sequence[str]) -> dict[str, tuple[str, str]]:
    """Each text that has a safe cut, with its two sides. A cut past the middle is preferred."""
    places = {text: cuts.first(text, len(text) // 2) or cuts.first(text, 0) for text in texts}
    return {text: (text[:at], text[at:]) for text, at in places.items() if at}


def _pieces_tile(reference: Reference, text: str) -> bool:
    """Whether each stretch between added tokens is, once normalized, the concatenation of its non-empty pieces."""
    segments = [part for part in reference.stages.cut(text, False) if not isinstance(part, AddedToken)]
    splits = ((segment.text.encode(), reference.stages.split(segment)) for segment in segments)
    return all(all(pieces) and b"".join(pieces) == whole for whole, pieces in splits)


def _violations(properties: Sequence[_Property]) -> Iterator[Gap]:
    """A problem for each property that the reference breaks, with the shortest text that shows it."""
    for name, holds in properties:
        if broken := [text for text, held in holds.items() if not held]:
            spelling, _ = spell(min(broken, key=len), 200, ascii_only=True)
            yield problem(
                f'The reference breaks the property "{name}" on {spelling}, so it cannot be trusted on this '
                "model. This is a bug in equivalence: please report it."
            )
