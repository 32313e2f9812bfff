"""Finds the GGUF that comes nearest a model, by proving each file that might do against it."""

from textwrap import shorten
from typing import NamedTuple

from equivalence.collector import collector_paused
from equivalence.formats.gguf.writer import nearest_files
from equivalence.formats.source import quoted
from equivalence.model import Model
from equivalence.model.alphabet import MARKER
from equivalence.proof.decide import Proof, ProofVerdict, prove
from equivalence.proof.splits import compare_splits
from equivalence.reference import Reference

_IDS_SHOWN = 12
# A shorter text is shown in full, with escapes.
_SHORT = 60
_LONGEST_CAUSE = 120
# Files that are not exact are ranked on the texts of at most this many entries.
_ENTRIES_TRIED = 5000


class NearestGguf(NamedTuple):
    """A file's content, the model that it declares, and the proof of that against its source."""

    content: bytes
    model: Model
    proof: Proof

    @property
    def pre(self) -> str | None:
        """The name of its split, if its algorithm has one."""
        return dict(self.model.origin.loader_settings).get("pre")

    @property
    def description(self) -> str:
        """What to call it in a message."""
        return "the nearest GGUF" + (f", whose pre is {self.pre!r}," if self.pre else "")


@collector_paused()
def nearest_gguf(model: Model) -> NearestGguf:
    """The first file that is proved to give the model's ids, or else the one that changes the fewest entries.

    Raises InexpressibleError if llama.cpp has no such algorithm.
    """
    tried = []
    for content, written in nearest_files(model, lambda a, b: bool(compare_splits(a, b).equal)):
        tried.append(nearest := NearestGguf(content, written, prove(model, written)))
        if nearest.proof.ids is ProofVerdict.EQUAL:
            return nearest
    if len(tried) == 1:
        return tried[0]
    # A split cuts no word of letters alone, so only the other entries tell splits apart.
    source = Reference(model)
    texts = (entry.decode(errors="ignore").replace(MARKER, " ") for entry in model.vocabulary)
    expected = {
        text: source.encode(text) for text in [t for t in texts if not t.strip().isalpha()][:_ENTRIES_TRIED]
    }

    def entries_changed(candidate: NearestGguf) -> int:
        encode = Reference(candidate.model).encode
        return sum(encode(text) != ids for text, ids in expected.items())

    return min(tried, key=entries_changed)


def what_is_lost(proof: Proof) -> str:
    """Says how a conversion whose ids are not proved equal falls short. The subject of the sentence is left out."""
    example = proof.counterexample
    if not (example and example.ids and proof.ids is ProofVerdict.DIFFER):
        return f"is not proved equal: {proof.ids_reason}."
    before, after = (str(ids[:_IDS_SHOWN]) + "..." * (len(ids) > _IDS_SHOWN) for ids in example.ids)
    text = ascii(example.text) if len(example.text) < _SHORT else quoted(example.text)
    causes = "".join(f" {shorten(cause, _LONGEST_CAUSE, placeholder=' ..')}." for cause in proof.causes)
    return (
        f"would change the ids of {text}{example.mode and ' ' + example.mode} "
        f"from {before} to {after}, because {proof.ids_reason}.{causes}"
    )
