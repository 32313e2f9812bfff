import subprocess

import pytest

from equivalence import check, load
from equivalence.cache import cache_dir
from equivalence.inputs.derived.facts import ModelFacts
from equivalence.inputs.phases import PHASES
from equivalence.run.pair import Pair
from equivalence.run.pattern_vocabulary import with_vocabulary
from equivalence.run.planning_ahead import planning_ahead
from equivalence.subjects import lifetime, resolve

CHOSEN = ("sizes", "state")


@pytest.fixture
def pair(tmp_path, monkeypatch):
    (tmp_path / "kernels").symlink_to(cache_dir("kernels"))
    monkeypatch.setenv("EQUIVALENCE_CACHE_DIR", str(tmp_path))
    return Pair(0, ModelFacts(with_vocabulary(load("regex:a+"))), (), resolve("reference"), CHOSEN)


@pytest.fixture
def started(monkeypatch):
    processes, spawn = [], lifetime.spawn

    def recording(command, **options):
        processes.append(spawn(command, **options))
        return processes[-1]

    monkeypatch.setattr(lifetime, "spawn", recording)
    return processes


def test_the_second_process_stores_the_plans_that_this_one_would_derive(pair, started):
    with planning_ahead([pair]):
        assert started[0].wait() == 0
    for stored in (PHASES[name].plan for name in CHOSEN):
        assert stored.entry(pair.facts).exists()
        assert stored(pair.facts).hash == stored.plan(pair.facts).hash
    with planning_ahead([pair]):
        assert len(started) == 1


def test_the_second_process_does_not_outlive_the_phases(pair, started):
    with planning_ahead([pair]):
        assert started[0].poll() is None
    assert started[0].poll() is not None


def test_a_check_is_the_same_if_the_second_process_dies(pair, monkeypatch):
    spawn, killed = lifetime.spawn, []

    def dying(command, **options):
        process = spawn(command, **options)
        if options["stdout"] is subprocess.DEVNULL:
            process.kill()
            killed.append(process)
        return process

    monkeypatch.setattr(lifetime, "spawn", dying)
    report = check("regex:a+", "tiktoken", phases=("state", "decoding"))
    assert (len(killed), report.exit_status) == (1, 0)
    assert all(phase.cases for phase in report.cells[0].phases)
