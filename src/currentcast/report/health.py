"""The top of the first page: whether all is well. The page itself works out the ages."""

from collections.abc import Mapping

import numpy as np

from currentcast.records.alert_kinds import AWAITED
from currentcast.records.status import Status
from currentcast.report.alerts import alert_view, silence_views
from currentcast.report.charts import CM, Spec, figure
from currentcast.report.words import basis_text, source_name

_LABELS = frozendict(
    forecast="Forecast", radar="Currents", wind="Wind", roms="Ocean model", waves="Wave estimate"
)
_FEEDS = frozendict(radar=("radials", "totals"), waves=("buoys", "wave-model"))
_NO_FALLBACK = {"radar_and_wind", "radar_and_previous_run"}


def health(
    status: Status,
    late: Mapping[str, np.datetime64],
    silences: Mapping[str, np.datetime64],
    *,
    region_file: str,
    wind: bool,
    modelled: bool,
    published: str,
) -> Spec:
    """Lay out the result of `status` as a verdict, the open alerts, and a row of tiles.

    `late` tells from when the forecast and the wave estimate will be out of date, and `modelled`
    whether the ocean model went into the forecast.
    """
    alerts = [alert_view(alert, region_file) for alert in status.alerts]
    tiles = [_newest(status, name, late.get(name)) for name in _LABELS if name in status.newest]
    if sites := status.sites:
        troubled = sorted({alert.subject for alert in status.alerts} & sites.keys())
        note = f"look at {', '.join(troubled[:6])}" if troubled else "no alert"
        value = f"{len(sites) - len(troubled)} of {len(sites)} well"
        tiles.append(_tile("Radar sites", value, note, "bad" if troubled else "good"))
    if status.inputs:
        tiles.append(_gates(status.inputs))
    if status.basis and not any(alert.kind == "forecast-stale" for alert in status.alerts):
        tiles.append(_fallback(status.basis, wind=wind, modelled=modelled))
    if model := status.model:
        note = "held by a rollback" if status.held else f"learned up to {model.end.item():%d %b %Y}"
        trained = model.trained if model.trained <= status.time else model.end
        tiles.append(_tile("Model", "", note, "warn" * status.held) | {"time": trained})
    if published in (rmse := status.rmse):
        note = f"“no change”: {figure(rmse.get('persistence'), factor=CM)} cm/s"
        label = "Simulated error" if status.simulated else "Error, 7 days"
        tiles.append(_tile(label, f"{figure(rmse[published], factor=CM)} cm/s", note))
    if count := status.undelivered:
        tiles.append(_tile("Alert messages", f"{count} unsent", "each check tries again", "warn"))

    if alerts:
        tone, verdict = "bad", f"{len(alerts)} open alert{'s' * (len(alerts) > 1)}"
    elif any(tile["tone"] in ("warn", "bad") for tile in tiles):
        tone, verdict = "warn", "No open alert, but something needs a look"
    else:
        tone, verdict = "good", "All is well"
    quiet = silence_views(silences, status.time)
    return {"tone": tone, "verdict": verdict, "alerts": alerts, "silences": quiet, "tiles": tiles}


def _newest(status: Status, name: str, late: np.datetime64 | None) -> Spec:
    if (time := status.newest[name]) is None:
        return _tile(_LABELS[name], "None yet", "", "bad")
    troubles = {AWAITED[name][0], f"{name}-refused"}
    troubles |= {f"feed-failing {source}" for source in _FEEDS.get(name, (name,))}
    tone = "bad" if any(alert.name in troubles for alert in status.alerts) else "good"
    form = "%d %b %H:%M UTC" if (status.age_hours(time) or 0) < 24 * 30 else "%d %b %Y"
    return _tile(_LABELS[name], "", format(time.item(), form), tone) | {"time": time, "late": late}


def _gates(inputs: dict[str, str]) -> Spec:
    troubled = [
        f"{source_name(name).lower()} {verdict}"
        for name, verdict in inputs.items()
        if verdict != "sound"
    ]
    value = f"{len(inputs) - len(troubled)} of {len(inputs)} sound"
    note = ", ".join(troubled) or "nothing set aside"
    return _tile("Inputs", value, note, "bad" if troubled else "good")


def _fallback(hours: dict[str, int], *, wind: bool, modelled: bool) -> Spec:
    usual = _NO_FALLBACK if wind else {"radar_alone"}
    fallen = {name: count for name, count in hours.items() if name not in usual}
    if not fallen:
        value = basis_text(max(hours, key=hours.__getitem__), modelled=modelled).capitalize()
        return _tile(
            "Made from", value, "with the ocean model" if modelled else "no fallback", "good"
        )
    name = max(fallen, key=fallen.__getitem__)
    share = sum(fallen.values()) / sum(hours.values())
    # A wind run that ends a little short of the last lead is the normal state of things.
    tone = "warn" if share > 1 / 3 else "good"
    note = f"a fallback, for {fallen[name]} of {sum(hours.values())} h"
    return _tile("Made from", basis_text(name).capitalize(), note, tone)


def _tile(label: str, value: str, note: str, tone: str = "") -> Spec:
    return {"label": label, "value": value, "note": note, "tone": tone, "time": None, "late": None}
