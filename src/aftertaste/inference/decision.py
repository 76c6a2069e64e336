"""From the verdicts of a result's rows to its decisions: the part that analyses share.

Each analysis has a function such as `decide_advice`, in a `decision.py` beside it or in its own
module. That goes from the result's tables and settings to a `Decision` for each of its questions,
and the analysis ends with `decided(result, decide_advice)`. The arithmetic is in `verdicts.py`.

A *topic* is a question's key in `result.decisions`, such as "build". A *test* is a row of
`verdicts.judge`: one statistic against one null. A decision's `about` names the test, or the
segments, whose estimate and interval it carries.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias

import polars as pl

from aftertaste.inference.verdicts import against_every_null, overall
from aftertaste.results.decision import Decision, Verdict
from aftertaste.results.result import Result, Row

Decisions: TypeAlias = Iterator[tuple[str, Decision]]  # pairs of a topic and its decision
Decide: TypeAlias = Callable[[Result], Decisions]

# The questions that a report always answers, and the analysis that decides each.
REPORT_TOPICS = {"build": "advise", "taste": "structure", "order": "memory"}
TEST_COLUMNS = "statistic", "series", "null"  # which name a test, in a summary and in `about`
ADDED_STATISTIC = "added-statistic"  # a `Decision.reason`: see `decide_added_tests`
# The reasons of a decision on segments. A report takes the first that any of its analyses gives.
_SEGMENT_REASONS = "differ", "unsure", "small", "unmatched", "untested"

# A segment's difference from the rest, in half-widths of its interval.
_HALF_WIDTHS = (
    pl.col("difference").abs() / (pl.col("difference_high") - pl.col("difference"))
).fill_nan(0)


def decided(result: Result, *rules: Decide) -> Result:
    """The result with what each rule decides of the whole log, and whether its segments differ.

    A rule sees the decisions that the result has so far.
    """
    for decide in (*rules, _decide_segments):
        found = dict(decide(result.without_segments()))
        result = replace(result, decisions={**result.decisions, **found})
    return result


def of_any_test(tests: Sequence[Row]) -> Decision:
    """Whether any of these tests shows an effect. It carries the `strongest` test."""
    tested = [row for row in tests if row["p_value"] is not None]
    leading = strongest(tested) if tested else tests[0]
    return _of_tests(overall(row["verdict"] for row in tested), tested, leading)


def of_every_null(tests: Sequence[Row]) -> Decision:
    """Whether one statistic lies beyond all its nulls. It carries the last, strictest test."""
    return _of_tests(against_every_null(tests), tests, tests[-1])


def strongest(tests: Iterable[Row]) -> Row:
    """The test with the largest |effect|, among the present ones if there are any."""
    return max(tests, key=lambda row: (row["verdict"] == "present", abs(row["effect"])))


def topic_of(test: Row) -> str:
    """Of a test that is a question by itself, such as "statistic/entropy/rating/user"."""
    return "/".join(["statistic", *filter(None, map(test.get, TEST_COLUMNS))])


def decide_each_test(result: Result) -> Decisions:
    """Every row of the summary is a question by itself."""
    return ((topic_of(row), of_any_test([row])) for row in result.summary.to_dicts())


def decide_added_tests(result: Result, built_in: pl.Expr, headline: str) -> Decisions:
    """Decisions on statistics and nulls that `memory` or `structure` has beyond its built-in ones.

    Each summary row that the filter `built_in` does not select gets a decision of its own.
    `headline` is the topic of the analysis's main question. If that is not yet present, a statistic
    with `Statistic.headline` that lies above all its nulls makes it so.
    """
    added = result.summary.filter(~built_in)
    yield from decide_each_test(replace(result, summary=added))
    if result.decisions[headline].verdict == "present":
        return
    deciding = result.tables["statistics"].filter("headline")["statistic"].implode()
    tests = result.summary.filter(pl.col("statistic").is_in(deciding))
    for rows in tests.partition_by("statistic", "series")[::-1]:
        if (decision := of_every_null(rows.to_dicts())).reason == "higher":
            yield headline, replace(decision, reason=ADDED_STATISTIC)
            return


def decide_report(report: Result) -> Decisions:
    """Each of `REPORT_TOPICS`, from its analysis.

    Segments differ if any analysis finds so, and do not if all that could compare them agree.
    """
    for topic, name in REPORT_TOPICS.items():
        if name not in report.parts:
            yield topic, Decision("undecided", "skipped", (name,))
        else:
            yield topic, report.parts[name].decisions[topic]
    by_part = (part.decisions.get("segments") for part in report.parts.values())
    if found := [each for each in by_part if each]:
        yield "segments", min(found, key=lambda each: _SEGMENT_REASONS.index(each.reason))


def unmatched_rows(segments: pl.DataFrame) -> pl.DataFrame:
    """Those of the measures that were left out, though two segments or more have a value."""
    return segments.drop_nulls(["unmatched", "value"]).filter(pl.len().over("measure") > 1)


def _decide_segments(result: Result) -> Decisions:
    """Whether any segment differs from the rest, in any measure of the table `segments`.

    `about` is the measure that differs most clearly, followed by the segments that differ in it,
    the clearest first. If none differs, it is the first measure that was tested. A measure that is
    `unmatched` has no p-value. If no other has one, that is the reason, and `about` is the first.
    """
    if "segments" not in result.tables:
        return
    tested = result.tables["segments"].drop_nulls("p_value")
    verdict = overall(tested["verdict"])
    if tested.is_empty():
        about = tuple(unmatched_rows(result.tables["segments"])["measure"][:1])
        yield "segments", Decision(verdict, "unmatched" if about else "untested", about)
    elif verdict == "present":
        rows = tested.filter(verdict="present").sort(
            _HALF_WIDTHS, descending=True, maintain_order=True
        )
        clearest = rows.row(0, named=True)
        about = clearest["measure"], *rows.filter(measure=clearest["measure"])["segment"]
        figures = (clearest[f"difference{end}"] for end in ("", "_low", "_high"))
        yield "segments", Decision(verdict, "differ", about, *figures)
    else:
        reason = "small" if verdict == "negligible" else "unsure"
        yield "segments", Decision(verdict, reason, (tested["measure"][0],))


def _of_tests(verdict: Verdict, tests: Sequence[Row], leading: Row) -> Decision:
    """The reason is `higher` or `lower` than the null, `small`, `unsure` or `untested`."""
    if verdict == "present":
        is_higher = any(row["effect"] > 0 for row in tests if row["verdict"] == "present")
        reason = "higher" if is_higher else "lower"
    elif verdict == "negligible":
        reason = "small"
    else:
        reason = "untested" if leading["p_value"] is None else "unsure"
    about = tuple(leading[name] or "" for name in TEST_COLUMNS)
    figures = (leading[name] for name in ("effect", "effect_low", "effect_high"))
    return Decision(verdict, reason, about, *figures)
