"""Folders as warehouses leave them: every file is read or named, and parts agree or are refused."""

import bz2
import errno
import gzip
import os
import pickle
import sqlite3
import zipfile
from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

import aftertaste as at
from aftertaste.reading import regrouping, scanning
from aftertaste.reading.sources import merging

SECONDS = [1_700_000_000 + 1000 * n for n in range(4)]
FIRST = pl.DataFrame({"user": [1, 2], "item": ["a", "b"], "time": SECONDS[:2]})
SECOND = pl.DataFrame({"user": [1, 3], "item": ["b", "a"], "time": SECONDS[2:]})
ROWS = [("1", "a", 0), ("2", "b", 1000), ("1", "b", 2000), ("3", "a", 3000)]
DATED = pl.from_epoch("time").dt.cast_time_unit("us")


@pytest.fixture
def folder(tmp_path):
    """Make a folder from contents by name. A table is saved as Parquet, and a path is a link."""

    def made(files, name="log"):
        for each, content in files.items():
            (path := tmp_path / name / each).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, pl.DataFrame):
                content.write_parquet(path)
            elif isinstance(content, Path):
                path.symlink_to(content)
            else:
                path.write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return made


def in_parts(source, **options):
    with scanning.opened(at.scan(source, in_parts=True, **options)) as parts:
        return parts.gather(np.ones(parts.ids.n_users, bool))


@pytest.fixture(params=["whole", "in parts"])
def either(request, monkeypatch):
    monkeypatch.setattr(regrouping, "_MOST_ROWS", 3)
    return at.read if request.param == "whole" else in_parts


def rows(log):
    seconds = (log.time // 10**9 - SECONDS[0]).tolist()
    found = zip(log.user_ids[log.user], log.item_ids[log.item], seconds, strict=True)
    return sorted(found, key=lambda row: row[2])


def notes(log):
    return " ".join(log.origin.notes)


@pytest.mark.parametrize(
    "name", ["20240131_0001_ab_1f", "b.parquet.gzip", "b.csv", "_date=x/b.parquet", "[b]/c[1]"]
)
def test_a_part_is_known_by_its_content(folder, either, name):
    assert rows(either(folder({"a.parquet": FIRST, name: SECOND}))) == ROWS


@pytest.mark.parametrize("name", ["000000_0", "log.csv", "log[1].parquet", "~x.csv", "~root"])
def test_a_file_of_any_name_is_read_and_written(tmp_path, monkeypatch, either, name):
    monkeypatch.chdir(tmp_path)
    pl.concat([FIRST, SECOND]).write_parquet(tmp_path / name)
    assert rows(either(name)) == ROWS
    assert rows(at.read(at.read(name).save("~y.csv"))) == ROWS


def test_a_tilde_alone_is_home(folder, monkeypatch):
    home = folder({"a": FIRST, "b": SECOND}).parent
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("USERPROFILE", str(home))
    assert rows(at.read("~/log")) == ROWS


def test_text_and_archives_are_known_by_their_content(read, tmp_path):
    text = pl.concat([FIRST, SECOND]).write_csv()
    assert rows(read(text, "log.parquet")) == rows(read(text, "log.xls")) == ROWS
    assert rows(read("ORCID" + text.removeprefix("user"), user="ORCID")) == ROWS
    workbook = read(text).save(tmp_path / "log.xlsx")
    assert rows(read(workbook.read_bytes(), "download")) == ROWS
    with zipfile.ZipFile(tmp_path / "archive", "w") as archive:
        archive.writestr("log[1].csv", text)
    assert rows(at.read(tmp_path / "archive")) == ROWS
    assert at.describe(tmp_path / "archive" / "log[1].csv").log["events"] == 4


def test_links_are_followed_once(folder, either):
    elsewhere = folder({"b": SECOND}, "elsewhere")
    links = {"day=2": elsewhere, "current": Path("day=1"), "day=1/up": Path("../..")}
    log = either(folder({"day=1/a": FIRST, "day=1/loop": Path(".."), **links}))
    assert rows(log) == ROWS
    assert set(log.column("day")) == {"1", "2"}
    assert "links to what is read already (3): 'current', 'loop', 'up'" in notes(log)
    with pytest.raises(at.InputError, match="would become part"):
        log.save(elsewhere / "null.parquet")


@pytest.mark.parametrize(
    "name",
    [
        "_SUCCESS", ".a.crc", "_metadata", "_temporary/0/c", "day_$folder$", "README.md",
        ".DS_Store", "manifest", "1f-manifest.csv", "1f.metadata", "report.html", "a.bak",
    ],
)  # fmt: skip
def test_what_is_no_part_is_named(folder, name):
    log = at.read(folder({"a": FIRST, "b": SECOND, name: FIRST}))
    assert rows(log) == ROWS
    assert f"(1): {name.split('/')[0]!r}" in notes(log)


def test_notes_are_the_same_in_parts_and_name_no_user(folder):
    files = {"user=7/a": FIRST.drop("user"), "user=7_$folder$": "", "s.json": '{\n "a": 1}'}
    source = folder(files)
    assert notes(at.read(source)) == notes(in_parts(source))
    assert "'s.json'" in notes(at.read(source)) and "7" not in notes(at.read(source))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (SECOND.write_csv(), "'a' is Parquet, and 'day=2/b' is not"),
        ("", "'day=2/b' is empty"),
        (b"PAR1\x15\x04 cut short", "day=2/b: It could not be read"),
        (Path("nowhere"), "day=2/b: It is a broken link"),
        (Path("b"), "day=2/b: It is a broken link"),
    ],
)
def test_a_bad_part_is_refused_by_name(folder, either, content, cause):
    source = folder({"a": FIRST, "day=2/b": content})
    with pytest.raises(at.InputError, match=cause):
        either(source)
    assert len(either(source / "a*")) == 2


def test_an_unreadable_partition_is_refused_by_name(folder, either, monkeypatch):
    source, scandir = folder({"day=1/a": FIRST, "day=2/b": SECOND}), os.scandir

    def guarded(path):  # permissions do not bind an administrator
        if str(path).endswith("day=2"):
            raise PermissionError(errno.EACCES, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", guarded)
    with pytest.raises(at.InputError, match=r"day=2: .*Permission denied"):
        either(source)


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ("_delta_log/00.json", "a Delta table.*scan_delta"),
        ("metadata/v10.metadata.json", r"an Iceberg table.*scan_iceberg.*v10\."),
        (".hoodie/hoodie.properties", "a Hudi table"),
    ],
)
def test_a_table_with_dead_files_is_refused_from_any_side(folder, either, record, cause):
    table = folder(
        {"data/day=1/a": FIRST, "metadata/v9.metadata.json" * ("v1" in record) or "b": ""}
    )
    folder({record: "{}"})
    for source in table, table / "data", table / "data/day=1", table / "*/*/a", table.parent:
        with pytest.raises(at.InputError, match=f"'log' is {cause}"):
            either(source)


def test_files_that_spark_has_not_committed_are_left_out(folder):
    parts = {f"part-0-tid-{n}-f": x for n, x in enumerate([FIRST, FIRST, SECOND, SECOND])}
    records = {f"_started_{n}": "" for n in range(4)} | {"_committed_0": "", "_committed_2": ""}
    records["_committed_1"] = '{"added":["part-0-tid-1-f"],"removed":["part-0-tid-0-f"]}'
    log = at.read(folder(parts | records))
    assert rows(log) == ROWS
    assert "records (2): 'part-0-tid-0-f', 'part-0-tid-3-f'" in notes(log)
    commits = 'v1\n{"path":"s3a://x/log/a","size":1}\n{"path":"s3a://x/log/c","size":1}'
    stream = folder({"a": FIRST, "b": FIRST, "c": SECOND, "_spark_metadata/0": commits}, "stream")
    assert rows(at.read(stream)) == ROWS


def cast(name, dtype):
    return SECOND.cast({name: dtype})


AGREEING = {
    "another case": (FIRST.rename({"user": "userId"}), SECOND.rename({"user": "USER_ID"})),
    "another order": (FIRST, SECOND["time", "item", "user"]),
    "decimal ids": (FIRST, cast("user", pl.Decimal(38, 9))),
    "float ids": (FIRST, cast("user", pl.Float64)),
    "text ids": (FIRST, cast("user", pl.String)),
    "categories": (FIRST, cast("item", pl.Categorical)),
    "units and zones": (
        FIRST.with_columns(DATED),
        SECOND.with_columns(DATED.dt.cast_time_unit("ns").dt.convert_time_zone("Asia/Tokyo")),
    ),
    "a new rating": (FIRST, SECOND.with_columns(rating=4)),
    "an unused column": (FIRST.with_columns(x=1), SECOND.with_columns(x=datetime(2024, 1, 1))),
    "a part without rows": (pl.DataFrame(schema={"other": pl.Int8}), pl.concat([FIRST, SECOND])),
}


@pytest.mark.parametrize("case", AGREEING)
def test_parts_that_differ_have_one_reading(folder, either, case):
    first, second = AGREEING[case]
    assert rows(either(folder({"a": first, "b": second}))) == ROWS
    assert rows(either(folder({"b": first, "a": second}, "reversed"))) == ROWS


DISAGREEING = {
    "a renamed user": (FIRST, SECOND.rename({"user": "user_id"}), {}),
    "a named user": (FIRST, SECOND.rename({"user": "user_id"}), {"user": "user"}),
    "an unknown name": (FIRST, SECOND.rename({"item": "thing"}), {}),
    "a renamed time": (FIRST, SECOND.rename({"time": "moment"}), {}),
    "dates and numbers": (FIRST.with_columns(DATED), SECOND, {}),
    "dates and text": (FIRST.with_columns(DATED), SECOND.with_columns(DATED.cast(pl.String)), {}),
    "lost zeros": (FIRST, SECOND.with_columns(user=pl.Series(["01", "03"])), {}),
    "bytes": (FIRST, cast("item", pl.Binary), {}),
    "a new label": (FIRST, SECOND.with_columns(clicked=pl.Series([0, 1])), {}),
    "a condition": (FIRST, SECOND.with_columns(kind=pl.lit("buy")), {"where": "kind=buy"}),
    "lists": (FIRST, SECOND.with_columns(pl.concat_list("item")), {}),
}


@pytest.mark.parametrize("case", DISAGREEING)
def test_parts_that_disagree_are_both_named(folder, either, case):
    first, second, options = DISAGREEING[case]
    for name, files in {
        "log": {"a": first, "b": second},
        "back": {"b": first, "a": second},
    }.items():
        with pytest.raises(at.InputError, match=r"disagree: ('a' .* and 'b'|'b' .* and 'a') "):
            either(folder(files, name), **options)


def test_a_label_that_is_empty_in_the_first_parts_is_found(folder, either, monkeypatch):
    monkeypatch.setattr(merging, "SAMPLE_ROWS", 2)
    first = FIRST.with_columns(clicked=pl.lit(None, pl.Int64))
    log = either(folder({"a": first, "b": SECOND.with_columns(clicked=pl.Series([0, 1]))}))
    assert rows(log) == [*ROWS[:2], ROWS[3]]


def test_sparks_placeholder_times_are_missing(tmp_path, either):
    never = [datetime(9999, 12, 31), datetime(1, 1, 1), datetime(9999, 12, 31, 23, 59, 59, 999999)]
    real = [datetime(1816, 3, 29, 6), datetime(1817, 1, 1)]
    table = pa.table({"user": range(5), "item": range(5), "time": pa.array(never + real)})
    pq.write_table(table, tmp_path / "a", use_deprecated_int96_timestamps=True, store_schema=False)
    times = either(tmp_path / "a").to_frame().sort("user")["time"].to_list()
    assert times == [None] * 3 + [each.replace(tzinfo=UTC) for each in real]


def test_a_decimal_of_76_digits_matters_only_where_it_is_used(tmp_path, either):
    wide = pa.array([Decimal(1)] * 2, pa.decimal256(76, 38))
    pq.write_table(FIRST.to_arrow().append_column("paid", wide), tmp_path / "a", store_schema=False)
    log = either(tmp_path / "a")
    assert rows(log) == ROWS[:2] and "38 digits are not read: 'paid'" in notes(log)
    with pytest.raises(at.InputError, match="'paid' is of the type Decimal256"):
        either(tmp_path / "a", user="paid")


ONE, TWO = FIRST.write_csv(), SECOND.write_csv()
BARE = [each.write_csv(include_header=False) for each in (FIRST, SECOND)]
TEXTS = {
    "days": {"day1.csv": ONE, "day2.csv": TWO},
    "gzip and partitions": {"d=1/0.gz": gzip.compress(ONE.encode()), "d=2/0": TWO},
    "saved anew": {"jan.csv": ONE, "feb.csv": SECOND[:, ::-1].write_csv(separator=";")},
    "upper case": {"1.csv": ONE, "2.csv": TWO.replace("user", "USER")},
    "a new column": {"day1.csv": ONE, "day2.csv": SECOND.with_columns(shop=1).write_csv()},
    "a gap in pandas": {"1.csv": ONE, "2.csv": cast("user", pl.Float64).write_csv()},
    "only a header": {"0.csv": "user,item,time\n", "1.csv": ONE, "2.csv": TWO},
    "an empty part of Spark's": {"0.csv": "", "1.csv": ONE, "2.csv": TWO, "_SUCCESS": ""},
    "no headers": {"d=1/0000_part_00": BARE[0], "d=2/0000_part_00": BARE[1], "d=3/0": ""},
    "JSON Lines": {"0.json": "", "1.json": FIRST.write_ndjson(), "2.json": SECOND.write_ndjson()},
}  # fmt: skip


@pytest.mark.parametrize("case", TEXTS)
def test_text_parts_are_one_table(folder, case):
    log = at.read(source := folder(TEXTS[case]))
    assert rows(log) == ROWS
    lines = (x.read_bytes() for x in source.rglob("*") if x.is_file())
    total = sum((gzip.decompress(x) if x[:1] == b"\x1f" else x).count(b"\n") for x in lines)
    assert len(log) + sum(log.origin.skipped.values()) == total


@pytest.mark.parametrize(
    ("other", "content", "cause"),
    [
        ("movies.csv", "item,title\na,Up\n", "'day1.csv' has the columns .* 'movies.csv' has"),
        ("day2.csv", TWO.replace("user", "user_id"), "'day1.csv' calls the user 'user', and 'day2"),
        ("day2.csv", BARE[1], "'day1.csv' has a header, and 'day2.csv' has none"),
        ("day2.json", SECOND.write_ndjson(), "'day2.json' is JSON Lines"),
        ("day2.csv", "", "'day2.csv' is empty"),
        ("day2.csv", TWO + "4,c,5,6\n", "day2.csv: Line 4 is malformed"),
        ("day2.csv", TWO + "4,c,soon\n", "At line 4 of 'day2.csv'"),
        ("day1.csv.gz", gzip.compress(ONE.encode()), "one file in two forms"),
    ],
)
def test_text_files_that_are_no_table_are_refused(folder, other, content, cause):
    source = folder({"day1.csv": ONE, other: content})
    with pytest.raises(at.InputError, match=cause):
        at.read(source)
    assert len(at.read(source / "day1.csv")) == 2


def test_a_partition_of_text_is_a_column(folder):
    assert rows(at.read(folder(TEXTS["gzip and partitions"]), where="d=2")) == ROWS[2:]
    assert rows(at.read(folder(TEXTS["no headers"], "bare"), where="d=2")) == ROWS[2:]


def test_a_partition_is_not_named_by_part_of_an_option(folder):
    log = at.read(folder({"one=1/p.csv": "a,x\nb,y\n"}), header=False, session="none")
    assert log.rating is None and not log.columns.width


def test_a_data_set_gives_its_ratings_and_names_the_rest(folder):
    source = folder({"ratings.csv": ONE, "ratings2.csv": TWO, "movies.csv": "item,title\na,Up\n"})
    log = at.read(source)
    assert rows(log) == ROWS[:2] and "'movies.csv', 'ratings2.csv'" in notes(log)
    assert at.write(log, source / "null.csv", inputs=[source]).exists()
    assert rows(at.read(source / "ratings*")) == ROWS


def test_patterns_match_files_and_folders(folder, either):
    source = folder({"d=10/a": FIRST, "d=11/x/b.pq": SECOND, "d=20/c": FIRST}, "log[1]")
    assert rows(either(source / "d=1?", where="d<20")) == ROWS
    assert rows(either(source / "**" / "*.pq")) == ROWS[2:]
    with pytest.raises(at.InputError, match="no such file"):
        either(source / "*.csv")


@pytest.mark.parametrize("pattern", ["", "day*.csv", "**/*.csv"])
def test_an_output_neither_replaces_nor_joins_text_parts(folder, pattern):
    source = folder(TEXTS["days"])
    log = at.read(source / pattern)
    for name, cause in ("day1.csv", "is an input"), ("day3.csv", "would become part"):
        with pytest.raises(at.InputError, match=cause):
            log.save(source / name)
        with pytest.raises(at.InputError, match=r"is an input|would become part"):
            at.write(FIRST, source / name, inputs=[source / pattern])
    log.save(source.parent / "day3.csv")
    at.describe(log).save(source / "summary.json")
    assert rows(at.read(source / pattern)) == ROWS


def test_later_columns_of_text_parts_are_read_in_another_process(folder, monkeypatch):
    monkeypatch.setattr("aftertaste.reading.sources.folders.BLOCK_BYTES", 0)
    log = pickle.loads(pickle.dumps(at.read(folder(TEXTS["a new column"]))))
    assert not log.columns.held.width
    assert log.column("shop").to_list() == [None, None, "1", "1"]


def sqlite(path):
    with closing(sqlite3.connect(path)) as database:
        database.execute("create table events (user, item)")


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (sqlite, "a SQLite database"),
        (lambda path: path.write_bytes(b"12345678DUCK" + bytes(9)), "a DuckDB database"),
        (lambda path: pa.orc.write_table(FIRST.to_arrow(), path), "an ORC file"),
        (lambda path: path.write_bytes(bz2.compress(ONE.encode())), "compressed with bzip2"),
        (lambda path: path.write_bytes(gzip.compress(b"PAR1\x15")), "Parquet inside gzip"),
        (FIRST.write_avro, "an Avro file.*read_avro"),
        (FIRST.write_ipc, r"an Arrow \(Feather\) file.*read_ipc\("),
        (FIRST.write_ipc_stream, "an Arrow stream.*read_ipc_stream"),
    ],
)
def test_another_format_is_refused_as_what_it_is(tmp_path, write, cause):
    write(tmp_path / "a")
    for source in tmp_path / "a", tmp_path:
        with pytest.raises(at.InputError, match=f"a: It is {cause}"):
            at.read(source, encoding="latin-1")


@pytest.mark.parametrize("url", ["hdfs://b/*.parquet", "https://a.test/a.csv", Path("gs://b/a")])
def test_a_url_is_refused_as_one(either, url):
    with pytest.raises(at.InputError, match="It is a URL"):
        either(url)
