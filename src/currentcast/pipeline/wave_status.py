"""How fresh the buoys and the wave estimate are, from the manifest alone."""

import numpy as np

from currentcast.moment import Moment
from currentcast.monitor.findings import Finding
from currentcast.monitor.waves import check_waves
from currentcast.store.hours import last_hour, newest_hour
from currentcast.store.manifest import Snapshot

BUOY_MEMORY = np.timedelta64(60, "D")  # a buoy silent for longer has left the network


def wave_findings(moment: Moment, snapshot: Snapshot) -> list[Finding]:
    """Nothing in a region without waves, or in a backfill, which replays only the currents."""
    settings, at = moment.region.waves, moment.key
    if settings is None or moment.replay:
        return []
    days = snapshot.entries("buoys", str(moment.at - BUOY_MEMORY)[:10], at[:10])
    buoys = {
        name: time
        for day, entry in days.items()
        for name, hours in entry["hours"].items()
        if (time := last_hour(hours, day, at))
    }
    return check_waves(buoys, newest_hour(snapshot, "waves", at), moment.at, settings.silent_hours)
