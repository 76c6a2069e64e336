"""Whether segments differ, and which. Any result that has the table `segments` gets these."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from aftertaste.inference.decision import unmatched_rows
from aftertaste.reporting.finding import Finding, capital, interval, p_clause
from aftertaste.reporting.findings.advise import STEP_NAMES
from aftertaste.reporting.findings.memory_words import noun
from aftertaste.results import references
from aftertaste.results.result import Result, Row
from aftertaste.results.wording import counted, listed

_MOST_NAMED = 4
_JUMP = 0.1  # a rise in new items' share of events, from one period to the next, that is news
_UNMATCHED = {
    "length": "the length of histories",
    "visits": "the size of visits",
    "span": "the time that as many events take",
}
# What a statistic is about, in plain words. Its series takes the place of the braces.
_SUBJECTS = {
    "memory": "the likeness of consecutive choices in {}",
    "same_category": "the share of consecutive choices with the same {}",
    "repeats": "the share of items chosen twice running",
    "order": "the pull of what came just before",
    "lasting_taste": "lasting taste",
    "taste_diversity": "the spread between users who seek hits and those who seek niches",
    "user_inter_similarity": "the likeness of a user's items",
    "item_inter_similarity": "the likeness of an item's users",
}


def findings(result: Result) -> Iterator[Finding]:
    yield headline(result)
    if "turnover" in result.tables and len(turnover := result.tables["turnover"]) > 1:
        yield _turnover(turnover, result.settings["by"])


def leading_rows(result: Result) -> pl.DataFrame:
    """Those of the measure that the decision is about."""
    measures = result.decisions["segments"].about[:1]
    return result.tables["segments"].filter(pl.col("measure").is_in(measures)).drop_nulls("value")


def compared(results: Sequence[Result]) -> pl.DataFrame:
    """The rows of all their measures, each with its `subject`."""
    table = pl.concat([each.tables["segments"] for each in results], how="diagonal")
    subjects = [_subject(row) for row in table.iter_rows(named=True)]
    return table.with_columns(subject=pl.Series(subjects, dtype=pl.String))


def _subject(row: Row) -> str:
    if step := row.get("step"):
        return f"the gain from {STEP_NAMES.get(step, step)}"
    if plain := _SUBJECTS.get(row.get("statistic", "")):
        return plain.format(noun(row["series"]))
    return str(row["measure"])


def headline(result: Result, others: Sequence[Result] = ()) -> Finding:
    """The result's decision. In a report, the measures of its `others` are named too."""
    decision, by = result.decisions["segments"], result.settings["by"]
    over_time = "turnover" in result.tables
    question = f"Has it changed, from {by} to {by}?" if over_time else f"Does it differ by {by}?"
    if decision.reason == "untested":
        short = "Cannot tell: fewer than two segments have enough users to compare."
        advice = "Split by something coarser."
        return Finding(question, short, decision.verdict, advice, topic="segments", short=short)
    rows = leading_rows(result)
    table = compared([result, *others])
    tested, unmatched = table.drop_nulls("p_value"), unmatched_rows(table)
    if decision.reason == "differ":
        short, answer = _outliers(rows, decision.about[1:])
        subject = _subject(rows.row(0, named=True))
        further = tested.filter(pl.col("subject") != subject, verdict="present")
        more = further.partition_by("subject", maintain_order=True)
        answer = " ".join([answer, *map(_direction, more)])
        short += " Other things differ too." * bool(more)
        advice = (
            "Check what changed then, and judge models on recent events."
            if over_time
            else "Judge a change in each of these segments, and not only on the whole log."
        )
    else:
        short, advice = _without_difference(decision.reason, by, len(unmatched) > 0)
        lowest, highest = (rows.sort("value").row(end, named=True) for end in (0, -1))
        answer = (
            f"{short} {capital(decision.about[0])} runs from {_in_segment(lowest)} to "
            f"{_in_segment(highest)}."
        )
        if (rest := result.tables["segments"].drop_nulls("p_value")["measure"].n_unique() - 1) > 0:
            answer += f" No difference shows in {counted(rest, 'other measure')} either."
        if decision.reason == "small":
            answer += _not_compared(table, tested)
    answer = " ".join([answer, *_matching(tested, unmatched)])
    return Finding(question, answer, decision.verdict, advice, "segments", short, chart="segments")


def _without_difference(reason: str, by: str, any_unmatched: bool) -> tuple[str, str]:
    """The short answer and the advice."""
    if reason == "unmatched":
        return (
            f"Cannot tell: the segments by {by} have unlike histories, which alone moves every "
            "measure here.",
            "Read each segment's figures as they are, and not as a difference in behaviour.",
        )
    if reason == "unsure":
        return (
            f"Cannot tell. No difference by {by} shows, but a small one is not ruled out.",
            "Do not act on the differences between these segments: chance gives as much.",
        )
    if any_unmatched:
        return (
            f"No. Like with like, the segments by {by} differ too little to matter.",
            "Allow for the length of a history, which can still change what a model gains.",
        )
    return (
        f"No. The segments by {by} differ too little to matter.",
        "One answer serves all these segments.",
    )


def _direction(differing: pl.DataFrame) -> str:
    """In which segments one measure is higher than in the rest, and in which lower."""
    sides = {"higher": pl.col("difference") > 0, "lower": pl.col("difference") < 0}
    segments = {side: differing.filter(where)["segment"] for side, where in sides.items()}
    where = (f"{side} in {_named(names)}" for side, names in segments.items() if len(names))
    return f"{capital(differing['subject'][0])} is {', and '.join(where)}."


def _named(segments: pl.Series) -> str:
    segments = segments.unique(maintain_order=True)
    unnamed = len(segments) - _MOST_NAMED
    names = [f"“{name}”" for name in segments.head(_MOST_NAMED)]
    return listed([*names, f"{unnamed} more"] if unnamed > 0 else names)


def _not_compared(table: pl.DataFrame, tested: pl.DataFrame) -> str:
    """A no says nothing about a segment that had no part in it."""
    missing = table.join(tested, on="segment", how="anti", maintain_order="left")["segment"]
    if missing.is_empty():
        return ""
    return f" Too few users could be compared in {_named(missing)}."


def _matching(tested: pl.DataFrame, unmatched: pl.DataFrame) -> Iterator[str]:
    """How far histories were cut, and what was left out."""
    if len(lengths := tested["matched_length"].drop_nulls().round().unique().sort()):
        ends = " to ".join(dict.fromkeys(f"{lengths[end]:,.0f}" for end in (0, -1)))
        yield f"Histories were cut to matched lengths, of {ends} events on average."
    for (cause,), rows in unmatched.group_by("unmatched", maintain_order=True):
        more = rows["measure"].n_unique() - 1
        others = f" and {counted(more, 'other measure')}" if more else ""
        yield (
            f"Left out of the verdict, since the segments differ in {_UNMATCHED[cause]}: "
            f"{rows['measure'][0]}{others}."
        )


def _outliers(rows: pl.DataFrame, segments: Sequence[str]) -> tuple[str, str]:
    """The short answer and the long one. `segments` are those that differ, the clearest first."""
    differing = pl.concat(rows.filter(segment=name) for name in segments)
    alike = rows.remove(pl.col("segment").is_in(segments))
    opening = f"Yes. {capital(_subject(rows.row(0, named=True)))} is"
    if len(alike):
        named = differing.head(_MOST_NAMED).to_dicts()
        side = "higher" if named[0]["difference"] > 0 else "lower"
        short = f"{opening} {side} in “{named[0]['segment']}” than in the rest."
        rest = float(np.average(alike["value"].to_numpy(), weights=alike["users"].to_numpy()))
        against = f", against {interval(rest, None, None, value_form(named[0]))} in the rest"
    else:
        falling = differing.sort("value", descending=True).to_dicts()
        named, against = [falling[0], falling[-1]], ""
        highest, lowest = (row["segment"] for row in named)
        short = f"{opening} highest in “{highest}”, and lowest in “{lowest}”."
    unnamed = len(differing) - len(named)
    others = f" The table marks {counted(unnamed, 'more segment')}." if unnamed else ""
    chance = p_clause(differing["p_value"].to_numpy().min())
    measure = "It" if _subject(named[0]) == rows["measure"][0] else capital(rows["measure"][0])
    figures = f"{listed(map(_in_segment, named))}{against} ({chance})"
    return short, f"{short} {measure} is {figures}.{others}"


def _in_segment(row: Row) -> str:
    return (
        f"{interval(row['value'], row['low'], row['high'], value_form(row))} in “{row['segment']}”"
    )


def value_form(row: Row) -> str:
    if row["relative"]:
        return "z.1%"
    return "z,.3f" if 0.001 <= row["high"] - row["low"] < 10 else "z,.4g"


def _turnover(table: pl.DataFrame, by: str) -> Finding:
    usual = table.select(pl.col("^.*_share$").median()).row(0, named=True)
    answer = (
        f"In a typical {by}, {usual['new_item_share']:.0%} of events are on items never chosen "
        f"before, and {usual['new_user_share']:.0%} come from new users. Of the previous {by}'s "
        f"items {usual['returning_item_share']:.0%} are chosen again, and of its users "
        f"{usual['returning_user_share']:.0%} return."
    )
    # The share falls by itself while a log is young, so only a rise is news.
    shares = table.with_columns(before=pl.col("new_item_share").shift())
    rise = pl.col("new_item_share") - pl.col("before")
    for row in shares.filter(rise >= _JUMP).sort(rise, descending=True).head(1).to_dicts():
        answer += (
            f" In {row['segment']}, new items jump from {row['before']:.0%} of events to "
            f"{row['new_item_share']:.0%}."
        )
    return Finding("How fast do items and users turn over?", answer, chart="turnover")


def methods_text(result: Result, cite: references.Cite) -> Iterator[str]:
    segments = result.tables["segments"]["segment"].n_unique()
    yield (
        f"The log was split by {result.settings['by']} into {counted(segments, 'segment')}. Each "
        "was compared with the rest by a t test whose errors come from resampling or permuting "
        "users, with Bonferroni's correction; one that differed was then left out of the rest."
    )
    if result.tables["segments"]["matched_length"].is_not_null().any():
        yield "Each history was first cut to the shortest length at its quantile in any segment."
