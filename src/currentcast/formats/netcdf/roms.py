"""ROMS and CROCO output, described at its rho points: destaggered, with land masked."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from currentcast.core.errors import InputError
from currentcast.formats.description import Description, Picks, Variable
from currentcast.formats.netcdf.dataset import open_netcdf
from currentcast.formats.options import ReadOptions
from currentcast.formats.sources import opened

_AT_RHO = (("u_sur_eastward", "v_sur_northward"), ("u_eastward", "v_northward"))
_ON_FACES = (("u_sur", "v_sur"), ("u_surf", "v_surf"), ("u", "v"), ("ubar", "vbar"))
GRID_NAMES = ("lat_rho", "lon_rho", "angle", "mask_rho", "mask_u", "mask_v")
_ENDINGS = ("_rho", "_u", "_v")
_LEAST_FILL = 1e9


def is_roms(file: Description) -> bool:
    """Whether a file has ROMS's positions or the names of its staggered dimensions."""
    return "lat_rho" in file.variables or any(
        dim.startswith(("xi", "eta", "x_", "y_")) and dim.endswith(_ENDINGS)
        for one in file
        for dim in one.dims
    )


def current_pairs(file: Description) -> list[tuple[Variable, Variable]]:
    """The u and v that a file holds under ROMS's names."""
    held = file.variables
    return [(held[u], held[v]) for u, v in _AT_RHO + _ON_FACES if u in held and v in held]


def at_rho_points(file: Description, options: ReadOptions) -> Description:
    """The same file with its currents on one grid, joined with its grid file if that is set."""
    file = replace(file, variables=dict(file.variables), kind="model", convention="ROMS")
    if any(len(one.dims) < 2 or "station" in one.dims for one in file.named("lat_rho")):
        return replace(file, stations=True)  # a station file, whose u and v lie at rho points
    pairs = current_pairs(file)
    grid = _grid(file, options)
    if not {"lat_rho", "lon_rho"} <= grid.keys():
        if pairs:
            raise InputError("no lat_rho and lon_rho; set grid_file to the model's grid file")
        return file
    on_rho = [one for one in file if len(one.dims) > 1 and one.dims[-1].endswith("_rho")]
    rho = next((one.dims[-2:] for one in on_rho if one.dims[-2].endswith("_rho")), None)
    rho = rho or grid["lat_rho"].dims
    for name in grid.keys() - {"mask_u", "mask_v"}:
        grid[name] = grid[name].renamed(dict(zip(grid[name].dims, rho, strict=True)))
        file.variables[name] = grid[name]
    for u, v in pairs:
        _check_shapes(u, v, grid)
        for variable, point, axis in ((u, "u", -1), (v, "v", -2)):
            if (u.name, v.name) in _AT_RHO or variable.dims[-2:] == rho:
                moved = variable.valid().renamed(dict(zip(variable.dims[-2:], rho, strict=True)))
            else:
                moved = _averaged(variable, axis, grid, _water(file, grid, point, variable))
            if water := _water(file, grid, "rho", moved):
                moved = moved.map(lambda values, wet: np.where(wet > 0.5, values, np.nan), water)
            file.variables[variable.name] = moved
    return file


def _grid(file: Description, options: ReadOptions) -> dict[str, Variable]:
    """Positions, angle and masks, from the file or else from the grid file."""

    def held(source: Description) -> list[Variable]:
        return [one for one in source if one.name in GRID_NAMES and len(one.dims) > 1]

    def in_memory(one: Variable) -> Variable:
        return Variable.of(one.name, one.dims[-2:], one.read(one.dims[-2:]), **one.attrs)

    grid = {one.name: in_memory(one) for one in held(file)}
    if options.grid_file:
        with opened(options.grid_file) as source, open_netcdf(source) as separate:
            grid = {one.name: in_memory(one) for one in held(separate)} | grid
    return grid


def _shape(variable: Variable) -> tuple[int, ...]:
    return tuple(variable.sizes.values())[-2:]


def _check_shapes(u: Variable, v: Variable, grid: dict[str, Variable]) -> None:
    rows, columns = rho = _shape(grid["lat_rho"])
    wanted = dict.fromkeys(grid.keys() - {"mask_u", "mask_v"}, rho)
    if (u.name, v.name) in _ON_FACES:
        wanted |= {"mask_u": _shape(u), "mask_v": _shape(v)}
    if (
        _shape(u) not in (rho, (rows, columns - 1))
        or _shape(v) not in (rho, (rows - 1, columns))
        or any(_shape(grid[name]) != wanted[name] for name in wanted.keys() & grid.keys())
    ):
        raise InputError(
            f"{u.name} is {_shape(u)} and {v.name} is {_shape(v)}, which does not fit "
            f"a grid of {rho} rho points; is grid_file the right one?"
        )


def _water(
    file: Description, grid: dict[str, Variable], point: str, on: Variable
) -> Variable | None:
    """The mask at u, v or rho points, on a variable's dimensions; that of wet and dry first."""
    mask = file.variables.get(f"wetdry_mask_{point}") or grid.get(f"mask_{point}")
    return mask and mask.renamed(dict(zip(mask.dims[-2:], on.dims[-2:], strict=True)))


def _averaged(
    faces: Variable, axis: int, grid: dict[str, Variable], water: Variable | None
) -> Variable:
    """A component at the rho points, as the mean of the faces on either side."""
    rho, dims, along = grid["lat_rho"].sizes, faces.dims, faces.dims[axis]
    to_faces = dict(zip(rho, dims[-2:], strict=True))
    count = list(rho.values())[axis]
    faces = faces.valid().map(lambda x: np.where(np.abs(x) < _LEAST_FILL, x, np.nan).astype("f4"))
    # No water crosses a coast, whatever the file holds there.
    masks = [water] if water else []
    if "mask_rho" in grid:
        sea, index = grid["mask_rho"].read() > 0.5, np.arange(faces.sizes[along])
        both = sea.take(index, axis) & sea.take(index + 1, axis, mode="clip")
        masks.append(Variable.of("open", dims[-2:], both))
    for mask in masks:
        faces = faces.map(lambda values, wet: np.where(wet > 0.5, values, 0), mask)

    def load(picks: Picks) -> NDArray:
        picks = {to_faces.get(dim, dim): part for dim, part in picks.items()}
        # Face i lies between rho points i and i + 1.
        start, stop, _ = picks.get(along, slice(None)).indices(count)
        part = slice(max(start - 1, 0), min(stop, faces.sizes[along]))
        values = np.moveaxis(faces.read(dims, picks | {along: part}), axis, 0)
        ends = [(int(start == 0), stop - part.stop)] + [(0, 0)] * (values.ndim - 1)
        values = np.pad(values, ends, mode="edge")
        before, after = values[:-1], values[1:]
        either = np.fmax(before, after) / 2  # a face of NaN is a coast in a file without masks
        return np.moveaxis(
            np.where(np.isnan(before + after), either, (before + after) / 2), 0, axis
        )

    return replace(faces, sizes={dim: faces.sizes[dim] for dim in dims[:-2]} | dict(rho), load=load)
