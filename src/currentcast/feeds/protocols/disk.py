"""Local disks, S3 and whatever else fsspec opens. Their files are read where they lie."""

from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any

from currentcast.core.files import with_input
from currentcast.feeds.protocols.server import Item, Reply, Server


class Disk(Server):
    def stat(self, url: str) -> Item:
        return self._ask(url, lambda fs, path: _item(fs.info(path)))

    def ls(self, url: str) -> list[Item]:
        def listing(fs: Any, path: str) -> list[Item]:
            items = []
            for info in fs.ls(path, detail=True):
                if not info.get("islink"):
                    items.append(_item(info))
                elif fs.exists(info["name"]):
                    items.append(_item(fs.info(info["name"]) | {"name": info["name"]}))
            return [item for item in items if item.name]

        return self._ask(url, listing)

    def get(self, url: str, target: Path, validator: str = "") -> Reply:
        self._ask(url, lambda fs, path: fs.get_file(path, str(target)))
        return Reply()

    def part(self, url: str, start: int, end: int | None) -> bytes:
        return self._ask(url, lambda fs, path: fs.cat_file(path, start=start, end=end))

    def _ask[T](self, url: str, request: Callable[[Any, str], T]) -> T:
        if "://" not in url:
            return with_input(url, request)
        # Each fsspec protocol raises its own kinds of error, and retries by itself.
        return self.patience.ask(lambda: with_input(url, request), (Exception,), attempts=1)


def _item(info: dict[str, Any]) -> Item:
    stamp = info.get("mtime") or info.get("LastModified") or 0
    modified = stamp.timestamp() if isinstance(stamp, datetime) else stamp
    if not isinstance(modified, int | float):
        modified = 0
    created = info.get("created")  # on a local disk, when the file was last touched in any way
    return Item(
        name=info["name"].rstrip("/").rsplit("/", 1)[-1],
        folder=info["type"] == "directory",
        size=info.get("size") or 0,
        version=f"{info.get('size')} {info.get('ETag') or info.get('Last-Modified') or stamp}",
        modified=modified,
        arrived=max(modified, created) if isinstance(created, float) else modified,
    )
