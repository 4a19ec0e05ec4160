"""Score the forecasts as they were issued, once their measurements arrive."""

from datetime import datetime
from functools import partial

from currentcast.core.timesteps import HOUR
from currentcast.moment import Moment
from currentcast.pipeline.scoring import update_recent, update_scores
from currentcast.store.scores import recent_scores
from currentcast.tasks.artifacts import show_table
from currentcast.tasks.stage import in_flow, stage, tell
from currentcast.verify.summary import summary_tables


@stage(minutes=6 * 60)
def verify(region_file: str, at: datetime | None = None, whole_days: bool = False) -> None:
    """With `whole_days`, wait for a day to end, so that only one cycle a day has work."""
    moment = Moment.of(region_file, at)
    store = moment.outputs
    wait = whole_days and bool(store.snapshot().shards("scores"))
    until = moment.at.astype("M8[D]") - HOUR if wait else moment.at
    periods = store.transact(partial(update_scores, moment, until))
    store.transact(update_recent)
    tell(f"scores: {periods} days of forecasts brought up to date")
    if in_flow() and (periods or not whole_days) and (sums := recent_scores(store.snapshot())):
        for title, rows in list(summary_tables(sums).items())[-1:]:
            show_table(moment.region, "scores", title, rows.copy)
