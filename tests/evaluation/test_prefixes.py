"""`--split every-prefix`, against a loop over `recommend`."""

import numpy as np
import polars as pl
import pytest

import aftertaste as at
from aftertaste.evaluation.metrics import Ranks
from aftertaste.recommenders.auto.validation import validation_holdouts


def simulated_sessions(count, seed):
    """Each step goes one to three items on, or back to the session's first."""
    random, sessions = np.random.default_rng(seed), []
    for _ in range(count):
        items = [int(random.integers(150))]
        for _ in range(random.integers(1, 5)):
            step = (items[-1] + int(random.integers(1, 4))) % 150
            items.append(items[0] if random.random() < 0.2 else step)
        sessions.append(items)
    return sessions


def as_table(sessions):
    rows = [(name, x, step) for name, items in enumerate(sessions) for step, x in enumerate(items)]
    return pl.DataFrame(rows, ["session", "item", "step"], orient="row")


TRAIN, TEST = simulated_sessions(1500, 0), simulated_sessions(100, 1)
LOG = at.read(as_table(TRAIN), time="step")
PREFIXES = [(items[:stop], items[stop]) for items in TEST for stop in range(1, len(items))]


def evaluated(test, method="recency", log=LOG, **options):
    return at.evaluate(log, [method], test=test, split="every-prefix", k=3, **options)


@pytest.mark.parametrize("repeats", [True, False])
def test_it_agrees_with_lists_for_each_prefix(repeats):
    asked = [(prefix, target) for prefix, target in PREFIXES if repeats or target not in prefix]
    lists = at.train(LOG, "recency", repeats=repeats).recommend(3, histories=[x for x, _ in asked])
    targets = pl.DataFrame({"user": range(len(asked)), "item": [x for _, x in asked]})
    ranks = lists.cast({"user": pl.Int64}).join(targets, on=["user", "item"])["rank"]
    result = evaluated(as_table(TEST), repeats=repeats)
    assert result.tables["counts"]["probe_links"].item() == len(asked)
    assert result.summary["hit_rate"].item() == pytest.approx(len(ranks) / len(asked))
    assert result.summary["mrr"].item() == pytest.approx((1 / ranks).sum() / len(asked))
    assert len(ranks) > 0.3 * len(asked)


@pytest.mark.parametrize("split", [None, "leave-last-out"])
def test_auto_learns_on_whole_sessions_unless_the_last_event_is_its_task(split, monkeypatch):
    found = []

    def record(*arguments, **options):
        found.append(validation_holdouts(*arguments, **options))
        return found[-1]

    monkeypatch.setattr("aftertaste.recommenders.auto.model.validation_holdouts", record)
    at.train(LOG, split=split)
    holdout = found[0]["next-item"]
    assert (holdout.training.lengths[holdout.users].max() == 1) == (split is None)


@pytest.mark.parametrize("spell", [lambda items: " ".join(map(str, items)), str])
def test_a_file_of_prefixes_gives_what_their_sessions_do(spell, tmp_path):
    rows = [(spell(prefix), target) for prefix, target in PREFIXES]
    path = tmp_path / "test.tsv"
    pl.DataFrame(rows, ["prefix", "target"], orient="row").write_csv(path, separator="\t")
    found, expected = (evaluated(x).summary["mrr", "ndcg"].row(0) for x in (path, as_table(TEST)))
    assert found == pytest.approx(expected)
    with pytest.raises(at.InputError, match="holds prefixes of sessions"):
        at.evaluate(LOG, ["recency"], test=path)


def test_without_a_test_the_last_sessions_are_held_out():
    events = as_table(TRAIN).with_columns(time=10**9 + 3600 * pl.col("session") + pl.col("step"))
    result = evaluated(None, log=at.read(events.drop("step")))
    counts = result.tables["counts"].row(0, named=True)
    assert counts["probe_links"] == sum(len(items) - 1 for items in TRAIN[1350:])
    assert counts["training_links"] == sum(len(set(items)) for items in TRAIN[:1350])
    assert result.settings["repeats"] and "each step of the held-out" in " ".join(
        str(result).split()
    )


@pytest.mark.parametrize(
    ("test", "message"),
    [
        (pl.DataFrame({"prefix": ["1 2", "3"], "target": [4, None]}), "Row 2 of .test. has no"),
        (pl.DataFrame({"prefix": ["a b"], "target": ["c"]}), "no item in common"),
        (as_table([[1], [2]]), "two events or more"),
    ],
)
def test_a_bad_test_is_refused(test, message):
    with pytest.raises(at.InputError, match=message):
        evaluated(test)


def test_reciprocal_ranks_are_expected_over_ties():
    greater, tied = np.array([0, 1, 2, 5]), np.array([1, 3, 1, 2])
    ranks = Ranks(np.arange(4), np.arange(4), greater, tied, np.full(4, 9))
    assert ranks.reciprocal_rank(3).value == pytest.approx([1, (1 / 2 + 1 / 3) / 3, 1 / 3, 0])
