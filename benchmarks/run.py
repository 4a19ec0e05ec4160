"""Run every benchmark, or those named, and print Markdown: python benchmarks/run.py [NAME...]"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

# Each script, with the arguments of each of its runs.
RUNS = {
    "stages": [""],
    "years": [""],
    "radar": ["peer", "spikes"],
    "gapfill": ["error speed", "peer"],
    "som": [""],
    "tides": [""],
    "skill": ["real simulated national"],
    "drift": [""],
    "crashes": [""],
    "site": ["site"],
    "waves": ["prompt", "java", "ablations"],
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - RUNS.keys():
        sys.exit(f"no benchmark '{unknown.pop()}'; there are {', '.join(RUNS)}")
    failed = []
    for name in sys.argv[1:] or RUNS:
        print(f"## {name}\n", flush=True)
        script = Path(__file__).resolve().with_name(f"{name}.py")
        for arguments in RUNS[name]:
            with TemporaryDirectory() as scratch:
                if subprocess.call([sys.executable, script, *arguments.split()], cwd=scratch):
                    failed.append(f"{name} {arguments}".strip())
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
