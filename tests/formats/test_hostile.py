"""Damaged and oversized input gives a result or a clear error, and nothing else."""

import gzip
import re

import numpy as np
import pytest
import xarray as xr
from samples import grib, gridded, hours, lluv, radial_columns, write

from currentcast import read
from currentcast.core.errors import InputError
from currentcast.formats.inspection import describe
from currentcast.formats.lluv import parsing as lluv_format
from currentcast.formats.reading import read_radials
from currentcast.formats.tables import delimited as tables
from currentcast.radar.combine import combine
from currentcast.radar.limits import QC
from currentcast.radar.radial_qc import check_radials

ROWS = {code: column[:12] for code, column in radial_columns().items()}
SEEDS = {
    "radials": lluv(ROWS),
    "totals": lluv(ROWS, FileType="LLUV tots", TableType="LLUV TOT4"),
    "table": "time,lat,lon,u (cm/s),v (cm/s),flag\n"
    + "".join(f"2024-03-13 {h:02}:00+01:00,45.{h % 2},13.5,{h}.5,-2,1\n" for h in range(6)),
    "spreadsheet": "Buoy\nDate;Time;Lat;Lon;Depth;Wind speed;Wind dir\n"
    + "".join(f"13.03.2024;{h}:00;45,1;13,5;1;{h},5;{h}0\n" for h in range(6)),
    "ndbc": "#YY MM DD hh mm WDIR WSPD WVHT\n" + "2024 03 13 10 00 99 4.0 MM\n" * 3,
    "wera": " 1\n 22-Feb-2021 09:00 UTC A\n LAT(1,1) LON(1,1) DGT[km] NX NY\n ------\n"
    " 33.8 32.5 1.5 160 200\n 2\n IX IY U V KL Acc_U Acc_V\n ------\n"
    " 117 148 0.06 0.33 0 0.04 0.05\n 122 145 0.13 0.25 0 0.05 0.04\n",
}
WORDS = [
    b"",
    b"nan",
    b"inf",
    b"-1",
    b"0",
    b"1e308",
    b"9" * 25,
    b"99999999",
    b'"',
    b"\xff",
    b"%",
    b",",
]


def damaged(text, rng):
    data = text.encode()
    for _ in range(rng.integers(1, 4)):
        at, lines = rng.integers(len(data) + 1), data.split(b"\n")
        line = rng.integers(len(lines))
        match rng.integers(6):
            case 0:
                data = data[:at] + bytes([rng.integers(256)]) + data[at + 1 :]
            case 1:
                data = data[:at] + data[at + rng.integers(1, 40) :]
            case 2:
                data = b"\n".join(lines[:line] + lines[line : line + 1] * 2 + lines[line + 1 :])
            case 3:
                data = b"\n".join(lines[:line] + lines[line + 1 :])
            case _:
                words = list(re.finditer(rb"[\w.]+", data))
                word = words[rng.integers(len(words))]
                data = data[: word.start()] + WORDS[rng.integers(len(WORDS))] + data[word.end() :]
    return data


def exercise(kind, path):
    """Whether a file was read. Radials go on through their checks and into totals."""
    try:
        facts = describe(path)
    except InputError as error:
        assert str(error).startswith(f"{path}: ") and "\n" not in str(error)
        return False
    assert "1900" < facts["start"] < "2201"
    if facts["kind"] == "radials":
        files = check_radials([read_radials(path)], QC())
        combine(files, np.array([40.0]), np.array([-30.1]), radius_km=6, qc=QC())
    return True


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("kind", SEEDS)
def test_fuzz(tmp_path, kind):
    rng = np.random.default_rng(0)
    assert exercise(kind, write(tmp_path / "file", SEEDS[kind]))
    files = (write(tmp_path / "file", damaged(SEEDS[kind], rng)) for _ in range(150))
    assert {exercise(kind, path) for path in files} == {True, False}


@pytest.mark.parametrize(
    ("kind", "limit"), [("radials", lluv_format.MAX_BYTES), ("table", tables.MAX_BYTES)]
)
def test_a_file_past_the_limit_is_refused_by_its_size(tmp_path, kind, limit):
    path = write(tmp_path / "huge", SEEDS[kind])
    with path.open("r+b") as file:
        file.truncate(limit + 1)  # sparse, and no text: reading it would give another error
    with pytest.raises(InputError, match=f"huge: larger than the {limit >> 20} MB"):
        read(path)


def test_the_limit_holds_for_what_a_packed_file_unpacks_to(tmp_path):
    packed = gzip.compress(SEEDS["radials"].encode()) + gzip.compress(bytes(2**20)) * 65
    with pytest.raises(InputError, match="larger than the 64 MB"):
        read(write(tmp_path / "a.gz", packed))


def test_a_small_netcdf_file_that_declares_too_many_values(tmp_path):
    import netCDF4

    axes = {"time": hours(500), "lat": np.linspace(0, 1, 1000), "lon": np.linspace(0, 1, 1000)}
    path = write(tmp_path / "a.nc", xr.Dataset(coords=axes))
    with netCDF4.Dataset(path, "a") as file:
        for name in "uv":
            file.createVariable(name, "f4", tuple(axes), zlib=True)
    with pytest.raises(InputError, match="split it by time"):
        read(path)


@pytest.mark.parametrize("kind", ["NETCDF4", "NETCDF3_CLASSIC", "grib", "gzip"])
def test_half_copied_binary_files(tmp_path, kind):
    path = tmp_path / "half"
    if kind.startswith("NETCDF"):
        gridded(("u", "v"), 0.1, count=200).to_netcdf(path, format=kind)
    else:
        content = grib("10u", 1) + grib("10v", 1)
        write(path, content if kind == "grib" else gzip.compress(content))
    whole = path.read_bytes()
    for share in (0.3, 0.6, 0.97):
        with pytest.raises(InputError, match=r"half: .*cut short"):
            read(write(path, whole[: int(share * len(whole))]))
