"""What every stage's Prefect task shares: retries, a time limit, and the flow run's log."""

import logging
from collections.abc import Callable
from functools import wraps
from typing import Any

from prefect import Task, get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.context import FlowRunContext
from threadpoolctl import threadpool_limits

from currentcast.core.errors import DamagedError, InputError, NotEnoughData
from currentcast.core.log import log

RETRY_DELAYS_S: list[float] = [5, 30]


def _may_pass(_task: Any, _run: Any, state: Any) -> bool:
    return not isinstance(state.data, InputError | DamagedError | NotEnoughData | TimeoutError)


def stage_task(*, minutes: int) -> Callable[[Callable[..., Any]], Task]:
    """A task that is tried again after a failure that may pass. All stages are safe to repeat."""

    def decorate(function: Callable[..., Any]) -> Task:
        @wraps(function)
        def on_one_thread(*args: Any, **kwargs: Any) -> Any:
            with threadpool_limits(1, "blas"):  # as in a command, which sets ONE_BLAS_THREAD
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


class _RunLog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if in_flow():
            get_run_logger().log(record.levelno, "%s", record.getMessage())


log.addHandler(_RunLog())
log.propagate = False  # or Prefect's console would show each message twice
