"""The status as Prometheus metrics."""

from collections.abc import Mapping

import numpy as np
from prometheus_client import CollectorRegistry, Gauge, generate_latest

from currentcast.records.alert_kinds import KINDS
from currentcast.records.status import Status


def prometheus_text(status: Status) -> bytes:
    """Times are timestamps, not ages, so that rules still fire if the file stops being written."""
    registry = CollectorRegistry()

    def gauge(name: str, text: str, values: Mapping[str, float | None], label: str = "") -> None:
        labels = ["region", label] if label else ["region"]
        metric = Gauge(f"currentcast_{name}", text, labels, registry=registry)
        for key, value in values.items():
            if value is not None:
                metric.labels(*[status.region, key][: len(labels)]).set(value)

    def stamps(times: Mapping[str, np.datetime64 | None]) -> dict[str, int]:
        return {name: int(t.astype("M8[s]").astype(int)) if t else 0 for name, t in times.items()}

    kinds = [alert.kind for alert in status.alerts]
    trained = status.model.trained if status.model else None
    gauge("healthy", "1 when no alert is open or due", {"": int(status.healthy)})
    gauge("status_timestamp_seconds", "The hour of this status", stamps({"": status.time}))
    gauge("newest_timestamp_seconds", "Newest hour; 0 if none", stamps(status.newest), "product")
    gauge("site_timestamp_seconds", "A site's newest radials", stamps(status.sites), "site")
    gauge("model_timestamp_seconds", "When the champion was trained", stamps({"": trained}))
    gauge("coverage_ratio", "Share of cells with a good vector, last day", {"": status.coverage})
    gauge("rmse_meters_per_second", "Vector RMSE, last week", status.rmse, "forecaster")
    gauge("open_alerts", "Alerts open or due", {kind: kinds.count(kind) for kind in KINDS}, "kind")
    sound = {source: int(verdict == "sound") for source, verdict in status.inputs.items()}
    gauge("input_sound", "1 when its gate neither doubts nor stops an input", sound, "input")
    gauge("undelivered_alerts", "Messages waiting for delivery", {"": status.undelivered})
    return generate_latest(registry)
