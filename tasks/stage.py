"""What every stage's task shares: retries, a time limit, and ways to tell the operator."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from prefect import Task, get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.context import FlowRunContext
from threadpoolctl import threadpool_limits

from currentcast.core.errors import InputError, NotEnoughData
from currentcast.core.progress import console

P = ParamSpec("P")
R = TypeVar("R")
RETRY_DELAYS_S: list[float] = [5, 30]


def _may_pass(_task: Any, _run: Any, state: Any) -> bool:
    return not isinstance(state.data, InputError | NotEnoughData | TimeoutError)


def stage(*, minutes: int) -> Callable[[Callable[P, R]], Task[P, R]]:
    """A task that is tried again after a failure that may pass. All stages are safe to repeat."""

    def decorate(function: Callable[P, R]) -> Task[P, R]:
        @wraps(function)
        def on_one_thread(*args: P.args, **kwargs: P.kwargs) -> R:
            # Dask has the cores. BLAS threads gain little on these sizes, and halve the speed
            # of a machine that runs two jobs.
            with threadpool_limits(1, "blas"):
                return function(*args, **kwargs)

        return task(
            cache_policy=NO_CACHE,
            persist_result=False,
            retries=len(RETRY_DELAYS_S),
            retry_delay_seconds=RETRY_DELAYS_S,
            retry_condition_fn=_may_pass,
            timeout_seconds=60 * minutes,
        )(on_one_thread)

    return decorate


def in_flow() -> bool:
    """Whether Prefect is running this, so that there is a server to talk to."""
    return FlowRunContext.get() is not None


def tell(message: str, *, warning: bool = False) -> None:
    """Log to the flow run, or print for a command."""
    if in_flow():
        (get_run_logger().warning if warning else get_run_logger().info)("%s", message)
    elif warning:
        console.print(f"warning: {message}", style="yellow")
    else:
        print(message, flush=True)
