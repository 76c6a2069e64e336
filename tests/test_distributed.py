"""Whole analyses on a real scheduler, and across a killed run."""

import os
import signal
import subprocess
import sys
import time
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import aftertaste as at
from aftertaste.runtime.options import current_run, running
from benchmarks.clusters import local_cluster

pytestmark = pytest.mark.usefixtures("few_copies")

DIALS = {"users": 300, "items": 400, "events": 15_000, "taste": 0.4, "memory": 0.3}


def assert_identical(first, second):
    for (path, one), (_, other) in zip(first.walk(), second.walk(), strict=True):
        assert one.summary.equals(other.summary), path
        for name, table in one.tables.items():
            assert table.equals(other.tables[name]), (path, name)


@pytest.fixture(scope="module")
def cluster():
    with local_cluster() as started:
        yield started


def test_a_report_is_identical_on_one_thread_on_two_and_on_a_cluster(cluster):
    report = partial(at.report, at.planted(**DIALS | {"events": 6000}), replicates=9)
    local = report(jobs=1)
    assert_identical(local, report(jobs=2))
    assert_identical(local, report(scheduler=cluster.scheduler_address))


def test_a_folder_of_parts_is_identical_on_a_cluster(cluster, tmp_path):
    log = at.planted(**DIALS)
    for part in range(4):
        log.take(slice(part, None, 4)).save(tmp_path / f"{part}.parquet")
    parts = at.scan(tmp_path, in_parts=True)
    assert_identical(at.memory(parts), at.memory(parts, scheduler=cluster.scheduler_address))


def test_the_workers_say_what_they_can_hold_and_reach(cluster, tmp_path):
    with running(scheduler=cluster):
        workers = current_run().cluster
        assert workers.memory_limits() == [
            x.memory_manager.memory_limit for x in cluster.workers.values()
        ]
        assert workers.can_write(tmp_path)
        assert not workers.can_write(tmp_path / "absent")


def test_a_lambda_and_a_null_defined_here_run_on_a_cluster(cluster):
    class Reversed(at.Null):
        name = "reversed"

        def draw(self, log, random):
            return replace(log, item=log.item[:: random.choice([1, -1])])

    log, weight = at.planted(**DIALS), 2
    arguments = log, lambda each: weight * np.mean(each.item * each.user), [Reversed(), "windowed"]
    local = at.null_test(*arguments, replicates=4, by="activity")
    remote = at.null_test(
        *arguments, replicates=4, by="activity", scheduler=cluster.scheduler_address
    )
    assert_identical(local, remote)


def test_a_users_model_survives_the_death_of_its_worker(cluster, tmp_path):
    caller, fits = os.getpid(), tmp_path

    class Fragile:
        """Kills the worker that makes the third fit."""

        def fit(self, log):
            if os.getpid() != caller:
                (fits / str(time.time_ns())).touch()
                if len(list(fits.iterdir())) >= 3 and not (fits / "killed").exists():
                    (fits / "killed").touch()
                    os.kill(os.getpid(), signal.SIGKILL)
            self.matrix = log.matrix()

        def score(self, users):
            return np.asarray((self.matrix[users] @ self.matrix.T @ self.matrix).todense())

    log = at.planted(**DIALS)
    remote = at.attribute(log, Fragile, replicates=2, scheduler=cluster.scheduler_address)
    assert (fits / "killed").exists()
    assert_identical(at.attribute(log, Fragile, replicates=2), remote)


def test_a_killed_run_resumes_from_its_finished_tasks(tmp_path):
    log, folder = at.planted(**DIALS).save(tmp_path / "log.parquet"), tmp_path / "kept"
    command = [sys.executable, "-m", "aftertaste", "structure", log, "--json", "--replicates=100"]

    def entries():
        return {p: p.stat().st_mtime_ns for p in folder.rglob("[!.]*") if p.is_file()}

    with subprocess.Popen([*command, f"--checkpoint={folder}"]) as process:
        while len(entries()) < 10 and process.poll() is None:
            time.sleep(0.005)
        process.kill()
    finished = entries()
    resumed = subprocess.check_output([*command, f"--checkpoint={folder}"])
    assert finished.items() < entries().items()
    assert resumed == subprocess.check_output(command)
