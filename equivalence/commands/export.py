"""`equivalence export`: writes the phases' texts with the reference's pieces and ids, as JSON Lines."""

import gzip
import json
import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from equivalence.core.case import Case, Encode, Offsets, Stream, has_surrogates
from equivalence.core.verdict import Gap, GapKind
from equivalence.errors import EquivalenceError
from equivalence.files import write_atomically
from equivalence.formats.fingerprint import fingerprint
from equivalence.inputs.derived.facts import ModelFacts
from equivalence.inputs.fixtures import load_fixtures
from equivalence.inputs.fixtures.model_names import fixtures_for, unmatched_names
from equivalence.inputs.phases import PHASES, plan_of
from equivalence.inputs.plan import Batch, Item, Questions, SizeSeries, Sweep
from equivalence.model import Model
from equivalence.reference import Reference
from equivalence.reference.stream import stream
from equivalence.run.options import Options
from equivalence.run.pattern_vocabulary import with_vocabulary

FORMAT = 1
LONGEST_TEXT = 5000
# Short rows keep a failure readable, and let a sample reach many blocks of characters.
_SWEEP_ROW = 16
# A sample is drawn from one in so many of the inputs that differ only in their token.
_UNIFORM_STEP = 50
# Their lines have other keys, which a reader of texts does not expect. So they are written only when named.
_ON_REQUEST = ("decoding", "offsets")


@dataclass(frozen=True)
class Exported:
    """By phase: the cases written, and the cases that the phase had."""

    phases: dict[str, tuple[int, int]]
    size: int


def export_vectors(model: Model, path: Path, options: Options, *, limit: int, surrogates: bool) -> Exported:
    """Writes at most `limit` cases of each generated phase, or with 0 all. Fixtures are never sampled."""
    if options.phases and "state" in options.phases:
        raise EquivalenceError(
            "The state phase is about the order of calls, and has no vectors. Leave it out."
        )
    fixtures = load_fixtures(options.fixtures) if options.fixtures else []
    _refuse_problems(unmatched_names([model], fixtures))
    facts = ModelFacts(with_vocabulary(model), seed=options.seed, fixtures=fixtures_for(model, fixtures))
    vectors: list[dict[str, Any]] = []
    counts = {}
    left_out = {"state", *_ON_REQUEST}.difference(options.phases or ())
    for phase in (phase for phase in options.chosen_phases if phase in PHASES and phase not in left_out):
        plan = plan_of(phase, facts, named=options.names_phase(phase))
        _refuse_problems(plan.gaps)
        cases = list(dict.fromkeys(case for item in plan.items for case in _cases(item, sampled=bool(limit))))
        usable = [
            case
            for case in cases
            if len(case.input) <= LONGEST_TEXT and (surrogates or not has_surrogates(case.text))
        ]
        chosen = _sample(usable, limit if phase != "fixtures" else 0, options.seed)
        vectors += (_vector(facts.reference, phase, case, with_ids=not model.split_only) for case in chosen)
        counts[phase] = len(chosen), len(cases)
    if not vectors:
        raise EquivalenceError(f"These phases have no cases for {model.name}. Choose others with --phase.")
    header = {
        "format": FORMAT,
        "model": model.name,
        "sha256": fingerprint(model),
        "version": version("tokenizer-equivalence"),
        "seed": options.seed,
        "cases": len(vectors),
        "phases": {phase: {"cases": written, "of": had} for phase, (written, had) in counts.items()},
    }
    content = "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in (header, *vectors)).encode(
        "ascii"
    )
    if path.suffix.lower() == ".gz":
        content = gzip.compress(content, mtime=0)
    write_atomically(path, content)
    return Exported(counts, len(content))


def _refuse_problems(gaps: Iterable[Gap]) -> None:
    for gap in gaps:
        if gap.kind is GapKind.PROBLEM:
            raise EquivalenceError(gap.detail)


def _cases(item: Item, *, sampled: bool) -> Iterator[Case]:
    if isinstance(item, Batch):
        yield from (Case(text, Encode(item.special, item.wrap)) for text in item.texts)
    elif isinstance(item, Questions):
        inputs = item.inputs[::_UNIFORM_STEP] if sampled and item.uniform else item.inputs
        yield from (Case(each, item.op) for each in inputs if not item.needs)
    elif isinstance(item, Sweep):
        for row in item.rows:
            for start in range(0, len(row), _SWEEP_ROW):
                yield Case(item.text(row[start : start + _SWEEP_ROW]))
    elif isinstance(item, SizeSeries):
        for size in (size for size in item.sizes if size <= LONGEST_TEXT):
            yield from (Case(text, Encode(item.special)) for text in item.texts_at(size))


def _sample(cases: Sequence[Case], limit: int, seed: int) -> Sequence[Case]:
    if not 0 < limit < len(cases):
        return cases
    # Of the generator's methods, only `random` is promised to stay the same in every Python.
    draw = random.Random(seed).random
    return [cases[index] for index in sorted(sorted(range(len(cases)), key=lambda _: draw())[:limit])]


def _vector(reference: Reference, phase: str, case: Case, *, with_ids: bool) -> dict[str, Any]:
    if not case.is_text:
        return {"phase": phase, **_sequence_vector(reference, case)}
    text, special, wrap = case.text, case.special, case.wrap
    vector: dict[str, Any] = {"phase": phase, "text": text}
    vector |= {name: True for name, is_set in (("special", special), ("wrap", wrap)) if is_set}
    pieces = reference.split(text, special)
    if not any(map(has_surrogates, pieces)):  # a cut inside a character has no spelling in JSON
        vector["pieces"] = pieces
    if with_ids:
        vector["ids"] = reference.encode(text, special, wrap)
    if isinstance(case.op, Offsets):
        vector["offsets"] = reference.offsets(text, special)
    return vector


def _sequence_vector(reference: Reference, case: Case) -> dict[str, Any]:
    decoded = {"decoded": reference.decode(case.ids, case.skip_special)}
    if isinstance(case.op, Stream):
        return {"steps": case.steps, "streamed": stream(reference, case.steps), **decoded}
    return {"ids": case.ids, **({"skip_special": True} if case.skip_special else {}), **decoded}
