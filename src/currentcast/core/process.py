"""Set-up of the processes that are ours alone: commands, workers and the embedded server."""

import atexit
import gc
import os
import threading
import time
lazy import ctypes

# Dask has the cores. BLAS threads gain little here, and halve the speed of two jobs side by side.
ONE_BLAS_THREAD = frozendict(OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")


def collect_seldom() -> None:
    """Imports make a great many lasting objects, which the collector would walk again and again."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def give_back_memory() -> None:
    """The GNU C library keeps what threads have freed, so a long-lived process would creep up."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def become_helper() -> None:
    """End this process when its parent is killed, so that it holds no lock and no memory."""

    def watch(parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    collect_seldom()
    threading.Thread(target=watch, args=(os.getppid(),), daemon=True).start()
