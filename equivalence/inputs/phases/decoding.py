"""`decoding`: sequences of ids that a model can emit, whether or not any text encodes to them."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import islice, pairwise, product

from more_itertools import chunked

from equivalence.core.case import Case, Decode, Ids, Operation, Steps, Stream
from equivalence.core.verdict import Gap, GapKind, Topic
from equivalence.inputs.depth import Depth
from equivalence.inputs.derived.facts import ModelFacts
from equivalence.inputs.derived.id_sequences import IdSequences
from equivalence.inputs.plan import BATCH_TEXTS, Plan, Questions
from equivalence.model import Model

# A sequence of up to this many ids is streamed in every way that it can be cut into steps.
_CUT_EVERY_WAY = 4
_CONTROLS = 600
# Of the short sequences, one in so many is streamed an id at a time, and one in so many in other steps.
_STREAMED = {Depth.QUICK: (5, 73), Depth.THOROUGH: (5, 37), Depth.EXHAUSTIVE: (1, 7)}
_CONTROL_TOKENS = Gap(
    GapKind.INEXPRESSIBLE,
    Topic.OTHER,
    "Control tokens were not decoded: no text encodes to them, and a rank file does not hold them.",
    "control tokens",
)


def plan(facts: ModelFacts) -> Plan:
    """Each sequence decoded with and without its special tokens, and the short ones streamed."""
    sequences = IdSequences(facts.reference, facts.depth)
    short = list(dict.fromkeys(sequences.short()))
    special = {token.id for token in facts.model.added_tokens}
    skipped = [ids for n, ids in enumerate(short) if n % 16 == 0 or not special.isdisjoint(ids)]
    items = [
        *_questions(Decode(), [*short, *sequences.long(), *sequences.whole_vocabulary()]),
        *_questions(Decode(skip_special=True), [*skipped, *sequences.long()]),
        *_questions(Stream(), list(dict.fromkeys(_streams(short, sequences, facts.depth)))),
    ]
    return Plan(items, {"ids": len(sequences.ids)}, [_CONTROL_TOKENS] * bool(facts.model.control_tokens))


def tested_parts(model: Model) -> set[Hashable]:
    """How the model decodes, and each combination of flags that its added tokens have."""
    decoding = model.byte_level or (type(model.algorithm).__name__, model.decoders)
    return {
        decoding,
        *((decoding, t.special, t.normalized and bool(model.normalizers)) for t in model.added_tokens),
    }


def control_cases(facts: ModelFacts, op: Operation) -> list[Case]:
    """A few hundred of the phase's cases for one operation. The diagnosis tests a fault's predictions on them."""
    items = (item for item in plan(facts.at_depth(Depth.QUICK)).items if isinstance(item, Questions))
    inputs = [each for item in items if item.op == op for each in item.inputs]
    return [Case(each, op) for each in inputs[:: 1 + len(inputs) // _CONTROLS]]


def _questions(op: Operation, inputs: Sequence[Ids | Steps]) -> Iterator[Questions]:
    return (Questions(op, chunk) for chunk in chunked(inputs, BATCH_TEXTS))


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
