"""Values that are kept to a stated precision, as 16-bit multiples of a step."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from zarr.codecs import BloscCodec, TransposeCodec
from zarr.codecs.numcodecs import Delta

GAP = np.iinfo(np.int16).min


def rounded(dataset: xr.Dataset, precision: Mapping[str, float]) -> xr.Dataset:
    """Round variables to their steps. A step is a power of two, so its multiples are exact."""
    steps = {name: np.float32(step) for name, step in precision.items() if name in dataset}
    values = {name: np.rint(dataset[name].values / step) * step + 0 for name, step in steps.items()}
    return dataset.assign({name: dataset[name].copy(data=data) for name, data in values.items()})


def packed_encoding(variable: xr.Variable, step: float) -> dict[str, Any]:
    """The encoding that packs a variable, or nothing if that would change a value."""
    counts = variable.values[~np.isnan(variable.values)] / np.float32(step)
    if not (np.array_equal(counts, np.rint(counts)) and (np.abs(counts) < -GAP).all()):
        return {}
    encoding = {"dtype": "int16", "scale_factor": step, "_FillValue": GAP, "fill_value": GAP}
    # A forecast changes little from lead to lead, so the changes take half the room.
    lead_last = sorted(range(variable.ndim), key=lambda axis: variable.dims[axis] == "lead")
    filters = [TransposeCodec(order=lead_last), Delta(dtype="int16")]
    return encoding | {"filters": filters, "compressors": [compressor(level=5)]}


def compressor(level: int) -> BloscCodec:
    """Zstandard on bytes of like significance, in blocks large enough to find repeated rows."""
    return BloscCodec(cname="zstd", clevel=level, shuffle="shuffle", blocksize=4 << 20)
