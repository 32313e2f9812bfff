"""Rules about the merge list."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from equivalence.formats.source import quoted
from equivalence.model import Bpe, ByList, Origin
from equivalence.model.pre_tokenizers import SplitBytes
from equivalence.proof.decide import prove
from equivalence.proof.lint.rules import Defect, Inspected, Level, rule
from equivalence.proof.pieces import PossiblePieces
from equivalence.proof.wording import merge_name
from equivalence.reference import Reference


@rule("crossing-merge", Bpe)
def _crossing_merge(inspected: Inspected) -> Iterator[Defect]:
    """This merge crosses a boundary between pieces. It never fires here, but bpe.cpp's encoder applies it."""
    steps = inspected.model.pre_tokenizers
    starts = {byte for step in steps if isinstance(step, SplitBytes) for byte in step.split_bytes}
    unsplit = PossiblePieces(replace(inspected.model, pre_tokenizers=()))
    for left, right in inspected.bpe.listed_merges if starts else ():
        if right[0] in starts:
            token_id = inspected.bpe.vocabulary.get(left + right)
            texts = unsplit.examples(left + right)
            example = inspected.example(texts, lambda text: len(inspected.reference.pieces(text)) > 1)
            message = f"{merge_name((left, right))} crosses the cut before {quoted(right[:1])}"
            yield Defect(Level.ERROR, message, left + right, token_id, example)


@rule("duplicate-merge", Bpe, only_warns=True)
def _duplicate_merge(inspected: Inspected) -> Iterator[Defect]:
    """This merge is listed more than once. tokenizers ranks it by its last place, and some ports by its first."""
    model, counts = inspected.model, Counter(inspected.bpe.listed_merges)
    repeated = [pair for pair, count in counts.items() if count > 1]
    if not repeated:
        return
    keeping_first = replace(
        model, algorithm=replace(model.as_bpe(), order=ByList(tuple(counts))), origin=Origin()
    )
    text = prove(model, keeping_first).text
    pieces = [piece for piece in inspected.reference.pieces(text or "") if isinstance(piece, bytes)]
    other = Reference(keeping_first)
    fired = {(merge.left, merge.right) for piece in pieces for merge in other.trace(piece)}
    for pair in repeated:
        message = f"{merge_name(pair)} is listed {counts[pair]:,} times"
        yield Defect(
            Level.WARNING, message, inspected.result_of(pair), example=text if pair in fired else None
        )


@rule("dead-merge", Bpe, only_warns=True)
def _dead_merge(inspected: Inspected) -> Iterator[Defect]:
    """This merge never fires, because other merges always come first. That is harmless, and common in converted
    models.
    """
    if not inspected.bpe.listed_merges:
        return
    entry = inspected.bpe.vocabulary.get
    live = {(tree.parts[0].id, tree.parts[1].id) for tree in inspected.forest.joined}
    for pair in dict.fromkeys(inspected.bpe.listed_merges):
        if (entry(pair[0]), entry(pair[1])) not in live:
            yield Defect(Level.WARNING, f"{merge_name(pair)} never fires", inspected.result_of(pair))
