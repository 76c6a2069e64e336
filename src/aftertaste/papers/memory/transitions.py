"""Do users take the same steps from item to item? Repeated 2- and 3-grams, against the nulls.

The statistic is the chance that two n-grams of different users are the same. Unlike a count of
frequent n-grams it does not saturate in a small catalogue, or depend on the sample's size.

An n-gram is a run of n different items. With c_u for the number that user u has,

    statistic = 10⁶ (matching pairs + 1) / pairs,  where pairs = ((Σ c_u)² − Σ c_u²) / 2.
"""

from functools import partial

import numpy as np

from aftertaste.inference.statistic import Measure
from aftertaste.inference.sums import ratio
from aftertaste.nulls.null import Null, Replicate
from aftertaste.papers.memory.blocks import Block, Context, SequenceStatistic
from aftertaste.runtime.arrays import Arrays, Float64s, Int32s, Int64s, Out, UInt32s, UInt64s
from aftertaste.runtime.jit import kernel

_FEWEST_MATCHES = 10
_RUNS = {2: "steps from item to item", 3: "runs of three items"}


class RepeatedGrams(SequenceStatistic):
    """Its sums are the pairs of different users' n-grams that match, and all such pairs."""

    band, relative, on_sample = 0.1, True, True
    advice = "One pair of items, or a page that shows everyone one list, can do this too."

    def __init__(self, n: int) -> None:
        self.n, self.name = n, f"repeated_{n}grams"
        self.noun = f"matching {n}-grams per million"
        self.question = f"Do different users take the same {_RUNS[n]}?"
        self.higher = f"Different users share more {_RUNS[n]}"
        self.lower = f"Different users share fewer {_RUNS[n]}"
        self.definition = (
            "Item transitions are the rates at which different users' 2-grams and 3-grams match."
        )

    def prepare(self, data: Block, null: Null) -> Measure:
        return partial(_matches, self.n, data)

    def working_bytes(self, data: Block) -> int:
        return 16 * len(data)

    def finish(self, sums: Float64s) -> float:
        # One match is added to all, so that a null without any can still be compared with.
        return float(ratio(1e6 * (sums[0] + 1), sums[1]))

    def why_untestable(self, sums: Float64s, null: str, context: Context) -> str | None:
        if sums[:, 0].max() < _FEWEST_MATCHES:
            return "Different users hardly ever take the same steps: too few matches to test."
        return None


def _matches(n: int, block: Block, replicate: Replicate) -> Arrays:
    histories = block.histories
    grams, counts = np.empty(len(block), np.uint64), np.empty(block.n_users, np.int64)
    base = block.log.n_items | 1  # odd, so that no digit is lost if the number overflows

    def equal_pairs(salts: UInt64s) -> int:
        total = _list_grams(
            histories.starts, histories.item, replicate.order, n, base, salts, grams, counts
        )
        listed = grams[:total]
        if base**n < 2**32 and not salts.any():  # half the bytes sort in half the time
            listed[:] = np.sort(listed.astype(np.uint32))
        else:
            listed.sort()
        return _equal_pairs(listed)

    matches = equal_pairs(np.zeros_like(histories.user_hashes))
    if block.same_item.possible.any():  # salted with its user, an n-gram matches only their own
        matches -= equal_pairs(histories.user_hashes)
    return {"item": np.array([matches, (counts.sum() ** 2 - np.square(counts).sum()) / 2])}


@kernel
def _list_grams(
    starts: Int64s,
    items: Int32s,
    order: UInt32s,
    n: int,
    base: int,
    salts: UInt64s,
    grams: Out[UInt64s],
    counts: Out[Int64s],
) -> int:
    """List each run of n different items as one number, and return how many there are.

    An item twice running counts as one.

    Args:
        starts: Where each user's history starts.
        items: Each event's item.
        order: For each place, the event that stands there.
        n: 2 or 3.
        base: An n-gram's items are the digits of a number in this base.
        salts: For each user, a number that is added to all their n-grams.
        grams: Gets the numbers, one user's after another's.
        counts: Gets each user's number of them.
    """
    listed, radix = 0, np.uint64(base)
    for user in range(len(counts)):
        first, seen = listed, 0
        last = before = np.uint64(0)
        for place in range(np.uint64(starts[user]), np.uint64(starts[user + 1])):
            item = np.uint64(items[order[place]])
            if seen == 0 or item != last:
                seen += 1
                if seen >= n and (n == 2 or item != before):
                    earlier = last if n == 2 else before * radix + last
                    grams[np.uint64(listed)] = earlier * radix + item + salts[user]
                    listed += 1
                before, last = last, item
        counts[user] = listed - first
    return listed


@kernel
def _equal_pairs(rising: UInt64s) -> int:
    """How many pairs of these sorted numbers are equal."""
    pairs = run = 0
    for place in range(1, len(rising)):
        run = (run + 1) * (rising[place] == rising[place - 1])
        pairs += run
    return pairs
