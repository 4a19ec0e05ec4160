"""Keeping a derived product in step with what it is made from."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import groupby

from currentcast.core.parallel import Dask, run_jobs
from currentcast.records.base import Derived
from currentcast.store.catalogue import Product
from currentcast.store.manifest import Snapshot, Transaction


def outdated[K, E: Derived](
    snapshot: Snapshot, product: Product[K, E], made_from: Mapping[K, str]
) -> dict[K, str]:
    """Of these keys and the digests of their inputs, those that are new or whose inputs changed."""
    stored = snapshot.among(product, made_from)
    current = {key for key, entry in stored.items() if entry.made_from == made_from[key]}
    return {key: made_from[key] for key in sorted(made_from.keys() - current, key=str)}


def by_month[K](keys: Iterable[K]) -> list[list[K]]:
    return [list(month) for _, month in groupby(sorted(keys, key=str), lambda key: str(key)[:7])]


def remake[K, E: Derived](
    transaction: Transaction,
    product: Product[K, E],
    made_from: Mapping[K, str],
    make: Callable[[list[K]], Mapping[K, E]],
    dask: Dask,
    *,
    seconds: float,
) -> None:
    """Make these keys anew, a month to each Dask task, and note what they were made from."""
    jobs = [partial(make, month) for month in by_month(made_from)]
    for entries in run_jobs(jobs, dask, seconds=seconds, label=f"update {product.name}"):
        for key, entry in entries.items():
            transaction.put(product, key, entry.but(made_from=made_from[key]))
