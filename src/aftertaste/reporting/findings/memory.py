"""The memory analysis in words: the headline, and then one answer for each further question.

A *series* is a number for each of a user's events, such as the rating or the item's *quality*, its
mean rating. The memory M is a series' correlation with itself one step on. A *test* is a row of the
summary: one statistic of one series against one null. Each question's function yields nothing if
the result lacks what it needs.
"""

from collections.abc import Iterator
from typing import get_args

import polars as pl

from aftertaste.reporting.finding import Finding, effect, interval, p_clause, within_strata
from aftertaste.reporting.findings import memory_headline
from aftertaste.reporting.findings.memory_words import GRAMS, effects, noun, present, stated, tests
from aftertaste.reporting.findings.null_test import (
    added_headline,
    answered,
    built_in_part,
    listed_methods,
    row_of,
    tests_to_word,
    words_of,
)
from aftertaste.results import references
from aftertaste.results.decision import Verdict
from aftertaste.results.result import Result, Row
from aftertaste.results.wording import listed

_NOT_YET_ORDER = (
    "Trends, a sorted export or using up the hits can do this too. Only the answer on order "
    "allows for them."
)
_MANY_TIES = 0.1
_GAUSSIAN_DISTANCE = 0.02  # the largest Kolmogorov–Smirnov distance that is "nearly" Gaussian
_FEWEST_PAIRS = 200
_TAIL_VERDICTS = {
    "rejected": "rejected",
    "outdone": "outdone by another law",
    "plausible": "plausible",
    "undecided": "undecided",
}


def findings(result: Result) -> Iterator[Finding]:
    built_in = built_in_part(result)
    if len(built_in.summary):
        added = added_headline(result, "order", memory_headline.QUESTION)
        yield added or memory_headline.headline(built_in)
        for question in (
            _against_shuffles, _fading, _drift, _repeats, _ties, _reach, _categories, _transitions,
            _anchoring, _carry_over, _activity, _burstiness, _durations, _biases,
        ):  # fmt: skip
            yield from question(built_in)
    yield from (test.finding() for test in tests_to_word(result))


def _leading_test(result: Result, topic: str) -> Row | None:
    """The test that a question's decision is about, if the question could be tested."""
    decision = result.decisions.get(topic)
    return row_of(result, decision) if decision and decision.reason != "untested" else None


def _untested(result: Result, topic: str, question: str) -> Iterator[Finding]:
    if (decision := result.decisions.get(topic)) and decision.reason == "untested":
        why = row_of(result, decision)["note"]
        yield Finding(question, f"This log cannot say. {why}", decision.verdict)


def _differs(result: Result, topic: str, question: str, detail: str, advice: str = "") -> Finding:
    """The answer to a question that an effect of either sign answers with yes."""
    return answered(question, result.decisions[topic], detail, advice, lower="Yes.")


def _by_verdict(rows: list[Row]) -> str:
    groups = {name: [row for row in rows if row["verdict"] == name] for name in get_args(Verdict)}
    return " ".join(f"{name.title()}: {effects(some)}." for name, some in groups.items() if some)


def _against_shuffles(result: Result) -> Iterator[Finding]:
    for null, question, meaning in (
        ("user", "Does memory M differ from that of shuffled histories?", "M"),
        ("session", "Does M differ from that of shuffled sessions?", "M"),
        (
            "session-order",
            "Does M differ from that of sessions put in random order?",
            "the M of session means",
        ),
    ):
        topic = f"memory/{null}"
        if leading := _leading_test(result, topic):
            detail = stated(leading)
            if len(rows := tests(result, "memory", null=null)) > 1:
                detail += f" Here is {meaning} in each series, less the null's. {_by_verdict(rows)}"
            yield _differs(result, topic, question, detail, _NOT_YET_ORDER)
        yield from _untested(result, topic, question)


def _lead_series(result: Result) -> str | None:
    leading = _leading_test(result, "memory/user")
    return leading["series"] if leading else None


def _remembering_series(result: Result) -> str | None:
    """The series with the strongest memory, if any has one."""
    name = _lead_series(result)
    return name if name and result.decisions["memory/user"].verdict == "present" else None


def _fading(result: Result) -> Iterator[Finding]:
    name, scales = _remembering_series(result), result.tables.get("time_scales")
    if name is None or scales is None:
        return
    shown = scales.filter(pl.col("pairs") >= _FEWEST_PAIRS, series=name).to_dicts()
    if len(shown) > 1:
        wording = {"same time": "at the same time", "longer": "more than a day apart"}
        parts = [
            f"{interval(row['correlation'], row['low'], row['high'], '.2f')} "
            + wording.get(row["gap"], f"{row['gap']} apart")
            for row in shown
        ]
        answer = f"In {noun(name)}, consecutive events correlate by {listed(parts)}."
        yield Finding("How does memory change with the time between events?", answer)


def _drift(result: Result) -> Iterator[Finding]:
    if leading := _leading_test(result, "drift"):
        rows, words = tests(result, "drift"), words_of(result, "drift")
        detail = (
            "Beyond chance, the share of the variance of session means that comes from when they "
            f"took place: {effects(present(rows) or [leading])}"
            + ("." if present(rows) or len(rows) == 1 else ", the largest of any series.")
        )
        yield _differs(result, "drift", words["question"], detail, words["advice"])


def _repeats(result: Result) -> Iterator[Finding]:
    if test := _leading_test(result, "repeats"):
        question, decision = words_of(result, "repeats")["question"], result.decisions["repeats"]
        if decision.reason == "no-repeats":
            yield Finding(question, "No. No history analysed has an item twice.", decision.verdict)
            return
        kept = "Under --paper they count in M, and can pass for memory."
        advice = kept if result.settings["paper"] else "Such steps are left out of M."
        yield answered(question, decision, stated(test), advice, lower="No, they avoid it.")


def _ties(result: Result) -> Iterator[Finding]:
    share, name = result.tables["histories"]["tied_share"][0], _lead_series(result)
    if not share:
        return
    answer = f"{share:.1%} of consecutive events share a time, so their order is not recorded."
    if name is not None and "ties" in result.tables:
        memory = dict(result.tables["ties"].filter(series=name).select("ties", "memory").rows())
        if None not in memory.values():
            by_random, by_file, by_id = (
                interval(memory[ties], None, None) for ties in ("random", "file", "id")
            )
            answer += (
                f" The M of {noun(name)} is {by_random} with ties in random order, {by_file} in "
                f"the file's and {by_id} in that of item ids."
            )
    advice = (
        "Events logged together show what was picked together, not a sequence. Never break ties "
        "by item id when training or testing."
    )
    question = "How much of the order is recorded?"
    many = share >= _MANY_TIES
    yield Finding(question, answer, "caution" if many else "info", advice if many else "")


def _reach(result: Result) -> Iterator[Finding]:
    if not (row := _leading_test(result, "partial_memory")):
        return
    detail = (
        f"With the last {noun(row['series'])} accounted for, the one before it has a partial "
        f"correlation of {effect(row)} against shuffled histories; a first-order process gives 0."
    )
    lags = result.tables["lags"].filter(series=row["series"]).drop_nulls("autocorrelation")
    if len(lags) > 1:
        first, last = (interval(lags["autocorrelation"][at], None, None, ".2f") for at in (0, -1))
        detail += f" The autocorrelation is {first} at one step and {last} at {lags['lag'][-1]}."
        if lags["autocorrelation"][0] < 0:
            detail += " In short histories, chance alone makes it negative."
    yield _differs(result, "partial_memory", words_of(result, "partial_memory")["question"], detail)


def _categories(result: Result) -> Iterator[Finding]:
    for name in result.settings["categories"]:
        if rows := tests(result, "same_category", series=name):
            detail = " ".join(map(stated, [rows[0], *present(rows[1:])]))
            question = f"Does the share of steps within one {noun(name)} differ from chance?"
            yield _differs(result, f"same_category/{name}", question, detail, _NOT_YET_ORDER)


def _transitions(result: Result) -> Iterator[Finding]:
    question = "Do different users take the same steps from item to item?"
    if rows := tests(result, *GRAMS):
        decision = result.decisions["transitions"]
        shown = [row for row in present(rows) if row["null"] != "session-order"] or present(rows)
        detail = " ".join(map(stated, shown or rows[:1]))
        advice = words_of(result, rows[0]["statistic"])["advice"] * (decision.reason == "higher")
        yield answered(question, decision, detail, advice, lower="No, less often than by chance.")
    yield from _untested(result, "transitions", question)


def _anchoring(result: Result) -> Iterator[Finding]:
    if "anchoring" not in result.decisions:
        return
    words = words_of(result, "anchoring")
    span = "session" if result.settings["has_sessions"] else "history"
    if row := _leading_test(result, "anchoring"):
        detail = (
            f"With item and {span} accounted for, a rating moves by {effect(row)} for each point "
            "of the previous item's quality."
        )
        yield _differs(result, "anchoring", words["question"], detail, words["advice"])
    yield from _untested(result, "anchoring", words["question"])


def _carry_over(result: Result) -> Iterator[Finding]:
    if row := _leading_test(result, "carry_over"):
        span = "session" if result.settings["has_sessions"] else "history"
        detail = (
            f"With items and {span} accounted for, a rating moves by {effect(row)} for each "
            "point of the previous one."
        )
        advice = (
            f"A log cannot tell anchoring on that rating from a mood that moves within a {span}."
        )
        question = words_of(result, "carry_over")["question"]
        yield _differs(result, "carry_over", question, detail, advice)


def _activity(result: Result) -> Iterator[Finding]:
    name, slopes = _remembering_series(result), result.tables.get("activity_pace")
    if name is None or slopes is None:
        return
    joint = slopes.filter(series=name, model="joint").to_dicts()
    if joint:
        clear = [row["predictor"] for row in joint if row["low"] > 0 or row["high"] < 0]
        opening = {0: "With neither clearly.", 2: "With both."}.get(
            len(clear), f"With {''.join(clear)}."
        )
        activity, pace = (interval(row["slope"], row["low"], row["high"], "+.3f") for row in joint)
        answer = (
            f"{opening} At equal pace, ten times the events changes the M of {noun(name)} by "
            f"{activity}; at equal activity, ten times the mean gap changes it by {pace}."
        )
        yield Finding("Does memory go with activity, or with pace?", answer)


def _burstiness(result: Result) -> Iterator[Finding]:
    if "burstiness" in result.tables:
        row = result.tables["burstiness"].row(0, named=True)
        if row["mean"] is not None:
            answer = (
                f"The mean burstiness is {interval(row['mean'], row['low'], row['high'], '.2f')}, "
                "corrected for short histories: −1 is clockwork, 0 random and 1 a single burst."
            )
            yield Finding("Do events come in bursts?", answer)


def _durations(result: Result) -> Iterator[Finding]:
    fits = result.tables.get("power_laws")
    name = _lead_series(result)
    if name is not None:
        row = result.tables["series"].filter(series=name).row(0, named=True)
        answer = (
            f"{row['long_share']:.1%} of the runs of {noun(name)} on one side of a user's mean "
            f"last more than 10 events. They hold {row['long_event_share']:.1%} of the series, "
            f"against {row['null_long_event_share']:.1%} in shuffled histories."
        )
        yield Finding("How long does a memory last?", answer)
    if fits is not None:
        verdicts = [
            f"{_TAIL_VERDICTS[fit['verdict']]} for {fit['of']} (the longest "
            f"{fit['n_tail']:,} of {fit['n']:,}, exponent {fit['alpha']:.2f}, "
            f"{p_clause(fit['p_value'])})"
            for fit in fits.to_dicts()
        ]
        yield Finding("Are the tails power laws?", f"A power law is {listed(verdicts)}.")


def _biases(result: Result) -> Iterator[Finding]:
    if "biases" not in result.tables:
        return
    rows = result.tables["biases"].drop_nulls().to_dicts()
    if len(rows) == 2:
        close = max(row["ks"] for row in rows) <= _GAUSSIAN_DISTANCE
        selecting, rating = (
            f"mean {row['mean']:z.3f}, σ {row['sigma']:.3f}, skewness {row['skewness']:z.2f}, "
            f"excess kurtosis {row['excess_kurtosis']:z.2f} and a KS distance of {row['ks']:.3f}"
            for row in rows
        )
        answer = (
            f"{'Nearly' if close else 'Not both'}. The step from one item's quality to the next "
            f"has {selecting}; rating minus quality has {rating}."
        ).replace("-", "−")
        yield Finding("Are the paper's two biases Gaussian?", answer)


_SHUFFLES = {
    "user": "within each user",
    "session": "within each session",
    "session-order": "of each user's whole sessions",
}


def methods_text(result: Result, cite: references.Cite) -> Iterator[str]:
    settings = result.settings
    yield (
        f"Memory M is the correlation of a user's series with itself one step on "
        f"{cite(references.MEMORY_PAPER)}, "
        f"averaged over users with at least {settings['min_events']} events, with tied times in "
        f"{settings['ties']} order."
    )
    if not settings["paper"]:
        quality = "quality" in settings["series"]
        yield "Pairs that repeat an item were left out" + (
            ", and an item's quality is the mean of the other users' ratings." if quality else "."
        )
    yield from filter(None, result.tables["statistics"].remove(statistic="memory")["definition"])
    shuffles = listed(_SHUFFLES[null] for null in settings["nulls"] if null in _SHUFFLES)
    if shuffles:
        yield (
            f"The log was compared with {settings['replicates']} shuffles {shuffles}"
            f"{within_strata(settings)}."
        )
    yield from listed_methods(result)
    yield f"These tests share one max-T correction {cite(references.MAX_T)}."
    yield from memory_headline.methods_text(result, cite)
    if settings["has_sessions"]:
        named = "session" in result.log["roles"]
        yield "Sessions " + ("were given." if named else "end at a gap of over 30 minutes.")
