"""The manual's `python` blocks and `$ aftertaste` lines run, on a simulated `ratings.csv`."""

import re
import shlex
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import aftertaste as at
from aftertaste.cli import main, options
from aftertaste.cli.commands import app
from aftertaste.recommenders.models.builtin import BUILT_IN

ROOT = Path(__file__).parent.parent
PAGES = {path.name: path for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
RUNNABLE = re.compile(r"^```python\n(.*?)^```|^\$ (aftertaste [^\n]*)", re.S | re.M)


def text(page):
    return PAGES[page].read_text(encoding="utf-8")


@pytest.mark.usefixtures("blank_charts", "few_copies")
@pytest.mark.parametrize("page", [page for page in PAGES if RUNNABLE.search(text(page))])
def test_the_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log = at.planted(users=100, items=150, events=4000, taste=0.5, memory=0.3, returns=0.1)
    log.save("ratings.csv")
    kind = (
        pl.when(pl.int_range(pl.len()) % 4 == 0).then(pl.lit("purchase")).otherwise(pl.lit("view"))
    )
    log.to_frame().drop("rating").with_columns(event_type=kind).write_csv("shop.csv")
    pl.DataFrame(
        {
            "item": log.item_ids,
            "title": "Title of " + log.item_ids,
            "genre": log.item_ids.str.tail(1).str.pad_start(2, "g"),
            "product_category": np.arange(log.n_items) % 20,
            "department": np.arange(log.n_items) % 3,
        }
    ).write_csv("items.csv")
    sizes = {"user": log.user_ids, "household_size": np.arange(log.n_users) % 3 + 1}
    pl.DataFrame(sizes).write_csv("customers.csv")
    names = {"__name__": "__main__"}
    for code, command in RUNNABLE.findall(text(page)):
        if code:
            exec(code, names)
            continue
        monkeypatch.setattr(sys, "argv", shlex.split(command, comments=True))
        with pytest.raises(SystemExit) as stop:
            main()
        assert stop.value.code == 0, command


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", text(page))
    assert [each for each in targets if not (PAGES[page].parent / each).exists()] == []


def test_the_reference_names_every_function_command_option_and_method():
    groups = options.READING | options.RUNNING | options.SHOWING | options.ANALYSIS
    flags = [(each.flags or [f"--{name.replace('_', '-')}"])[0] for name, each in groups.items()]
    commands = [command.name for command in app.registered_commands]
    wanted = [*(f"at.{name}" for name in at.__all__), *commands, *flags, *BUILT_IN]
    assert [name for name in wanted if f"`{name}" not in text("reference.md")] == []
