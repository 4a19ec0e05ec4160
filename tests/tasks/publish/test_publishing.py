"""What a cycle puts at the store's stable addresses."""

from datetime import datetime

import fsspec
from regions import at, cli, listing, mooring, write_mooring

from currentcast.tasks.publish.site import publish_site
from currentcast.tasks.shared.context import StageContext


def test_only_what_changed_is_published(tmp_path, store_url):
    region = write_mooring(tmp_path, *mooring(2)[:2], store=store_url)
    cli("ingest", region)
    fs, site = fsspec.url_to_fs(f"{store_url}/site", use_listings_cache=False)

    def publish(hour):
        return publish_site(StageContext.of(region, datetime.fromisoformat(at(1, hour))))

    assert publish(5)
    everything, assets = listing(store_url), listing(f"{store_url}/site/assets")
    assert not publish(5)
    assert not publish(4)
    assert listing(store_url) == everything

    assert publish(6)
    assert b"2024-01-02 06:00 UTC" in fs.cat_file(f"{site}/index.html")
    assert listing(f"{store_url}/site/assets") == assets

    fs.rm(f"{site}/assets/bokeh.min.js")
    assert publish(7)
    assert listing(f"{store_url}/site/assets").keys() == assets.keys()
