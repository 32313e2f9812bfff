"""Which models meet which subjects, and in which phases."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import product

from equivalence.errors import SubjectError
from equivalence.gate.pair import Pair
from equivalence.inputs.phases import PHASES
from equivalence.model import Bpe, Model, Origin
from equivalence.subjects import Subject, Unsupported

# On the embedded matrix these get every phase at full size. They are the patterns that engines have lexers for.
FLAGSHIPS = ("o200k", "cl100k", "r50k")


def with_vocabulary(model: Model) -> Model:
    """A `regex:` model gets every pair of bytes as a token, so that any cut can show in the ids."""
    if not model.split_only:
        return model
    tokens = [bytes(token) for size in (1, 2) for token in product(range(256), repeat=size)]
    bpe = Bpe({token: rank for rank, token in enumerate(tokens)}, whole_piece_lookup=True)
    return replace(
        model, bpe=bpe, origin=Origin(notes=("Checked with a vocabulary of all bytes and byte pairs.",))
    )


def share_heavy_phases(pairs: Sequence[Pair], oracle: Subject | None) -> None:
    """Of one subject's pairs, leave each heavy phase only to those that bring it a stage not yet tested."""
    subject = pairs[0].subject
    try:
        for side in filter(None, (subject, oracle)):
            with side.open() as session:
                for pair in pairs:
                    if not pair.refusal and isinstance(
                        loaded := session.load(pair.material.model), Unsupported
                    ):
                        pair.refusal = (
                            loaded.reason
                            if side is subject
                            else f"The oracle does not run this model: {loaded.reason}"
                        )
    except SubjectError as error:
        for pair in pairs:
            pair.refusal, pair.problems[str(error)] = "It did not start.", None
    running = [pair for pair in pairs if not pair.refusal]
    for name, phase in PHASES.items():
        tested: set[Hashable] = set()
        for pair in sorted(running, key=lambda pair: not pair.material.thorough):
            if phase.stages and name in pair.phases:
                stages = phase.stages(pair.material.model)
                if stages <= tested and tested and not pair.material.thorough:
                    pair.phases.remove(name)
                    pair.shared.append(name)
                tested |= stages
