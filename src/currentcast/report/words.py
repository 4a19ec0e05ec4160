"""Plain words for the names that the store and the commands use."""

from collections.abc import Iterable

# By method: what to call it, and what it does.
_METHODS = frozendict(
    {
        "hybrid": (
            "Radar and wind",
            "The tides, plus the currents that recent measurements and the wind forecast lead to.",
        ),
        "combined": (
            "With ocean model",
            "The ocean model, corrected against the measurements, plus a forecast of what is left.",
        ),
        "som": ("Wind pattern", "The usual pattern of currents under the wind that is forecast."),
        "eof-ar": ("Statistical", "The tides, plus a regression on recent currents and wind."),
        "tidal-persistence": ("Tides and last day", "The tides, plus the last day's mean current."),
        "persistence": ("No change", "The last measured current goes on as it is."),
        "climatology": ("Long-term mean", "The mean current of the training period."),
        "roms": ("Ocean model", "The newest run of the ocean model, as it came."),
        "nearest": ("Nearest buoy", "The height at the nearest buoy that reports."),
        "inverse-distance": ("Mean by distance", "The buoys' mean, in which near ones count most."),
        "ridge": ("Wave-model fit", "How the wave model relates each point to the buoys."),
        "kriging": (
            "Buoy history",
            "The buoys' last 24 hours, weighted by how the sea varies between them.",
        ),
        "orca": (
            "Neural network",
            "The estimate from buoy history, corrected by a language model.",
        ),
    }
)
_SOURCES = frozendict(
    {
        "radials": "Radar sites",
        "totals": "Measured currents",
        "wind": "Wind",
        "roms": "Ocean model",
        "buoys": "Buoys",
        "wave-model": "Wave model",
    }
)
_TESTS = frozendict(
    provider="Flagged by the provider",
    density="Too few sites or readings",
    gdop="The sites' beams cross too flatly",
    speed="Too fast",
    uncertainty="Too uncertain",
    spatial_median="Unlike its neighbours",
    spike="A sudden jump",
)


def method_name(name: str) -> str:
    """What a method is, and then its name in commands and exports."""
    return f"{_METHODS[name][0]} ({name})" if name in _METHODS else name


def method_terms(names: Iterable[str]) -> list[tuple[str, str]]:
    return [(method_name(name), _METHODS[name][1]) for name in names if name in _METHODS]


def source_name(name: str) -> str:
    return _SOURCES.get(name, name)


def check_name(test: str) -> str:
    """What a test of quality control objects to."""
    return _TESTS.get(test, test.replace("_", " ").capitalize())


def basis_text(name: str, *, modelled: bool = False) -> str:
    """What a forecast rests on, but for the ocean model if it is `modelled`."""
    name = name.removesuffix("_alone") if modelled else name
    return name.replace("_", " ").replace("previous run", "an older wind run")


def period(hours: int) -> str:
    return f"{hours} h" if hours < 48 else f"{round(hours / 24)} days"
