"""Runs every speed benchmark, each in its own process, and sorts the races by ratio."""

import subprocess
import sys

from benchmarks.harness import HEADER

MODULES = [
    *("core", "catalog", "ways_in", "groups", "windows", "inference"),
    *("files", "clusters", "monitor", "scaling"),
]


def ratio(line):
    cell = line.split(" | ")[3]
    return float(cell.removesuffix("x") or "inf")


lines, failed = [], False
for module in MODULES:
    print(f"running {module}", file=sys.stderr)
    run = subprocess.run(
        [sys.executable, "-m", f"benchmarks.{module}"], stdout=subprocess.PIPE, text=True
    )
    lines += [
        line
        for line in run.stdout.splitlines()
        if line.endswith(("met |", "no target |", "missed** |"))
    ]
    failed |= run.returncode != 0
print(HEADER, *sorted(lines, key=ratio), sep="\n")
sys.exit(failed)
