import json
import zipfile
from pathlib import Path

import polars as pl
import pytest

import aftertaste as at
from aftertaste.reporting.saving import load_to_show

pytestmark = pytest.mark.usefixtures("few_copies")

VERSION_1 = Path(__file__).with_name("version-1.aftertaste")


def test_a_report_loads_whole_and_draws_the_same_page(tmp_path):
    saved = at.report(at.planted(users=60, items=90, events=2000, memory=0.3), replicates=5)
    loaded = at.load(saved.save(tmp_path / "report.aftertaste"))
    for (path, before), (same_path, after) in zip(saved.walk(), loaded.walk(), strict=True):
        assert (path, before.to_json()) == (same_path, after.to_json())
        assert all(table.equals(after.tables[name]) for name, table in before.tables.items())
    first, second = (each.save(tmp_path / "a.html").read_bytes() for each in (saved, loaded))
    assert first == second


def test_format_version_1_opens_and_draws(tmp_path):
    report = at.load(VERSION_1)
    assert report.log["events"] == 900
    assert list(report.parts) == [
        "describe", "memory", "models", "structure", "evaluate", "repeats", "attribute",
        "dependence",
    ]  # fmt: skip
    assert report.save(tmp_path / "page.html").read_text(encoding="utf-8").count("<figure>") > 30


def test_a_newer_format_is_refused(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "new.aftertaste", "w") as archive:
        archive.writestr("result.json", json.dumps({"format_version": 99}))
    with pytest.raises(at.InputError, match="newer"):
        at.load(path)


@pytest.mark.parametrize(
    "damage",
    [{"notes": 5}, {"notes": [5]}, {"tables": []}, {"settings": None}, {"kind": 3},
     {"summary": "result.json"}, {"summary": "absent"}, {"parts": {"a": []}}, {"log": {}}],
)  # fmt: skip
def test_a_damaged_index_gets_a_message(tmp_path, damage):
    whole = at.describe(at.planted(users=20, events=300)).save(tmp_path / "whole.aftertaste")
    with zipfile.ZipFile(whole) as source, zipfile.ZipFile(tmp_path / "bad", "w") as archive:
        index = json.loads(source.read("result.json"))
        index["result"] |= damage
        for name in source.namelist():
            archive.writestr(name, json.dumps(index) if "json" in name else source.read(name))
    with pytest.raises(at.InputError, match="damaged"):
        (load_to_show if "log" in damage else at.load)(tmp_path / "bad")


def test_a_changed_byte_gets_a_message_or_changes_nothing(tmp_path):
    saved = at.Result("plain", pl.DataFrame({"value": [1.5]}), notes=("A note.",))
    whole = (path := saved.save(tmp_path / "a.aftertaste")).read_bytes()
    refused = 0
    for place in range(len(whole)):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x41]) + whole[place + 1 :])
        try:
            loaded = at.load(path)
        except at.InputError:
            refused += 1
        else:
            assert loaded.summary.equals(saved.summary) and loaded.notes == saved.notes
    assert refused > len(whole) / 2
