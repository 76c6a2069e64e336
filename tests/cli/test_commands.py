import inspect
import json
import re
import subprocess
import sys

import polars as pl
import pytest

import aftertaste as at
from aftertaste.cli import options
from aftertaste.cli.commands import app

pytestmark = pytest.mark.usefixtures("blank_charts", "few_copies")

HEADER = "user,item,rating,time\n"


def rows(pairs, rating=lambda n: n * 7 % 5 + 1):
    lines = (f"u{u},i{i},{rating(n)},{10**9 + 900 * n}\n" for n, (u, i) in enumerate(pairs))
    return HEADER + "".join(lines)


EDGES = {
    "no bytes": "",
    "no rows": HEADER,
    "one row": rows([(0, 0)]),
    "one user": rows((0, n * 7 % 40) for n in range(40)),
    "one item": rows((n % 2, 0) for n in range(60)),
    "constant rating": rows(((n % 6, n * n % 53) for n in range(200)), lambda n: 4),
    "fully connected": rows((u, (i * 7 + u) % 25) for u in range(5) for i in range(25)),
    "pairs alone": "user,item\n" + "".join(f"u{n % 9},i{n * n % 31}\n" for n in range(250)),
}
EMPTY = dict.fromkeys(["no bytes", "no rows"], "holds no events")
NO_SPLIT = {"one row": "to predict"}
NOTHING_NEW = NO_SPLIT | {"one item": "--repeats"}
ONE_SESSION = dict.fromkeys(["one row", "one user", "one item", "fully connected"], "to predict")
NO_MODEL = {
    "one row": "--min-events",
    "one user": "quality varies",
    "one item": "ratings that vary",
    "constant rating": "ratings that vary",
    "pairs alone": "--rating",
}
# The edge cases that each command refuses, and with what words. Every other gets a result.
COMMANDS = {
    "describe": {},
    "memory": {"one row": "no history"},
    "structure": {},
    "pairs": {},
    "advise": {edge: "30 users" for edge in EDGES if edge not in EMPTY},
    "evaluate": NO_SPLIT,
    "evaluate --method auto --method ease": NO_SPLIT,
    "evaluate --method recency --split leave-last-session-out": {
        **ONE_SESSION,
        "pairs alone": "--session",
    },
    "attribute": NOTHING_NEW,
    "attribute --write-logs runs": NOTHING_NEW,
    "dependence": NO_SPLIT,
    "train -o out.model": {},
    "recommend --explain": {},
    "similar": {},
    "together": {},
    "audience --repeats": {},
    "simulate -o out.csv": NO_MODEL,
    # The paper counts a user's own rating in an item's quality, and keeps repeats.
    "simulate --paper --min-events 20 -o out.csv": {
        edge: NO_MODEL[edge] for edge in ("one row", "constant rating", "pairs alone")
    },
    "shuffle -o out.csv": {},
    "rewire -o out.csv": {},
    "report": {},
    "compare": {},
    "reproduce": {},
}
PAST_ANY_LIMIT = {int: ["10000000000"], float: ["nan", "inf"]}
NUMERIC_OPTIONS = [
    (command.name, (option.flags or [f"--{name.replace('_', '-')}"])[0], option.kind)
    for command in app.registered_commands
    for name, option in (options.ANALYSIS | options.READING | options.RUNNING).items()
    if name in inspect.signature(command.callback).parameters
    if option.kind in PAST_ANY_LIMIT and name != "seed"
    if name in options.ANALYSIS or command.name == "describe"
]


@pytest.fixture
def run(shell):
    at.planted(users=80, items=120, events=3000, taste=0.5, memory=0.3).save("log.csv")
    return lambda line: shell(f"aftertaste {line}")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("edge", EDGES)
@pytest.mark.parametrize("command", COMMANDS)
def test_an_edge_case_gets_its_result_or_its_refusal(run, tmp_path, command, edge):
    (tmp_path / "edge.csv").write_text(EDGES[edge])
    status, out, err = run(f"{command} edge.csv")
    if cause := (EMPTY | COMMANDS[command]).get(edge):
        assert (status, out, err.count("\n"), err[:7]) == (2, "", 1, "Error: ")
        assert cause in err
    else:
        assert status == 0, err
        assert out
        assert not re.search(r"\b(nan|inf)\b|None\b(?!\s+(is|are|stands)\b)", out)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("edge", [edge for edge in EDGES if edge not in EMPTY])
def test_an_edge_case_updates_its_own_model(run, tmp_path, edge):
    (tmp_path / "edge.csv").write_text(EDGES[edge])
    assert run("train edge.csv -o old.model")[0] == 0
    status, _, err = run("update old.model edge.csv -o new.model")
    assert status == 0, err
    assert repr(at.load_model("new.model")) == repr(at.load_model("old.model"))


def test_every_command_that_reads_a_log_has_its_edge_cases():
    names = {command.name for command in app.registered_commands}
    assert names - {line.split()[0] for line in COMMANDS} == {"demo", "show", "update"}


@pytest.mark.parametrize(("command", "flag", "kind"), NUMERIC_OPTIONS)
def test_a_number_past_its_limit_is_refused_by_name(run, command, flag, kind):
    line = "demo" if command == "demo" else f"{command} log.csv -o out.csv"
    for value in PAST_ANY_LIMIT[kind]:
        status, _, err = run(f"{line} {flag} {value}")
        assert status == 2
        assert err.startswith(f"Error: {flag} ")


@pytest.mark.parametrize("command", COMMANDS)
def test_json_is_one_object_and_nothing_else(run, command):
    status, out, _ = run(f"{command} log.csv --json")
    printed = json.loads(out)
    assert status == 0
    assert printed.keys() >= {"summary", "settings", "log", "version"}
    assert printed["summary"] or command == "pairs"  # this log is too small to show any


def test_the_command_line_gives_what_the_library_does(run):
    _, out, _ = run("memory log.csv --json --seed 3 --replicates 9 --null user --series rating")
    result = at.memory(at.read("log.csv"), seed=3, replicates=9, nulls="user", series="rating")
    assert json.loads(out) == json.loads(result.to_json())


@pytest.mark.parametrize(
    ("line", "message"),
    [("describe absent.csv", "absent.csv"), ("describe log.csv --user nobody", "nobody"),
     ("shuffle log.csv -o log.csv", "input"), ("describe log.csv -o log.csv", "input"),
     ("rewire log.csv -o out.docx", "extension"), ("report log.csv -o no/out.html", "folder"),
     ("evaluate log.csv --method hybird", "hybrid?"), ("memory log.csv --jobs 0", "--jobs"),
     ("report log.csv --memory-limit 1KB", "needs about"), ("show log.csv", "not a saved"),
     ("evaluate log.csv --seed 1 --seed 2", "--seed is given 2 times"),
     ("train log.csv -o a.model --repeats --no-repeats", "given 2 times"),
     ("simulate log.csv -o a.csv --save-model a.csv", "same file")],
)  # fmt: skip
def test_a_bad_call_names_its_cause_and_loses_nothing(run, tmp_path, line, message):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    status, _, err = run(line)
    assert status == 2
    assert message in err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_an_output_may_not_join_the_input_folder(run, tmp_path):
    (tmp_path / "parts").mkdir()
    at.read("log.csv").save("parts/0.parquet")
    for line in (
        "rewire parts -o parts/null.parquet",
        "describe parts --export parts/tables --tables parquet",
    ):
        status, _, err = run(line)
        assert (status, "would become part of that log" in err) == (2, True)
    assert [path.name for path in (tmp_path / "parts").iterdir()] == ["0.parquet"]


def test_a_saved_model_simulates_the_same_log(run):
    run("simulate log.csv -o first.csv --save-model model.json --per-user")
    run("simulate log.csv -o second.csv --model model.json")
    assert pl.read_csv("first.csv").equals(pl.read_csv("second.csv"))


def test_a_stored_reason_has_flags_wherever_it_was_made(run):
    _, out, _ = run("report log.csv --rating none --replicates 2 --json")
    stored = at.report(at.read("log.csv", rating="none"), replicates=2).skipped
    assert stored == json.loads(out)["skipped"]
    assert "--rating" in stored["models"]


def test_a_saved_result_is_shown_without_its_log(run, tmp_path):
    _, first, _ = run("structure log.csv -o saved.aftertaste")
    (tmp_path / "log.csv").unlink()
    assert run("show saved.aftertaste")[1] == first


def test_a_trained_model_is_shown_as_train_described_it(run, tmp_path):
    _, first, _ = run("train log.csv --method popularity -o shop.bin")
    assert run("show shop.bin -o shop.html")[:2] == (0, first)
    with pytest.raises(at.InputError, match=r"is a trained model.*load_model"):
        at.load("shop.bin")
    (tmp_path / "cut.model").write_bytes((tmp_path / "shop.bin").read_bytes()[:100])
    assert "not a saved model, or is damaged" in run("show cut.model")[2]


def test_a_saved_file_in_the_wrong_place_is_called_what_it_is(run):
    run("describe log.csv -o saved.aftertaste")
    run("train log.csv --method popularity -o shop.model")
    run("simulate log.csv --model markov --save-model markov.json -o new.csv")
    for line, cause in {
        "describe shop.model": "trained model, not a log",
        "recommend saved.aftertaste": "saved result, not a log",
        "recommend markov.json": "preference model, not a log",
        "show markov.json": "preference model, not a saved result",
        "simulate log.csv --model shop.model -o new.csv": "trained model, not a preference model",
    }.items():
        status, _, err = run(line)
        assert status == 2 and cause in err, err
    with pytest.raises(at.InputError, match="is a saved result"):
        at.load_model("saved.aftertaste")


def test_the_demo_writes_a_page_and_replaces_none(run, tmp_path):
    (tmp_path / "demo.html").write_text("mine")
    status, out, _ = run("demo --replicates 3")
    assert (status, (tmp_path / "demo.html").read_text()) == (0, "mine")
    assert "simulated" in out
    assert (tmp_path / "demo-2.html").exists()


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "aftertaste", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()
    assert "typer" in imports
    assert not {"numba", "matplotlib", "polars", "numpy"} & set(imports)


def test_output_is_utf8_whatever_the_locale(tmp_path, monkeypatch):
    (file := tmp_path / "журнал.csv").write_text(EDGES["one user"])
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    command = [sys.executable, "-m", "aftertaste", "describe", file]
    assert "журнал" in subprocess.run(command, capture_output=True, check=True).stdout.decode()
