"""Retraining."""

from datetime import datetime

from currentcast.moment import Moment
from currentcast.pipeline.retraining import retrain
from currentcast.progress import progress
from currentcast.store.registry import CURRENTS
from currentcast.tasks.artifacts import show_table
from currentcast.tasks.stage import stage, tell


@stage(minutes=6 * 60)
def train(region_file: str, at: datetime | None = None) -> None:
    """The first model promotes itself; each later one has to win its trial."""
    moment = Moment.of(region_file, at)
    with progress("train"):
        decision = retrain(moment)
    if decision is None:
        tell("nothing has changed since the last training")
        return
    tell(f"model {decision['model']} {decision['action']}: {decision['reason']}")
    model = moment.outputs.snapshot().get(CURRENTS.product, decision["model"]) or {}
    if correlations := model.get("pattern_correlation"):
        tell(f"complex correlation of the current and joint SOM patterns: {_range(correlations)}")
    show_table(moment.region, "promotion", "Promotion decision", lambda: [decision])


def _range(correlations: list[float]) -> str:
    return f"{min(correlations):.3f} to {max(correlations):.3f}"
