"""Race `auto` against RecTools' SASRec: `python -m benchmarks.transformer DATA FOLDER [LOG ...]`.

Each trains on all but every user's last event, and ranks the whole catalogue, on one thread. DATA
holds the logs, under the names in `LOGS`; the first two are S3-Rec's files.

FOLDER keeps SASRec's ranks and time, so that it is trained once; only that training
needs the extra `rectools`. With glibc, set MALLOC_MMAP_THRESHOLD_ and MALLOC_TRIM_THRESHOLD_ to
4000000000 for it, which spares PyTorch many page faults.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl

import aftertaste as at
from aftertaste.holdout.splits import Rule, split_log
from aftertaste.inference.estimates import Estimate
from aftertaste.recommenders.methods import Method, resolve
from aftertaste.recommenders.ranking.engine import rank
from aftertaste.runtime.options import running
from benchmarks.tables import header, row

K = 10
RULE = Rule("leave-last-out")
# Each log's file, and the arguments of `sasrec.peer`.
LOGS = {
    "beauty": ("sequences/beauty.txt.gz", {"length": 20, "batch": 128, "patience": 3}),
    "lastfm": ("sequences/lastfm.txt.gz", {"length": 50, "batch": 32, "patience": 10}),
    "ml-100k": ("ml-100k/u.data", {"length": 100, "batch": 32, "patience": 10}),
}


def timed_ranks(method, split):
    """The CPU seconds to fit, and to rank and list for all users; and each held-out item's rank."""
    start = time.process_time()
    [ranking] = rank([method], split.train, split.probe, k=K)
    seconds, train, probe = time.process_time() - start, split.train, split.probe
    ranks = {
        "user": train.user_ids.gather(probe.users()),
        "item": train.item_ids.gather(probe.items),
        "rank": ranking.greater + (ranking.tied + 1) / 2,
    }
    return seconds, pl.DataFrame(ranks)


def peer_ranks(name, split, folder):
    ranks_file, facts_file = folder / f"{name}.parquet", folder / f"{name}.json"
    if not facts_file.exists():
        from benchmarks import sasrec

        peer = sasrec.peer(**LOGS[name][1])
        seconds, ranks = timed_ranks(Method("sasrec", lambda: peer), split)
        folder.mkdir(parents=True, exist_ok=True)
        ranks.write_parquet(ranks_file)
        facts = {"cpu_seconds": seconds, "epochs": len(sasrec.progress(peer).history)}
        facts_file.write_text(json.dumps(facts))
    return json.loads(facts_file.read_text()), pl.read_parquet(ranks_file)


def gains(ranks):
    return np.where(ranks <= K, 1 / np.log2(ranks.to_numpy() + 1), 0)


def race(name, data, folder):
    split = split_log(at.read(data / LOGS[name][0]), RULE)
    facts, theirs = peer_ranks(name, split, folder)
    seconds, ours = timed_ranks(resolve("auto").for_task(RULE.task(K)), split)
    paired = ours.join(theirs, on=["user", "item"], suffix="_peer")
    if not len(paired) == len(ours) == len(theirs):
        sys.exit(f"{folder} holds the ranks of another split of {name}. Empty it.")
    mine, peer = gains(paired["rank"]), gains(paired["rank_peer"])
    lead = Estimate.of_mean(mine - peer)
    row(
        name,
        f"{mine.mean():.4f}",
        f"{peer.mean():.4f}",
        f"{lead.value:+.4f} ({lead.low:+.4f} to {lead.high:+.4f})",
        f"{seconds:.1f}",
        f"{facts['cpu_seconds']:.0f}, for {facts['epochs']} epochs",
        f"{facts['cpu_seconds'] / seconds:.0f}×",
    )


def main(data, folder, *names):
    with running(jobs=1):
        # So that loading compiled code is not timed, as importing PyTorch is not.
        at.evaluate(at.planted(users=2000, items=300, events=20_000), "auto", split=RULE.split)
        header("Log", "`auto`", "SASRec", "Difference", "`auto`, CPU s", "SASRec, CPU s", "Ratio")
        for name in names or LOGS:
            race(name, Path(data), Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
