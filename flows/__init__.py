"""Prefect flows: order and schedules."""

import currentcast.tasks  # noqa: F401  (turns Prefect's telemetry off before it is imported)
