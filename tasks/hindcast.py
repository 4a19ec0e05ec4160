"""A hindcast, with its file and its skill pages."""

from contextlib import ExitStack
from datetime import datetime

from currentcast.core.errors import InputError
from currentcast.core.files import redact
from currentcast.formats.export.hindcast import hindcast_writer
from currentcast.formats.export.writing import draft_of
from currentcast.moment import Moment
from currentcast.pipeline.hindcasting import Hindcast, run_hindcast
from currentcast.pipeline.publishing import INDEX, write_site
from currentcast.tasks.stage import stage, tell


@stage(minutes=12 * 60)
def hindcast(
    region_file: str, train_end: datetime, every: int = 6, to: str | None = None
) -> Hindcast:
    """Train before `train_end` and score what follows. The registry and `scores` are left alone."""
    from currentcast.report.site import build_skill_site

    moment = Moment.of(region_file, train_end)
    region = moment.region
    if to and not to.lower().endswith(".nc"):
        raise InputError(f"{redact(to)}: a hindcast is written as NetCDF, so end the name in .nc")
    attributes = {
        "region": region.name,
        "simulated": int(region.simulated),
        "train_end": moment.key,
    }
    with ExitStack() as stack:
        keep = None
        if to:
            draft = stack.enter_context(draft_of(to, ".nc"))
            keep = stack.enter_context(hindcast_writer(draft, attributes))
        result = run_hindcast(moment, every, keep)
        attributes["perfect_forecast_of"] = " ".join(result.perfect) or "nothing"
    for product in result.perfect:
        tell(f"the {product} has no reference time, so it stands in for a perfect forecast")
    write_site(moment.inputs, "hindcast", build_skill_site(region, result))
    tell(f"skill pages: {redact(moment.inputs.url)}/hindcast/{INDEX}")
    return result
