"""Narrowing keeps every wrong id, and keeps little else."""

import pytest

from equivalence.core.answer import Failure, FailureKind
from equivalence.corpus.excerpts import Excerpt, ExcerptFinder
from equivalence.inputs.derived.cuts import Cuts
from tests.corpus.helpers import BOM_LINE, PROSE, model, subject

right = subject()


def narrowed(text, wrong):
    narrower = ExcerptFinder(
        Cuts(model()), lambda texts: [*map(right, texts)], lambda texts: [*map(wrong, texts)]
    )
    found = narrower.narrow([Excerpt(0, 0, text, right(text), wrong(text))])
    for shown, places in found:
        assert (shown.expected, shown.actual) == (right(shown.text), wrong(shown.text))
        assert all(text.startswith(part.text, part.start) for part in (shown, *places))
    return found


WRONG = {
    "another split": subject("javascript-whitespace"),
    "lost text": lambda text: right(text.replace("\ufeff", "")),
    "added text": lambda text: right(text.replace("\ufeff", "\ufeff and so on, and on")),
    "a token across a safe cut": lambda text: right(text.replace("k \ufefft", "kt")),
}


@pytest.mark.parametrize("how", WRONG)
def test_each_wrong_place_in_a_repetitive_text_gets_a_short_stretch(how):
    text = (PROSE * 20 + BOM_LINE) * 3 + PROSE
    found = narrowed(text, WRONG[how])
    assert [text.count("\n", 0, places[0].start) for _, places in found] == [20, 41, 62]
    assert all(len(shown.text) < 40 for shown, _ in found)


def test_the_places_account_for_every_wrong_id_when_nearly_all_are_wrong():
    def wrong(text):
        return [token + (token % 3 > 0) for token in right(text)]

    text = PROSE * 30
    found = narrowed(text, wrong)
    assert max(len(shown.text) for shown, _ in found) < 80
    rebuilt, at = [], 0
    for place in sorted(place for _, places in found for place in places):
        rebuilt += right(text[at : place.start]) + place.actual
        at = place.start + len(place.text)
    assert rebuilt + right(text[at:]) == wrong(text)


def test_a_difference_that_needs_the_whole_text_keeps_it_beside_those_that_do_not():
    def wrong(text):
        return right(text.replace("\ufeff", "").replace("zebra", "cobra" if len(text) > 1500 else "zebra"))

    text = PROSE * 10 + BOM_LINE + PROSE * 10 + "a zebra\n" + PROSE * 10
    (short, _), (whole, places) = narrowed(text, wrong)
    assert "\ufeff" in short.text and len(short.text) < 40
    assert whole.text == text and "zebra" in "".join(place.text for place in places)


def test_a_stretch_keeps_the_context_that_tells_one_fault_from_another():
    """Without its neighbour, the excerpt would pass for a subject that only strips the start of a text."""
    ((shown, _),) = narrowed(PROSE * 9 + "x\n\ufeffy\n" + PROSE * 9, WRONG["lost text"])
    assert shown.actual != right(shown.text.removeprefix("\ufeff"))


def test_a_failure_does_not_hide_wrong_ids_in_the_same_text():
    def wrong(text):
        return Failure(FailureKind.ERROR, "no") if "\x00" in text else WRONG["lost text"](text)

    (failure, _), (lost, _) = narrowed(PROSE * 9 + "a \x00 b\n" + PROSE * 9 + BOM_LINE + PROSE, wrong)
    assert failure.failed and len(failure.text) < 10
    assert not lost.failed and "\ufeff" in lost.text
