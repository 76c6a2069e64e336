import threading
import time

import numpy as np
import pytest

from aftertaste.runtime.errors import InputError
from aftertaste.runtime.options import memory_limit, running
from aftertaste.runtime.tasks import map_tasks, map_threads


def scaled(shared, spec):
    time.sleep(0.002 * (spec % 3))  # so that tasks finish out of order
    return {"values": shared * spec}


@pytest.mark.parametrize("jobs", [1, 2, 5])
def test_results_come_in_the_order_of_the_specs(jobs):
    with running(jobs=jobs):
        results = list(map_tasks(scaled, np.arange(3), range(20), label="Scaling"))
    assert [result["values"].tolist() for result in results] == [[0, n, 2 * n] for n in range(20)]


def test_tasks_really_run_side_by_side():
    both = threading.Barrier(2, timeout=30)
    with running(jobs=2):
        assert sorted(map_threads(lambda _: both.wait(), range(2))) == [0, 1]


def test_a_map_inside_a_task_stays_on_its_thread():
    def outer(_):
        return set(map_threads(lambda _: threading.get_ident(), range(8))) == {
            threading.get_ident()
        }

    with running(jobs=3):
        assert all(map_threads(outer, range(3)))


def test_an_error_stops_the_other_tasks_at_their_next_step():
    started, failed, ended = threading.Event(), threading.Event(), threading.Event()
    steps = []

    def step(number):
        started.set()
        failed.wait(30)
        steps.append(number)

    def task(number):
        if number == 0:
            started.wait(30)
            raise InputError("bad")
        try:
            list(map_threads(step, range(100)))
        finally:
            ended.set()

    with running(jobs=2), pytest.raises(InputError, match="bad"):
        list(map_threads(task, range(2)))
    failed.set()
    assert ended.wait(30)
    assert steps == [0]


def test_the_memory_limit_holds_tasks_back_and_refuses_what_cannot_fit():
    with running(jobs=4, memory_limit="1GB"):
        threads = set(map_threads(lambda _: threading.get_ident(), range(8), task_bytes=4e8))
        assert threads == {threading.get_ident()}
        with pytest.raises(InputError, match=r"Scaling needs about 2\.0 GB.*`memory_limit"):
            map_tasks(scaled, np.arange(3), [1], label="Scaling", task_bytes=2e9)


@pytest.mark.parametrize(
    ("typed", "size"),
    [("8GB", 8e9), ("1.5 gb", 1.5e9), ("500M", 5e8), ("2GiB", 2**31), (4096, 4096), (8e9, 8e9)],
)
def test_sizes_as_people_type_them(typed, size):
    with running(memory_limit=typed), running(jobs=1):
        assert memory_limit() == size


@pytest.mark.parametrize("options", [{"jobs": 0}, {"jobs": 1.5}, {"memory_limit": "lots"}])
def test_bad_options_are_named(options):
    with pytest.raises(InputError, match=f"`{next(iter(options))}`"), running(**options):
        pass


def test_a_misspelt_keyword_is_not_ignored():
    with pytest.raises(TypeError, match="replicate"), running(replicate=5):
        pass


def test_progress_goes_to_standard_error(capsys, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("FORCE_COLOR", "1")  # the same, for Rich before 14
    monkeypatch.setenv("TERM", "xterm")
    with running(progress=True):
        list(map_tasks(scaled, np.arange(3), range(4), label="Scaling [bold]"))
    printed = capsys.readouterr()
    assert "Scaling [bold]" in printed.err
    assert printed.out == ""
