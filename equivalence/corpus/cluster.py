"""The same tasks on a Dask cluster.

Dask runs a lost worker's tasks again elsewhere, so a task may run twice. It has no effect but its outcome,
which is taken once. Nothing is scattered, since Dask cannot recover such data: a task's text is its argument,
and the job is a plugin, which the scheduler also gives to workers that join later.
"""

import pickle
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import replace
from threading import Lock
from typing import Any

from distributed import Client, KilledWorker, WorkerPlugin, get_worker

from equivalence.corpus.pools import Pool
from equivalence.corpus.tasks import Part
from equivalence.corpus.worker import Job, Participant, TaskResult, WorkerPool
from equivalence.errors import EquivalenceError
from equivalence.subjects.builds import own_build
from equivalence.subjects.process_session import picklable

_WAIT_FOR_WORKER_SECONDS = 300


class _JobPlugin(WorkerPlugin):
    """The job stays pickled until a task needs it, so that the scheduler never builds a model."""

    def __init__(self, job: Job) -> None:
        def portable(side: Participant) -> Participant:
            # A copy has forgotten the command that starts the subject on this machine.
            return side._replace(subject=replace(side.subject))

        model = replace(job.model, algorithm=picklable(job.model.algorithm))
        oracle = portable(job.oracle) if job.oracle else None
        self._job = pickle.dumps(
            replace(job, model=model, subjects=[*map(portable, job.subjects)], oracle=oracle)
        )
        self._build = own_build()
        self._workers_pool: WorkerPool | None = None

    def setup(self, worker: Any) -> None:
        self._lock = Lock()

    def teardown(self, worker: Any) -> None:
        if self._workers_pool:
            self._workers_pool.close()

    def pool(self) -> WorkerPool:
        with self._lock:
            if self._workers_pool is None:
                if own_build() != self._build:
                    raise EquivalenceError(
                        f"The worker {get_worker().address} has another build of tokenizer-equivalence. "
                        "Install the same one on every worker."
                    )
                self._workers_pool = WorkerPool(pickle.loads(self._job))
            return self._workers_pool


def _compare_corpus(plugin_name: str, task: bytes, live: Sequence[int]) -> TaskResult:
    plugin = get_worker().plugins[plugin_name]
    assert isinstance(plugin, _JobPlugin)
    return plugin.pool().run(pickle.loads(task), live)


def connect(address: str) -> Client:
    try:
        return Client(address, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise EquivalenceError(
            f"Cannot reach a Dask scheduler at {address}: {error}. Start one with `dask scheduler`."
        ) from error


@contextmanager
def cluster_pool(job: Job, client: Any) -> Iterator[Pool]:
    name = f"equivalence-{uuid.uuid4().hex}"

    def submit(task: Sequence[Part], live: Sequence[int]) -> Callable[[], TaskResult]:
        # As bytes, because Dask looks through an argument's strings for the keys of other tasks.
        future = client.submit(_compare_corpus, name, pickle.dumps(task), live, pure=False)
        return lambda: _outcome(client, future)

    try:
        client.register_plugin(_JobPlugin(job), name=name)
        try:
            yield Pool(submit, lambda: max(sum(client.nthreads().values()), 1))
        finally:
            with suppress(Exception):  # the cluster may be gone
                client.unregister_worker_plugin(name)
    except ImportError as error:
        raise EquivalenceError(
            f"The scheduler and every worker need tokenizer-equivalence: {error}."
        ) from error
    except (KilledWorker, CancelledError, OSError) as error:
        raise EquivalenceError(f"The cluster could not finish the corpus: {error}") from error


def _outcome(client: Any, future: Any) -> TaskResult:
    """Dask would wait for ever on a cluster that has no worker."""
    while True:
        try:
            return future.result(timeout=_WAIT_FOR_WORKER_SECONDS)  # type: ignore[no-any-return]
        except TimeoutError:
            if future.done():
                raise
            if not client.nthreads():
                raise EquivalenceError(
                    f"The cluster has no worker after {_WAIT_FOR_WORKER_SECONDS} s. Start some with `dask worker`."
                ) from None
