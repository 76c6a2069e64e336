"""Does `advise` name the planted steps, and no other? `python -m benchmarks.calibration.ladder`.

Advice is wrong if it has a step that was not planted, or lacks one that clearly pays. In a mixture,
a step clearly pays if the oracle loses a quarter of its NDCG without it. Elsewhere all do.
"""

import argparse

import numpy as np
import polars as pl

import aftertaste as at
from benchmarks.mechanisms import MECHANISMS
from benchmarks.mechanisms.mixtures import Mixture
from benchmarks.tables import header, row

CLEARLY = 0.25
SEEN = {  # while the rules were made
    "popularity alone": Mixture(),
    "onboarding": Mixture(onboarding=True),
    "chain 5%": Mixture(order=0.05),
    "chain 10%": Mixture(order=0.1),
    "chain 40%": Mixture(order=0.4),
    "genre ×3": Mixture(taste=3),
    "genre ×6": Mixture(taste=6),
    "genre ×20": Mixture(taste=20),
    "returns 30%": Mixture(repeats=0.3),
    "theme ×20": Mixture(visit=20),
    "fading": Mixture(trends=10),
    "chain and genre": Mixture(order=0.2, taste=10),
    "returns and theme": Mixture(repeats=0.3, visit=20),
    "fading and genre": Mixture(trends=15, taste=10),
    "chain and returns": Mixture(order=0.2, repeats=0.25),
    "fading and theme": Mixture(trends=15, visit=15),
    "genre and theme": Mixture(taste=8, visit=15),
    "onboarding and chain": Mixture(onboarding=True, order=0.15),
    "onboarding of newcomers": Mixture(onboarding=True, stay=30),
    "fading, returns and chain": Mixture(trends=10, repeats=0.2, order=0.2),
    **dict.fromkeys(["using-up-hits", "menus-by-hour", "anonymous-chain", "latent-taste"]),
    **dict.fromkeys(["short-lived-users", "baskets", "sequels", "replays", "unequal-activity"]),
    **dict.fromkeys(["anonymous-baskets"]),
}
UNSEEN = {
    "fading, genre and returns": Mixture(trends=20, taste=10, repeats=0.25),
    "theme and chain": Mixture(visit=15, order=0.2),
    "genre and returns": Mixture(taste=12, repeats=0.15),
    "onboarding and theme": Mixture(onboarding=True, visit=15),
    "newcomers with a genre": Mixture(taste=12, stay=40),
    "theme, chain and returns": Mixture(visit=20, order=0.15, repeats=0.2),
    **dict.fromkeys(["restocking", "site-drift", "many-niches", "taste-and-visits", "many-sites"]),
    **dict.fromkeys(["taste-and-trends", "chain-and-trends", "weekly-timetable", "coffee-breaks"]),
}


def advised_steps(result):
    return set(result.summary.filter(verdict="present")["step"])


def outcome(name, mixture, events, seed):
    """`collected` is the share of the oracle's gain that the advised model has, within visits."""
    if mixture is None:
        log, oracle = MECHANISMS[name].log(events=events, seed=seed), None
        planted = must = {kind for kind, truth in MECHANISMS[name].truth.items() if truth}
    else:
        (log, oracle), planted = mixture.simulate(events, seed), mixture.planted
        must = {step for step in planted if oracle[step] < (1 - CLEARLY) * oracle["all"]}
    result = at.advise(log, seed=seed, jobs=1)
    advised, steps = advised_steps(result), result.summary.remove(verdict="baseline")
    collected = np.nan
    if oracle and planted and not mixture.trends:  # without which the oracle knows too little
        gain = result.tables["advised"].row(-1, named=True)
        relative = gain["gain"] / (gain["value"] - gain["gain"])
        collected = relative / (oracle["all"] / oracle["none"] - 1)
    return {
        "right": must <= advised <= planted,
        "faults": [f"+{x}" for x in advised - planted] + [f"−{x}" for x in must - advised],
        "cannot tell": result.decisions["build"].verdict == "undecided",
        "close": "close-call" in result.decisions,
        "steps": len(steps),
        "losing": len(steps.filter(pl.col("gain") < -0.03 * (pl.col("value") - pl.col("gain")))),
        "collected": collected,
    }


def show(name, found):
    sums = found.select(pl.exclude("faults", "collected")).sum().row(0, named=True)
    collected = found["collected"].drop_nans()
    row(
        name,
        f"{sums['right']} of {len(found)}",
        " ".join(sorted(fault for faults in found["faults"].to_list() for fault in faults)),
        str(sums["cannot tell"]),
        str(sums["close"]),
        f"{sums['losing']} of {sums['steps']}",
        f"{collected.mean():.0%}" if len(collected) == len(found) else "",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--unseen", action="store_true")
    parser.add_argument("--events", type=int, default=30_000)
    parser.add_argument("--seeds", type=int, nargs=2, default=(500, 505), metavar=("FROM", "TO"))
    options = parser.parse_args()
    cases, found = UNSEEN if options.unseen else SEEN, []
    header(
        "Mechanism", "Right", "Faults", "Cannot tell", "Close call", "Steps that lose", "Collected"
    )
    for name in options.names or cases:
        rows = [outcome(name, cases[name], options.events, x) for x in range(*options.seeds)]
        found.append(pl.DataFrame(rows, schema_overrides={"faults": pl.List(pl.String)}))
        show(name, found[-1])
    show("All", pl.concat(found))


if __name__ == "__main__":
    main()
