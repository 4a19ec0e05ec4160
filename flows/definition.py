"""What every flow shares: a readable run name, and a time limit that holds even if it hangs."""

import faulthandler
import os
import sys
from collections.abc import Callable
from functools import wraps

from prefect import Flow, flow
from prefect.runtime import flow_run

from currentcast.config.loading import load_region, locate
from currentcast.core.errors import CurrentcastError, InputError
from currentcast.core.files import redact
from currentcast.tasks.shared.context import to_hour

GRACE_S = 120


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


def region_flow[**P](name: str, *, minutes: int) -> Callable[[Callable[P, None]], Flow[P, None]]:
    def decorate(function: Callable[P, None]) -> Flow[P, None]:
        @wraps(function)
        def guarded(*args: P.args, **kwargs: P.kwargs) -> None:
            # Prefect's timeout cannot interrupt a call that hangs outside Python. A scheduled run
            # has a process of its own, which may be ended: the store is safe against that.
            if os.environ.get("PREFECT__FLOW_RUN_ID") == flow_run.id and sys.__stderr__:
                faulthandler.dump_traceback_later(
                    60 * minutes + GRACE_S, exit=True, file=sys.__stderr__
                )
            function(*args, **kwargs)

        return flow(name=name, flow_run_name=_run_name, timeout_seconds=60 * minutes)(guarded)

    return decorate
