"""What the gates found wrong with the inputs, and what the operator accepted all the same."""

import numpy as np

from currentcast.records.base import OptionalTime, Record, Time


class Spell(Record):
    """A stretch of one input with one fault. Its times are hours, or runs' reference times."""

    fault: str
    figures: str
    since: Time  # when it seems to have begun
    found: Time  # the hour that gave it away
    aside: OptionalTime = None  # from when the data are set aside; None while it is only a doubt
    over: OptionalTime = None  # the first hour that was sound again
    usual: float = 0  # the share of the region that the input covered before

    def as_before(self, time: np.datetime64) -> Spell:
        """As it stood before an hour was judged."""
        later = [name for name in ("aside", "over") if (getattr(self, name) or time) >= time]
        return self.but(**dict.fromkeys(later))


class Accepted(Record):
    """A stretch that the operator says is real."""

    fault: str
    since: Time
    until: Time
