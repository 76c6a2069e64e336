"""Does `advise` name the planted steps, and no other? `python -m benchmarks.calibration.ladder`."""

import argparse

import aftertaste as at
from benchmarks.mechanisms import MECHANISMS
from benchmarks.tables import header, row

# A mechanism -> the steps that must pay, and those that rightly may.
EXPECTED = {
    "popularity": ("", ""),
    "using-up-hits": ("", ""),
    "unequal-activity": ("", ""),
    "news": ("trends", ""),
    "menus-by-hour": ("trends", ""),
    "buying-again": ("repeats", ""),
    "favourite-genre": ("taste", ""),
    "latent-taste": ("taste", ""),
    "genre-each-visit": ("visit", ""),
    "anonymous-baskets": ("visit", "repeats"),  # a basket of one genre may hold an item twice
    # What a chain has just passed through tells where it is, also without the order.
    "item-chain": ("order", "taste visit"),
    "anonymous-chain": ("order", "visit"),
}


def paying_steps(log, seed):
    return set(at.advise(log, seed=seed).summary.filter(verdict="present")["step"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mechanism", nargs="*", default=list(EXPECTED))
    parser.add_argument("--events", type=int, default=30_000)
    parser.add_argument("--seeds", type=int, nargs=2, default=(500, 510), metavar=("FROM", "TO"))
    options = parser.parse_args()
    seeds = range(*options.seeds)
    header("Mechanism", "Planted", "Right", "Missed", "Wrongly named")
    for name in options.mechanism:
        must, may = (set(steps.split()) for steps in EXPECTED[name])
        logs = (MECHANISMS[name].log(events=options.events, seed=seed) for seed in seeds)
        found = [paying_steps(log, seed) for log, seed in zip(logs, seeds, strict=True)]
        right = sum(must <= steps <= must | may for steps in found)
        missed = sum(not must <= steps for steps in found)
        wrong = ", ".join(sorted(step for steps in found for step in steps - must - may))
        row(name, ", ".join(must) or "none", f"{right} of {len(seeds)}", str(missed), wrong)


if __name__ == "__main__":
    main()
