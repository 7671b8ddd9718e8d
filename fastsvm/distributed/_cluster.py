"""One fit's use of a Dask client: tasks on chosen workers, and a new attempt when one is lost.

Every task is pinned to a worker, or Dask would move shards to whichever is idle. So Dask cannot
recompute a lost worker's results either. That would repeat all of its rounds, where a new attempt
needs only one product.
"""

import asyncio
import concurrent.futures
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Self, TypeAlias, TypeVar
from weakref import WeakSet

from dask.base import is_dask_collection
from distributed import Client, Future, KilledWorker

T = TypeVar("T")

# A job yields futures whenever it needs their results, and is sent those. Many run side by side.
Job: TypeAlias = Generator[list[Future], list[Any], T]

ROLL_CALL_SECONDS = 0.5  # between two checks that the workers are still there
NO_WORKER_SECONDS = 60  # how long a cluster without workers may take to start one
# A fit that loses workers more often than this, and than it has workers, most likely kills them.
USUAL_LOSSES = 3


class WorkerLost(Exception):
    """One of the workers has gone, and the attempt with it."""


@contextmanager
def reporting_loss_of(name: str) -> Iterator[None]:
    """Dask only cancels a computation whose scattered inputs are lost."""
    try:
        yield
    except concurrent.futures.CancelledError as error:
        raise RuntimeError(
            f"Part of {name} is gone: it was held only by a worker that has been lost, and Dask "
            f"cannot compute it again. Build {name} from files, or from other tasks that can be "
            "repeated, rather than from scattered data."
        ) from error


class Cluster:
    """A context at whose end the workers hold nothing of the fit.

    Attributes
    ----------
    client
        Dask's.
    n_losses
        The attempts that have failed. The futures of those are released.
    """

    def __init__(self, client: Client) -> None:
        self.client, self.n_losses = client, 0
        self._futures: WeakSet[Future] = WeakSet()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._release()

    @cached_property
    def workers(self) -> list[str]:
        """The addresses of those that the present attempt uses."""
        while not (addresses := self._present()):
            # An adaptive cluster starts a worker only for a task, and keeps it for the result.
            self._summons = self.own(self.client.submit(int, pure=False))
            try:
                self._summons.result(NO_WORKER_SECONDS)
            except TimeoutError as error:
                message = f"The cluster has had no worker for {NO_WORKER_SECONDS} seconds."
                raise RuntimeError(message) from error
        return sorted(addresses)

    def submit(self, worker: str, function: Callable[..., object], *args: object) -> Future:
        return self.own(self.client.submit(function, *args, workers=[worker], pure=False))

    def submit_brief(self, worker: str, function: Callable[..., object], *args: object) -> Future:
        """For a task that takes no time, and so should not wait behind other problems' products."""
        future = self.client.submit(function, *args, workers=[worker], pure=False, priority=1)
        return self.own(future)

    def send(self, worker: str, value: object) -> Future:
        """Put data on a worker. As a task's argument, it would stay on the scheduler as well."""
        return self.own(self.client.scatter([value], workers=[worker], hash=False)[0])

    def own(self, future: Future) -> Future:
        """See that the future is released, even if a traceback keeps a reference to it."""
        self._futures.add(future)
        return future

    def compute(self, data: Any, name: str) -> Any:
        """A Dask collection's value in this process. Anything else is returned as it is."""
        if not is_dask_collection(data):
            return data
        _ = self.workers  # or Dask would wait for ever for one
        with reporting_loss_of(name):
            return self.own(self.client.compute(data)).result()

    def least_memory(self) -> float:
        """The bytes that the smallest worker may use."""
        workers = self.client.scheduler_info(n_workers=-1)["workers"].values()
        return min((worker["memory_limit"] or float("inf") for worker in workers), default=0)

    def persevere(self, attempt: Callable[[], T]) -> T:
        """Call `attempt`, and again on the remaining workers whenever one is lost."""
        while True:
            try:
                return attempt()
            except Exception as error:
                if not self._is_loss(error):
                    raise
                self._release()
                self.n_losses += 1
                if self.n_losses > max(USUAL_LOSSES, len(self.workers)):
                    raise RuntimeError(
                        f"The fit has lost a worker {self.n_losses} times. If their logs show that "
                        "they ran out of memory, add workers or lower cache_size."
                    ) from error
                del self.workers

    def run(self, jobs: Iterable[Job[None]]) -> None:
        """Resume each job whenever its results have arrived, until all have ended."""
        waiting: dict[concurrent.futures.Future[list[Any]], Job[None]] = {}

        def resume(job: Job[None], results: Any) -> None:
            try:
                futures = job.send(results)
            except StopIteration:
                return
            loop = self.client.loop.asyncio_loop
            waiting[asyncio.run_coroutine_threadsafe(self._gather(futures), loop)] = job

        for job in jobs:
            resume(job, None)
        while waiting:
            done, _ = concurrent.futures.wait(waiting, ROLL_CALL_SECONDS, "FIRST_COMPLETED")
            if not done and self._is_worker_missing():
                raise WorkerLost
            for arrival in done:
                resume(waiting.pop(arrival), arrival.result())

    def results(self, futures: list[Future]) -> list[Any]:
        """As Dask's `gather`, which would wait for ever for a task that is pinned to no one."""
        results = []

        def job() -> Job[None]:
            results.extend((yield futures))

        self.run([job()])
        return results

    async def _gather(self, futures: list[Future]) -> list[Any]:
        return list(await self.client.gather(futures, asynchronous=True))

    def _is_worker_missing(self) -> bool:
        return not self._present() >= set(self.workers)

    def _present(self) -> set[str]:
        if self.client.status != "running":
            raise RuntimeError("The Dask client is closed, or has lost its scheduler.")
        return set(self.client.nthreads())

    def _is_loss(self, error: Exception) -> bool:
        if isinstance(error, WorkerLost | concurrent.futures.CancelledError | KilledWorker):
            return True
        if not isinstance(error, OSError | KeyError):  # which sending to a lost worker raises
            return False
        time.sleep(ROLL_CALL_SECONDS)  # a broken connection can show before the scheduler knows
        return self._is_worker_missing()

    def _release(self) -> None:
        for future in list(self._futures):
            future.release()
        self._futures.clear()
