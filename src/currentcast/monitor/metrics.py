"""The status as Prometheus metrics."""

from datetime import datetime
from typing import Any

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from currentcast.monitor.findings import KINDS


def prometheus_text(status: dict[str, Any]) -> bytes:
    """Times are timestamps, not ages, so that rules still fire if the file stops being written."""
    registry = CollectorRegistry()

    def gauge(name: str, text: str, values: dict[str, Any], label: str = "") -> None:
        labels = ["region", label] if label else ["region"]
        metric = Gauge(f"currentcast_{name}", text, labels, registry=registry)
        for key, value in values.items():
            if value is not None:
                metric.labels(*[status["region"], key][: len(labels)]).set(value)

    def seconds(dated: dict[str, Any] | None) -> float:
        return datetime.fromisoformat(dated["time"]).timestamp() if dated and dated["time"] else 0

    def stamps(things: dict[str, Any]) -> dict[str, float]:
        return {name: seconds(dated) for name, dated in things.items()}

    kinds = [alert["kind"] for alert in status["alerts"]]
    gauge("healthy", "1 when no alert is open or due", {"": int(status["healthy"])})
    gauge("status_timestamp_seconds", "The hour of this status", {"": seconds(status)})
    gauge("newest_timestamp_seconds", "Newest hour; 0 if none", stamps(status["newest"]), "product")
    gauge("site_timestamp_seconds", "A site's newest radials", stamps(status["sites"]), "site")
    gauge(
        "model_timestamp_seconds", "When the champion was trained", {"": seconds(status["model"])}
    )
    gauge("coverage_ratio", "Share of cells with a good vector, last day", {"": status["coverage"]})
    gauge("rmse_meters_per_second", "Vector RMSE, last week", status["rmse"], "forecaster")
    gauge("open_alerts", "Alerts open or due", {kind: kinds.count(kind) for kind in KINDS}, "kind")
    gauge("undelivered_alerts", "Messages waiting for delivery", {"": status["undelivered"]})
    return generate_latest(registry)
