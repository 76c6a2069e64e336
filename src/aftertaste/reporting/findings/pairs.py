"""The significant pairs in words."""

from collections.abc import Iterator

import polars as pl

from aftertaste.reporting.finding import Finding
from aftertaste.results import references
from aftertaste.results.result import Result, Row
from aftertaste.results.wording import counted

_MOST_PARTNERS = 40_000  # on a page, shared evenly among the items
_FEWEST_PARTNERS = 3  # of each item, however many there are
# A relation -> the question, what its pairs do, and what is counted.
_WORDS = {
    "together": ("Which items go together?", "are chosen by the same users", "users chose both"),
    "visit": ("Which items share a visit?", "share a visit", "visits hold both"),
    "next": ("Which item follows which?", "follow one another", "users took that step"),
    "users": ("Which users choose alike?", "choose the same items", "items were chosen by both"),
}


def findings(result: Result) -> Iterator[Finding]:
    settings, found = result.settings, result.summary
    question, behaviour, occasions = _WORDS[settings["relation"]]
    beyond = f"{behaviour} more often than {_explanations(result)} explain"
    tested = counted(settings["tested"], "pair")
    nodes, most = ("users", "active users") if "user" in found else ("items", "chosen items")
    if settings["top"] and settings["top"] < result.log[nodes]:
        tested += f" among the {settings['top']:,} most {most}"
    decision = result.decisions["pairs"]
    if decision.reason == "none-significant":
        answer = f"None stands out. Of {tested}, none can be shown to be among those that {beyond}."
        yield Finding(question, answer, decision.verdict, topic="pairs")
        return
    best = found.row(0, named=True)
    named = "" if "user" in found else f" is {pair_name(best, settings['relation'])}"
    answer = (
        f"Of {tested}, {len(found):,} {beyond}; at most about {100 * settings['fdr']:g}% of those "
        f"are chance. The clearest{named}: {best['observed']:,} {occasions}, where chance gives "
        f"{best['expected']:,.1f}."
    )
    yield Finding(question, answer, decision.verdict, topic="pairs", chart="strongest")


def pair_name(row: Row, relation: str, longest: int = 80, space: str = " ") -> str:
    names = row.get("title") or f"“{row['item']}”", row.get("other_title") or f"“{row['other']}”"
    if names[0] == names[1]:
        names = f"{row['item']} {names[0]}", f"{row['other']} {names[1]}"
    first, second = (name if len(name) <= longest else name[: longest - 1] + "…" for name in names)
    return f"{first}{space}{'then' if relation == 'next' else 'with'} {second}"


def partners(result: Result) -> dict[str, list[tuple[str, list[str]]]]:
    """By initial, every item that is in a pair, with its partners, the clearest first."""
    pairs, directed = result.summary.with_row_index("rank"), result.settings["relation"] == "next"
    titles = ("title", "other_title") if "title" in pairs else ("item", "other")
    sides = list(zip(("item", "other"), titles, ("then ", "after "), strict=True))
    items = pl.concat(pairs.select(id=side, title=title) for side, title, _ in sides).unique("id")
    item, title = pl.col("id").cast(pl.String), pl.col("title").cast(pl.String)
    told_apart = pl.when(title.is_unique()).then(title).otherwise(title + " [" + item + "]")
    names = dict(items.select("id", told_apart.fill_null(item)).iter_rows())
    ends = pl.concat(
        pairs.select("rank", "lift", own=own, to=other, word=pl.lit(word * directed))
        for (own, _, word), (other, _, _) in (sides, sides[::-1])
    )
    most = max(_FEWEST_PARTNERS, _MOST_PARTNERS // max(len(names), 1))
    clearest = pl.col("word", "to", "lift").sort_by("rank").head(most)
    entries = ends.group_by("own").agg(clearest, pl.len()).rows()
    found: dict[str, list[tuple[str, list[str]]]] = {}
    for own, *columns, count in sorted(entries, key=lambda x: (names[x[0]].upper(), str(x[0]))):
        shown = [f"{x}{names[to]} ({lift:,.1f}×)" for x, to, lift in zip(*columns, strict=True)]
        shown += [f"and {count - most:,} more"] * (count > most)
        found.setdefault(names[own][:1].upper(), []).append((names[own], shown))
    return found


def methods_text(result: Result, cite: references.Cite) -> Iterator[str]:
    settings = result.settings
    windows = settings["windows"]
    trends = f", raised for shared trends over {windows:,} time windows" if windows > 1 else ""
    yield (
        f"Each of {settings['tested']:,} pairs was tested by the binomial tail of its count (the "
        "Poisson tail for items that trend together) around its expectation under independence "
        f"within activity bins{trends}, at a false discovery "
        f"rate of {100 * settings['fdr']:g}% {cite(references.FALSE_DISCOVERIES)}."
    )


def _explanations(result: Result) -> str:
    timed = result.settings["windows"] > 1
    return "activity, popularity and trends" if timed else "activity and popularity"
