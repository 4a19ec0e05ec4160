"""The top of the first page: whether all is well."""

from datetime import datetime
from typing import Any

from currentcast.monitor.findings import KINDS
from currentcast.report.charts import CM, Spec, figure, when
from currentcast.report.forecast import basis_text

_SOURCES = {
    "forecast": ("Forecast", "forecast-stale"),
    "radar": ("Currents", "radar-silent"),
    "wind": ("Wind run", "wind-late"),
    "roms": ("ROMS run", "roms-late"),
    "waves": ("Wave estimate", "waves-stale"),
}
_NO_FALLBACK = {"radar_and_wind", "radar_and_previous_run"}


def health(status: dict[str, Any], *, wind: bool) -> Spec:
    """Lay out the result of `status` as a verdict, the open alerts, and a row of tiles."""
    alerts = [_alert(alert) for alert in status["alerts"]]
    kinds = {alert["kind"] for alert in status["alerts"]}
    tiles = []
    for name, (label, kind) in _SOURCES.items():
        if newest := status["newest"].get(name):
            form = "%d %b %H:%M UTC" if (newest["age_hours"] or 0) < 24 * 30 else "%d %b %Y"
            note = format(datetime.fromisoformat(newest["time"]), form) if newest["time"] else ""
            tone = "bad" if kind in kinds or not newest["time"] else "good"
            tiles.append(_tile(label, _age(newest["age_hours"]), note, tone))
    if sites := status["sites"]:
        troubled = sorted({alert["subject"] for alert in status["alerts"]} & sites.keys())
        note = f"look at {', '.join(troubled[:6])}" if troubled else "no alert"
        value = f"{len(sites) - len(troubled)} of {len(sites)}"
        tiles.append(_tile("Sites well", value, note, "bad" if troubled else "good"))
    stale = "forecast-stale" in kinds
    if status["basis"] and not stale:
        tiles.append(_fallback(status["basis"], wind))
    if model := status["model"]:
        note = "held by a rollback" if model["held"] else f"of {when(model['time'])[:10]}"
        tiles.append(_tile("Model", _age(model["age_hours"]), note, "warn" * model["held"]))
    if "hybrid" in (rmse := status["rmse"]):
        note = f"persistence: {figure(rmse.get('persistence'), factor=CM)}"
        label = "Simulated error" if status["simulated"] else "Error, 7 days"
        tiles.append(_tile(label, f"{figure(rmse['hybrid'], factor=CM)} cm/s", note))
    if count := status["undelivered"]:
        tiles.append(_tile("Alert messages", f"{count} unsent", "each check tries again", "warn"))

    if alerts:
        tone, verdict = "bad", f"{len(alerts)} open alert{'s' * (len(alerts) > 1)}"
    elif any(tile["tone"] in ("warn", "bad") for tile in tiles):
        tone, verdict = "warn", "No open alert, but something needs a look"
    else:
        tone, verdict = "good", "All is well"
    return {"tone": tone, "verdict": verdict, "alerts": alerts, "tiles": tiles, "stale": stale}


def _alert(alert: dict[str, str]) -> Spec:
    title = KINDS[alert["kind"]].title.format(subject=alert["subject"])
    text = alert["message"].removeprefix(f"{title}: ")
    return {"title": title, "since": when(alert["since"]), "text": text[:1].upper() + text[1:]}


def _fallback(hours: dict[str, int], wind: bool) -> Spec:
    usual = _NO_FALLBACK if wind else {"radar_alone"}
    fallen = {name: count for name, count in hours.items() if name not in usual}
    if not fallen:
        return _tile("Fallback", "None", basis_text(max(hours, key=hours.__getitem__)), "good")
    name = max(fallen, key=fallen.__getitem__)
    share = sum(fallen.values()) / sum(hours.values())
    # A wind run that ends a little short of the last lead is the normal state of things.
    tone = "warn" if share > 1 / 3 else "good"
    note = f"for {fallen[name]} of {sum(hours.values())} h"
    return _tile("Fallback", basis_text(name).capitalize(), note, tone)


def _tile(label: str, value: str, note: str, tone: str = "") -> Spec:
    return {"label": label, "value": value, "note": note, "tone": tone}


def _age(hours: int | None) -> str:
    if hours is None:
        return "None yet"
    if hours < 1:
        return "This hour"
    return f"{hours} h old" if hours < 72 else f"{hours // 24} days old"
