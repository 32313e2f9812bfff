"""`decoding`: sequences of ids that a model can emit, whether or not any text encodes to them."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import islice, pairwise, product
from typing import Any

from more_itertools import chunked

from equivalence.core.case import Case, Decode, Ids, Operation, Steps, Stream
from equivalence.inputs.depth import Depth
from equivalence.inputs.derived.facts import ModelFacts
from equivalence.inputs.derived.id_sequences import IdSequences
from equivalence.inputs.plan import BATCH_TEXTS, Plan, Questions
from equivalence.model import Model

# A sequence of up to this many ids is streamed in every way that it can be cut into steps.
_CUT_EVERY_WAY = 4
_CONTROLS = 600
_CONTROL_TOKENS = ("control_tokens",)
# Of the short sequences, one in so many is streamed an id at a time, and one in so many in other steps.
_STREAMED = {Depth.QUICK: (5, 73), Depth.THOROUGH: (5, 37), Depth.EXHAUSTIVE: (1, 7)}


def plan(facts: ModelFacts) -> Plan:
    """Each sequence decoded with and without its special tokens, and the short ones streamed."""
    sequences = IdSequences(facts.reference, facts.depth)
    short = list(dict.fromkeys(sequences.short()))
    special = {token.id for token in facts.model.added_tokens}
    skipped = [ids for n, ids in enumerate(short) if n % 16 == 0 or not special.isdisjoint(ids)]
    controls = list(sequences.with_control_tokens())
    items = [
        *_questions(Decode(), [*short, *sequences.long()]),
        *_questions(Decode(), sequences.whole_vocabulary(), uniform=True),
        *_questions(Decode(skip_special=True), [*skipped, *sequences.long()]),
        *_questions(Stream(), dict.fromkeys(_streams(short, sequences, facts.depth))),
        # A rank file does not hold these, so only a subject that says it has them is asked.
        *_questions(
            Decode(), [*controls, *sequences.control_token_inside_a_character()], needs=_CONTROL_TOKENS
        ),
        *_questions(Decode(skip_special=True), controls, needs=_CONTROL_TOKENS),
    ]
    return Plan(items, {"ids": len(sequences.ids)})


def tested_parts(model: Model) -> set[Hashable]:
    """How the model decodes, and each combination of flags that its added tokens have."""
    decoding = model.byte_level or (type(model.algorithm).__name__, model.decoders)
    return {
        (decoding, bool(model.control_tokens)),
        *((decoding, t.special, t.normalized and bool(model.normalizers)) for t in model.added_tokens),
    }


def control_cases(facts: ModelFacts, op: Operation) -> list[Case]:
    """A few hundred of the phase's cases for one operation. The diagnosis tests a fault's predictions on them."""
    items = (item for item in plan(facts.at_depth(Depth.QUICK)).items if isinstance(item, Questions))
    inputs = [each for item in items if item.op == op and not item.needs for each in item.inputs]
    return [Case(each, op) for each in inputs[:: 1 + len(inputs) // _CONTROLS]]


def _questions(op: Operation, inputs: Iterable[Ids | Steps], **options: Any) -> Iterator[Questions]:
    return (Questions(op, chunk, **options) for chunk in chunked(inputs, BATCH_TEXTS))


def _streams(short: Sequence[Ids], sequences: IdSequences, depth: Depth) -> Iterator[Steps]:
    """The sequences an id at a time, as servers stream, and some of them cut into steps in other ways."""
    by_id, in_other_steps = _STREAMED[depth]
    yield from (_in_steps(ids, 1) for ids in short[1::by_id])
    yield from (steps for ids in short[1::in_other_steps] for steps in _cuttings(ids))
    for ids in islice(sequences.long(), 4 if depth is Depth.EXHAUSTIVE else 1):
        yield from (_in_steps(ids, size) for size in (1, 5))


def _in_steps(ids: Ids, size: int) -> Steps:
    return tuple(map(tuple, chunked(ids, size)))


def _cuttings(ids: Ids) -> Iterator[Steps]:
    """Every way to cut a short sequence into steps, and each way to cut a longer one in two."""
    places = range(1, len(ids))
    if len(ids) > _CUT_EVERY_WAY:
        yield from ((ids[:place], ids[place:]) for place in places)
        return
    for chosen in product((False, True), repeat=len(places)):
        cuts = [place for place, cut in zip(places, chosen, strict=True) if cut]
        yield tuple(ids[start:end] for start, end in pairwise([0, *cuts, len(ids)]))
