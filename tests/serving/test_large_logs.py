"""Training on every event of a log in parts, and writing every user's list."""

import re

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import aftertaste as at
from aftertaste.reading import regrouping
from aftertaste.recommenders.operators.merging import add_pairs
from aftertaste.recommenders.operators.sparse import SparseOperator, row_widths
from aftertaste.runtime.arrays import starts_of
from aftertaste.serving import streaming
from benchmarks.clusters import local_cluster

EVENTS = at.planted(users=400, items=300, events=12_000, taste=0.4, order=0.5, seed=3).to_frame()
LAST = pl.col("time") == pl.col("time").max().over("user")
NOW = "2100-01-01"


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(regrouping, "_MOST_ROWS", 3000)
    monkeypatch.setattr(streaming, "_BLOCK_EVENTS", 1000)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("events")
    for day, rows in enumerate(EVENTS.remove(LAST).sort("time").iter_slices(4000)):
        rows.write_parquet(folder / f"day-{day}.parquet")
    return folder


@pytest.fixture(scope="module")
def model(folder):
    """It knows half of the users."""
    events = at.read(folder).to_frame()
    return at.train(events.filter(pl.col("user").str.tail(1) < "5"))


def operator_of(matrix):
    rows, items = np.nonzero(matrix[..., 0])
    starts = starts_of(np.bincount(rows, minlength=len(matrix)))
    return SparseOperator(starts, items.astype(np.int32), matrix[rows, items], np.array([1]))


@given(st.integers(0, 1000), st.integers(1, 70), st.sampled_from([0, 2000, 1e6]))
def test_added_pairs_are_the_strongest_of_the_dense_sum(seed, n_items, entries):
    random = np.random.default_rng(seed)
    both = random.random((2, n_items, n_items, 2), np.float32) + np.float32(0.1)
    both *= random.random((2, n_items, n_items, 1)) < random.random((2, n_items, 1, 1))
    priority = random.random(n_items, np.float32) + np.float32(0.1)
    added = add_pairs(*map(operator_of, both), priority, entries)
    widths = row_widths(np.count_nonzero(both[..., 0], axis=(0, 2)).clip(0, n_items), entries)
    for row, sums in enumerate(both.sum(axis=0)):
        kept = slice(*added.indptr[row : row + 2])
        strengths = sums[:, 0] * priority
        strongest = np.sort(strengths[strengths > 0])[::-1][: widths[row]]
        assert strengths[added.items[kept]] == pytest.approx(strongest, rel=1 / 16)  # one grade
        assert added.values[kept] == pytest.approx(sums[added.items[kept]])


def from_a_sample(folder, monkeypatch, **run):
    monkeypatch.setattr("aftertaste.reading.parts.OnDisk.capacity", lambda *_: 1500)
    return at.train(at.scan(folder, in_parts=True), split="leave-last-out", **run)


def hit_rate(model, folder):
    lists = model.recommend(5, histories=folder)
    return len(lists.join(EVENTS.filter(LAST), on=["user", "item"])) / EVENTS["user"].n_unique()


def test_counting_every_event_beats_the_sample_and_survives_saving(folder, monkeypatch, tmp_path):
    counted = from_a_sample(folder, monkeypatch)
    assert "counted every event" in counted.describe().notes[0]
    loaded = at.load_model(counted.save(tmp_path / "shop.model"))
    assert_frame_equal(*(each.recommend(histories=folder) for each in (counted, loaded)))
    monkeypatch.setattr("aftertaste.recommenders.auto.model.Auto.count_all", lambda *_: None)
    assert hit_rate(counted, folder) > 1.1 * hit_rate(from_a_sample(folder, monkeypatch), folder)


def test_a_refusals_estimate_is_enough(folder):
    with pytest.raises(at.InputError, match="needs about") as refusal:
        at.train(folder, memory_limit="10MB")
    enough = re.search(r"about ([\d.]+ [MG]B)", str(refusal.value))[1]
    assert len(at.train(folder, memory_limit=enough).recommend(1, histories=folder)) == 400


@pytest.mark.parametrize("in_parts", [False, True])
def test_written_lists_are_those_of_recommend(model, folder, tmp_path, in_parts):
    rules = {"now": NOW, "explain": True, "exclude": EVENTS["item"][:3].to_list()}
    path = tmp_path / "lists.parquet"
    counts = model.write_lists(path, at.scan(folder, in_parts=in_parts), 4, **rules).summary
    expected = model.recommend(4, histories=folder, **rules)
    assert_frame_equal(pl.read_parquet(path), expected, check_row_order=False, rel_tol=1e-4)
    assert counts["users", "rows"].row(0) == (400, 1600)
    assert list(tmp_path.iterdir()) == [path]


def test_a_part_of_strangers_gets_best_sellers(model, folder, tmp_path, monkeypatch):
    monkeypatch.setattr(streaming, "_BLOCK_EVENTS", 1)
    events = at.read(folder).to_frame().head(20)
    strange = events.head(1).with_columns(user=pl.lit("new"), item=pl.lit("new"))
    counts = model.write_lists(tmp_path / "a.parquet", pl.concat([events, strange]), 2).summary
    assert counts["unknown"].item() >= 1
    lists = pl.read_parquet(tmp_path / "a.parquet")
    assert lists.filter(user="new")["source"].to_list() == ["popular"] * 2


def test_histories_of_another_shop_are_refused(model, tmp_path):
    strange = EVENTS.with_columns(user="x" + pl.col("user"), item="x" + pl.col("item"))
    with pytest.raises(at.InputError, match="knows no user and no item"):
        model.write_lists(tmp_path / "a.parquet", strange)
    assert not list(tmp_path.iterdir())


def test_the_command_resumes_from_its_checkpoint(model, folder, shell, tmp_path):
    model.save(tmp_path / "shop.model")
    line = f"aftertaste recommend shop.model --histories {folder} --in-parts --now {NOW}"
    for number, is_reused in enumerate([False, True]):
        status, out, err = shell(f"{line} --checkpoint kept -o {number}.parquet")
        assert not status, err
        assert "Lists for 400 users" in out
        assert ("reused 0 of" not in err) == is_reused
    assert_frame_equal(pl.read_parquet("0.parquet"), pl.read_parquet("1.parquet"))


def test_workers_give_the_same_model_and_lists(folder, monkeypatch, tmp_path):
    with local_cluster(2) as cluster:
        for name, run in {"a": {"scheduler": cluster.scheduler_address}, "b": {"jobs": 1}}.items():
            trained, parts = (
                from_a_sample(folder, monkeypatch, **run),
                at.scan(folder, in_parts=True),
            )
            trained.write_lists(tmp_path / f"{name}.parquet", parts, **run)
    assert_frame_equal(*(pl.read_parquet(tmp_path / f"{name}.parquet") for name in "ab"))
