"""What release 949d7cd saved opens whole, and says what it said then.

`949d7cd.json` was written by that release. For each file and each part of it, it has the answers,
and every finding's question, verdict and numbers. Neither it nor the files may be made again by a
later release.
"""

import json
import re
from functools import cache
from html import unescape

import pytest

from aftertaste.reporting.analyses import findings
from tests.released import FOLDER, advised_model, contents, opened, saved_files

SAID = json.loads((FOLDER / "949d7cd.json").read_text(encoding="utf-8"))


def found(result):
    return [(each.question, each.verdict, numbers(each.answer)) for each in findings(result)]


def numbers(text):
    return set(re.findall(r"[−+]?\d+(?:[.,]\d+)*%?", text))


@cache
def loaded(name):
    return opened(saved_files()[name])


def comparable(answers):
    """The words may change, but not the figures, nor the model that a command trains."""
    return [
        (*row, numbers(answer), advised_model(to_do) if "aftertaste train" in to_do else to_do)
        for *row, answer, to_do in answers
    ]


def assert_whole(result, saved):
    assert (result.kind, result.version) == (saved["kind"], saved["version"])
    assert (list(result.notes), result.skipped) == (saved["notes"], saved["skipped"])
    assert result.settings.items() >= saved["settings"].items()
    assert result.log.items() >= saved["log"].items()
    assert result.summary.select(saved["summary"].columns).equals(saved["summary"])
    for name, table in saved["tables"].items():
        assert result.tables[name].select(table.columns).equals(table), name
    assert list(result.parts) == list(saved["parts"])
    for name, part in saved["parts"].items():
        assert_whole(result.parts[name], part)


@pytest.mark.parametrize("name", SAID)
def test_nothing_is_lost(name):
    assert_whole(loaded(name), contents(name))


@pytest.mark.parametrize("name", SAID)
def test_every_part_gives_the_same_verdicts_and_answers(name):
    parts = {"/".join(path): part for path, part in loaded(name).walk()}
    for path, said in SAID[name].items():
        assert found(parts[path]) == [(*x, numbers(text)) for *x, text in said["findings"]], path
        assert comparable(parts[path].answers.rows()) == comparable(said["answers"]), path


@pytest.mark.parametrize("name", SAID)
def test_every_part_prints_its_questions(name):
    for path, part in loaded(name).walk():
        text, said = " ".join(str(part).split()), SAID[name]["/".join(path)]
        if part.kind == "report":  # which prints its short form
            assert "Taste: " in text and "Sequence: " in text
        else:
            assert text and all(question in text for question, *_ in said["findings"]), path


@pytest.mark.parametrize("name", ["one-visit-advise", "null-test", "tail", "pairs", "decay"])
def test_a_page_is_drawn(name, tmp_path):
    page = unescape(loaded(name).save(tmp_path / "page.html").read_text(encoding="utf-8"))
    assert "<figure>" in page
    assert all(question in page for question, *_ in SAID[name][""]["findings"])


@pytest.mark.parametrize("name", ["report", "compare", "reproduce"])
def test_a_page_of_many_parts_is_laid_out(name, tmp_path, monkeypatch):
    monkeypatch.setattr("aftertaste.reporting.page._image", lambda chart: "")  # seconds of drawing
    page = unescape(loaded(name).save(tmp_path / "page.html").read_text(encoding="utf-8"))
    assert "<figure>" in page
    for question, _, answer, _ in SAID[name][""]["answers"]:
        assert numbers(answer) <= numbers(page), question


def test_a_result_that_is_saved_again_says_the_same(tmp_path):
    again = opened(loaded("report").save(tmp_path / "again.aftertaste").read_bytes())
    assert_whole(again, contents("report"))
    assert comparable(again.answers.rows()) == comparable(SAID["report"][""]["answers"])
