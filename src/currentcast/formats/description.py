"""What a reader says a file holds: variables on named dimensions, with CF attributes.

A reader makes no choices. `formats.resolve` makes them, in the same way for every format.
"""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

type Dims = Sequence[str]
type Picks = Mapping[str, slice]  # the part to read of each dimension; all of those not named

ROW = "row"  # the one dimension of a table


@dataclass(frozen=True, eq=False)
class Variable:
    """An array that is read on demand. `valid_range` in `attrs` is in unpacked units."""

    name: str
    sizes: Mapping[str, int]
    load: Callable[[Picks], NDArray]
    attrs: Mapping[str, Any] = field(default_factory=dict)
    dtype_kind: str = "f"
    axis: str = ""  # latitude, longitude, vertical or x, where its attributes say so

    @classmethod
    def of(cls, name: str, dims: Dims, values: ArrayLike, **attrs: Any) -> Variable:
        """A variable whose values are in memory."""
        array = np.asarray(values)

        def load(picks: Picks) -> NDArray:
            return np.asarray(array[tuple(picks.get(dim, slice(None)) for dim in dims)])

        return cls(name, dict(zip(dims, array.shape, strict=True)), load, attrs, array.dtype.kind)

    @cached_property
    def dims(self) -> tuple[str, ...]:
        return tuple(self.sizes)

    @property
    def size(self) -> int:
        return math.prod(self.sizes.values())

    @property
    def numeric(self) -> bool:
        return self.dtype_kind in "fiu"

    @property
    def label(self) -> str:
        """Its name in the file, for messages: a table's columns go by their headings."""
        return self.text("heading") or self.name

    @property
    def units(self) -> str:
        return self.text("units")

    @cached_property
    def standard_name(self) -> str:
        stated = self.text("standard_name").lower().replace(" ", "_")
        return "" if stated == "unknown" else stated

    @cached_property
    def words(self) -> str:
        """Its standard and long names, in lower case and with spaces."""
        return f"{self.standard_name} {self.text('long_name')}".lower().replace("_", " ").strip()

    def text(self, attribute: str) -> str:
        return str(self.attrs.get(attribute, "")).strip()

    def lists(self, other: Variable, attribute: str = "coordinates") -> bool:
        """Whether an attribute of this variable names the other."""
        return other.name in self.text(attribute).replace(",", " ").split()

    def within(self, dims: Dims) -> bool:
        """Whether it varies along no other dimension than these."""
        return all(dim in dims or size == 1 for dim, size in self.sizes.items())

    def read(self, dims: Dims | None = None, picks: Picks = frozendict()) -> NDArray:
        """Values with an axis for each of `dims`, of length 1 where the variable lacks it.

        Of any other dimension, the first value picked is taken.
        """
        if dims is None or tuple(dims) == self.dims:
            return self.load(picks)
        starts = {dim: picks.get(dim, slice(0)).start or 0 for dim in self.sizes if dim not in dims}
        values = self.load({**picks, **{dim: slice(at, at + 1) for dim, at in starts.items()}})
        own = [dim for dim in self.sizes if dim in dims]
        values = values[*(slice(None) if dim in dims else 0 for dim in self.sizes), ...]
        values = values.transpose([own.index(dim) for dim in dims if dim in own])
        return values[*(slice(None) if dim in own else None for dim in dims), ...]

    def valid(self) -> Variable:
        """This variable with NaN outside its `valid_range`."""
        if "valid_range" not in self.attrs:
            return self
        low, high = self.attrs["valid_range"]
        return self.map(lambda values: np.where((values < low) | (values > high), np.nan, values))

    def map(self, function: Callable[..., NDArray], *others: Variable) -> Variable:
        """This variable with a function applied to its values, and to those of the others."""
        sizes = {dim: size for one in (self, *others) for dim, size in one.sizes.items()}

        def load(picks: Picks) -> NDArray:
            return np.asarray(function(*(one.read(tuple(sizes), picks) for one in (self, *others))))

        return replace(self, sizes=sizes, load=load)

    def renamed(self, dims: Mapping[str, str]) -> Variable:
        """This variable with other names, {old: new}, for some dimensions."""

        def load(picks: Picks) -> NDArray:
            return self.load(
                {old: picks.get(dims.get(old, old), slice(None)) for old in self.sizes}
            )

        sizes = {dims.get(dim, dim): size for dim, size in self.sizes.items()}
        return replace(self, sizes=sizes, load=load)


@dataclass
class Description:
    """A file's variables and attributes, and what its format settles."""

    variables: dict[str, Variable]
    attrs: Mapping[str, Any] = field(default_factory=dict)
    kind: str | None = None  # of its currents: totals or model
    convention: str = ""  # "ROMS", whose components follow the grid without saying so
    stations: bool = False  # its points stand for their surroundings, and form no mesh
    remarks: list[str] = field(default_factory=list)  # what the reader itself left out

    @classmethod
    def of(cls, *variables: Variable, **settled: Any) -> Description:
        return cls({variable.name: variable for variable in variables}, **settled)

    def __iter__(self) -> Iterator[Variable]:
        return iter(self.variables.values())

    @cached_property
    def about(self) -> str:
        """The start of each of the file's attributes, in lower case."""
        return " ".join(str(value)[:300] for value in self.attrs.values()).lower()

    def named(self, *names: str, standard: str = "") -> list[Variable]:
        """The variables whose name fits a pattern, pattern by pattern, then by standard name."""
        variables = list(self)
        found = _matches(names, tuple(self.variables))
        if standard:
            found += _matches((standard,), tuple(one.standard_name for one in variables))
        return [variables[index] for index in dict.fromkeys(found)]


@lru_cache(maxsize=2048)  # the files of one source all have the same names
def _matches(patterns: tuple[str, ...], names: tuple[str, ...]) -> tuple[int, ...]:
    fits = (re.compile(pattern, re.IGNORECASE).fullmatch for pattern in patterns)
    return tuple(index for fit in fits for index, name in enumerate(names) if fit(name))


def labels(variables: Sequence[Variable], most: int = 12) -> str:
    """Names for a message."""
    more = f" and {len(variables) - most} more" * (len(variables) > most)
    return ", ".join(variable.label for variable in variables[:most]) + more
