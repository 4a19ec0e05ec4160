import os
from pathlib import Path

import pytest

os.environ.update(
    DO_NOT_TRACK="1",
    PREFECT_SERVER_ANALYTICS_ENABLED="false",
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY="false",
    AWS_EC2_METADATA_DISABLED="true",
    HF_HUB_DISABLE_TELEMETRY="1",
)


@pytest.fixture(scope="session")
def data():
    """The folder of real sample files, which are not part of the project."""
    folder = os.environ.get("CURRENTCAST_TEST_DATA")
    if not folder:
        pytest.skip("CURRENTCAST_TEST_DATA is not set")
    return Path(folder).resolve()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CURRENTCAST_NO_SKIP"):
        report.outcome, report.longrepr = "failed", f"skipped: {report.longrepr[-1]}"
    return report
