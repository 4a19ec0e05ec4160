"""An operator's slips lose nothing, and can be taken back."""

from datetime import UTC, datetime

import fsspec
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from regions import at, exported, listing, mooring, snapshot_of, write_table

from currentcast.store.catalogue import FORECAST, KEPT, PROVIDED


def test_a_time_that_has_not_come_is_refused(served):
    before = listing(served.url)
    for command in ("forecast", "train", "verify", "monitor", "run"):
        assert "is in the future" in served.run(command, "--at", "2142-01-01", code=1)
    assert listing(served.url) == before


def test_a_row_dated_in_the_future_is_set_aside_and_told(served):
    before = served.read("totals")
    for name in ("in/february.csv", "wind.csv"):
        with (served.folder / name).open("a") as file:
            file.write("2199-01-01 00:00:00,45.2,13.1,0.1,0.1\n")
    said = served.run("hindcast", "--train-end", at(30), "--every", 24)
    assert said.count("1 rows are dated in the future, from 2199-01-01T00:00") == 2
    xr.testing.assert_equal(served.read("totals"), before)
    assert served.read("wind")["time"].max() < np.datetime64("2025")
    assert list(map(str, snapshot_of(served.region).entries(PROVIDED.aside))) == ["2199-01-01"]


@pytest.mark.parametrize(("table", "columns"), [("radar", "u,v"), ("wind", "u10,v10")])
def test_a_changed_time_zone_replaces_only_what_can_be_read_again(served, table, columns):
    def deliver(name, hour, value):
        (served.folder / table).mkdir(exist_ok=True)
        text = f"time,lat,lon,{columns}\n2024-03-01 {hour}:00,45.2,13.1,{value},0\n"
        (served.folder / table / name).write_text(text)

    def configure(zone):
        patterns = {"radar": '"in/**/*.csv"', "wind": '"wind.csv"'}[table]
        served.region.write_text(
            settings.replace(f"[{patterns}]", f'["{table}/*"]\ntime_zone = "{zone}"')
        )
        served.run("ingest")

    settings = served.region.read_text()
    deliver("old.csv", 10, 0.1)
    deliver("new.csv", 20, 0.2)
    configure("UTC")
    (served.folder / table / "old.csv").unlink()
    configure("Etc/GMT-2")
    rows = exported(served.region, {"radar": "totals"}.get(table, table), "--since", "2024-03-01")
    assert rows["time"].dt.hour.tolist() == [10, 18]
    assert rows[columns.split(",")[0]].tolist() == [0.1, 0.2]


def test_a_test_file_is_retracted_stays_out_and_can_be_brought_back(served):
    before, (times, current, wind) = served.contents(), mooring(38)
    tests = [served.folder / "in/test.csv", served.folder / "test-wind.csv"]
    served.region.write_text(served.region.read_text().replace('"wind.csv"', '"*wind.csv"'))
    write_table(tests[0], times[24 * 33 :], current[24 * 33 :] + 0.02)
    write_table(tests[1], times[24 * 33 :], wind[24 * 33 :] + 1, ("u10", "v10"))
    for command in ("ingest", "fill"):
        served.run(command)
    mistaken = served.contents()
    assert mistaken["totals"].sizes["time"] == before["totals"].sizes["time"] + 48
    for name in ("in/february.csv", "wind.csv"):  # what they gave comes back from the store alone
        (served.folder / name).unlink()

    assert "2 files retracted" in served.run("retract", *tests)
    tests[0].write_text(tests[0].read_text() + "\n")
    assert "stays out" in served.run("ingest")
    for product in ("totals", "filled", "wind", "scores"):
        xr.testing.assert_allclose(served.read(product), before[product])

    tests[0].unlink()
    served.run("retract", "--undo", "in/test.csv", "test-*")
    for product in ("totals", "filled", "wind"):
        xr.testing.assert_allclose(served.read(product), mistaken[product])
    assert "not retracted" in served.run("retract", "--undo", "in/test.csv", code=1)
    assert "no such file was taken in" in served.run("retract", "other.csv", code=1)


def test_what_was_issued_stays_with_its_real_time(served):
    begun = datetime.now(UTC).replace(microsecond=0)
    served.run("forecast", "--at", at(34))
    issued, (times, current, _) = served.read("forecast"), mooring(36)
    write_table(served.folder / "in/february.csv", times[24 * 31 :], current[24 * 31 :] + 0.2)
    served.run("ingest")
    assert "what was issued then stays" in served.run("forecast", "--at", at(34))
    xr.testing.assert_equal(served.read("forecast"), issued)
    with fsspec.open(f"{served.url}/latest/forecast.nc") as file:
        created = xr.load_dataset(file.read(), engine="netcdf4").attrs["date_created"]
    assert begun <= datetime.fromisoformat(created) <= datetime.now(UTC)
    said = served.run("audit")
    assert "reproduced" in said and created[:19] in said and "totals 2024-02-04" in said


@pytest.mark.parametrize("store_url", ["disk"], indirect=True)
def test_hourly_service_is_joined_with_every_value_and_audit_kept(served):
    times, current, _ = mooring(37)
    for hour in range(5):
        rows = slice(24 * 36 + hour, 24 * 36 + hour + 1)
        write_table(served.folder / f"in/{hour}.csv", times[rows], current[rows])
        served.run("ingest")
        served.run("forecast", "--at", at(36, hour))
    before = served.contents()
    served.run("housekeeping")
    snapshot = snapshot_of(served.region)
    assert len({entry.path for entry in snapshot.entries(FORECAST).values()}) == 2  # the months
    assert sum(entry.path.startswith("kept/") for entry in snapshot.entries(KEPT).values()) == 4
    for product, dataset in served.contents().items():
        xr.testing.assert_equal(dataset, before[product])
    for hour in range(5):
        assert "reproduced" in served.run("audit", "--issue", at(36, hour))
    entry = snapshot.latest(FORECAST)
    plain = xr.open_zarr(f"{served.url}/{entry.path}").sel(issue_time=entry.issue)
    assert plain["u"].encoding["dtype"] == np.int16
    np.testing.assert_array_equal(plain["u"], before["forecast"]["u"][:, -1])


@pytest.mark.parametrize("store_url", ["disk"], indirect=True)
def test_retention_drops_old_forecasts_but_not_their_scores_nor_the_latest(served):
    scores = served.read("scores")
    served.region.write_text(served.region.read_text() + "[retention]\nforecast_days = 30\n")
    served.run("housekeeping")
    served.run("verify", "--at", at(33))
    assert list(served.read("forecast")["issue_time"].values) == [pd.Timestamp(at(33))]
    xr.testing.assert_allclose(served.read("scores"), scores)
    assert "reproduced" in served.run("audit")
