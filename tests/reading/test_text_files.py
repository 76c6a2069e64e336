"""A file as it is really saved gives the same log as a clean one."""

import gzip
import tracemalloc
import zipfile

import polars as pl
import pytest

import aftertaste as at
from aftertaste.reading.sources import text as texts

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
    "a tab, then spaces": "".join(f"{row[0]}\t{' '.join(row[1:])} \n" for row in ROWS),
    "old line ends": text(end="\r"),
    "doubled returns": text(end="\r\r\n"),
    "padded quotes": text(", ", rows=[[f'"{cell}"' for cell in row] for row in ROWS]),
    "trailing delimiters": text(rows=[(*row, "") for row in ROWS]),
    "joined files": text(rows=ROWS[:2]) + text(rows=ROWS[2:]),
    "a code fence": f"```csv\n{text()}```\n",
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


def test_a_name_is_no_pattern(read):
    read('{"user": "neighbour", "item": 1}\n', "a1.jsonl")
    assert read('{"user": "own", "item": 1}\n', "a[1].jsonl").user_ids.to_list() == ["own"]


@pytest.mark.parametrize("separator", [",", "\t"])
@pytest.mark.parametrize("between", [0, 1000])
@pytest.mark.parametrize("width", [2, 4])
def test_stray_quotes_swallow_no_rows(read, separator, between, width):
    items = ["x", '"Big', *["plain"] * between, '12"', '"Odd Sam" Example', 'a "b" c']
    rows = [(f"u{n}", item, "4", "1700000000")[:width] for n, item in enumerate(items)]
    assert read(text(separator, HEADER[:width], rows)).to_frame()["item"].to_list() == items


@pytest.mark.parametrize("block", [16, 50, 10**6])
def test_every_line_is_an_event_or_is_counted(read, monkeypatch, block):
    review = 'Good, I think,\n\n# "truly", yes, very'
    quoted = review.replace('"', '""')
    content = (
        "Export of May\n# by hand\n\nuser,item,review\n"
        + "".join(f"a,{item},fine\n" for item in range(5))
        + f'# 1 fan,7,"{quoted}"\n\n,,\n# a remark, with, commas\n,8,none\n%b,9,"a, b"\n'
    )
    blocks = texts.Text.blocks

    def in_pieces(self, skip=0):
        monkeypatch.setattr(texts, "BLOCK_BYTES", block + 60 if skip else 10**6)
        return blocks(self, skip)

    monkeypatch.setattr(texts.Text, "blocks", in_pieces)
    log = read(content)
    assert log.to_frame().rows()[-2:] == [("# 1 fan", "7", review), ("%b", "9", "a, b")]
    assert (len(log), log.origin.left_out) == (7, {"no user": 1})
    assert log.origin.skipped == {
        "title": 1, "comment": 2, "blank": 3, "header": 1, "rest of a quoted field": 2,
    }  # fmt: skip
    assert "comment, 2; blank, 3" in at.describe(log).answers["answer"][0]
    with pytest.raises(at.InputError, match="Line 19 is malformed"):
        read(content + "c,1,ok\nshort,1\n")


def test_empty_lines_between_all_rows_are_counted(read):
    assert read(text(end="\r\n\r\n")).origin.skipped == {"header": 1, "blank": 5}
    with pytest.raises(at.InputError, match="At line 11"):
        read(text(rows=[*ROWS, ("u", "i", "good", "1700000000")], end="\n\n"))


def test_an_id_with_a_hash_may_open_a_file_without_a_header(read):
    assert read("# From\tTo\n# 1 fan\t5\nb2\t4\nb3\t2\n").user_ids.to_list() == [
        "b2",
        "b3",
        "# 1 fan",
    ]


def test_a_row_is_checked_beyond_the_columns_in_use(read, monkeypatch):
    monkeypatch.setattr(texts, "BLOCK_BYTES", 1000)
    rows = "user,item,a,b\n" + "u,i,1,2\n" * 500
    for row in "u,i,1\n", "u,i,1,2,3\n", "u,i" + ",1" * 258 + "\n", 'u,i,"1,2"\n':
        with pytest.raises(at.InputError, match="Line 502 is malformed"):
            read(rows + row)


def test_a_bad_value_is_named_by_its_line_after_lines_that_are_no_rows(read):
    with pytest.raises(at.InputError, match=r"At line 8, .*1e300"):
        read(text() + "\n# remark\nu9,7,1e300,1700000500\n")


def test_accents_make_one_id_however_they_are_encoded(read):
    log = read("user,item\nRene\u0301e,1\nRen\xe9e,2\nZoe\u0308,1\n", where="user!=Zo\xeb")
    assert (len(log), log.user_ids.to_list()) == (2, ["Ren\xe9e"])


def test_one_encoding_serves_a_utf8_log_and_other_attributes(read, tmp_path):
    (titles := tmp_path / "titles.csv").write_text("id,title\n1,Café\n", encoding="latin-1")
    log = read("user,item\nZoë,1\n", attributes=titles, encoding="latin-1")
    assert (log.user_ids[0], log.item_attributes["title"][0]) == ("Zoë", "Café")


def test_an_id_that_a_spreadsheet_rounded_is_refused(read):
    with pytest.raises(at.InputError, match="rounded"):
        read("user,item\n1,9.78014E+12\n2,9.78014E+12\n")


@pytest.mark.parametrize("compress", [gzip.compress, texts.zstd.compress])
def test_a_compressed_file_that_was_cut_short_is_refused(read, compress):
    packed = compress(
        text(rows=[(str(n), str(n * n), "4", "1700000000") for n in range(50_000)]).encode()
    )
    with pytest.raises(at.InputError, match="whole"):
        read(packed[: len(packed) // 2], "log.csv.gz")


def test_a_line_past_the_limit_is_refused_before_it_is_held(read):
    packed = gzip.compress(b"user,item\n") + gzip.compress(b"a" * 10**7, 1) * 300
    tracemalloc.start()
    with pytest.raises(at.InputError, match="Line 2 is longer than the limit"):
        read(packed, "log.csv.gz")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * texts.LONGEST_LINE


def test_too_many_columns_are_refused(read):
    with pytest.raises(at.InputError, match="more columns than the limit"):
        read("1," * 200_000)


def test_json_that_only_python_writes(read):
    lines = [
        r'{"user": 1, "item": 5.0, "rating": NaN, "text": "\ud83d", "more": "\ude00"}',
        "",
        '{"user": 123456789012345678901234567890, "item": 5, "rating": 4}',
    ]
    for content in "\n".join(lines), f"[{lines[0]},\n{lines[2]}]":
        rows = read(content, "log.json").to_frame().select("user", "item", "rating").rows()
        assert rows == [("1", "5", None), ("123456789012345678901234567890", "5", 4)]


def test_a_key_that_first_comes_late_is_read(read):
    log = read('{"user": 1, "item": 2}\n' * 12_000 + '{"user": 1, "item": 3, "rating": 4}\n')
    assert log.rating[-1] == 4


@pytest.mark.parametrize("form", ["{}\n", "[{}]"])
def test_deep_nesting_is_refused(read, form):
    def nested(depth):
        return form.format('{"user": 1, "item": 2, "x": ' + "[" * depth + "]" * depth + "}")

    assert len(read(nested(90))) == 1
    with pytest.raises(at.InputError, match="nests deeper"):
        read(nested(100_000))


@pytest.mark.parametrize(
    "header",
    ["About,,Money,\nproduct,kind,price,since", "About,About,Money,Money\nwhat,kind,price,since",
     "product,About,Money,\n,kind,price,since", "Product,,Money,\nid,kind,price,since",
     "A,B,C,D\nproduct,kind,price,since"],
)  # fmt: skip
def test_attributes_are_named_by_the_lower_of_two_headers(read, tmp_path, header):
    (path := tmp_path / "items.csv").write_text(f"{header}\nTea Pot,kitchen,3.5,2023-01-02\n")
    attributes = read("customer,product\nc1,Tea Pot\n", attributes=path).item_attributes
    assert attributes.to_dicts() == [{"kind": "kitchen", "price": "3.5", "since": "2023-01-02"}]


@pytest.mark.parametrize(
    "header",
    ["Who,,What,\nuser,town,item,size", "Customer,,Product,\nid,name,id,name",
     "user,Place,item,\n,town,,size"],
)  # fmt: skip
def test_a_log_with_two_headers(read, header):
    log = read(f"{header}\n1,Ely,7,2\n2,Rye,8,3\n")
    assert log.to_frame().select("user", "item").rows() == [("1", "7"), ("2", "8")]


def test_a_first_event_is_no_second_header(read):
    assert len(read(",user,item,price\nx,ann,book,NA\ny,bob,film,2\n")) == 2
    assert len(read("user,item,\nann,book,\nbob,film,\n")) == 2
