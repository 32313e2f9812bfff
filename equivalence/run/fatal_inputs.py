"""Lets a run go on with a subject that keeps dying or hanging, by no longer sending the text that causes it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from equivalence.compare.difference import Difference
from equivalence.compare.tokenizer import SubjectTokenizer
from equivalence.core.answer import is_fatal
from equivalence.core.verdict import Gap, GapKind, Topic
from equivalence.diagnose.fault_hypothesis import FaultHypothesis
from equivalence.diagnose.probe import ORDINARY_TEXT, SubjectProbe, padded
from equivalence.diagnose.shrink import trim
from equivalence.faults.simulation import Simulation
from equivalence.inputs.plan import Item, Questions, SizeSeries, Sweep

_LONG = 100


@dataclass(frozen=True)
class FatalInput:
    """A shortest fatal text. A short one stands for every text that holds it, and a long one for its length."""

    text: str
    # For a long one: the subject survives ordinary words of that length, so only long pieces are fatal.
    survives_words: bool = False

    def is_in(self, text: str) -> bool:
        return self.text in text if len(self.text) < _LONG else len(text) >= len(self.text)

    @property
    def gap(self) -> Gap:
        size = len(self.text)
        texts = f"Texts that hold {self.text!a}" if size < _LONG else f"Texts of {size:,} characters or more"
        detail = f"{texts} were no longer sent: the subject kept dying or hanging on them."
        return Gap(GapKind.LIMIT, Topic.FATAL_TEXTS, detail, texts)

    def removed_from(self, item: Item) -> Item:
        """The item with a short fatal text taken out of each of its texts, or without those that are too long.

        A fixture of the user's is sent however long it is.
        """
        if len(self.text) >= _LONG and getattr(item, "required", False):
            return item
        if isinstance(item, SizeSeries):
            if item.short_pieces and self.survives_words:
                return item
            return replace(item, texts_at=lambda size: self._safe(item.texts_at(size)))
        if isinstance(item, Questions):
            return replace(
                item, inputs=[i for i in item.inputs if not (isinstance(i, str) and self.is_in(i))]
            )
        if isinstance(item, Sweep):
            rows = (part for row in item.rows for part in (row if self.is_in(item.text(row)) else [row]))
            return replace(item, rows=[row for row in rows if not self.is_in(item.text(row))])
        return replace(item, texts=self._safe(item.texts))

    def _safe(self, texts: Sequence[str]) -> list[str]:
        if len(self.text) < _LONG:
            texts = list(dict.fromkeys(text.replace(self.text, "") for text in texts))
        return [text for text in texts if not self.is_in(text)]


def fatal_input_behind(
    failures: Sequence[Difference], subject: SubjectTokenizer, reference: Simulation
) -> FatalInput | None:
    """Trims the shortest crash or hang to its fatal part. Returns that if most of the others hold it too."""
    if not (fatal := [difference for difference in failures if difference.fatal and difference.case.is_text]):
        return None
    probe, shortest = SubjectProbe(subject), min(fatal, key=lambda difference: difference.case.size())

    def dies_on(text: str) -> bool:
        return is_fatal(probe.ask_variation(shortest, shortest.case.with_text(text)))

    if dies_on(ORDINARY_TEXT):
        return None
    found = FatalInput(probe.shrunk(shortest, FaultHypothesis(reference), method=trim).case.text)
    common = 2 * sum(found.is_in(difference.case.text) for difference in fatal) > len(fatal)
    if not (common and dies_on(padded(found.text))):
        return None
    if len(found.text) < _LONG:
        return found
    words = f"{ORDINARY_TEXT} " * (len(found.text) // len(ORDINARY_TEXT) + 1)
    return replace(found, survives_words=not dies_on(words))
