"""Going on with a subject that keeps dying or hanging, by no longer sending it what it cannot survive."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from equivalence.compare.difference import Difference, is_fatal
from equivalence.core.verdict import Gap, GapKind, Topic
from equivalence.diagnose.fault_hypothesis import FaultHypothesis
from equivalence.diagnose.probe import SubjectProbe, widened
from equivalence.diagnose.shrink import trim
from equivalence.faults.simulation import Simulation
from equivalence.inputs.plan import Item, SizeSeries, Sweep
from equivalence.subjects import Session

# A subject that does not survive this is not worth going on with.
ORDINARY_TEXT = "The 12 cats sat."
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
        """The item with a short fatal text taken out of each of its texts, or without those that are too long."""
        if isinstance(item, SizeSeries):
            if item.short_pieces and self.survives_words:
                return item
            return replace(item, texts_at=lambda size: self._safe(item.texts_at(size)))
        if isinstance(item, Sweep):
            rows = (part for row in item.rows for part in (row if self.is_in(item.text(row)) else [row]))
            return replace(item, rows=[row for row in rows if not self.is_in(item.text(row))])
        return replace(item, texts=self._safe(item.texts))

    def _safe(self, texts: Sequence[str]) -> list[str]:
        if len(self.text) < _LONG:
            texts = list(dict.fromkeys(text.replace(self.text, "") for text in texts))
        return [text for text in texts if not self.is_in(text)]


def hazard_behind(
    failures: Sequence[Difference], session: Session, reference: Simulation
) -> FatalInput | None:
    """What the shortest of these failures comes down to, if that accounts for most of them."""
    suspect = SubjectProbe(session, reference.correct)
    shortest = min(failures, key=lambda difference: difference.case.size())
    kind = shortest.case
    if is_fatal(suspect.ask_briskly(kind.saying(ORDINARY_TEXT))):
        return None
    hazard = FatalInput(suspect.shrunk(shortest, FaultHypothesis(reference), method=trim).case.text)
    common = 2 * sum(hazard.is_in(failure.case.text) for failure in failures) > len(failures)
    if not (common and is_fatal(suspect.ask_briskly(kind.saying(widened(hazard.text))))):
        return None
    if len(hazard.text) < _LONG:
        return hazard
    words = f"{ORDINARY_TEXT} " * (len(hazard.text) // len(ORDINARY_TEXT) + 1)
    return replace(hazard, survives_words=not is_fatal(suspect.ask_briskly(kind.saying(words))))
