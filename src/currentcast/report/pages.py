"""Turn views into the files of a site."""

from functools import cache
from importlib.metadata import distribution, version
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from currentcast.report.charts import Spec

_TITLES = {
    "now": "Now",
    "skill": "Skill",
    "patterns": "Patterns",
    "radar": "Radar",
    "models": "Models",
    "waves": "Waves",
}


def render(views: dict[str, Spec | None], **shared: Any) -> dict[str, bytes]:
    """Render one page for each view, the first as index.html, beside the scripts they need."""
    names = {page: f"{page}.html" for page in views} | {next(iter(views)): "index.html"}
    menu = [(names[page], _TITLES[page]) for page in views]
    pages = {
        names[page]: _templates()
        .get_template(f"{page}.html")
        .render(
            view=view,
            title=_TITLES[page],
            menu=menu,
            **shared,
        )
        .encode(errors="replace")
        for page, view in views.items()
    }
    return pages | _assets()


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.globals["version"] = version("currentcast")
    return environment


@cache
def _assets() -> dict[str, bytes]:
    """Our scripts, and BokehJS out of its Python package, which is too slow to import for this."""
    bokeh = Path(str(distribution("bokeh").locate_file("bokeh/server/static/js")))
    sources = files(__package__).joinpath("static").iterdir()
    library = {name: (bokeh / name).read_bytes() for name in ("bokeh.min.js", "bokeh-api.min.js")}
    own = {source.name: source.read_bytes() for source in sources}
    return {f"assets/{name}": content for name, content in (library | own).items()}
