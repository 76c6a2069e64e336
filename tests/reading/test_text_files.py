"""A file as it is really saved gives the same log as a clean one."""

import gzip
import zipfile

import polars as pl
import pytest

import aftertaste as at

ROWS = [
    ("u1", "007", "4.5", "1700000300"),
    ("u1", "7", "3.0", "1700000100"),
    ("u2", "007", "1.5", "1700000200"),
    ("u3", "9", "5.0", "1700000400"),
]
HEADER = ("user", "item", "rating", "time")


def text(separator=",", header=HEADER, rows=ROWS, end="\n"):
    return "".join(separator.join(row) + end for row in ([header] if header else []) + list(rows))


def events(log):
    return log.to_frame().select(HEADER).rows()


@pytest.fixture
def read(tmp_path):
    def saved(content, name="log.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return at.read(tmp_path / name, **options)

    return saved


def test_the_clean_file(read):
    found = [(u, i, str(r), f"{t.timestamp():.0f}") for u, i, r, t in events(read(text()))]
    assert found == ROWS


SAVED = {
    "tabs": text("\t"),
    "spaces": text(" "),
    "movielens": text("::", header=None),
    "no header": text(header=None),
    "decimal commas": text(";").replace(".", ","),
    "byte-order mark and CRLF": "\ufeff" + text(end="\r\n"),
    "blank rows": "\n" + text(end="\n\n") + ",,,\n",
    "comments": "# exported\n# by hand\n" + text(),
    "a title": "Ratings for January\n" + text(),
    "quotes": text(rows=[[f'"{cell}"' for cell in row] for row in ROWS]),
    "padding": text(", "),
    "extra columns": text(header=("note", *HEADER), rows=[('"a, b"', *row) for row in ROWS]),
    "other order": text(header=HEADER[::-1], rows=[row[::-1] for row in ROWS]),
    "camel case": text(header=("userId", "movieId", "Rating", "TIMESTAMP")),
    "amazon": text(header=("reviewerID", "asin", "overall", "unixReviewTime")),
    "a shop": text(header=("customer_id", "Product ID", "stars", "event_time")),
    "recbole": text("\t", ("user_id:token", "item_id:token", "rating:float", "timestamp:float")),
    "no last newline": text().rstrip(),
}


@pytest.mark.parametrize("how", SAVED)
def test_as_saved(read, how):
    assert events(read(SAVED[how])) == events(read(text()))


def test_compressed_files(read, tmp_path):
    assert events(read(gzip.compress(text().encode()), "log.csv.gz")) == events(read(text()))
    with zipfile.ZipFile(tmp_path / "ml.zip", "w") as archive:
        archive.writestr("ml-1m/README", "Terms")
        archive.writestr("ml-1m/ratings.dat", text("::", header=None))
    assert events(at.read(tmp_path / "ml.zip")) == events(read(text()))


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16"])
def test_another_encoding_is_named_and_then_read(read, encoding):
    content = text().replace("u1", "Zoë").encode(encoding)
    with pytest.raises(at.InputError, match="`encoding"):
        read(content)
    assert "Zoë" in read(content, encoding=encoding).user_ids


def test_a_leading_zero_that_comes_late_makes_another_id(read):
    log = read(
        text(header=HEADER[:2], rows=[(str(n), "7") for n in range(60_000)] + [("1", "007")])
    )
    assert sorted(log.item_ids) == ["007", "7"]


def test_users_and_items_that_share_ids_stay_distinct(read):
    log = read("user,item\n1,2\n2,1\n1,3\n")
    assert (log.n_users, log.n_items, len(log.links)) == (2, 3, 3)


def test_repeats_stay_events_and_make_one_link(read):
    log = read(text(rows=ROWS + ROWS[:1]))
    assert (len(log), len(log.links)) == (5, 4)


def test_missing_values(read):
    gaps = [("u4", "7", "", "1700000500"), ("u4", "9", "2", ""), ("", "7", "1", "1700000600")]
    log = read(text(rows=[*ROWS, *gaps, ("u5", "", "1", "1700000700")]))
    assert (len(log.links), log.n_users, sum(log.origin.left_out.values())) == (6, 4, 2)


@pytest.mark.parametrize("row", ["u9,7,4,1700000500,5,6", "u9,7,good,1700000500"])
def test_a_malformed_row_is_named_by_its_line(read, row):
    with pytest.raises(at.InputError, match=r"[Ll]ine 42\b"):
        read(text(rows=ROWS * 10) + row + "\n" + text(header=None))


def test_a_play_count_is_no_rating(read):
    assert read("userID\tartistID\tweight\n1\t5\t13883\n1\t2\t4\n2\t5\t700\n").rating is None


def test_five_nameless_columns_are_not_guessed(read):
    content = text(header=None, rows=[(*row, "3") for row in ROWS])
    with pytest.raises(at.InputError, match="`user"):
        read(content)
    assert events(read(content, user=1, item=2, rating=3, time=4)) == events(read(text()))


def test_untimed_rows_give_an_order_unless_they_are_sorted_by_item(read):
    pairs = at.planted().to_frame().select("user", "item")
    assert read(pairs.write_csv()).order == "file"
    assert read(pairs.sort(pl.all()).write_csv()).order == "none"


def test_a_placeholder_for_guests_is_flagged(read):
    rows = [(f"u{n}", f"i{n % 9}") for n in range(200)] + [("guest", f"i{n}") for n in range(90)]
    flagged = at.describe(read(text(header=HEADER[:2], rows=rows))).tables["flagged"]
    assert flagged["user"].drop_nulls().to_list() == ["guest"]
