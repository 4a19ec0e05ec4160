# For the file that `currentcast status REGION --metrics OUT.prom` writes. These rules watch from
# outside, so they still fire when Prefect, and with it currentcast's own alerting, is down.
groups:
  - name: currentcast
    rules:
      - alert: CurrentcastStatusMissing
        expr: time() - currentcast_status_timestamp_seconds > 2 * 3600 or absent(currentcast_healthy)
        for: 15m
        labels: { severity: critical }
        annotations:
          summary: "`currentcast status` is not running, or cannot reach the store"
      - alert: CurrentcastForecastStale
        expr: time() - currentcast_newest_timestamp_seconds{product="forecast"} > 7 * 3600
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.region }}: the forecast is {{ $value | humanizeDuration }} old"
      - alert: CurrentcastAlertOpen
        expr: currentcast_open_alerts{kind!="forecast-stale"} > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.region }}: {{ $labels.kind }}; see the runbook"
      - alert: CurrentcastAlertsUndelivered
        expr: currentcast_undelivered_alerts > 0
        for: 3h
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.region }}: alert messages cannot be delivered"
      - alert: CurrentcastModelOld
        expr: time() - (currentcast_model_timestamp_seconds > 0) > 180 * 86400
        labels: { severity: info }
        annotations:
          summary: "{{ $labels.region }}: no challenger has been promoted for half a year"
