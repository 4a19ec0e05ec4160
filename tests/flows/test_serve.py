import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pandas as pd
import pytest
from regions import mooring, write_mooring
from stack import wait_until


def test_serve_runs_each_region_whatever_the_other_does_and_stops_on_sigterm(tmp_path):
    times, current, wind = mooring(20)
    times += pd.Timestamp.now("UTC").tz_localize(None).floor("h") - times[-1]
    schedule = '[schedule]\ncycle = "7 3 29 2 *"\n'
    good = write_mooring(tmp_path / "good", times, current, wind, extra=schedule)
    bad = tmp_path / "bad.toml"
    bad.write_text(f'name = "bad"\nstore = "bad"\n[radar]\ntotals = ["none.csv"]\n{schedule}')
    log = tmp_path / "serve.log"
    with log.open("w") as output:
        server = subprocess.Popen(
            [sys.executable, "-m", "currentcast", "serve", bad, good, "--port", "0"],
            env=os.environ | {"PREFECT_HOME": str(tmp_path / "prefect")},
            stdout=output,
            stderr=output,
        )
    try:
        ui = wait_until(lambda: re.search(r"UI: (http://127.0.0.1:\d+)", log.read_text()), 200)[1]
        file = Path(re.search(r"password are in (.+)", log.read_text())[1])
        assert file.stat().st_mode & 0o077 == 0
        auth = tuple(file.read_text().strip().split(":"))
        assert auth[1] not in log.read_text()

        def ask(what, **options):
            return httpx.post(f"{ui}/api/{what}/filter", timeout=60, **{"auth": auth} | options)

        assert ask("flows", headers={"Origin": ui}).status_code == 200
        assert ask("flows", auth=None).status_code == 401
        assert ask("flows", auth=("admin", "guess")).status_code == 401
        for foreign in ({"Origin": "http://other.example"}, {"Host": "other.example"}):
            assert ask("flows", headers=foreign).status_code == 403

        def outcomes():
            runs = ask("flow_runs").json()
            return {(run["name"].split()[0], run["state_type"]) for run in runs}

        wait_until(lambda: outcomes() >= {("mooring", "COMPLETED"), ("bad", "FAILED")}, 300)
        served = ask("deployments").json()
        crons = [plan["schedule"]["cron"] for one in served for plan in one["schedules"]]
        assert len(crons) == 8 and crons.count("7 3 29 2 *") == 2
        assert (good.parent / "store/latest/forecast.nc").exists()
    finally:
        server.send_signal(signal.SIGTERM)
        code = server.wait(120)
    assert code == 0, log.read_text()
    with pytest.raises(httpx.ConnectError):
        httpx.get(f"{ui}/api/health")
