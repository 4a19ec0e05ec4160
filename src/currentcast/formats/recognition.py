"""Tell by its content what a file holds, and hand it to its reader."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Literal

lazy import xarray as xr

from currentcast.core.errors import InputError
from currentcast.formats.fields import Field
from currentcast.formats.lluv.parsing import MAX_BYTES, Header, parse_radials
from currentcast.formats.options import ReadOptions
from currentcast.formats.sources import Location, Source, opened
from currentcast.radar.radials import Radials
lazy from currentcast.formats.grib.wind import wind_fields
lazy from currentcast.formats.netcdf import cf, roms
lazy from currentcast.formats.netcdf.dataset import open_netcdf
lazy from currentcast.formats.netcdf.names import find_components
lazy from currentcast.formats.netcdf.radials import netcdf_radials, velocity_name
lazy from currentcast.formats.tables.delimited import parse_table
lazy from currentcast.formats.tables.fields import lluv_field, ndbc_field, table_field, wera_field
lazy from currentcast.formats.tables.ndbc import parse_ndbc
lazy from currentcast.formats.waves.netcdf import height_name

type Content = Radials | Iterable[Field] | Literal["waves"]


@contextmanager
def recognised(path: Location, options: ReadOptions, want: str | None = None) -> Iterator[Content]:
    """Open a file as radials, as fields of vectors, or find that it holds wave heights.

    `want` (totals, model or wind) chooses where a file holds several things.
    """
    with opened(path) as source:
        if source.format == "netcdf":
            with open_netcdf(source) as dataset:
                yield _netcdf(dataset, options, want)
        elif source.format == "grib":
            with closing(wind_fields(source)) as fields:
                yield fields
        else:
            yield _text(source, options, want)


@contextmanager
def vector_fields(path: Location, options: ReadOptions, want: str) -> Iterator[Iterable[Field]]:
    """Open a file that must hold the wanted vectors."""
    wanted = "wind" if want == "wind" else "currents"

    def checked(fields: Iterable[Field]) -> Iterator[Field]:
        for field in fields:
            if (field.kind == "wind") != (want == "wind"):
                raise InputError(
                    f"holds {'wind' if field.kind == 'wind' else 'currents'}, not {wanted}"
                )
            yield field

    with recognised(path, options, want) as content:
        if isinstance(content, Radials | str):
            raise InputError(f"holds {content if content == 'waves' else 'radials'}, not {wanted}")
        yield checked(content)


def _text(source: Source, options: ReadOptions, want: str | None) -> Content:
    if source.format == "lluv":
        data = source.read(MAX_BYTES)
        if not Header.parse(data).holds_totals:
            return parse_radials(data)
    if source.format == "lluv":
        return [lluv_field(data)]
    if source.format == "wera":
        return [wera_field(source.read(MAX_BYTES))]
    if source.format == "ndbc":
        table = parse_ndbc(source)
        if not want and "WVHT" in table and table["WVHT"].notna().any():
            return "waves"
        return [ndbc_field(table, options)]
    table = parse_table(source, options)
    if "hs" in table and not {"u", "u10", "speed", "wind_speed"} & set(table):
        return "waves"
    return [table_field(table, options, want)]


def _netcdf(dataset: xr.Dataset, options: ReadOptions, want: str | None) -> Content:
    if velocity_name(dataset):
        return netcdf_radials(dataset)
    if want != "wind" and not options.variables and (names := roms.components(dataset)):
        return [roms.field(dataset, names, options)]
    found = find_components(dataset, options, want)
    open_to_waves = found is None or (not want and found.medium == "wind")
    if open_to_waves and height_name(dataset):
        return "waves"
    if found := found or find_components(dataset, options, None):
        return cf.fields(dataset, found, options)
    if "lat_rho" in dataset.variables:
        raise InputError("a model's grid, with no currents; name it as grid_file under [roms]")
    raise InputError(
        f"no currents, 10 m wind or wave height among {', '.join(map(str, list(dataset)[:12]))}; "
        "if there are, set variables = ['east', 'north'] to their names"
    )
