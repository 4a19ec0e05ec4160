"""Where Dask runs: in this process, on this machine's cores, or on the region's cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import dask
from dask.callbacks import Callback
from dask.local import get_async
from dask.system import CPU_COUNT

from currentcast.config import Dask
from currentcast.core.errors import CurrentcastError
from currentcast.core.files import redact
from currentcast.core.process import become_helper
from currentcast.core.progress import progress

T = TypeVar("T")
# Starting worker processes costs about this much, so smaller jobs stay in the caller's.
WORTH_PROCESSES_S = 5
_WORKER_ENVIRONMENT = {
    **{f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")},
    # Left alone, loky takes the cache of partitions for a leak and restarts the worker.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1500000000",
}


@contextmanager
def scheduler(settings: Dask, *, seconds: float) -> Iterator[dict[str, Any]]:
    """Dask configuration for a job that would take about `seconds` on one core."""
    workers = settings.workers or CPU_COUNT
    if settings.address:
        from distributed import Client

        try:
            client = Client(settings.address, set_as_default=False, timeout=20)
        except OSError:
            address = redact(settings.address)
            raise CurrentcastError(f"no Dask scheduler answers at {address}") from None
        with client:
            yield {"scheduler": client}
    elif seconds < WORTH_PROCESSES_S or workers == 1:
        yield {"scheduler": "synchronous"}
    else:
        # Unlike multiprocessing, loky does not run the user's script again in each worker.
        from loky import get_reusable_executor

        pool = get_reusable_executor(
            workers, timeout=30, env=_WORKER_ENVIRONMENT, initializer=become_helper
        )
        # Twice as many tasks out as workers, so that none waits while its result is collected.
        yield {"scheduler": partial(get_async, pool.submit, 2 * workers)}


def spread[T](
    jobs: Sequence[Callable[[], T]], settings: Dask, *, seconds: float, label: str
) -> list[T]:
    """Run picklable jobs as Dask tasks and return their results in order."""
    if not jobs:
        return []
    tasks = [dask.delayed(job, name=label.replace(" ", "-"), pure=False)() for job in jobs]
    seconds *= len(jobs) > 1
    with scheduler(settings, seconds=seconds) as config, progress(label, len(jobs)) as advance:
        where = config["scheduler"]
        if not settings.address:
            counter = Callback(posttask=lambda *_: advance())._callback
            return list(dask.compute(*tasks, scheduler=where, callbacks=[counter]))
        from distributed import as_completed

        futures = where.compute(tasks)
        for _ in as_completed(futures, loop=where.loop):
            advance()
        return where.gather(futures)
