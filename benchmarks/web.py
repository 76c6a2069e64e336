"""The web example under load, on loopback: `python -m benchmarks.web MODEL`.

Two clients ask two preloaded workers for the lists of known users and of sessions. Half-way, the
model is loaded again and the workers are replaced.
"""

import argparse
import json
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import numpy as np
import psutil

import aftertaste as at
from benchmarks.tables import header, row

EXAMPLES = Path(__file__).parents[1] / "examples"
SECONDS = 10


def queries(path):
    lists = at.load_model(path).recommend(3, explain=False).group_by("user").agg("item").head(500)
    pairs = (({"user": user}, {"item": items}) for user, items in lists.rows())
    return [urlencode(query, doseq=True) for pair in pairs for query in pair]


def show_latency(path):
    """Through `recommend` itself, one request at a time."""
    model = at.load_model(path)
    lists = model.recommend(3, explain=False).group_by("user").agg("item").head(500).rows()
    header("Request", "Median ms", "90%")
    for name, argument, column in ("A known user", "users", 0), ("A session", "histories", 1):
        seconds = []
        for each in lists:
            start = time.perf_counter()
            model.recommend(**{argument: each[column]}, explain=False)
            seconds.append(time.perf_counter() - start)
        row(name, *(f"{1e3 * x:.2f}" for x in np.quantile(seconds, [0.5, 0.9])))
    print()


def client(port, asked):
    """Each answer's seconds. A request that fails raises."""
    opener, seconds, end = build_opener(ProxyHandler({})), [], time.monotonic() + SECONDS
    while (start := time.monotonic()) < end:
        with opener.open(f"http://127.0.0.1:{port}/lists?{asked[len(seconds) % len(asked)]}") as x:
            assert len(json.load(x)) == 10
        seconds.append(time.monotonic() - start)
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    path = parser.parse_args().model
    show_latency(path)
    asked = queries(path)
    with tempfile.TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as port:
        shutil.copy(path, Path(folder, "shop.model"))
        shutil.copy(EXAMPLES / "web.py", folder)
        command = f"-m gunicorn --config python:web -w 2 -b fd://{port.fileno()} web:app".split()
        server = subprocess.Popen([sys.executable, *command], cwd=folder, pass_fds=[port.fileno()])
        try:
            header("Load", "Requests a second", "Median ms", "90%", "Slowest", "A worker's own MB")
            for name in ("Warming up", "Steady", "With a swap"):
                with ThreadPoolExecutor(2) as pool:
                    running = [pool.submit(client, port.getsockname()[1], asked) for _ in range(2)]
                    if name == "With a swap":
                        time.sleep(SECONDS / 4)
                        server.send_signal(signal.SIGHUP)
                    seconds = np.concatenate([each.result() for each in running])
                workers = psutil.Process(server.pid).children()
                own = max(each.memory_full_info().uss for each in workers) / 1e6
                times = (f"{1e3 * x:.1f}" for x in np.quantile(seconds, [0.5, 0.9, 1]))
                row(name, f"{len(seconds) / SECONDS:.0f}", *times, f"{own:.0f}")
        finally:
            server.terminate()
            server.wait()


if __name__ == "__main__":
    main()
