"""Sentences put each number in its place, and point the way that it does."""

from datetime import datetime

import polars as pl
import pytest

import aftertaste as at
from tests.released import contents, variant


def printed(result):
    return " ".join(str(result).split())


def changed(table, where, **values):
    """The table with these values in the rows that `where` picks."""
    picked = pl.all_horizontal(True, *(pl.col(name) == each for name, each in where.items()))
    return table.with_columns(
        pl.when(picked).then(pl.lit(value, table.schema[name])).otherwise(name).alias(name)
        for name, value in values.items()
    )


def test_a_description_counts_what_the_log_holds():
    events = {
        "user": list("aaaaaabbbc"),
        "item": list("wwwxyzwxxw"),
        "rating": [1, 2, 3, 4, 5, 5, 4, 4, None, 2],
        "time": [datetime(2024, 3, day, 9) for day in (1, 1, 1, 2, 3, 4, 5, 5, 6, 7)],
    }
    text = printed(at.describe(events))
    for sentence in (
        "10 events by 3 users on 4 items, from 2024-03-01 to 2024-03-07.",
        "That makes 7 links, 58% of all user-item pairs.",  # of 3 × 4
        "The median user's number of events is 3.",
        "Ratings run from 1 to 5, with a mean of 3.33.",
        "Yes: 30% of events repeat a user-item pair.",
        "43% of a user's consecutive events share a",  # 3 of 7 steps
        "No: 10% have none.",
        "Often not: 75% of items have only one or two links.",
    ):
        assert sentence in text
    assert "long enough" not in text and "Do ratings vary?" not in text


@pytest.mark.parametrize(("repeats", "cautioned"), [(4, False), (5, True)])
def test_repeats_are_remarked_on_from_one_event_in_twenty(repeats, cautioned):
    events = {"user": ["a"] * 100, "item": [*range(100 - repeats), *range(repeats)]}
    assert ("come back to the same items" in printed(at.describe(events))) == cautioned


def test_turnover_is_a_share_of_the_previous_period():
    """Of January's 40 users 30 return, among February's 50; of its 10 items 4, among 8."""
    january = [(user, user % 10, datetime(2024, 1, 9)) for user in range(40)]
    items = [6, 7, 8, 9] * 10 + [10, 11, 12, 13] * 2 + [10, 11]
    february = [(10 + user, item, datetime(2024, 2, 9)) for user, item in enumerate(items)]
    events = pl.DataFrame(january + february, ["user", "item", "time"], orient="row")
    assert (
        "In a typical month, 20% of events are on items never chosen before, and 40% come from new "
        "users. Of the previous month's items 40% are chosen again, and of its users 75% return."
    ) in printed(
        at.evaluate(events, "item-cf", by="month", probe_share=0.5, repeats=True, split="random")
    )


def with_segments(values, verdicts):
    """Three segments, of 100, 100 and 300 users."""
    saved = contents("decay")
    table = saved["tables"]["segments"].head(3)
    value, rest = pl.Series(values), (sum(values) - pl.Series(values)) / 2
    table = table.with_columns(
        measure=pl.lit("recall"), segment=pl.Series(list("ABC")), users=pl.Series([100, 100, 300]),
        value=value, low=value - 0.01, high=value + 0.01, relative=True, difference=value - rest,
        difference_low=value - rest - 0.01, difference_high=value - rest + 0.01,
        verdict=pl.Series(verdicts),
        p_value=pl.Series([0.004 if each == "present" else 1.0 for each in verdicts]),
    )  # fmt: skip
    answers = variant(saved, tables={"segments": table}).answers
    return answers.filter(question="segments").select("verdict", "answer").row(0)


@pytest.mark.parametrize(
    ("values", "verdicts", "verdict", "text"),
    [
        (
            [0.5, 0.1, 0.14], ["present", "undecided", "undecided"], "present",
            "Yes. Recall is higher in “A” than in the rest. It is 50.0% (49.0% to 51.0%) in "
            "“A”, against 13.0% in the rest (p = 0.004).",
        ),
        (
            [0.5, 0.1, 0.5], ["undecided", "present", "negligible"], "present",
            "Yes. Recall is lower in “B” than in the rest.",
        ),
        (
            [0.3, 0.1, 0.6], ["present"] * 3, "present",
            "Yes. Recall is highest in “C”, and lowest in “B”.",
        ),
        (
            [0.3, 0.1, 0.2], ["negligible"] * 3, "negligible",
            "No. The segments by month differ too little to matter. Recall runs from 10.0% (9.0% "
            "to 11.0%) in “B” to 30.0% (29.0% to 31.0%) in “A”.",
        ),
        ([0.3, 0.1, 0.2], ["negligible", "undecided", "negligible"], "undecided", "Cannot tell."),
    ],
)  # fmt: skip
def test_segments_are_named_on_the_side_where_they_lie(values, verdicts, verdict, text):
    found, answer = with_segments(values, verdicts)
    assert (found, answer[: len(text)]) == (verdict, text)


@pytest.mark.parametrize(
    ("last", "retrained", "verdict", "opening"),
    [
        (0.1, 0.3, "present", "Yes: it loses 75% by month 3, and retraining helps."),
        (0.1, 0.05, "negligible", "No: it loses 75% by month 3, but retraining does not help."),
        (0.1, 0.11, "undecided", "Cannot tell: it loses 75% by month 3, but later months may be"),
        (0.6, 0.6, "negligible", "No: it is no less accurate in month 3 than in the first."),
        (0.39, 0.39, "undecided", "Cannot tell: no lasting loss shows in 3 months."),
    ],
)
def test_a_model_is_stale_if_it_loses_and_retraining_helps(last, retrained, verdict, opening):
    def judged(name, prefix, difference):
        """A difference is clear from 0.02."""
        ends = {f"{prefix}low": difference - 0.02, f"{prefix}high": difference + 0.02}
        verdict = "present" if abs(difference) > 0.02 else "undecided"
        return {name: difference, **ends, "verdict": verdict}

    saved = contents("decay")
    curve = changed(saved["tables"]["decay"], {"age": 1}, value=0.4)
    for age, value in {2: 0.39, 3: last}.items():
        change = judged("change", "change_", value - 0.4)
        curve = changed(curve, {"age": age}, value=value, **change)
    again = {"frozen": last, "retrained": retrained} | judged("difference", "", retrained - last)
    tables = {"decay": curve, "retraining": pl.DataFrame([again | {"p_value": 0.01}])}
    row = variant(saved, tables=tables).answers.filter(question="decay").row(0, named=True)
    assert (row["verdict"], row["answer"][: len(opening)]) == (verdict, opening)
    assert f"40.0% of held-out items in its top 10 in 2024-04, and {last:.1%} in" in row["answer"]
    assert (f"it has {retrained:.1%} against 10.0% on" in row["answer"]) == (last == 0.1)


@pytest.mark.parametrize(("high", "opening"), [(0.49, "Better"), (0.51, "Not clearly better")])
def test_niche_items_and_variety_are_the_methods_and_then_the_best_sellers(high, opening):
    saved = contents("decay")
    intervals = saved["tables"]["intervals"]
    for method, values in {"item-cf": (0.2, 0.9, 0.6), "popularity": (0.3, 0.1, 0.02)}.items():
        for metric, value in zip(
            ("ranking_score", "personalisation", "coverage"), values, strict=True
        ):
            intervals = changed(intervals, {"method": method, "metric": metric}, value=value)
    niche = {"method": "item-cf", "metric": "niche_ranking_score"}
    intervals = changed(intervals, niche, value=0.45, low=0.4, high=high)
    counts = changed(saved["tables"]["counts"], {}, probe_links=800, niche_item_links=200)
    text = printed(variant(saved, tables={"intervals": intervals, "counts": counts}))
    assert (
        f"{opening} than by guessing. Items with 1 to 10 training links have 25.0% of the held-out "
        f"links. On them item-cf has a ranking score of 0.450 (0.400 to {high:.3f}), where a guess "
        "has 0.5. Over all items it has 0.200 against 0.300 for the best-seller list."
    ) in text
    assert (
        "lists differ in 90% of their items, and the scored users' lists together reach 60.0% of "
        "the catalogue. For best-sellers that is 10% and 2.0%."
    ) in text


@pytest.mark.parametrize(
    ("rewired", "windowed", "text"),
    [
        (0.2, 0.1, "[present] Yes. The users of one item have more items in common than"),
        (-0.2, -0.1, "[present] No, the reverse. The users of one item have fewer items in common"),
        (0.2, -0.1, "[undecided] Undecided."),
        (0.0, 0.1, "[undecided] Undecided."),
        (0.2, 0.0, "[negligible] No more than popularity and its trends explain."),
    ],
)
def test_a_network_statistic_must_lie_on_one_side_of_every_null(rewired, windowed, text):
    saved = contents("no-taste")
    summary = saved["summary"]
    for null, effect in {"rewired": rewired, "windowed": windowed}.items():
        summary = changed(
            summary, {"statistic": "item_inter_similarity", "null": null}, effect=effect,
            effect_low=effect - 0.01, effect_high=effect + 0.01, p_value=0.001 if effect else 1.0,
            verdict="present" if effect else "negligible",
        )  # fmt: skip
    result = variant(saved, summary=summary, tables={"finer_windows": summary.clear()})
    assert f"Do an item's users resemble each other? {text}" in printed(result)


@pytest.mark.parametrize(
    ("observed", "verdict", "text"),
    [
        (130, "present", "Yes. Co choices is higher than in rewired logs."),
        (70, "present", "Yes. Co choices is lower than in rewired logs."),
        (101, "negligible", "No. Co choices is as in rewired logs, or too near to matter."),
        (101, "undecided", "Cannot tell. Co choices is within chance of rewired logs."),
    ],
)
def test_a_statistic_of_your_own_is_set_against_its_null(observed, verdict, text):
    saved, effect = contents("null-test"), observed - 100
    summary = changed(
        saved["summary"], {}, observed=observed, null_mean=100, effect=effect,
        effect_low=effect - 5, effect_high=effect + 5, verdict=verdict,
    )  # fmt: skip
    answer = variant(saved, summary=summary).answers["answer"].item()
    assert answer.startswith(f"{text} It is {observed} against 100, or ")


@pytest.mark.parametrize(
    ("statistic", "series", "observed", "text"),
    [
        ("level", "rating", 0.7, "Rating tends to stay near its last value"),
        ("level", "rating", 0.3, "Rating tends to swing away from its last value"),
        ("anchoring", "rating", 0.7, "A rating is higher after a better item"),
        ("anchoring", "rating", 0.3, "A rating is lower after a better item"),
        ("kind", "item", 0.7, "The kind of item chosen tells which kind comes next"),
        ("kind", "item", 0.3, "Users turn away from the kind of item that they just chose"),
        ("label", "genre", 0.7, "Users tend to keep the"),
        ("label", "genre", 0.3, "Users tend to change the"),
    ],
)
def test_order_is_worded_in_its_direction(statistic, series, observed, text):
    saved, effect = contents("report", "memory"), observed - 0.5
    order = changed(
        saved["tables"]["order"].filter(verdict="present").head(1), {}, statistic=statistic,
        series=series, observed=observed, low=observed - 0.02, high=observed + 0.01, baseline=0.5,
        effect=effect, effect_low=effect - 0.02, effect_high=effect + 0.01,
        without_items=0.5 + effect / 2, without_users=0.5 + effect / 4,
    )  # fmt: skip
    answers = variant(saved | {"parts": {}}, tables={"order": order}).answers
    answer = answers.filter(question="order")["answer"].item()
    assert answer.startswith(f"Yes, strongly, within sessions. {text}")
    assert ("70.0% (68.0% to 71.0%)" if effect > 0 else "70.0% (69.0% to 72.0%)") in answer
    assert "contribute most it is 60.0%, and without the users who do, 55.0%." in answer


def test_order_within_baskets_is_not_ruled_out_by_its_absence_between_them():
    saved = contents("baskets")
    order = saved["tables"]["order"]
    tested = changed(
        order.drop_nulls("statistic"), {}, observed=0.5, effect=0.0, effect_low=-0.01,
        effect_high=0.01, verdict="negligible", explained_by=None,
    )  # fmt: skip
    unrecorded = order.filter(pl.col("statistic").is_null())
    for table, verdict in ((tested, "negligible"), (pl.concat([unrecorded, tested]), "undecided")):
        answers = variant(saved, tables={"order": table}).answers
        assert answers.filter(question="order")["verdict"].item() == verdict


def test_a_tail_is_compared_with_each_rival():
    saved = contents("tail")
    summary = changed(
        saved["summary"], {}, alpha=2.5, alpha_error=0.1, n_tail=120, n=400, x_min=3, p_value=0.5,
        verdict="outdone",
    )  # fmt: skip
    favours = pl.Series(["power-law", "neither", "lognormal", "neither"])
    ratios = saved["tables"]["ratios"].with_columns(favours=favours)
    text = printed(variant(saved, summary=summary, tables={"ratios": ratios}))
    assert (
        "[caution] No: another law fits better. The best power law has the exponent 2.50 (2.30 to "
        "2.70) and covers the 120 of 400 values from 3 up"
    ) in text
    assert (
        "It fits worse than a lognormal law. It fits better than a geometric law. It cannot be "
        "told from a mixture of two geometric laws or a truncated power law."
    ) in text


def test_the_clearest_step_is_named_in_its_order():
    saved = contents("pairs")
    summary = changed(saved["summary"].head(1), {}, item=1, other=2, observed=30, expected=4.0)
    answer = variant(saved, summary=summary, settings={"tested": 90}).answers["answer"].item()
    assert answer.startswith("Of 90 pairs, 1 follow")
    assert answer.endswith("“1” then “2”: 30 users took that step, where chance gives 4.0.")


def test_lists_say_how_many_entries_are_best_sellers():
    saved = contents("recommend")
    lists = (
        saved["summary"]
        .head(6)
        .with_columns(
            item=saved["summary"]["item"].unique().sort().gather([0, 1, 2, 0, 1, 3]),
            source=pl.Series(["model"] * 5 + ["popular"]),
        )
    )
    assert (
        "4 different items, for 2 users, by hybrid. Best sellers stand in for 1 of the 6 entries."
    ) in printed(variant(saved, summary=lists))


@pytest.mark.parametrize(
    ("niche", "hot", "opening"),
    [
        (0.3, 0.1, "Niche items"),
        (0.1, 0.3, "Hot items"),
        (0.1, 0.11, "Neither"),
        (0, -0.2, "Neither"),
    ],
)
def test_the_items_that_rewiring_hurts_more_are_named(niche, hot, opening):
    saved = contents("report", "dependence")
    changes = saved["tables"]["changes"]
    for items, change in {"niche": niche, "hot": hot}.items():
        ends = {"low": change - 0.02, "high": change + 0.02}
        changes = changed(changes, {"items": items}, real=0.4, change=change, **ends)
    text = printed(variant(saved, tables={"changes": changes}))
    assert f"when real behaviour is lost? {opening}" in text


@pytest.mark.parametrize(
    ("verdicts", "text"),
    [
        (["fits", "fits"], "Yes:"),
        (["fits", "undecided"], "[undecided] Unclear:"),
        (["undecided", "misses"], "[caution] No:"),
    ],
)
def test_a_preference_model_is_judged_by_its_worse_series(verdicts, text):
    saved = contents("report", "models")
    summary = saved["summary"].with_columns(verdict=pl.Series(verdicts * 2))
    assert f"Does the mood model reproduce it? {text}" in printed(variant(saved, summary=summary))


@pytest.mark.parametrize(
    ("effect", "repeats", "steps"),
    [(0.2, "Yes.", "Yes."), (-0.2, "No, they avoid it.", "No, less often than by chance.")],
)
def test_fewer_repeats_and_shared_steps_than_by_chance_are_no_yes(effect, repeats, steps):
    saved = contents("report", "memory")
    summary = saved["summary"]
    for statistic in ("repeats", "repeated_2grams", "repeated_3grams"):
        summary = changed(summary, {"statistic": statistic}, effect=effect, verdict="present")
    text = printed(variant(saved | {"parts": {}}, summary=summary))
    assert f"twice running, beyond chance? [present] {repeats}" in text
    assert f"from item to item? [present] {steps}" in text
