"""Files whose lines hold something other than one event each."""

import json

import polars as pl
import pytest

import aftertaste as at

HISTORIES = {"1": ["19", "8", "26", "3"], "2": ["16", "25"], "3": ["4", "1", "16"], "4": []}
PAIRS = [(user, item) for user, items in HISTORIES.items() for item in items]


def pairs(log):
    return log.to_frame().select("user", "item").rows()


@pytest.mark.parametrize(("after_user", "between"), ["  ", ",,", "\t ", "\t,", "\t\t"])
def test_a_line_a_user(read, after_user, between):
    log = read(
        "".join(f"{u}{after_user}{between.join(items)}\r\n" for u, items in HISTORIES.items())
    )
    assert (pairs(log), log.order, log.origin.skipped) == (PAIRS, "file", {"empty list": 1})


def test_lines_of_sorted_items_have_no_order(read):
    assert read("0 18 27\n1 1 7 15 23\n2 12\n").order == "none"


def test_lines_of_one_length_need_their_layout_named(read):
    content = "1 9 4 7 3 2\n2 5 8 1 6 4\n"
    with pytest.raises(at.InputError, match="layout"):
        read(content)
    assert len(read(content, layout="lists")) == 10


def test_rows_with_empty_cells_are_no_lists(read):
    assert len(read("1,7,4,1700000000\n2,8,,\n3,9,5,\n")) == 3


def test_nested_events(read):
    lines = (
        {"session": user, "events": [{"aid": x, "ts": 1_650_000_000_000 + int(x)} for x in items]}
        for user, items in HISTORIES.items()
    )
    log = read("\n".join(map(json.dumps, lines)), "log.jsonl")
    assert pairs(log) == PAIRS
    assert log.time[0] == 1_650_000_000_019 * 10**6


def test_lists_in_columns_of_their_own(read):
    items = list(HISTORIES.values())
    table = pl.DataFrame({"user": list(HISTORIES), "item_ids": items, "ratings": items})
    as_text = table.with_columns(pl.col("item_ids", "ratings").list.join(" ")).write_csv()
    for log in at.read(table), read(table.write_ndjson()), read(as_text, layout="lists"):
        assert pairs(log) == PAIRS
        assert log.rating.tolist() == [float(item) for _, item in PAIRS]


BASKETS = [
    ["whole milk", "Ben's jam"], ["(rye) bread"], ["Ben's jam", "whole milk", "tea (green)"],
    ["tea (green)", "(rye) bread", "whole milk", "Ben's jam"],
]  # fmt: skip


@pytest.mark.parametrize(
    "written",
    [str, json.dumps, ",".join, ", ".join, "; ".join, "|".join,
     lambda names: "[" + " ".join(map(repr, names)) + "]",
     lambda names: "{" + ",".join(map(json.dumps, names)) + "}"],
)  # fmt: skip
def test_names_in_a_list_keep_their_spaces(written):
    table = pl.DataFrame({"user": list("abcd"), "items": list(map(written, BASKETS))})
    expected = [(user, name) for user, names in zip("abcd", BASKETS, strict=True) for name in names]
    assert pairs(at.read(table)) == expected
    with pytest.raises(at.InputError, match="list of items"):
        at.read(table.rename({"items": "item"}))
    assert pairs(at.read(table.rename({"items": "item"}), layout="lists")) == expected


@pytest.mark.parametrize("cell", ["[[1, 2], [3]]", "[['1'], ['2', '3']]", "1 2,3", "(1, 2, 3)"])
def test_a_list_of_baskets_is_flattened(cell):
    log = at.read({"user": ["a"], "items": [cell]}, layout="lists")
    assert pairs(log) == [("a", "1"), ("a", "2"), ("a", "3")]


@pytest.mark.parametrize("cell", ["1 2 3 4 5 6 7 {}", "B00X{}A B00Y2C B0ZZ9Q", "{{1,2,{}}}"])
def test_lists_of_one_length_are_not_items(cell):
    with pytest.raises(at.InputError, match="list of items"):
        at.read({"user": list("abc"), "item": [cell.format(n) for n in range(3)]})


@pytest.mark.parametrize(
    "items",
    [["978 0 306 40615 7", "978 1 402 89462 6"], ["12|7", "12|8"], ["{6F9619FF-8B86}", "{7A}"],
     ["Shirt, blue, large", "Shirt, red", "Hat, blue", "Socks", "Coat, red, large, wool"]],
)  # fmt: skip
def test_an_id_of_several_parts_is_one_item(items):
    log = at.read({"user": list(range(len(items))), "item": items})
    assert set(log.item_ids) == set(items)


def test_a_list_in_a_cell_is_never_one_item(read):
    content = "".join(
        f"{n}\tU{n % 2}\t2021-11-1{n}\tN1 N{n + 2} N17\tN1-1 N2-0\n" for n in range(4)
    )
    for options in {}, {"user": 2, "item": 4, "time": 3}:
        with pytest.raises(at.InputError, match="list of items"):
            read(content, **options)
    assert len(read(content, user=2, item=4, time=3, rating="none", layout="lists")) == 12


def test_a_dense_matrix_is_refused_with_a_cure(read):
    content = "user,a,b,c,d\nu0,,3,,0\nu1,5,4,1,\n"
    with pytest.raises(at.InputError, match="matrix"):
        read(content)
    log = read(content, layout="matrix")
    assert log.to_frame().rows() == [("u0", "b", 3), ("u1", "a", 5), ("u1", "b", 4), ("u1", "c", 1)]
    assert log.order == "none"


def test_matrix_market(read):
    heading = "%%MatrixMarket matrix coordinate real general\n%\n"
    log = read(heading + "2 3 3\n1 2 3\n2 1 4\n2 3 5\n", "log.mtx")
    assert log.to_frame().rows() == [(1, 2, 3), (2, 1, 4), (2, 3, 5)]
    for damaged in "2 3 3\n1 2 3\n", "2 3 99999999999\n1 2 3\n":
        with pytest.raises(at.InputError, match="MatrixMarket"):
            read(heading + damaged, "log.mtx")


def test_a_single_netflix_file(read):
    log = read("7:\n11,3,2005-09-06\n12,5,2005-05-13\n8:\n11,4,2004-01-02\n", "combined.txt")
    assert log.to_frame().drop("time").rows() == [("11", "7", 3), ("12", "7", 5), ("11", "8", 4)]
    assert log.origin.skipped == {"item heading": 2}


@pytest.mark.parametrize("mark", [",", ", ", ";", "|", "\t"])
@pytest.mark.parametrize("header", ["", "items\n", "Item 1,Item 2,Item 3,Item 4\n"])
def test_lines_of_items_without_a_user_are_baskets(read, mark, header):
    log = read(header + "".join(mark.join(names) + "\n" for names in BASKETS), layout="lists")
    first = 1 + bool(header)
    assert pairs(log) == [(str(n), x) for n, names in enumerate(BASKETS, first) for x in names]


@pytest.mark.parametrize("after_user", [",", "\t"])
@pytest.mark.parametrize("header", ["", "user{}items\n"])
def test_a_user_before_names_stays_the_user(read, after_user, header):
    lines = [f"{user}{after_user}{','.join(x)}\n" for user, x in zip("abab", BASKETS, strict=True)]
    log = read(header.format(after_user) + "".join(lines), layout="lists")
    assert pairs(log) == [(user, x) for user, xs in zip("abab", BASKETS, strict=True) for x in xs]


def test_a_column_of_lists_without_a_user_holds_baskets(read):
    table = pl.DataFrame({"date": ["2024-03-01"] * 4, "items": BASKETS})
    as_text = table.with_columns(pl.col("items").list.join(","))
    for log in (
        at.read(table, layout="lists"),
        at.read(table.drop("date"), layout="lists"),
        read("".join(f"{names}\n" for names in BASKETS), layout="lists"),
        at.read(table.with_columns(shop=1), layout="baskets"),
        read(as_text.write_csv(), layout="lists"),
        read(as_text.drop("date").write_csv(), layout="lists"),
    ):
        assert (len(log), log.n_users, log.n_items) == (10, 4, 4)


def test_of_impressions_only_the_clicked_are_events(read):
    content = "user,impressions\na,n3-1 n-4-0\nb,n3-0 n5-1 n6-0\n"
    log = read(content, item="impressions", layout="lists")
    assert pairs(log) == [("a", "n3"), ("b", "n5")]
    assert log.origin.left_out == {"shown and not chosen, by 'clicked'": 3}
    assert "n-4" in read(content, item=2, layout="lists", where="clicked>=0").item_ids
    assert pairs(at.read({"user": ["a"], "items": [["n3-1", "n4-0"]]})) == [("a", "n3")]
    sizes = {"user": ["a"], "items": [["hat-0", "hat-1", "hat-2"]]}
    assert at.read(sizes).item_ids.to_list() == sizes["items"][0]
