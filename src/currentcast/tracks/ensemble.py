"""Members: a forecast, plus and minus the error fields of earlier ones, sized by its `radius90`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from currentcast.core.arrays import Floats, Mask, Vectors
from currentcast.core.errors import InputError
from currentcast.core.timesteps import HORIZON_HOURS
from currentcast.tracks.errors import FIELDS, MOVE_KM, SPAN_HOURS, ErrorFields

MEMBERS = 4 * FIELDS  # each past forecast's errors, moved and not, with both signs
MOST_MEMBERS = 1000
# A month at one place has too few spells of weather to tell the errors' main direction well, so
# fields that cannot be moved far are turned both ways. At 45° no direction is left.
TURN_DEGREES, SHORT_RECORD_TURN_DEGREES = 30, 45
SHORT_RECORD_WIDENING = 0.3  # a few days hold too little of the weather to come


def check_members(members: int, least: int = 2) -> None:
    if not least <= members <= MOST_MEMBERS:
        raise InputError(f"the members must number {least} to {MOST_MEMBERS}, not {members}")


@dataclass(frozen=True)
class Ensemble:
    """The same inputs always give the same members, and their mean is the forecast."""

    errors: ErrorFields
    mixing: Vectors  # (member, field)

    @classmethod
    def of(cls, errors: ErrorFields, members: int = MEMBERS) -> Self:
        """Members come in opposite pairs. Of an odd number, the first is the forecast itself."""
        fields, pair = errors.issues.size, np.arange(members // 2)
        share = min(1, np.ptp(errors.issues) / (SPAN_HOURS / 2))
        turn = TURN_DEGREES * (1 - errors.moved_km / MOVE_KM)
        turn = np.radians(share * turn + (1 - share) * SHORT_RECORD_TURN_DEGREES)
        # A few pairs take fields that lie far apart in time.
        field = pair * fields // pair.size if pair.size < fields else pair % fields
        mixing = np.zeros((pair.size, fields), complex)
        mixing[pair, field] = 1
        rng, later = np.random.default_rng(0), pair[fields:]  # which mix two fields
        angle = rng.uniform(0, np.pi, later.size)
        other = (field[later] + rng.integers(1, fields, later.size)) % fields
        mixing[later, field[later]], mixing[later, other] = np.cos(angle), np.sin(angle)
        mixing *= np.exp(1j * turn * (-1) ** pair)[:, None]
        mixing *= 1 + SHORT_RECORD_WIDENING * (1 - share) ** 2
        pairs = np.stack([mixing, -mixing], axis=1).reshape(-1, fields)
        return cls(errors, np.vstack([np.zeros((members % 2, fields)), pairs]).astype(np.complex64))

    def ahead(
        self, lead: int, forecast: Vectors, radius: Floats, out: Vectors | None = None
    ) -> Vectors:
        """The members (member, cell) at one lead, from its forecast and `radius90` by cell."""
        members, odd = len(self.mixing), len(self.mixing) % 2
        out = np.empty((members, forecast.size), np.complex64) if out is None else out
        departures = self._pairs @ (self.errors.at(lead) * radius)
        out[:odd] = forecast
        np.add(forecast, departures, out=out[odd::2])
        np.subtract(forecast, departures, out=out[odd + 1 :: 2])
        return out

    @cached_property
    def _pairs(self) -> csr_array:
        """The mixing of the first member of each pair."""
        return csr_array(self.mixing[len(self.mixing) % 2 :: 2])

    def behind(self, age: int, currents: Vectors, radius: Floats, measured: Mask) -> Vectors:
        """The members `age` hours before the issue.

        The error of a filled value lasts, as a forecast's does. That of a measured one is taken
        to be as at the first lead, and new each hour.
        """
        order = np.random.default_rng(age).permutation(self.errors.issues.size)
        noise = self.mixing[:, order] @ self.errors.at(1)
        lasting = self.mixing @ self.errors.at(min(age + 1, HORIZON_HOURS))
        return currents + radius * np.where(measured, noise, lasting)
