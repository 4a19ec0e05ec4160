"""What the gates found wrong with the inputs, and what the operator accepted all the same."""

from typing import Literal

import numpy as np

from currentcast.records.base import OptionalTime, Record, Time

# A spell is one of hours, of runs' reference times, or of files that contradict what they replace.
type Scope = Literal["hours", "runs", "revisions"]


class Spell(Record):
    """A stretch of one input with one fault."""

    fault: str
    figures: str
    since: Time  # when it seems to have begun
    found: Time  # the hour or run that gave it away
    aside: OptionalTime = None  # from when the data are set aside; None while it is only a doubt
    over: OptionalTime = None  # the first hour or run that was sound again
    scope: Scope = "hours"
    site: str = ""
    file: str = ""  # the one that gave it away
    usual: float = 0  # the share of the region that the input covered before

    def as_before(self, time: np.datetime64) -> Spell:
        """As it stood before an hour was judged."""
        later = [name for name in ("aside", "over") if (getattr(self, name) or time) >= time]
        return self.but(**dict.fromkeys(later))


class Accepted(Record):
    """A stretch in which the operator says that what looks like a fault is real."""

    fault: str
    since: Time
    until: Time
    site: str = ""


class Gate(Record):
    """The gate of one source of files."""

    unjudged: OptionalTime = None  # the first hour or run that has changed since it was judged
    revision: int = 0  # makes a judgement conflict with any input that it did not see
    spells: list[Spell] = []
    accepted: list[Accepted] = []
