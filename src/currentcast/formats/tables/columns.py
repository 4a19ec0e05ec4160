"""What the headings of a table mean."""

import re
from typing import NamedTuple

from currentcast.formats.units import factor

_WATER = r"(?:surface)?(?:sea)?(?:water|currents?|cur|curr|ocean)?"
_VELOCITY = r"(?:vel|velocity|comp|component|speed)?"
_SENSE = r"(?:to|toward|towards|from)?"

# Tried in order, on the heading in lower case without unit, spaces or punctuation.
_NAMES = {
    "reference_time": r"(forecast)?ref(erence)?time|run(time)?|(issue|init|analysis|base)time",
    "time": r"(valid|obs|observation)?(date)?(and)?time(stamp)?",
    "date": r"date",
    "year": r"year|yr|yy|yyyy",
    "month": r"month|mon|mo",
    "day": r"day|dy|dd",
    "hour": r"hour|hr|hh",
    "minute": r"minute|min|mn",
    "lat": r"lat|latitude|latd",
    "lon": r"lon|long|lng|longitude|lond",
    "depth": r"depth|deph",
    "station": r"(station|buoy)(id|name|code)?",
    "u10": rf"u10m?|10u|uas|uwnd|wspu|windu(10)?|u(10)?wind|east(ward)?wind|windeast{_VELOCITY}",
    "v10": rf"v10m?|10v|vas|vwnd|wspv|windv(10)?|v(10)?wind|north(ward)?wind|windnorth{_VELOCITY}",
    "u": rf"{_WATER}{_VELOCITY}(u|east|eastward){_WATER}{_VELOCITY}|uo|ewct",
    "v": rf"{_WATER}{_VELOCITY}(v|north|northward){_WATER}{_VELOCITY}|vo|nsct",
    "wind_speed": r"wind(speed|spd)(10m?)?|wspd|ws",
    "wind_direction": rf"wind{_SENSE}(direction|dir)(10m?)?{_SENSE}|wdir|wd",
    "speed": rf"{_WATER}(speed|spd|velocity|magnitude)|cspd|hcsp",
    "direction": rf"{_WATER}(velocity)?{_SENSE}(direction|dir|heading){_SENSE}|cdir|hcdt",
    "hs": r"hs|hm0|hsig|swh|vhm0|wvht|(sig|significant)?waveheight|seasurfacewavesignificantheight",
    "gdop": r"gdop|hdop",
    "flag": r"(qc|quality|qartod|primary|provider)?flag|qc",
}
_ZONE = r"(?:utc|gmt)\s*(?:[+-]\s*[\d:]+)?|local|lt|lst|z|[cew]es?t|[ecmp][sd]t|bst"
_ANGLE = (
    r"deg(?:rees?)?(?:[ _]?(?:[newst]|north|east|west|south|true))?"
    r"|[°\ufffd][a-z]?|dd|rad(?:ians?)?"
)


class Heading(NamedTuple):
    """A column's standard name (None: not one of ours), its unit or zone, and its own text."""

    name: str | None
    unit: str
    text: str


def interpret(text: str) -> Heading:
    """Understand 'U (cm/s)', 'u_cm_s', 'Latitude [deg N]', 'time_utc' and their like."""
    text = " ".join(text.strip(" \t\"'#%\ufeff").split())
    if bracket := re.fullmatch(r"(.*?)[(\[{](.*)[)\]}]", text):
        return Heading(_standard(bracket[1]), bracket[2].strip(), text)
    if name := _standard(text):
        return Heading(name, "", text)
    for gap in re.finditer(r"[ _,/]+(?:in )?", text[:80]):
        name, unit = _standard(text[: gap.start()]), text[gap.end() :]
        if name in ("time", "date") and re.fullmatch(f"{_ZONE}|.* since .*", unit, re.I):
            return Heading(name, unit, text)
        if name and re.fullmatch(_ANGLE, unit, re.I):
            return Heading(name, unit, text)
        unit = re.sub(r"[ _](?:per[ _])?(s|sec|h)$", r"/\1", unit, flags=re.I)
        if name and factor(unit, "m" if name in ("hs", "depth") else "m/s"):
            return Heading(name, unit, text)
    return Heading(None, "", text)


def _standard(text: str) -> str | None:
    key = re.sub(r"[\W_]", "", text.lower())
    return next((name for name, pattern in _NAMES.items() if re.fullmatch(pattern, key)), None)
