"""Turn views into the files of a site."""

from contextlib import suppress
from functools import cache
from hashlib import blake2b
from importlib.metadata import distribution
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import (
    BytecodeCache,
    Environment,
    FileSystemBytecodeCache,
    PackageLoader,
    StrictUndefined,
)
from jinja2.bccache import Bucket

from currentcast.core.version import VERSION
from currentcast.report.charts import Spec, iso, when
from currentcast.report.words import method_name, method_terms

INDEX = "index.html"
_UNKNOWN_EDITION = "unknown"
_TITLES = {
    "now": "Now",
    "skill": "Skill",
    "patterns": "Patterns",
    "radar": "Radar",
    "models": "Models",
    "waves": "Waves",
}


def render(views: dict[str, Spec | None], **shared: Any) -> dict[str, bytes]:
    """Render one page for each view, the first as index.html, beside the scripts they need.

    The files are in the order in which to write them: each after all that it leads to.
    """
    names = {page: f"{page}.html" for page in views} | {next(iter(views)): INDEX}
    menu = [(names[page], _TITLES[page]) for page in views]
    pages = {
        names[page]: _templates()
        .get_template(f"{page}.html")
        .render(view=view, title=_TITLES[page], menu=menu, edition=_UNKNOWN_EDITION, **shared)
        .encode(errors="replace")
        for page, view in reversed(views.items())
    }
    blank = f'data-edition="{_UNKNOWN_EDITION}"'.encode()
    if blank not in pages[INDEX]:  # a hindcast or a replay is finished
        return _assets() | pages
    # An open page asks for edition.js now and then, and reloads when it names another edition.
    edition = blake2b(b"".join(pages.values()), digest_size=8).hexdigest().encode()
    pages = {
        name: page.replace(blank, b'data-edition="%s"' % edition, 1) for name, page in pages.items()
    }
    return _assets() | pages | {"edition.js": b'published("%s");\n' % edition}


class _Compiled(FileSystemBytecodeCache):
    """Compiled templates, in a temporary folder that only this user can write to."""

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):  # a full disk must not stop the site
            super().dump_bytecode(bucket)


def _compiled() -> BytecodeCache | None:
    """Each cycle is a new process, and compiling would take a fifth of its time for the site."""
    try:
        return _Compiled(pattern="currentcast-%s")
    except OSError, RuntimeError:
        return None


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        bytecode_cache=_compiled(),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters |= {"iso": iso, "when": when, "method": method_name}
    environment.globals["method_terms"] = method_terms
    environment.globals["version"] = VERSION
    return environment


@cache
def _assets() -> dict[str, bytes]:
    """Our scripts, and BokehJS out of its Python package, which is too slow to import for this."""
    bokeh = Path(str(distribution("bokeh").locate_file("bokeh/server/static/js")))
    sources = files(__package__).joinpath("static").iterdir()
    library = {name: (bokeh / name).read_bytes() for name in ("bokeh.min.js", "bokeh-api.min.js")}
    own = {source.name: source.read_bytes() for source in sources}
    return {f"assets/{name}": content for name, content in (library | own).items()}
