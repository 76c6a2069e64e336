"""How each command's cost grows along each axis: `python -m benchmarks.growth [AXIS ...]`.

Each cell is CPU seconds on one thread, and peak memory, on a small log and on one ten times as
large along that axis. Every run is a process of its own, with compiled code cached.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import aftertaste as at
from benchmarks.commands import COMMANDS, cost_of
from benchmarks.measuring import Cost, machine, own_peak
from benchmarks.racing import in_new_process
from benchmarks.tables import header, row

_USERS, _ITEMS, _EVENTS = 1000, 1000, 25_000


def _log(users=1, items=1, events=1):
    sizes = {"users": users * _USERS, "items": items * _ITEMS, "events": events * _EVENTS}
    return at.planted(seed=1, taste=0.3, order=0.1, memory=0.3, **sizes).to_frame()


def _with_histories(events, names, length):
    """Users who go through the catalogue at random, over the log's whole span."""
    random = np.random.default_rng(0)
    drawn = events[random.integers(len(events), size=len(names) * length)]
    items = events["item"].unique(maintain_order=True)
    added = drawn.with_columns(
        user=pl.Series(np.repeat(names, length)),
        item=items.gather(random.integers(len(items), size=len(drawn))),
    )
    return pl.concat([events, added])


def _with_columns(events, count):
    values = np.random.default_rng(0).random((len(events), count))
    return events.hstack(pl.DataFrame(values, [f"x{each}" for each in range(count)]))


AXES = {
    "users": lambda x: _log(users=x, events=x),
    "items": lambda x: _log(items=x),
    "histories": lambda x: _log(events=x),
    "users-and-items": lambda x: _log(x, x, x),
    "bot": lambda x: _with_histories(_log(x, x, x), ["bot"], x * _EVENTS),
    "giants": lambda x: _with_histories(_log(), ["giant", "other giant"], x * _EVENTS // 2),
    "columns": lambda x: _with_columns(_log(), 30 * x),
}
_CALLS = {
    "simulate": lambda file: at.fit(file, "mood").simulate(),
    "report": lambda file: at.report(file).save(file.with_suffix(".html")),
}


def _write(axis, times, file):
    AXES[axis](times).write_parquet(file)


def _library_cost(command, file):
    """The call that the command makes, imports included."""
    from aftertaste.runtime.options import running

    wall, cpu = time.perf_counter(), time.process_time()
    options = {"exact": False} if "--sample" in COMMANDS[command] else {}
    with running(jobs=1):
        try:
            _CALLS[command](file) if command in _CALLS else getattr(at, command)(file, **options)
        except at.InputError:
            return "refused"
    return Cost(time.perf_counter() - wall, time.process_time() - cpu, own_peak())


def _cell(cost):
    return cost if isinstance(cost, str) else f"{cost.cpu:.1f} s, {cost.peak / 1e9:.1f} GB"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("axes", nargs="*", default=list(AXES), help=", ".join(AXES))
    parser.add_argument("--command", action="append", choices=COMMANDS, help="default: all")
    parser.add_argument("--library", action="store_true", help="call Python, not the command")
    options = parser.parse_args()
    commands = options.command or list(COMMANDS)
    print(f"{machine()}\n")
    header("Log", *commands)
    with tempfile.TemporaryDirectory() as folder:
        file, measured = Path(folder, "log.parquet"), set()

        def cost(command):
            if options.library:
                return in_new_process(_library_cost, command, file)
            return cost_of([command, file, *COMMANDS[command], "--jobs", "1"], folder)

        for axis in options.axes:
            for times in (1, 10):
                in_new_process(_write, axis, times, file)
                if (content := file.read_bytes()) not in measured:  # most axes start from one log
                    row(f"{axis}, {times}×", *(_cell(cost(command)) for command in commands))
                measured.add(content)


if __name__ == "__main__":
    main()
