"""Write a product as CSV, NetCDF, Zarr or GeoJSON, chosen by the file's suffix."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

import fsspec
import pandas as pd
import xarray as xr
from fsspec.implementations.local import LocalFileSystem
lazy import dask

from currentcast.core.errors import InputError
from currentcast.core.files import filesystem, redact, write_atomically
from currentcast.formats.export import cf, text
from currentcast.records.variables import About

SUFFIXES = (".csv", ".nc", ".zarr", ".geojson")
IN_MEMORY_BYTES = 100_000_000


def export(dataset: xr.Dataset | pd.DataFrame, product: About, path: str | Path) -> None:
    """Write a product to a path or an fsspec URL, replacing what is there at once.

    `scores` and `alerts` are DataFrames and the rest Datasets, which may be lazy: a long record
    is written a piece at a time.
    """
    suffix = check_target(product, path)
    if isinstance(dataset, xr.Dataset) and "issue_time" in dataset.dims:
        dataset = cf.one_forecast(dataset)
    with writing(path, suffix) as draft, dask.config.set(scheduler="synchronous"):
        _write(dataset, product, draft)


@contextmanager
def writing(path: str | Path, suffix: str) -> Iterator[Path]:
    """`draft_of` a user's file, with a failure to write it told in plain words."""
    try:
        with draft_of(str(path), suffix) as draft:
            yield draft
    except OSError as error:
        cause = error.strerror or redact(error) or type(error).__name__
        raise InputError(f"{redact(path)}: cannot be written: {cause}") from None


def suffix_of(path: str | Path, allowed: tuple[str, ...] = SUFFIXES) -> str:
    suffix = PurePosixPath(redact(path)).suffix.lower()
    if suffix not in allowed:
        raise InputError(f"{redact(path)}: the name must end in one of {', '.join(allowed)}")
    return suffix


def check_target(product: About, path: str | Path) -> str:
    """Return the suffix that chooses the format, or refuse before anything is loaded."""
    suffix = suffix_of(path)
    if suffix == ".geojson" and not product.values:
        raise InputError(
            f"{redact(path)}: {product.name} have no positions; use .csv, .nc or .zarr"
        )
    return suffix


def _write(data: xr.Dataset | pd.DataFrame, product: About, draft: Path) -> None:
    if draft.suffix in (".nc", ".zarr"):
        dataset = cf.described(data, product)
        encoding = cf.encoding(dataset, netcdf=draft.suffix == ".nc")
        if draft.suffix == ".nc":
            dataset.to_netcdf(draft, engine="netcdf4", encoding=encoding)
        else:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Consolidated metadata")
                dataset.to_zarr(draft, zarr_format=3, encoding=encoding, align_chunks=True)
    elif isinstance(data, pd.DataFrame):
        text.write_table(data, draft)
    else:
        lines = text.csv if draft.suffix == ".csv" else text.geojson
        with draft.open("wb") as file:
            file.writelines(lines(data, product))


@contextmanager
def draft_of(url: str, suffix: str) -> Iterator[Path]:
    """Lend a local path to write to, and put what was written in place if all went well."""
    fs, target = filesystem(url)
    local = isinstance(fs, LocalFileSystem)
    if suffix == ".zarr" and fs.exists(target) and not _replaceable(fs, target):
        raise InputError(f"{redact(url)}: exists and is not a Zarr store, so it is left alone")
    if local:
        Path(target).parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(".draft", ".", Path(target).parent if local else None) as folder:
        draft = Path(folder, f"new{suffix}")
        yield draft
        if draft.is_dir() and not local:
            _upload_zarr(fs, draft, target)
        elif draft.is_dir():
            if fs.exists(target):
                Path(target).rename(Path(folder, "old"))
            draft.rename(target)
        elif draft.stat().st_size <= IN_MEMORY_BYTES:
            write_atomically(url, draft.read_bytes())
        elif local:
            draft.replace(target)
        else:
            fs.put_file(str(draft), target, CacheControl="no-cache")  # it appears only when whole


def _replaceable(fs: fsspec.AbstractFileSystem, target: str) -> bool:
    marked = any(fs.exists(f"{target}/{name}") for name in ("zarr.json", ".zgroup"))
    return marked or (fs.isdir(target) and not fs.ls(target))


def _upload_zarr(fs: fsspec.AbstractFileSystem, draft: Path, target: str) -> None:
    """Object stores cannot swap a folder. The root goes last, so a cut upload can be redone."""
    root, old = f"{target}/zarr.json", set(fs.find(target))
    files = {f"{target}/{file.relative_to(draft).as_posix()}": file for file in draft.rglob("*")}
    parts = [name for name, file in files.items() if file.is_file() and name != root]
    # A root that lists no arrays, so that nobody reads old and new chunks as one dataset.
    fs.pipe_file(root, _EMPTY_GROUP)
    fs.put([str(files[name]) for name in parts], parts)
    if stale := sorted(old - files.keys()):
        fs.rm(stale)
    fs.put_file(str(files[root]), root)


_EMPTY_GROUP = (
    b'{"zarr_format": 3, "node_type": "group", "attributes": {}, '
    b'"consolidated_metadata": {"kind": "inline", "must_understand": false, "metadata": {}}}'
)
