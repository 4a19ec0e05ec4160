import json
import subprocess
import sys

import pytest
from regions import at, cli, mooring, write_mooring
from stack import REPOSITORY, need


@pytest.fixture(scope="module")
def region(tmp_path_factory):
    region = write_mooring(tmp_path_factory.mktemp("cli"), *mooring(20))
    for command in ("ingest", "train", "forecast"):
        cli(command, region, "--at", at(15))
    return region


@pytest.mark.parametrize(
    ("absent", "command"),
    [
        ("prefect,numpy,pydantic", "--help"),
        ("prefect,xarray", f"status . --at {at(15)}"),
        ("prefect,torch", "inspect wind.csv"),
        ("prefect,torch", "export . forecast --to out.nc"),
        ("prefect,torch", "report ."),
        ("prefect,torch", f"forecast . --at {at(15)}"),
    ],
)
def test_commands_run_without_what_they_should_not_import(region, absent, command):
    arguments = [sys.executable, "-X", "importtime", "-m", "currentcast", *command.split()]
    done = subprocess.run(arguments, cwd=region.parent, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    imported = {line.split("|")[-1].strip().split(".")[0] for line in done.stderr.splitlines()}
    assert "typer" in imported and not imported & set(absent.split(","))


def test_status_turns_unhealthy_with_time_alone(region):
    assert json.loads(cli("status", region, "--json", "--at", at(15, 1)).output)["healthy"]
    late = json.loads(cli("status", region, "--json", "--at", at(16), code=1).output)
    assert [alert["kind"] for alert in late["alerts"]] == ["forecast-stale"]
    assert late["newest"]["forecast"]["age_hours"] == 24


def test_prometheus_accepts_the_metrics_and_the_rules_name_real_ones(region, tmp_path):
    import re

    cli("status", region, "--metrics", tmp_path / "out.prom", code=1)
    metrics, rules = (tmp_path / "out.prom").read_text(), REPOSITORY / "infrastructure"
    rules /= "prometheus-rules.yaml"
    subprocess.run([need("promtool"), "check", "metrics"], input=metrics, text=True, check=True)
    subprocess.run([need("promtool"), "check", "rules", rules], check=True)
    assert all(
        f"\n{name}{{" in metrics for name in re.findall(r"currentcast_\w+", rules.read_text())
    )


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("ingest nowhere.toml", "no such file"),
        ("export REGION nothing --to out.csv", "no product 'nothing'"),
        ("export REGION forecast --to out.csv --issue 2020-01-01", "no forecast"),
        ("forecast REGION --at 2024-01-02", "currentcast train"),
        ("hindcast REGION --train-end 2030-01-01", "nothing after"),
        ("acknowledge REGION ABCD", "no open bearing"),
    ],
)
def test_a_mistake_ends_in_one_line(region, command, cause):
    output = cli(*command.replace("REGION", str(region)).split(), code=1).output
    assert output.splitlines()[-1].startswith("error: ") and cause in output
    assert "Traceback" not in output and "CURRENTCAST_DEBUG" not in output
