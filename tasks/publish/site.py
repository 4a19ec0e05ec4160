"""Put the status site, and a hindcast's pages, at their stable addresses in the store."""

from collections.abc import Mapping

from currentcast.core.digests import digest
from currentcast.core.files import redact
from currentcast.core.log import log
from currentcast.store.catalogue import SITE, Product
from currentcast.store.checksums import checksum
from currentcast.store.manifest import Store
from currentcast.tasks.shared.context import StageContext, to_hour
lazy from currentcast.report.pages import INDEX
lazy from currentcast.tasks.publish.pages import build_site


def publish_site(context: StageContext) -> bool:
    """Rebuild `site/` if the store or the hour has changed, and return whether either had."""
    store, snapshot = context.outputs, context.outputs.snapshot()
    state = snapshot.state(SITE)
    products = {name: part for name, part in snapshot.root["products"].items() if name != SITE.name}
    made_from = digest(str(context.at), products)
    # A site that claims a time which has not come must not hold back the real ones.
    newer = state.at and context.at < state.at <= to_hour(None)
    if made_from == state.made_from or newer:
        return False
    files = build_site(context, snapshot)
    address = write_pages(store, SITE, files, made_from=made_from, at=context.at)
    log.info(f"status site: {address}")
    return True


def write_pages(store: Store, product: Product, files: Mapping[str, bytes], **state: object) -> str:
    """Write the files in their order, and return the first page's address."""
    folder, before = product.name, store.snapshot().state(product).files
    checksums = {f"{folder}/{name}": checksum(data) for name, data in files.items()}
    present = {f"{folder}/assets/{name}" for name in store.backend.names(f"{folder}/assets")}
    for name, data in files.items():
        if (path := f"{folder}/{name}") not in present or before.get(path) != checksums[path]:
            store.backend.replace(path, data)
    store.transact(lambda transaction: transaction.set_state(product, files=checksums, **state))
    return redact(f"{store.url}/{folder}/{INDEX}")
