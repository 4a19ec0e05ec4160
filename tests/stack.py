"""Real services on loopback, started by the script that operators use."""

import os
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from s3fs import S3FileSystem

REPOSITORY = Path(__file__).resolve().parents[1]
PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


def need(program):
    found = shutil.which(program) or next(
        Path("/usr/lib/postgresql").glob(f"*/bin/{program}"), None
    )
    if not found:
        pytest.skip(f"{program} is not installed")
    return found


def wait_until(condition, seconds, pause=1):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"nothing after {seconds} s"
        time.sleep(pause)
    return result


class Services:
    def __init__(self, folder, *names):
        self.folder, self.names = Path(folder), names

    def __enter__(self):
        need("minio")
        if "postgres" in self.names:
            need("initdb")
        try:
            self.do("start", *self.names)
        except BaseException:
            self.do("stop")
            raise
        lines = (self.folder / "env").read_text().splitlines()
        self.env = dict(shlex.split(line)[1].split("=", 1) for line in lines)
        return self

    def __exit__(self, *_):
        self.do("stop")

    def enter(self, monkeypatch, prefix):
        """Point this process at the services whose variables start with the prefix."""
        for name, value in self.env.items():
            if name.startswith(prefix):
                monkeypatch.setenv(name, value)
        S3FileSystem.clear_instance_cache()

    def do(self, action, *names):
        script = REPOSITORY / "infrastructure/services"
        subprocess.run(
            [script, action, self.folder, *names], env=os.environ | {"PATH": PATH}, check=True
        )
