"""What `advise` and the report tell users to build, for gains that are typed out."""

import polars as pl
import pytest

from aftertaste.reporting.analyses import charts
from tests.released import advised_model, contents, variant

# A step's NDCG and verdict, where best-sellers have 0.05.
PAYS, PAYS_MORE = (0.125, "present"), (0.25, "present")
UNSURE, LOSES = (0.06, "undecided"), (0.04, "negligible")
HALF_WIDTHS = {"present": 0.001, "undecided": 0.2, "negligible": 0.001}


def ladder(task, **steps):
    """Rows of a summary. Each list's hit rate is twice its NDCG."""
    steps = {"popularity": (0.05, "baseline")} | steps
    rows, band = [], 0.05 * list(steps.values())[-1][0]
    for step, (value, verdict) in steps.items():
        row = {"task": task, "step": step, "value": value, "verdict": verdict, "band": band}
        row |= {"value_low": value, "value_high": value, "hit_rate": 2 * value}
        if rows:
            gain, half = value - max(each["value"] for each in rows), HALF_WIDTHS[verdict]
            row |= {"gain": gain, "gain_low": gain - half, "gain_high": gain + half}
            row["p_value"] = 0.001 if verdict == "present" else 1.0
        rows.append(row | {"requests": 900, "users": 75})
    return rows


def before(**steps):
    return ladder("next-visit", **steps)


def during(**steps):
    return ladder("within-visit", **steps)


def saved_advice(rows, items=(), **settings):
    saved = contents("no-gain")
    return saved | {
        "summary": pl.DataFrame(rows, saved["summary"].schema),
        "tables": {"items": pl.DataFrame(list(items), saved["tables"]["items"].schema)},
        "settings": saved["settings"] | settings,
    }


def advice(rows, items=(), **settings):
    return variant(saved_advice(rows, items, **settings))


def printed(result):
    return " ".join(str(result).split())


def answer(result, question):
    return result.answers.filter(question=question).row(0, named=True)


@pytest.mark.parametrize(
    ("rows", "verdict", "text"),
    [
        (
            before(trends=UNSURE, taste=PAYS) + during(taste=PAYS, order=PAYS_MORE),
            "present",
            "Build personal picks; during a visit, add “what comes next” suggestions. A list of 10 "
            "then holds something that is chosen on 1 visit in 4, against 1 in 10 for "
            "best-sellers.",
        ),
        (
            before(taste=LOSES) + during(taste=UNSURE, visit=PAYS),
            "present",
            "Build suggestions from the visit so far for use during a visit; before one, "
            "best-sellers will do. During a visit, a list of 10 then holds the next choice 1 time "
            "in 4, against 1 in 10 for best-sellers.",
        ),
        (
            before(taste=UNSURE) + during(visit=PAYS_MORE),
            "present",
            "Build suggestions from the visit so far for use during a visit; before one, no single "
            "gain is sure yet. During a visit, a list of 10 then holds the next choice 1 time in "
            "2, against 1 in 10 for best-sellers.",
        ),
        (
            ladder("next-item", repeats=PAYS, taste=(0.21, "present"), order=(0.3, "undecided")),
            "present",
            "Build a buy-again list and personal picks. A list of 10 then holds the next choice 42 "
            "times in 100, against 10 in 100 for best-sellers.",
        ),
        (
            before(taste=LOSES) + during(taste=UNSURE),
            "undecided",
            "Start with a best-seller list: no gain over it can be shown yet. A list of 10 "
            "best-sellers holds something that is chosen on 1 visit in 10.",
        ),
        (
            ladder("held-out", taste=LOSES),
            "negligible",
            "Keep to a best-seller list: nothing else gains enough on this log. A list of 10 "
            "best-sellers holds a hidden choice for 1 user in 10.",
        ),
    ],
)
def test_the_decision_and_its_evidence(rows, verdict, text):
    build = answer(advice(rows), "build")
    assert (build["verdict"], build["answer"]) == (verdict, text)


@pytest.mark.parametrize(
    ("best_sellers", "advised", "text"),
    [
        (0.1, 0.1, "is then of use no more often than best-sellers, but its top is better."),
        (0.012, 0.37, "370 visits in 1,000, against 12 in 1,000 for best-sellers."),
        (0.0, 0.37, "370 visits in 1,000, against hardly ever for best-sellers."),
    ],
)
def test_hit_rates_that_are_equal_or_rare(best_sellers, advised, text):
    first, second = before(taste=PAYS)
    rows = [first | {"hit_rate": best_sellers}, second | {"hit_rate": advised}]
    assert answer(advice(rows), "build")["answer"].endswith(text)


def test_taste_is_not_named_where_users_have_one_visit_each():
    result = advice(ladder("held-out", taste=PAYS), one_visit_each=True)
    assert answer(result, "build")["answer"].startswith("Build related items.")
    assert "personal picks" not in printed(result)


def test_each_step_is_listed_under_its_own_verdict():
    rows = before(trends=LOSES, repeats=UNSURE, taste=(0.12, "present")) + during(visit=PAYS_MORE)
    assert (
        "Before a visit, it pays to add personal picks (+100%); no gain worth building is shown "
        "for a buy-again list (+20%); it is not worth adding a trending-now list (−20%). "
        "During a visit, it pays to add suggestions from the visit so far (×5.0)."
    ) in printed(advice(rows))


@pytest.mark.parametrize("repeats", [False, True])
@pytest.mark.parametrize(
    ("rows", "signals"),
    [
        (before(trends=UNSURE, taste=LOSES), "popularity"),
        (before(trends=PAYS, taste=(0.13, "undecided")), "popularity trends"),
        (before(trends=LOSES, taste=PAYS), "popularity trends repeats taste"),
        (before(trends=PAYS) + during(visit=PAYS), "popularity trends repeats taste visit"),
        (before(order=PAYS), "popularity trends repeats taste visit order"),
    ],
)
def test_the_command_trains_all_steps_up_to_the_last_that_pays(rows, signals, repeats):
    command = answer(advice(rows, repeats=repeats), "build")["advice"]
    assert advised_model(command) == (signals.split(), repeats)


def test_kinds_of_item_set_the_advised_model_against_best_sellers():
    recalls = {"repeated": (0.3, [0.1, 0.8, 0.9]), "new": (0.7, [0.05, 0.02, 0.04])}
    items = [
        {"task": task, "items": kind, "share": share, "step": step, "recall": recall * scale}
        for task, scale in (("next-visit", 1), ("within-visit", 0.5))
        for kind, (share, by_step) in recalls.items()
        for step, recall in zip(("popularity", "repeats", "taste"), by_step, strict=True)
    ]
    steps = {"repeats": PAYS, "taste": (0.13, "undecided")}
    assert (
        "Repeated items are 30% of what is chosen: the advised lists hold 80.0% of them, and "
        "best-sellers 10.0%. Items new to the user are 70% of what is chosen: the advised lists "
        "hold 2.0% of them, and best-sellers 5.0%."
    ) in printed(advice(before(**steps) + during(**steps), items))


@pytest.fixture(scope="module")
def report_with():
    """A report with the given gains, on a log with both taste and order or with neither."""
    whole = contents("report")
    found = {name: whole["parts"][name] for name in ("structure", "memory")}
    absent = {"structure": contents("no-taste"), "memory": contents("no-order")}

    def report(rows, patterns):
        parts = {"advise": saved_advice(rows)} | (found if patterns else absent)
        return variant(whole | {"parts": parts})

    return report


def test_a_question_on_the_first_screen_gets_no_colon():
    assert "Does it differ by activity? Cannot tell." in printed(variant(contents("report")))


def remarks(report):
    """The lines on taste and on order in a report's first screen."""
    taste, _, rest = printed(report).partition("Taste: ")[2].partition(" Sequence: ")
    return {"taste": taste, "order": rest.partition(" Does it differ")[0].partition(" Take")[0]}


@pytest.mark.parametrize("step", ["taste", "order"])
@pytest.mark.parametrize(
    ("gains", "advised", "remark"),
    [
        ((PAYS, LOSES), "Build on it. Its gain is +150% before a visit and −20% during", None),
        (
            (LOSES, UNSURE),
            "Do not build on it yet. Its gain is −20% before a visit and +20% (unsure) during",
            "A gain from it is not sure.",
        ),
        (
            (LOSES, LOSES),
            "Do not build on it yet. Its gain is −20% before a visit and −20% during",
            "It adds little to a list.",
        ),
    ],
)
def test_a_real_pattern_is_advised_only_if_it_pays(report_with, step, gains, advised, remark):
    report = report_with(before(**{step: gains[0]}) + during(**{step: gains[1]}), patterns=True)
    assert answer(report, step)["advice"] == f"{advised} a visit."
    lines, other = remarks(report), {"taste": "order", "order": "taste"}[step]
    assert lines[step].endswith(remark or ("their later ones.", "what comes next."))
    # The other pattern is real too, but its gain was not measured.
    assert lines[other].endswith("A gain from it is not sure.")
    assert answer(report, other)["advice"] == ""


@pytest.mark.parametrize(
    ("step", "other", "which"), [("taste", "order", "earlier"), ("order", "taste", "latest")]
)
def test_a_step_may_pay_without_its_pattern(report_with, step, other, which):
    report = report_with(before(**{step: PAYS}) + during(**{other: LOSES}), patterns=False)
    lines = remarks(report)
    assert lines[step].startswith("No")
    assert lines[step].count(f"A user's {which} choices improve a list all the same")
    assert "list" not in lines[other] and "gain" not in lines[other]
    assert "uild on it" not in answer(report, step)["advice"]


def test_the_reports_bars_are_in_proportion_and_mark_unsure_gains(report_with):
    rows = before(trends=LOSES, repeats=UNSURE, taste=(0.15, "present"))
    assert (
        f"Before a visit best-sellers {'█' * 8} 33 + a trending-now list {'█' * 7} 27 "
        f"+ a buy-again list {'█' * 10} 40 (unsure) + personal picks {'█' * 25} 100 "
    ) in printed(report_with(rows, patterns=False))


def test_the_chart_explains_a_bar_that_does_not_grow_or_passes_the_full_model():
    def caption(**steps):
        return charts(advice(before(**steps)))[0].reading

    assert caption(repeats=PAYS, order=PAYS_MORE) == "Blue is a gain worth building."
    assert "together with a later one" in caption(trends=(0.05, "present"), order=PAYS)
    assert "can pass 100" in caption(repeats=PAYS, order=(0.12, "negligible"))
