"""Work on a Dask cluster on loopback, and on a log that does not fit. See docs/scale.md."""

import argparse
import tempfile
import time
from contextlib import ExitStack, nullcontext
from pathlib import Path
from unittest.mock import patch

import polars as pl
import psutil

import aftertaste as at
from aftertaste.recommenders.auto.model import Auto
from benchmarks.clusters import local_cluster
from benchmarks.measuring import machine, own_peak
from benchmarks.shapes import generate
from benchmarks.tables import header, row

_PIECE_EVENTS = 10_000_000
_EVENTS_A_USER = 100


def workers():
    """The speed-up from one worker to two, each with one thread."""
    log, small = generate("dense10m"), at.planted()
    analyses = {"memory": at.memory, "structure": at.structure, "attribute": at.attribute}
    header("Analysis of dense10m", "1 worker, s", "2 workers, s", "Speed-up", "Identical")
    for name, analysis in analyses.items():
        seconds, summaries = [], []
        for count in (1, 2):
            with local_cluster(count) as cluster:
                analysis(small, scheduler=cluster.scheduler_address)  # loads the compiled code
                start = time.perf_counter()
                result = analysis(log, exact=False, scheduler=cluster.scheduler_address)
                seconds.append(time.perf_counter() - start)
                summaries.append(result.summary)
        times = (f"{each:.0f}" for each in seconds)
        row(name, *times, f"{seconds[0] / seconds[1]:.2f}×", summaries[0].equals(summaries[1]))


def days(folder, events, items):
    """Write a simulated log, partitioned by day, and never hold more than a piece of it.

    Each piece has its own users, and its own ranking and grouping of the same items.
    """
    Path(folder).mkdir(parents=True)
    for piece, first in enumerate(range(0, int(events), _PIECE_EVENTS)):
        size = min(_PIECE_EVENTS, int(events) - first)
        log = at.planted(
            seed=piece, users=size // _EVENTS_A_USER, items=items, events=size, taste=0.4,
            order=0.1, memory=0.3,
        )  # fmt: skip
        table = log.to_frame().with_columns(pl.col("user") + f"-{piece}").sort("time")
        for (day,), rows in table.group_by(pl.col("time").dt.date()):
            (Path(folder) / f"day={day}").mkdir(exist_ok=True)
            rows.write_parquet(Path(folder) / f"day={day}" / f"part-{piece}.parquet")


def peaks(folder, analysis, workers, memory_limit, replicates, page, lists):
    """Each process's peak memory and CPU time, over one analysis of a folder.

    After `train`, it writes every user's list.
    """
    options = {"memory_limit": memory_limit} | ({"replicates": replicates} if replicates else {})
    start = time.perf_counter()
    with ExitStack() as stack:
        if workers:
            client = stack.enter_context(stack.enter_context(local_cluster(workers)).get_client())
            options["scheduler"], before = client, client.nthreads()
        result = getattr(at, analysis)(folder, **options)
        if analysis == "report":
            result.save(page)
        if analysis == "train":
            print(f"Trained in {time.perf_counter() - start:.0f} s", flush=True)
            print(result.write_lists(lists, folder, **options))
        costs = client.run(_own_cost) if workers else {}
    about = (result.describe() if analysis == "train" else result).log
    print(*(f"{name}: {about.get(name)}" for name in ("events", "users", "items", "sample")))
    print(f"{time.perf_counter() - start:.0f} s\n")
    header("Process", "Peak, GB", "CPU, s")
    named = {"client": _own_cost()} | {f"worker {n}": x for n, x in enumerate(costs.values(), 1)}
    for name, (peak, cpu) in named.items():
        row(name, f"{peak / 1e9:.2f}", f"{cpu:.0f}")
    if workers:
        print(f"Workers restarted: {len(before.keys() - costs.keys())}.")


def totals(file, memory_limit):
    """NDCG@10 for each user's last event: trained in memory, in parts, and on the sample alone."""
    events = at.read(file).to_frame([]).sample(fraction=1, shuffle=True, seed=0)
    events = events.sort("time", maintain_order=True)
    is_last = pl.col("user").is_last_distinct()
    header("Route", "Events in the sample", "NDCG@10", "Seconds to train")
    with tempfile.TemporaryDirectory() as folder:
        events.remove(is_last).write_parquet(earlier := Path(folder) / "events.parquet")
        parts = at.scan(earlier, in_parts=True)
        for route, log, limit in (
            ("in memory", earlier, None),
            ("in parts", parts, None),
            (f"in parts, within {memory_limit}", parts, memory_limit),
            ("that sample alone", parts, memory_limit),
        ):
            start = time.perf_counter()
            with patch.object(Auto, "count_all") if "alone" in route else nullcontext():
                model = at.train(log, split="leave-last-out", memory_limit=limit)
            seconds = time.perf_counter() - start
            model.write_lists(lists := Path(folder) / "lists.parquet", earlier)
            hits = pl.read_parquet(lists).join(events.filter(is_last), on=["user", "item"])
            ndcg = (1 / (hits["rank"] + 1).log(2)).sum() / events["user"].n_unique()
            sample = model.describe().log.get("sample", {}).get("events", "all")
            row(route, sample, f"{ndcg:.4f}", f"{seconds:.0f}")


def _own_cost():
    return own_peak(), sum(psutil.Process().cpu_times()[:2])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    jobs = parser.add_subparsers(required=True)
    parsers = {
        job: jobs.add_parser(job.__name__, help=job.__doc__)
        for job in (workers, days, peaks, totals)
    }
    for job, own in parsers.items():
        own.set_defaults(job=job)
    parsers[days].add_argument("folder")
    parsers[days].add_argument("--events", type=float, default=100e6)
    parsers[days].add_argument("--items", type=int, default=20_000)
    parsers[peaks].add_argument("folder")
    parsers[peaks].add_argument(
        "--analysis", choices=["report", "advise", "train", "memory", "describe"], default="report"
    )
    parsers[peaks].add_argument("--workers", type=int, default=2, help="0 runs without Dask")
    parsers[peaks].add_argument("--memory-limit", default="3GB")
    parsers[peaks].add_argument("--replicates", type=int)
    parsers[peaks].add_argument("--page", default="report.html")
    parsers[peaks].add_argument("--lists", default="lists.parquet")
    parsers[totals].add_argument("file")
    parsers[totals].add_argument("--memory-limit", required=True, help="too low for the whole log")
    arguments = vars(parser.parse_args())
    print(f"{machine()}\n")
    arguments.pop("job")(**arguments)
