import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import aftertaste as at

OPTIONS = {"replicates": 2, "k": 5}


class Bestsellers:
    """Breaks ties by item number, so that a list says all there is to say."""

    def fit(self, log):
        self.scores = log.links.item_degrees - np.arange(log.n_items) / log.n_items

    def score(self, users):
        return np.tile(self.scores, (len(users), 1))


def outside_lists(train_file):
    """The same model in another stack."""
    train = at.read(train_file).to_frame()["user", "item"]
    number = pl.col("item").str.slice(1).cast(int)
    scores = train.group_by("item").len().select("item", score=pl.col("len") - number / 1000)
    candidates = train.select("user").unique().join(scores, how="cross")
    unseen = candidates.join(train, on=["user", "item"], how="anti")
    return unseen.filter(pl.col("score").rank(descending=True).over("user") <= 8)


@pytest.fixture(scope="module")
def log():
    return at.planted(users=80, items=60, events=1200, shortest=3, taste=0.5)


@pytest.fixture(scope="module")
def answered(log, tmp_path_factory):
    path = tmp_path_factory.mktemp("exchange") / "logs"
    for run in at.attribute(log, write_logs=path, **OPTIONS).summary.to_dicts():
        outside_lists(path / run["train"]).write_csv(path / run["lists"])
    return path


@pytest.fixture
def folder(answered, tmp_path):
    return shutil.copytree(answered, tmp_path / "logs")


def test_lists_from_outside_score_as_the_same_model_does_inside(log, answered):
    outside = at.attribute(log, score_lists=answered, **OPTIONS)
    inside = at.attribute(log, Bestsellers, **OPTIONS)
    for listed, trained in (
        (outside.summary, inside.summary),
        (outside.tables["next_session"], inside.tables["next_session"]),
    ):
        expected = trained.filter(metric="ndcg")
        assert listed["rung"].equals(expected["rung"])
        assert listed["value"].to_list() == pytest.approx(expected["value"].to_list())
    assert "ranking_score" in outside.skipped


def test_no_written_probe_pair_is_in_its_training_file(answered):
    manifest = json.loads((answered / "manifest.json").read_text())
    assert (manifest["format_version"], len(manifest["runs"])) == (2, 9 + 7)
    for run in manifest["runs"]:
        train, probe = (pl.read_csv(answered / run[part]) for part in ("train", "probe"))
        assert len(probe) and probe.join(train, on=["user", "item"]).is_empty()


def test_a_model_that_ignores_order_may_skip_the_shuffled_runs(log, folder):
    for file in folder.glob("*/*shuffled*/lists.csv"):
        file.unlink()
    result = at.attribute(log, score_lists=folder, **OPTIONS)
    assert "order" in result.skipped and result.summary["rung"][-1] == "taste"


def test_users_without_a_list_are_counted(log, folder):
    file = folder / "main" / "real" / "lists.csv"
    pl.read_csv(file).filter(~pl.col("user").is_in(["u1", "u2"])).write_csv(file)
    assert "Up to 2 users" in at.attribute(log, score_lists=folder, **OPTIONS).notes[0]


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("main/real/lists.csv", None, "is missing"),
        ("main/real/lists.csv", "", "holds no"),
        ("main/real/lists.csv", "user,item\n", "no list"),
        ("main/real/lists.csv", "user,b\nu1,i1\n", "columns user and item"),
        ("main/real/lists.csv", "user,item\nu1,7\n", "does not have"),
        ("main/real/lists.csv", "user,item\nu1,i1\nu1,i1\n", "twice"),
        ("main/real/lists.csv", "user,item,score\nu1,i1,NaN\n", "Give every row a number"),
        ("main/real/lists.csv", "User,Item, Score\nu1,i1,NaN\n", "Give every row a number"),
        ("manifest.json", None, "no readable"),
        ("manifest.json", "[]", "no readable"),
    ],
)
def test_broken_files_are_refused(log, folder, file, text, message):
    (folder / file).unlink()
    if text is not None:
        (folder / file).write_text(text)
    with pytest.raises(at.InputError, match=message):
        at.attribute(log, score_lists=folder, **OPTIONS)


def test_lists_of_another_run_log_or_setting_are_refused(log, folder):
    with pytest.raises(at.InputError, match="seed = 0"):
        at.attribute(log, score_lists=folder, seed=1, **OPTIONS)
    with pytest.raises(at.InputError, match="another log"):
        at.attribute(at.shuffle(log), score_lists=folder, **OPTIONS)
    with pytest.raises(at.InputError, match="lower `k`"):
        at.attribute(log, score_lists=folder, replicates=2, k=20)
    shutil.copy(folder / "main/real/lists.csv", folder / "main/rewired-1/lists.csv")
    with pytest.raises(at.InputError, match="its own training file"):
        at.attribute(log, score_lists=folder, **OPTIONS)


def test_a_folder_that_holds_anything_is_not_written_to(log, answered):
    with pytest.raises(at.InputError, match="new or empty"):
        at.attribute(log, write_logs=answered, **OPTIONS)


def test_a_budget_and_parquet_need_no_repeating_when_the_lists_come_back(log, tmp_path):
    runs = at.attribute(log, write_logs=tmp_path, logs_format="parquet", budget=5).summary
    assert len(runs) == 5 and runs["train"].str.ends_with(".parquet").all()
    for run in runs.to_dicts():
        outside_lists(tmp_path / run["train"]).write_parquet(tmp_path / run["lists"])
    outside = at.attribute(log, score_lists=tmp_path, k=5).summary
    inside = at.attribute(log, Bestsellers, budget=5, k=5).summary.filter(metric="ndcg")
    assert outside["value"].to_list() == pytest.approx(inside["value"].to_list())


def test_a_column_that_describes_the_item_follows_it(log, tmp_path):
    log = replace(log, columns=pl.DataFrame({"aisle": log.item % 7, "till": log.user % 3}))
    aisles, tills = (
        log.to_frame()[pair].unique() for pair in (["item", "aisle"], ["user", "till"])
    )
    for file in at.attribute(log, write_logs=tmp_path, budget=5).summary["train"]:
        train = pl.read_csv(tmp_path / file, schema_overrides=log.columns.held.schema)
        for known in (aisles, tills):
            assert train.join(known, on=known.columns, how="anti").is_empty()


@pytest.mark.parametrize("name", ["whole", "sampled"])
def test_a_folder_of_the_first_format_is_scored_as_it_was(name, tmp_path):
    stored = Path(__file__).parent / "version-1"
    shutil.unpack_archive(stored / f"{name}.zip", tmp_path)
    expected = json.loads((tmp_path / "expected.json").read_text())
    log = at.read(tmp_path / "log.csv", attributes=tmp_path / "items.csv")
    result = at.attribute(log, score_lists=tmp_path / "runs", **expected["options"])
    for table, values in expected["values"].items():
        found = {"summary": result.summary, **result.tables}[table]["value"].to_list()
        assert found == pytest.approx(values)
