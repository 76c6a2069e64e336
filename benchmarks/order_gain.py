"""Does `advise` foresee what a transformer gains? `python -m benchmarks.order_gain DATA FOLDER`.

The arguments and the split are those of `benchmarks.transformer`.
"""

import sys
from pathlib import Path

import aftertaste as at
from aftertaste.holdout.splits import split_log
from aftertaste.inference.estimates import Estimate
from aftertaste.recommenders.methods import resolve
from benchmarks.tables import header, row
from benchmarks.transformer import LOGS, RULE, K, gains, peer_ranks, timed_ranks

ORDER_BLIND = ("mass-diffusion", "auto(signals=popularity+taste)")


def share(gain, low, high, of):
    return f"{gain / of:+.0%} ({low / of:+.0%} to {high / of:+.0%})"


def main(data, folder):
    header("Log", "Best order-blind model", "SASRec", "SASRec's gain", "`advise` gives to order")
    for name, (file, _) in LOGS.items():
        log = at.read(Path(data, file))
        split = split_log(log, RULE)
        _, theirs = peer_ranks(name, split, Path(folder))
        blind = {}
        for method in ORDER_BLIND:
            _, ranks = timed_ranks(resolve(method).for_task(RULE.task(K)), split)
            paired = theirs.join(ranks, on=["user", "item"], suffix="_blind", maintain_order="left")
            blind[method] = gains(paired["rank_blind"])
        best = max(blind, key=lambda method: blind[method].mean())
        peer, level = gains(theirs["rank"]), blind[best].mean()
        lead = Estimate.of_mean(peer - blind[best])
        order = at.advise(log).summary.filter(step="order").row(-1, named=True)
        without = order["value"] - order["gain"]
        advised = share(order["gain"], order["gain_low"], order["gain_high"], without)
        row(
            name,
            f"{level:.4f}, `{best}`",
            f"{peer.mean():.4f}",
            share(lead.value, lead.low, lead.high, level),
            f"{advised}, {order['verdict']} ({order['task']})",
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
