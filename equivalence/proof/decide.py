"""Gives the verdicts of `prove`.

The models are equal if no stage has a doubt, and differ if the reference shows that on some text. Otherwise the verdict
is undecided.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from itertools import chain, islice
from os import PathLike
from typing import Any

from equivalence.collector import collector_paused
from equivalence.formats import load
from equivalence.model import Model
from equivalence.proof import search
from equivalence.proof.added import added_doubts
from equivalence.proof.algorithms import Algorithms
from equivalence.proof.assumptions import assumptions
from equivalence.proof.causes import Counterexample, causes, first_difference
from equivalence.proof.changes import changed_settings, changes
from equivalence.proof.decoding import DecodingCounterexample, compare_decoding
from equivalence.proof.doubt import Doubt
from equivalence.proof.normalizers import normalizer_doubts
from equivalence.proof.pieces import PossiblePieces, merges_stand_ins_as_text
from equivalence.proof.restating import with_same_ids, with_same_pieces
from equivalence.proof.splits import compare_splits
from equivalence.reference import Reference

_REASONS_SHOWN = 3


class ProofVerdict(StrEnum):
    """Whether two models agree on every text."""

    EQUAL = "equal"
    DIFFER = "differ"
    UNDECIDED = "undecided"


_STATUSES = {ProofVerdict.EQUAL: 0, ProofVerdict.DIFFER: 1, ProofVerdict.UNDECIDED: 3}


@dataclass(frozen=True)
class Proof:
    """The result of `prove`.

    `ids` is the verdict for every setting of `special` and `wrap`, and `ordinary_ids` for both off. They are None
    if a model is only a pattern. `counterexample` shows different ids if there are any, and otherwise different
    pieces. `decoding` is the verdict on every sequence of ids, and is None if `ids` is.
    """

    models: tuple[str, str]
    pieces: ProofVerdict
    ids: ProofVerdict | None
    ordinary_ids: ProofVerdict | None
    pieces_reason: str
    ids_reason: str | None
    counterexample: Counterexample | None
    pieces_counterexample: Counterexample | None
    changes: list[str]
    # The changes that were taken back, in an experiment, to make the models agree on `counterexample`.
    causes: list[str]
    assumptions: list[str]
    decoding: ProofVerdict | None
    decoding_reason: str | None
    decoding_counterexample: DecodingCounterexample | None

    @property
    def text(self) -> str | None:
        """The text of the counterexample, if there is one."""
        return self.counterexample.text if self.counterexample else None

    @property
    def exit_status(self) -> int:
        """0 for equal, 1 for different, 3 for undecided. It follows the ids, or the pieces if there are no ids."""
        return _STATUSES[self.ids or self.pieces]

    @property
    def exit_status_with_decoding(self) -> int:
        """The same, but 0 only if decoding is equal too. A difference in either gives 1."""
        statuses = self.exit_status, _STATUSES[self.decoding or ProofVerdict.EQUAL]
        return min(filter(None, statuses), default=0)


def prove(a: str | PathLike[str] | Model, b: str | PathLike[str] | Model, **options: Any) -> Proof:
    """Whether two models give the same pieces, and the same ids, for every text, and decode all ids alike.

    `options` are `load`'s.
    """
    with collector_paused():
        return _Prover(load(a, **options), load(b, **options)).proof()


def counterexample_of(a: Model, b: Model) -> Counterexample | None:
    """The counterexample of `prove`, without the work of listing the changes and comparing the decoders."""
    with collector_paused():
        return _Prover(a, b).shown().example


@dataclass(frozen=True)
class _Decision:
    verdict: ProofVerdict
    reason: str
    example: Counterexample | None = None
    doubts: Sequence[Doubt] = ()


class _Prover:
    def __init__(self, a: Model, b: Model) -> None:
        self._models = a, b
        self._references = Reference(a), Reference(b)
        # The stages are compared in these restated models. Texts are always run on the original ones.
        self._for_pieces = with_same_pieces(a, b)
        self._for_ids = with_same_ids(*self._for_pieces)
        self._has_ids = not (a.split_only or b.split_only)

    def proof(self) -> Proof:
        a, b = self._models
        (pieces, ordinary, ids), shown = self._encoding, self.shown()
        decoding, decoding_reason, decoded = self._decoding() if self._has_ids else (None, None, None)
        return Proof(
            models=(a.name, b.name),
            pieces=pieces.verdict,
            ids=ids.verdict if ids else None,
            ordinary_ids=ordinary.verdict if ordinary else None,
            pieces_reason=pieces.reason,
            ids_reason=ids.reason if ids else None,
            counterexample=shown.example,
            pieces_counterexample=pieces.example,
            changes=[change.sentence for change in changes(a, b)],
            causes=causes(*self._references, shown.example, shown.reason) if shown.example else [],
            assumptions=assumptions(a, b),
            decoding=decoding,
            decoding_reason=decoding_reason,
            decoding_counterexample=decoded,
        )

    def shown(self) -> _Decision:
        """The decision whose counterexample is shown: that on the ids if it has one, or else that on the pieces."""
        pieces, _, ids = self._encoding
        return ids if ids and ids.example else pieces

    @cached_property
    def _encoding(self) -> tuple[_Decision, _Decision | None, _Decision | None]:
        """The decisions on the pieces, on the ids of ordinary text, and on all ids."""
        pieces = self._pieces()
        ordinary = self._ordinary_ids() if self._has_ids else None
        ids = ordinary and self._all_ids(ordinary)
        settled = self._unless_settings_differ
        return settled(pieces), ordinary and settled(ordinary), ids and settled(ids)

    def _decoding(self) -> tuple[ProofVerdict, str, DecodingCounterexample | None]:
        reason, example = compare_decoding(*self._models)
        if reason is None:
            proved = _Decision(
                ProofVerdict.EQUAL, "each id stands for the same token, decoded by the same steps"
            )
            decision = self._unless_settings_differ(proved)
            return decision.verdict, decision.reason, None
        if example is None:
            return ProofVerdict.UNDECIDED, f"{reason}; a search found no ids that show it", None
        return ProofVerdict.DIFFER, reason, example

    def _unless_settings_differ(self, answer: _Decision) -> _Decision:
        """Turns equal into undecided for two folders whose settings may make a loader treat them differently."""
        names = list(changed_settings(*self._models))
        if answer.verdict is not ProofVerdict.EQUAL or not names:
            return answer
        return _Decision(
            ProofVerdict.UNDECIDED,
            f"the folders declare the same tokenizer, but differ in what a loader also reads: {', '.join(names)}",
        )

    def _pieces(self) -> _Decision:
        doubts = [*self._splits, *self._normalizers]
        added = added_doubts(*self._for_pieces, special=False, with_ids=False)
        answer = self._settle(chain(doubts, added), "every text is cut in the same places", ids=False)
        # A model that is only a pattern has no special tokens to compare.
        if answer.verdict is ProofVerdict.DIFFER or not self._has_ids:
            return answer
        return self._with_special(answer, ids=False)

    def _ordinary_ids(self) -> _Decision:
        a, b = self._for_ids
        # Unrelated vocabularies already differ on a single character, so they need not be analysed.
        if (text := search.first_differing(search.CHARACTERS, self._test(ids=True))) is not None:
            return self._differing(text)
        algorithms = Algorithms(a, b, PossiblePieces(a, b) if self._splits else PossiblePieces(a))
        doubts = chain(
            self._normalizers,
            added_doubts(a, b, special=False, with_ids=True),
            islice(algorithms.piece_doubts(), search.MOST_DOUBTS // 2),
        )
        if not self._splits:
            return self._settle(doubts, "every piece gives the same tokens", ids=True)
        proved = "the merges agree, and no token spans a boundary that only one split has"
        return self._settle(chain(doubts, algorithms.boundary_doubts()), proved, ids=True, hints=self._splits)

    def _all_ids(self, ordinary: _Decision) -> _Decision:
        a, b = self._models
        answer = ordinary if ordinary.example else self._with_special(ordinary, ids=True)
        if answer.example or (a.prefix_ids, a.suffix_ids) == (b.prefix_ids, b.suffix_ids):
            return answer
        doubt = Doubt("the prefix or suffix ids differ", ["", "a"])
        return self._settle([doubt], "", ids=True, wrap=True)

    def _with_special(self, ordinary: _Decision, *, ids: bool) -> _Decision:
        """Extends a verdict on ordinary text to text in which special tokens are recognised.

        Recognising them only changes where segments end, and `ordinary` holds for any segment.
        """
        models = self._for_ids if ids else self._for_pieces
        doubts = list(islice(added_doubts(*models, special=True, with_ids=ids), search.MOST_DOUBTS))
        if any(token.special for model in self._models for token in model.added_tokens):
            doubts += ordinary.doubts
        answer = self._settle(doubts, ordinary.reason, ids=ids, special=True)
        return answer if answer.example or ordinary.verdict is ProofVerdict.EQUAL else ordinary

    def _settle(
        self,
        doubts: Iterable[Doubt],
        proved: str,
        *,
        ids: bool,
        special: bool = False,
        wrap: bool = False,
        hints: Iterable[Doubt] = (),
    ) -> _Decision:
        """The verdict on these doubts: equal, for the reason `proved`, if there are none.

        The texts of `hints` are tried as counterexamples too, but hints do not prevent a proof.
        """
        taken = list(islice(doubts, search.MOST_DOUBTS))
        if not taken:
            return _Decision(ProofVerdict.EQUAL, proved)
        differs = self._test(ids=ids, special=special, wrap=wrap)
        text = search.counterexample(*self._models, [*hints, *taken], differs)
        if text is not None:
            return self._differing(text, special, wrap, of_ids=ids)
        reasons = list(dict.fromkeys(doubt.reason for doubt in taken))[:_REASONS_SHOWN]
        return _Decision(
            ProofVerdict.UNDECIDED,
            "; ".join([*reasons, "a search found no text that shows it"]),
            doubts=taken,
        )

    def _test(self, *, ids: bool, special: bool = False, wrap: bool = False) -> search.Differs:
        first, second = self._references
        if ids:
            return lambda text: first.encode(text, special, wrap) != second.encode(text, special, wrap)
        return lambda text: first.split(text, special) != second.split(text, special)

    def _differing(
        self, text: str, special: bool = False, wrap: bool = False, *, of_ids: bool = True
    ) -> _Decision:
        first, second = self._references
        pieces = first.split(text, special), second.split(text, special)
        ids = (
            (first.encode(text, special, wrap), second.encode(text, special, wrap)) if self._has_ids else None
        )
        example = Counterexample(text, special, wrap, pieces, ids)
        return _Decision(
            ProofVerdict.DIFFER, first_difference(first, second, example, of_ids=of_ids), example
        )

    @cached_property
    def _normalizers(self) -> list[Doubt]:
        return list(normalizer_doubts(*self._for_pieces))

    @cached_property
    def _splits(self) -> list[Doubt]:
        return list(_split_doubts(*self._for_pieces))


def _split_doubts(a: Model, b: Model) -> Iterator[Doubt]:
    verdict = compare_splits(a, b)
    if verdict.text is not None:
        yield Doubt("the splits differ", [verdict.text])
    elif not verdict.equal:
        yield Doubt(verdict.reason)
    if merges_stand_ins_as_text(a) != merges_stand_ins_as_text(b):
        yield Doubt("only one model merges the stand-ins of bytes as if they were text")
