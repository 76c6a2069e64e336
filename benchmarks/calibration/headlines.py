"""How often the headlines are wrong: `python -m benchmarks.calibration.headlines FOLDER`.

Each mechanism's rows are kept in the folder, and are not computed again while they are there.
Delete a mechanism's files to rerun it. The tables are those of docs/calibration.md.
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
COLUMNS = {
    "question": str,
    "mechanism": str,
    "events": int,
    "seed": int,
    "verdict": str,
    "short": str,
}


def measure(question, name, events, seed):
    try:
        finding = HEADLINES[question](MECHANISMS[name].log(events, seed), seed)
        return finding.verdict, finding.short
    except Unsupported as refusal:
        return "undecided", refusal.message


def kept_rows(folder, question, name, events):
    path = folder / f"{question}-{name}-{events}.csv"
    return path, pl.read_csv(path) if path.exists() else pl.DataFrame(schema=COLUMNS)


def fill(folder, cells, seeds):
    """Seed by seed, so that a run that is stopped has covered every mechanism alike."""
    folder.mkdir(parents=True, exist_ok=True)
    for seed, cell in product(seeds, cells):
        path, rows = kept_rows(folder, *cell)
        if seed not in rows["seed"]:
            new = pl.DataFrame([(*cell, seed, *measure(*cell, seed))], COLUMNS, orient="row")
            pl.concat([rows, new]).write_csv(path)


def verdicts(folder, cells, seeds):
    return pl.concat(
        kept_rows(folder, question, name, events)[1].with_columns(
            truth=pl.lit(MECHANISMS[name].truth[question], pl.Boolean),
            yes=pl.col("verdict") == "present",
        )
        for question, name, events in cells
    ).filter(pl.col("seed").is_in(list(seeds)))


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
            counts = rows.group_by("events").agg(pl.sum("yes"), pl.len()).sort("events").rows()
            marks = {True: "**{}**", False: "{}", None: "({})"}[MECHANISMS[name].truth[question]]
            cells.append(marks.format(", ".join(f"{yes}/{logs}" for _, yes, logs in counts)))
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
    parser.add_argument("--tables-only", action="store_true", help="of the rows that are there")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    cells = list(product(options.questions, options.mechanisms, options.events))
    if not options.tables_only:
        with running(jobs=1):
            fill(options.folder, cells, seeds)
    table = verdicts(options.folder, cells, seeds)
    show_totals(table)
    show_mechanisms(table, options.questions, options.mechanisms)


if __name__ == "__main__":
    main()
