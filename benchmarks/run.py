"""Run every benchmark, or those named, and print Markdown: python benchmarks/run.py [NAME...]"""

import subprocess
import sys
from pathlib import Path

SCRIPTS = {p.stem: p for p in Path(__file__).parent.glob("*.py") if p.stem not in ("run", "timing")}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - SCRIPTS.keys():
        sys.exit(f"no benchmark '{unknown.pop()}'; there are {', '.join(sorted(SCRIPTS))}")
    failed = []
    for name in sys.argv[1:] or sorted(SCRIPTS):
        print(f"## {name}\n", flush=True)
        if subprocess.run([sys.executable, SCRIPTS[name]]).returncode:
            failed.append(name)
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
