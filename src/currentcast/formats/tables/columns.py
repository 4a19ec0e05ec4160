"""What the headings of a table mean."""

import re
from functools import lru_cache
from typing import NamedTuple

from currentcast.formats.units import factor

_WATER = r"(?:surface)?(?:sea|ocean)?(?:surface)?(?:water)?(?:currents?|curr?)?"
_VELOCITY = r"(?:vel|velocity|comp|component|speed)?"
_SENSE = r"(?:to|toward|towards|from)?"
_HEIGHT = r"(?:(?:at)?10m?|10maboveground|heightaboveground)?"
_WIND = r"(?:10m)?(?:grd|wi?nd|componentofwind)"

# Tried in order, on the heading in lower case without unit, spaces or punctuation.
_NAMES = frozendict(
    reference_time=r"(forecast)?ref(erence)?time|run(time)?|(issue|init|analysis|base)time",
    time=r"(valid|obs|observation|iso|epoch|unix)?(date)?(and)?time(stamp)?|(gps)?epoch(time)?",
    date=r"date",
    zone=r"timezone|tz(cd)?",
    year=r"year|yr|yy|yyyy",
    month=r"month|mon|mo",
    day=r"day|dy|dd",
    hour=r"hour|hr|hh",
    minute=r"minute|min|mn",
    lat=r"lat|latitude|latd",
    lon=r"lon|long|lng|longitude|lond",
    depth=r"(bin|cell|sensor|instrument)?dep(th|h)|vertcoord",
    z=r"z|altitude|alt",
    height=r"(sensor|anemometer)?height(aboveground)?",
    bin=r"bin(no|num|number)?|layer|level",
    station=r"(station|buoy|platform|mooring|location)(id|name|code)?",
    u10=rf"u10m?|10u|uas|wspu|windu(10)?|(u(10)?|east(ward)?){_WIND}{_HEIGHT}|windeast{_VELOCITY}",
    v10=rf"v10m?|10v|vas|wspv|windv(10)?|(v(10)?|north(ward)?){_WIND}{_HEIGHT}|windnorth{_VELOCITY}",
    utotal=r"utotal",
    vtotal=r"vtotal",
    u=rf"{_WATER}{_VELOCITY}(u|east|eastward){_WATER}{_VELOCITY}|uo|ewct",
    v=rf"{_WATER}{_VELOCITY}(v|north|northward){_WATER}{_VELOCITY}|vo|nsct",
    wind_speed=rf"wind(speed|spd){_HEIGHT}|wspd|ws",
    wind_direction=rf"wind{_SENSE}(direction|dir){_HEIGHT}{_SENSE}|wdir|wd",
    gust=r"gusts?",
    speed=rf"{_WATER}(speed|spd|velocity|magnitude)|cspd|hcsp",
    direction=rf"{_WATER}(velocity)?{_SENSE}(direction|dir|heading){_SENSE}|cdir|hcdt"
    "|directionofseawatervelocity",
    hs=r"hs|hm0|hsig|swh|vhm0|wvht|(sig|significant)?waveheight|seasurfacewavesignificantheight",
    gdop=r"gdop|hdop",
    flag=r"(qc|quality|qartod|primary|provider)?(primary)?flag|qc",
    vector_flag=r"vflg|vectorflag",
)
MEASURED = frozenset(
    {"u", "v", "utotal", "vtotal", "speed", "direction"}
    | {"u10", "v10", "wind_speed", "wind_direction", "hs"}
)
_OWN_FLAG = r"(?i)(.+?)[ _](qc([ _](agg|flag))?|(quality[ _])?flag|quality([ _]control)?|qf)"
_ZONE = r"(?:utc|gmt)\s*(?:[+-]\s*[\d:]+)?|local|lt|lst|z|[cew]es?t|[ecmp][sd]t|bst"
_ANGLE = (
    r"deg(?:rees?)?(?:[ _]?(?:[newst]|north|east|west|south|true|mag\w*))?"
    r"|[°\ufffd][a-z]?|dd|rad(?:ians?)?"
)


class Heading(NamedTuple):
    """A column's standard name (None: not one of ours), its unit or zone, and its own text."""

    name: str | None
    unit: str
    text: str

    @property
    def stem(self) -> str:
        """Its text without a unit in brackets."""
        return re.split(r" ?[(\[{]", self.text)[0]


@lru_cache(maxsize=4096)
def interpret(text: str) -> Heading:
    """Understand 'U (cm/s)', 'u_cm_s', 'lat[unit="degrees_north"]', 'time_utc' and their like."""
    text = " ".join(text.strip(" \t\"'#%\ufeff").split())
    if bracket := re.fullmatch(r"(.*?)[(\[{](.*)[)\]}]", text):
        unit = re.sub(r"(?i)^units? ?[=:]", "", bracket[2].strip()).strip(" \"'")
        return Heading(_standard(bracket[1]), unit, text)
    if name := _standard(text):
        return Heading(name, "", text)
    zoned = re.fullmatch(r"(?i)(utc|gmt|local)[ _]?(.*)", text)
    if zoned and (name := _standard(zoned[2] or "time")) in ("time", "date"):
        return Heading(name, zoned[1], text)
    for gap in re.finditer(r"[ _,/]+(?:in )?", text[:80]):
        name, unit = _standard(text[: gap.start()]), text[gap.end() :]
        if name in ("time", "date") and re.fullmatch(f"{_ZONE}|.* since .*", unit, re.I):
            return Heading(name, unit, text)
        if name and re.fullmatch(_ANGLE, unit, re.I):
            return Heading(name, unit, text)
        unit = re.sub(r"[ _](?:per[ _])?(s|sec|h)$", r"/\1", unit, flags=re.I)
        length = name in ("hs", "depth", "z", "height")
        if name and not unit[:1].isdigit() and factor(unit, "m" if length else "m/s"):
            return Heading(name, unit, text)
    return Heading(None, "", text)


def _standard(text: str) -> str | None:
    key = re.sub(r"[\W_]", "", text.lower())
    if name := next((name for name, pattern in _NAMES.items() if re.fullmatch(pattern, key)), None):
        return name
    flagged = re.fullmatch(_OWN_FLAG, text.strip())
    return f"{name}_flag" if flagged and (name := _standard(flagged[1])) in MEASURED else None
