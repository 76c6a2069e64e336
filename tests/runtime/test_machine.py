"""Fitting into the process: a container's limits, other libraries' threads, and forks."""

import json
import subprocess
import sys

import psutil
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from aftertaste.runtime import machine
from aftertaste.runtime.options import running
from aftertaste.runtime.tasks import map_threads

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="forks by default only on Linux")


@pytest.mark.parametrize(
    ("membership", "files", "limit"),
    [
        ("0::/", {"memory.max": "2000"}, 2000),
        ("0::/job/step", {"job/memory.max": "3000", "job/step/memory.max": "max"}, 3000),
        ("0::/job", {"job/memory.max": "4000", "other/memory.max": "1"}, 4000),
        ("5:cpu:/a\n4:memory:/docker/a", {"memory/memory.limit_in_bytes": "5000"}, 5000),
        ("4:memory:/", {"memory/memory.limit_in_bytes": "9223372036854771712"}, None),
        ("", {}, None),
    ],
)
def test_memory_is_the_lowest_limit_in_force(tmp_path, monkeypatch, membership, files, limit):
    for name, text in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(machine, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(machine, "_CGROUPS", tmp_path)
    assert machine.usable_memory.__wrapped__() == (limit or psutil.virtual_memory().total)


def library_threads(_=None):
    return {each["num_threads"] for each in threadpool_info()}


def test_jobs_bounds_the_libraries_for_as_long_as_the_run(monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 8)
    with threadpool_limits(3):
        if library_threads() != {3}:
            pytest.skip("these libraries have no adjustable threads")
        with running(jobs=2):
            assert library_threads() == {2}
            assert all(max(each) <= 2 for each in map_threads(library_threads, range(2)))
            with running(jobs=1):
                assert library_threads() == {2}
        with running(jobs=4):
            assert library_threads() == {3}
        assert library_threads() == {3}


def test_a_library_that_starts_during_a_run_is_bounded_from_the_next_task(monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 8)
    with running(jobs=1), threadpool_limits(3):
        assert list(map_threads(library_threads, [0])) == [{1}]


def test_on_the_command_line_jobs_bounds_polars_too(tmp_path):
    (log := tmp_path / "log.csv").write_text("user,item\na,x\nb,y\n")
    code = """
import atexit, sys
from aftertaste.cli import main
atexit.register(lambda: print(sys.modules["polars"].thread_pool_size()))
main()"""
    command = [sys.executable, "-c", code, "describe", log, "--jobs", "1"]
    assert subprocess.check_output(command).split()[-1] == b"1"


@on_linux
def test_a_forked_worker_works_or_refuses_at_once():
    code = """
import json, multiprocessing
import aftertaste as at
at.read, at.describe

def work(log=None):
    try:
        return at.describe(log or at.planted(users=20, events=300)).log["events"]
    except at.InputError as error:
        return str(error)

def forked(*arguments):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply_async(work, arguments).get(timeout=60)

print(json.dumps([forked(), work(), forked(), forked(at.planted(users=20, events=300))]))"""
    before, parent, *after = json.loads(subprocess.check_output([sys.executable, "-c", code]))
    assert before == parent == 300
    assert all('get_context("spawn")' in each for each in after)
