"""Retraining."""

from datetime import datetime
from functools import partial

from currentcast.core.progress import progress
from currentcast.moment import Moment
from currentcast.pipeline.drifting import update_signs
from currentcast.pipeline.retraining import retrain
from currentcast.store.registry import CURRENTS
from currentcast.tasks.artifacts import show_table
from currentcast.tasks.stage import stage, tell


@stage(minutes=6 * 60)
def train(region_file: str, at: datetime | None = None) -> None:
    """The first model promotes itself; each later one has to win its trial."""
    moment = Moment.of(region_file, at)
    with progress("train"):
        decision = retrain(moment)
        moment.outputs.transact(partial(update_signs, moment))  # so that no cycle waits for it
    if decision is None:
        tell("nothing has changed since the last training")
        return
    tell(f"model {decision['model']} {decision['action']}: {decision['reason']}")
    model = moment.outputs.snapshot().get(CURRENTS.product, decision["model"]) or {}
    if match := model.get("pattern_correlation"):
        span = f"{match['min']:.3f} to {match['max']:.3f}"
        tell(
            f"complex correlation between the patterns of the current SOM and the joint SOM: {span}"
        )
    show_table(moment.region, "promotion", "Promotion decision", lambda: [decision])
