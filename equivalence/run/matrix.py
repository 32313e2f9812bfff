"""Which models meet which subjects, and in which phases."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import product

from equivalence.analysis.forming import UTF8_BYTES
from equivalence.inputs.depth import Depth
from equivalence.inputs.phases import PHASES
from equivalence.model import Bpe, Model, Origin
from equivalence.run.lane import Run, Sessions
from equivalence.run.pair import Pair

# On the embedded matrix these get every phase, in more depth. They have the patterns that engines write lexers for.
FLAGSHIPS = ("cl100k", "o200k", "r50k")


def with_vocabulary(model: Model) -> Model:
    """A `regex:` model gets every pair of bytes as a token, so that any cut can show in the ids."""
    if not model.split_only:
        return model
    tokens = [*(bytes([byte]) for byte in range(256)), *map(bytes, product(UTF8_BYTES, repeat=2))]
    bpe = Bpe({token: rank for rank, token in enumerate(tokens)}, whole_piece_lookup=True)
    return replace(
        model, algorithm=bpe, origin=Origin(notes=("Checked with a vocabulary of all bytes and byte pairs.",))
    )


def deepen_first_models(rows: Sequence[Sequence[Pair]]) -> None:
    """Gives the first model that each subject has loaded the sweep of all characters and the largest sizes."""
    firsts = [next((pair for pair in column if pair.identity), None) for column in zip(*rows, strict=True)]
    for row in rows:
        if any(pair in firsts for pair in row):
            facts = row[0].facts.at_depth(Depth.EXHAUSTIVE)
            for pair in row:
                pair.facts = facts


def share_heavy_phases(run: Run, pairs: Sequence[Pair]) -> None:
    """Of one subject's pairs, leave each heavy phase only to those that bring it a stage not yet tested."""
    with Sessions() as sessions:
        running = [pair for pair in pairs if sessions.admit(run, [pair])]
    for name, phase in PHASES.items():
        tested: set[Hashable] = set()
        for pair in running:
            if phase.tested_parts and name in pair.phases:
                stages = phase.tested_parts(pair.facts.model)
                if stages <= tested and pair is not running[0] and pair.model_name not in FLAGSHIPS:
                    pair.phases.remove(name)
                    pair.shared.append(name)
                tested |= stages
