"""Run stages as a graph: each as soon as those that it follows have ended, or are overdue."""

import threading
from collections.abc import Callable, Mapping, Sequence
from contextvars import copy_context
from dataclasses import dataclass, field
from typing import Any

from prefect import State, Task, allow_failure

from currentcast.core.errors import StoreError
from currentcast.tasks.shared.context import StageContext
from currentcast.tasks.shared.damage import noting_damage

# A stage that takes longer is left behind, so that a forecast and the alerts still go out in time.
OVERDUE_S = 45 * 60


@dataclass(frozen=True, eq=False)
class Step:
    task: Task
    after: Sequence[Step] = ()
    options: Mapping[str, Any] = field(default_factory=dict)
    when: Callable[[StageContext], bool] = lambda _: True
    optional: bool = False  # it is left out once another has failed


def run_graph(context: StageContext, steps: Sequence[Step]) -> None:
    """A stage that fails fails the run, but only at the end.

    A forecast from older data, an alert and a current site matter most when something is broken.
    """
    failures: list[BaseException] = []
    states: dict[Step, list[State]] = {}  # of each step's task, or of those before one left out
    store_lost = threading.Event()

    def call(step: Step) -> None:
        try:
            if step.when(context):
                upstream = [allow_failure(state) for state in states[step]]
                with noting_damage(context):
                    state = step.task(context, **step.options, wait_for=upstream, return_state=True)
                    states[step] = [state]
                    state.result()
        except Exception as error:
            failures.append(error)
            try:
                context.outputs.snapshot()
            except StoreError:  # without the store no later stage can work either
                store_lost.set()

    def supervise(step: Step) -> None:
        for earlier in step.after:
            supervisors[earlier].join()
        states[step] = [state for earlier in step.after for state in states[earlier]]
        if not (store_lost.is_set() or (step.optional and failures)):
            (worker := _started(call, step)).join(OVERDUE_S)
            if worker.is_alive():
                failures.append(
                    TimeoutError(f"{step.task.name} hung for {OVERDUE_S / 60:g} minutes")
                )

    supervisors: dict[Step, threading.Thread] = {}
    for step in steps:
        supervisors[step] = _started(supervise, step)
    for supervisor in supervisors.values():
        supervisor.join()
    if failures:
        raise failures[0]


def _started(work: Callable[[Step], None], step: Step) -> threading.Thread:
    """In a daemon thread: Prefect's own task runners wait for a hung task when the flow ends."""
    thread = threading.Thread(target=copy_context().run, args=(work, step), daemon=True)
    thread.start()
    return thread
