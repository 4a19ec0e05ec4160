"""Artifacts in the Prefect UI. A failure to show one never fails a run."""

import re
from base64 import b64encode
from collections.abc import Callable, Mapping, Sequence

from prefect.artifacts import create_image_artifact, create_markdown_artifact

from currentcast.config.region import Region
from currentcast.core.log import log
from currentcast.tasks.task import in_flow


def slug(name: str) -> str:
    """A region's name in the letters that Prefect allows in keys and deployment names."""
    return (
        re.sub("[^a-z0-9]+", "-", name.encode("punycode").decode().lower()).strip("-") or "region"
    )


def _as_text(value: object) -> str:
    return re.sub(r"[^\w .,:%°+/-]", lambda match: f"&#{ord(match[0])};", str(value))


def _show(region: Region, name: str, create: Callable[[str], object]) -> None:
    if in_flow():
        try:
            create(f"{slug(region.name)}-{name}")
        except Exception as error:
            log.warning(f"the {name} artifact could not be shown: {type(error).__name__}")


def show_table(region: Region, name: str, title: str, rows: Sequence[Mapping[str, object]]) -> None:
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    text = "\n".join(f"| {' | '.join(map(_as_text, line))} |" for line in lines)
    heading = _as_text(title + " (simulated)" * region.simulated)
    _show(region, name, lambda key: create_markdown_artifact(f"### {heading}\n\n{text}", key))


def show_picture(region: Region, name: str, title: str, png: Callable[[], bytes]) -> None:
    def create(key: str) -> None:
        create_image_artifact(f"data:image/png;base64,{b64encode(png()).decode()}", key, title)

    _show(region, name, create)
