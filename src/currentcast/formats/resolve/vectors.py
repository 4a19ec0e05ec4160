"""From a file's description to its currents or wind, in m/s, east and north."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from currentcast.core.errors import InputError
from currentcast.formats import units
from currentcast.formats.description import ROW, Description, Variable, labels
from currentcast.formats.fields import FIRST_PART, NAN, SECOND_PART, WHOLE, Field, Vectors, Window
from currentcast.formats.options import ReadOptions
from currentcast.formats.resolve.components import Components, passed_over
from currentcast.formats.resolve.frame import RADAR_WORDS, find_turn
from currentcast.formats.resolve.layouts import Axes, Reader
from currentcast.formats.resolve.quality import find_flag, find_measures
from currentcast.radar.flags import FAIL

_MODEL_WORDS = (
    r"model|hycom|nemo|glorys|mercator|roms|ncom|fvcom|forecast|analysis|cmems|copernicus"
)


def fields(
    file: Description, found: Components, options: ReadOptions, want: str | None
) -> Iterator[Field]:
    """One field, or one for each time where the grid moves.

    Totals keep their flagged values, beside the flag. Wind and models lose those that failed.
    """
    found = _on_one_grid(file, found)
    first = found.held[0]
    if first.dims == (ROW,):
        empty = [one for one in found.held if np.isnan(one.read()).all()]
        if len(empty) == 1:
            raise InputError(f"column '{empty[0].label}' holds no values")
    axes = Axes(file, first, found.medium, options)
    kind = "wind" if found.medium == "wind" else want or _kind(file, axes)
    grounds = axes.grounds
    vectors, grounds["variables"], grounds["units"] = _vectors(found, options)
    turn, grounds["rotation"] = find_turn(file, found, axes.positions, tuple(axes.records), options)
    if turn:
        vectors = vectors.map(lambda values, by: (values * by).astype(np.complex64), turn)
    flag, grounds["flags"] = find_flag(file, found.held)
    if flag and kind != "totals":
        vectors = vectors.map(lambda values, verdict: np.where(verdict == FAIL, NAN, values), flag)
        grounds["left_out"].append("values that failed the provider's checks")
    if any("valid_range" in one.attrs for one in found.held):
        grounds["left_out"].append("any value outside the valid range")
    grounds["left_out"] += passed_over(file)
    stated = bool(first.units)

    def read(reader: Reader, records: slice, window: Window) -> Vectors:
        values = reader(vectors, records, window)
        return units.plausible(values, found.medium, unit_stated=stated)

    def quality(reader: Reader) -> dict[str, NDArray]:
        measures = find_measures(file, first) | ({"provider_flag": flag} if flag else {})
        return {name: reader(one, slice(None), ()) for name, one in measures.items()}

    for layout in axes.layouts():
        reader = layout.reader(vectors, flag)
        yield Field(
            kind,
            layout.time,
            layout.reference_time,
            layout.lat,
            layout.lon,
            partial(read, reader),
            WHOLE if len(found.held) == 2 else FIRST_PART if found.first else SECOND_PART,
            layout.stations,
            partial(quality, reader),
            grounds,
        )


def direction_in_degrees(variable: Variable) -> Variable:
    """A direction, clockwise from true north."""
    about = f"{variable.words} {variable.units} {variable.text('comment')}".lower()
    other = re.search(r"(counter|anti).?clockwise|cartesian|magnetic", about)
    if other and not re.search("true|correct|declination", about):
        raise InputError(f"'{variable.label}' is {other[0]}, not clockwise from true north")
    return variable.valid().map(np.degrees) if "rad" in variable.units.lower() else variable.valid()


def _on_one_grid(file: Description, found: Components) -> Components:
    """The second component on the first one's dimensions, where they differ in name alone."""
    first, second = found.first, found.second
    if not first or not second or set(first.dims) == set(second.dims):
        return found
    same = list(first.sizes.values()) == list(second.sizes.values())
    # NEMO names the axes of u and v apart, though they share their levels and their cells.
    names = dict(zip(second.dims, first.dims, strict=False))
    for dims in names.items():
        axes = [file.variables[dim] for dim in dims if dim in file.variables]
        if same and len(axes) == 2 and axes[0].numeric:
            ours, theirs = (axis.read().astype(float) for axis in axes)
            step = np.abs(np.diff(ours)).min() if ours.size > 1 else 0
            same = np.allclose(ours, theirs, rtol=0, atol=0.51 * step + 1e-6)
    if not same:
        raise InputError(f"{first.label} and {second.label} lie on different grids")
    return replace(found, second=second.renamed(names))


def _vectors(found: Components, options: ReadOptions) -> tuple[Variable, str, str]:
    """The vectors along the file's own axes in m/s, with the grounds for variables and units."""

    def in_si(variable: Variable) -> Variable:
        scale = units.speed_factor(variable.units, options.speed_unit)
        return variable.valid().map(lambda values: units.to_speed(values, scale, found.medium))

    first, last = found.held[0], found.held[-1]
    unit = first.units if units.factor(first.units, "m/s") else None
    unit = unit or (
        f"{options.speed_unit}, by the setting" if options.speed_unit else "m/s, assumed"
    )
    names = labels(found.held)
    if found.polar:
        stated = (units.stated_sense(last.text(key)) for key in ("standard_name", "long_name"))
        usual = options.direction or ("from" if found.medium == "wind" else "to")
        sense = next(filter(None, stated), usual)
        polar = partial(units.from_polar, sense=sense)
        return in_si(first).map(polar, direction_in_degrees(last)), f"{names} ({sense})", unit
    if first is last:
        share = np.complex64(1 if found.first else 1j)
        return in_si(first).map(lambda values: values * share), names, unit
    return in_si(first).map(lambda x, y: x + np.complex64(1j) * y, in_si(last)), names, unit


def _kind(file: Description, axes: Axes) -> str:
    """Whether currents were measured or modelled, as far as the file tells."""
    if file.kind:
        return file.kind
    if not axes.grid or re.search(RADAR_WORDS, file.about) or file.named("gdop|hdop|dopx"):
        return "totals"
    modelled = re.search(_MODEL_WORDS, file.about) or axes.variable.name in ("uo", "water_u")
    return "model" if modelled else "totals"
