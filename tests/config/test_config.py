from pathlib import Path

import pytest

from currentcast.config.loading import load_region
from currentcast.core.errors import InputError
from currentcast.core.files import redact

BASE = 'name = "r"\nstore = "store"\n[radar]\ntotals = "in/*.nc"\n'


def test_paths_are_relative_to_the_file_and_urls_stay(tmp_path):
    text = BASE + 'grid = "../grid.csv"\n[wind]\nfiles = ["s3://nwp/*.grib2"]\n'
    (tmp_path / "region.toml").write_text("\ufeff" + text.replace("\n", "\r\n"))
    region = load_region(tmp_path)
    assert (region.store, region.radar.totals) == (f"{tmp_path}/store", [f"{tmp_path}/in/*.nc"])
    assert region.radar.grid == f"{tmp_path.parent}/grid.csv"
    assert region.wind.files == ["s3://nwp/*.grib2"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BASE + "serch_radius = 6", "radar: unknown key 'serch_radius'.* 'search_radius_km'"),
        (BASE + "[wnd]", "unknown key 'wnd'; did you mean 'wind'"),
        ('name = "r"\nstore = "s"', "no source of currents"),
        (BASE + '[schedule]\ncycle = "hourly"', "schedule.cycle: 'hourly' is not a cron"),
        (BASE + "[som]\nshape = [0, 5]", "som.shape"),
        (BASE + "grid = ", r"region.toml: Invalid value"),
        (BASE + "grid =\xa0'a.csv'", "retype the no-break space"),
        (BASE + "#" * 1_000_000, "too large"),
    ],
    ids=range(8),
)
def test_a_mistake_is_named(tmp_path, text, message):
    (tmp_path / "region.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_region(tmp_path / "region.toml")


def test_secrets_are_not_shown(tmp_path):
    (tmp_path / "region.toml").write_text(BASE + '[alerts]\nurls = ["slack://hunter2"]')
    assert "hunter2" not in repr(load_region(tmp_path))
    assert redact("ftp://me:hun@ter2@host/a.ruv?key=hunter2: gone") == "ftp://host/a.ruv: gone"


def test_the_example_regions_load():
    examples = sorted((Path(__file__).parents[2] / "deployments/regions").glob("*.toml"))
    assert [load_region(example).name for example in examples] == ["bay", "bay", "mooring"]
