"""What every flow shares: a run name, a time limit that holds if it hangs, an alert if it fails."""

import faulthandler
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import wraps
from inspect import signature

from cronsim import CronSim
from prefect import Flow, flow
from prefect.context import FlowRunContext
from prefect.runtime import flow_run

from currentcast.config.loading import load_region, locate
from currentcast.core.errors import CurrentcastError, InputError
from currentcast.core.files import redact
from currentcast.core.log import log
from currentcast.core.process import give_back_memory
from currentcast.store.partitions import forget_reads
from currentcast.tasks.monitor.failures import beat, tell, telling_failure
from currentcast.tasks.shared.context import to_hour

GRACE_S = 120
HOURLY = ("cycle", "waves")
OWN_PROCESS = threading.Event()  # set by a command whose process does nothing but run flows


def as_parameter(region_file: str) -> str:
    """A region's address as a flow parameter, which Prefect stores and shows."""
    address = locate(region_file)
    if redact(address) != address:
        raise InputError(f"{redact(address)}: Prefect would store this URL; give its secret apart")
    return address


def _run_name() -> str:
    parameters = flow_run.parameters
    try:
        region = load_region(parameters["region_file"]).name
    except CurrentcastError:
        region = "unknown region"  # the run itself reports why
    return f"{region} {flow_run.flow_name} {to_hour(parameters.get('at'))}Z"


def _overtaken(region_file: str, name: str) -> bool:
    """Whether this is a scheduled run that starts so late that the next is due as well."""
    context = FlowRunContext.get()
    run = context.flow_run if context else None
    if run and run.auto_scheduled and run.expected_start_time:
        with suppress(CurrentcastError):  # the run itself reports it
            cron = getattr(load_region(region_file).schedule, name)
            return next(CronSim(cron, run.expected_start_time.astimezone(UTC))) <= datetime.now(UTC)
    return False


@contextmanager
def _ended_if_hung(region_file: str, name: str, minutes: float) -> Iterator[None]:
    """Prefect's timeout cannot interrupt a call that hangs outside Python.

    A process that is the run's own may be ended, since the store is safe against that.
    """
    scheduled = flow_run.id is not None and os.environ.get("PREFECT__FLOW_RUN_ID") == flow_run.id
    if not (scheduled or OWN_PROCESS.is_set()) or sys.__stderr__ is None:
        yield
        return
    seconds, cause = 60 * minutes + GRACE_S, f"it hung past its limit of {minutes} minutes"
    last_word = threading.Timer(seconds - GRACE_S / 2, tell, (region_file, name, cause))
    last_word.daemon = True
    last_word.start()
    faulthandler.dump_traceback_later(seconds, exit=True, file=sys.__stderr__)
    try:
        yield
    finally:
        last_word.cancel()
        if not scheduled:  # whose process has still to end, whatever its threads wait for
            faulthandler.cancel_dump_traceback_later()


def region_flow[**P](name: str, *, minutes: int) -> Callable[[Callable[P, None]], Flow[P, None]]:
    def decorate(function: Callable[P, None]) -> Flow[P, None]:
        @wraps(function)
        def guarded(*args: P.args, **kwargs: P.kwargs) -> None:
            region_file = str(signature(function).bind(*args, **kwargs).arguments["region_file"])
            if _overtaken(region_file, name):
                log.info("this run is late, and a later one takes its place")
                return
            with _ended_if_hung(region_file, name, minutes), telling_failure(region_file, name):
                function(*args, **kwargs)
            if name in HOURLY:
                beat(region_file, name)
                forget_reads()
                give_back_memory()

        return flow(name=name, flow_run_name=_run_name, timeout_seconds=60 * minutes)(guarded)

    return decorate
