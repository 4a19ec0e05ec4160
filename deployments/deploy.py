"""Apply prefect.yaml and automations.yaml to the server at PREFECT_API_URL, for each region given.

    python deployments/deploy.py s3://currentcast/regions/roses.toml

It can be run again after a change of `[schedule]`.
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from currentcast.config.loading import load_region
from currentcast.core.errors import CurrentcastError
from currentcast.flows.definition import as_parameter
from currentcast.flows.schedules import scheduled_flows
from currentcast.tasks.artifacts import slug

HERE = Path(__file__).resolve().parent


def set_up_server() -> None:
    from prefect import get_client
    from prefect.client.schemas.actions import WorkPoolCreate
    from prefect.events.schemas.automations import AutomationCore
    from prefect.exceptions import ObjectAlreadyExists
    from prefect.workers.process import ProcessWorker

    template = ProcessWorker.get_default_base_job_template()
    with get_client(sync_client=True) as client:
        try:
            client.create_work_pool(
                WorkPoolCreate(name="currentcast", type="process", base_job_template=template)
            )
        except ObjectAlreadyExists:
            print("keeping the work pool that exists")
        for automation in yaml.safe_load((HERE / "automations.yaml").read_text())["automations"]:
            for earlier in client.read_automations_by_name(automation["name"]):
                client.delete_automation(earlier.id)
            client.create_automation(AutomationCore(**automation))


def deploy(region_file: str) -> None:
    region = load_region(region_file)
    crons = {flow.name: cron for flow, cron in scheduled_flows(region)}
    project = yaml.safe_load((HERE / "prefect.yaml").read_text())
    project["deployments"] = [
        entry for entry in project["deployments"] if entry["entrypoint"].split(".")[-1] in crons
    ]
    variables = {f"CURRENTCAST_CRON_{name.upper()}": cron for name, cron in crons.items()}
    variables |= {"CURRENTCAST_NAME": slug(region.name), "CURRENTCAST_REGION": region_file}
    with TemporaryDirectory() as folder:
        Path(folder, "prefect.yaml").write_text(yaml.safe_dump(project))
        command = [sys.executable, "-m", "prefect", "--no-prompt", "deploy", "--all"]
        subprocess.run(command, cwd=folder, env=os.environ | variables, check=True)


if __name__ == "__main__":
    if len(sys.argv) < 2 or not os.environ.get("PREFECT_API_URL"):
        sys.exit(__doc__)
    try:
        set_up_server()
        for argument in sys.argv[1:]:
            deploy(as_parameter(argument))
    except (CurrentcastError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")
