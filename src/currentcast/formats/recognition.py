"""Tell by its content what a file holds: have its reader describe it, and the resolver choose."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import NamedTuple

import numpy as np

from currentcast.core.errors import InputError
from currentcast.formats.description import Description, Variable, labels
from currentcast.formats.fields import Field
from currentcast.formats.lluv.parsing import MAX_BYTES, Header, parse_radials
from currentcast.formats.options import ReadOptions
from currentcast.formats.sources import Location, Source, opened
from currentcast.radar.radials import Radials
lazy from currentcast.formats.grib.wind import describe_wind
lazy from currentcast.formats.lluv.totals import describe_lluv, describe_wera
lazy from currentcast.formats.netcdf.dataset import open_netcdf
lazy from currentcast.formats.netcdf.radials import netcdf_radials, radial_velocity
lazy from currentcast.formats.netcdf.roms import at_rho_points, is_roms
lazy from currentcast.formats.resolve.components import find_components, passed_over
lazy from currentcast.formats.resolve.vectors import fields
lazy from currentcast.formats.resolve.waves import find_height, is_wave_model
lazy from currentcast.formats.tables.delimited import describe_table
lazy from currentcast.formats.tables.ndbc import describe_ndbc

_PROBED_VALUES = 1_000_000  # of a variable, to tell whether it is empty


class WaveFile(NamedTuple):
    """A file of wave heights, yet to be resolved."""

    file: Description
    height: Variable


class Vectors(NamedTuple):
    medium: str  # currents or wind
    fields: Iterable[Field]


type Content = Radials | WaveFile | Vectors


@contextmanager
def recognised(path: Location, options: ReadOptions, want: str | None = None) -> Iterator[Content]:
    """Open a file as radials, as vectors, or as wave heights.

    `want` (totals, model, wind or waves) chooses where a file holds several things, and anything
    else is then refused. With no wish, currents come before waves, and waves before wind.
    """
    with opened(path) as source, ExitStack() as stack:
        if source.members:
            yield _of_archive(source, options, want, stack)
        else:
            yield _wanted(_content(source, options, want, stack), want)


@contextmanager
def vector_fields(path: Location, options: ReadOptions, want: str) -> Iterator[Iterable[Field]]:
    """Open a file that must hold the wanted vectors: totals, model or wind."""
    with recognised(path, options, want) as content:
        assert isinstance(content, Vectors)
        yield content.fields


def _held(content: Content) -> str:
    if isinstance(content, Vectors):
        return content.medium
    return "waves" if isinstance(content, WaveFile) else "radials"


def _wanted(content: Content, want: str | None) -> Content:
    wanted = "currents" if want in ("totals", "model") else want
    if wanted and _held(content) != wanted:
        raise InputError(f"holds {_held(content)}, not {wanted}")
    return content


def _content(source: Source, options: ReadOptions, want: str | None, stack: ExitStack) -> Content:
    match source.format:
        case "grib":
            if want == "waves":
                raise InputError("wave height is read from NDBC text, NetCDF or tables, not GRIB")
            steps = stack.enter_context(closing(describe_wind(source)))
            plain = ReadOptions()  # its messages leave nothing to a setting
            return Vectors("wind", (one for step in steps for one in _wind(step, plain)))
        case "netcdf":
            file = stack.enter_context(open_netcdf(source))
            if radial_velocity(file):
                return netcdf_radials(file)
            if is_roms(file):
                file = at_rho_points(file, options)
        case "lluv":
            header = Header.parse(data := source.read(MAX_BYTES))
            if not header.holds_totals:
                return parse_radials(data)
            file, options = describe_lluv(data, header), ReadOptions()
        case "wera":
            file, options = describe_wera(source.read(MAX_BYTES)), ReadOptions()
        case "ndbc":
            file, options = (
                describe_ndbc(source),
                ReadOptions(position=options.position, level=options.level),
            )
        case _:
            file = describe_table(source, options)
    return _chosen(file, options, want)


def _wind(file: Description, options: ReadOptions) -> Iterator[Field]:
    found = find_components(file, options, "wind")
    assert found
    return fields(file, found, options, "wind")


def _chosen(file: Description, options: ReadOptions, want: str | None) -> Content:
    height = find_height(file)
    if height and want == "waves":
        return WaveFile(file, height)
    found = None if want == "waves" else find_components(file, options, want)
    if height and found and not (options.variables and want):
        if found.medium == "wind":
            waves_first = not want and not _empty(height)
        else:
            waves_first = _empty(found.held[0]) or (not want and is_wave_model(file))
        if waves_first:
            return WaveFile(file, height)
    elif height and not found:
        return WaveFile(file, height)
    if want != "waves" and (found := found or find_components(file, options, None)):
        medium = "wind" if found.medium == "wind" else "currents"
        return Vectors(medium, fields(file, found, options, want))
    if want != "waves" and file.convention == "ROMS" and not file.named(".*time.*"):
        raise InputError("a model's grid, with no currents; name it as grid_file under [roms]")
    held = file.attrs.get("header") or labels([one for one in file if one.name not in one.dims])
    if want == "waves":
        raise InputError(f"no wave height among {held}")
    raise InputError(
        "; ".join(
            [
                f"no pair of components, speed and direction, or wave height among {held}",
                *passed_over(file)[:4],
                "if it has currents or wind, set variables = ['east', 'north'] to their names",
            ]
        )
    )


def _empty(variable: Variable) -> bool:
    """Whether a variable holds no value; a large one is judged by its first and last slices."""
    parts: list[dict[str, slice]] = [{}]
    if variable.size > _PROBED_VALUES:
        dim, size = next(iter(variable.sizes.items()))
        step = max(1, size * _PROBED_VALUES // variable.size)
        parts = [{dim: slice(0, step)}, {dim: slice(size - step, size)}]
    return not any((np.abs(variable.valid().read(None, part)) < 1e9).any() for part in parts)


def _of_archive(
    source: Source, options: ReadOptions, want: str | None, stack: ExitStack
) -> Content:
    """The content of the one member of a ZIP archive that holds what is wanted."""
    found: dict[str, Content] = {}
    causes = []
    for name in source.members:
        try:
            found[name] = _wanted(_content(source.member(name, stack), options, want, stack), want)
        except InputError as error:
            causes.append(f"{name}: {error}")
    for kind in ("currents", "radials", "waves", "wind"):
        names = [name for name, content in found.items() if _held(content) == kind]
        if len(names) > 1:
            raise InputError(f"a ZIP archive with {kind} in each of {', '.join(names)}; unpack it")
        if names:
            return found[names[0]]
    raise InputError(f"a ZIP archive with no usable file: {'; '.join(causes[:3])}")
