"""What can be wrong, and what an alert says about it."""

from typing import NamedTuple


class Kind(NamedTuple):
    title: str
    over: str  # the title once it is resolved
    cause: str
    action: str  # backticks enclose commands
    bars_training: bool = False


_ACCEPT = (
    "Until this alert resolves or you accept the change with `currentcast acknowledge REGION "
    "{subject}`, the site's hours are left out of training."
)
_REAL = "If it is real, `currentcast acknowledge REGION {subject}` accepts it"
KINDS = {
    "input-set-aside": Kind(
        "Input from {subject} is wrong and has been set aside",
        "Input from {subject} is in use again",
        "a change in the files or in how they are made",
        "The forecast goes on as if it were absent. Mend the files. "
        + _REAL
        + " and brings the data back.",
    ),
    "input-doubted": Kind(
        "Input from {subject} may be wrong",
        "Input from {subject} is no longer in doubt",
        "a change in the files, or a sudden turn of the weather",
        "It is still in use, so check it now. To take a file out, add its name to "
        "`currentcast retract REGION`. " + _REAL + ".",
    ),
    "qc-rejecting": Kind(
        "Quality control throws away many more vectors",
        "Quality control passes the usual share again",
        "the files are in another unit, or the radar is disturbed",
        "See the Radar page. If new settings are meant, run `currentcast acknowledge REGION qc`.",
    ),
    "forecast-refused": Kind(
        "The forecast was refused",
        "Forecasts pass their checks again",
        "a wrong input that no gate caught, or a damaged model",
        "The last good one stays published. Check the inputs, and `currentcast models REGION`.",
    ),
    "forecast-fallback": Kind(
        "The forecast has fallen back",
        "The forecast no longer needs its fallback",
        "an input's files hold less than they did",
        "Trust it less, and check that input. If shorter wind runs are meant, run "
        "`currentcast acknowledge REGION forecast`.",
    ),
    "skill-drift": Kind(
        "Forecast skill has drifted",
        "Forecast skill is back to normal",
        "the sea or the measurements have changed since the model was trained",
        "Retraining on recent data starts by itself. Check the radar and the wind files.",
    ),
    "unseen-state": Kind(
        "The currents are unlike any pattern that the model knows",
        "The currents match a known pattern again",
        "an extreme event, a new season, or faulty measurements",
        "Trust the forecast less, and look at the latest totals.",
    ),
    "calibration": Kind(
        "The uncertainty is out of calibration",
        "The uncertainty is in calibration again",
        "the sea is rougher or calmer than in the model's held-out period",
        "Retraining calibrates it again. Until then, widen search areas if it holds too few.",
    ),
    "site-silent": Kind(
        "Site {subject} is silent",
        "Site {subject} is back on the air",
        "a power, network or receiver failure at the site",
        "Check the site and its file transfer. Late files are taken in when they come. If it has "
        "left the network, run `currentcast acknowledge REGION {subject}`.",
    ),
    "site-bearing": Kind(
        "The bearings of site {subject} have shifted",
        "The bearings of site {subject} are in order again",
        "the antenna was turned or damaged, or its bearing setting was changed",
        "Check the antenna. " + _ACCEPT,
        bars_training=True,
    ),
    "site-pattern": Kind(
        "The antenna pattern of site {subject} has changed",
        "The antenna pattern of site {subject} is in order again",
        "a new pattern was installed",
        "Check that this was meant. " + _ACCEPT,
        bars_training=True,
    ),
    "radar-silent": Kind(
        "No currents are being measured",
        "Currents are being measured again",
        "too few sites work, files do not arrive, or every vector fails quality control",
        "Run `currentcast ingest REGION` to see rejected files. The forecast goes on from wind "
        "and tides.",
    ),
    "wind-late": Kind(
        "The wind is late",
        "The wind is arriving again",
        "the download of the weather model has stopped, or its files cannot be read",
        "Check the download. The forecast uses the previous run, then radar alone.",
    ),
    "roms-late": Kind(
        "The ocean model is late",
        "The ocean model is arriving again",
        "the model or its download has stopped, or its files cannot be read",
        "Check the download. Where no run reaches, the forecast is from radar and wind alone.",
    ),
    "feed-failing": Kind(
        "The feed of {subject} is failing",
        "The feed of {subject} works again",
        "its server is down or has moved, or a password or key has expired",
        "Run `currentcast ingest REGION` to try it. Every cycle tries again, and catches up.",
    ),
    "forecast-stale": Kind(
        "The forecast is stale",
        "Forecasts are being issued again",
        "cycles are not running, or they fail",
        "Look at the last cycle's log, or run `currentcast run REGION`.",
    ),
    "buoy-silent": Kind(
        "Buoy {subject} is silent",
        "Buoy {subject} is reporting again",
        "the buoy or its wave sensor has failed, or its file is no longer fetched",
        "Check its file. The wave estimate goes on from the other buoys. If it is gone for good, "
        "run `currentcast acknowledge REGION {subject}`.",
    ),
    "waves-stale": Kind(
        "The wave estimate is stale",
        "The wave estimate is up to date again",
        "no buoy reports, or the waves flow is not running or fails",
        "Look at the flow's last log, or run `currentcast waves estimate REGION`.",
    ),
    "store-damaged": Kind(
        "The store is damaged",
        "The store is whole again",
        "a failing disk, a partial copy, or files that were removed by hand or by a lifecycle rule",
        "Restore them from a backup, or run `currentcast check REGION --repair`.",
    ),
    "sweep-refused": Kind(
        "Housekeeping refused to remove data",
        "Housekeeping runs as usual again",
        "an older manifest.json was put back",
        "Put back the newest, or run `currentcast housekeeping REGION --force` to let them go.",
    ),
    "run-failed": Kind(
        "The {subject} flow fails",
        "The {subject} flow works again",
        "the store, an input or region.toml, as the error says",
        "Run `currentcast check REGION --settings`, and look at the run's log.",
    ),
    "retraining-failed": Kind(
        "Retraining failed",
        "Retraining works again",
        "too little data, or too little memory",
        "The present model stays in use. Run `currentcast train REGION` to see the error.",
    ),
}

# For each thing that should keep coming: the alert when it stops, and what one of it is called.
AWAITED = frozendict(
    radar=("radar-silent", "good vector"),
    site=("site-silent", "radial"),
    wind=("wind-late", "run"),
    roms=("roms-late", "run"),
    forecast=("forecast-stale", "forecast"),
    buoy=("buoy-silent", "wave height"),
    waves=("waves-stale", "wave estimate"),
)

# Rescuers have no forecast, or one that they cannot trust. The other kinds are warnings.
CRITICAL = frozenset(
    {
        "run-failed",
        "forecast-stale",
        "forecast-refused",
        "radar-silent",
        "skill-drift",
        "store-damaged",
    }
)

# The worst first: by what is lost to someone who needs the forecast now.
BY_HARM = (
    *("forecast-stale", "forecast-refused", "store-damaged", "run-failed", "radar-silent"),
    *("skill-drift", "waves-stale", "input-set-aside", "input-doubted", "feed-failing"),
    *("wind-late", "forecast-fallback", "qc-rejecting", "unseen-state", "calibration"),
    *("site-bearing", "site-silent", "site-pattern", "buoy-silent", "retraining-failed"),
    *("roms-late", "sweep-refused"),
)
