import signal
import threading
import time
from concurrent.futures import CancelledError

import numpy as np
import pytest

from aftertaste.runtime.errors import InputError
from aftertaste.runtime.options import running
from aftertaste.runtime.tasks import for_each, map_tasks, map_threads, side_by_side


def doubled(shared, spec):
    return {"values": shared * spec}


def test_analyses_run_together_and_answer_in_order():
    both = threading.Barrier(2, timeout=30)
    with running(jobs=2):
        answers = side_by_side([lambda: (both.wait(), "a"), lambda: (both.wait(), "b")], 2)
    assert [name for _, name in answers] == ["a", "b"]


@pytest.mark.parametrize(("jobs", "at_once"), [(1, 4), (4, 1), (4, 0)])
def test_without_threads_or_room_they_stay_on_the_callers(jobs, at_once):
    with running(jobs=jobs):
        assert set(side_by_side([threading.get_ident] * 3, at_once)) == {threading.get_ident()}


def test_all_their_tasks_together_keep_to_the_jobs():
    busy, counts = set(), []

    def task(_):
        busy.add(threading.get_ident())
        time.sleep(0.002)
        counts.append(len(busy))
        busy.remove(threading.get_ident())

    with running(jobs=3):
        side_by_side([lambda: for_each(task, range(12))] * 5, 5)
    assert len(counts) == 60
    assert max(counts) <= 3


def test_the_last_analysis_gets_the_idle_threads():
    three = threading.Barrier(3, timeout=30)

    def spread():
        return sorted(map_threads(lambda _: three.wait(), range(3)))

    with running(jobs=3):
        assert side_by_side([spread, list, list], 3)[0] == [0, 1, 2]


def test_they_share_the_memory_limit():
    def threads():
        own = threading.get_ident()
        return set(map_threads(lambda _: threading.get_ident() == own, range(4), task_bytes=2e8))

    with running(jobs=4, memory_limit="1GB"):
        assert threads() == {False}
        assert side_by_side([threads, threads], 2) == [{True}, {True}]


@pytest.mark.parametrize("failure", [InputError, KeyboardInterrupt])
def test_an_error_or_ctrl_c_stops_the_others_inside_their_tasks(failure):
    started, stopped = threading.Event(), threading.Event()

    def step(_):
        started.set()
        time.sleep(0.01)

    def task(_):
        try:
            for_each(step, range(3000))
        except CancelledError:
            stopped.set()
            raise

    def fail():
        started.wait(30)
        if failure is InputError:
            raise InputError("bad")
        signal.raise_signal(signal.SIGINT)

    with running(jobs=2), pytest.raises(failure):
        side_by_side([lambda: for_each(task, range(2)), fail], 2)
    assert stopped.wait(30)


def test_they_keep_the_checkpoint_and_share_one_display(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("FORCE_COLOR", "1")  # the same, for Rich before 14
    monkeypatch.setenv("TERM", "xterm")

    def analysis(label, specs):
        return lambda: list(map_tasks(doubled, np.arange(3), specs, label=label))

    for _ in range(2):
        capsys.readouterr()
        with running(jobs=2, checkpoint=tmp_path, progress=True):
            side_by_side([analysis("First", [1, 2, 3]), analysis("Second", [4, 5])], 2)
    printed = capsys.readouterr().err
    assert "reused 3 of 5 tasks" in printed  # one of each is run again, as a check
    assert all(label in printed for label in ("Analyses", "First ", "Second "))
    assert printed.count("\x1b[?25l") == 1  # each display hides the cursor
