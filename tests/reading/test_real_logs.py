import hashlib
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import polars as pl
import pytest

import aftertaste as at
from aftertaste.reading.sources import datasets
from aftertaste.reporting.findings.describe import findings

SIZES = {
    "ml-100k/u.data": (100_000, 943, 1682),
    "ml-1m/ratings.dat.gz": (1_000_209, 6040, 3706),
    "ml-latest-small/ratings.csv": (100_836, 610, 9724),
    "movietweetings-100k/ratings.dat": (100_000, 16_554, 10_506),
    "amazon/ratings-2014.csv": (63_836, 8072, 11_830),
    "amazon/ratings-2018-item-first.csv": (546, 535, 22),
    "amazon/reviews-2018.json.gz": (2375, 348, 157),
    "lastfm/user_artists.dat": (92_834, 1892, 17_632),
    "konect/out.opsahl-collaboration": (58_595, 16_726, 22_015),
    "sequences/beauty.txt.gz": (198_502, 22_363, 12_101),
    "sequences/beauty-timed.csv.gz": (198_502, 22_363, 12_101),
    "sequences/lastfm.txt.gz": (52_551, 1090, 3646),
    "sequences/diginetica.txt.gz": (906_140, 186_670, 43_097),
    "gowalla/train.txt.gz": (810_128, 29_858, 40_981),
}


@pytest.mark.parametrize("name", SIZES)
def test_listed_sizes(data, name):
    log = at.read(data / name)
    assert (len(log), log.n_users, log.n_items) == SIZES[name]
    if name.endswith(".txt.gz"):
        assert log.order == ("file" if name.startswith("sequences") else "none")


def test_the_netflix_layout(data):
    log = at.read(data / "netflix-format")
    assert (len(log), log.n_items, log.whole_days) == (179, 3, True)


def test_lastfm_has_neither_ratings_nor_an_order(data):
    log = at.read(data / "lastfm/user_artists.dat")
    assert (log.rating, log.order) == (None, "none")


def test_online_retail(data):
    path = data / "online-retail/transactions.csv.gz"
    rows = pl.read_csv(path, infer_schema=False).filter(pl.col("Quantity").cast(int) > 0)
    expected = rows.select(
        user=pl.coalesce("CustomerID", "guest " + pl.col("InvoiceNo")),
        item="StockCode",
        time=pl.col("InvoiceDate").str.to_datetime("%Y-%m-%d %H:%M:%S").dt.epoch("ns"),
        session="InvoiceNo",
    )
    log = at.read(path)
    found = pl.DataFrame(
        {
            "user": log.user_ids.gather(log.user),
            "item": log.item_ids.gather(log.item),
            "time": log.time,
            "session": log.column(log.session_column).cast(pl.String),
        }
    )
    assert found.equals(expected)
    assert log.origin.left_out == {"a return, by 'Quantity'": 10_624}
    assert (len(log), log.n_users, log.n_items, log.rating) == (531_285, 6531, 3941, None)


def test_retailrocket(data):
    rows = pl.read_csv(path := data / "retailrocket/train.csv.gz")
    log = at.read(path)
    assert (len(log), log.n_users, log.n_items, log.origin.left_out) == (97_381, 2174, 29_905, {})
    assert log.time.tolist() == (rows["time"] * 10**9).to_list()
    result = at.describe(log)
    kinds = result.tables["event_types"].select("type", "events").rows()
    assert kinds == rows["event"].value_counts(sort=True).rows()
    assert "Events of 3 kinds count alike." in [each.short for each in findings(result)]


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A stand-in for ml-100k, on a local server."""
    with zipfile.ZipFile(file := tmp_path / "ml-100k.zip", "w") as archive:
        archive.writestr("ml-100k/u.data", "1\t10\t4\t881250949\n2\t20\t3\t891717742\n")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    monkeypatch.setattr(datasets, "ADDRESS", f"http://127.0.0.1:{server.server_port}/")
    monkeypatch.setenv("AFTERTASTE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("pooch.core.time.sleep", lambda seconds: None)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield file
    server.shutdown()
    server.server_close()


def test_a_download_shows_its_terms_and_is_cached(served, monkeypatch, capsys):
    monkeypatch.setitem(
        datasets.CHECKSUMS, "ml-100k", hashlib.sha256(served.read_bytes()).hexdigest()
    )
    assert len(at.read("ml-100k")) == 2
    assert "GroupLens" in capsys.readouterr().err
    served.unlink()
    assert len(at.read("ml-100k")) == 2


def test_a_download_that_fails_at_first_is_tried_again(served, monkeypatch):
    whole = served.read_bytes()
    monkeypatch.setitem(datasets.CHECKSUMS, "ml-100k", hashlib.sha256(whole).hexdigest())
    served.unlink()
    later = iter([whole[:20], whole])
    monkeypatch.setattr("pooch.core.time.sleep", lambda seconds: served.write_bytes(next(later)))
    assert len(at.read("ml-100k")) == 2


def test_a_wrong_checksum_or_a_missing_file_is_named(served):
    with pytest.raises(at.InputError, match="checksum"):
        at.read("ml-100k")
    assert not any((served.parent / "cache").iterdir())
    with pytest.raises(at.InputError, match="Could not download"):
        at.read("ml-1m")
