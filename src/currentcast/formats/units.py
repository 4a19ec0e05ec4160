"""Units as people write them, and speeds that cannot be real."""

import re
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
lazy import cf_units

from currentcast.core.errors import InputError

# Spellings that UDUNITS lacks or takes for something else (to it, "kt" is a kilotonne).
_SPELLINGS = {
    r"kts?|kn|knots?": "knot",
    r"mp/?h": "mile/hour",
    r"kph|kmh|km/?hr?": "km/hour",
    r"(c|m|)m(ps|/?[ .]?s(ec)?-1|s)": r"\1m/s",
}
NO_ESTIMATE_M_S = 9.98
"""An error from here up is SeaSonde's 999 cm/s, which means that there is no estimate."""

# Nines, with any number of decimals, and the ends of 16-bit integers.
_FILLS = np.array(
    [9.99, 9.999, 32767, 32768, *(10.0**n - 0.1**k for n in range(2, 7) for k in range(4))]
)
# A speed that nine values in ten stay below anywhere on Earth, and one that none reaches.
_USUAL = {"current": 5.0, "wind": 45.0}
_IMPOSSIBLE = {"current": 50.0, "wind": 150.0}


@lru_cache(maxsize=256)
def factor(unit: str, target: str) -> float | None:
    """What to multiply by to get from one unit to another; None if they are not alike."""
    unit = unit.lower().translate(str.maketrans("⁻¹−·_", "-1-  ")).strip()
    unit = re.sub(r"(\^|\*\*)[{(]?(-\d)[})]?", r"\2", unit)
    for pattern, spelling in _SPELLINGS.items():
        if match := re.fullmatch(pattern, unit):
            unit = match.expand(spelling)
    if not unit or unit == target.lower():
        return 1.0 if unit else None
    try:
        with cf_units.suppress_errors():
            given = cf_units.Unit(unit)
            ratio = given / cf_units.Unit(target)  # UDUNITS would also convert s/m to m/s
            return float(given.convert(1.0, target)) if ratio.is_dimensionless() else None
    except ValueError:
        return None


def speed_factor(stated: str | None, setting: str | None) -> float:
    """The factor to m/s, from the file's unit, else from the speed_unit setting, else 1."""
    for unit in (stated, setting):
        if unit and (found := factor(unit, "m/s")):
            return found
    if setting:
        raise InputError(f"speed_unit = '{setting}' is not a unit of speed, such as 'cm/s'")
    if stated:
        raise InputError(f"'{stated}' is not a known unit of speed; set speed_unit, e.g. 'cm/s'")
    return 1.0


def to_speed(values: NDArray, scale: float, medium: str) -> NDArray[np.float32]:
    """Scale to m/s, with NaN for the fill values that a file uses without declaring them."""
    with np.errstate(over="ignore", invalid="ignore"):
        speed = np.asarray(values * scale, np.float32)
    odd = np.abs(speed) > _USUAL[medium]
    if odd.any():
        size = np.abs(np.asarray(values)[odd].astype(float))
        filled = (size * scale > 1e4) | np.isin(
            np.minimum(size, 1e9).astype(np.float32), _FILLS.astype(np.float32)
        )
        speed[odd] = np.where(filled, np.nan, speed[odd])
    return speed


def plausible(vectors: NDArray, medium: str, *, unit_stated: bool = False) -> NDArray:
    """Refuse speeds that are in another unit than assumed; blank the few that cannot be real."""
    speed = np.abs(vectors)
    fast = speed > _USUAL[medium] * (2 if unit_stated else 1)  # a hurricane, or a tidal race
    if not fast.any():
        return vectors
    if fast.sum() > max(0.1 * np.isfinite(speed).sum(), min(2, np.isfinite(speed).sum() - 1)):
        raise InputError(
            f"{medium} speeds of {np.median(speed[fast]):.3g} m/s are impossible; "
            "state the unit in the file, or set speed_unit (e.g. 'cm/s')"
        )
    return np.where(speed > _IMPOSSIBLE[medium], np.nan * (1 + 1j), vectors).astype(vectors.dtype)


def from_polar(speed: NDArray, degrees: NDArray, sense: str) -> NDArray[np.complex64]:
    """East + i north, from a speed and the direction that the flow goes "to" or comes "from"."""
    degrees = np.where(np.abs(degrees) <= 360, degrees, np.nan)
    angle = np.radians(np.where(speed == 0, 0, degrees))  # a calm needs no direction
    sign = -1 if sense == "from" else 1
    return (sign * speed * (np.sin(angle) + 1j * np.cos(angle))).astype(np.complex64)


def stated_sense(description: str) -> str | None:
    """Whether a direction's name says "from" or "to"; "from true north" says neither."""
    words = re.sub(r"from (true |magnetic )?n(orth)?\b", "", description.lower().replace("_", " "))
    if found := re.search(r"\b(from|to|towards?)\b", words):
        return "from" if found[1] == "from" else "to"
    return None
