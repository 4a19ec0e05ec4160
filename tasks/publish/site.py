"""Put the status site, and a hindcast's pages, at their stable addresses in the store."""

from collections.abc import Mapping

import numpy as np

from currentcast.core.digests import digest
from currentcast.core.files import redact
from currentcast.core.log import log
from currentcast.store.catalogue import SITE
from currentcast.store.manifest import Store
from currentcast.tasks.shared.context import StageContext
lazy from currentcast.tasks.publish.pages import build_site

INDEX = "index.html"


def publish_site(context: StageContext) -> bool:
    """Rebuild `site/` if the store or the hour has changed, and return whether either had."""
    store, snapshot = context.outputs, context.outputs.snapshot()
    state = snapshot.state(SITE)
    products = {name: part for name, part in snapshot.root["products"].items() if name != SITE.name}
    made_from = digest(str(context.at), products)
    if made_from == state.made_from or context.at < (state.at or context.at):
        return False
    files = build_site(context)
    pages = {name: data for name, data in files.items() if not name.startswith("assets/")}
    scripts = sorted(files.keys() - pages.keys())
    assets = digest(scripts, *(np.frombuffer(files[name], np.uint8) for name in scripts))
    present = {f"assets/{name}" for name in store.backend.names("site/assets")}
    unchanged = assets == state.assets and present.issuperset(scripts)
    address = write_pages(store, "site", pages if unchanged else files)
    store.transact(lambda tx: tx.set_state(SITE, made_from=made_from, at=context.at, assets=assets))
    log.info(f"status site: {address}")
    return True


def write_pages(store: Store, folder: str, files: Mapping[str, bytes]) -> str:
    """Returns the first page's address. It goes last, so that all that it points to is there."""
    for name in sorted(files, key=lambda name: (name.endswith(".html"), name == INDEX)):
        store.backend.replace(f"{folder}/{name}", files[name])
    return redact(f"{store.url}/{folder}/{INDEX}")
