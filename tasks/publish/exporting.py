"""From the store to a user's Dataset or file."""

from typing import NamedTuple

import xarray as xr

from currentcast.core.errors import InputError
from currentcast.core.timesteps import HOUR
from currentcast.formats.export.writing import check_target, export, suffix_of
from currentcast.records.variables import ABOUT_ENSEMBLE, ABOUT_FORCING, About
from currentcast.store.catalogue import ALERTS, FORECAST, SCORES, Product, user_product
from currentcast.store.history import published_forecast
from currentcast.store.manifest import Bound
from currentcast.store.products import select_product
from currentcast.tasks.shared.context import StageContext
lazy from currentcast.tasks.publish.issued import Issued
lazy from currentcast.tracks.ensemble import MEMBERS, check_members
lazy from currentcast.verify.measures import score_table

_OF_DRIFT = frozendict({about.name: about for about in (ABOUT_FORCING, ABOUT_ENSEMBLE)})


class Wanted(NamedTuple):
    """A product's days from `first` to `last`; of a forecast, one issue: by default the last."""

    name: str
    issue: Bound = None
    first: Bound = None
    last: Bound = None
    failed: bool = False
    members: int | None = None

    @property
    def source(self) -> tuple[Product, About]:
        if self.name in _OF_DRIFT:
            return FORECAST, _OF_DRIFT[self.name]
        return user_product(self.name, _OF_DRIFT)


def export_product(context: StageContext, wanted: Wanted, to: str) -> None:
    product, about = wanted.source
    check_target(about, to)
    if about is ABOUT_ENSEMBLE:
        suffix_of(to, (".nc", ".zarr"))
    dataset = read_product(context, wanted)
    if product is ALERTS:
        export(dataset.to_dataframe(), about, to)
    elif product is SCORES:
        export(score_table(dataset).assign(simulated=context.region.simulated), about, to)
    else:
        export(dataset, about, to)


def read_product(context: StageContext, wanted: Wanted) -> xr.Dataset:
    (name, issue, first, last, failed, members), (product, about) = wanted, wanted.source
    if about is ABOUT_ENSEMBLE:
        check_members(members := MEMBERS if members is None else members)
    elif members is not None:
        raise InputError("--members is for the product `ensemble`")
    if issue and product is not FORECAST:
        raise InputError("--issue chooses a forecast; for other products use --since and --until")
    snapshot = (context.outputs if product.replayed else context.inputs).snapshot()
    if product is FORECAST:
        newest = published_forecast(snapshot, last or context.at + HOUR)
        if not (issue or newest) and (refused := snapshot.latest(FORECAST, last)):
            raise InputError(f"no forecast has passed its gate; of the last, {refused.refused}")
        first = last = issue or (newest.issue if newest else last)
    if name in _OF_DRIFT and (entry := last and snapshot.get(FORECAST, last)):
        issued = Issued(context, snapshot, entry)
        return issued.ensemble_dataset(members) if members else issued.forcing_dataset()
    dataset = select_product(snapshot, product, first, last, failed=failed)
    return dataset.assign_attrs(simulated=int(context.region.simulated))
