"""Which part a file would play in a region."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

from currentcast.core.errors import InputError
from currentcast.formats.fields import WHOLE
from currentcast.formats.grids import is_seasonde_grid
from currentcast.formats.inspection import Summary, describe
from currentcast.formats.netcdf import roms
from currentcast.formats.netcdf.dataset import open_netcdf
from currentcast.formats.options import ReadOptions
from currentcast.formats.reading import read_grid
from currentcast.formats.recognition import Vectors, WaveFile, recognised
from currentcast.formats.sources import opened
from currentcast.formats.tables.delimited import describe_table

# Stand-ins for what only the user knows: enough to tell the role of a file that needs them.
_GUESSES = ReadOptions(
    time_origin=datetime(2000, 1, 1),
    day_first=True,
    time_zone="UTC",
    position=(0, 0),
    level=1,
    components="earth",
)


@dataclass(frozen=True)
class Finding:
    """`role` is a kind of data, maybe "with wind", or a grid, "land", "stations" or "unusable"."""

    path: str
    role: str
    facts: Summary = field(default_factory=Summary)
    note: str = ""  # why it is unusable, or the setting that it needs


def find_role(path: str) -> Finding:
    """Read a file as data, or failing that as something else that a region's settings name."""
    try:
        facts = describe(path)
    except InputError as error:
        return _with_guesses(path, str(error)) or Finding(path, _companion(path), note=str(error))
    with opened(path) as source:
        weather = source.format == "ndbc" and facts["kind"] != "totals"
    role = "buoys with wind" if weather else facts["kind"]
    if role == "waves":
        role = "buoys" if facts["points"] == 1 else "wave model"
        role += " with wind" if facts["max_speed"] else ""
    return Finding(path, role, facts)


def _with_guesses(path: str, cause: str) -> Finding | None:
    """The role of a file that lacks only a setting, or its other component."""
    for unit in (None, "mm/s"):
        options = _GUESSES.model_copy(update={"speed_unit": unit})
        with suppress(InputError), recognised(path, options) as content:
            if isinstance(content, WaveFile):
                return Finding(path, "buoys", note=cause)
            for one in content.fields if isinstance(content, Vectors) else ():
                one.read(slice(0, 1), one.everywhere)
                return Finding(path, one.kind, note=cause if one.part == WHOLE else "")
    return None


def _companion(path: str) -> str:
    """The role of a file that holds no data of its own, or that needs such a file beside it."""
    with suppress(InputError):
        with opened(path) as source:
            if re.match(rb'(?s)\W*\{.*"(Feature|(Multi)?Polygon)', source.head):
                return "land"
            if source.format == "netcdf":
                with open_netcdf(source) as file:
                    if (
                        roms.is_roms(file)
                        and roms.current_pairs(file)
                        and not file.named("lat_rho")
                    ):
                        return "model"
                    if file.named(".*time.*"):
                        return "unusable"
                    if file.named("lat_rho"):
                        return "model grid"
            elif is_seasonde_grid(source.head):
                return "grid"
            # HFR_Progs' masks look like its grids, but for their first line.
            elif source.format != "table" or b"mask" in source.head[:40]:
                return "unusable"
            elif re.search(rb"(?i)lat.*lon|lon.*lat", source.head):
                columns = describe_table(source, _GUESSES).variables.keys()
                if not columns <= {"lat", "lon", "station", "depth", "z", "height", "flag"}:
                    return "unusable"
                return "stations" if "station" in columns else "grid"
        read_grid(path)
        return "grid"
    return "unusable"
