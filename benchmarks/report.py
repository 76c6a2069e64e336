"""Time the report against an older checkout: `python -m benchmarks.report OLD [SHAPE or FILE ...]`.

Each run is the whole command, from start to exit.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.commands import file_of
from benchmarks.measuring import machine, measure_command
from benchmarks.tables import header, row

_THIS = Path(__file__).parents[1]


def run(checkout, arguments, folder):
    command = [sys.executable, "-m", "aftertaste", *arguments]
    environment = os.environ | {"PYTHONPATH": str(checkout.resolve() / "src")}
    status, cost = measure_command(command, cwd=folder, env=environment, stderr=subprocess.DEVNULL)
    if status:
        sys.exit(f"In {checkout}, aftertaste {' '.join(arguments)} ended with status {status}.")
    return cost


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", type=Path, help="the older checkout's folder")
    parser.add_argument("logs", nargs="*", default=["dense1m"])
    parser.add_argument("--runs", type=int, default=2, help="of which the quickest counts")
    parser.add_argument("--no-page", action="store_true", help="save the tables, and draw nothing")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    options = parser.parse_intermixed_args()
    output = "out.aftertaste" if options.no_page else "out.html"
    checkouts = {"older": options.old, "this": _THIS}
    print(f"{machine()}\n")
    header("Log", "Checkout", "Threads", "Wall s", "CPU s", "Peak GB")
    with tempfile.TemporaryDirectory() as folder:
        for checkout in checkouts.values():
            run(checkout, ["demo", "-o", output], folder)  # fills the cache of compiled code
        for log in options.logs:
            report = ["report", str(file_of(log, folder)), "-o", output, "--jobs"]
            for name, checkout in checkouts.items():
                for jobs in map(str, options.threads):
                    costs = (run(checkout, [*report, jobs], folder) for _ in range(options.runs))
                    best = min(costs, key=lambda cost: cost.wall)
                    cells = best.wall, best.cpu, best.peak / 1e9
                    row(Path(log).name, name, jobs, *(f"{each:.1f}" for each in cells))


if __name__ == "__main__":
    main()
