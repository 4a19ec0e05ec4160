"""Small files of each format, written from known flows without the product's help."""

from pathlib import Path

import eccodes
import numpy as np
import pandas as pd
import xarray as xr
from pyproj import Geod

WGS84 = Geod(ellps="WGS84")
# Three sites round a patch of open Atlantic, so that no coastline has a say.
SITES = {"WEST": (40.0, -30.3, 90), "SOUT": (39.77, -30.0, 0), "EAST": (40.05, -29.7, 270)}
GRID = [(lat, lon) for lat in (39.96, 39.99, 40.02) for lon in (-30.04, -30.0, -29.96)]
TIME = pd.Timestamp("2024-03-01")


def radial_columns(site="WEST", flow=0.2 + 0.1j, turn=0):
    """The LLUV columns of a site that sees a uniform flow (east + i north, m/s)."""
    lat, lon, facing = SITES[site]
    reach, bearing = np.meshgrid(np.arange(15, 37, 3.0), facing + turn + np.arange(-30, 31, 5.0))
    reach, bearing, ones = reach.ravel(), bearing.ravel() % 360, np.ones(reach.size)
    lons, lats, heading = WGS84.fwd(lon * ones, lat * ones, bearing, reach * 1000)
    east, north = np.sin(np.radians(heading)), np.cos(np.radians(heading))
    speed = 100 * (flow.real * east + flow.imag * north)
    return {
        "LOND": lons,
        "LATD": lats,
        "VELU": speed * east,
        "VELV": speed * north,
        "VFLG": 0 * ones,
        "RNGE": reach,
        "BEAR": bearing,
        "VELO": speed,
        "HEAD": heading % 360,
    }


def lluv(columns, site="WEST", time=TIME, **header):
    """The text of an LLUV file. A header given as None is left out."""
    keys = {
        "CTF": "1.00",
        "FileType": 'LLUV rdls "RadialMap"',
        "Site": f'{site} ""',
        "TimeStamp": f"{pd.Timestamp(time):%Y %m %d  %H %M %S}",
        "TimeZone": '"UTC" +0.000 0',
        "Origin": "{} {}".format(*SITES[site]),
        "RangeResolutionKMeters": "3.0",
        "PatternType": "Measured",
        "PatternDate": "2023 05 06  00 00 00",
        "TableType": "LLUV RDL9",
        "TableColumns": len(columns),
        "TableColumnTypes": " ".join(columns),
        "TableRows": len(columns["LOND"]),
    } | header
    lines = [f"%{key}: {value}" for key, value in keys.items() if value is not None]
    rows = ["".join(f" {x:14.7f}" for x in row) for row in zip(*columns.values(), strict=True)]
    return "\n".join([*lines, "%TableStart:", "%% captions", *rows, "%TableEnd:", "%End:", ""])


def write(path, content):
    """Write text, bytes or a Dataset, and return the path."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, xr.Dataset):
        content.to_netcdf(path)
    else:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def hours(count, start=TIME):
    """A CF time axis."""
    return ("time", np.arange(count, dtype=float), {"units": f"hours since {start}"})


def gridded(names, flow, *, lat=(39, 40, 41), lon=(-31, -30, -29), count=2, **attrs):
    """A uniform flow on a regular grid; `attrs` go on both components."""
    flow = np.broadcast_to(flow, (count, len(lat), len(lon)))
    attrs = {"units": "m s-1"} | attrs
    parts = zip(names, (flow.real, flow.imag), strict=True)
    return xr.Dataset(
        {name: (("time", "lat", "lon"), part.copy(), attrs) for name, part in parts},
        {"time": hours(count), "lat": np.array(lat, float), "lon": np.array(lon, float)},
    )


def roms(u, v, *, degrees=30.0, count=2, start=TIME):
    """A ROMS history on a C grid whose xi axis points `degrees` anticlockwise from east.

    The top of its three levels holds u and v, along the grid, and the others hold 1 m/s more.
    """
    eta, xi = np.mgrid[-3:4, -4:5]
    plane = 5 * (xi + 1j * eta) * np.exp(1j * np.radians(degrees))
    ones, rho = np.ones(eta.shape), ("eta_rho", "xi_rho")
    lon, lat, _ = WGS84.fwd(-30 * ones, 40 * ones, 90 - np.angle(plane, True), 1000 * abs(plane))
    deeper = np.array([1, 1, 0])[:, None, None] * np.ones((count, 1, 1, 1))
    return xr.Dataset(
        {
            "u": (("ocean_time", "s_rho", "eta_u", "xi_u"), u + deeper * ones[:, 1:]),
            "v": (("ocean_time", "s_rho", "eta_v", "xi_v"), v + deeper * ones[1:]),
            "angle": (rho, np.radians(degrees) * ones),
            "mask_rho": (rho, ones),
            "lat_rho": (rho, lat),
            "lon_rho": (rho, lon),
        },
        {"ocean_time": ("ocean_time", *hours(count, start)[1:]), "s_rho": [-0.83, -0.5, -0.17]},
    )


REGULAR = {
    "Ni": 5,
    "Nj": 5,
    "latitudeOfFirstGridPointInDegrees": 42,
    "latitudeOfLastGridPointInDegrees": 38,
    "longitudeOfFirstGridPointInDegrees": 328,
    "longitudeOfLastGridPointInDegrees": 332,
    "iDirectionIncrementInDegrees": 1,
    "jDirectionIncrementInDegrees": 1,
}


def grib(name, value, *, run=TIME, step=0, grid=REGULAR, edition=2, **product):
    """One GRIB message of 5 x 5 points; `name` is a short name such as 10u or 2t."""
    message = eccodes.codes_grib_new_from_samples(f"regular_ll_sfc_grib{edition}")
    run = pd.Timestamp(run)
    keys = {"dataDate": int(f"{run:%Y%m%d}"), "dataTime": run.hour * 100, "step": step}
    for key, setting in (grid | keys | {"shortName": name, "bitsPerValue": 24} | product).items():
        eccodes.codes_set(message, key, setting)
    eccodes.codes_set_values(message, np.broadcast_to(value, (5, 5)).astype(float).ravel())
    content = eccodes.codes_get_message(message)
    eccodes.codes_release(message)
    return content


def vectors(dataset):
    """East + i north."""
    return dataset["u"].values + 1j * dataset["v"].values
