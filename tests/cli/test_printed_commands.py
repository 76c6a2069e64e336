"""What `advise` prints trains the model that it measured, and names no user."""

from pathlib import Path

import polars as pl
import pytest

import aftertaste as at
from benchmarks.mechanisms import MECHANISMS

METHOD = "auto(signals=popularity+repeats)"


@pytest.fixture(scope="module")
def events():
    events = MECHANISMS["buying-again"].frame(events=6000, seed=7)
    return events.with_columns(
        user=pl.format("p{}@x.example", "user"),
        cat=pl.format("c{}", pl.col("item").hash() % 150),
        kind=pl.Series(["buy", "buy", "view"]).gather(pl.int_range(len(events), eager=True) % 3),
    )


def advice(result):
    return result.answers["advice"][0]


def same_lists(expected):
    found, wanted = at.load_model("advised.model").recommend(), expected.recommend()
    return found["user", "item", "score"].equals(wanted["user", "item", "score"])


def test_the_command_line_prints_its_own_options(events, shell):
    events.rename({"user": "who's"}).write_csv("my shop.csv")
    _, out, _ = shell("""aftertaste advise 'my shop.csv' --user "who's" --seed 3""")
    assert "Build a buy-again list." in out
    assert shell(out.splitlines()[-1])[0] == 0
    assert same_lists(at.train(at.read("my shop.csv", user="who's"), METHOD, seed=3))


def test_a_log_that_python_read_keeps_its_options(events, shell):
    events.write_csv("-x.csv")
    events.select(pl.col("cat").unique(), size=1).write_csv("items.csv")
    log = at.read("-x.csv", item="cat", where={"kind": "buy"}, k_core=2, attributes="items.csv")
    command = advice(at.advise(log))
    assert shell(command)[0] == 0
    assert same_lists(at.train(log, command.split("--method ")[1].split()[0].strip("'")))


@pytest.mark.parametrize("made", ["table", "part", "shuffled"])
def test_a_log_that_no_file_holds_gets_a_line_of_python(events, shell, made):
    events.write_csv("log.csv")
    events.select(pl.col("item").unique(), size=1).write_csv("items.csv")
    log = at.read(events if made == "table" else "log.csv", attributes="items.csv")
    log = {"table": log, "part": log.take(slice(5000)), "shuffled": at.shuffle(log)}[made]
    exec(advice(at.advise(log)), {"at": at, "log": log})
    assert same_lists(at.train(log, at.load_model("advised.model").settings["method"]))


def test_the_demo_has_a_name_on_the_command_line(shell):
    from aftertaste.reading.recipes import command_words
    from aftertaste.simulation.planted import demo_log

    [name] = command_words(demo_log(1))
    assert shell(f"aftertaste train {name} --method popularity --seed 1 -o advised.model")[0] == 0
    assert same_lists(at.train(demo_log(1), "popularity", seed=1))


def test_no_user_of_a_condition_is_printed_or_saved(events, shell):
    events.write_csv("log.csv")
    address = events["user"][0]
    line = f"aftertaste advise log.csv --where user!={address} --where kind=buy"
    _, out, err = shell(f"{line} -o a.aftertaste --export tables")
    at.load("a.aftertaste").save("a.html"), at.load("a.aftertaste").save("a.json")
    files = [Path("a.html"), Path("a.json"), *Path("tables").rglob("*.*")]
    assert address not in out + err + "".join(each.read_text() for each in files)
    assert "in place of USER_ID" in " ".join(out.split())
    assert shell(out.splitlines()[-1].replace("USER_ID", address))[0] == 0
    expected = at.read("log.csv", where=[f"user!={address}", "kind=buy"])
    assert at.load_model("advised.model").describe().summary["events"][0] == len(expected)


@pytest.mark.parametrize(
    "line",
    ["train -o a.model --method popularity", "recommend --method popularity", "pairs",
     "evaluate --method popularity", "shuffle -o out.csv", "simulate -o out.csv"],
)  # fmt: skip
def test_every_command_says_what_was_left_out(shell, line):
    log = at.planted(users=40, items=300, events=1500).to_frame()
    log.with_columns(pl.when(pl.int_range(1500) >= 7).then("user")).write_csv("log.csv")
    status, out, err = shell(f"aftertaste {line} log.csv")
    assert status == 0 and ("7 (no user)" in err or "7 for no user" in " ".join(out.split()))


def test_a_target_is_trained_for(events, shell):
    events.write_csv("log.csv")
    _, out, _ = shell("aftertaste advise log.csv --target kind=buy")
    assert shell(out.splitlines()[-1])[0] == 0
    assert at.load_model("advised.model").settings["target"] == ["kind=buy"]


def test_options_in_a_generator_or_an_array_are_used_and_printed(events, shell):
    from aftertaste.reading.recipes import command_words

    events.write_csv("log.csv")
    log = at.read("log.csv", where=iter(["kind=view"]), unrated=pl.Series([-1]).to_numpy())
    assert len(log) == len(events.filter(kind="view"))
    assert command_words(log) == ["log.csv", "--unrated", "-1", "--where", "kind=view"]
