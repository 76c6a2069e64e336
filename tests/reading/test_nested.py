"""Records inside a row, at any depth."""

import json

import pandas as pd
import polars as pl
import pytest

import aftertaste as at

PAIRS = [("u1", "p1"), ("u1", "p2"), ("u2", "p1"), ("u2", "p3")]


def pairs(log):
    return log.to_frame().select("user", "item").rows()


@pytest.fixture(params=["jsonl", "json", "parquet", "arrow", "pandas", "csv"])
def saved(request, tmp_path):
    def save(records):
        path, table = tmp_path / f"log.{request.param}", pl.DataFrame(records)
        if request.param == "arrow":
            return table.to_arrow()
        if request.param == "pandas":
            return pd.DataFrame(records)
        if request.param == "csv":  # as warehouses export a column of JSON
            nested = [name for name, dtype in table.schema.items() if dtype.is_nested()]
            texts = ({**row, **{x: json.dumps(row[x]) for x in nested}} for row in records)
            pl.DataFrame(list(texts)).write_csv(path)
        else:
            getattr(table, f"write_{request.param.replace('jsonl', 'ndjson')}")(path)
        return path

    return save


def test_a_field_is_found_or_named(saved):
    source = saved([{"userId": u, "properties": {"product_id": i, "x": "y"}} for u, i in PAIRS])
    for options in {}, {"item": "properties.product_id"}, {"item": "product_id"}:
        assert pairs(at.read(source, **options)) == PAIRS
    assert at.read(source, item="properties.x").item_ids.to_list() == ["y"]


def test_every_part_may_be_deep(saved):
    records = [
        {
            "context": {"user": {"id": user, "created_at": "2020-01-01"}, "ts": 1_700_000_000 + n},
            "data": {"line": {"product": {"id": item, "rating": 4}, "quantity": 2 - n}},
        }
        for n, (user, item) in enumerate(PAIRS)
    ]
    log = at.read(saved(records))
    assert (pairs(log), log.rating) == (PAIRS[:3], None)
    assert log.origin.roles["time"] == "context.ts"
    assert pairs(at.read(saved(records), where="data.line.quantity<1")) == PAIRS[2:]


def test_lists_in_records_and_records_in_lists(saved):
    def lines(user):
        return [{"product": {"id": item}} for each, item in PAIRS if each == user]

    source = saved([{"user": x, "cart": {"lines": lines(x)}} for x in ("u1", "u2")])
    assert pairs(at.read(source)) == pairs(at.read(source, item="cart.lines.product.id")) == PAIRS
    source = saved([{"user": x, "orders": [{"lines": lines(x)}]} for x in ("u1", "u2")])
    assert pairs(at.read(source)) == PAIRS


def test_two_fields_that_may_be_the_item_are_refused(saved):
    source = saved([{"user": u, "a": {"item_id": i}, "b": {"item_id": "z"}} for u, i in PAIRS])
    with pytest.raises(at.InputError, match=r"'a.item_id', 'b.item_id' may be the item"):
        at.read(source)
    assert pairs(at.read(source, item="a.item_id")) == PAIRS


def test_fields_that_first_come_late_and_records_that_are_none(read):
    early = '{"user": 1, "properties": null}\n' * 1200 + '{"user": 1, "properties": []}\n'
    late = '{"user": 2, "properties": {"sku": 5}}\n{"user": 3, "properties": {"sku": 6, "qty": -1}}'
    log = read(early + late)
    assert pairs(log) == [("2", "5")]
    assert log.origin.left_out == {"no item": 1201, "a return, by 'properties.qty'": 1}


def test_malformed_json_in_a_cell_is_named_by_its_line(read):
    with pytest.raises(at.InputError, match="line 3, column 'p' holds malformed JSON"):
        read('user\tp\n1\t{"item": 1}\n2\t{"item": \n')


def test_records_that_play_no_part_do_not_stop_a_reading_in_parts(tmp_path):
    rows = [{"user": u, "item": i, "device": {"type": "phone"}} for u, i in PAIRS]
    pl.DataFrame(rows).write_parquet(path := tmp_path / "log.parquet")
    assert at.describe(at.scan(path, in_parts=True)).summary["events"].item() == 4
    with pytest.raises(at.InputError, match="flat"):
        at.describe(at.scan(path, in_parts=True, item="device.type"))


def test_a_model_reads_the_fields_of_new_events_as_it_read_its_log():
    def events(*rows):
        return pl.DataFrame([{"user": u, "item": i, "context": {"shop": x}} for u, i, x in rows])

    log = at.read(events(*((u, i, "web") for u, i in PAIRS)), where="context.shop=web")
    new = events(("u9", "p1", "web"), ("u9", "p2", "till"))
    lists = at.train(log, "popularity").recommend(3, histories=new)
    assert set(lists["item"]) == {"p2", "p3"}


@pytest.mark.parametrize("form", ["parquet", "ndjson"])
def test_the_records_of_a_folder_may_differ_but_for_the_fields_in_use(tmp_path, form):
    def save(number, fields):
        table = pl.DataFrame([{"user": f"u{number}", "data": fields}])
        getattr(table, f"write_{form}")(tmp_path / f"part-{number}.{form}")

    save(1, {"sku": "p1", "note": "x"})
    save(2, {"sku": "p2"})
    assert pairs(at.read(tmp_path)) == [("u1", "p1"), ("u2", "p2")]
    save(3, {"product": "p3"})
    with pytest.raises(at.InputError, match=r"part-3.*no field 'data.sku'"):
        at.read(tmp_path)


def two_files(folder, first, second):
    for number, fields in enumerate([first, second], start=1):
        record = {"user": f"u{number}", "data": fields}
        (folder / f"part-{number}.jsonl").write_text(json.dumps(record) + "\n")
    return folder


@pytest.mark.parametrize(
    ("field", "options"),
    [
        ("one", {}),
        ("none", {"rating": "none"}),
        ("hop", {"where": "shop=web"}),
        ("web", {"where": "shop=web"}),
    ],
)
def test_a_file_may_lack_a_field_that_no_option_names(tmp_path, field, options):
    first, second = {"sku": "p1", "shop": "web", field: "x"}, {"sku": "p2", "shop": "web"}
    log = at.read(two_files(tmp_path, first, second), **options)
    assert pairs(log) == [("u1", "p1"), ("u2", "p2")]


@pytest.mark.parametrize(
    "options",
    [{"where": "mark=4"}, {"where": {"data.mark": 4}}, {"rating": "DataMark"}, {"rating": 3}],
)
def test_no_file_may_lack_a_field_that_an_option_names(tmp_path, options):
    with pytest.raises(at.InputError, match=r"part-2.*no field 'data.mark'"):
        at.read(two_files(tmp_path, {"sku": "p1", "mark": 4}, {"sku": "p2"}), **options)


def test_no_file_may_lack_a_list_in_which_an_option_names_a_field(tmp_path):
    folder = two_files(tmp_path, {"lines": [{"ref": "p1"}]}, {"note": "x"})
    with pytest.raises(at.InputError, match=r"part-2.*no field 'data.lines'"):
        at.read(folder, item="data.lines.ref")
