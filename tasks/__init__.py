"""A folder a stage: read the store, compute on Dask, write the store.

A stage is plain functions of a `StageContext`. Its `task.py` makes Prefect tasks of them.
"""

import os

# Set before Prefect is imported, and inherited by the server that it may start.
for _name, _value in {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_ALLOW_EPHEMERAL_MODE": "true",
    "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "120",
}.items():
    os.environ.setdefault(_name, _value)
