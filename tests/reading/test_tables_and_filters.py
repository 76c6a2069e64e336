import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array

import aftertaste as at
from aftertaste.log.links import first_events
from tests.logs import make_log, small_logs

AWKWARD = ["007", "7", "12345678901234567890", "NA", "null", "a,b", 'say "hi"', "Zoë", "1e3"]
SHOP = pl.DataFrame(
    {
        "user": ["a", "a", "a", "b", "b", "c"],
        "item": ["x", "y", "x", "x", "y", "z"],
        "time": [f"2024-01-0{day}" for day in range(1, 7)],
        "event_type": ["view", "buy", "buy", "view", "view", "buy"],
    }
)


@pytest.mark.parametrize(
    "suffix", [".csv", ".tsv", ".inter", ".jsonl", ".parquet", ".xlsx", ".csv.gz", ".tsv.zst"]
)
def test_a_written_log_reads_back_equal(tmp_path, suffix):
    log = make_log(AWKWARD, AWKWARD[::-1], [4.5, None, *[1] * 7], [*range(10**9, 10**9 + 8), None])
    assert at.read(log.save(tmp_path / f"log{suffix}")).to_frame().equals(log.to_frame())


def test_a_log_is_not_written_over_its_source(tmp_path):
    log = at.read(at.read(SHOP).save(tmp_path / "log.csv"))
    with pytest.raises(at.InputError, match="input"):
        at.shuffle(log).save(tmp_path / "log.csv")


def test_frames_and_folders_of_parts(tmp_path):
    for number, part in enumerate(SHOP.iter_slices(2)):
        part.write_parquet(tmp_path / f"{number}.parquet")
    for source in (SHOP.to_pandas(), SHOP.to_arrow(), SHOP.lazy(), tmp_path):
        assert at.read(source).to_frame().equals(at.read(SHOP).to_frame())


def test_a_sparse_matrix():
    matrix = np.array([[1, 0, 1], [0, 1, 1]])
    log = at.read(csr_array(matrix))
    assert np.array_equal(log.matrix().toarray(), matrix)
    assert log.order == "none"


def test_item_attributes_are_joined_by_id():
    titles = pl.DataFrame({"item": ["y", "x", "w"], "title": ["Why", "Ex", "Unused"]})
    assert at.read(SHOP, attributes=titles).item_attributes["title"].to_list() == [
        "Ex",
        "Why",
        None,
    ]


@pytest.mark.parametrize("above", ["sep=;", "What;Money"])
def test_attributes_may_have_a_line_above_their_header(tmp_path, above):
    (file := tmp_path / "items.csv").write_text(f"{above}\nitem_id;price\nx;1\ny;2\n")
    assert at.read(SHOP, attributes=file).item_attributes["price"].to_list() == ["1", "2", None]


@pytest.mark.parametrize(
    ("options", "days"),
    [({"where": "event_type=buy"}, [2, 3, 6]), ({"where": ["user!=a", "item=x"]}, [4]),
     ({"since": "2024-01-02", "until": "2024-01-04"}, [2, 3]), ({"k_core": 2}, [1, 2, 3, 4, 5]),
     ({"max_events": 2}, [4, 5, 6]), ({"drop_repeats": True}, [1, 2, 4, 5, 6])],
)  # fmt: skip
def test_filters_keep_what_they_say_and_count_the_rest(options, days):
    log = at.read(SHOP, **options)
    assert log.to_frame()["time"].dt.day().to_list() == days
    assert sum(log.origin.left_out.values()) == len(SHOP) - len(days)


@given(small_logs(), st.integers(1, 3))
def test_the_k_core_is_what_pruning_leaves(log, k):
    events = log.to_frame()
    links = events.select("user", "item").unique()
    for _ in range(len(links)):
        links = links.filter(pl.len().over("user") >= k, pl.len().over("item") >= k)
    if len(links):
        found = at.read(events, k_core=k).to_frame()
        assert set(found["user", "item"].rows()) == set(links.rows())


@given(small_logs())
def test_links_are_the_distinct_pairs_at_their_first_time(log):
    first = {}
    for user, item, time in zip(log.user, log.item, log.time, strict=True):
        first[user, item] = min(time, first.get((user, item), time))
    links = log.links
    assert list(zip(links.users(), links.items, strict=True)) == sorted(first)
    assert log.time[first_events(log)].tolist() == [first[pair] for pair in sorted(first)]
    assert np.array_equal(links.transposed.matrix().toarray().T, log.matrix().toarray())


def observed(events):
    log = at.read(events)
    results = at.memory(log, replicates=2, min_events=10), at.structure(log, replicates=2)
    return pl.concat(result.summary["observed"] for result in results).to_numpy()


@settings(max_examples=8)
@given(st.integers(0, 1000))
def test_renaming_ids_and_reordering_rows_changes_no_observed_statistic(seed):
    log = at.planted(seed=seed, users=40, items=60, events=1000, memory=0.3, returns=0.1)
    events = log.to_frame().unique(["user", "time"], maintain_order=True)
    renamed = events.with_columns(pl.col("user", "item").hash(seed).cast(pl.String))
    reordered = renamed.sample(fraction=1, shuffle=True, seed=seed)
    np.testing.assert_allclose(observed(reordered), observed(events), atol=1e-6)


@pytest.mark.parametrize(
    ("where", "kept"),
    [("units>0", [1, 2, 10]), ("units>=2", [2, 10]), ("units < 2", [0, 1]),
     (["units>0", "units<=2"], [1, 2]), ("price>1.5", [0, 2])],
)  # fmt: skip
def test_where_compares_numbers(where, kept):
    events = {"user": list("aaaaa"), "item": list("xyxzy"), "units": ["0", "1", "2", "10", None]}
    log = at.read(events, where=where, attributes={"item": ["x", "y"], "price": [2.0, 1.5]})
    assert log.column("units").cast(pl.String).cast(pl.Int64).to_list() == kept


def test_an_item_has_all_its_labels_without_their_padding():
    genres = {"item": ["x", "x", "y", "y", "z"], "genre": ["War", "Comedy", " War ", "War", None]}
    as_lists = {"item": ["x", "y"], "genre": [["War", "Comedy"], ["War"]]}
    for table in genres, as_lists:
        assert at.read(SHOP, attributes=table).column("genre").to_list() == [
            "Comedy|War",
            "War",
            None,
        ]
    with pytest.raises(at.InputError, match="differ in 'price'"):
        at.read(SHOP, attributes={"item": ["x", "x"], "price": [1, 2]})


def test_odd_types_and_names_in_parquet_arrow_and_pandas(tmp_path):
    table = pa.table(
        {
            "user": [b"\xff\x00", b"ann"],
            "item": pa.array([b"0123456789abcdef", b"\x01" * 16], pa.binary(16)),
            "time": pa.array([1_700_000_000] * 2, pa.timestamp("s", "+05:30")),
            "watched": pa.array([90, 30], pa.duration("s")),
            "^a.*$": [1, 2],
            "*": [3, 4],
        }
    )
    pq.write_table(table, tmp_path / "log.parquet")
    for source in tmp_path / "log.parquet", table, table.to_pandas():
        log = at.read(source)
        assert log.users_of().to_list() == [b"ann", b"\xff\x00"]
        assert log.time.tolist() == [1_700_000_000 * 10**9] * 2
        assert [row[3:] for row in log.to_frame().rows()] == [(90, 1, 3), (30, 2, 4)]
    assert len(at.read(log.save(tmp_path / "log.csv"))) == 2


@pytest.mark.parametrize("dtype", ["Float64", "float64", "Int64", "category", "object"])
def test_pandas_ids_with_gaps_are_the_integers_they_were(dtype):
    log = at.read(pd.DataFrame({"user": pd.Series([1, None, 2], dtype=dtype), "item": list("xyx")}))
    assert (log.user_ids.to_list(), log.users_of().to_list()) == (["1", "2"], [1, 2])


def test_a_spreadsheets_long_number_is_no_id_but_its_long_text_is(tmp_path):
    def saved(user):
        pl.DataFrame({"user": [user], "item": [1]}).write_excel(tmp_path / "log.xlsx")
        return tmp_path / "log.xlsx"

    assert at.read(saved(str(2**53 + 1))).user_ids[0] == str(2**53 + 1)
    with pytest.raises(at.InputError, match="row 2, column 'user'"):
        at.read(saved(2**53 + 1))


def test_user_attributes_join_the_events_and_can_filter_them():
    people = {"age": ["old", "young"], "user_id": ["c", "a"], "event_type": ["p", "q"]}
    events = at.read(SHOP, user_attributes=people).to_frame()
    assert events["age"].to_list() == ["young"] * 3 + [None, None, "old"]
    assert events.columns[3:] == ["event_type", "age", "user event_type"]
    assert at.read(SHOP, user_attributes=people, where="age!=young").user_ids.to_list() == [
        "b",
        "c",
    ]
