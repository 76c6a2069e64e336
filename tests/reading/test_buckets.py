"""Parquet in a bucket is read as it is on disk, and no credential leaves the environment."""

import os
import pickle
import socket
import sys
import traceback
import zipfile

import numpy as np
import polars as pl
import pytest

import aftertaste as at
from aftertaste.reading import regrouping
from aftertaste.reading.recipes import command_words
from benchmarks.clusters import local_cluster
from tests.buckets import KEY, SECRET, TOKEN, serving
from tests.reading.test_folders import in_parts

pytest.importorskip("polars.io._expand_paths", reason="this Polars cannot list a bucket")

ROW = np.arange(600)
EVENTS = pl.DataFrame({"user": ROW % 37, "item": ROW**2 % 23, "time": 1_700_000_000 + 999 * ROW})


@pytest.fixture(scope="module", autouse=True)
def store(tmp_path_factory):
    """One for all tests, since Polars keeps its connection to a bucket."""
    with (
        serving(tmp_path_factory.mktemp("store")) as (server, environment),
        pytest.MonkeyPatch.context() as patch,
    ):
        for name in [name for name in os.environ if name.startswith(("AWS_", "GOOGLE_"))]:
            patch.delenv(name)
        for name, value in environment.items():
            patch.setenv(name, value)
        for client in "boto3", "google.auth":  # with these, Polars would look elsewhere
            patch.setitem(sys.modules, client, None)
        yield server


@pytest.fixture
def put(store):
    """Save contents by their paths in the bucket `shop`, and return that as a folder."""

    def saved(files):
        for name, content in files.items():
            (path := store.root / "shop" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content) if isinstance(content, str) else content.write_parquet(path)
        return store.root / "shop"

    return saved


@pytest.fixture
def shop(put):
    return put(
        {
            "events/day=9/part-0.parquet": EVENTS[:200],
            "events/day=10/000000_0": EVENTS[200:400].select("time", "item", "user"),
            "events/day=11 00%3A00/é.parquet": EVENTS[400:],
            "events/day=9/.part-0.parquet.crc": "sum",
            "events/_temporary/0/a.parquet": EVENTS,
            "events/_temporary/0/b.parquet": EVENTS,
            "events/README.md": "Events",
            "events-old/a.parquet": EVENTS,
            "items.parquet": pl.DataFrame({"item": range(23), "brand": ["a"] * 22 + ["b"]}),
        }
    )


@pytest.fixture(params=[at.read, in_parts])
def either(request, monkeypatch):
    monkeypatch.setattr(regrouping, "_MOST_ROWS", 250)
    return request.param


def assert_no_credential(content):
    content = content.encode() if isinstance(content, str) else content
    assert not [secret for secret in (KEY, SECRET, TOKEN) if secret.encode() in content]


@pytest.mark.parametrize("scheme", ["s3", "gs"])
@pytest.mark.parametrize(
    ("path", "events"),
    [
        ("events", 600),
        ("events/", 600),
        ("events/day=1*", 400),
        ("events/day=*/**/*.parquet", 400),
        ("events/day=11 00%3A00", 200),
        ("events/day=10/000000_0", 200),
    ],
)
def test_the_log_is_that_of_the_same_files_on_disk(shop, either, scheme, path, events):
    log = either(f"{scheme}://shop/{path}", attributes=f"{scheme}://shop/items.parquet")
    local = either(shop / path, attributes=shop / "items.parquet")
    assert len(log) == events and log.to_frame().equals(local.to_frame())
    assert log.origin.attributes.equals(local.origin.attributes)
    assert (log.origin.name, log.origin.notes) == (local.origin.name, local.origin.notes)


def test_a_marker_of_no_bytes_is_no_part(put):
    put({"marked/_SUCCESS": "", "marked/a.parquet": EVENTS})
    assert len(at.read("s3://shop/marked")) == 600


def test_a_file_is_read_without_the_right_to_list(put):
    put({"unlisted/a.parquet": EVENTS})
    assert len(at.read("s3://shop/unlisted/a.parquet")) == 600
    with pytest.raises(at.InputError, match="Access is refused"):
        at.read("s3://shop/unlisted/")


@pytest.mark.parametrize("scheme", ["s3", "gs"])
@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("absent/events", "^events: There is no such bucket"),
        ("*/events", "It names no bucket"),
        ("shop/absent", "^absent: There is no such bucket, file or folder"),
        ("shop/absent/", "It holds no file of events"),
        ("shop/events/*.csv", "none of events that matches"),
        ("private/events/", "^events: Access is refused"),
        ("shop/mixed", "^mixed: private.parquet: Access is refused"),
        ("shop/text", "^text: a.csv: It is not Parquet"),
    ],
)
def test_a_failure_is_named_without_the_stores_answer(shop, put, either, scheme, path, message):
    put({"mixed/a.parquet": EVENTS, "mixed/private.parquet": EVENTS})
    put({"text/a.csv": EVENTS.write_csv()})
    with pytest.raises(at.InputError, match=message) as refusal:
        either(f"{scheme}://{path}")
    assert_no_credential("".join(traceback.format_exception(refusal.value)))


def test_an_endpoint_that_is_closed_is_named(monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(at.InputError, match="could not be reached"):
            at.read("s3://elsewhere/events")


@pytest.mark.parametrize(
    ("records", "path"),
    [
        ("delta/_delta_log/0.json", "delta"),
        ("delta/_delta_log/0.json", "delta/data/*.parquet"),
        ("iceberg/metadata/v1.metadata.json", "iceberg/data"),
        ("hudi/.hoodie/hoodie.properties", "hudi/data"),
        ("stream/_spark_metadata/0", "stream"),
        ("bricks/data/_committed_1", "bricks"),
    ],
)
def test_a_table_whose_files_may_be_dead_is_refused(put, records, path):
    put({records: "{}", f"{path.partition('/')[0]}/data/a.parquet": EVENTS})
    with pytest.raises(at.InputError, match="say which files are live"):
        at.read(f"s3://shop/{path}")


@pytest.mark.parametrize(
    "address",
    [
        f"s3://{KEY}:{SECRET}@shop",
        f"s3://{KEY}:a/{SECRET}@shop/events",
        f"gs://{TOKEN}@shop/events",
        f"s3://shop/events?token={TOKEN}",
        f"https://127.0.0.1/a.parquet?token={TOKEN}",
    ],
)
def test_an_address_with_a_secret_is_not_used_or_shown(store, shell, address):
    store.requests.clear()
    for line in "describe {}", "describe demo --attributes {}", "show {}", "describe demo -o {}":
        status, out, err = shell(f"aftertaste {line.format(address)}")
        assert status == 2 and "may hold a secret" in err
        assert_no_credential(out + err)
    for read in at.read, in_parts:
        with pytest.raises(at.InputError, match=r"^A URL with a user"):
            read(address)
    assert not store.requests


def test_commands_keep_the_address_and_no_credential(shop, shell, tmp_path):
    for line in (
        "describe s3://shop/events -o a.html",
        "describe gs://shop/events --in-parts -o a.aftertaste",
        "train s3://shop/events --method popularity -o a.model",
        "update a.model s3://shop/events-old -o a.model",
        "recommend a.model --histories s3://shop/events/day=9 --json",
    ):
        status, out, err = shell(f"aftertaste {line}")
        assert not status, err
        assert_no_credential(out + err)
    assert_no_credential((tmp_path / "a.html").read_bytes())
    for name in "a.aftertaste", "a.model":
        with zipfile.ZipFile(tmp_path / name) as archive:
            assert_no_credential(b"".join(map(archive.read, archive.namelist())))
    assert command_words(at.read("s3://shop/events")) == ["s3://shop/events"]


def test_a_column_is_read_on_first_use_by_a_log_that_carries_no_credential(put, monkeypatch):
    monkeypatch.setattr("aftertaste.reading.sources.table._FEW_CELLS", 0)
    put({"wide.parquet": EVENTS.with_columns(shelf=ROW)})
    log = at.read("s3://shop/wide.parquet")
    assert_no_credential(sent := pickle.dumps(log))
    assert pickle.loads(sent).column("shelf").to_list() == ROW.tolist()
    put({"wide.parquet": EVENTS.with_columns(shelf=ROW).reverse()})
    with pytest.raises(at.InputError, match="the source has changed"):
        log.column("shelf")


def test_a_checkpoint_does_not_outlive_a_rewritten_file(put, tmp_path, capsys):
    shifted = EVENTS.with_columns(pl.col("item").reverse())  # the same ids, and as many rows
    unchanged = [EVENTS] * 20  # more than the first rows, which a checkpoint knows anyway
    for events, is_reused in (EVENTS, False), (EVENTS, True), (shifted, False):
        put({"rewritten/a.parquet": pl.concat([*unchanged, events])})
        at.describe(at.scan("s3://shop/rewritten", in_parts=True), checkpoint=tmp_path)
        assert ("reused 0 of" not in capsys.readouterr().err) == is_reused


def test_workers_read_with_their_own_credentials(shop, store):
    expected = at.describe(shop / "events").summary
    store.requests.clear()
    with local_cluster(1, env={"AWS_ACCESS_KEY_ID": "WORKERSKEY"}) as cluster:
        log = at.scan("s3://shop/events", in_parts=True)
        assert at.describe(log, scheduler=cluster.scheduler_address).summary.equals(expected)
    assert any("WORKERSKEY" in signature for signature in store.requests)
