"""A hundred `kill -9`s on disk and on MinIO. Any lost or partial data ends it with an error."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from timing import table

if __name__ == "__main__":
    from kills import STAGES, small_region, survive_kills
    from stack import Services

    count = int(sys.argv[1]) if len(sys.argv) > 1 else 100
    with TemporaryDirectory() as scratch, Services(Path(scratch, "minio"), "minio") as services:
        services.enter(pytest.MonkeyPatch(), "AWS_")
        region = small_region(Path(scratch, "region"))
        for place, prefix in {"disk": scratch, "MinIO": "s3://currentcast/kills"}.items():
            landed = survive_kills(region, prefix, count, seed=1, each=3)
            table(["kills survived", *STAGES], [[place, *landed.values()]])
