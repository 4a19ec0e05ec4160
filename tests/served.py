"""A region in service, whose store a test can damage."""

from datetime import datetime

import fsspec
from regions import at, cli, snapshot_of

from currentcast import open_product
from currentcast.store import partitions
from currentcast.store.sweep import named
from currentcast.tasks.publish.site import publish_site
from currentcast.tasks.shared.context import StageContext

PRODUCTS = ("totals", "filled", "wind", "forecast", "scores", "alerts")


class Served:
    def __init__(self, region, url):
        self.region, self.folder, self.url = region, region.parent, url
        self.fs, self.path = fsspec.url_to_fs(url, use_listings_cache=False)

    def run(self, command, *options, code=0):
        self.restart()
        return cli(command, self.region, *options, code=code).output

    @staticmethod
    def restart():
        """Forget what a new process would not know."""
        partitions.forget_reads()

    def publish_site(self):
        publish_site(StageContext.of(self.region, datetime.fromisoformat(at(33))))

    def read(self, product):
        self.restart()
        return open_product(self.url, product).load().drop_attrs()

    def contents(self):
        return {product: self.read(product) for product in PRODUCTS}

    def objects(self, start=""):
        """The names of the objects that are in use."""
        heads = (*named(snapshot_of(self.region)), "manifest.json", "latest/", "site/")
        names = (name.removeprefix(f"{self.path}/") for name in self.fs.find(self.path))
        used = (name for name in names if name.removeprefix("spare/").startswith(heads))
        return sorted(name for name in used if name.startswith(start))

    def chunk(self, start, variable="u"):
        return next(name for name in self.objects(start) if f"/{variable}/c/" in name)

    def remove(self, *names):
        self.fs.rm([f"{self.path}/{name}" for name in names])

    def flip(self, name, share=0.5):
        """Turn one bit over, this far into an object."""
        data = bytearray(self.fs.cat_file(f"{self.path}/{name}"))
        data[int(share * len(data))] ^= 1
        self.fs.pipe_file(f"{self.path}/{name}", bytes(data))
