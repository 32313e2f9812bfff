"""Each operation, failing in each way and at each moment, through each route to a verdict. Nothing passes."""

import shlex
import sys
from itertools import product
from pathlib import Path

import pytest

from equivalence import EquivalenceError, check
from equivalence.commands.diff import compare_case
from equivalence.core.case import Case, Encode
from equivalence.inputs.phases import PHASES, Phase, PhaseGroup
from equivalence.inputs.plan import Batch, Plan, Rerun, SizeSeries
from equivalence.pytest_plugin import parity_tests
from equivalence.report.shards import merge_reports
from equivalence.subjects import Subject
from tests.fakes import BYTES

OPERATIONS = ("load", "encode", "special", "wrap", "digest", "threads", "split", "decode", "pickle")
WAYS = ("refuse", "error", "crash", "hang", "garbage")
MOMENTS = ("first", "later", "bulk")

TEXTS = ["a b", "c"]
# Each operation is asked for at least twice, and with more than one input where it takes inputs.
ITEMS = 2 * [
    Batch(TEXTS, observe=True),
    Batch(["a<|end|>", "b"], special=True),
    Batch(TEXTS, wrap=True),
    SizeSeries("runs", lambda size: ["a" * size, "b" * size], [3]),
    Rerun(TEXTS, seed=0),
]


def through_check(subject, timeout, folder):
    return check(BYTES, subject, phases=["specials", "vocabulary"], timeout=timeout, workers=1).exit_status


def through_shards(subject, timeout, folder):
    shards = [check(BYTES, subject, phases="specials", timeout=timeout, shard=(i, 2)) for i in (1, 2)]
    return merge_reports(shards).exit_status


def through_corpus(subject, timeout, folder):
    (folder / "corpus.jsonl").write_text('{"text": "a b"}\n{"text": "c"}\n')
    return check(BYTES, subject, phases="corpus", corpus=folder / "corpus.jsonl", timeout=timeout).exit_status


def through_diff(subject, timeout, folder):
    operation = shlex.split(subject)[3]
    modes = {"special": operation == "special", "wrap": operation == "wrap"}
    return compare_case(lambda: BYTES, Case("a b", Encode(**modes)), [subject], timeout=timeout).exit_status


def through_pytest(subject, timeout, folder):
    class Config:
        getoption = staticmethod(lambda *_: None)

    try:
        parity_tests(BYTES, subject, timeout=timeout)(Config, BYTES, subject, "specials")
    except pytest.fail.Exception:
        return 1
    return 0


def is_asked(route, operation, moment):
    """Whether a route makes such a request at all. A corpus is only encoded, and `diff` asks about one text."""
    if moment == "bulk" and operation in ("load", "pickle"):
        return False
    if route is through_corpus:
        return operation in ("load", "digest") and moment != "later"
    if route is through_diff:
        repeated = operation in ("encode", "special", "wrap")
        return operation != "pickle" and (
            moment == "first" or repeated or (operation, moment) == ("threads", "bulk")
        )
    return (route, operation, moment) != (through_pytest, "load", "later")


ROUTES = (through_check, through_shards, through_corpus, through_diff, through_pytest)
TABLE = [
    (route, operation, way, moment)
    for route, operation, way, moment in product(ROUTES, OPERATIONS, WAYS, MOMENTS)
    if is_asked(route, operation, moment)
]


@pytest.fixture(autouse=True)
def small_phases(monkeypatch):
    monkeypatch.setitem(PHASES, "specials", Phase(lambda _: Plan(ITEMS)))
    monkeypatch.setitem(PHASES, "vocabulary", Phase(lambda _: Plan([Batch(["a"])]), group=PhaseGroup.SWEEPS))


def failing(operation, way, moment, folder):
    script = Path(__file__).parents[1] / "fakes" / "failing.py"
    return "cmd:" + shlex.join([sys.executable, "-S", str(script), operation, way, moment, str(folder)])


@pytest.mark.parametrize("route", ROUTES)
def test_the_subject_passes_while_it_does_not_fail(route, tmp_path):
    assert route(failing("nothing", "crash", "first", tmp_path), None, tmp_path) == 0


@pytest.mark.parametrize(("route", "operation", "way", "moment"), TABLE)
def test_a_failure_is_never_a_pass(route, operation, way, moment, tmp_path, monkeypatch):
    if way == "hang" and operation in ("load", "pickle"):
        monkeypatch.setattr(Subject, "load_timeout", 1.0)
    # A late request is tried again if its texts take half the timeout one by one, and a batch call has the most texts.
    timeout = (0.4 if operation == "threads" else 0.1) if way == "hang" else None
    try:
        status = route(failing(operation, way, moment, tmp_path), timeout, tmp_path)
    except EquivalenceError:
        status = 2
    assert (tmp_path / "failed").exists()
    assert status in (1, 2)
