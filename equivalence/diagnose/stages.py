"""Says at which stage an unexplained difference arises, if that stage predicts the answers on new inputs.

Each stage is a claim about every wrong answer that the experiments saw, of which one at least must be new:

    special    the tokens between the added tokens are right for some stretch of the text
    lost-text  the tokens spell the text with some of it left out
    normalize  the tokens are the right ones for another text, which was merged after it was changed
    split      a token crosses one of the model's cuts, or a wrong piece is right when it stands alone
    merge      each wrong piece is as wrong when it stands alone, and no cut between kinds of character explains it

Where no claim holds, the stage is unknown.
"""

import unicodedata
from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import accumulate, chain, groupby, pairwise

from equivalence.core.answer import Answer, Pieces
from equivalence.core.case import Case, Encode, Offsets, PreTokenize
from equivalence.core.sequences import even_sample
from equivalence.core.stage import Stage
from equivalence.diagnose.effect import Damage, SplitText, bytes_of_tokens, ends, spelled
from equivalence.diagnose.experiment import Experiment
from equivalence.model import pre_tokenizers
from equivalence.model.alphabet import MARKER
from equivalence.reference import Reference, Segment
from equivalence.triggers.trigger import Trigger

_MOST_CASES = 60
_MOST_CHARACTERS = 400_000
# A longer text is not searched for the stretches or the cuts that give its tokens.
_SHORT = 300
# No implementation cuts a piece of fewer bytes than this for its length.
_SHORT_PIECE = 15
_MOST_PIECES_ASKED = 200


class _Wrong:
    """One wrong list of ids, beside the reference's."""

    def __init__(self, reference: Reference, case: Case, expected: list[int], actual: list[int]) -> None:
        self.reference = reference
        self.case = case
        self.expected = expected
        self.actual = actual
        self.right_text = spelled(reference, expected) or b""
        self.their_text = spelled(reference, actual)

    @cached_property
    def split(self) -> SplitText:
        return SplitText(self.reference, self.case)

    @cached_property
    def their_ends(self) -> set[int]:
        return ends(bytes_of_tokens(self.reference, self.actual))

    @cached_property
    def pieces(self) -> list[str]:
        """The model's pieces, if they are simply the text, cut up."""
        spans = pairwise(sorted({0, *(self.split.cuts or ())}))
        return [self.split.data[start:stop].decode(errors="replace") for start, stop in spans]

    def differing_ids(self) -> set[int]:
        """The ids that one side has more often than the other."""
        right, given = Counter(self.expected), Counter(self.actual)
        return {token_id for token_id in right | given if right[token_id] != given[token_id]}

    def differs_at_the_ends_by(self, ids: Container[int]) -> bool:
        """Whether the subject has the right ids, with one of these before them, after them, or both."""
        start, stop = (int(bool(self.actual) and self.actual[at] in ids) for at in (0, -1))
        inner = (self.actual[a : len(self.actual) - b] for a in {0, start} for b in {0, stop})
        return self.expected in inner

    def is_cut_at_other_tokens(self) -> bool:
        """Whether each run of ids between added tokens is right for a stretch that starts and ends near one."""
        text, model = self.case.text, self.reference.model
        added = {token.id for token in model.added_tokens} | {*model.prefix_ids, *model.suffix_ids}
        found = ((text.find(t.content), text.rfind(t.content), len(t.content)) for t in model.added_tokens)
        edges = {at + size * side for *starts, size in found for at in starts if at >= 0 for side in (0, 1)}
        near = {edge + shift for edge in {0, len(text), *edges} for shift in range(-4, 5)}
        places = sorted(place for place in near if 0 <= place <= len(text))
        if len(text) > _SHORT or len(places) > 40:
            return False
        bare = Reference(replace(model, added_tokens=()))
        stretches = {(a, b): bare.encode(text[a:b]) for a in places for b in places if a < b}

        def is_right(run: list[int]) -> bool:
            return run in stretches.values() or any(
                run == [*stretches.get((0, a), ()), *stretches[a, b], *stretches.get((b, len(text)), ())]
                for a, b in stretches
                if a in edges and b in edges
            )

        return all(
            is_added or is_right(list(run)) for is_added, run in groupby(self.actual, added.__contains__)
        )

    def loses_text(self) -> bool:
        """Whether something of the text itself is missing, and not only a marker that the model adds."""
        text = self.case.text
        if self.right_text == text.encode(errors="replace"):
            return True
        if len(text) > _SHORT:
            return self.right_text.startswith(self.their_text or b"")
        shorter = chain.from_iterable(
            (text[:at], text[at + 1 :], text[:at] + text[at + 1 :], text.replace(text[at], ""))
            for at in range(len(text))
        )
        return any(self.reference.encode(other, self.case.special) == self.actual for other in set(shorter))

    def _pieces_of(self, spelling: bytes) -> list[bytes]:
        return self.reference.stages.split(Segment(spelling.decode(errors="replace"), True))

    def is_right_for_another_text(self) -> bool:
        if self.their_text is None:
            return False
        merge = self.reference.stages.merge
        return [
            token_id for piece in self._pieces_of(self.their_text) for token_id in merge(piece)
        ] == self.actual

    def changed_pieces(self) -> set[bytes]:
        """The pieces of the right text that the subject's text lacks."""
        return set(self._pieces_of(self.right_text)).difference(self._pieces_of(self.their_text or b""))

    def is_right_when_cut(self) -> bool:
        """Whether the subject has the right ids for the two sides of some cut. Unknown tokens can hide such a cut."""
        text, encode = self.case.text, partial(self.reference.encode, special=self.case.special)
        places = range(1, len(text)) if len(text) <= _SHORT_PIECE else ()
        return any(encode(text[:at]) + encode(text[at:]) == self.actual for at in places)

    def crosses_a_cut(self) -> bool:
        """Whether one of the subject's tokens has bytes from two of the model's pieces."""
        reference = self.reference
        pieces = reference.pieces(self.case.text, self.case.special)
        ids = (reference.stages.merge(piece) if isinstance(piece, bytes) else [piece.id] for piece in pieces)
        cuts = set(accumulate(len(spelled(reference, list(each)) or b"") for each in ids))
        return not cuts - {0} <= self.their_ends

    def new_cuts(self) -> list[str] | None:
        """The two characters around each cut that would give these ids. None if no two cuts would."""
        if not (recut := self.split.recut_giving(self.actual)):
            return None
        data = self.split.data
        return [data[:at].decode()[-1] + data[at:].decode()[0] for at in recut.added]

    def is_beyond_a_split(self) -> bool:
        """Whether no rule about kinds of character could cut the text so as to give these ids."""
        if self.split.cuts is None or self.their_text != self.split.data or len(self.case.text) > _SHORT:
            return False
        if self.split.ids(self.their_ends) != self.actual:
            # Not even a cut after each of the subject's tokens gives these ids.
            return True
        data, cuts = self.split.data, self.new_cuts()
        if cuts is None:
            ours = ends(bytes_of_tokens(self.reference, self.expected))
            cuts = [data[at - 1 : at + 1].decode(errors="replace") for at in self.their_ends - ours]
        short = len(data) <= _SHORT_PIECE and "'" not in self.case.text
        return short and any(pair.isascii() and pair.isalpha() and _alike(pair) for pair in cuts)


def _alike(pair: str) -> bool:
    return len(set(map(unicodedata.category, pair))) == 1


def proved_stage(experiment: Experiment, trigger: Trigger) -> Stage:
    """The stage that holds for the wrong answers which the experiment has seen."""
    example = experiment.example
    if example.failure:
        return example.failure
    if not isinstance(example.case.op, Encode):
        if isinstance(example.case.op, PreTokenize):
            return Stage.SPLIT if experiment.effect is Damage.SAME_TEXT else Stage.UNKNOWN
        return Stage.OFFSETS if isinstance(example.case.op, Offsets) else Stage.DECODE
    wrongs = _sample(experiment)
    if len(wrongs) < 2:
        return Stage.UNKNOWN
    added = {token.id: token.content for token in wrongs[0].reference.model.added_tokens}
    if trigger.wrap or (not example.case.text and all(w.differs_at_the_ends_by(added) for w in wrongs)):
        return Stage.SPECIAL
    # An added token that the text does not spell is an unknown token, which any stage can bring about.
    differing = {added[token_id] for token_id in wrongs[0].differing_ids() if token_id in added}
    if any(token.casefold() not in example.case.text.casefold() for token in differing):
        return Stage.UNKNOWN
    if differing or any(set(added.values()).intersection(trigger.members(part)) for part in trigger.parts):
        return Stage.SPECIAL if all(wrong.is_cut_at_other_tokens() for wrong in wrongs[:8]) else Stage.UNKNOWN
    if experiment.effect is Damage.SAME_TEXT:
        return _split_or_merge(experiment, wrongs)
    if experiment.effect is Damage.TEXT_LOST:
        return Stage.LOST_TEXT if all(wrong.loses_text() for wrong in wrongs) else Stage.UNKNOWN
    if all(wrong.is_right_for_another_text() for wrong in wrongs):
        # If only one piece is ever changed, a cache or a lookup may have taken it for another.
        of_one_piece = len(set().union(*(wrong.changed_pieces() for wrong in wrongs))) == 1
        return Stage.NORMALIZE if _merged_after_the_change(wrongs) and not of_one_piece else Stage.UNKNOWN
    if any(wrong.is_right_when_cut() for wrong in wrongs):
        return Stage.UNKNOWN
    alone = _wrong_alone(experiment, wrongs)
    return Stage.MERGE if alone and all(alone) else Stage.UNKNOWN


def _sample(experiment: Experiment) -> list[_Wrong]:
    """The example, and an even sample of the other wrong answers to its operation."""
    example, baseline = experiment.example, experiment.baseline
    failing = [
        (c, ids) for c, ids in experiment.failing.items() if c.op == example.case.op and isinstance(ids, list)
    ]
    most = max(min(_MOST_CASES, _MOST_CHARACTERS // (len(example.case.text) + 1)), 3)
    rows = even_sample(failing, most)
    expected = baseline.answers([case for case, _ in rows])
    return [
        _Wrong(baseline.reference, case, right, actual)
        for (case, actual), right in zip(rows, expected, strict=True)
        if isinstance(right, list)
    ]


def _merged_after_the_change(wrongs: Sequence[_Wrong]) -> bool:
    """Whether the text was changed before it was split and merged. Swapping ids afterwards keeps their number."""
    steps = wrongs[0].reference.model.pre_tokenizers
    adds_spaces = any(
        isinstance(s, pre_tokenizers.Metaspace) or getattr(s, "add_prefix_space", 0) for s in steps
    )

    def letters(text: bytes | None) -> bytes:
        return (text or b"").replace(MARKER.encode(), b"").replace(b" ", b"")

    if adds_spaces and letters(wrongs[0].right_text) == letters(wrongs[0].their_text):
        # A pre-tokenizer of this model could have done the same.
        return False
    extra = {len(wrong.actual) - len(wrong.expected) for wrong in wrongs}
    return len(extra) > 1 or max(extra) < 0


def _split_or_merge(experiment: Experiment, wrongs: Sequence[_Wrong]) -> Stage:
    """The stage of tokens that spell the right text."""
    if any(wrong.crosses_a_cut() for wrong in wrongs):
        return Stage.SPLIT
    if "split" in (experiment.features or ()) and not wrongs[0].case.special:
        cases = [Case(wrong.case.text, PreTokenize()) for wrong in wrongs[:8]]
        seen: dict[Case, Answer] = {c: a for c, a in experiment.ask(cases).items() if isinstance(a, Pieces)}
        right = {pieces == experiment.baseline.answer(case) for case, pieces in seen.items()}
        if len(seen) > 1 and len(right) == 1:
            return Stage.MERGE if right.pop() else Stage.SPLIT
    alone = _wrong_alone(experiment, wrongs)
    if not all(alone):
        return Stage.SPLIT
    if alone and any(wrong.is_beyond_a_split() for wrong in wrongs):
        return Stage.MERGE
    cuts = [wrong.new_cuts() for wrong in wrongs if len(wrong.case.text) <= _SHORT]
    pairs = {pair for each in cuts for pair in each or ()}
    between_kinds = None not in cuts and len(pairs) > 2 and not any(map(_alike, pairs))
    return Stage.SPLIT if between_kinds else Stage.UNKNOWN


def _wrong_alone(experiment: Experiment, wrongs: Sequence[_Wrong]) -> list[bool]:
    """For each text of several pieces, whether its ids are those that the subject gives each piece alone."""
    reference = wrongs[0].reference
    several = [wrong for wrong in wrongs if len(wrong.pieces) > 1 and len(set(wrong.pieces)) < 30]
    # A piece that the model would cut again when it stands alone says nothing.
    several = [w for w in several if all(len(reference.pieces(piece)) == 1 for piece in set(w.pieces))]
    pieces = list(dict.fromkeys(piece for wrong in several for piece in wrong.pieces))[:_MOST_PIECES_ASKED]
    answers = experiment.ask(list(map(wrongs[0].case.with_text, pieces)))
    ids = {case.text: answer for case, answer in answers.items() if isinstance(answer, list)}
    return [
        [token_id for piece in wrong.pieces for token_id in ids[piece]] == wrong.actual
        for wrong in several
        if all(piece in ids for piece in wrong.pieces)
    ]
