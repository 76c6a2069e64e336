"""What is in the field's public logs: `python -m benchmarks.atlas DATA FOLDER`.

It runs `report` and `reproduce` on each log, and rewrites the tables of docs/atlas.md. DATA is laid
out as in `LOGS` below. FOLDER keeps the results, and one that is there already is not made again.
"""

import argparse
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path

import polars as pl

import aftertaste as at
from benchmarks.tables import header, row

PAGE, FIRST_HEADING = Path(__file__).parents[1] / "docs/atlas.md", "## Order, taste and ties"
LOGS = {
    "MovieLens-100K": "ml-100k/u.data",
    "MovieLens-1M": "ml-1m/ratings.dat.gz",
    "MovieLens latest-small": "ml-latest-small/ratings.csv",
    "MovieTweetings": "movietweetings-100k/ratings.dat",
    "Amazon 2014": "amazon/ratings-2014.csv",
    "Amazon 2018 reviews": "amazon/reviews-2018.json.gz",
    "Beauty": "sequences/beauty.txt.gz",
    "Beauty with dates": "sequences/beauty-timed.csv.gz",
    "Last.fm artists": "lastfm/user_artists.dat",
    "Last.fm tags": "sequences/lastfm.txt.gz",
    "Gowalla": "gowalla/train.txt.gz",
    "arXiv authors": "konect/out.opsahl-collaboration",
    "Diginetica": "sequences/diginetica.txt.gz",
    "Yoochoose 1/64": "sequences/yoochoose64.txt.gz",
    "Yoochoose with times": "sequences/yoochoose-timed.tsv.gz",
    "RetailRocket": "retailrocket/train.csv.gz",
    "Online Retail": "online-retail/transactions.csv.gz",
    "Complete Journey": "grocery/transactions.parquet",
}
THE_PAPERS_OWN = "MovieLens-1M", "Amazon 2014"
_WORDS = {"present": "Yes", "negligible": "No", "undecided": "Cannot tell"}
_TASKS = {"next-visit": "before a visit", "within-visit": "during one"}


def kept(analysis, file, path):
    if not path.exists():
        analysis(at.read(file)).save(path)
    return at.load(path)


def pattern(decision):
    if decision.verdict == "present":
        return f"Yes, {100 * abs(decision.estimate):+.0f}"
    return f"{_WORDS[decision.verdict]} (`{decision.reason}`)"


def leak(report):
    tables = report.parts["evaluate"].tables if "evaluate" in report.parts else {}
    if "tie_leak" not in tables:
        return ""
    found = tables["tie_leak"].row(0, named=True)
    return f"{found['file_ndcg']:.3f} against {found['random_ndcg']:.3f}"


def show_patterns(reports):
    print(f"{FIRST_HEADING}\n")
    header("Log", "Events", "Users", "Order", "Taste", "Ties in the file's order")
    for name, report in reports.items():
        sizes = (f"{report.log[x]:,}" for x in ("events", "users"))
        row(name, *sizes, *(pattern(report.decisions[x]) for x in ("order", "taste")), leak(report))


def show_advice(reports):
    print("\n## What pays\n")
    header("Log", "Best-sellers", "The advised steps add", "Close call")
    for name, report in reports.items():
        if "advise" not in report.parts:
            row(name, "Too small to measure", "", "")
            continue
        advice, starts, gains = report.parts["advise"], [], []
        tasks = advice.summary.partition_by("task", maintain_order=True)
        for ladder in tasks:
            full = advice.tables["advised"].filter(task=ladder["task"][0])["full"].item()
            when = f" {_TASKS[ladder['task'][0]]}" if len(tasks) > 1 else ""
            steps = ladder.filter(verdict="present")["step", "gain"].rows()
            starts.append(f"{100 * ladder['value'][0] / full:.0f}{when}")
            added = ", ".join(f"`{step}` {100 * gain / full:+.0f}" for step, gain in steps)
            gains.append((added or "nothing") + when)
        close = advice.decisions.get("close-call")
        close = ", ".join(f"`{step}`" for step in close.about) if close else ""
        row(name, "; ".join(starts), "; ".join(gains), close)


def show_claims(claims):
    print("\n## The papers' claims\n")
    header("Claim", *THE_PAPERS_OWN, "Holds on", "The exceptions")
    for (claim,), rows in claims.group_by("claim", maintain_order=True):
        holds = dict(rows.drop_nulls("holds")["log", "holds"].rows())
        usual = 2 * sum(holds.values()) >= len(holds)
        own = ({True: "Yes", False: "No", None: ""}[holds.get(name)] for name in THE_PAPERS_OWN)
        exceptions = ", ".join(name for name in holds if holds[name] != usual)
        row(claim, *own, f"{sum(holds.values())} of {len(holds)}", exceptions)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    reports, claims = {}, []
    for name, file in LOGS.items():
        stem, file = options.folder / file.replace("/", "-"), options.data / file
        reports[name] = kept(at.report, file, Path(f"{stem}.report.aftertaste"))
        found = kept(at.reproduce, file, Path(f"{stem}.claims.aftertaste"))
        claims.append(found.summary.with_columns(log=pl.lit(name)))
        print(name, flush=True)
    with redirect_stdout(StringIO()) as tables:
        show_patterns(reports)
        show_advice(reports)
        show_claims(pl.concat(claims))
    opening = PAGE.read_text(encoding="utf-8").partition(FIRST_HEADING)[0]
    PAGE.write_text(opening + tables.getvalue(), encoding="utf-8")


if __name__ == "__main__":
    main()
