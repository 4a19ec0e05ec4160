"""Where Dask runs: in this process, on this machine's cores, or on the region's cluster."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any
from uuid import uuid4

from pydantic import Field
lazy import dask
lazy from dask.local import get_async
lazy from dask.system import CPU_COUNT
lazy from distributed import Client, as_completed
lazy from loky import get_reusable_executor

from currentcast.core.errors import CurrentcastError
from currentcast.core.files import redact
from currentcast.core.process import ONE_BLAS_THREAD, become_helper
from currentcast.core.settings import SettingsTable
lazy from currentcast.core.progress import progress

# Starting worker processes costs about this much, so smaller jobs stay in the caller's.
WORTH_PROCESSES_S = 5
WORTH_THREADS_S = 0.5  # they start at once, but gain only where arrays or files are worked on
_WORKER_ENVIRONMENT = {
    **ONE_BLAS_THREAD,
    "OMP_NUM_THREADS": "1",
    # Left alone, loky takes the cache of partitions for a leak and restarts the worker.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1500000000",
}


class Dask(SettingsTable):
    address: str | None = Field(default=None, description="A scheduler. Default: this machine.")
    workers: int | None = Field(
        default=None,
        ge=1,
        description="Processes for large jobs on this machine. Default: one a core.",
    )

    @property
    def processes(self) -> int:
        return self.workers or CPU_COUNT


@contextmanager
def scheduler(settings: Dask, *, seconds: float) -> Iterator[Any]:
    """The Dask scheduler for a job that would take about `seconds` on one core."""
    if settings.address:
        try:
            client = Client(settings.address, set_as_default=False, timeout=20)
        except OSError:
            address = redact(settings.address)
            raise CurrentcastError(f"no Dask scheduler answers at {address}") from None
        with client:
            yield client
    elif seconds < WORTH_THREADS_S or settings.processes == 1:
        yield "synchronous"
    elif seconds < WORTH_PROCESSES_S:
        with ThreadPoolExecutor(settings.processes) as threads:
            yield partial(get_async, threads.submit, settings.processes)
    else:
        # Unlike multiprocessing, loky does not run the user's script again in each worker.
        pool = get_reusable_executor(
            settings.processes, timeout=30, env=_WORKER_ENVIRONMENT, initializer=become_helper
        )
        # Twice as many tasks out as workers, so that none waits while its result is collected.
        yield partial(get_async, pool.submit, 2 * settings.processes)


def run_jobs[T](
    jobs: Sequence[Callable[[], T]], settings: Dask, *, seconds: float, label: str
) -> list[T]:
    """Run picklable jobs as Dask tasks and return their results in order."""
    if not jobs:
        return []
    name = label.replace(" ", "_")  # as Dask's dashboard and log show it
    tasks = [dask.delayed(job, pure=False)(dask_key_name=f"{name}-{uuid4()}") for job in jobs]
    seconds *= len(jobs) > 1
    with scheduler(settings, seconds=seconds) as where, progress(label, len(jobs)) as advance:
        if not settings.address:
            # Given to this call alone, since a Callback would be global.
            after_each = (None, None, None, lambda *_: advance(), None)
            return list(dask.compute(*tasks, scheduler=where, callbacks=[after_each]))
        futures = where.compute(tasks)
        for _ in as_completed(futures, loop=where.loop):
            advance()
        return where.gather(futures)
