"""The memory analysis in words: the headline, and then one answer for each further question."""

from collections.abc import Iterator

import polars as pl

from aftertaste.reporting.findings import memory_headline
from aftertaste.reporting.findings.memory_words import (
    GRAMS,
    Test,
    effects,
    noun,
    overall,
    present,
    stated,
    strongest,
    tests,
    why_untested,
)
from aftertaste.reporting.findings.null_test import listed_methods, with_listed
from aftertaste.results import references
from aftertaste.results.finding import Finding, effect, interval, listed, within_strata
from aftertaste.results.result import Result
from aftertaste.statistics.sequence.anchoring import Anchoring, CarryOver
from aftertaste.statistics.sequence.drift import Drift
from aftertaste.statistics.sequence.partial_memory import PartialMemory
from aftertaste.statistics.sequence.repeats import RepeatedSteps
from aftertaste.statistics.sequence.transitions import RepeatedGrams

_OPENINGS = {
    "present": "Yes.",
    "negligible": "No, or too little to matter.",
    "undecided": "Undecided.",
}
_NOT_YET_ORDER = (
    "Trends, a sorted export or using up the hits can do this too. Only the answer on order "
    "allows for them."
)
_MANY_TIES = 0.1
_GAUSSIAN_DISTANCE = 0.02
_FEWEST_PAIRS = 200
_TAIL_VERDICTS = {
    "rejected": "rejected",
    "outdone": "outdone by another law",
    "plausible": "plausible",
    "undecided": "undecided",
}


@with_listed
def findings(result: Result) -> Iterator[Finding]:
    yield memory_headline.headline(result)
    for question in (
        _sources, _fading, _drift, _repeats, _ties, _reach, _categories, _transitions, _anchoring,
        _activity, _burstiness, _durations, _biases,
    ):  # fmt: skip
        yield from question(result)


def _tested(question: str, rows: list[Test], detail: str, advice: str = "") -> Finding:
    """The advice is for when the effect is there."""
    verdict = overall(rows)
    advice = advice if verdict == "present" else ""
    return Finding(question, f"{_OPENINGS[verdict]} {detail}", verdict, advice)


def _by_verdict(rows: list[Test]) -> str:
    groups = {verdict: [row for row in rows if row["verdict"] == verdict] for verdict in _OPENINGS}
    return " ".join(f"{name.title()}: {effects(some)}." for name, some in groups.items() if some)


def _sources(result: Result) -> Iterator[Finding]:
    for null, question, meaning in (
        ("user", "Does memory M differ from that of shuffled histories?", "M less the null's."),
        ("session", "Does M differ from that of shuffled sessions?", "M less the null's."),
        (
            "session-order",
            "Does M differ from that of sessions put in random order?",
            "M of session means, less the null's.",
        ),
    ):
        if rows := tests(result, "memory", null=null):
            sentences = [stated(strongest(rows))]
            if len(rows) > 1:
                sentences.append(f"{meaning} {_by_verdict(rows)}")
            yield _tested(question, rows, " ".join(sentences), _NOT_YET_ORDER)
        elif reason := why_untested(result, "memory", null=null):
            yield Finding(question, f"This log cannot say. {reason}", "undecided")


def _lead_series(result: Result) -> str | None:
    rows = tests(result, "memory", null="user")
    return strongest(rows)["series"] if rows else None


def _fading(result: Result) -> Iterator[Finding]:
    rows, scales = present(tests(result, "memory", null="user")), result.tables.get("time_scales")
    if not rows or scales is None:
        return
    name = strongest(rows)["series"]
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
    if rows := tests(result, "drift"):
        detail = (
            "Beyond chance, the share of the variance of session means that comes from when they "
            f"took place: {effects(present(rows) or [strongest(rows)])}"
            + ("." if present(rows) or len(rows) == 1 else ", the largest of any series.")
        )
        yield _tested(Drift.question, rows, detail, Drift.advice)


def _repeats(result: Result) -> Iterator[Finding]:
    if rows := tests(result, "repeats"):
        question = RepeatedSteps.question
        if not rows[0]["observed"] and not rows[0]["null_mean"]:
            yield Finding(question, "No. No history analysed has an item twice.", "negligible")
            return
        kept = "Under --paper they count in M, and can pass for memory."
        advice = kept if result.settings["paper"] else "Such steps are left out of M."
        if rows[0]["verdict"] == "present" and rows[0]["effect"] < 0:
            yield Finding(question, f"No, they avoid it. {stated(rows[0])}", "present", advice)
        else:
            yield _tested(question, rows, stated(rows[0]), advice)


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
    remembering = [row["series"] for row in present(tests(result, "memory", null="user"))]
    rows = [row for row in tests(result, "partial_memory") if row["series"] in remembering]
    if not rows:
        return
    row = strongest(rows)
    detail = (
        f"With the last {noun(row['series'])} accounted for, the one before it has a partial "
        f"correlation of {effect(row)} against shuffled histories; a first-order process gives 0."
    )
    lags = result.tables["lags"].filter(series=row["series"]).drop_nulls("autocorrelation")
    if len(lags) > 1:
        first, last = (interval(lags["autocorrelation"][at], None, None, ".2f") for at in (0, -1))
        detail += f" The autocorrelation is {first} at one step and {last} at {lags['lag'][-1]}."
    yield _tested(PartialMemory.question, rows, detail)


def _categories(result: Result) -> Iterator[Finding]:
    for name in result.settings["categories"]:
        if rows := tests(result, "same_category", series=name):
            detail = " ".join(map(stated, [rows[0], *present(rows[1:])]))
            question = f"Does the share of steps within one {noun(name)} differ from chance?"
            yield _tested(question, rows, detail, _NOT_YET_ORDER)


def _transitions(result: Result) -> Iterator[Finding]:
    question = "Do different users take the same steps from item to item?"
    if rows := tests(result, *GRAMS):
        shown = [row for row in present(rows) if row["null"] != "session-order"] or present(rows)
        detail = " ".join(map(stated, shown or rows[:1]))
        if shown and all(row["effect"] < 0 for row in present(rows)):
            yield Finding(question, f"No, less often than by chance. {detail}", "present")
        else:
            yield _tested(question, rows, detail, RepeatedGrams.advice)
    elif reason := why_untested(result, *GRAMS, null="user"):
        yield Finding(question, f"This log cannot say. {reason}", "undecided")


def _anchoring(result: Result) -> Iterator[Finding]:
    question = Anchoring.question
    span = "session" if result.settings["has_sessions"] else "history"
    for row in tests(result, "anchoring"):
        detail = (
            f"With item and {span} accounted for, a rating moves by {effect(row)} for each point "
            "of the previous item's quality."
        )
        yield _tested(question, [row], detail, Anchoring.advice)
    if reason := why_untested(result, "anchoring", null="session"):
        yield Finding(question, f"This log cannot say. {reason}", "undecided")
    for row in tests(result, "carry_over"):
        detail = (
            f"With items and {span} accounted for, a rating moves by {effect(row)} for each "
            "point of the previous one."
        )
        advice = (
            f"A log cannot tell anchoring on that rating from a mood that moves within a {span}."
        )
        yield _tested(CarryOver.question, [row], detail, advice)


def _activity(result: Result) -> Iterator[Finding]:
    rows, slopes = present(tests(result, "memory", null="user")), result.tables.get("activity_pace")
    if not rows or slopes is None:
        return
    name = strongest(rows)["series"]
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
            f"p = {fit['p_value']:.2g})"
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
    if "statistics" in result.tables:  # which results of version 0.1.0 lack
        yield from filter(
            None, result.tables["statistics"].filter(pl.col("statistic") != "memory")["definition"]
        )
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
