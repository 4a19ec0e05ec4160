import pandas as pd
import pytest
from regions import cli, exported
from samples import GRID, TIME, lluv, radial_columns, write

from currentcast import open_product


class Network:
    """A region of two or three sites whose files a test delivers as it likes."""

    def __init__(self, folder):
        self.folder, self.region, self.store = folder, folder / "region.toml", folder / "store"
        write(folder / "grid.csv", "lat,lon\n" + "".join(f"{a},{b}\n" for a, b in GRID))
        self.configure()

    def configure(self, extra="", radar='grid = "grid.csv"\nsearch_radius_km = 4'):
        settings = f'name = "n"\nstore = "{self.store}"\n[radar]\nradials = ["in/**/*.ruv"]\n'
        write(self.region, f"{settings}{radar}\n{extra}")

    @staticmethod
    def flow(hour):
        return 0.2 + 0.002 * hour + (0.1 + 0.003 * hour) * 1j

    def deliver(self, hours, sites=("WEST", "SOUT"), *, add=0, prefix="RDLm", **header):
        """Write files for these hours of the record, and return the last one's path."""
        for hour in hours:
            time = TIME + pd.Timedelta(hours=hour)
            for site in sites:
                text = lluv(radial_columns(site, self.flow(hour) + add), site, time, **header)
                name = f"in/{time:%Y/%m/%d}/{prefix}_{site}_{time:%Y_%m_%d_%H%M}.ruv"
                path = write(self.folder / name, text)
        return path

    def ingest(self, code=0):
        return cli("ingest", self.region, code=code).output

    def table(self, product="totals", *options):
        table = exported(self.region, product, *options)
        return table.assign(hour=(table["time"] - TIME) // pd.Timedelta(hours=1))

    def totals(self):
        return open_product(str(self.store), "totals").load()


@pytest.fixture
def network(tmp_path):
    return Network(tmp_path)
