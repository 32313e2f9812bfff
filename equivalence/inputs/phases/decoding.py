"""`decoding`: sequences of ids that a model can emit, whether or not any text encodes to them."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, product

from more_itertools import chunked

from equivalence.core.case import Case, Decode, Ids, Operation, Steps, Stream
from equivalence.inputs.depth import Depth
from equivalence.inputs.derived.facts import ModelFacts
from equivalence.inputs.derived.id_sequences import IdSequences
from equivalence.inputs.plan import BATCH_TEXTS, Plan, Questions

# A sequence of up to this many ids is streamed in every way that it can be cut into steps.
_CUT_EVERY_WAY = 4
_CONTROLS = 600


def plan(facts: ModelFacts) -> Plan:
    """Each sequence decoded with and without its special tokens, and the short ones streamed."""
    if facts.model.split_only:
        return Plan([])
    sequences = IdSequences(facts.reference, facts.depth)
    short = list(dict.fromkeys(sequences.short()))
    special = {token.id for token in facts.model.added_tokens}
    skipped = [ids for n, ids in enumerate(short) if n % 16 == 0 or not special.isdisjoint(ids)]
    items = [
        *_questions(Decode(), [*short, *sequences.long(), *sequences.whole_vocabulary()]),
        *_questions(Decode(skip_special=True), [*skipped, *sequences.long()]),
        *_questions(Stream(), list(dict.fromkeys(_streams(short, sequences, facts.depth)))),
    ]
    return Plan(items, {"ids": len(sequences.ids)})


def control_cases(facts: ModelFacts, op: Operation) -> list[Case]:
    """A few hundred of the phase's cases for one operation. The diagnosis tests a fault's predictions on them."""
    items = (
        item
        for item in plan(facts.at_depth(min(facts.depth, Depth.QUICK))).items
        if isinstance(item, Questions)
    )
    inputs = [each for item in items if item.op == op for each in item.inputs]
    return [Case(each, op) for each in inputs[:: 1 + len(inputs) // _CONTROLS]]


def _questions(op: Operation, inputs: Sequence[Ids | Steps]) -> Iterator[Questions]:
    return (Questions(op, chunk) for chunk in chunked(inputs, BATCH_TEXTS))


def _streams(short: Sequence[Ids], sequences: IdSequences, depth: Depth) -> Iterator[Steps]:
    """Every sequence an id at a time, as servers stream, and some of them cut into steps in other ways."""
    for number, ids in enumerate(filter(None, short)):
        yield _in_steps(ids, 1)
        if number % (5 if depth >= Depth.THOROUGH else 11) == 0:
            yield from _cuttings(ids)
    for ids in sequences.long():
        yield from (_in_steps(ids[:150], size) for size in (1, 3))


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
