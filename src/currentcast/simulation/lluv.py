"""Simulated radials as CODAR LLUV text."""

from collections.abc import Iterator
from functools import cache

import numpy as np
from numpy.typing import NDArray

from currentcast.simulation.chance import times_of
from currentcast.simulation.layout import BEARING_STEP, RANGE_CELLS
from currentcast.simulation.sea import PATTERN_DATE, Sweep
from currentcast.simulation.sensing import Bins

ALL_COLUMNS = (
    "LOND LATD VELU VELV VFLG ESPC ETMP MAXV MINV ERSC ERTC XDST YDST RNGE BEAR VELO HEAD SPRC"
)
FEW_COLUMNS = "LOND LATD VFLG RNGE BEAR VELO HEAD"
_SPEED_LIMIT = 50_000  # hundredths of a cm/s
_SPEED_COLUMNS = ("VELU", "VELV", "MAXV", "MINV", "VELO")
_HEADER = """\
%CTF: 1.00
%FileType: LLUV rdls "RadialMap"
%LLUVSpec: 1.27  2017 01 13
%Manufacturer: currentcast simulation
%Site: {site.name} ""
%TimeStamp: {time:%Y %m %d  %H %M %S}
%TimeZone: "UTC" +0.000 0 "UTC"
%TimeCoverage: 75.000 Minutes
%Origin: {site.lat:11.7f} {site.lon:12.7f}
%GreatCircle: "WGS84" 6378137.000  298.257223562997
%RangeResolutionKMeters: {site.range_step_km:.6f}
%RangeCells: {range_cells}
%AntennaBearing: {site.facing:.1f} True
%AngularResolution: {step:.0f} Deg
%SpatialResolution: {step:.0f} Deg
%PatternType: Measured
%PatternDate: {pattern_date:%Y %m %d  %H %M %S}
%TransmitCenterFreqMHz: 25.000000
%TableType: LLUV RDL9
%TableColumns: {count}
%TableColumnTypes: {columns}
%TableRows: {rows}
%TableStart:
"""
_FOOTER = b"%TableEnd:\n%%\n%End:\n"


class Writer:
    """Formats sweeps. Each bin's text is made once and speeds are looked up, for speed."""

    def __init__(self, columns: str) -> None:
        self.columns = columns.split()
        self._bins: Bins | None = None

    def files(self, sweep: Sweep) -> Iterator[tuple[str, bytes]]:
        """Yield the relative path and the content of each of a sweep's files."""
        if sweep.bins is not self._bins:
            self._bins, self._rows = sweep.bins, self._template(sweep)
        site, toward = sweep.radar.site, sweep.bins.toward
        times = times_of(sweep.hours).astype("datetime64[s]").tolist()
        for index, heard in sweep.files():
            rows, speed = self._rows.take(heard), sweep.velocity[index, heard]
            vector = speed * toward[heard]
            speeds = (vector.real, vector.imag, speed + 0.05, speed - 0.05, speed)
            for name, values in zip(_SPEED_COLUMNS, speeds, strict=True):
                if name in self.columns:
                    place = np.rint(values * 1e4).astype(np.intp) + _SPEED_LIMIT
                    rows[name] = _speed_texts().take(place, mode="clip")
            header = _HEADER.format(
                site=site,
                time=times[index],
                range_cells=RANGE_CELLS,
                step=BEARING_STEP,
                pattern_date=PATTERN_DATE.astype("datetime64[s]").item(),
                count=len(self.columns),
                columns=" ".join(self.columns),
                rows=len(rows),
            )
            name = f"{times[index]:%Y/%m/%d}/RDLm_{site.name}_{times[index]:%Y_%m_%d_%H%M}.ruv"
            yield name, header.encode() + rows.tobytes() + _FOOTER

    def _template(self, sweep: Sweep) -> NDArray[np.void]:
        bins, ones = sweep.bins, np.ones(sweep.bins.lat.size)
        values = {
            "LOND": ("%13.7f", bins.lon),
            "LATD": ("%12.7f", bins.lat),
            "VFLG": ("%4d", sweep.vector_flag),
            "ESPC": ("%7.3f", 3.5 * ones),
            "ETMP": ("%7.3f", 3.5 * ones),
            "ERSC": ("%3d", 2 * ones),
            "ERTC": ("%3d", 5 * ones),
            "XDST": ("%9.4f", bins.range_km * np.sin(np.radians(bins.bearing))),
            "YDST": ("%9.4f", bins.range_km * np.cos(np.radians(bins.bearing))),
            "RNGE": ("%8.4f", bins.range_km),
            "BEAR": ("%6.1f", bins.bearing),
            "HEAD": ("%6.1f", bins.heading),
            "SPRC": ("%3d", np.rint(bins.range_km / sweep.radar.site.range_step_km)),
            **dict.fromkeys(_SPEED_COLUMNS, ("%8.2f", ones)),
        }
        texts = {name: np.char.mod(*values[name]).astype("S") for name in self.columns}
        texts["end"] = np.full(ones.size, b"\n")
        layout = np.dtype([(name, text.dtype) for name, text in texts.items()])
        return np.asarray(np.rec.fromarrays(list(texts.values()), dtype=layout))


@cache
def _speed_texts() -> NDArray[np.bytes_]:
    return np.array([b"%8.2f" % (step / 100) for step in range(-_SPEED_LIMIT, _SPEED_LIMIT + 1)])
