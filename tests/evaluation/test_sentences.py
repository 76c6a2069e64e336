"""Whatever the numbers, the sentences follow from them.

Real results get random numbers, with every mix of signs, intervals and verdicts.
"""

import re
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import aftertaste as at
from aftertaste.evaluation.decision import decide_attribution, decide_dependence, decide_evaluation
from aftertaste.inference.decision import decided
from aftertaste.reporting.analyses import findings
from aftertaste.reporting.findings.attribute import CAUSES

ADVISING = re.compile(r"\bpays?\b|start from|keep the best|more than a best-seller|\bbuild\b", re.I)


@pytest.fixture(scope="module")
def log():
    return at.planted(users=60, items=80, events=1500, returns=0.2)


def judged(random, differences, scale):
    """Columns for differences with random intervals, and the verdicts of a random alpha."""
    half = scale * random.choice([0.001, 0.05, 0.3], len(differences))
    beyond = np.abs(differences) > half * random.choice([0.7, 1.5])
    small = np.abs(differences) + half < 0.02 * scale
    present = beyond & (np.abs(differences) > 0.02 * scale)
    verdict = np.select([present, small], ["present", "negligible"], "undecided")
    return differences - half, differences + half, verdict


def any_evaluation(result, random):
    intervals = result.tables["intervals"]
    scales = np.where(intervals["metric"].str.ends_with("ranking_score"), 0.8, 0.2)
    values = scales * random.choice([0, 0.1, 0.5, 0.501, 0.7, 1], len(intervals))
    intervals = intervals.with_columns(value=values, low=values - 0.02, high=values + 0.02)
    value = {(m, metric): v for m, metric, v in intervals["method", "metric", "value"].rows()}
    pairs = result.tables["differences"]
    rows = pairs["method", "baseline", "metric"].rows()
    difference = np.array([value[m, metric] - value[b, metric] for m, b, metric in rows])
    low, high, verdict = judged(random, difference, 0.2)
    pairs = pairs.with_columns(
        difference=difference, low=low, high=high, verdict=pl.Series(verdict)
    )
    own = [[], ["hybrid"], ["item-cf"]][random.integers(3)]
    tables = {**result.tables, "intervals": intervals, "differences": pairs}
    return decided(replace(result, tables=tables).noting(own=own), decide_evaluation), value


def test_an_evaluations_headline_follows_from_its_numbers(log):
    real = at.evaluate(log, ["item-cf", "hybrid"], repeats=True, split="random")
    chance, openings = real.tables["counts"]["chance_ndcg"][0], set()
    for seed in range(100):
        result, value = any_evaluation(real, np.random.default_rng(seed))
        headline, *_ = worded = findings(result)
        subjects = result.settings["own"] or ["item-cf", "hybrid"]
        others = {"popularity", "buy-again", "item-cf", "hybrid"} - set(subjects)
        best = max(subjects, key=lambda name: value[name, "ndcg"])
        own, base = value[best, "ndcg"], max(value[name, "ndcg"] for name in others)
        difference = re.search(r"difference of (\S+) \((\S+) to (\S+)\)", headline.answer)
        gain, low, high = (float(each.replace("−", "-")) for each in difference.groups())
        opening = headline.short.partition(":")[0]
        openings.add(opening)
        assert headline.answer.startswith(headline.short) and best in headline.short
        assert gain == pytest.approx(own - base, abs=1e-3) and low <= gain <= high
        assert (opening == "Yes") == (headline.verdict == "present")
        if opening == "Yes":
            assert low >= 0 and own > chance
            assert_size(headline.short, own, base)
        elif "less accurate than" in headline.short and opening == "No":
            assert high <= 0
            assert_size(headline.short, own, base)
        else:
            assert low <= 0 or own <= chance or "present" not in verdicts_of(result, gain)
        if "Over the whole catalogue it is better" in headline.answer:
            assert value[best, "ranking_score"] < 0.5
        guessing = "catalogue it is no better than a guess" in headline.answer
        assert guessing == (value[best, "ranking_score"] >= 0.5)
        assert not any(ADVISING.search(each.answer + each.advice) for each in worded)
    assert openings == {"Yes", "No", "Cannot tell"}


def verdicts_of(result, gain):
    rows = result.tables["differences"].filter(metric="ndcg")
    near = rows.filter((pl.col("difference").abs() - abs(gain)).abs() < 1e-3)["verdict"]
    return set(near) if near.n_unique() == 1 else set()


def assert_size(sentence, own, base):
    if "over 100 times" in sentence:
        assert own >= 100 * base
    elif found := re.search(r"([\d.]+) times as accurate", sentence):
        assert float(found[1]) == pytest.approx(own / base, abs=0.051)
    else:
        size, way = re.search(r"(\d+)% (more|less) accurate", sentence).groups()
        assert {"more": 1, "less": -1}[way] * int(size) == pytest.approx(
            100 * (own / base - 1), abs=1
        )


def any_attribution(result, random):
    def redrawn(table, steps):
        low, high, verdict = judged(random, steps, 0.2)
        return table.with_columns(
            step=steps, step_low=low, step_high=high, verdict=pl.Series(verdict)
        )

    steps = random.choice([-0.03, 0, 0.002, 0.02, 0.1], 4)
    lead = steps.sum()
    ladder = redrawn(result.summary.filter(metric="ndcg"), np.append(0, steps)).with_columns(
        value=0.13 + np.cumsum(np.append(0, steps)),
        share=pl.Series([None, *(steps / lead)] if lead > 0.01 else [None] * 5, dtype=pl.Float64),
    )
    base = random.choice([0.05, 0.13 + lead + 0.001, 0.6], 2)
    low, high, verdict = judged(random, 0.13 + lead - base, 0.2)
    baselines = result.tables["baselines"].filter(metric="ndcg")
    baselines = baselines.with_columns(
        value=0.13 + lead, baseline_value=base, low=low, high=high, verdict=pl.Series(verdict)
    )
    later = result.tables["next_session"].filter(metric="ndcg")
    later = redrawn(later, random.choice([-0.03, 0, 0.03], 1))
    tables = {"baselines": baselines, "next_session": later}
    return decided(replace(result, summary=ladder, tables=tables), decide_attribution)


def test_an_attributions_sentences_follow_from_its_numbers(log):
    real, openings = at.attribute(log, "recency", budget=9, repeats=True), set()
    for seed in range(150):
        result = any_attribution(real, np.random.default_rng(seed))
        headline, session = findings(result)
        rests = headline.answer.partition("Of its lead")[2].partition(". ")[0]
        for row in result.summary[1:].to_dicts():
            cause, clear = CAUSES[row["rung"]], row["verdict"] == "present" and row["share"]
            assert (f"on {cause}" in rests) == bool(clear and row["step_low"] > 0)
            hurts = f"better without {cause}" in headline.answer
            assert hurts == bool(clear and row["step_high"] < 0)
            if f"on {cause}" in rests:
                size = "all" if row["share"] >= 0.995 else f"{row['share']:.0%}"
                assert re.search(f"{size} (rests )?on {cause}", rests)
            else:
                assert f"{cause} (" not in headline.short
        strongest = result.tables["baselines"].sort("baseline_value").row(-1, named=True)
        clear = strongest["verdict"] == "present" and strongest["low"] * strongest["high"] > 0
        assert ("not clearly more or less" in headline.short) != clear
        if clear:
            compared = headline.short.rpartition("It is")[2]
            assert_size(compared, strongest["value"], strongest["baseline_value"])

        later = result.tables["next_session"].row(0, named=True)
        opening, present = session.answer.partition(".")[0], later["verdict"] == "present"
        openings.add(opening)
        assert (opening == "Yes") == (present and later["step_low"] > 0)
        assert (opening == "Yes") == (session.verdict == "present")
        assert (opening == "No, it hurts") == (present and later["step_high"] < 0)
        assert not any(ADVISING.search(each.answer + each.advice) for each in (headline, session))
    assert openings == {"Yes", "No", "No, it hurts", "Cannot tell"}


def test_dependence_names_only_the_methods_that_rewiring_hurts(log):
    real, openings = at.dependence(log, ["popularity", "item-cf"], paper=True), set()
    for seed in range(40):
        random = np.random.default_rng(seed)
        change = random.choice([-0.05, 0, 0.05], 2)
        low, high, verdict = judged(random, change, 0.2)
        summary = real.summary.with_columns(
            change=change, low=low, high=high, verdict=pl.Series(verdict)
        )
        headline = findings(decided(replace(real, summary=summary), decide_dependence))[0]
        hurt = (verdict == "present") & (low > 0)
        opening, _, named = headline.answer.partition(". ")[0].partition(":")
        assert [name in named for name in summary["method"]] == hurt.tolist()
        assert (opening == "Yes") == hurt.any() == (headline.verdict == "present")
        openings.add(opening)
    assert openings == {"Yes", "No", "Cannot tell"}


def test_baselines_alone_do_not_answer_whether_personalising_pays(log):
    result = at.evaluate(log, "popularity", repeats=True, split="random")
    headline, again = findings(result)
    assert headline.answer.startswith("Cannot tell: only popularity and buy-again were scored.")
    assert (headline.verdict, result.decisions["accuracy"].verdict) == ("undecided", "undecided")
    assert again.question.startswith("Does offering users their own items again")
    alone = at.evaluate(log, "popularity", split="random").answers["answer"].item()
    assert alone.startswith("Cannot tell: only popularity was scored. Its NDCG@10 is")
