"""`equivalence export`: writes the phases' texts with the reference's pieces and ids, as JSON Lines."""

import gzip
import json
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from heapq import nsmallest
from importlib.metadata import version
from itertools import filterfalse
from pathlib import Path
from typing import Any

from equivalence.collector import collector_paused
from equivalence.core.case import ENCODE, Case, Encode, Input, Offsets, Operation, Stream, has_surrogates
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
from equivalence.reference.tokenizer import piece_text
from equivalence.run.options import Options
from equivalence.run.pattern_vocabulary import with_vocabulary

FORMAT = 1
LONGEST_TEXT = 5000
# Short rows keep a failure readable, and let a sample reach many blocks of characters.
_SWEEP_ROW = 16
# A sample is drawn from one in so many of the inputs that differ only in their token.
_UNIFORM_STEP = 50
# The phases that are written only when named. Their lines have other keys, which a reader of texts does not expect.
_ON_REQUEST = ("decoding", "offsets")

# The fields of a case. A phase may have a million, of which few are chosen, and a tuple is quicker to make.
_Question = tuple[Input, Operation]


@dataclass(frozen=True)
class Exported:
    """By phase: the cases written, and the cases that the phase had."""

    phases: dict[str, tuple[int, int]]
    size: int


@collector_paused()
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
        usable, total = _usable(plan.items, sampled=bool(limit), surrogates=surrogates)
        chosen = _sample(usable, limit if phase != "fixtures" else 0, options.seed)
        vectors += (_vector(facts.reference, phase, case, with_ids=not model.split_only) for case in chosen)
        counts[phase] = len(chosen), total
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
    lines = (json.dumps(line, separators=(",", ":")) + "\n" for line in (header, *vectors))
    content = "".join(lines).encode("ascii")
    if path.suffix.lower() == ".gz":
        content = gzip.compress(content, mtime=0)
    write_atomically(path, content)
    return Exported(counts, len(content))


def _refuse_problems(gaps: Iterable[Gap]) -> None:
    for gap in gaps:
        if gap.kind is GapKind.PROBLEM:
            raise EquivalenceError(gap.detail)


def _usable(items: Iterable[Item], *, sampled: bool, surrogates: bool) -> tuple[list[_Question], int]:
    """The distinct cases that can be exported, in order, and the number of all distinct cases."""
    seen: dict[Operation, set[Input]] = defaultdict(set)
    usable: list[_Question] = []
    for item in items:
        step = _UNIFORM_STEP if sampled and isinstance(item, Questions) and item.uniform else 1
        for op, inputs in _inputs(item):
            new = list(filterfalse(seen[op].__contains__, dict.fromkeys(inputs)))
            seen[op].update(new)
            usable += (
                (each, op)
                for each in new[::step]
                if len(each) <= LONGEST_TEXT
                and (surrogates or not (isinstance(each, str) and has_surrogates(each)))
            )
    return usable, sum(map(len, seen.values()))


def _inputs(item: Item) -> Iterator[tuple[Operation, Iterable[Input]]]:
    """Each operation of one item of a plan, with its inputs."""
    if isinstance(item, Batch):
        yield Encode(item.special, item.wrap), item.texts
    elif isinstance(item, Questions) and not item.needs:
        yield item.op, item.inputs
    elif isinstance(item, Sweep):
        for row in item.rows:
            yield ENCODE, [item.text(row[at : at + _SWEEP_ROW]) for at in range(0, len(row), _SWEEP_ROW)]
    elif isinstance(item, SizeSeries):
        yield from (
            (Encode(item.special), item.texts_at(size)) for size in item.sizes if size <= LONGEST_TEXT
        )


def _sample(questions: Sequence[_Question], limit: int, seed: int) -> list[Case]:
    """At most `limit` of the cases, or with 0 all, in their order."""
    chosen: Iterable[int] = range(len(questions))
    if 0 < limit < len(questions):
        # Of the generator's methods, only `random` is promised to stay the same in every Python.
        draw = random.Random(seed).random
        chosen = sorted(nsmallest(limit, chosen, key=lambda _: draw()))
    return [Case(*questions[index]) for index in chosen]


def _vector(reference: Reference, phase: str, case: Case, *, with_ids: bool) -> dict[str, Any]:
    if not case.is_text:
        return {"phase": phase, **_sequence_vector(reference, case)}
    text, special, wrap = case.text, case.special, case.wrap
    vector: dict[str, Any] = {"phase": phase, "text": text}
    vector |= {name: True for name, is_set in (("special", special), ("wrap", wrap)) if is_set}
    pieces = reference.pieces(text, special)
    texts = list(map(piece_text, pieces))
    if not any(map(has_surrogates, texts)):  # a cut inside a character has no spelling in JSON
        vector["pieces"] = texts
    if with_ids:
        vector["ids"] = reference.ids_of(pieces, wrap)
    if isinstance(case.op, Offsets):
        vector["offsets"] = reference.offsets(text, special)
    return vector


def _sequence_vector(reference: Reference, case: Case) -> dict[str, Any]:
    decoded = {"decoded": reference.decode(case.ids, case.skip_special)}
    if isinstance(case.op, Stream):
        return {"steps": case.steps, "streamed": stream(reference, case.steps), **decoded}
    return {"ids": case.ids, **({"skip_special": True} if case.skip_special else {}), **decoded}
