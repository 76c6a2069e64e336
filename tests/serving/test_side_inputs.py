"""Files and tables that are given to a model mean the same, however they were saved."""

import json
import uuid
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import aftertaste as at

DAY = 86_400


@pytest.fixture(scope="module")
def events():
    log = at.planted(users=60, items=30, events=600, taste=0.6, groups=3)
    ids = {"user_id": log.user + 1, "item_id": log.item + 1}
    return pl.DataFrame(ids).cast(pl.Int64).with_columns(ts=pl.int_range(600) * DAY + 10**9)


@pytest.fixture(scope="module")
def model(events):
    return at.train(events, "recency", repeats=False)


def listed(model, users=1, **request):
    table = at.recommend(model, k=30, users=users, **request).summary
    return table["item"].cast(pl.String).to_list()


def saved(folder, text, name="file.csv", encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    return folder / name


def reloaded(model, folder, **options):
    return at.load_model(model.save(folder / "saved.model", **options))


TWO_ITEMS = [
    "item_id\n{a}\n{b}\n", "{a}\n{b}", "\ufeffItem ID\r\n{a}\r\n{b}\r\n\r\n", "id\n{a}\n{b}\n",
    "item_id;name\n{a};Lamp\n{b};Wool Rug\n", ",item_id\n0,{a}\n1,{b}\n", ",id\n0,{a}\n1,{b}\n",
    "name\tproduct\nLamp\t{a}\nRug\t{b}\n", '"item_id"\n"{a}"\n"{b}"\n', "item_id\n{a}.0\n{b}.0\n",
    "sep=;\nitem_id;price\n{a};1,5\n{b};2,5\n", "Banned items,\n,\nitem_id,why\n{a},x\n{b},y\n",
    "item_id,,\n {a} ,,\n{b},,\n,,\n", "{a},Lamp\n{b},Rug\n", "[{a}, {b}]", '["{a}","{b}"]',
    '{{"item_id": {a}}}\n{{"item_id": {b}}}\n', '{{"items": [{a}, {b}]}}', "item_id\r{a}\r{b}\r",
]  # fmt: skip


@pytest.mark.parametrize("text", TWO_ITEMS)
def test_a_file_of_items_is_read_however_it_was_saved(model, tmp_path, text):
    everything = listed(model)
    a, b = everything[0], everything[3]
    path = saved(tmp_path, text.format(a=a, b=b))
    assert listed(model, candidates=path) == [a, b]
    assert listed(model, exclude=str(path)) == [x for x in everything if x not in (a, b)]
    assert not at.recommend(model, users=1, exclude=path).notes or text.startswith("id")


def test_items_come_in_every_kind_of_table(model, tmp_path):
    wanted = listed(model)[:2]
    columns = {"item_id": list(map(int, wanted))}
    pl.DataFrame(columns).write_excel(tmp_path / "a.xlsx")
    pl.DataFrame(columns).write_parquet(tmp_path / "a.parquet")
    wide = saved(tmp_path, "\n".join(["item_id", *wanted]), encoding="utf-16")
    for given in (
        columns, pa.table(columns), pd.DataFrame(columns), pl.LazyFrame(columns),
        pa.table(columns)["item_id"], pd.Series(columns["item_id"], dtype=float),
        tmp_path / "a.xlsx", tmp_path / "a.parquet", at.scan(wide, encoding="utf-16"),
    ):  # fmt: skip
        assert listed(model, candidates=given) == wanted


@pytest.mark.parametrize("header", ["", "Product Name\n", "product\n"])
@pytest.mark.parametrize("names", [("Tea Pot", "Wool Rug"), ("jam", "tea"), ("007", "010")])
def test_ids_keep_their_spaces_and_get_back_their_zeros(tmp_path, header, names):
    model = at.train({"user": [1, 1, 1, 2], "item": [*names, "999", "998"]}, "popularity")
    text = header + "\n".join(name.lstrip("0") for name in names)
    assert sorted(listed(model, 2, candidates=saved(tmp_path, text))) == list(names)


def test_exclusions_with_users_hold_user_by_user(model, tmp_path):
    first = listed(model)[0]
    for given in (
        saved(tmp_path, f"user_id;item_id\n1;{first}\n"),
        {"user_id": [1], "item_id": [first]},
        {1: [first]},
    ):
        assert listed(model, exclude=given) == listed(model)[1:]
        assert listed(model, 99, exclude=given) == listed(model, 99)


@pytest.mark.parametrize("text", ["", "item_id\n", "[]"])
def test_an_empty_file_holds_no_item_and_no_event(model, tmp_path, text):
    path = saved(tmp_path, text)
    assert listed(model, exclude=path) == listed(model, histories=path) == listed(model)
    assert listed(model, candidates=path) == []


def test_unknown_ids_are_counted(model, tmp_path):
    path = saved(tmp_path, "item_id\n2\n900\n901\n")
    assert at.recommend(model, users=1, candidates=path, exclude=[3, 902]).notes == (
        "Candidates that the model lacks: 2.",
        "Excluded items that the model lacks: 1.",
    )
    with pytest.warns(UserWarning, match="lacks: 2"):
        model.recommend(users=1, candidates=path)


@pytest.mark.parametrize(
    ("option", "text", "message"),
    [
        ("exclude", "item_id\nlamp\n", "knows none of"),
        ("exclude", "user_id,item_id\nann,2\n", "none of the users"),
        ("exclude", "user_id,item_id\n1,\n", "'item_id' is empty"),
        ("exclude", "user_id,item_id\n,2\n1,3\n", "name no user: 1"),
        ("exclude", "user_id\n1\n", "not clear which"),
        ("exclude", "1,2\n1,3\n", "not clear which"),
        ("candidates", "user_id,item_id\n,2\n1,3\n", "name no user: 1"),
        ("histories", "user_id,item_id\nann,lamp\n", "no user and no item"),
        ("histories", "who,item_id\n1,2\n", "usual name for the user"),
    ],
)
def test_an_input_that_cannot_be_meant_is_refused(model, tmp_path, option, text, message):
    with pytest.raises(at.InputError, match=message):
        model.recommend(**{option: saved(tmp_path, text)})


def test_new_events_are_the_same_in_any_form(model, tmp_path):
    a, b = map(int, listed(model)[:2])
    expected = listed(model, histories={1: [a, b]})
    assert expected != listed(model, histories={1: [b, a]})
    for text in (
        f"user_id,item_id\n1,{a}\n1,{b}\n",
        f";User ID;Item ID;ts\r\n0;1;{b};2000000001\r\n1;1;{a};2000000000\r\n",
        f"1,{b},2000000001\n1,{a},2000000000\n",
        f"user,item,time\n1,{b},2033-05-19\n1,{a},2033-05-18\n",
        f"item_id\n{a}\n{b}\n",
        f'{{"user_id": 1, "items": [{a}, {b}]}}',
    ):
        assert listed(model, histories=saved(tmp_path, text)) == expected
    assert listed(model, None, histories={"user_id": [1, 1], "item_id": [a, b]}) == expected


def test_the_logs_conditions_hold_for_new_events(events, tmp_path):
    kinds = pl.Series(["purchase", "impression"] * 300)
    log = at.read(events.with_columns(kind=kinds), where="kind=purchase", until="2002-12-01")
    model = reloaded(at.train(log, "recency", repeats=False), tmp_path)
    a, b = listed(model)[:2]
    new = saved(tmp_path, f"user_id,item_id,ts,kind\n1,{a},2000000000,impression\n")
    result = at.recommend(model, k=30, histories=new)
    assert result.summary["item"].cast(pl.String).to_list() == listed(model)
    assert "Rows left out of the new events: 1 (--where kind)." in result.notes
    new.write_text(new.read_text() + f"1,{b},2000000001,purchase\n")
    assert listed(model, histories=new) == listed(model, histories={1: [b]})
    assert listed(model, histories=at.scan(new, where="kind=impression"))[0] != a


def test_the_logs_columns_hold_for_new_events(events, tmp_path):
    log = at.read(events.with_columns(style=31 - pl.col("item_id")), item="style")
    model = reloaded(at.train(log, "recency"), tmp_path)
    new = saved(tmp_path, "user_id,item_id,style\n77,11,2\n")
    assert listed(model, 77, histories=new) == listed(model, 77, histories=[2])
    with pytest.raises(at.InputError, match=r"no column 'style'.*head it item"):
        model.recommend(histories=saved(tmp_path, "user_id,item_id\n77,2\n"))
    new = saved(tmp_path, "user_id,item\n77,2\n")
    assert listed(model, 77, histories=new) == listed(model, 77, histories=[2])


def test_the_logs_form_of_dates_holds_for_new_events(events, tmp_path):
    days = pl.from_epoch("ts").dt.to_string("%d/%m/%Y")
    model = reloaded(at.train(events.with_columns(ts=days), "recency"), tmp_path)
    new = saved(tmp_path, "user_id,item_id,ts\n77,2,01/04/2024\n77,3,02/03/2024 10:00\n")
    assert listed(model, 77, histories=new) == listed(model, 77, histories=[3, 2])
    assert listed(model, 77, histories=new) != listed(model, 77, histories=[2, 3])


def test_the_logs_unrated_value_holds_for_new_events(events):
    ratings = pl.Series([-99, 5, 4] * 200)
    model = at.train(events.with_columns(rating=ratings), "hybrid", min_rating=3)
    new = {"user_id": [77], "item_id": [2], "rating": [-99]}
    assert listed(model, 77, histories=new) == listed(model, 77, histories=[2])


@pytest.mark.parametrize("known", ["", "1,s9,4\n"])
def test_a_guests_session_gets_a_list(events, tmp_path, known):
    model = at.train(events.with_columns(session_id="ts"), "recency")
    new = saved(tmp_path, f"user_id,session_id,item_id\n{known},g1,2\n,g1,3\n")
    lists = model.recommend(30, histories=new).filter(user="guest g1")
    assert lists["item"].cast(pl.String).to_list() == listed(model, 77, histories=[2, 3])


def test_an_anonymous_model_keeps_the_conditions_but_no_user(events, tmp_path):
    address = pl.format("p{}@x.example", "user_id")
    table = events.with_columns(mail=address, kind=pl.lit("buy"))
    where = ["mail!=p7@x.example", "user!=123456", "kind=buy"]
    model = at.train(at.read(table, where=where), "recency")
    with zipfile.ZipFile(model.save(tmp_path / "a.model", anonymous=True)) as archive:
        index = json.loads(archive.read(archive.namelist()[0]))
    assert index["recipe"]["where"] == [["kind", "=", "buy"]]
    assert "x.example" not in str(index) and "123456" not in str(index)


def test_a_uuid_finds_the_user_that_parquet_holds_as_bytes(events):
    ids = [uuid.uuid5(uuid.NAMESPACE_OID, str(user)) for user in events["user_id"]]
    table = events.to_arrow().set_column(0, "user_id", pa.array([x.bytes for x in ids], pa.uuid()))
    model = at.train(table, "recency")
    expected = listed(model, ids[0].bytes)
    assert expected != listed(model, "nobody")
    for spelling in ids[0], str(ids[0]), str(ids[0]).upper(), ids[0].hex:
        assert listed(model, spelling) == expected


@pytest.mark.parametrize("users", [2.0**53 + 2, [1, 2.0**60], np.array([2**25], np.float32)])
def test_a_float_that_has_lost_digits_is_refused(model, users):
    with pytest.raises(at.InputError, match="lost digits"):
        model.recommend(users=users)


def test_the_command_line_reads_its_files_as_python_does(events, shell):
    events.rename({"item_id": "thing"}).write_csv("log.csv")
    assert shell("aftertaste train log.csv --item thing --method recency -o a.model")[0] == 0
    Path("new.csv").write_text("user_id;thing\n77;2\n")
    Path("stock.csv").write_text(",thing\n0,10\n1,11\n2,12\n3,900\n")
    Path("banned.csv").write_bytes("thing;name\n11;Thé\n".encode("cp1252"))
    files = "--histories new.csv --candidates stock.csv --exclude banned.csv --encoding cp1252"
    for source in "a.model", "log.csv --item thing --method recency":
        _, out, err = shell(f"aftertaste recommend {source} {files} --json")
        assert {row["item"] for row in json.loads(out)["summary"]} == {"10", "12", "900"}
        assert "Candidates that the model lacks: 1." in err


@pytest.mark.parametrize("text", ["2,77\n3,77\n", "2,77,2000000000,5\n3,77,2000000001,4\n"])
def test_the_logs_positions_hold_for_a_file_of_another_width(events, tmp_path, text):
    events.select("item_id", "user_id", "ts").write_csv(tmp_path / "log.csv", include_header=False)
    log = at.read(tmp_path / "log.csv", user=2, item=1)
    model = reloaded(at.train(log, "recency"), tmp_path)
    assert listed(model, 77, histories=saved(tmp_path, text)) == listed(model, 77, histories=[2, 3])


@pytest.mark.parametrize("layout", [None, "baskets"])
def test_a_log_of_lines_has_new_events_in_lines(events, tmp_path, layout):
    rows = events.group_by("user_id", maintain_order=True).agg("item_id").rows()
    lines = ([user] * (layout is None) + items[: 3 + user % 4] for user, items in rows)
    path = saved(tmp_path, "\n".join(" ".join(map(str, x)) for x in lines), "log.txt")
    model = reloaded(at.train(at.read(path, layout=layout), "recency"), tmp_path)
    meant = [1, 2, 3] if layout else {1: [2, 3]}  # a new basket is not the log's first
    found = listed(model, None, histories=saved(tmp_path, "1 2 3\n"))
    assert found == listed(model, None, histories=meant)


@pytest.mark.parametrize(
    ("column", "value", "relation", "header", "kept", "dropped"),
    [
        ("event_type", "buy", "=buy", "event", "buy", "view"),
        ("paid", True, "=true", "paid", "TRUE", "FALSE"),
        ("store", 5, "=5", "store", "5.0", "6.0"),
        ("data.shop", "a", "=a", "shop", "a", "b"),
        ("day", "2024-01-31", "=2024-01-31", "day", "2025-01-31", None),
        ("ts", 10**9, "<1500000000", "ts", "2000000000", None),
    ],
)
def test_a_condition_holds_however_it_is_spelt_unless_it_picks_dates(
    events, tmp_path, column, value, relation, header, kept, dropped
):
    table = events.with_columns(pl.lit(value).alias(column))
    model = at.train(at.read(table, where=column + relation, time="ts"), "recency")
    text = f"user_id,item_id,{header}\n77,2,{kept}\n" + f"77,3,{dropped}\n" * bool(dropped)
    new = at.scan(saved(tmp_path, text), **({"time": "none"} if header == "day" else {}))
    assert listed(model, 77, histories=new) == listed(model, 77, histories=[2])


def test_a_condition_on_a_partition_holds_without_headers(events, tmp_path):
    log, new = events.write_csv(include_header=False), "77,{},2000000000\n"
    parts = {"log/shop=a": log, "new/shop=a": new.format(2), "new/shop=b": new.format(3)}
    for name, text in parts.items():
        (tmp_path / name).mkdir(parents=True)
        saved(tmp_path / name, text)
    model = at.train(at.read(tmp_path / "log", user=1, item=2, time=3, where="shop=a"), "recency")
    assert listed(model, 77, histories=tmp_path / "new") == listed(model, 77, histories=[2])


def test_new_events_may_be_records_a_series_or_lists_in_cells(model, tmp_path):
    table = pd.DataFrame({"user_id": [1, 1, 2], "item_id": [2, 3, 4]})
    expected = model.recommend(histories={1: [2, 3], 2: [4]})
    for given in (
        table.to_dict("records"),
        table.set_index("user_id")["item_id"],
        table.groupby("user_id")["item_id"].agg(list),
        saved(tmp_path, 'user_id,items\n1,"2,3"\n2,4\n'),
    ):
        assert model.recommend(histories=given).equals(expected)
    cart = saved(tmp_path, "item_id,quantity\n2,1\n3,-1\n")
    assert model.recommend(histories=cart).equals(model.recommend(histories=[2]))
    with pytest.raises(at.InputError, match="got a DataFrame"):
        model.recommend(histories={1: table})
    with pytest.raises(at.InputError, match="'user_id' is empty"):
        model.recommend(histories=saved(tmp_path, "user_id,item_id\n,2\n"))


def test_units_in_stock_are_not_taken_for_items(model, tmp_path):
    for given in (
        saved(tmp_path, "code,left\n900,3\n901,4\n902,5\n7,6\n", "a.csv"),
        saved(tmp_path, "7,3\n900,4\n", "b.csv"),
        pd.Series([3], pd.Index([7], name="item_id"), name="left"),
    ):
        assert [x for x in listed(model, 99, candidates=given) if int(x) < 900] == ["7"]


@pytest.mark.parametrize("header", ["", "email,item_id\n"])
def test_exclusions_find_their_users_under_any_name(events, tmp_path, header):
    model = at.train(events.with_columns(user_id=pl.format("u{}", "user_id")), "popularity")
    path = saved(tmp_path, f"{header}u1,2\nu2,3\nnobody,4\n")
    assert listed(model, "u1", exclude=path) == listed(model, "u1", exclude=[2])
    notes = at.recommend(model, users="u1", exclude=path).notes
    assert "Users with exclusions whom the model lacks: 1." in notes


def test_a_refusal_says_where_its_option_goes(model, tmp_path):
    path = saved(tmp_path, "item_id\n2\n", encoding="utf-16")
    with pytest.raises(at.InputError, match=r"encoding.*at\.scan"):
        model.recommend(candidates=path)
    assert listed(model, 99, candidates=at.scan(path, encoding="utf-16")) == ["2"]


def test_a_header_stays_one_beside_an_item_of_its_name(tmp_path):
    model = at.train({"user": [1, 1, 2], "item": ["item", "book", "jam"]}, "popularity")
    lists = model.recommend(1, histories=saved(tmp_path, "user,item\n2,book\n"))
    assert lists["user", "item"].rows() == [(2, "item")]
