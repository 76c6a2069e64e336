"""M and durations of the rating series, on the log and on 100 shuffles within users."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

import aftertaste as at
from benchmarks.race import Entrant, Race
from benchmarks.shapes import MAIN_SHAPES

SHUFFLES = 100
MIN_EVENTS = 20


def ours(log, threads):
    def job():
        result = at.memory(
            log, core=True, ties="file", min_events=MIN_EVENTS, replicates=SHUFFLES, jobs=threads
        )
        observed, null = result.summary.select("observed", "null_mean").row(0)
        durations = result.tables["durations"]
        return observed, durations["count"].sum(), null, durations["null_share"][0]

    return job


def with_polars(log, threads):
    """The quickest of the routes tried: lists to shuffle, and flat columns for the rest."""
    import polars as pl

    events = pl.DataFrame({"user": log.user, "time": log.time, "x": log.rating})
    x, first = pl.col("x"), pl.col("first")

    def measure(series):
        pairs = series.lazy().with_columns(before=x.shift()).filter(~first)
        memory = pairs.group_by("user").agg(pl.corr(x, "before")).select(x.fill_nan(None).mean())
        # A value equal to the mean continues its run, so only the others can end one.
        sided = series.filter(x != 0)
        opens = pl.col("user").ne_missing(pl.col("user").shift())
        ends = sided.filter(~opens & ((x > 0) != (x > 0).shift()))["place"]
        starts = ends.to_frame().merge_sorted(series.filter(first).select("place"), "place")
        durations = starts["place"].diff(-1).fill_null(starts["place"][-1] - len(series))
        return memory.collect().item(), (-durations).value_counts()

    def job():
        users = (
            events.sort("user", "time", maintain_order=True)
            .group_by("user", maintain_order=True)
            .agg(x - x.mean())
            .filter(x.list.len() >= MIN_EVENTS, x.list.max() > 0)
        )
        flat = users.explode("x").with_columns(
            place=pl.int_range(pl.len(), dtype=pl.Int32), first=pl.col("user").is_first_distinct()
        )
        observed, durations = measure(flat)
        memories, counts = [], []
        for _ in range(SHUFFLES):
            shuffled = users.select(x.list.sample(fraction=1, shuffle=True).explode())
            memory, some = measure(flat.with_columns(shuffled))
            memories.append(memory)
            counts.append(some)
        pooled = pl.concat(counts)
        ones = pooled.filter(place=1)["count"].sum() / pooled["count"].cast(pl.Int64).sum()
        return observed, durations["count"].sum(), np.mean(memories), ones

    return job


def with_numpy(log, threads):
    """All the shuffles of one user at once, as the rows of a matrix."""

    def measure(x, random):
        rows = np.tile(x, (1 + SHUFFLES, 1))
        random.permuted(rows[1:], axis=1, out=rows[1:])
        # Values are centred, so the sums over each side of the pairs follow from the ends.
        pairs, first, last, squares = len(x) - 1, rows[:, 0], rows[:, -1], x @ x
        product = pairs * np.einsum("ij,ij->i", rows[:, :-1], rows[:, 1:]) - first * last
        left, right = (pairs * (squares - end**2) - end**2 for end in (last, first))
        defined = np.minimum(left, right) > 1e-9
        memory = product / np.sqrt(np.where(defined, left * right, np.inf))
        above, opens = rows > 0, np.ones(rows.shape, bool)
        if not x.all():  # a value equal to the mean continues its run
            places = np.where(rows != 0, np.arange(len(x)), (rows != 0).argmax(axis=1)[:, None])
            above = np.take_along_axis(above, np.maximum.accumulate(places, axis=1), 1)
        np.not_equal(above[:, 1:], above[:, :-1], out=opens[:, 1:])
        durations = np.bincount(np.diff(np.flatnonzero(opens[1:]), append=opens[1:].size))
        runs = np.count_nonzero(opens[0]), durations[1], durations.sum()
        return np.concatenate([memory, defined, runs])

    def of_users(seed, histories):
        random, centred = np.random.default_rng(seed), (x - x.mean() for x in histories)
        return sum(measure(x, random) for x in centred if x.any())

    def job():
        by_user = np.lexsort((log.time, log.user))
        histories = np.split(log.rating[by_user], np.cumsum(np.bincount(log.user)))
        long = [x for x in histories if len(x) >= MIN_EVENTS]
        with ThreadPoolExecutor(threads) as pool:
            sums = sum(
                pool.map(of_users, range(threads), (long[n::threads] for n in range(threads)))
            )
        memory, (runs, ones, shuffled_runs) = np.divide(*sums[:-3].reshape(2, -1)), sums[-3:]
        return memory[0], runs, memory[1:].mean(), ones / shuffled_runs

    return job


def agree(mine, theirs):
    """Exactly on the log, and within sampling error on the shuffles."""
    return np.allclose(mine[:2], theirs[:2], rtol=1e-7) and np.allclose(
        mine[2:], theirs[2:], atol=1e-3
    )


RACES = [
    Race(
        "memory",
        Entrant(ours),
        {"Polars": Entrant(with_polars), "NumPy": Entrant(with_numpy)},
        agree,
        dict.fromkeys(MAIN_SHAPES, 20),
    )
]
