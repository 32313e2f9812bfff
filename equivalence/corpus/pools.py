"""Where tasks run: on this machine's cores, or on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Thread
from typing import NamedTuple

from equivalence.corpus.tasks import Part
from equivalence.corpus.worker import Job, TaskResult, WorkerPool
from equivalence.run.sessions import Sessions
from equivalence.subjects import current_group


class Pool(NamedTuple):
    # Starts a task for the subjects of those numbers, and gives the function that waits for its outcome.
    submit: Callable[[Sequence[Part], Sequence[int]], Callable[[], TaskResult]]
    # How many tasks can run at once, now.
    width: Callable[[], int]


@contextmanager
def local_pool(job: Job, loaded: Sessions, workers: int) -> Iterator[Pool]:
    """A pool on this machine. It uses threads, since subjects are processes and the fast path releases the GIL."""
    pool = WorkerPool(job, loaded)
    processes = current_group()
    threads = ThreadPoolExecutor(workers, "equivalence-corpus", processes.adopt_thread)

    def finish() -> None:
        threads.shutdown(cancel_futures=True)
        pool.close()

    try:
        yield Pool(lambda task, live: threads.submit(pool.run, task, live).result, lambda: workers)
    except BaseException:
        threads.shutdown(wait=False, cancel_futures=True)
        processes.stop()
        # A function cannot be stopped, and is not worth waiting for.
        Thread(target=finish, daemon=True).start()
        raise
    finish()
