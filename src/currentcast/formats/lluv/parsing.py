"""CODAR's table format (CTF) with LLUV vectors, as SeaSonde, WERA and LERA sites write it."""

import io
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
from numpy.typing import NDArray

from currentcast.core.errors import InputError
from currentcast.formats.lluv.fixed_width import read_aligned
from currentcast.formats.provider_flags import translate
from currentcast.radar.geometry import azimuths, wrapped
from currentcast.radar.radials import Radials
lazy from currentcast.formats.units import factor

MAX_BYTES = 64 * 2**20
FILLS = (999, 1080)
FASTEST_M_S = 5.0  # below it, as in a table of mm/s, a fill's number is a real speed

_KEY = re.compile(r"%(\w+):([^\r\n]*)")
_CODE = re.compile(r"[\w.-]{1,40}", re.ASCII)
_FIRST_ROW = re.compile(rb"\n[ \t]*([^%\s][^%\n]*)")
_NUMBER = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d\d?)?")
_RADIAL_COLUMNS = {"LOND", "LATD", "VELO", "HEAD", "BEAR", "RNGE", "VFLG"}
_METRIC_COLUMNS = {"PRIM", "EASN", "MA3S", "MSEL", "MSR1", "MDR1", "MDR2", "MSW1", "MDW1", "MDW2"}


@dataclass
class Header:
    """The `%Key: value` lines before the first table, unknown keys included."""

    keys: dict[str, str]

    @classmethod
    def parse(cls, data: bytes) -> Header:
        end = data.find(b"%TableStart")
        text = data[: end if end >= 0 else None].decode("latin-1")
        # LERA writes %patternType.
        return cls({key[0].upper() + key[1:]: value.strip() for key, value in _KEY.findall(text)})

    def numbers(self, key: str) -> list[float]:
        """The numbers of a value, outside its quoted names and its comment."""
        value = re.sub(r'"[^"]*"|%%.*', " ", self.keys.get(key, ""))
        return [float(word) for word in value.replace(",", " ").split() if _NUMBER.fullmatch(word)]

    def positive(self, key: str) -> float | None:
        """The first number of a value, if it is above zero."""
        return next((number for number in self.numbers(key)[:1] if 0 < number < 1e9), None)

    def date(self, key: str) -> np.datetime64 | None:
        """A 'year month day hour minute second' value, as written."""
        try:
            year, month, day, *clock = self.numbers(key)[:6]
            seconds = sum(part * size for part, size in zip(clock, (3600, 60, 1), strict=False))
            stamp = datetime(int(year), int(month), int(day)) + timedelta(seconds=round(seconds))
        except ValueError, OverflowError:
            return None
        valid = 1900 < stamp.year < 2200 and 0 <= seconds <= 86400
        return np.datetime64(stamp, "ns") if valid else None

    @property
    def time(self) -> np.datetime64:
        """The stamp in UTC. The zone's offset includes any daylight saving."""
        stamp = self.date("TimeStamp")
        if stamp is None or len(self.numbers("TimeStamp")) < 5:
            raise InputError(f"no valid %TimeStamp: '{self.keys.get('TimeStamp', '')[:40]}'")
        zone, offset = self.keys.get("TimeZone", ""), self.numbers("TimeZone")[:1]
        if not offset and re.match(r'"?(UTC|GMT|Z)\b"?\s*$|$', zone):
            return stamp
        if not offset or abs(offset[0]) > 14:
            raise InputError(f"%TimeZone '{zone[:40]}' gives no offset in hours")
        return stamp - np.timedelta64(round(offset[0] * 3600), "s")

    @property
    def site(self) -> str:
        """The site's code in upper case; for ellipticals RECEIVER+TRANSMITTER.

        A receiver writes radials and ellipticals with one code and stamp, and both count.
        """
        if not (code := _CODE.search(self.keys.get("Site", ""))):
            raise InputError("no %Site code")
        if not re.search(r"\belps\b|\bELP", self._types):
            return code[0].upper()
        transmitter = _CODE.search(self.keys.get("RadialSite", ""))
        return f"{code[0]}+{transmitter[0] if transmitter else 'TX'}".upper()

    @property
    def range_step_km(self) -> float | None:
        metres = self.positive("RangeResolutionMeters")
        step = self.positive("RangeResolutionKMeters") or (metres or 0) / 1000
        return step if step >= 0.01 else None

    @property
    def holds_totals(self) -> bool:
        return bool(re.search(r"\btots\b|\bTOT", self._types))

    @property
    def holds_radials(self) -> bool:
        return bool(re.search(r"\brdls\b|\belps\b|\bRD[LM]|\bELP", self._types))

    @property
    def _types(self) -> str:
        return f"{self.keys.get('FileType', '')} {self.keys.get('TableType', '')}"

    @property
    def speed_scale(self) -> float:
        """The factor from the table's speeds to m/s."""
        return self._scale("UVUnits", "m/s", 0.01)

    @property
    def range_scale(self) -> float:
        """The factor from the table's distances to km."""
        return self._scale("XYUnits", "m", 1000) / 1000

    def _scale(self, key: str, target: str, default: float) -> float:
        if key not in self.keys:
            return default
        if not (scale := self.positive(key) or factor(self.keys[key].strip('" '), target)):
            raise InputError(f"%{key} '{self.keys[key][:40]}' gives no factor to {target}")
        return scale


def first_table(
    data: bytes, header: Header, wanted: Callable[[str], object]
) -> tuple[dict[str, NDArray[np.float64]], bool]:
    """The wanted columns by their codes, and whether the table has the size that it announces."""
    start = data.find(b"%TableStart")
    end = _table_end(data, max(start, 0))
    if start < 0 or end < 0 or data.rfind(b"%End", end) < 0:
        raise InputError("cut short: the LLUV file lacks its table's end or its closing %End")
    codes = header.keys.get("TableColumnTypes", "").split("%")[0].split()
    if not {"LOND", "LATD"} <= set(codes):
        raise InputError("%TableColumnTypes lacks LOND and LATD")
    # The last column is read too, so that a row which lost a value cannot pass.
    used = [n for n, code in enumerate(codes) if wanted(code) or n == len(codes) - 1]
    values = _rows(data, start, end, len(codes), used)
    count = values.shape[1]
    announced = header.positive("TableRows") or count
    if count < announced:
        raise InputError(f"cut short: {count} of the {announced:.0f} rows announced")
    sound = count == announced and header.positive("TableColumns") in (None, len(codes))
    if not (np.abs(values) < 1e9).all():
        values = np.where(np.abs(values) < 1e9, values, np.nan)
    columns = {codes[n]: column for n, column in zip(used, values, strict=True)}
    if (np.abs(columns["LATD"]) > 90).any() or (np.abs(columns["LOND"]) > 360).any():
        raise InputError("LATD or LOND holds values that are no degrees")
    return columns, sound


def _table_end(data: bytes, start: int) -> int:
    """Where %TableEnd is, or -1. Rows hold no %, and a search for one byte is the fastest."""
    for _ in range(20):
        start = data.find(b"%", start + 1)
        if start < 0 or data.startswith(b"%TableEnd", start):
            return start
    return data.find(b"%TableEnd", start)


def _rows(data: bytes, start: int, end: int, width: int, used: list[int]) -> NDArray[np.float64]:
    """The used columns of the table between two offsets, as (column, row)."""
    if data.find(b"\n", start, end) < 0:  # from the Macs on which SeaSonde began
        data = data.replace(b"\r", b"\n")
    if not (first := _FIRST_ROW.search(data, start, end)):
        return np.empty((len(used), 0))
    if (found := len(first[1].split())) != width:
        raise InputError(f"rows have {found} columns, but %TableColumnTypes names {width}")
    rows = data[first.start() + 1 : end]
    if (values := read_aligned(rows, used)) is not None:
        return values
    try:
        table = np.loadtxt(
            io.BytesIO(rows), comments="%", usecols=used, ndmin=2, encoding="latin-1"
        )
    except ValueError as error:
        cause = re.sub(r"[^ -~]", "?", str(error)[:120])
        raise InputError(f"a damaged row in the LLUV table: {cause}") from None
    return table.T.copy()


def parse_radials(data: bytes) -> Radials:
    """Read a radial or elliptical file."""
    header = Header.parse(data)
    wanted = _RADIAL_COLUMNS | _METRIC_COLUMNS
    if "VELO" not in header.keys.get("TableColumnTypes", ""):
        wanted |= {"VELU", "VELV"}
    columns, sound = first_table(data, header, wanted.__contains__)
    if not header.holds_radials:
        raise InputError(f"not radials, but '{header.keys.get('FileType', '')[:40]}'")
    scale = header.speed_scale
    for code in {"VELO", "VELU", "VELV"} & columns.keys():
        speed = columns[code]
        if speed.max(initial=0) >= FILLS[0] and FILLS[0] * scale > FASTEST_M_S:
            speed[np.isin(speed, FILLS)] = np.nan
        speed *= scale
    if "PRIM" in columns:
        columns["PRIM"] = translate(columns["PRIM"], "PRIM").astype(float)
    if "RNGE" in columns:
        columns["RNGE"] *= header.range_scale
    return as_radials(header, header.time, columns, sound=sound)


def as_radials(
    header: Header, time: np.datetime64, columns: dict[str, NDArray], *, sound: bool = True
) -> Radials:
    """Build radials from LLUV columns in m/s and km, working out the geometry that they lack."""
    origin = header.numbers("Origin")
    if len(origin) < 2 or abs(origin[0]) > 90 or abs(origin[1]) > 360:
        raise InputError("no valid %Origin (the site's latitude and longitude)")
    if not {"HEAD", "BEAR", "RNGE"} <= columns.keys():
        derived = azimuths(origin[0], origin[1], columns["LATD"], columns["LOND"])
        columns = dict(zip(("BEAR", "HEAD", "RNGE"), derived, strict=True)) | columns
    if "VELO" not in columns:
        if not {"VELU", "VELV"} <= columns.keys():
            raise InputError("the table has neither VELO nor VELU and VELV")
        angle = np.radians(columns["HEAD"])
        columns["VELO"] = columns["VELU"] * np.sin(angle) + columns["VELV"] * np.cos(angle)
    whole = np.isfinite(sum(columns[code] for code in _RADIAL_COLUMNS - {"VFLG"}))
    if not np.all(whole):
        columns = {code: column[whole] for code, column in columns.items()}
    pattern = header.keys.get("PatternType", "").lower()
    flag = columns.get("VFLG", np.zeros(len(columns["VELO"])))
    return Radials(
        site=header.site,
        time=time,
        site_lat=origin[0],
        site_lon=float(wrapped(origin[1])),
        lat=columns["LATD"],
        lon=wrapped(columns["LOND"]),
        velocity=columns["VELO"].astype(np.float32),
        heading=columns["HEAD"].astype(np.float32),
        bearing=columns["BEAR"].astype(np.float32),
        range_km=columns["RNGE"].astype(np.float32),
        vector_flag=np.where(flag > 0, flag, 0).astype(np.int32),
        pattern=next((name for name in ("measured", "ideal") if name[:4] in pattern), "unknown"),
        pattern_date=header.date("PatternDate"),
        range_step_km=header.range_step_km,
        bearing_step=header.positive("AngularResolution"),
        sound=sound,
        **_metrics(columns),
    )


def _metrics(columns: dict[str, NDArray]) -> dict:
    """The operator's flag, signal strength, and the quality of the selected bearing solution."""
    metrics = {"provider_flag": columns["PRIM"]} if "PRIM" in columns else {}
    if (snr := columns.get("MA3S", columns.get("EASN"))) is not None:
        metrics["snr_db"] = np.where((snr == 0) | (snr >= 999), np.nan, snr)  # no estimate
    for name, codes in (("peak_db", "MSR1 MDR1 MDR2"), ("width_degrees", "MSW1 MDW1 MDW2")):
        if {"MSEL", *codes.split()} <= columns.keys():
            chosen = [columns["MSEL"] == number for number in (1, 2, 3)]
            metrics[name] = np.select(chosen, [columns[code] for code in codes.split()], np.nan)
    return {name: values.astype(np.float32) for name, values in metrics.items()}
