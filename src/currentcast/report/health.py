"""The top of the first page: whether all is well."""

from currentcast.core.timesteps import day_of
from currentcast.records.alert_kinds import AWAITED
from currentcast.records.alerts import Finding
from currentcast.records.status import Status
from currentcast.report.charts import CM, Spec, figure, when
from currentcast.report.forecast import basis_text

_LABELS = frozendict(
    forecast="Forecast", radar="Currents", wind="Wind run", roms="ROMS run", waves="Wave estimate"
)
_NO_FALLBACK = {"radar_and_wind", "radar_and_previous_run"}


def health(status: Status, *, wind: bool) -> Spec:
    """Lay out the result of `status` as a verdict, the open alerts, and a row of tiles."""
    alerts = [_alert(alert) for alert in status.alerts]
    kinds = {alert.kind for alert in status.alerts}
    tiles = []
    for name, label in _LABELS.items():
        if name in status.newest:
            time = status.newest[name]
            age = status.age_hours(time)
            form = "%d %b %H:%M UTC" if (age or 0) < 24 * 30 else "%d %b %Y"
            troubles = {AWAITED[name][0], f"{name}-refused"}
            tone = "bad" if troubles & kinds or not time else "good"
            tiles.append(_tile(label, _age(age), format(time.item(), form) if time else "", tone))
    if sites := status.sites:
        troubled = sorted({alert.subject for alert in status.alerts} & sites.keys())
        note = f"look at {', '.join(troubled[:6])}" if troubled else "no alert"
        value = f"{len(sites) - len(troubled)} of {len(sites)}"
        tiles.append(_tile("Sites well", value, note, "bad" if troubled else "good"))
    if status.inputs:
        tiles.append(_gates(status.inputs))
    stale = "forecast-stale" in kinds
    if status.basis and not stale:
        tiles.append(_fallback(status.basis, wind))
    if model := status.model:
        note = "held by a rollback" if status.held else f"of {day_of(model.trained)}"
        tiles.append(
            _tile("Model", _age(status.age_hours(model.trained)), note, "warn" * status.held)
        )
    if "hybrid" in (rmse := status.rmse):
        note = f"persistence: {figure(rmse.get('persistence'), factor=CM)}"
        label = "Simulated error" if status.simulated else "Error, 7 days"
        tiles.append(_tile(label, f"{figure(rmse['hybrid'], factor=CM)} cm/s", note))
    if count := status.undelivered:
        tiles.append(_tile("Alert messages", f"{count} unsent", "each check tries again", "warn"))

    if alerts:
        tone, verdict = "bad", f"{len(alerts)} open alert{'s' * (len(alerts) > 1)}"
    elif any(tile["tone"] in ("warn", "bad") for tile in tiles):
        tone, verdict = "warn", "No open alert, but something needs a look"
    else:
        tone, verdict = "good", "All is well"
    return {"tone": tone, "verdict": verdict, "alerts": alerts, "tiles": tiles, "stale": stale}


def _alert(alert: Finding) -> Spec:
    text = alert.details[:1].upper() + alert.details[1:]
    return {"title": alert.title, "since": when(alert.since), "text": text}


def _gates(inputs: dict[str, str]) -> Spec:
    troubled = [f"{name} {verdict}" for name, verdict in inputs.items() if verdict != "sound"]
    value = f"{len(inputs) - len(troubled)} of {len(inputs)}"
    note = ", ".join(troubled) or "nothing set aside"
    return _tile("Inputs sound", value, note, "bad" if troubled else "good")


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
