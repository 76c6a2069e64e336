"""How often the headlines are wrong: `python -m benchmarks.calibration.headlines FOLDER`.

Each mechanism's rows are kept in the folder, and are not computed again while they are there.
Delete one file to rerun one mechanism. The tables are those of docs/calibration.md.
"""

import argparse
from itertools import product
from pathlib import Path

import polars as pl

from aftertaste.runtime.errors import Unsupported
from aftertaste.runtime.options import running
from benchmarks.calibration import order, taste
from benchmarks.mechanisms import MECHANISMS
from benchmarks.tables import header, row

HEADLINES = {"order": order.headline, "taste": taste.headline}


def measure(question, name, events, seeds):
    mechanism, rows = MECHANISMS[name], []
    for seed in seeds:
        try:
            finding = HEADLINES[question](mechanism.log(events, seed), seed)
            rows.append((question, name, events, seed, finding.verdict, finding.short))
        except Unsupported as refusal:
            rows.append((question, name, events, seed, "undecided", refusal.message))
    columns = ["question", "mechanism", "events", "seed", "verdict", "short"]
    return pl.DataFrame(rows, columns, orient="row")


def verdicts(folder, questions, names, sizes, seeds):
    folder.mkdir(parents=True, exist_ok=True)
    for events, question, name in product(sizes, questions, names):
        path = folder / f"{question}-{name}-{events}-{seeds.start}-{len(seeds)}.csv"
        truth = MECHANISMS[name].truth[question]
        if not path.exists():
            measure(question, name, events, seeds).write_csv(path)
        yield pl.read_csv(path).with_columns(truth=pl.lit(truth, pl.Boolean))


def show_totals(table):
    header(
        "Headline", "Events", "Logs", "Wrong", "False yes", "Found", "Worst mechanism", "Plain no"
    )
    judged = table.drop_nulls("truth").with_columns(wrong=pl.col("yes") != pl.col("truth"))
    for (question, events), rows in judged.sort("question", "events").group_by(
        "question", "events", maintain_order=True
    ):
        absent, planted = rows.filter(truth=False), rows.filter(truth=True)
        by_name = rows.group_by("mechanism").agg(pl.mean("wrong"))
        name, worst = by_name.sort("wrong", "mechanism").row(-1)
        row(
            question, f"{events:,}", f"{len(rows):,}", _share(rows["wrong"]), _share(absent["yes"]),
            _share(planted["yes"]), f"{worst:.0%}" + f" (`{name}`)" * (worst > 0),
            _share(absent["verdict"] == "negligible"),
        )  # fmt: skip
    print()


def show_mechanisms(table, questions, names):
    """The logs that got a yes, at each size."""
    header("Mechanism", "What it is", *(question.title() for question in questions))
    for name in names:
        cells = []
        for question in questions:
            rows = table.filter(mechanism=name, question=question)
            yes = rows.group_by("events").agg(pl.sum("yes")).sort("events")["yes"]
            marks = {True: "**{}**", False: "{}", None: "({})"}[rows["truth"][0]]
            cells.append(marks.format(", ".join(map(str, yes))))
        row(f"`{name}`", MECHANISMS[name].description.rstrip("."), *cells)


def _share(flags):
    return f"{flags.mean():.1%}" if len(flags) else ""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=20, help="logs of each mechanism and size")
    parser.add_argument("--first-seed", type=int, default=2000)
    parser.add_argument("--events", type=int, nargs="+", default=[7000, 70_000])
    parser.add_argument("--questions", nargs="+", choices=HEADLINES, default=list(HEADLINES))
    parser.add_argument("--mechanisms", nargs="+", choices=MECHANISMS, default=list(MECHANISMS))
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    rows = verdicts(options.folder, options.questions, options.mechanisms, options.events, seeds)
    with running(jobs=1):
        table = pl.concat(rows).with_columns(yes=pl.col("verdict") == "present")
    show_totals(table)
    show_mechanisms(table, options.questions, options.mechanisms)


if __name__ == "__main__":
    main()
