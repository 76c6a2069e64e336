import ast
import pickle
import re
from pathlib import Path

import pytest

import aftertaste as at
from aftertaste.runtime.errors import InputError, Unsupported, check_between, check_count
from tests.logs import make_log


@pytest.mark.parametrize(
    ("written", "in_python"),
    [
        ("Lower --min-rating.", "Lower `min_rating`."),
        ("-k must be 1, and --k-core needs 2", "`k` must be 1, and `k_core` needs 2"),
        ("with --time (or --time none).", 'with `time` (or `time="none"`).'),
        ("--split global-time needs times", '`split="global-time"` needs times'),
        ("Give --time-format '%d %m' or --seed 1.", "Give `time_format='%d %m'` or `seed=1`."),
        ("--header or --no-header, --for", "`header` or `header=False`, `users`"),
        ("A user's --item and the users' --user", "A user's `item` and the users' `user`"),
    ],
)
def test_python_callers_read_keywords_and_the_command_line_flags(written, in_python):
    error = InputError(written)
    assert (str(error), error.message) == (in_python, written)


@pytest.mark.parametrize(
    "text",
    [repr("a --time b"), repr("it's --time"), repr("'\" --time "), "a--time", "--time.csv",
     "runs/--seed", "top-k", "`dask worker --memory-limit`"],
)  # fmt: skip
def test_other_peoples_text_is_left_alone(text):
    assert str(InputError(f"{text} is bad: see --item")) == f"{text} is bad: see `item`"


def test_a_subject_is_left_alone_and_survives_the_trip_from_a_worker():
    error = pickle.loads(pickle.dumps(Unsupported("Give --time.").about("my --seed 1.csv")))
    assert type(error) is Unsupported
    assert str(error) == "my --seed 1.csv: Give `time`."
    assert error.message == "my --seed 1.csv: Give --time."


def test_the_package_passes_on_messages_as_written():
    """`str(error)` would put keywords on the command line, and into stored results."""
    rewritten = [
        f"{path.name}:{node.lineno}"
        for path in Path(at.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.ExceptHandler) and node.name
        if re.search("InputError|Unsupported", ast.unparse(node.type))
        if re.search(rf"str\({node.name}\)|\{{{node.name}\}}", ast.unparse(node))
    ]
    assert rewritten == []


@pytest.mark.parametrize(
    ("option", "most"), [("--replicates", 100_000), ("--jobs", 1024), ("--k-core", 2**31 - 1)]
)
def test_a_count_may_reach_its_limit_and_not_pass_it(option, most):
    check_count(option, most)
    with pytest.raises(InputError, match=f"at most {most:,}; got {most + 1:,}"):
        check_count(option, most + 1)


@pytest.mark.parametrize("value", [True, 2.0, "2", 0])
def test_a_count_is_a_whole_number(value):
    with pytest.raises(InputError, match="whole number"):
        check_count("-k", value)


@pytest.mark.parametrize("value", [float("nan"), float("inf"), -float("inf"), "3"])
def test_a_number_is_finite(value):
    with pytest.raises(InputError, match="`min_rating` must be a finite number"):
        make_log("ab", "xy", [1, 5]).link_threshold(value)
    with pytest.raises(InputError, match="length must be"):
        check_between("length", value, 1, float("inf"))
