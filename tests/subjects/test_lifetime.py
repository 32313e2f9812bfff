import json
import signal
import subprocess
import sys
import threading
import time

import psutil
import pytest

from equivalence.errors import SubjectError
from equivalence.subjects import process_group
from tests.fakes import fake

RUN = """
import sys, time
from equivalence.subjects import resolve
from tests.fakes import BYTES
session = resolve(sys.argv[1]).open()
session.load(BYTES)
print(flush=True)
time.sleep(600)
"""


def running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def assert_all_end(pids):
    deadline = time.monotonic() + 20
    while any(map(running, pids)) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert not any(map(running, pids))


def test_closing_ends_the_descendants_that_a_subject_leaves_behind(loaded, tmp_path):
    session = loaded(fake("family", value=str(tmp_path / "pids")))
    pids = json.loads((tmp_path / "pids").read_text())
    assert all(map(running, pids))
    session.close()
    assert_all_end(pids)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_process_outlives_a_run_that_is_ended_by_a_signal(tmp_path, number, pytestconfig):
    prelude = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    command = [sys.executable, "-c", prelude + RUN, fake("family", value=str(tmp_path / "pids"))]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=pytestconfig.rootpath) as run:
        run.stdout.readline()
        pids = [child.pid for child in psutil.Process(run.pid).children(recursive=True)]
        run.send_signal(number)
    assert set(json.loads((tmp_path / "pids").read_text())) < set(pids)
    assert_all_end(pids)


def test_stopping_a_group_is_not_taken_for_a_crash_and_spares_other_groups(loaded):
    other = loaded(fake())
    with process_group() as processes:
        session = loaded(fake("hang"))
        threading.Timer(0.1, processes.stop).start()
        with pytest.raises(SubjectError, match="was stopped"):
            session.encode(["a", "b"])
    assert_all_end([session.pid])
    assert other.encode(["a"]) == [[97]]
