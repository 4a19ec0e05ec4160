"""Read and check a region.toml, and the settings given on the command line."""

import tomllib
import unicodedata
from pathlib import Path
from typing import Any

import fsspec
from fsspec.implementations.local import LocalFileSystem
from pydantic import ValidationError

from currentcast.config.region import Region
from currentcast.core.errors import InputError
from currentcast.core.files import redact
from currentcast.core.settings import SettingsTable
from currentcast.formats.options import FeedOptions, ReadOptions

MAX_BYTES = 1_000_000
_PATH_KEYS = {
    "radar": ("radials", "totals", "grid", "land", "grid_file"),
    "wind": ("files", "grid_file"),
    "roms": ("files", "grid_file"),
    "waves": ("buoys", "stations", "model", "grid_file"),
}


def _resolve(folder: str, value: Any, is_input: bool) -> Any:
    if isinstance(value, list):
        return [_resolve(folder, item, is_input) for item in value]
    if not isinstance(value, str) or not value or "://" in value:
        return value
    if is_input and value.startswith("${"):  # a URL or a path, as the environment has it
        return value
    path = Path(value).expanduser()
    if path.is_absolute():
        return str(path)
    for part in path.parts:
        folder = folder.rsplit("/", 1)[0] if part == ".." else f"{folder}/{part}"
    return folder


def locate(file: str | Path) -> str:
    """The absolute path or URL of a region.toml, given it or its folder."""
    fs, path = fsspec.url_to_fs(str(file))
    if not isinstance(fs, LocalFileSystem):
        return str(file)
    return str(Path(path, "region.toml" if Path(path).is_dir() else "").absolute())


def load_region(file: str | Path) -> Region:
    """Read and check a region.toml, with its paths made absolute."""
    url = locate(file)
    try:
        with fsspec.open(url, "rt", encoding="utf-8-sig", expand=False) as stream:
            text = stream.read(MAX_BYTES + 1)
        if len(text) > MAX_BYTES:
            raise ValueError("is over 1 MB, too large for settings")
        table = tomllib.loads(text)
    except FileNotFoundError:
        raise InputError(f"{redact(file)}: no such file; `currentcast init` writes one") from None
    except tomllib.TOMLDecodeError as error:
        # A word processor leaves no-break spaces and curly quotes that look like plain ones.
        found = error.doc[error.pos : error.pos + 1]
        hint = "" if found.isascii() else f"; retype the {unicodedata.name(found, 'sign').lower()}"
        raise InputError(redact(f"{file}: {error}{hint}")) from None
    except (OSError, ValueError) as error:
        raise InputError(redact(f"{file}: {error}")) from None
    folder = url.rsplit("/", 1)[0] if "://" in url else str(Path(url).parent.resolve())
    for section, keys in [(table, ("store",))] + [(table.get(s), k) for s, k in _PATH_KEYS.items()]:
        if isinstance(section, dict):
            for key in section.keys() & keys:
                section[key] = _resolve(folder, section[key], key != "store")
    return _checked(Region, table, redact(file), f"{folder}/{url.rsplit('/', 1)[-1]}")


def read_options(settings: list[str]) -> ReadOptions:
    """Options from the command line: `key=value`, the value as in TOML or bare text."""
    table = {}
    for key, _, value in (setting.partition("=") for setting in settings):
        try:
            table[key.strip()] = tomllib.loads(f"value = {value}")["value"]
        except tomllib.TOMLDecodeError:
            table[key.strip()] = value.strip()
    return _checked(ReadOptions, table, "--set")


def read_bounds(text: str) -> tuple[float, ...]:
    """`--bounds WEST,SOUTH,EAST,NORTH`."""
    return _checked(FeedOptions, {"bounds": text.split(",")}, "--bounds").bounds or ()


def _checked[S: SettingsTable](
    model: type[S], table: dict[str, Any], source: str, file: str = ""
) -> S:
    try:
        return model.model_validate(table, context=file)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(str(part) for part in first["loc"] if str(part).isidentifier())
        cause = first["msg"].removeprefix("Value error, ")
        raise InputError(f"{source}: {where + ': ' if where else ''}{cause}") from None
