"""Bring the two complete maps of the currents up to date: `filled`, and then `analysis`."""

from functools import partial

from currentcast.core.log import log
from currentcast.tasks.fill.analysis import update_analysis
from currentcast.tasks.fill.filled import update_filled
from currentcast.tasks.shared.context import StageContext


def fill(context: StageContext) -> None:
    """Bring `filled` and `analysis` up to date with all that is stored."""
    for name, update in (("filled", update_filled), ("analysis", update_analysis)):
        days = context.inputs.transact(partial(update, context))
        log.info(f"{name}: {days} days brought up to date")
