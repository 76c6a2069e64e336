"""The replay of `evaluate`, against one that is written through `recommend` and `update` alone."""

import json
import sys
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import aftertaste as at
from aftertaste.cli import main
from aftertaste.evaluation import served

START, DAY, HOUR = datetime(2024, 1, 1), timedelta(days=1), timedelta(hours=1)
CUT, TIME = START + 20 * DAY, pl.col("time")


def simulated_shop(users=60, days=23, seed=0):
    """Visits of three events, a minute apart. Two items are new every day, and some users late."""
    random, rows = np.random.default_rng(seed), []
    for user in range(users):
        for day in range(0 if user % 10 else 21, days):
            if random.random() < 0.3:
                time = START + day * DAY + timedelta(seconds=int(random.integers(30_000, 70_000)))
                for step, item in enumerate(random.choice(40 + 2 * day, 3, replace=False)):
                    stars, when = int(random.integers(1, 6)), time + step * HOUR / 60
                    rows.append((user, f"i{item}", stars, when, f"{user}-{day}", f"k{step % 2}"))
    columns = ["user", "item", "rating", "time", "session", "kind"]
    return pl.DataFrame(rows, columns, orient="row").sort("time")


EVENTS = simulated_shop()
EARLY, LATE = EVENTS.filter(TIME < CUT), EVENTS.filter(TIME >= CUT)


def ndcg(listed, chosen):
    discounts = 1 / np.log2(np.arange(10) + 2)
    return discounts[: len(listed)] @ [x in chosen for x in listed] / discounts[: len(chosen)].sum()


def ndcg_over_ties(whole_list, chosen):
    """A list settles ties by lot, so this is its mean over all lots."""
    discount = (pl.col("rank") <= 10) / (pl.col("rank") + 1).log(2)
    shared = whole_list.with_columns(discount=discount.mean().over("score"))
    ideal = 1 / np.log2(np.arange(min(len(chosen), 10)) + 2)
    return shared.filter(pl.col("item").is_in(chosen))["discount"].sum() / ideal.sum()


def literal_replay(model, updates=True):
    """Mean NDCG@10 before each returning user's visit."""
    least, repeats, found, known = (
        model.settings["min_rating"] or 0,
        model.settings["repeats"],
        [],
        CUT,
    )
    liked = EVENTS.filter(pl.col("rating") >= least)
    for day in CUT, CUT + DAY, CUT + 2 * DAY:
        today = TIME.is_between(day, day + DAY, closed="left")
        visits = liked.filter(today).group_by("user").agg("item", TIME.min())
        for user, items, now in visits.rows():
            own = set(liked.filter(now > TIME, user=user)["item"])
            if own and (chosen := set(items) - (set() if repeats else own)):
                new = EVENTS.filter(known <= TIME, now > TIME, user=user)
                lists = model.recommend(
                    99, users=user, histories=new if len(new) else None, now=now
                )
                found.append(ndcg_over_ties(lists, chosen))
        if updates:
            model, known = model.update(EVENTS.filter(today)), day + DAY
    return np.mean(found), len(found)


def row_of(result, method, task="next-visit", updates=True):
    rows = result.tables["replay"].filter(task=task, method=method, updates=updates)
    return rows.row(0, named=True)


@pytest.fixture(autouse=True)
def few_users_do(monkeypatch):
    monkeypatch.setattr("aftertaste.evaluation.replay._FEWEST_MAIN_USERS", 20)


@pytest.fixture(scope="module")
def model():
    return at.train(EARLY, "hybrid")


@pytest.mark.parametrize(
    ("method", "options", "tolerance"),
    [
        ("hybrid", {}, 1e-9),
        ("recency", {"repeats": False, "min_rating": 3}, 1e-9),
        ("decayed-buy-again(5)", {}, 0.02),  # whose lists end with best sellers
        ("auto", {}, 1e-3),
    ],
)
@pytest.mark.usefixtures("every_family")  # or auto would be a best-seller list, full of ties
def test_it_agrees_with_a_literal_replay(method, options, tolerance, monkeypatch):
    monkeypatch.setattr(served, "_BLOCK_EVENTS", 300)
    model = at.train(EARLY, method, **options)
    result = at.evaluate(LATE, {"mine": model})
    for updates in (True, False):
        expected, requests = literal_replay(model, updates)
        row = row_of(result, "mine", updates=updates)
        assert row["requests"] == requests
        assert row["ndcg"] == pytest.approx(expected, rel=tolerance)
    assert result.summary["ndcg"].item() == row_of(result, "mine")["ndcg"]


def test_a_model_that_takes_no_histories_keeps_its_users_scores():
    class Own:
        def fit(self, log):
            self.matrix = log.matrix()

        def score(self, users):
            return self.matrix[users].toarray()

    saved = at.evaluate(LATE, at.train(EARLY, Own))
    whole = at.evaluate(EVENTS, Own, probe_share=len(LATE) / len(EVENTS))
    assert saved.summary["ndcg"].item() == pytest.approx(whole.summary["ndcg"].item())
    assert "for want of score_histories: Own." in whole.notes[-1]


def test_a_method_on_the_whole_log_scores_as_its_trained_model_does(model):
    whole = at.evaluate(EVENTS, "hybrid", probe_share=len(LATE) / len(EVENTS))
    assert whole.settings["split"] == "replay" and whole.settings["repeats"]
    saved = at.evaluate(LATE, model)
    for task in "next-visit", "within-visit", "new-visitor":
        assert row_of(whole, "hybrid", task) == pytest.approx(row_of(saved, "hybrid", task))
    assert whole.summary.columns == at.evaluate(EVENTS, "hybrid", split="random").summary.columns
    assert whole.answers["question"].to_list() == ["accuracy", "updates"]
    assert "within a visit" in repr(whole)


def test_no_method_sees_the_future():
    """Everybody chooses each day's items, on that day alone."""
    rows = [
        (user, f"{day}-{step}", START + day * DAY + step * HOUR * 2 + timedelta(seconds=user))
        for user in range(40)
        for day in range(10)
        for step in range(2)
    ]
    events, latest = pl.DataFrame(rows, ["user", "item", "time"], orient="row"), []

    class Spy:
        def fit(self, log):
            latest.append(log.to_frame()["time"].max().replace(tzinfo=None))

        def score(self, users):
            raise AssertionError

        def score_histories(self, histories, users):
            latest.append(histories.to_frame()["time"].max().replace(tzinfo=None))
            return np.tile(np.arange(histories.n_items), (len(users), 1))

    methods = ["auto", "ease", "hybrid", Spy]
    result = at.evaluate(events, methods, probe_share=0.3, repeats=True)
    assert result.tables["replay"]["hit_rate"].to_list() == [0] * len(result.tables["replay"])
    assert result.summary["ranking_score"].to_list() == [1] * 4
    assert max(latest) < START + 7 * DAY
    assert "Trained once, as an update would be a whole training: ease and Spy." in result.notes


def test_other_users_events_count_only_after_an_update():
    """No update follows the last day, so what others choose then cannot matter."""
    last = (TIME >= CUT + 2 * DAY) & (pl.col("user") >= 30)
    changed = EVENTS.with_columns(item=pl.when(last).then(pl.lit("i0")).otherwise("item"))
    share, methods = len(LATE) / len(EVENTS), ["auto", "hybrid"]
    one, other = (
        at.evaluate(x, methods, probe_share=share).tables["by_user"].filter(pl.col("user") < 30)
        for x in (EVENTS, changed)
    )
    assert one.equals(other)


def test_users_are_the_units_of_intervals(model):
    result = at.evaluate(LATE, model, k=[10, 5], by="kind")
    row, users = row_of(result, "hybrid"), result.tables["by_user"].filter(method="hybrid")
    assert len(users) == row["users"] < row["requests"]
    assert result.summary["segment"].to_list() == ["all", "k0", "k1"]
    assert result.tables["counts"]["scored_users"].item() == row["users"]


def test_a_segment_of_items_scores_as_that_target_does():
    aisles = pl.DataFrame({"item": [f"i{n}" for n in range(90)], "aisle": ["a", "b"] * 45})
    log = at.read(EVENTS, attributes=aisles)
    model = at.train(
        log.take(log.time < np.datetime64(CUT, "ns").astype(np.int64)), "hybrid", min_rating=2
    )
    both = at.evaluate(LATE, model, by="aisle").summary.filter(segment="a")
    alone = at.evaluate(LATE, model, target="aisle=a").summary
    assert both["ranking_score", "ndcg"].row(0) == pytest.approx(
        alone["ranking_score", "ndcg"].row(0)
    )


def test_updates_are_bounded_and_the_result_says_how(tmp_path):
    result = at.evaluate(simulated_shop(25, 100), "popularity", probe_share=0.7)
    assert result.settings["days_between_updates"] == 3 and result.settings["updates"] <= 30
    assert repr(at.load(result.save(tmp_path / "a.aftertaste"))) == repr(result)
    assert "updated every 3 days" in result.save(tmp_path / "a.html").read_text(encoding="utf-8")


def test_the_default_split():
    def split(log, **options):
        return at.evaluate(log, "popularity", **options).settings["split"]

    assert split(EVENTS, paper=True) == split(EVENTS, splits=2) == "random"
    assert split(EVENTS.drop("time")) == "random"
    few = at.evaluate(EVENTS.filter(pl.col("user") < 9), "popularity")
    assert not few.settings["repeats"] and few.notes[0].endswith("So the split is random.")
    with pytest.raises(at.Unsupported, match="20 users"):
        split(EVENTS.filter(pl.col("user") < 9), split="replay")
    with pytest.raises(at.Unsupported, match="real times"):
        split(EVENTS.drop("time"), split="replay")
    with pytest.raises(at.Unsupported, match="cannot be replayed"):
        at.attribute(EVENTS, "hybrid", split="replay")
    assert at.train(EARLY, "hybrid", split="replay").settings == at.train(EARLY, "hybrid").settings


def test_where_nobody_returns_the_main_task_is_within_a_visit():
    sessions = EVENTS.drop("user").rename({"session": "user"})
    result = at.evaluate(sessions, "hybrid")
    assert result.settings["task"] == "within-visit"
    assert set(result.tables["replay"]["task"]) == {"within-visit", "new-visitor"}
    model = at.train(sessions.filter(TIME < CUT), "hybrid")
    assert at.evaluate(sessions.filter(TIME >= CUT), model).settings["task"] == "within-visit"


def test_saved_models_on_the_command_line(model, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {"user": "who", "item": "what"}
    for name, events in {"new": EARLY, "old": EARLY.filter(TIME < CUT - 15 * DAY)}.items():
        log = at.read(events.rename(names), user="who", item="what")
        at.train(log, "hybrid", repeats=True).save(f"{name}.model")
    pl.concat([EARLY.tail(7), LATE]).rename(names).write_csv("later.csv")
    line = "aftertaste evaluate later.csv --method old.model --method new.model --json"
    monkeypatch.setattr(sys, "argv", line.split())
    with pytest.raises(SystemExit):
        main()
    printed = json.loads(capsys.readouterr().out)
    old, new = printed["summary"]
    assert (old["method"], new["method"]) == ("old.model", "new.model")
    assert new["ndcg"] == pytest.approx(at.evaluate(LATE, model).summary["ndcg"].item())
    assert "Rows left out of the test: 7 (known to the model)." in printed["notes"]


def test_an_older_model_has_caught_up_after_one_update(model):
    old = at.train(EARLY.filter(TIME < CUT - 15 * DAY), "hybrid", repeats=True)
    later = pl.concat(
        [LATE.head(1).with_columns(user=pl.lit(99, pl.Int64)), LATE.filter(TIME > CUT + DAY)]
    )
    summary = at.evaluate(later, {"old": old, "new": model}).summary
    assert summary["ndcg"][0] == pytest.approx(summary["ndcg"][1])


def test_a_model_without_times_is_scored_as_on_a_given_test():
    early, late = EARLY["user", "item"], LATE["user", "item"].filter(pl.col("user") % 10 > 0)
    late = late.filter(pl.col("item").is_in(early["item"].implode()))
    found = at.evaluate(late, at.train(early, "hybrid", repeats=False))
    expected = at.evaluate(early, "hybrid", test=late)
    assert found.summary.drop("method").row(0) == pytest.approx(
        expected.summary.drop("method").row(0)
    )


def test_what_cannot_be_scored_is_refused(model, tmp_path):
    other = at.train(simulated_shop(seed=1).filter(TIME < CUT), "hybrid")
    for events, methods, options, words in (
        (EVENTS, model, {}, "already"),
        (LATE, model.save(tmp_path / "open.model", anonymous=True), {}, "without its users"),
        (LATE, model, {"split": "random"}, "leave out `test` and `split`"),
        (LATE, model, {"min_rating": 4}, "trained already"),
        (LATE, [model, other], {}, "other events"),
        (LATE.drop("user", "session"), model, {}, "name no user"),
    ):
        with pytest.raises(at.InputError, match=words):
            at.evaluate(events, methods, **options)


def lists_of_visits(shift):
    """Each later visit's own items, dated so long after its start."""
    return LATE.select(
        "user", "item", rank=pl.int_range(pl.len()).over("session"),
        time=TIME.min().over("session") + shift,
    )  # fmt: skip


def test_a_request_gets_the_latest_list_from_at_or_before_its_time(tmp_path):
    first = pl.DataFrame({"user": [1], "item": ["i0"], "rank": [0], "time": [CUT]})
    systems = {"in time": lists_of_visits(0 * HOUR), "late": lists_of_visits(HOUR)}
    systems = {name: pl.concat([each.reverse(), first]) for name, each in systems.items()}
    systems["in time"].write_csv(tmp_path / "lists.csv")
    result = at.evaluate(EVENTS, lists=systems | {"file": tmp_path / "lists.csv"}, k=3)
    in_time, late, file = result.summary["ndcg"]
    assert in_time == file == pytest.approx(1) and late < 0.1
    assert result.settings["cut"].startswith("2024-01-21T00:00")
    assert [note[:20] for note in result.notes if "no list yet" in note] == ["late: Requests whose"]
    with pytest.raises(at.InputError, match="only a replay"):
        at.evaluate(EARLY, test=LATE, lists=systems["late"], k=3)
