"""The recommenders' accuracy: `python -m benchmarks.accuracy DATA [NAME ...]`.

DATA is a folder laid out as in `TASKS` below. Each name gives a row of the table in docs/auto.md,
and `methods` compares all the built-in methods. By default all are run.
"""

import argparse
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

import aftertaste as at
from aftertaste.recommenders.models.builtin import BUILT_IN
from aftertaste.recommenders.signals import closeness
from aftertaste.recommenders.signals.family import Features
from benchmarks.tables import header, row

_LAST = {"split": "leave-last-out"}
_FILE = _LAST | {"ties": "file"}
_PUBLISHED = "ml-100k/published-split-train.tsv", "ml-100k/published-split-test.tsv"


@dataclass(frozen=True)
class Task:
    log: str
    test: str | None = None
    options: dict = field(default_factory=dict)
    metrics: tuple[str, ...] = ("ndcg",)
    baseline: str = "mass-diffusion"
    attributes: str | None = None

    def evaluate(self, data, methods, **options):
        test = self.test and data / self.test
        log = at.read(data / self.log, attributes=self.attributes and data / self.attributes)
        return at.evaluate(log, methods, test=test, **self.options, **options)


TASKS = {
    "beauty": Task("sequences/beauty.txt.gz", options=_FILE),
    "beauty-titles": Task(
        "sequences/beauty.txt.gz", options=_FILE, attributes="items/beauty.csv.gz"
    ),
    "beauty-random-ties": Task("sequences/beauty-timed.csv.gz", options=_LAST),
    "ml-1m": Task("ml-1m/ratings.dat.gz", options=_FILE),
    "ml-1m-random-ties": Task("ml-1m/ratings.dat.gz", options=_LAST),
    "ml-100k-random-ties": Task("ml-100k/u.data", options=_LAST),
    "lastfm": Task("sequences/lastfm.txt.gz", options=_FILE),
    "grocery": Task(
        "grocery/transactions.parquet",
        options={"split": "leave-last-session-out", "repeats": True},
        baseline="buy-again",
    ),
    "gowalla": Task("gowalla/train.txt.gz", "gowalla/test.txt.gz", {"k": 20}, ("recall", "ndcg")),
    **{
        name: Task(
            f"sequences/{name}.txt.gz",
            f"sequences/{name}-test.tsv.gz",
            {"split": "every-prefix", "k": 20},
            ("hit_rate", "mrr"),
            "recency",
        )
        for name in ("diginetica", "yoochoose64")
    },
    "ml-100k": Task(
        *_PUBLISHED, metrics=("ranking_score", "niche_ranking_score", "ndcg"), baseline="hybrid"
    ),
}


def measure(data, name, method, seeds):
    """A row for each metric. The seed draws the order of ties, and the model's validation."""
    task, summaries, start = TASKS[name], [], time.process_time()
    for seed in seeds:
        methods = [task.baseline, method.format(seed=seed)]
        summaries.append(task.evaluate(data, methods, seed=seed, jobs=1).summary)
    seconds = (time.process_time() - start) / len(seeds)
    for metric in task.metrics:
        baseline, auto = np.array([summary[metric] for summary in summaries]).T
        each = ", ".join(f"{value:.4f}" for value in auto)
        beside = f"{baseline.mean():.4f}, {task.baseline}"
        row(name, metric, f"{auto.mean():.4f}", each, beside, f"{seconds:.0f}")


def show(result):
    header("Method", "Ranking score", "On niche items", "NDCG@10")
    for method, *values in result.summary.select("method", *TASKS["ml-100k"].metrics).rows():
        row(f"`{method}`", *(f"{value:.4f}" for value in values))
    print()


def compare_methods(data):
    unordered = [name for name in BUILT_IN if name not in ("buy-again", "recency", "auto")]
    show(TASKS["ml-100k"].evaluate(data, unordered))
    methods = ["popularity", "mass-diffusion", "hybrid", "ease", "recency"]
    show(TASKS["ml-1m-random-ties"].evaluate(data, methods, splits=5))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*", default=[*TASKS, "methods"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--method", default="auto(seed={seed})")
    parser.add_argument("--without-closeness", action="store_true")
    options = parser.parse_args()
    if options.without_closeness:
        closeness.features = lambda *_: Features()
    header("Task", "Metric", "Mean", "Each seed", "Baseline", "CPU seconds a seed")
    for name in options.names:
        if name == "methods":
            print()
            compare_methods(options.data)
        else:
            measure(options.data, name, options.method, options.seeds)


if __name__ == "__main__":
    main()
