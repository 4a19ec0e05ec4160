"""OPeNDAP (DAP2), as THREDDS, Hyrax and ERDDAP's griddap speak it, as a lazy Dataset."""

from collections.abc import Callable
from functools import partial
from typing import Any
from urllib.parse import quote, unquote

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from pydap.handlers.dap import unpack_dap2_data
from pydap.lib import BytesReader, walk
from pydap.model import BaseType, GridType
from pydap.parsers.das import add_attributes, parse_das
from pydap.parsers.dds import dds_to_dataset
from xarray.backends import AbstractDataStore, BackendArray
from xarray.core import indexing

from currentcast.core.errors import FeedError
from currentcast.core.secrets import split_query
from currentcast.feeds.protocols.http import Http
from currentcast.formats.netcdf.dataset import UNDECODED
from currentcast.formats.netcdf.roms import GRID_NAMES

type Slabs = dict[str, NDArray]  # by the constraint that was asked for

_TYPED = ("_FillValue", "missing_value", "valid_range", "valid_min", "valid_max")


def open_dap(http: Http, url: str, grid: Slabs) -> xr.Dataset:
    """Only values that are read are fetched. The files of one model share `grid`."""
    address, query = split_query(url)
    texts = [
        http.read(f"{address}.{kind}{query}").decode(errors="replace") for kind in ("dds", "das")
    ]
    try:
        described = add_attributes(dds_to_dataset(texts[0]), parse_das(texts[1]))
    except Exception:  # pydap's parsers raise nothing more exact
        raise FeedError("its description is cut short, or is not OPeNDAP") from None
    own: Slabs = {}

    def fetch(slabs: Slabs, constraint: str) -> NDArray:
        if constraint not in slabs:
            terms = quote(constraint, safe=":%") + query.replace("?", "&", 1)
            try:
                slabs[constraint] = _values(http.read(f"{address}.dods?{terms}"))
            except FileNotFoundError as error:
                raise FeedError(str(error)) from None
        return slabs[constraint]

    variables: dict[str, xr.Variable] = {}
    for child in described.children():
        array, name = child.array if isinstance(child, GridType) else child, unquote(child.name)
        if isinstance(array, BaseType):
            values = _Array(array, partial(fetch, grid if name in GRID_NAMES else own))
            dims = [unquote(dim).lstrip("/") for dim in array.dims]
            dims = dims or [f"{name}_{axis}" for axis in range(len(array.shape))]
            attrs = _attributes(array.attributes | child.attributes, values.dtype)
            variables[name] = xr.Variable(dims, indexing.LazilyIndexedArray(values), attrs)
    attrs = _attributes(described.attributes, None)
    return xr.open_dataset(_Store(variables, attrs), **UNDECODED)


def _attributes(stated: dict[str, Any], dtype: np.dtype | None) -> dict[str, Any]:
    """A DAS gives numbers as text, so a fill value must be rounded as the values are."""
    attrs = {key: value for key, value in stated.items() if not isinstance(value, dict)}
    for key in attrs.keys() & _TYPED if dtype and dtype.kind in "fiu" else ():
        value = np.asarray(attrs[key])
        if value.dtype.kind == "i" or (dtype and dtype.kind == value.dtype.kind == "f"):
            attrs[key] = value.astype(dtype)[()]
    return attrs


def _values(reply: bytes) -> NDArray:
    header, _, data = reply.partition(b"\nData:\n")
    try:
        dataset = dds_to_dataset(header.decode())
        dataset.data = unpack_dap2_data(BytesReader(data), dataset)
        return np.asarray(next(walk(dataset, BaseType)).data)
    except Exception:
        raise FeedError("its values are cut short, or are not OPeNDAP") from None


class _Array(BackendArray):
    def __init__(self, array: BaseType, fetch: Callable[[str], NDArray]) -> None:
        self.shape, self._id, self._fetch = tuple(array.shape), array.id, fetch
        numeric = np.dtype(array.dtype).kind in "fiu"
        self.dtype = np.dtype(array.dtype).newbyteorder("=") if numeric else np.dtype("U128")

    def __getitem__(self, key: indexing.ExplicitIndexer) -> NDArray:
        basic = indexing.IndexingSupport.BASIC
        return indexing.explicit_indexing_adapter(key, self.shape, basic, self._read)

    def _read(self, key: tuple[int | slice, ...]) -> NDArray:
        picks = [range(size)[part] for size, part in zip(self.shape, key, strict=True)]
        shape = [len(pick) for pick in picks if isinstance(pick, range)]
        if 0 in shape:
            return np.empty(shape, self.dtype)
        spans = [pick if isinstance(pick, range) else range(pick, pick + 1) for pick in picks]
        slab = "".join(f"[{span[0]}:{span.step}:{span[-1]}]" for span in spans)
        return self._fetch(self._id + slab).astype(self.dtype).reshape(shape)


class _Store(AbstractDataStore):
    def __init__(self, variables: dict[str, xr.Variable], attrs: dict[str, Any]) -> None:
        self._variables, self._attrs = variables, attrs

    def get_variables(self) -> dict[str, xr.Variable]:
        return self._variables

    def get_attrs(self) -> dict[str, Any]:
        return self._attrs
