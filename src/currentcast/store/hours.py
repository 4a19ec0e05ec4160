"""Which hours have data, from the manifest alone."""

from currentcast.store.manifest import Snapshot


def last_hour(hours: list[int], day: str, at: str) -> str | None:
    """The last of a day's hours that is not after `at`."""
    return max((key for hour in hours if (key := f"{day}T{hour:02d}") <= at), default=None)


def newest_hour(snapshot: Snapshot, product: str, at: str) -> str | None:
    """The last hour of `waves`, or of `totals` with a vector that passed quality control."""
    days = snapshot.backwards(product, at[:10])
    return next(filter(None, (last_hour(entry["hours"], day, at) for day, entry in days)), None)
