"""Limits on BLAS hold on any thread, in any overlap, and end with their blocks."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import permutations
from threading import local
from types import SimpleNamespace

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import aftertaste as at
from aftertaste.runtime import blas
from aftertaste.runtime.blas import bounded_threads, serial_blas
from aftertaste.runtime.options import running
from aftertaste.runtime.tasks import map_threads


def counts():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


@pytest.fixture
def four_threads():
    """Set by the main thread, which threadpoolctl then takes for the only one that may."""
    import scipy.linalg  # noqa: F401  (it has a BLAS of its own)

    with threadpool_limits(4, "blas"):
        if counts() != {4}:
            pytest.skip("this BLAS has no adjustable threads")
        yield


@pytest.fixture
def on_threads():
    """Call a function on the thread of this number, which lives on afterwards."""
    with ExitStack() as stack:
        pools = [stack.enter_context(ThreadPoolExecutor(1)) for _ in range(3)]
        yield lambda number, function, *args: pools[number].submit(function, *args).result()


@pytest.mark.parametrize("ends", list(permutations(range(3))))
@pytest.mark.parametrize("limits", [(1, 2, 3), (3, 2, 1), (1, 1, 2)])
def test_the_lowest_limit_in_force_holds(four_threads, on_threads, limits, ends):
    blocks = [serial_blas() if limit == 1 else bounded_threads(limit) for limit in limits]
    in_force, seen, expected = {}, [], []
    for number in (0, 1, 2, *ends):
        if in_force.pop(number, None):
            on_threads(number, blocks[number].__exit__, None, None, None)
        else:
            on_threads(number, blocks[number].__enter__)
            in_force[number] = limits[number]
        latest = next(iter(in_force), None)
        seen.append(counts() if latest is None else on_threads(latest, counts))
        expected.append({min(in_force.values(), default=4)})
    assert seen == expected


def test_the_callers_own_limits_work_on_any_thread_during_a_run(four_threads, on_threads):
    def limited():
        with threadpool_limits(1, "blas"):
            with serial_blas():
                pass
            return counts()

    with bounded_threads(2):
        assert on_threads(0, limited) == {1}
        assert counts() == {2}
    assert counts() == {4}


def test_a_count_that_each_thread_has_for_itself_reaches_tasks(monkeypatch, on_threads):
    class Mkl(local):
        user_api, internal_api, prefix, filepath = "blas", "mkl", "libmkl_rt", "libmkl_rt.so"
        num_threads = 4

        def set_num_threads(self, count):
            self.num_threads = count

    library = Mkl()
    monkeypatch.setattr(blas, "_libraries", lambda _: SimpleNamespace(lib_controllers=[library]))
    first, second = serial_blas(), serial_blas()
    on_threads(0, first.__enter__)
    on_threads(1, second.__enter__)
    with running(jobs=2):
        in_tasks = list(map_threads(lambda _: library.num_threads, range(4)))
    on_threads(0, first.__exit__, None, None, None)
    on_threads(1, second.__exit__, None, None, None)
    assert in_tasks == [1] * 4
    assert [on_threads(number, lambda: library.num_threads) for number in (0, 1)] == [4, 4]
    assert library.num_threads == 4


def test_a_model_is_the_same_on_any_thread_and_beside_another(four_threads):
    log = at.planted(users=200, items=300, events=5000, taste=0.6)

    def lists(jobs):
        return at.train(log, jobs=jobs).recommend(10, jobs=jobs)

    expected = lists(1)
    with ThreadPoolExecutor(2) as pool:
        assert all(found.equals(expected) for found in pool.map(lists, [1, 2]))
    assert counts() == {4}
