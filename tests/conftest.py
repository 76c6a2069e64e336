import gc
import os
import shlex
import signal
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Seeded, and without deadlines: a kernel's first call compiles it.
settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")

# Idle threads of OpenBLAS spin, on a core that another process of the tests needs.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")

# A shell that starts the tests in the background has them ignore Ctrl-C, which some of them send.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    """The collector would otherwise walk all libraries and test modules, time and again."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys):
    """Runs a line such as "aftertaste describe a.csv" in an empty folder: status, out and err."""
    from aftertaste.cli import main

    monkeypatch.chdir(tmp_path)

    def run(line):
        monkeypatch.setattr(sys, "argv", shlex.split(line))
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def blank_charts(monkeypatch):
    """Drawing takes most of a page's time. The tests in `reporting` draw every chart."""
    from matplotlib.figure import Figure

    def blank(chart):
        figure = Figure()
        figure.add_subplot().set_axis_off()
        return figure

    monkeypatch.setattr("aftertaste.reporting.plotting.panel", blank)


@pytest.fixture
def few_copies(monkeypatch):
    """Preference models repeat a small log to average out noise, which only their fit needs."""
    monkeypatch.setattr("aftertaste.simulation.rating_histories._MOST_COPIES", 2)


@pytest.fixture(scope="session")
def data():
    """The folder of real logs, which are not part of the project."""
    folder = os.environ.get("AFTERTASTE_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("AFTERTASTE_DATA does not name the folder of real logs")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def ml100k(data):
    import aftertaste as at

    return at.read(data / "ml-100k" / "u.data")


@pytest.fixture(scope="session")
def ml1m(data):
    import aftertaste as at

    return at.read(data / "ml-1m" / "ratings.dat.gz")


@pytest.fixture
def every_family(monkeypatch):
    """`auto` keeps all its families, also on a log that gives them no support."""
    monkeypatch.setattr("aftertaste.recommenders.auto.admission._TO_ADMIT", 0)
