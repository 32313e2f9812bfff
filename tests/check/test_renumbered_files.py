"""A subject whose file has the model's entries under other ids."""

from dataclasses import replace

import pytest

from equivalence import check
from equivalence.analysis.numbering import numbered_like, renumbering
from equivalence.formats import load, save
from equivalence.model import ByList, Origin, Scored
from equivalence.reference import Reference
from tests.diagnose.test_definition import BASE, MERGES, causes

PHASES = ["fixtures", "vocabulary", "state"]
SHIFTED = (
    "ids-renumbered",
    "The same entries have other ids. Every id but 1 is 1 higher. The other ids: 'th' 258 -> 0.",
)


def rotated(model):
    """The model with its last entry first, and so every other id 1 higher."""
    old = model.algorithm
    if isinstance(old, Scored):
        tables = {name: getattr(old, name) for name in ("entries", "scores", "types")}
        new = replace(old, unknown_id=old.unknown_id + 1, **{n: t[-1:] + t[:-1] for n, t in tables.items()})
    else:
        new = replace(old, vocabulary={e: (i + 1) % len(old.vocabulary) for e, i in old.vocabulary.items()})
    return replace(model, algorithm=new, added_tokens=(), origin=Origin())


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(replace(BASE, added_tokens=()), "base.json")


def checked(other, **options):
    save(rotated(other), "other.json")
    return check("base.json", "reference on other.json", **{"phases": PHASES, **options})


def test_the_shift_is_named_and_every_phase_runs():
    report = checked(BASE)
    assert (report.exit_status, causes(report), report.problems) == (1, {SHIFTED}, [])
    assert all(phase.cases for phase in report.cells[0].phases)


def test_the_shift_is_found_by_any_one_phase():
    assert causes(checked(BASE, phases=["vocabulary"])) == {SHIFTED}


def test_an_accepted_shift_hides_no_other_tokens():
    known = {"known": "known.toml", "phases": ["vocabulary"]}
    checked(BASE, update_known=True, **known)
    assert checked(BASE, **known).exit_status == 0
    fewer_merges = replace(BASE, algorithm=replace(BASE.algorithm, order=ByList(MERGES[:2])))
    report = checked(fewer_merges, **known)
    assert (report.exit_status, [f.text for f in report.findings if not f.known]) == (1, ["th"])


def test_scored_entries_keep_their_tokens_under_the_new_ids():
    model = load("embedded:tiny-unigram")
    renumbered = Reference(numbered_like(rotated(model), model))
    for text in ("hello there", "\u2603"):
        assert (
            renumbered.encode(text) == Reference(rotated(model)).encode(text) != Reference(model).encode(text)
        )


def test_ranks_in_another_order_are_no_renumbering():
    assert renumbering(load("embedded:cl100k").algorithm, load("embedded:r50k").algorithm) is None
