"""Every product of a store. Adding a product takes one entry here."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
lazy import xarray as xr

from currentcast.core.errors import InputError
from currentcast.records import alerts, currents, files, gates, models, waves
from currentcast.records.base import Partitioned, Record
from currentcast.records.variables import About
from currentcast.store import upgrades

type Upgrade = Callable[[xr.Dataset], xr.Dataset]  # an alias, or the dataclass would import xarray

UNDATED = "0000-00"  # starts the keys that have no date
PRODUCTS: dict[str, Product] = {}


@dataclass(frozen=True, eq=False)
class Product[K = Any, E: Record = Any, S: Record = Any]:
    """Entries of type E under keys of type K, which start with a date, and one state of type S."""

    name: str
    key: Callable[[str], K]  # from its text in the manifest
    entry: type[E]
    state: type[S]
    step: Literal["D", "h"] = "D"  # whether a key starts with its day or its hour
    along: str = ""  # the dimension on which a series is cut into entries
    identity: tuple[str, ...] = ("time",)  # the coordinates that tell its rows apart, and sort them
    joined: bool = False  # by housekeeping, into larger partitions
    replayed: bool = False  # a backfill writes one of its own
    irreplaceable: bool = False  # no other product can give it back
    spared: bool = False  # its partitions are small and needed by all else, so they are kept twice
    precision: Mapping[str, float] = frozendict()  # the step to which a variable is kept
    aside: Product | None = field(default=None, repr=False)  # of an input: its rows not in use
    about: About | None = None  # for those that users open
    upgrade: Upgrade | None = None  # of a partition of an older release

    def __post_init__(self) -> None:
        PRODUCTS[self.name] = self

    def __reduce__(self) -> tuple[Callable[[str], Product], tuple[str]]:
        return product_named, (self.name,)

    def text(self, key: K | np.datetime64) -> str:
        """A key as in the manifest. A time stands for the day or hour that holds it."""
        return str(key.astype(f"M8[{self.step}]") if isinstance(key, np.datetime64) else key)

    def stem(self, key: K) -> str:
        """How the name of a partition starts, if this is its first key."""
        return f"{self.name}/{self.text(key)[: 13 if self.step == 'h' else 10]}"


def product_named(name: str) -> Product:
    return PRODUCTS[name]


def user_product(name: str, others: Iterable[str] = ()) -> tuple[Product, About]:
    """A product that users can open and export, by the name that they gave.

    `others` are the caller's further choices, for the error to name.
    """
    offered = {
        product.name: (product, product.about) for product in PRODUCTS.values() if product.about
    }
    if name not in offered:
        raise InputError(f"no product '{name}'; choose from {', '.join([*offered, *others])}")
    return offered[name]


def _time(text: str) -> np.datetime64:
    return np.datetime64(text)


def _daily[E: Partitioned, S: Record](
    name: str,
    entry: type[E],
    state: type[S],
    along: str = "time",
    joined: bool = True,
    **facts: Any,
) -> Product[np.datetime64, E, S]:
    return Product(name, _time, entry, state, along=along, joined=joined, **facts)


def _state_only[S: Record](
    name: str, state: type[S], spared: bool = False
) -> Product[str, Record, S]:
    return Product(name, str, Record, state, spared=spared)


def _input[E: Partitioned, S: Record](
    product: Product[np.datetime64, E, S],
) -> Product[np.datetime64, E, S]:
    """A product that comes from files, with a second one for its rows that are set aside."""
    product = replace(product, irreplaceable=True)
    aside = replace(product, name=f"{product.name}-aside", about=None)
    return replace(product, aside=aside)


_RUN = ("reference_time", "time")

CELLS = _state_only("cells", currents.Positions)
GRID = _state_only("grid", currents.RadarGrid, spared=True)
RADIALS = _input(Product("radials", _time, currents.RadialsDay, Record))
# Totals files and mooring tables as read, so that quality control can be redone without them.
PROVIDED = _input(_daily("provided", Partitioned, Record, "record", identity=("stamp",)))
TOTALS = _daily(
    "totals",
    currents.TotalsDay,
    currents.TotalsState,
    about=About("totals", "Quality-controlled hourly surface currents", "ingest", level=3),
)
FILLED = _daily(
    "filled",
    Partitioned,
    currents.FilledState,
    about=About("filled", "Gap-filled hourly surface currents", "fill"),
)
ANALYSIS = _daily(
    "analysis",
    currents.AnalysisDay,
    currents.AnalysisState,
    about=About("analysis", "Analysis of hourly surface currents, with its error", "fill"),
)
WIND = _input(
    _daily(
        "wind",
        currents.RunsDay,
        Record,
        "record",
        identity=_RUN,
        upgrade=upgrades.with_unknown_arrival,
        about=About("wind", "Wind at 10 m, sampled at the current cells", "ingest", ("u10", "v10")),
    )
)
ROMS = _input(
    _daily(
        "roms",
        currents.RunsDay,
        Record,
        "record",
        identity=_RUN,
        upgrade=upgrades.with_unknown_arrival,
        about=About("roms", "Ocean-model surface currents, sampled at the current cells", "ingest"),
    )
)
MODELS = Product(
    "models", str, models.CurrentsModel, models.Lineage, "h", spared=True, irreplaceable=True
)
MODELS_LOG = Product("models-log", str, models.Decision, Record, "h")
TRAINING = _state_only("training", models.LastTraining)
FORECAST = Product(
    "forecast",
    _time,
    currents.IssuedForecast,
    Record,
    "h",
    "issue_time",
    # m/s: just under 1 mm/s
    precision=frozendict.fromkeys(
        ("u", "v", "radius90", "radius90_hybrid", "radius90_combined"), 2**-10
    ),
    joined=True,
    irreplaceable=True,
    replayed=True,
    about=About("forecast", "Forecast of surface currents", "forecast"),
)
# Copies of the entries that forecasts were made from, so that housekeeping spares their data.
KEPT = Product("kept", str, currents.RunsDay, Record)
SCORES = Product(
    "scores",
    str,  # the issue day and the model
    currents.ScoresDay,
    currents.ScoresState,
    along="period",
    joined=True,
    replayed=True,
    upgrade=upgrades.with_newer_sums,
    about=About("scores", "Scores of the forecasts", "verify", ()),
)
RECENT_SCORES = _state_only("recent-scores", Partitioned)
DRIFT = Product("drift", _time, currents.DriftDay, currents.DriftState)
ALERTS = Product(
    "alerts",
    str,
    alerts.AlertChange,
    alerts.AlertsState,
    "h",
    replayed=True,
    about=About("alerts", "Alerts that fired or resolved", "monitor", ()),
)
LATEST = _state_only("latest", currents.Published)
SITE = _state_only("site", currents.SiteState)
HINDCAST = _state_only("hindcast", currents.Published)
PUBLISHED: tuple[Product[str, Record, Any], ...] = (LATEST, SITE, HINDCAST)

BUOYS = _input(
    _daily(
        "buoys",
        waves.BuoysDay,
        waves.Stations,
        "record",
        identity=("station", "time"),
        upgrade=upgrades.as_buoy_records,
    )
)
WAVE_MODEL = _input(
    _daily("wave-model", waves.WaveModelDay, currents.Positions, upgrade=upgrades.with_unknown_file)
)
WAVES = _daily(
    "waves",
    waves.WavesDay,
    Record,
    about=About(
        "waves",
        "Estimated significant wave height",
        "waves estimate",
        ("hs", "method", "source", "hs_low", "hs_high"),
        "ocean waves",
    ),
    upgrade=upgrades.with_unknown_interval,
)
WAVE_MODELS = Product(
    "wave-models", str, models.WavesModel, models.Lineage, "h", spared=True, irreplaceable=True
)
WAVE_MODELS_LOG = Product("wave-models-log", str, models.Decision, Record, "h")

# By the name of each source of files: the product of its rows, and the list of its files.
SOURCES: Mapping[str, Product] = frozendict(
    {"radials": RADIALS, "totals": PROVIDED} | {p.name: p for p in (WIND, ROMS, BUOYS, WAVE_MODEL)}
)
INPUTS = frozendict(
    (source, Product(f"{source}-inputs", str, files.InputEntry, files.ScanState))
    for source in SOURCES
)
GATES = frozendict(
    (source, _state_only(f"{source}-gate", gates.Gate))
    for source in ("radials", "totals", "wind", "roms")
)
RETRACTED = Product("retracted", str, files.Retraction, Record)  # by the file's name
UPKEEP = _state_only("upkeep", files.Upkeep)
# What is left of damaged partitions that were the only copy. It is never swept.
QUARANTINE = Product("quarantine", str, files.Quarantined, Record)
GARBAGE = Product("garbage", str, files.Unused, Record)
