"""The corpus on a real Dask cluster, on loopback."""

import os
import shlex
import sys

import pytest

from equivalence import check
from tests.corpus.helpers import BYTES, PROSE, essence, write_records

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")

# Each byte is a token, but "#" is the wrong one. Given document 30 while the trigger exists, it kills the worker
# that is waiting for its answer.
ADAPTER = """
import json, os, sys
for request in map(json.loads, sys.stdin):
    texts = request.get("texts", [])
    if any(text.startswith("30 ") for text in texts) and os.path.exists(sys.argv[1]):
        os.remove(sys.argv[1])
        os.kill(int(os.environ["TEST_WORKER_PID"]), 9)
    results = [list(text.replace("#", "$").encode()) for text in texts]
    print(json.dumps({"results": results} if texts else {"name": "port", "version": "1"}), flush=True)
"""


def test_a_worker_killed_midway_changes_nothing_in_the_report(tmp_path):
    adapter, trigger = tmp_path / "adapter.py", tmp_path / "trigger"
    adapter.write_text(ADAPTER)
    port = "cmd:" + shlex.join([sys.executable, "-S", str(adapter), str(trigger)])
    texts = [f"{number} {PROSE * 5}{'#' * (number % 3 == 0)}" for number in range(60)]
    options = {"corpus": write_records(tmp_path / "a.jsonl", texts), "phases": ["corpus"]}
    here = check(BYTES, port, **options)
    assert here.cases == 60 and here.findings[0].corpus.documents == 20

    # A scheduler always opens a port for HTTP. It gets a free one on loopback, with nothing to serve.
    no_dashboard = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    loopback = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": no_dashboard}
    with (
        dask.config.set({"distributed.scheduler.http.routes": [], "distributed.worker.http.routes": []}),
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        before = client.run(lambda: os.environ.setdefault("TEST_WORKER_PID", str(os.getpid())))
        trigger.touch()
        there = check(BYTES, port, scheduler=cluster.scheduler_address, **options)
        assert not trigger.exists() and before.keys() - client.nthreads().keys()
        assert not any("equivalence" in name for name in cluster.scheduler.worker_plugins)
    assert essence(there) == essence(here)
