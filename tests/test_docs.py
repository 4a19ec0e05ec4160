"""The manual's commands run, and it names every command, setting and alert."""

import os
import re
import signal
import subprocess

import pytest
from pydantic import BaseModel
from stack import PATH, REPOSITORY
from typer.main import get_command

from currentcast.cli import app
from currentcast.config.region import Region
from currentcast.records.alert_kinds import KINDS

PAGES = [REPOSITORY / "README.md", *(REPOSITORY / "docs").glob("*.md")]


def page(name):
    return (REPOSITORY / name).read_text()


@pytest.mark.parametrize("name", ["README.md", "docs/tutorial.md"])
def test_the_commands_run(name, demo, tmp_path):
    (tmp_path / "archive").mkdir()
    for source in ("radials", "wind"):
        subprocess.run(["cp", "-al", demo / source, tmp_path / "archive"], check=True)
    options = {
        "cwd": tmp_path,
        "text": True,
        "stdout": subprocess.PIPE,
        "stderr": subprocess.STDOUT,
    }
    options["env"] = os.environ | {"PATH": PATH, "PREFECT_HOME": str(tmp_path / "prefect")}
    lines = "".join(re.findall(r"```sh\n(.*?)```", page(name), re.DOTALL)).splitlines()
    lines = lines[3:] if "tutorial" in name else lines  # tests/feeds runs these, with a stand-in
    # `make demo` made the fixture, and `make test` is what runs this.
    for line in (line for line in lines if not line.startswith(("make demo", "make test"))):
        if line.startswith("currentcast serve"):
            with subprocess.Popen(line.split(), **options) as server:
                assert any("scheduled: cycle" in said for said in server.stdout)
                server.send_signal(signal.SIGTERM)
                server.communicate(timeout=120)
            assert server.returncode == 0
        else:
            done = subprocess.run(["bash", "-c", line], **options)
            assert done.returncode == 0, f"{line}\n{done.stdout}"
    assert (tmp_path / "bay/store/latest/forecast.nc").exists()


def settings(model):
    for name, field in model.model_fields.items():
        kinds = (field.annotation, *getattr(field.annotation, "__args__", ()))
        tables = [k for k in kinds if isinstance(k, type) and issubclass(k, BaseModel)]
        yield from settings(tables[0]) if tables else [name]


def test_every_command_setting_and_alert_is_in_the_manual():
    manual = "".join(path.read_text() for path in PAGES)
    assert [name for name in settings(Region) if not re.search(rf"[`.\n]{name}\b", manual)] == []
    assert [
        c for c in get_command(app).commands if f"| `{c} " not in page("docs/commands.md")
    ] == []
    assert [kind for kind in KINDS if f"| `{kind}` |" not in page("docs/runbook.md")] == []


def test_links_lead_somewhere():
    links = [(p, link) for p in PAGES for link in re.findall(r"\]\(([^):#]+)[#)]", p.read_text())]
    assert links and [link for path, link in links if not (path.parent / link).exists()] == []
