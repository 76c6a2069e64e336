"""Decisions are made once and stored. Results of format 1 get theirs as they load."""

import json
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest

import aftertaste as at
from aftertaste.evaluation.advice import choice, models
from aftertaste.recommenders.signals import FAMILIES
from aftertaste.reporting.analyses import findings
from aftertaste.results.decision import Decision
from tests.released import advised_model, contents, opened, saved_files, variant
from tests.reporting.test_advice_wording import PAYS, advice, before, saved_advice
from tests.reporting.test_wording import changed, printed

SIX_STEPS = ["popularity", "trends", "repeats", "taste", "visit", "order"]


def command(result):
    return result.answers.filter(question="build")["advice"].item()


@pytest.mark.parametrize("place", [2, 6])
def test_a_further_family_does_not_rewrite_saved_advice(place, monkeypatch, tmp_path):
    log = at.planted(users=150, items=100, events=5000, order=0.7)
    path = at.advise(log).save(tmp_path / "advice.aftertaste")
    said = at.load(path).to_json()

    steps = (*SIX_STEPS[:place], "seasons", *SIX_STEPS[place:])
    monkeypatch.setitem(FAMILIES, "seasons", FAMILIES["trends"])
    for module in (choice, models):
        monkeypatch.setattr(module, "STEPS", steps)
    assert at.load(path).to_json() == said
    of_format_2, of_format_1 = at.load(path), advice(before(order=PAYS))
    for result, advised in (of_format_2, ["popularity", "order"]), (of_format_1, SIX_STEPS):
        assert list(result.decisions["build"].about) == advised
        assert advised_model(command(result))[0] == advised


def test_the_words_follow_the_stored_decision_and_not_the_tables():
    result = advice(before(taste=PAYS))
    stored = Decision("undecided", "unsure", ("popularity", "trends"))
    result = replace(result, decisions={**result.decisions, "build": stored})
    assert result.answers["verdict"].item() == "undecided"
    assert result.answers["answer"].item().startswith("Start with a best-seller list")
    assert advised_model(command(result))[0] == ["popularity", "trends"]


def test_json_has_the_decisions_with_their_figures():
    result = opened(saved_files()["decay"])
    pair = {"method": "item-cf", "baseline": "popularity", "metric": "ndcg"}
    (row,) = result.tables["differences"].filter(**pair).to_dicts()
    assert json.loads(result.to_json())["decisions"]["accuracy"] == {
        "verdict": "negligible", "reason": "worse", "about": ["item-cf", "popularity"],
        "estimate": row["difference"], "low": row["low"], "high": row["high"],
    }  # fmt: skip


@pytest.mark.parametrize(("chance", "verdict"), [(0.0, "present"), (1.0, "negligible")])
def test_a_method_must_beat_a_guess_as_well_as_the_baseline(chance, verdict):
    saved = contents("decay")
    ahead = {"difference": 0.1, "low": 0.05, "high": 0.15, "verdict": "present"}
    tables = {
        "differences": changed(saved["tables"]["differences"], {}, **ahead),
        "counts": changed(saved["tables"]["counts"], {}, chance_ndcg=chance),
    }
    answer = variant(saved, tables=tables).answers.row(0, named=True)
    assert answer["verdict"] == verdict
    assert ("but no better than a guess" in answer["answer"]) == bool(chance)


def test_repeats_that_never_happen_are_ruled_out():
    saved = contents("report", "memory") | {"parts": {}}
    never = {"observed": 0, "null_mean": 0, "verdict": "undecided"}
    result = variant(saved, summary=changed(saved["summary"], {"statistic": "repeats"}, **never))
    assert "[negligible] No. No history analysed has an item twice." in printed(result)


def test_a_report_finds_segments_that_differ_in_any_of_its_parts():
    saved = contents("report")
    table = saved["parts"]["structure"]["tables"]["segments"]
    differing = table.with_columns(verdict=pl.lit("present"))
    assert variant(saved).decisions["segments"].verdict == "undecided"
    saved["parts"]["structure"]["tables"]["segments"] = differing
    report = variant(saved)
    assert report.decisions["segments"] == report.parts["structure"].decisions["segments"]
    assert report.answers.filter(question="segments")["verdict"].to_list() == ["present"]


def test_a_report_names_what_differs_in_each_of_its_parts():
    saved = contents("report")
    for name in ("memory", "structure"):
        tables = saved["parts"][name]["tables"]
        tables["segments"] = tables["segments"].with_columns(verdict=pl.lit("present"))
    answer = variant(saved).answers.filter(question="segments")["answer"].item()
    assert "Lasting taste is higher in “5–25 events”" in answer
    assert "The pull of what came just before is " in answer


def test_the_first_releases_report_says_what_it_lacks(tmp_path):
    report = at.load(Path(__file__).with_name("version-1.aftertaste"))
    again = at.load(report.save(tmp_path / "again.aftertaste"))
    for each in (report, again):
        assert each.decisions["build"] == Decision("undecided", "skipped", ("advise",))
        assert "saved before gains were measured" in findings(each)[0].answer
        assert str(each.parts["attribute"]).count("saved before time windows were refined") == 1
    assert "saved before" not in str(opened(saved_files()["report"]).parts["attribute"])


@pytest.mark.parametrize(
    ("typed", "kept"),
    [
        ("who!=ada", "who!=USER_ID"),
        ("WHO = ada", "WHO =USER_ID"),
        ("user==ada", "user==USER_ID"),
        ("customer_id=ada", "customer_id=USER_ID"),
        ("trip=ada", "trip=USER_ID"),
        ("contact!=ada@example.org", "contact!=USER_ID"),
        ("1=ada", "1=USER_ID"),
        ("3=5", "3=5"),
        ("country=France", "country=France"),
        ("who>=100", "who>=100"),
    ],
)
def test_values_that_may_name_a_user_are_dropped_from_an_old_command(typed, kept):
    source = ["user=all.csv", "--where", typed, "--where", "kind=sale"]
    roles = {"user": "who", "item": "what", "rating": "column 3", "session": "trip"}
    saved = saved_advice(before(taste=PAYS), source=source)
    saved["log"]["roles"] = roles
    report = variant(contents("report") | {"parts": {"advise": saved}})
    for result in (variant(saved), report.parts["advise"]):
        assert result.settings["source"] == [*source[:2], kept, *source[3:]]
        assert "ada" not in result.to_json()
        assert ("in place of USER_ID" in result.answers["answer"].item()) == (kept != typed)
