"""Time every command, from start to exit: `python -m benchmarks.commands [SHAPE or FILE ...]`."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.measuring import machine, measure_command
from benchmarks.racing import in_new_process
from benchmarks.shapes import SHAPES, generate
from benchmarks.tables import header, row

COMMANDS = {
    "describe": [], "memory": [], "structure": [], "pairs": [], "advise": [],
    "evaluate": ["--sample"], "attribute": ["--sample"], "dependence": ["--sample"],
    "train": ["-o", "out.model"],
    "recommend": ["-o", "out.parquet"], "simulate": ["--model", "mood", "-o", "out.parquet"],
    "shuffle": ["-o", "out.parquet"], "rewire": ["-o", "out.parquet"],
    "report": ["-o", "out.html"],
}  # fmt: skip


def timed(arguments, folder, **environment):
    """Seconds and peak memory, as one cell."""
    if isinstance(cost := cost_of(arguments, folder, **environment), str):
        return cost
    return f"{cost.wall:.{2 if cost.wall < 1 else 1}f} s, {cost.peak / 1e9:.2f} GB"


def cost_of(arguments, folder, **environment):
    """The command's cost, or a word for why it has none."""
    status, cost = measure_command(
        [sys.executable, "-m", "aftertaste", *arguments],
        cwd=folder,
        env=os.environ | environment,
        stderr=subprocess.DEVNULL,
    )
    if status:
        return "refused" if status == 2 else "FAILED"
    return cost


def write_shape(shape, file):
    generate(shape).save(file)


def file_of(log, folder):
    if log not in SHAPES:
        return Path(log).resolve()
    # A child starts from its parent's peak memory, so this process must stay small.
    in_new_process(write_shape, log, file := Path(folder) / "log.parquet")
    return file


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="*", default=[s for s in SHAPES if s != "dense100m"])
    parser.add_argument("--command", action="append", choices=COMMANDS, help="default: all")
    parser.add_argument("--memory-limit", help="time the commands alone, under this limit")
    options = parser.parse_args()
    limit = ["--memory-limit", options.memory_limit] if options.memory_limit else []
    commands = options.command or list(COMMANDS)
    with tempfile.TemporaryDirectory() as folder:
        print(f"{machine()}\n")
        if not limit:
            print(f"--help: {timed(['--help'], folder)}")
            print(f"first demo: {timed(['demo'], folder, NUMBA_CACHE_DIR=folder)}")
            print(f"later demo: {timed(['demo'], folder, NUMBA_CACHE_DIR=folder)}\n")
            timed(["demo"], folder)  # fills the usual cache of compiled code
        header("Log", *commands)
        for log in options.logs:
            file = file_of(log, folder)
            row(
                Path(log).name,
                *(timed([name, file, *COMMANDS[name], *limit], folder) for name in commands),
            )


if __name__ == "__main__":
    main()
