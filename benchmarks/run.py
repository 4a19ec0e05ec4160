"""Time every feature, and print Markdown: python benchmarks/run.py [NAME...]

It needs MinIO, the real records in $CURRENTCAST_TEST_DATA, and the peers on $PYTHONPATH.
"""

import os
import subprocess
import sys
from pathlib import Path

ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")}
# Each part's scripts with their arguments. Peers are compared on one thread.
PARTS = {
    "real": ["real_files.py"],
    "cycles": ["cycles.py"],
    "stages": ["stages.py"],
    "years": ["years.py"],
    "soak": ["soak.py"],
    "growth": ["growth.py"],
    "drift": ["tracking.py", "search_areas.py"],
    "peers": ["radar.py peer", "gapfill.py peer", "som.py", "tides.py"],
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - PARTS.keys():
        sys.exit(f"no benchmark '{unknown.pop()}'; there are {', '.join(PARTS)}")
    failed = []
    for name in sys.argv[1:] or PARTS:
        print(f"## {name}\n", flush=True)
        environment = os.environ | (ONE_THREAD if name == "peers" else {})
        for script, *arguments in map(str.split, PARTS[name]):
            path = Path(__file__).resolve().with_name(script)
            if subprocess.call([sys.executable, path, *arguments], env=environment):
                failed.append(script)
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
