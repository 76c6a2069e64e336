import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import aftertaste as at
from aftertaste.cli.commands import app
from aftertaste.evaluation import evaluator
from aftertaste.evaluation.named_methods import resolve_all
from aftertaste.evaluation.sampling import Sampling
from aftertaste.holdout.splits import Rule, in_history_order, split_log
from benchmarks.mechanisms import MECHANISMS
from tests.evaluation.cases import Constant, pairs_of
from tests.logs import make_log
from tests.naive import metrics as naive

FIVE = ["popularity", "item-cf", "mass-diffusion", "heat-conduction", "hybrid(0.16)"]


@pytest.fixture(scope="module")
def log():
    return at.planted(users=300, items=400, events=6000, taste=0.6)


@pytest.fixture(scope="module")
def published(data):
    train, test = (data / "ml-100k" / f"published-split-{part}.tsv" for part in ("train", "test"))
    return at.read(train), at.read(test)


def test_reference_values_on_random_splits(ml100k):
    real = at.evaluate(ml100k, FIVE, paper=True, splits=4).summary["ranking_score"]
    assert real.to_list() == pytest.approx([0.139, 0.121, 0.106, 0.151, 0.084], abs=0.003)


def test_reference_values_after_rewiring(ml100k):
    rewired = at.rewire(ml100k, paper=True)
    scores = at.evaluate(rewired, FIVE, splits=4).summary["ranking_score"].to_list()
    assert scores.pop(3) == pytest.approx(0.33, abs=0.008)  # given to two decimals, ± 0.003
    assert scores == pytest.approx([0.139, 0.140, 0.139, 0.143], abs=0.003)


def test_reference_values_on_the_published_split(published):
    expected = {
        "popularity": 0.15298, "item-cf": 0.13293, "mass-diffusion": 0.11695,
        "heat-conduction": 0.13756, "hybrid(0.14)": 0.09165,
        "biased-heat-conduction(0.87)": 0.09335,
        "preferential-diffusion(-0.85)": 0.08890, "balanced-diffusion(0.79)": 0.08702,
    }  # fmt: skip
    summary = at.evaluate(published[0], list(expected), test=published[1], k=20).summary
    assert dict(summary["method", "ranking_score"].rows()) == pytest.approx(expected, abs=1e-5)
    # Nie et al., Physica A 421 (2015), table 2.
    nie = summary[4:]
    assert nie["personalisation"].to_list() == pytest.approx(
        [0.902, 0.898, 0.901, 0.916], abs=0.003
    )
    assert nie["novelty"].to_list() == pytest.approx([2.65, 2.65, 2.47, 2.73], abs=0.03)


def test_a_case_worked_by_hand():
    train = make_log("aabbc", "xyxzx")
    result = at.evaluate(train, "popularity", test=make_log("acda", "zwxx"), k=1)
    # a: z beats w. c: w comes after y and z. The stranger d: x is first of four.
    row = result.summary.row(0, named=True)
    assert row["ranking_score"] == pytest.approx((1 / 2 + 3 / 3 + 1 / 4) / 3)
    assert row["niche_ranking_score"] == pytest.approx((1 / 2 + 1 / 4) / 2)
    assert row["precision"] == row["ndcg"] == pytest.approx(2 / 3)
    counts = result.tables["counts"]["unseen_user_links", "unseen_item_links", "held_out_repeats"]
    assert counts.row(0) == (1, 1, 1)


def test_a_constant_scorer_gets_what_chance_gives(log):
    row = at.evaluate(log, {"flat": Constant}, split="random").summary.row(0, named=True)
    assert row["method"] == "flat"
    assert row["ranking_score"] == pytest.approx(0.5, abs=0.002)
    assert row["recall"] == pytest.approx(10 / 380, rel=0.05)


def test_planted_taste_is_found_and_rewired_taste_is_not(log):
    def gain(each):
        differences = at.evaluate(each, "mass-diffusion", splits=3).tables["differences"]
        return differences.filter(metric="ranking_score").row(0, named=True)

    real = gain(log)
    assert (real["baseline"], real["verdict"]) == ("popularity", "present")
    assert real["high"] < -0.05
    assert gain(at.rewire(log))["difference"] > 0


def test_repeated_splits_differ_and_give_their_own_interval(log):
    tables = at.evaluate(log, "hybrid", splits=3).tables
    each = tables["splits"].filter(method="hybrid")["ranking_score"]
    row = tables["intervals"].filter(method="hybrid", metric="ranking_score").row(0, named=True)
    assert each.n_unique() == 3
    assert row["split_high"] - each.mean() == pytest.approx(4.3027 * each.std() / 3**0.5, rel=1e-3)
    for name in ("by_item_degree", "by_user_activity"):
        bins = tables[name].filter(method="hybrid")
        assert np.average(bins["ranking_score"], weights=bins["count"]) == pytest.approx(
            row["value"]
        )


def test_a_split_that_cannot_vary_runs_once(log):
    result = at.evaluate(log, "popularity", split="leave-last-session-out", splits=5)
    assert result.settings["splits"] == 1
    assert "ran once" in result.notes[0]


def test_each_rolling_fold_is_predicted_from_all_that_came_before(log):
    result = at.evaluate(log, "hybrid", split="global-time", splits=3)
    by_time = np.argsort(log.time)
    for fold, start in enumerate((4200, 4800, 5400)):
        train, test = log.take(by_time[:start]), log.take(by_time[start : start + 600])
        expected = at.evaluate(train, "hybrid", test=test).summary["ranking_score", "ndcg"].row(0)
        found = result.tables["splits"].filter(method="hybrid")["ranking_score", "ndcg"].row(fold)
        assert found == pytest.approx(expected)


def test_several_list_lengths_score_as_each_does_alone(log):
    both = at.evaluate(log, "hybrid", k=[5, 20], split="random").summary
    for k in (5, 20):
        alone = at.evaluate(log, "hybrid", k=k, split="random").summary
        for metric in ("ndcg", "precision", "recall", "hit_rate"):
            assert both[f"{metric}@{k}"][0] == alone[metric][0]
        assert (both["ndcg", "coverage"].row(0) == alone["ndcg", "coverage"].row(0)) == (k == 5)


def test_each_users_metrics_come_under_the_callers_own_id():
    train = pl.DataFrame({"user": [10, 10, 20, 20, 30], "item": [1, 2, 1, 3, 1]})
    test = pl.DataFrame({"user": [10.0, 30.0, 30.0, None], "item": [3, 4, 2, 1]})
    result = at.evaluate(train, "popularity", test=test, k=2)
    assert result.notes[0].startswith("Rows left out of the test: 1 ")
    rows = result.tables["by_user"]
    assert rows["user", "training_links", "probe_links", "recall"].rows() == [
        (10, 2, 1, 1.0), (30, 1, 2, 0.5),
    ]  # fmt: skip
    assert rows["ranking_score"].to_list() == pytest.approx([1 / 2, (1.5 / 3 + 3 / 3) / 2])


@pytest.mark.parametrize(
    "flags", ["--k-core 8", "--until 1600600000", "--max-events 9", "--where shop=a"]
)
def test_the_logs_filters_never_touch_a_test_file(flags, tmp_path):
    random, rows = np.random.default_rng(0), []
    for user in range(60):
        items = random.choice(20, 12, replace=False)[user % 2 :]
        rows += [(user, i, 1_600_000_000 + 86_400 * n, "ab"[n % 2]) for n, i in enumerate(items)]
    events = pl.DataFrame(rows, ["user", "item", "time", "shop"], orient="row")
    last = pl.int_range(pl.len(), 0, -1).over("user") <= 2
    events.filter(~last).write_csv(tmp_path / "train.csv")
    test = events.filter(last).drop("shop").cast({"user": pl.Float64})
    test.write_csv(tmp_path / "test.csv")
    files = [str(tmp_path / name) for name in ("train.csv", "test.csv", "out.aftertaste")]
    command = ["evaluate", files[0], "--test", files[1], "-o", files[2], "-k", "3,5"]
    assert CliRunner().invoke(app, [*command, *flags.split()]).exit_code == 0
    result = at.load(files[2])
    assert result.tables["counts"]["probe_links"][0] == 120
    assert result.settings["cutoffs"] == [3, 5]


def test_a_target_on_items_ranks_those_items_alone(log):
    aisle = np.arange(log.n_items) % 4
    log = replace(log, item_attributes=pl.DataFrame({"aisle": aisle}))
    result = at.evaluate(log, ["hybrid", Constant], target="aisle=1", split="random")
    split = split_log(log, Rule(target="aisle=1"))
    model = resolve_all("hybrid")[0].build()
    model.fit(split.train)
    scores, places = model.score(np.arange(log.n_users, dtype=np.int32)), []
    for user, item in pairs_of(split.probe):
        ranked = scores[user, (aisle == 1) & (split.train.matrix()[[user]].toarray()[0] == 0)]
        above, tied = (ranked > scores[user, item]).sum(), (ranked == scores[user, item]).sum()
        places.append((above + (tied + 1) / 2) / len(ranked))
    assert result.summary["ranking_score"][0] == pytest.approx(np.mean(places), abs=1e-4)
    assert result.summary["ndcg"][1] == pytest.approx(result.tables["counts"]["chance_ndcg"][0])


def test_a_model_is_told_its_task_and_keeps_its_ratings(log):
    seen = []

    class Rated(Constant):
        uses_order = False

        def set_task(self, task):
            seen.append((task.split, task.repeats, task.ties, task.k))

        def fit(self, log):
            super().fit(log)
            seen.append(log.rating is not None)

    at.evaluate(log, Rated, repeats=True, ties="file", k=3, split="random")
    assert seen[-2:] == [("random", True, "file", 3), True]


def test_the_leak_of_tied_times_is_measured_where_it_is_and_nowhere_else(log):
    leaky = MECHANISMS["ties-in-one-order"].log(events=20_000, seed=1)
    result = at.evaluate(leaky, "popularity", split="random")
    leak = result.tables["tie_leak"].row(0, named=True)
    for ties in ("file", "random"):
        ordered = in_history_order(leaky, ties)
        expected = naive.next_item_ndcg(ordered.user.tolist(), ordered.item.tolist(), 10)
        assert leak[f"{ties}_ndcg"] == pytest.approx(expected)
    assert leak["added"] == pytest.approx(leak["file_ndcg"] - leak["random_ndcg"])
    assert result.answers.filter(question="leak")["verdict"].to_list() == ["caution"]
    baskets = replace(result, log={**result.log, "roles": {"session": "basket"}})
    assert "leak" not in baskets.answers["question"]
    assert (
        "tie_leak" not in at.evaluate(in_history_order(leaky), "popularity", split="random").tables
    )


def test_buy_again_wins_where_users_return():
    log = at.planted(users=200, items=300, events=6000, returns=0.6)
    recall = dict(at.evaluate(log, repeats=True, split="random").summary["method", "recall"].rows())
    assert recall["buy-again"] > 3 * recall["popularity"]
    assert any("--repeats" in note for note in at.evaluate(log, split="leave-last-out").notes)


def test_a_sample_is_as_precise_as_stated_and_covers_the_exact_value(monkeypatch):
    log = at.planted(users=6000, items=300, events=40_000)
    monkeypatch.setattr(evaluator, "_SAMPLING", Sampling(precision=0.012, affordable=0))
    covered = 0
    for seed in range(10):
        whole = at.evaluate(log, "popularity", seed=seed, split="random").summary
        result = at.evaluate(log, "popularity", exact=False, seed=seed, split="random")
        low, high = result.summary["ranking_score_low", "ranking_score_high"].row(0)
        covered += low <= whole["ranking_score"][0] <= high
        assert (high - low) / 2 == pytest.approx(0.012, rel=0.15)
        assert 1000 < result.tables["counts"]["scored_users"][0] < 2000
        assert "seeded sample" in result.notes[0]
    assert covered >= 9


def test_threads_change_nothing_and_settings_are_plain(log):
    one, two = (at.evaluate(log, split="leave-last-out", jobs=jobs) for jobs in (1, 2))
    assert all(one.tables[name].equals(two.tables[name]) for name in one.tables)
    assert json.loads(json.dumps(one.settings)) == one.settings
    assert not any(one.summary.select(pl.col(pl.Float64).is_nan().any()).row(0))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": []}, "no method"),
        ({"methods": ["hybrid", "hybrid"]}, "twice"),
        ({"k": 0}, "`k`"),
        ({"k": [5, 0]}, "`k`"),
        ({"k": []}, "`k`"),
        ({"split": "global-time", "splits": 10}, "nothing to train on"),
        ({"lists": {"ours": pl.DataFrame({"user": ["u1"], "item": ["i1"]})}}, "came after"),
        ({"splits": 0}, "`splits"),
        ({"test": make_log("a", "x"), "split": "global-time"}, "`test"),
        ({"min_rating": 9}, "`min_rating"),
    ],
)
def test_bad_options_are_refused(log, options, message):
    with pytest.raises(at.InputError, match=message):
        at.evaluate(log, **options)
