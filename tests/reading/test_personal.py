"""No user's id gets from a condition, a target or a path into what is shared."""

import zipfile

import polars as pl
import pytest

import aftertaste as at
from aftertaste.reading.recipes import command_words


@pytest.fixture(scope="module")
def events():
    log = at.planted(users=60, items=30, events=600, taste=0.6, groups=3)
    return log.to_frame().select("item", "time", user=pl.format("person{}x", "user"))


def content(path):
    with zipfile.ZipFile(path) as archive:
        return b"".join(map(archive.read, archive.namelist()))


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("email", pl.format("a{}", pl.col("item").hash() % 5)),  # each on several devices
        ("login", pl.when(pl.int_range(600) < 40).then("user").otherwise(pl.lit("unknown"))),
    ],
)
def test_a_column_that_few_fill_or_devices_share_is_personal(events, tmp_path, column, values):
    events.with_columns(values.alias(column)).write_csv(tmp_path / "log.csv")
    log = at.read(tmp_path / "log.csv", where=[f"{column}!=a1", "user!="])
    assert command_words(log)[1:] == ["--where", f"{column}!=USER_ID", "--where", "user!="]


@pytest.mark.parametrize(("column", "value"), [("member", "yes"), ("coupon", "none")])
def test_an_anonymous_model_keeps_a_value_that_users_share(events, tmp_path, column, value):
    log = at.read(events.with_columns(pl.lit(value).alias(column)), where={column: value})
    model = at.load_model(at.train(log, "popularity").save(tmp_path / "a.model", anonymous=True))
    notes = at.recommend(model, histories=events[:2].with_columns(pl.lit("no").alias(column))).notes
    assert f"Rows left out of the new events: 2 (--where {column})." in notes


def test_a_partition_of_one_user_is_not_named(events, tmp_path):
    events.write_parquet(tmp_path / "events", partition_by="user")
    log = at.read(tmp_path / "events" / "user=personu1*")
    assert log.origin.name == "user=USER_ID"
    assert command_words(log) == [str(tmp_path / "events" / "user=USER_ID")]


def test_a_target_names_no_user(events, tmp_path):
    target = f"user!={events['user'][0]}"
    model = at.train(events, "auto(signals=popularity)", target=target)
    for path in (
        model.save(tmp_path / "a.model", anonymous=True),
        at.evaluate(events, "popularity", target=target).save(tmp_path / "a.aftertaste"),
        at.advise(events, target=target).save(tmp_path / "b.aftertaste"),
        at.attribute(events, "popularity", target=target, dry_run=True).save(
            tmp_path / "c.aftertaste"
        ),
    ):
        assert b"user!=USER_ID" in content(path) and target.encode() not in content(path)
