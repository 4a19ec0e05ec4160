"""Providers' own files give the same values through OPeNDAP as from the disk."""

import numpy as np
import pytest
import xarray as xr
from samples import write

from currentcast import read
from currentcast.feeds.fetching import Fetcher
from currentcast.feeds.listing import InputFile
from currentcast.feeds.protocols.hosts import Hosts
from currentcast.formats.options import Box
from currentcast.formats.reading import read_totals, sample_runs


@pytest.mark.parametrize(
    "folder",
    [
        "totals/hfrnet-monterey",
        "totals/eu-node-euskoos",
        "ocean/roms-wcofs-surface",
        "ocean/roms-nordic4km-avg",
        "ocean/glorys",
        "wind/arome-netcdf-lambert",
    ],
)
def test_a_region_of_a_served_file(folder, data, web, tmp_path, patient):
    path = min((data / folder).glob("*.nc"))
    stored = xr.load_dataset(path, decode_cf=False)
    numbers = [name for name, one in stored.variables.items() if one.dtype.kind in "fiu"]
    classic = stored[numbers].drop_encoding().to_netcdf(engine="scipy")
    write(web.folder / "dodsC/file.nc", bytes(classic))
    whole = read(path)
    lat, lon = whole["lat"].values, whole["lon"].values
    near = np.argsort(np.hypot(lat - np.median(lat), lon - np.median(lon)))[:12]
    lat, lon, totals = lat[near], lon[near], folder.startswith("totals")
    box = Box(lon.min() - 1e-3, lat.min() - 1e-3, lon.max() + 1e-3, lat.max() + 1e-3)

    file = InputFile(f"{web.url}/dodsC/file.nc", "file", 0, "", 0, 0, "")
    fetcher = Fetcher(
        Hosts().server(file.url), tmp_path, box=lambda: box, margin=0 if totals else 2
    )
    served = fetcher.fetch(file).copy
    if totals:
        cut, local = read_totals(served), read_totals(path)
        assert 12 <= cut.sizes["cell"] < local.sizes["cell"]
        place = [(one["lat"] + 1j * one["lon"]).values for one in (local, cut)]
        local = local.isel(cell=np.isin(*place))
    else:
        kind = "wind" if folder.startswith("wind") else "model"
        cut, local = (sample_runs(one, lat, lon, kind) for one in (served, path))
    assert np.isfinite(cut["u"]).any() and set(cut) == set(local)
    for name in local:
        np.testing.assert_allclose(cut[name], local[name], atol=1e-4)
