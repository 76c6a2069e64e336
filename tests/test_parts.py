"""A folder that is partitioned by day and does not fit, against the same folder read whole."""

import json
import signal
import sys
import tempfile
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import aftertaste as at
from aftertaste import cli
from aftertaste.log.histories import history_lengths
from aftertaste.log.sampling import sample_log
from aftertaste.log.source import InMemory
from aftertaste.log.summaries import merge
from aftertaste.reading import regrouping, scanning
from aftertaste.reading.parts import OnDisk
from aftertaste.runtime.options import running
from aftertaste.runtime.scratch import scratch_folder

pytestmark = pytest.mark.usefixtures("few_copies")

LOW = {"memory_limit": "150MB"}  # less than start-up takes, so that no log fits
EVENTS = (
    at.planted(users=120, items=80, events=3000, taste=0.6, memory=0.5, returns=0.03)
    .to_frame()
    .sort("time", maintain_order=True)
)
ROW = pl.int_range(pl.len())


@pytest.fixture(autouse=True)
def small_parts_and_nothing_left(monkeypatch, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    monkeypatch.setattr(regrouping, "_MOST_ROWS", 700)
    yield
    assert not list(tmp_path.rglob("_aftertaste*"))


@pytest.fixture
def samples_of_1000(monkeypatch):
    monkeypatch.setattr(regrouping, "_SAMPLE_BYTES", 150_000)


def export(tmp_path, events=EVENTS, days=4, name="log"):
    for day, rows in enumerate(events.iter_slices(-(-len(events) // days))):
        (folder := tmp_path / name / f"day={day}").mkdir(parents=True)
        rows.write_parquet(folder / "part-0.parquet")
    return tmp_path / name


def assert_same(first, second):
    assert (first.log, first.notes, first.skipped) == (second.log, second.notes, second.skipped)
    assert first.tables.keys() == second.tables.keys()
    for name, table in {"summary": first.summary, **first.tables}.items():
        assert_frame_equal(table, second.tables.get(name, second.summary), abs_tol=1e-9)


def test_the_route_follows_from_the_rows_and_the_limit(tmp_path):
    folder, enough = export(tmp_path), 200e6 + 80 * len(EVENTS)
    for limit, kind in (enough, InMemory), (enough - 1, OnDisk):
        with running(memory_limit=int(limit)), scanning.opened(folder) as log:
            assert isinstance(log, kind)
    recent = at.scan(folder, since=EVENTS["time"][2000])
    with running(memory_limit=int(enough - 1)), scanning.opened(recent) as source:
        assert isinstance(source, InMemory)
    log = source.first_part()
    assert_frame_equal(log.to_frame().drop("day"), EVENTS[2000:], check_row_order=False)


def user_summary(log):
    ids = log.user_ids.str.strip_prefix("u").cast(pl.Int64).to_numpy()
    return {
        "each.user": ids,
        "each.events": np.bincount(log.user),
        "items": np.bincount(log.item, minlength=log.n_items),
        "steps": np.array(1),
    }


@pytest.mark.parametrize("in_parts", [False, True])
@pytest.mark.parametrize("block_events", [None, 200])
def test_every_source_maps_gathers_and_samples_the_same_users(tmp_path, in_parts, block_events):
    folder = export(tmp_path, EVENTS.with_columns(where(ROW % 50 == 0, None, "time")))
    whole = at.read(folder)
    with scanning.opened(at.scan(folder, in_parts=in_parts)) as opened:
        source = opened if block_events is None else opened.in_blocks(block_events)
        summaries = list(source.map(user_summary, ""))
        chosen = source.ids.user_ids.str.ends_with("7").to_numpy()
        gathered, small, large = source.gather(chosen), *(source.sample(3, n) for n in (600, 1200))
    totals, numbers = merge(summaries), whole.user_numbers(source.ids.user_ids)
    assert len(summaries) == source.n_parts
    assert totals["steps"] >= 15 if block_events else totals["steps"] == source.n_parts
    assert [f"u{user}" for user in totals["each.user"]] == source.ids.user_ids.to_list()
    assert totals["each.events"].tolist() == source.user_events.tolist()
    assert totals["items"].tolist() == np.bincount(whole.item).tolist()
    assert source.history_lengths.tolist() == history_lengths(whole)[numbers].tolist()
    sevens = whole.to_frame().filter(pl.col("user").str.ends_with("7"))
    assert_frame_equal(gathered.to_frame(), sevens, check_row_order=False)
    assert (gathered.n_users, gathered.n_items) == (sevens["user"].n_unique(), whole.n_items)
    assert small.log.user_ids.equals(sample_log(whole, 600, 3).compact().user_ids)
    assert set(small.log.user_ids) < set(large.log.user_ids)


@pytest.mark.parametrize("options", [{}, LOW])
def test_a_wrong_by_is_refused_before_any_analysis_of_a_report(tmp_path, monkeypatch, options):
    monkeypatch.setattr("aftertaste.reporting.report.MOST_TRAINING_EVENTS", 1500)
    monkeypatch.delattr("aftertaste.reporting.report.run_sections")
    folder = export(tmp_path)
    with pytest.raises(at.InputError, match=r"must be one of .*'day'; got 'dya'"):
        at.report(folder, by="dya", **options)
    with pytest.raises(at.Unsupported, match="needs real times"):
        at.report(at.scan(folder, time="none"), by="month", **options)


def test_a_report_has_the_same_figures_and_verdicts(tmp_path):
    folder = export(tmp_path)
    whole, parts = at.report(folder, replicates=5), at.report(folder, replicates=5, **LOW)
    for name in "describe", "memory", "advise", "structure":
        assert_same(whole.parts[name], parts.parts[name])
    assert whole.answers.equals(parts.answers)
    assert (whole.log, whole.notes) == (parts.log, parts.notes)


def where(condition, value, name):
    return pl.when(condition).then(pl.lit(value)).otherwise(name).alias(name)


NEVER = datetime(1970, 1, 1, tzinfo=UTC)
LATE = ROW > 2900
SPELT = pl.when(LATE).then(pl.lit("e\u0301")).when(ROW < 50).then(pl.lit("\xe9"))
ITEMS = pl.DataFrame({"item": EVENTS["item"].unique().sort()[3:]}).with_columns(genre=ROW % 3)
USERS = pl.DataFrame({"user": EVENTS["user"].unique().sort()[:2], "country": ["fr", "de"]})
CASES = {
    "late sentinels": ([where(LATE, 99, "rating"), where(ROW % 500 == 9, NEVER, "time")], {}),
    "99 on a wider scale": ([where(ROW < 5, 99, "rating").fill_null(0) + LATE * 60], {}),
    "a file of placeholders": ([where(ROW < 750, NEVER, "time")], {"until": "2030-01-01"}),
    "a fine scale": ([pl.col("rating") + ROW / 7000], {}),
    "no ratings at all": ([pl.lit(None, pl.Float64).alias("rating")], {}),
    "accents": ([SPELT.otherwise(name).alias(name) for name in ("user", "item")], {}),
    "filters": ([where(ROW == 7, None, "user")], {"max_events": 30, "drop_repeats": True}),
    "whole days": ([pl.col("time").dt.date()], {"where": "day!=2"}),
    "attributes": ([], {"attributes": ITEMS, "user_attributes": USERS}),
    "no times": ([], {"time": "none"}),
    "sorted rows": ([pl.all().sort_by("item")], {"time": "none"}),
    "guests, kinds and bots": (
        [
            where(ROW % 9 == 0, "guest", "user").replace({"u7": "bot-b", "u9": "bot-a"}),
            (ROW // 20).alias("session"),
            pl.when(ROW % 4 == 0).then(pl.lit("buy")).otherwise(pl.lit("view")).alias("event_type"),
            pl.lit(None, pl.String).alias("empty"),
        ],
        {},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_reading_gives_the_same_log(tmp_path, case):
    changes, options = CASES[case]
    folder = export(tmp_path, EVENTS.with_columns(changes))
    whole = at.read(folder, **options)
    with scanning.opened(at.scan(folder, in_parts=True, **options)) as parts:
        assert parts.n_parts == 5
        assert_same(at.describe(whole), at.describe(parts))
        gathered = parts.gather(np.ones(whole.n_users, bool))
    by_user = whole.take(np.argsort(whole.user, kind="stable"))
    assert_frame_equal(gathered.to_frame(), by_user.to_frame())
    assert gathered.item_attributes.equals(whole.item_attributes)


def test_what_needs_the_whole_log_is_refused(tmp_path):
    folder, tiny = export(tmp_path), {"memory_limit": 200_000}
    with pytest.raises(at.InputError, match="`k_core` needs the whole log"):
        at.describe(at.scan(folder, k_core=5), **tiny)
    with pytest.raises(at.InputError, match="`exact` needs the whole log"):
        at.advise(folder, exact=True, **tiny)
    with pytest.raises(at.InputError, match=r"No event is left.* 3,000"):
        at.describe(at.scan(folder, since="2050-01-01"), **LOW)


def test_a_bad_cell_is_placed_in_its_own_file(tmp_path):
    ratings = where(ROW == 2200, "good", "rating")
    folder = export(tmp_path, EVENTS.cast({"rating": pl.String}).with_columns(ratings))
    with pytest.raises(at.InputError, match=r"log: At row 701 of 'day=2/part-0\.parquet'"):
        at.describe(folder, **LOW)


def test_a_history_that_cannot_fit_is_named(tmp_path, monkeypatch):
    folder = export(tmp_path, EVENTS.with_columns(where(ROW % 4 > 0, "crawler", "user")))
    with pytest.raises(at.InputError, match=r"'crawler', with 2,250 events.*'user!=crawler'"):
        at.describe(folder, memory_limit=400_000)
    without = at.describe(at.scan(folder, where="user!=crawler"), memory_limit=400_000)
    assert without.log["events"] == 750
    monkeypatch.setattr("aftertaste.papers.memory.passes.BLOCK_EVENTS", 100)
    with pytest.raises(at.InputError, match=r"history of 2,250 events.*`max_events`"):
        at.memory(folder, memory_limit=1_000_000)


def test_a_large_logs_other_columns_are_kept_where_an_option_names_them(tmp_path, monkeypatch):
    monkeypatch.setattr(scanning, "_MOST_CELLS", 0)
    monkeypatch.setattr("aftertaste.reading.sources.table._FEW_CELLS", 0)
    folder = export(tmp_path, EVENTS.with_columns(price=ROW % 7))
    options = {"series": "price", "core": True, "replicates": 5}
    parts = at.memory(folder, **options, **LOW)
    assert_frame_equal(parts.summary, at.memory(folder, **options).summary)
    assert "no option names: 'day'" in parts.log["notes"][0]


@pytest.mark.usefixtures("samples_of_1000")
def test_a_sample_has_whole_users_whatever_the_partitions_and_no_bot(tmp_path, monkeypatch):
    events = EVENTS.with_columns(where(ROW % 8 == 0, "crawler", "user"))

    def users(folder, seed):
        with running(**LOW), scanning.opened(folder) as log:
            sample = log.sample(seed)
        chosen, found = sample.log.user_ids.to_list(), sample.log.to_frame([])
        assert_frame_equal(
            found, events.filter(pl.col("user").is_in(chosen)), check_row_order=False
        )
        assert 990 <= len(found) < 1100
        assert "leaves out 1 user with over 249 events" in sample.note
        return chosen

    first = users(export(tmp_path, events), 0)
    monkeypatch.setattr(regrouping, "_MOST_ROWS", 1100)
    other = export(tmp_path, events.reverse(), days=3, name="other")
    assert users(other, 0) == first != users(other, 1)


@pytest.mark.usefixtures("samples_of_1000")
def test_a_report_on_a_sample_says_so(tmp_path):
    folder = export(tmp_path)
    report = at.report(folder, replicates=2, **LOW)
    words = f"sample of {report.log['sample']['users']} whole users out of 120"
    assert words in report.notes[0]
    for name, part in report.parts.items():
        assert (words in " ".join(part.notes)) == (name not in ("describe", "memory", "pairs"))
        assert part.log["events"] == 3000
    assert_same(report.parts["describe"], at.describe(folder))
    assert "in part from a sample of" in repr(report)


def test_a_huge_log_is_sampled_alike_in_memory_and_in_parts(tmp_path, monkeypatch):
    monkeypatch.setattr("aftertaste.reporting.report.MOST_TRAINING_EVENTS", 1500)
    folder = export(tmp_path)
    whole, parts = (at.report(at.scan(folder, in_parts=x), replicates=2) for x in (False, True))
    assert 1500 <= whole.log["sample"]["events"] < 1600
    assert whole.notes == parts.notes
    assert "--exact uses all" in whole.parts["structure"].notes[0]
    assert whole.parts["memory"].tables["histories"]["events"].item() > 2000
    assert_frame_equal(whole.answers, parts.answers)
    assert_frame_equal(whole.summary, parts.summary)
    assert "sample" not in at.report(folder, replicates=2, exact=True).log


@pytest.mark.usefixtures("samples_of_1000")
def test_a_model_from_a_sample_serves_the_other_users_from_their_histories(tmp_path):
    trained = at.train(export(tmp_path), "hybrid", **LOW)
    model = at.load_model(trained.save(tmp_path / "shop.model"))
    assert model.sampled
    assert "seeded sample" in model.describe().notes[0]
    with pytest.warns(UserWarning, match="sample"):
        inside = model.recommend(1)["user"].to_list()
    history = EVENTS.filter(~pl.col("user").is_in(inside)).filter(user=pl.col("user").first())
    with pytest.raises(at.InputError, match=r"sample of users, which lacks 1 .*`histories`"):
        model.recommend(users=[inside[0], history["user"][0]])
    assert set(model.recommend(3, histories=history)["source"]) == {"model"}
    best_sellers = model.recommend(80, users="new", histories=history)
    users = EVENTS.group_by("item").agg(pl.col("user").n_unique())
    assert dict(best_sellers["item", "score"].rows()) == dict(users.rows())


@pytest.mark.usefixtures("samples_of_1000")
def test_the_command_line_takes_the_route_with_its_reading_options(tmp_path, monkeypatch, capsys):
    folder = export(tmp_path, EVENTS.rename({"user": "who"}))

    def run(*words):
        given = [*words, str(folder), "--user", "who", "--memory-limit", "150MB", "--json"]
        monkeypatch.setattr(sys, "argv", ["aftertaste", *given])
        with pytest.raises(SystemExit, match="0"):
            cli.main()
        return json.loads(capsys.readouterr().out)

    assert "sample" in run("train", "-o", str(tmp_path / "m.model"), "--method", "hybrid")["log"]
    advice = run("advise")
    assert advice["notes"][0].startswith("This uses a seeded sample")
    assert advice["settings"]["source"] == [str(folder), "--user", "who"]
    assert run("memory", "--in-parts", "--core")["log"]["events"] == 3000


def test_a_checkpoint_outlives_the_temporary_parts_but_not_the_source(tmp_path, capsys):
    folder = export(tmp_path)
    for reused, events in (0, 3000), (10, 3000), (0, 2999):
        assert (
            at.describe(folder, checkpoint=tmp_path / "kept", **LOW).summary["events"][0] == events
        )
        assert f"reused {reused} of 10" in capsys.readouterr().err
        if reused:
            EVENTS[1:750].write_parquet(folder / "day=0" / "part-0.parquet")


def test_temporary_files_go_where_workers_reach_them_and_do_not_outlive_a_signal(tmp_path):
    with pytest.raises(at.InputError, match="TMPDIR"), scratch_folder(tmp_path, lambda _: False):
        pass
    with (
        pytest.raises(SystemExit),
        scratch_folder(tmp_path, lambda x: x.parent == tmp_path) as made,
    ):
        (made.path / "events").touch()
        signal.getsignal(signal.SIGTERM)(signal.SIGTERM, None)
    assert made.path.parent == tmp_path
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
