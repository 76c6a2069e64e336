import os
import pickle
import signal
import socket
import time
from types import SimpleNamespace

import numpy as np
import pytest

from aftertaste.runtime.errors import InputError
from aftertaste.runtime.options import running
from aftertaste.runtime.shipping import Parcel, pack, unpack
from aftertaste.runtime.tasks import map_tasks
from benchmarks.clusters import local_cluster
from tests.relay import slow_relay

distributed = pytest.importorskip("distributed")

LARGE = np.arange(100_000)


@pytest.fixture(scope="module")
def client():
    with local_cluster() as cluster, distributed.Client(cluster) as client:
        yield client


def summed(shared, spec):
    return {"sum": np.array(shared.sum() + spec), "process": np.array(os.getpid())}


def pausing(shared, spec):
    time.sleep(0.05)
    return summed(shared, spec)


def dying_once(shared, spec):
    values, marker = shared
    if spec == 5 and not marker.exists():
        marker.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return summed(values, spec)


def noise(size, seed):
    return {"noise": np.random.default_rng(seed).integers(0, 256, size, np.uint8)}


def refusing(shared, spec):
    raise InputError("The model returned NaN.")


def sums(results):
    return [int(result["sum"]) - int(LARGE.sum()) for result in results]


def test_tasks_run_on_the_workers_by_address_client_or_cluster(client):
    for scheduler in (client.scheduler.address, client.cluster, client):
        with running(scheduler=scheduler):
            results = list(map_tasks(summed, LARGE, range(30), label="Summing"))
        assert sums(results) == list(range(30))
        assert {int(result["process"]) for result in results} == set(client.run(os.getpid).values())
    assert client.status == "running"


def test_a_large_array_travels_once(client, monkeypatch):
    sent, scatter = [], client.scatter

    def counting(data, **options):
        sent.extend(value for value in data.values() if isinstance(value, Parcel))
        return scatter(data, **options)

    monkeypatch.setattr(client, "scatter", counting)
    with running(scheduler=client):
        for _ in range(3):
            list(map_tasks(summed, LARGE, range(4), label="Summing"))
    assert len(sent) == 1


def test_the_schedulers_settings_stay_and_its_memory_manager_idles_no_worker(client):
    heavy = np.zeros(4_000_000)  # so that Dask would rather queue a task than move the data
    with running(scheduler=client):
        for _ in range(2):
            results = list(map_tasks(pausing, heavy, range(2), label="Summing"))
            assert len({int(result["process"]) for result in results}) == 2
            assert client.amm.running()
            client.amm.run_once()  # which drops all but one copy of the data


def test_an_adaptive_cluster_without_workers_starts_one():
    with local_cluster(0, processes=False, protocol="tcp") as cluster:
        cluster.adapt(minimum=0, maximum=1, interval="100ms")
        with running(scheduler=cluster.scheduler_address):
            assert sums(map_tasks(summed, LARGE, range(5), label="Summing")) == list(range(5))


def test_an_array_that_arrives_unaligned_is_copied_once_for_all_tasks():
    skeleton, apart = pack(LARGE)
    frames = []
    sent = pickle.dumps(apart, protocol=5, buffer_callback=frames.append)
    arrived = pickle.loads(sent, buffers=[memoryview(b"\0" + each.raw())[1:] for each in frames])
    first, second = (unpack(skeleton, arrived) for _ in range(2))
    assert first is second
    assert first.flags.aligned
    assert np.array_equal(first, LARGE)


def test_a_tasks_message_reaches_the_user(client):
    with running(scheduler=client), pytest.raises(InputError, match="returned NaN"):
        list(map_tasks(refusing, LARGE, range(2), label="Refusing"))


def test_the_only_worker_may_die_with_the_only_copy_of_the_data(tmp_path):
    marker = tmp_path / "died"
    with local_cluster(1) as cluster, running(scheduler=cluster.scheduler_address):
        results = list(map_tasks(dying_once, (LARGE, marker), range(12), label="Summing"))
    assert marker.exists()
    assert sums(results) == list(range(12))


def replace_the_worker(cluster):
    for workers in (0, 1):
        cluster.scale(workers)
        cluster.sync(cluster._correct_state)


def test_workers_may_be_replaced_any_number_of_times_while_tasks_finish():
    with (
        local_cluster(1, processes=False, protocol="tcp") as cluster,
        running(scheduler=cluster.scheduler_address),
    ):
        results = []
        for result in map_tasks(summed, LARGE, range(16), label="Summing"):
            results.append(result)
            if len(results) % 3 == 0:
                replace_the_worker(cluster)
    assert sums(results) == list(range(16))


def test_workers_that_keep_dying_before_any_result_are_named(client, monkeypatch):
    def killed(task, *args, **options):
        return submit(fail, pure=False)

    def fail():
        raise distributed.KilledWorker("task", SimpleNamespace(address="a worker"), 3)

    submit = client.submit
    monkeypatch.setattr(client, "submit", killed)
    with running(scheduler=client), pytest.raises(InputError, match="keep dying"):
        list(map_tasks(summed, LARGE, range(2), label="Summing"))


def test_a_result_crosses_a_slow_link_once(client):
    size, port = 2_500_000, client.cluster.scheduler.port
    with (
        slow_relay(port, bytes_a_second=size / 2.5, most_bytes=4 * size) as traffic,
        running(scheduler=f"tcp://127.0.0.1:{traffic.port}"),
    ):
        [result] = map_tasks(noise, size, [0], label="Fetching")
    assert np.array_equal(result["noise"], noise(size, 0)["noise"])
    assert size < traffic.returned < 1.1 * size


def test_workers_that_all_leave_during_a_task_are_named(monkeypatch):
    monkeypatch.setattr("aftertaste.runtime.cluster._WORKER_WAIT_SECONDS", 0.3)
    with (
        local_cluster(1, processes=False, protocol="tcp") as cluster,
        running(scheduler=cluster.scheduler_address),
    ):
        results = map_tasks(pausing, LARGE, range(20), label="Summing")
        next(results)
        cluster.scale(0)
        with pytest.raises(InputError, match="no workers"):
            list(results)


def test_an_unreachable_scheduler_is_named(monkeypatch):
    monkeypatch.setattr("aftertaste.runtime.cluster._CONNECT_SECONDS", 1)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(InputError, match="No Dask scheduler"), running(scheduler=address):
            pass


def test_a_scheduler_without_workers_is_named(monkeypatch):
    monkeypatch.setattr("aftertaste.runtime.cluster._WORKER_WAIT_SECONDS", 0.3)
    with (
        local_cluster(0) as cluster,
        running(scheduler=cluster.scheduler_address),
        pytest.raises(InputError, match="no workers"),
    ):
        list(map_tasks(summed, LARGE, range(2), label="Summing"))


def test_a_scheduler_that_goes_away_is_named():
    with local_cluster(1) as cluster, running(scheduler=cluster.scheduler_address):
        results = map_tasks(summed, LARGE, range(50), label="Summing")
        next(results)
        cluster.close()
        with pytest.raises(InputError, match="scheduler was lost"):
            list(results)
